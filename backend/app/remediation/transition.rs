//! Changes of state. Each is saved with its event and its audit entry, in the caller's transaction.

use serde_json::{Value, json};
use unstick_plan::executor::Execution;

use super::Remediator;
use crate::domain::{Actor, EventKind, NewEvent, Remediation, RemediationState as State, Result};
use crate::store::access::audit;
use crate::store::remediations::queue::{self, Lapse};
use crate::store::remediations::{self, batches};
use crate::store::{Db, events};

/// Ends it, by a person's decision or, with no actor, the server's.
pub async fn end(
    db: &mut Db,
    actor: Option<&Actor>,
    remediation: &mut Remediation,
    state: State,
    outcome: String,
) -> Result<()> {
    let before = remediation.execution.clone();
    remediation.execution.end(state, outcome, db.now().0);
    // A change of one remediation can end others.
    Box::pin(save(db, actor, remediation, &before, None)).await
}

/// Saves a remediation whose execution was `before`, with all that follows for its batch and for the fix it reverts.
pub async fn save(
    db: &mut Db,
    actor: Option<&Actor>,
    remediation: &Remediation,
    before: &Execution,
    remark: Option<String>,
) -> Result<()> {
    remediations::save(db, remediation).await?;
    let execution = &remediation.execution;
    let is_news = |gate| before.waiting_for.iter().all(|known| known.gate != gate);
    let gave_lock_back = before.state == State::Applying && execution.state == State::Approved;
    if execution.state != before.state && !gave_lock_back {
        report_state(db, actor, remediation, execution.outcome.clone().or(remark)).await?;
        stop_batch(db, remediation).await?;
    } else if execution.state == State::Approved && execution.waiting_for.iter().any(|closed| is_news(closed.gate)) {
        let reasons: Vec<_> = execution.waiting_for.iter().map(|closed| closed.reason.as_str()).collect();
        announce(db, None, remediation, EventKind::RemediationWaiting, Some(reasons.join(" "))).await?;
    }
    settle_reverted_fix(db, remediation, before).await
}

/// Records that it has entered its present state.
pub async fn report_state(
    db: &mut Db,
    actor: Option<&Actor>,
    remediation: &Remediation,
    reason: Option<String>,
) -> Result<()> {
    let (kind, action) = names_of(remediation.state());
    let detail = announce(db, actor, remediation, kind, reason).await?;
    let (cluster, target) = (Some(remediation.cluster_id), remediation.id.to_string());
    audit::record(db, actor.unwrap_or(&Actor::system()), action, cluster, &target, detail).await
}

/// The event and the audit log's action for entering a state.
fn names_of(state: State) -> (EventKind, &'static str) {
    match state {
        State::Proposed => (EventKind::RemediationProposed, "remediation.propose"),
        State::Approved => (EventKind::RemediationApproved, "remediation.approve"),
        State::Applying => (EventKind::RemediationApplying, "remediation.apply"),
        State::Verifying => (EventKind::RemediationVerifying, "remediation.applied"),
        State::Verified => (EventKind::RemediationVerified, "remediation.verified"),
        State::Failed => (EventKind::RemediationFailed, "remediation.failed"),
        State::Stale => (EventKind::RemediationStale, "remediation.stale"),
        State::Rejected => (EventKind::RemediationRejected, "remediation.reject"),
        State::RolledBack => (EventKind::RemediationRolledBack, "remediation.rolledBack"),
    }
}

async fn stop_batch(db: &mut Db, member: &Remediation) -> Result<()> {
    let (State::Failed | State::RolledBack, Some(batch)) = (member.state(), member.batch_id()) else { return Ok(()) };
    for id in batches::unstarted(db, batch).await? {
        let mut unstarted = remediations::get(db, id).await?;
        let reason = format!("Its batch stopped, because the fix on {} did not hold.", member.cluster_name);
        end(db, None, &mut unstarted, State::Stale, reason).await?;
    }
    Ok(())
}

/// A fix goes on being verified until its rollback has changed the cluster.
async fn settle_reverted_fix(db: &mut Db, rollback: &Remediation, before: &Execution) -> Result<()> {
    let Some(id) = rollback.rollback_of else { return Ok(()) };
    let (execution, mut fix) = (&rollback.execution, remediations::get(db, id).await?);
    let has_changed_cluster = execution.has_written()
        || execution.state == State::Verifying
        || execution.state.has_ended() && execution.has_write_in_doubt();
    if execution.state == State::Verified {
        end(db, None, &mut fix, State::RolledBack, format!("A rollback (remediation {}) has reverted it.", rollback.id))
            .await
    } else if fix.state() == State::Verifying && has_changed_cluster {
        let outcome =
            format!("Its rollback started before it was verified. {}", fix.execution.describe_writes(&fix.plan));
        end(db, None, &mut fix, State::Failed, outcome).await
    } else if before.state.holds_lock() && !execution.state.holds_lock() {
        queue::set_lock_lent(db, id, false).await
    } else {
        Ok(())
    }
}

/// Records the event, and gives its data.
async fn announce(
    db: &mut Db,
    actor: Option<&Actor>,
    remediation: &Remediation,
    kind: EventKind,
    reason: Option<String>,
) -> Result<Value> {
    let approval = remediation.approval.as_ref();
    let details = [
        ("title", json!(remediation.plan.title)),
        ("state", json!(remediation.state())),
        ("planHash", json!(remediation.plan_hash)),
        ("reason", json!(reason)),
        ("changeRequest", json!(approval.and_then(|approval| approval.change_request.as_ref()))),
        ("person", json!(approval.and_then(|approval| approval.person.as_ref()))),
        ("rollbackOf", json!(remediation.rollback_of)),
        ("batchId", json!(remediation.batch_id())),
        ("overridesGitOps", json!(approval.and_then(|approval| approval.overrides_git_ops.then_some(true)))),
        ("appliedOutside", json!(remediation.execution.was_applied_outside().then_some(true))),
    ];
    let data: Value = details.into_iter().filter(|(_, value)| !value.is_null()).collect();
    let event = NewEvent {
        kind,
        cluster_id: remediation.cluster_id,
        finding_id: Some(remediation.finding_id),
        remediation_id: Some(remediation.id),
        actor: actor.map(|actor| actor.name.as_str()),
        data: data.clone(),
    };
    events::record(db, event).await?;
    Ok(data)
}

/// Makes stale what has expired, or has lost its cluster, its rule or the watch on its finding, before it started.
pub async fn end_lapsed(remediator: &Remediator) -> Result<()> {
    if queue::lapsed(&mut remediator.store.read().await?, remediator.clock.now()).await?.is_empty() {
        return Ok(());
    }
    let mut db = remediator.store.write().await?;
    for (id, lapse) in queue::lapsed(&mut db, remediator.clock.now()).await? {
        let reason = match lapse {
            Lapse::Removed => "Its cluster was removed.",
            Lapse::RuleChanged => "Its rule was changed or removed.",
            Lapse::Archived => "Its finding is no longer watched.",
            Lapse::ApprovalExpired => "Its approval expired before it could start.",
            Lapse::Expired => "The proposal expired before anyone approved it.",
        };
        let mut lapsed = remediations::get(&mut db, id).await?;
        end(&mut db, None, &mut lapsed, State::Stale, reason.to_owned()).await?;
    }
    db.commit().await?;
    remediator.wake();
    Ok(())
}
