//! What an admin decides about fixes for the whole fleet.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::Remediator;
use crate::domain::{Actor, DestinationId, Editable, Error, RemediationState as State, Result, Role, input};
use crate::store::access::audit;
use crate::store::notify::destinations;
use crate::store::{Db, remediations, settings};

const KEY: &str = "fixes";
const DAY: u32 = 24 * 60 * 60;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct FixSettings {
    /// While it is set, nothing is written to any cluster.
    pub freeze: Option<Freeze>,
    /// How many fixes that may replace nodes run at once.
    pub max_rollouts: u32,
    pub approver_is_not_proposer: bool,
    pub proposal_lifetime_seconds: u32,
    /// How long an approval lets a fix start, from its `notBefore` if it has one. Null is for ever.
    pub approval_lifetime_seconds: Option<u32>,
    pub change_control: Option<ChangeControl>,
}

impl Editable for FixSettings {
    const NOUN: &'static str = "settings for fixes";

    fn editable(&self) -> Value {
        json!(self)
    }
}

impl Default for FixSettings {
    fn default() -> Self {
        Self {
            freeze: None,
            max_rollouts: 3,
            approver_is_not_proposer: false,
            proposal_lifetime_seconds: DAY,
            approval_lifetime_seconds: None,
            change_control: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Freeze {
    #[schema(min_length = 1, max_length = 500)]
    pub reason: String,
}

/// Where change requests live, and which clusters need one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ChangeControl {
    /// A destination of the kind ServiceNow or Jira.
    pub destination_id: DestinationId,
    /// A cluster with all of these labels needs one for each fix: `{}` is every cluster, and null is none.
    pub required_for: Option<BTreeMap<String, String>>,
}

/// A field that is left out keeps its value, so that no safeguard is lifted by omission.
#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct FixSettingsChange {
    /// Null lifts the freeze.
    #[serde(default, with = "serde_with::rust::double_option")]
    #[schema(value_type = Option<Freeze>)]
    pub freeze: Option<Option<Freeze>>,
    #[schema(minimum = 1, maximum = 1000)]
    pub max_rollouts: Option<u32>,
    pub approver_is_not_proposer: Option<bool>,
    #[schema(minimum = 1, maximum = 2592000)]
    pub proposal_lifetime_seconds: Option<u32>,
    /// Null lets approvals last for ever.
    #[serde(default, with = "serde_with::rust::double_option")]
    #[schema(value_type = Option<u32>, minimum = 1, maximum = 31622400)]
    pub approval_lifetime_seconds: Option<Option<u32>>,
    /// Null ends the use of change requests for new proposals.
    #[serde(default, with = "serde_with::rust::double_option")]
    #[schema(value_type = Option<ChangeControl>)]
    pub change_control: Option<Option<ChangeControl>>,
}

pub(super) async fn load(db: &mut Db) -> Result<FixSettings> {
    settings::get(db, KEY).await
}

pub async fn get(remediator: &Remediator, actor: &Actor) -> Result<FixSettings> {
    actor.require(Role::Viewer)?;
    load(&mut remediator.store.read().await?).await
}

pub async fn change(remediator: &Remediator, actor: &Actor, change: FixSettingsChange) -> Result<FixSettings> {
    actor.require_fleet_wide(Role::Admin)?;
    let mut db = remediator.store.write().await?;
    let before = load(&mut db).await?;
    actor.require_unchanged(&before)?;
    let mut after = before.clone();
    if let Some(freeze) = change.freeze {
        let reason = freeze.map(|freeze| input::line("reason", &freeze.reason, 500)).transpose()?;
        after.freeze = reason.map(|reason| Freeze { reason });
    }
    if let Some(most) = change.max_rollouts {
        after.max_rollouts = within("maxRollouts", most, 1..=1000)?;
    }
    if let Some(seconds) = change.proposal_lifetime_seconds {
        after.proposal_lifetime_seconds = within("proposalLifetimeSeconds", seconds, 1..=30 * DAY)?;
    }
    if let Some(seconds) = change.approval_lifetime_seconds {
        after.approval_lifetime_seconds =
            seconds.map(|seconds| within("approvalLifetimeSeconds", seconds, 1..=366 * DAY)).transpose()?;
    }
    if let Some(control) = change.change_control {
        if let Some(control) = &control
            && !destinations::find(&mut db, control.destination_id).await?.is_some_and(|it| it.kind.keeps_tickets())
        {
            return Err(Error::invalid(
                "changeControl",
                "change requests need a destination of the kind ServiceNow or Jira",
            ));
        }
        after.change_control = control;
    }
    after.approver_is_not_proposer = change.approver_is_not_proposer.unwrap_or(before.approver_is_not_proposer);
    settings::set(&mut db, KEY, &after).await?;
    audit::record(&mut db, actor, "settings.fixes", None, KEY, json!({ "before": before, "after": after })).await?;
    db.commit().await?;
    remediator.wake();
    Ok(after)
}

/// For a restored database, whose approvals may have been withdrawn since. Says whether any could still write.
pub async fn freeze_if_approved(db: &mut Db, reason: &str) -> Result<bool> {
    let counts = remediations::counts_by_state(db).await?;
    let may_write = counts.iter().any(|(state, _)| matches!(state, State::Approved | State::Applying));
    if may_write {
        let mut frozen = load(db).await?;
        frozen.freeze.get_or_insert_with(|| Freeze { reason: reason.to_owned() });
        settings::set(db, KEY, &frozen).await?;
    }
    Ok(may_write)
}

pub(super) fn within(field: &str, value: u32, range: RangeInclusive<u32>) -> Result<u32> {
    if range.contains(&value) {
        return Ok(value);
    }
    Err(Error::invalid(field, format!("{field} must be from {} to {}", range.start(), range.end())))
}
