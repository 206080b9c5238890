//! Adding, changing and removing destinations. All of it is for admins of the whole fleet.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use strum::IntoEnumIterator;
use utoipa::{IntoParams, ToSchema};

use super::{Notifier, fanout, route};
use crate::domain::input::line;
use crate::domain::{
    Actor, DeliveryState, DestinationId, DestinationKind, Editable, GIVE_UP_AFTER, Page, Paging, Result, Role, Route,
    Time, secret,
};
use crate::integrations::{Config, KindInfo, Sender};
use crate::store::Db;
use crate::store::access::audit;
use crate::store::notify::deliveries;
use crate::store::notify::destinations::{self, Row};

const LONGEST_NAME: usize = 100;

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Destination {
    pub id: DestinationId,
    pub name: String,
    pub kind: DestinationKind,
    /// The server that messages go to.
    pub target: String,
    /// The settings that are not secret.
    pub config: BTreeMap<String, String>,
    /// The names of the secret settings that are set.
    pub secrets: Vec<String>,
    pub routes: Vec<Route>,
    pub paused: bool,
    /// Deliveries that wait to go out.
    pub pending: u32,
    /// Deliveries that were given up.
    pub failed: u32,
    /// Why the last attempt or test failed; null if it did not.
    pub last_error: Option<String>,
    /// Nothing is sent before this time, because of a failure or a `Retry-After`.
    pub retry_at: Option<Time>,
    /// It refused a password, so nothing is sent until it is saved again or passes a test.
    pub waits_for_settings: bool,
    pub created_at: Time,
    /// Of the sealed settings, so it changes with a secret and tells nothing of it.
    #[serde(skip)]
    config_digest: String,
}

impl Editable for Destination {
    const NOUN: &'static str = "destination";

    fn editable(&self) -> Value {
        json!([self.name, self.config_digest, self.routes, self.paused])
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewDestination {
    pub name: String,
    pub kind: DestinationKind,
    /// `GET /destination-kinds` lists the settings of each kind.
    pub config: BTreeMap<String, Value>,
    /// It hears of what any of them matches; with none, of everything.
    #[serde(default)]
    pub routes: Vec<Route>,
    #[serde(default)]
    pub paused: bool,
    /// Also tell it of the findings that are open now. Alertmanager always is.
    #[serde(default)]
    pub announce_open: bool,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct DestinationChange {
    pub name: Option<String>,
    /// Merged into the settings. Null removes one; a secret that is left out or empty stays.
    pub config: BTreeMap<String, Value>,
    pub routes: Option<Vec<Route>>,
    /// Messages for a paused destination wait, for up to three days.
    pub paused: Option<bool>,
    /// Tell it of the open findings that its routes match and that it has not heard of.
    pub announce_open: bool,
}

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct DestinationFilter {
    #[param(inline)]
    pub kind: Option<DestinationKind>,
}

pub fn kinds(actor: &Actor) -> Result<Vec<KindInfo>> {
    actor.require_fleet_wide(Role::Admin)?;
    Ok(DestinationKind::iter().map(DestinationKind::info).collect())
}

/// By name.
pub async fn list(
    notifier: &Notifier,
    actor: &Actor,
    filter: &DestinationFilter,
    paging: &Paging,
) -> Result<Page<Destination>> {
    actor.require_fleet_wide(Role::Admin)?;
    let (rows, after) = (paging.rows()?, paging.after::<String>()?.unwrap_or_default());
    let mut db = notifier.store.read().await?;
    let mut wanted = destinations::all(&mut db).await?;
    wanted.retain(|row| row.name > after && filter.kind.is_none_or(|kind| kind == row.kind));
    wanted.truncate(rows as usize);
    let mut items = Vec::new();
    for row in wanted {
        items.push(show(notifier, &mut db, &row).await?);
    }
    Ok(paging.page(items, |destination| destination.name.clone()))
}

pub async fn get(notifier: &Notifier, actor: &Actor, id: DestinationId) -> Result<Destination> {
    actor.require_fleet_wide(Role::Admin)?;
    let mut db = notifier.store.read().await?;
    let row = destinations::get(&mut db, id).await?;
    show(notifier, &mut db, &row).await
}

pub async fn create(notifier: &Notifier, actor: &Actor, new: NewDestination) -> Result<Destination> {
    actor.require_fleet_wide(Role::Admin)?;
    let NewDestination { name, kind, config, routes, paused, announce_open } = new;
    let blank = Row {
        id: DestinationId::generate(),
        name,
        kind,
        sealed_config: Config::empty(kind).seal(&notifier.vault)?,
        routes,
        paused,
        failures: 0,
        retry_at: None,
        last_error: None,
        created_at: notifier.clock.now(),
    };
    let change = DestinationChange { config, announce_open, ..DestinationChange::default() };
    save(notifier, actor, notifier.store.write().await?, blank, change, "destination.create").await
}

pub async fn update(
    notifier: &Notifier,
    actor: &Actor,
    id: DestinationId,
    change: DestinationChange,
) -> Result<Destination> {
    actor.require_fleet_wide(Role::Admin)?;
    let mut db = notifier.store.write().await?;
    let row = destinations::get(&mut db, id).await?;
    actor.require_unchanged(&show(notifier, &mut db, &row).await?)?;
    save(notifier, actor, db, row, change, "destination.update").await
}

/// Its delivery log goes with it. Its tickets stay as they are, and its alerts expire.
pub async fn delete(notifier: &Notifier, actor: &Actor, id: DestinationId) -> Result<()> {
    actor.require_fleet_wide(Role::Admin)?;
    let mut db = notifier.store.write().await?;
    let row = destinations::get(&mut db, id).await?;
    actor.require_unchanged(&show(notifier, &mut db, &row).await?)?;
    destinations::delete(&mut db, id).await?;
    audit::record(&mut db, actor, "destination.delete", None, &row.name, json!({ "id": id, "kind": row.kind })).await?;
    db.commit().await?;
    notifier.wake_workers();
    Ok(())
}

async fn save(
    notifier: &Notifier,
    actor: &Actor,
    mut db: crate::store::Write,
    mut row: Row,
    change: DestinationChange,
    action: &str,
) -> Result<Destination> {
    row.name = line("name", change.name.as_ref().unwrap_or(&row.name), LONGEST_NAME)?;
    let before = Config::unseal(&notifier.vault, row.kind, &row.sealed_config)?;
    let config = before.changed(&change.config)?;
    Sender::new(&notifier.integrations, row.id, &config)?;
    if config != before {
        row.sealed_config = config.seal(&notifier.vault)?;
    }
    row.routes = change.routes.unwrap_or(row.routes);
    route::check(&mut db, &row.routes).await?;
    row.paused = change.paused.unwrap_or(row.paused);
    destinations::save(&mut db, &row).await?;
    deliveries::hasten(&mut db, row.id).await?;
    if change.announce_open || row.kind == DestinationKind::Alertmanager {
        fanout::announce_open(&mut db, &row).await?;
    }
    let detail = json!({
        "id": row.id,
        "kind": row.kind,
        "target": config.target(),
        "settings": config.differences(&before),
        "routes": row.routes,
        "paused": row.paused,
    });
    audit::record(&mut db, actor, action, None, &row.name, detail).await?;
    let saved = destinations::get(&mut db, row.id).await?;
    let destination = show(notifier, &mut db, &saved).await?;
    db.commit().await?;
    notifier.wake_workers();
    Ok(destination)
}

async fn show(notifier: &Notifier, db: &mut Db, row: &Row) -> Result<Destination> {
    let config = Config::unseal(&notifier.vault, row.kind, &row.sealed_config)?;
    Ok(Destination {
        id: row.id,
        name: row.name.clone(),
        kind: row.kind,
        target: config.target(),
        config: config.public(),
        secrets: config.secret_names(),
        routes: row.routes.clone(),
        paused: row.paused,
        pending: deliveries::count(db, row.id, DeliveryState::Pending).await?,
        failed: deliveries::count(db, row.id, DeliveryState::Failed).await?,
        last_error: row.last_error.clone(),
        retry_at: row.retry_at.filter(|end| *end > db.now() && !is_endless(*end, db.now())),
        waits_for_settings: row.retry_at.is_some_and(|end| is_endless(end, db.now())),
        config_digest: secret::digest(&row.sealed_config),
        created_at: row.created_at,
    })
}

/// Whether a rest that has this end lasts until the settings change. No other outlasts the messages that wait.
pub(super) fn is_endless(rest_ends: Time, now: Time) -> bool {
    rest_ends > now.plus(GIVE_UP_AFTER)
}
