//! The fleet's maintenance windows, which apply where a cluster has none.

use serde_json::json;

use super::Fleet;
use crate::domain::{Actor, Error, FleetWindows, Result, Role, Time, Window};
use crate::store::access::audit;
use crate::store::{Db, settings};

const KEY: &str = "windows";

pub(super) async fn of_fleet(db: &mut Db) -> Result<FleetWindows> {
    settings::get(db, KEY).await
}

pub async fn get(fleet: &Fleet, actor: &Actor) -> Result<FleetWindows> {
    actor.require(Role::Viewer)?;
    of_fleet(&mut fleet.store.read().await?).await
}

pub async fn set(fleet: &Fleet, actor: &Actor, new: FleetWindows) -> Result<FleetWindows> {
    actor.require_fleet_wide(Role::Admin)?;
    validate(&new.windows, fleet.clock.now())?;
    let mut db = fleet.store.write().await?;
    actor.require_unchanged(&of_fleet(&mut db).await?)?;
    settings::set(&mut db, KEY, &new).await?;
    audit::record(&mut db, actor, "settings.windows", None, "fleet", json!(new)).await?;
    db.commit().await?;
    Ok(new)
}

pub(super) fn validate(windows: &[Window], now: Time) -> Result<()> {
    for (number, window) in (1..).zip(windows) {
        window.opening(now).map_err(|error| Error::invalid("windows", format!("window {number}: {error}")))?;
    }
    Ok(())
}
