//! Putting remediations under a change request. `notify::change_requests` keeps in touch with its system.

use serde::Deserialize;
use serde_json::json;
use unstick_plan::text::sentence;
use utoipa::ToSchema;

use super::{Remediator, history, settings, transition};
use crate::domain::{
    Actor, BatchId, ChangeRequest, ChangeRequestId, ChangeRequestState, Error, Remediation, RemediationId,
    RemediationState, Result, Role,
};
use crate::store::Db;
use crate::store::access::audit;
use crate::store::fleet::clusters;
use crate::store::remediations::{self, batches, change_requests};

const LONGEST_KEY: usize = 40;

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewChangeRequest {
    /// The key of one that exists, such as `CHG0030001`. Without it, Unstick opens one.
    pub key: Option<String>,
}

pub async fn get(remediator: &Remediator, actor: &Actor, id: RemediationId) -> Result<Option<ChangeRequest>> {
    history::get(remediator, actor, id).await?;
    change_requests::of_remediation(&mut remediator.store.read().await?, id).await
}

/// For a member of a batch, the request covers the whole batch. Asking again for the same gives the same.
pub async fn open(
    remediator: &Remediator,
    actor: &Actor,
    id: RemediationId,
    new: NewChangeRequest,
) -> Result<ChangeRequest> {
    history::get_as(remediator, actor, Role::Operator, id).await?;
    let mut db = remediator.store.write().await?;
    let remediation = remediations::get(&mut db, id).await?;
    if !matches!(remediation.state(), RemediationState::Proposed | RemediationState::Approved) {
        return Err(Error::Conflict(format!(
            "it is too late for a change request: the remediation is {}",
            remediation.state()
        )));
    }
    let request = attach(&mut db, actor, &remediation, new.key.as_deref().map(str::trim)).await?;
    db.commit().await?;
    Ok(request)
}

async fn attach(db: &mut Db, actor: &Actor, remediation: &Remediation, key: Option<&str>) -> Result<ChangeRequest> {
    use ChangeRequestState::{ForAnotherPlan, Missing, Unread};
    let not_set_up =
        || Error::Conflict("no system for change requests is set up: see changeControl in the settings".to_owned());
    let control = settings::load(db).await?.change_control.ok_or_else(not_set_up)?;
    // It goes into a query and a path.
    let is_plain = |key: &str| {
        (1..=LONGEST_KEY).contains(&key.len()) && key.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it))
    };
    if !key.is_none_or(is_plain) {
        return Err(Error::invalid("changeRequest", "a change request's key is like CHG0030001 or OPS-12"));
    }
    match change_requests::of_remediation(db, remediation.id).await? {
        Some(known)
            if key.map_or(known.is_ours, |key| known.key.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(key))) =>
        {
            return Ok(known);
        }
        // A mistyped key can be put right. A request that is about this plan cannot be swapped for a kinder one.
        Some(known) if known.is_ours || !matches!(known.state, Unread | Missing | ForAnotherPlan) => {
            return Err(Error::Conflict(format!("{} already covers it", known.name())));
        }
        _ => {}
    }
    let (plan_hash, members) = match remediation.batch_id() {
        Some(batch) => of_batch(db, actor, batch).await?,
        None => (remediation.plan_hash.clone(), vec![remediation.id]),
    };
    let request = ChangeRequest {
        id: ChangeRequestId::generate(),
        destination_id: control.destination_id,
        plan_hash,
        is_ours: key.is_none(),
        key: key.map(str::to_owned),
        url: None,
        state: Unread,
        starts_at: None,
        ends_at: None,
        current_until: None,
        search_until: None,
        error: None,
        created_at: db.now(),
        finished_at: None,
    };
    change_requests::save(db, &request).await?;
    for member in members {
        change_requests::cover(db, request.id, member).await?;
    }
    let cluster = Some(remediation.cluster_id);
    let detail = json!({ "title": remediation.plan.title, "key": key, "planHash": request.plan_hash });
    audit::record(db, actor, "remediation.changeRequest", cluster, &remediation.id.to_string(), detail).await?;
    Ok(request)
}

/// A batch's hash, and those of its members that have not started and have no request of their own.
async fn of_batch(db: &mut Db, actor: &Actor, batch: BatchId) -> Result<(String, Vec<RemediationId>)> {
    let hash = batches::get(db, batch).await?.plan_hash;
    let mut members = Vec::new();
    for id in batches::unstarted(db, batch).await? {
        actor.require_on(Role::Operator, remediations::get(db, id).await?.cluster_id)?;
        if change_requests::of_remediation(db, id)
            .await?
            .is_none_or(|known| known.plan_hash == hash || known.url.is_none() && !known.is_ours)
        {
            members.push(id);
        }
    }
    Ok((hash, members))
}

async fn is_required(db: &mut Db, remediation: &Remediation) -> Result<bool> {
    let Some(wanted) = settings::load(db).await?.change_control.and_then(|control| control.required_for) else {
        return Ok(false);
    };
    let labels = clusters::get(db, remediation.cluster_id).await?.labels();
    Ok(wanted.iter().all(|(key, value)| labels.get(key) == Some(value)))
}

/// The key to record with an approval. Where a request is required, the one that the approval names is checked from then on.
pub(super) async fn for_approval(
    db: &mut Db,
    actor: &Actor,
    remediation: &Remediation,
    named: Option<&str>,
) -> Result<Option<String>> {
    let known = change_requests::of_remediation(db, remediation.id).await?;
    match (known, named, is_required(db, remediation).await?) {
        (None, named, false) => Ok(named.map(str::to_owned)),
        (None, None, true) => Err(Error::Conflict(format!(
            "a fix on {} needs a change request: open one, or name one as changeRequest",
            remediation.cluster_name
        ))),
        (Some(known), None, _) => Ok(known.key),
        (_, Some(_), _) => Ok(attach(db, actor, remediation, named).await?.key),
    }
}

/// Why change control allows no write now.
pub(super) async fn objection(db: &mut Db, remediation: &Remediation) -> Result<Option<String>> {
    match change_requests::of_remediation(db, remediation.id).await? {
        Some(request) => Ok(request.objection(db.now())),
        // One that has started could no longer get a request.
        None if remediation.state().holds_lock() => Ok(None),
        None => Ok(is_required(db, remediation)
            .await?
            .then(|| "Its cluster needs a change request, and it has none.".to_owned())),
    }
}

/// Stores what its system last said. A cancelled request ends each remediation that can still be stopped.
pub async fn record(remediator: &Remediator, request: &ChangeRequest) -> Result<()> {
    let mut db = remediator.store.write().await?;
    change_requests::save(&mut db, request).await?;
    if request.state == ChangeRequestState::Cancelled {
        for id in change_requests::members(&mut db, request.id).await? {
            let mut member = remediations::get(&mut db, id).await?;
            if member.execution.can_be_rejected() {
                let state = if member.execution.may_have_written() {
                    RemediationState::Failed
                } else {
                    RemediationState::Rejected
                };
                let reason = sentence(&format!("{} was cancelled, rejected or closed", request.name()));
                let outcome = format!("{reason} {}", member.execution.describe_writes(&member.plan));
                transition::end(&mut db, None, &mut member, state, outcome).await?;
            }
        }
    }
    db.commit().await?;
    remediator.wake();
    Ok(())
}
