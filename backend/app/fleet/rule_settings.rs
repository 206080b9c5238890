//! The fleet's settings of the rules: grace periods, severities, and which are off.

use serde_json::json;
use unstick_rules::Settings;

use super::Fleet;
use crate::domain::{Actor, Error, Result, Role};
use crate::store::access::audit;
use crate::store::fleet::rule_packs;
use crate::store::{Db, settings};

const KEY: &str = "rules";

pub(super) async fn of_fleet(db: &mut Db) -> Result<Settings> {
    settings::get(db, KEY).await
}

pub async fn get(fleet: &Fleet, actor: &Actor) -> Result<Settings> {
    actor.require(Role::Viewer)?;
    of_fleet(&mut fleet.store.read().await?).await
}

/// They apply from each cluster's next scan.
pub async fn set(fleet: &Fleet, actor: &Actor, rules: Settings) -> Result<Settings> {
    actor.require_fleet_wide(Role::Admin)?;
    let mut db = fleet.store.write().await?;
    validate(&mut db, &rules).await?;
    actor.require_unchanged(&of_fleet(&mut db).await?)?;
    settings::set(&mut db, KEY, &rules).await?;
    audit::record(&mut db, actor, "settings.rules", None, "fleet", json!(rules)).await?;
    db.commit().await?;
    Ok(rules)
}

/// A user's rule may be named before it is switched on, and after it is removed.
pub(super) async fn validate(db: &mut Db, rules: &Settings) -> Result<()> {
    let (of_users, mut of_others) = (rule_packs::revisions(db).await?, rules.clone());
    of_others.0.retain(|rule, _| !of_users.contains_key(rule));
    of_others.validate().map_err(|error| Error::invalid("rules", error))
}

pub(super) async fn require_known(db: &mut Db, field: &str, rule: &str) -> Result<()> {
    if rule_packs::is_known_rule(db, rule).await? {
        return Ok(());
    }
    Err(Error::invalid(field, format!("there is no rule `{rule}`; `unstick rules` lists them")))
}
