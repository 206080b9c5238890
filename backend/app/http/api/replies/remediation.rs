//! Remediations.

use serde::Serialize;
use unstick_plan::{ClosedGate, Hold, Plan};
use utoipa::ToSchema;

use crate::domain::{
    BatchId, ChangeRequest, ChangeRequestId, ChangeRequestState, ClusterId, DestinationId, DryRun, FindingId,
    JournalEntry, Remediation, RemediationId, RemediationState, Time, Verification, Waiver,
};
use crate::remediation::ProposalResult;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Remediation)]
pub struct RemediationReply {
    id: RemediationId,
    finding_id: FindingId,
    cluster_id: ClusterId,
    cluster_name: String,
    rule: String,
    state: RemediationState,
    /// Send it back to approve exactly this plan.
    plan_hash: String,
    /// Without credentials.
    #[serde(flatten)]
    plan: Plan,
    /// Its cluster is known from an uploaded snapshot, so it can be exported and not approved.
    export_only: bool,
    /// The keys that the proposer picked, or null for the default.
    chosen_keys: Option<Vec<String>>,
    dry_run: DryRun,
    /// The gates that would hold a proposal if it were approved now. Later, those that were closed at its approval.
    expected_holds: Vec<Hold>,
    /// How often this finding was fixed and came back in the 30 days before.
    recurrences: u32,
    /// The remediation that this one reverts.
    rollback_of: Option<RemediationId>,
    batch_id: Option<BatchId>,
    /// Its wave in the batch, from 1.
    wave: Option<u32>,
    proposed_by: String,
    proposed_at: Time,
    /// When it goes stale unless it has been approved.
    expires_at: Time,
    approved_by: Option<String>,
    approved_at: Option<Time>,
    /// The approver's comment.
    comment: Option<String>,
    /// The change request that a ticketing system named with its approval.
    change_request: Option<String>,
    /// The person that a ticketing system named with its approval.
    person: Option<String>,
    overrides_git_ops: bool,
    /// The span in which its approval lets it start.
    not_before: Option<Time>,
    not_after: Option<Time>,
    rejected_by: Option<String>,
    /// The gates that an admin has let it pass.
    waivers: Vec<Waiver>,
    /// Why it is not moving, or null.
    waiting_for: Option<Vec<Hold>>,
    started_at: Option<Time>,
    has_backup: bool,
    /// One entry for each of the steps.
    journal: Vec<JournalEntry>,
    /// Someone else made all of its changes, as with its exported script.
    applied_outside: bool,
    progress: Option<Verification>,
    /// When it fails unless the cluster shows the cure.
    deadline: Option<Time>,
    finished_at: Option<Time>,
    /// How it ended, and what state the cluster is in.
    outcome: Option<String>,
}

impl From<Remediation> for RemediationReply {
    fn from(remediation: Remediation) -> Self {
        let holds = |closed: Vec<ClosedGate>| closed.into_iter().map(Hold::from).collect::<Vec<_>>();
        let dry_run = remediation.dry_run();
        let Remediation { plan, proposal, approval, batch, execution, .. } = remediation;
        Self {
            id: remediation.id,
            finding_id: remediation.finding_id,
            cluster_id: remediation.cluster_id,
            cluster_name: remediation.cluster_name,
            rule: plan.finding.rule.clone(),
            state: execution.state,
            plan_hash: remediation.plan_hash,
            plan,
            export_only: remediation.is_export_only,
            chosen_keys: proposal.keys,
            dry_run,
            expected_holds: holds(proposal.closed_gates),
            recurrences: proposal.recurrences,
            rollback_of: remediation.rollback_of,
            batch_id: batch.map(|place| place.batch_id),
            wave: batch.map(|place| place.wave),
            proposed_by: proposal.by,
            proposed_at: proposal.at,
            expires_at: proposal.expires_at,
            approved_by: approval.as_ref().map(|approval| approval.by.clone()),
            approved_at: approval.as_ref().map(|approval| approval.at),
            comment: approval.as_ref().and_then(|approval| approval.comment.clone()),
            change_request: approval.as_ref().and_then(|approval| approval.change_request.clone()),
            person: approval.as_ref().and_then(|approval| approval.person.clone()),
            not_before: approval.as_ref().and_then(|approval| approval.not_before),
            not_after: approval.as_ref().and_then(|approval| approval.not_after),
            overrides_git_ops: approval.is_some_and(|approval| approval.overrides_git_ops),
            rejected_by: remediation.rejected_by,
            waivers: remediation.waivers,
            applied_outside: execution.was_applied_outside(),
            waiting_for: Some(holds(execution.waiting_for)).filter(|holds| !holds.is_empty()),
            started_at: execution.started_at.map(Time),
            has_backup: remediation.has_backup,
            journal: execution.journal,
            progress: execution.progress,
            deadline: execution.deadline.map(Time),
            finished_at: execution.finished_at.map(Time),
            outcome: execution.outcome,
        }
    }
}

/// A remediation, or why the finding got none.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = ProposalResult)]
pub struct ProposalResultReply {
    finding_id: FindingId,
    remediation: Option<RemediationReply>,
    refusal: Option<String>,
}

impl From<ProposalResult> for ProposalResultReply {
    fn from(result: ProposalResult) -> Self {
        Self { finding_id: result.finding_id, remediation: result.remediation.map(Into::into), refusal: result.refusal }
    }
}

reply! {
    ChangeRequestReply from ChangeRequest {
        id: ChangeRequestId,
        destination_id: DestinationId,
        /// The hash that it must name: that of its remediation, or of its batch.
        plan_hash: String,
        /// What its system calls it. Null until it has been opened.
        key: Option<String>,
        url: Option<String>,
        state: ChangeRequestState,
        /// Its planned window.
        starts_at: Option<Time>,
        ends_at: Option<Time>,
        /// Why the last contact with its system failed.
        error: Option<String>,
        created_at: Time,
        /// When its outcome was reported, or could no longer be.
        finished_at: Option<Time>,
    }
}
