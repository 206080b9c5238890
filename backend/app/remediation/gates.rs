//! The gates that the server's own records decide.

use unstick_plan::executor::{Policy, Withdrawal};
use unstick_plan::{ClosedGate, Gate};

use super::{change_requests, cluster_gates, settings};
use crate::domain::{FindingState, Remediation, RemediationId, RemediationState, Result, Time};
use crate::store::remediations::{batches, queue};
use crate::store::{self, Db};

/// What people and settings allow a remediation now.
pub async fn policy_for(db: &mut Db, remediation: &Remediation) -> Result<Policy> {
    let mut closed = cluster_gates::closed(db, remediation.cluster_id).await?;
    if remediation.state() == RemediationState::Approved {
        closed.extend(closed_by_approval(remediation, db.now()));
        closed.extend(closed_by_others(db, remediation).await?);
    }
    closed.extend(change_requests::objection(db, remediation).await?.map(|reason| Gate::ChangeRequest.closed(reason)));
    let waived = remediation.waivers.iter().map(|waiver| waiver.gate).collect();
    Ok(Policy { closed, waived, withdrawal: withdrawal(db, remediation).await? })
}

fn closed_by_approval(remediation: &Remediation, now: Time) -> Option<ClosedGate> {
    let approval = remediation.approval.as_ref()?;
    let early =
        approval.not_before.filter(|start| now < *start).map(|start| format!("Its approval lets it start at {start}."));
    let late = approval.not_after.filter(|end| now >= *end).map(|end| format!("Its approval expired at {end}."));
    early.or(late).map(|reason| Gate::ApprovalWindow.closed(reason))
}

/// A rollback does not wait out the verification of the very fix that it reverts.
pub fn may_borrow_lock(remediation: &Remediation, (holder, state): (RemediationId, RemediationState)) -> bool {
    remediation.rollback_of == Some(holder) && state == RemediationState::Verifying
}

/// The other remediations that it must wait for before it starts.
async fn closed_by_others(db: &mut Db, remediation: &Remediation) -> Result<Vec<ClosedGate>> {
    if let Some(place) = remediation.batch
        && batches::has_members_ahead(db, remediation.id, place).await?
    {
        return Ok(vec![Gate::Batch.closed("The clusters before it in its batch are not yet verified.")]);
    }
    let mut closed = Vec::new();
    match queue::lock_holder(db, remediation.cluster_id).await? {
        Some(holder) if may_borrow_lock(remediation, holder) => return Ok(closed),
        Some((other, _)) => {
            let title = store::remediations::get(db, other).await?.plan.title;
            let reason = format!("Another fix is running on this cluster: {title} (remediation {other}).");
            closed.push(Gate::ClusterBusy.closed(reason));
        }
        None => {}
    }
    if remediation.plan.effects.may_roll_nodes() {
        let most = settings::load(db).await?.max_rollouts;
        if queue::rollouts_ahead(db, remediation).await? >= most {
            closed.push(Gate::RolloutCap.closed(format!("The fleet's limit on rollouts at once, {most}, is reached.")));
        }
    }
    Ok(closed)
}

async fn withdrawal(db: &mut Db, remediation: &Remediation) -> Result<Option<Withdrawal>> {
    if store::fleet::clusters::get(db, remediation.cluster_id).await?.removed_at.is_some() {
        return Ok(Some(Withdrawal::ClusterRemoved));
    }
    if let Some(batch) = remediation.batch_id()
        && batches::has_stopped(db, batch).await?
    {
        return Ok(Some(Withdrawal::BatchStopped));
    }
    let may_lapse = remediation.rollback_of.is_none() && !remediation.state().holds_lock();
    Ok((may_lapse && is_fault_gone(db, remediation).await?).then_some(Withdrawal::FaultGone))
}

/// Whether a scan has resolved its finding.
pub async fn is_fault_gone(db: &mut Db, remediation: &Remediation) -> Result<bool> {
    Ok(store::fleet::findings::get(db, remediation.finding_id).await?.state == FindingState::Resolved)
}
