//! A remediation: a plan, what people decided about it, and how far it has come.

use serde::{Deserialize, Serialize};
use unstick_plan::executor::{Execution, JournalEntry, RemediationState};
use unstick_plan::{ClosedGate, Gate, Plan};
use unstick_rules::Selector;
use utoipa::{IntoParams, ToSchema};

use super::{BatchId, ClusterId, FindingId, RemediationId, Time};

/// A fix or a rollback, from its proposal to its end.
#[derive(Clone, Debug)]
pub struct Remediation {
    pub id: RemediationId,
    pub finding_id: FindingId,
    pub cluster_id: ClusterId,
    pub cluster_name: String,
    /// Its cluster is known from an uploaded snapshot, so the plan can only be exported.
    pub is_export_only: bool,
    /// The remediation that this one reverts.
    pub rollback_of: Option<RemediationId>,
    /// Without credentials.
    pub plan: Plan,
    /// As it was worked out at proposal, by the release of that time.
    pub plan_hash: String,
    pub proposal: ProposalRecord,
    pub approval: Option<ApprovalRecord>,
    pub rejected_by: Option<String>,
    pub waivers: Vec<Waiver>,
    pub batch: Option<BatchPlace>,
    pub has_backup: bool,
    pub has_change_request: bool,
    /// When its rollback was verified.
    pub rolled_back_at: Option<Time>,
    pub execution: Execution,
}

impl Remediation {
    pub fn state(&self) -> RemediationState {
        self.execution.state
    }

    /// The rule whose finding it is about.
    pub fn rule(&self) -> &str {
        &self.plan.finding.rule
    }

    pub fn batch_id(&self) -> Option<BatchId> {
        self.batch.map(|place| place.batch_id)
    }

    /// When it last moved on.
    pub fn changed_at(&self) -> Time {
        let execution = &self.execution;
        let last_step = execution.journal.iter().filter_map(|entry| entry.at).max();
        let executed_at = execution.finished_at.or(last_step).or(execution.started_at).map(Time);
        let approved_at = self.approval.as_ref().map(|approval| approval.at);
        self.rolled_back_at.or(executed_at).or(approved_at).unwrap_or(self.proposal.at)
    }

    /// When a proposal goes stale unless it is approved. One with a change request waits for that however long it takes.
    pub fn expires_at(&self) -> Option<Time> {
        (self.state() == RemediationState::Proposed && !self.has_change_request).then_some(self.proposal.expires_at)
    }

    /// The dry run of its proposal, unless that left steps untried which the executor has tried since.
    pub fn dry_run(&self) -> DryRun {
        let (proposed, execution) = (&self.proposal.dry_run, &self.execution);
        let (result, detail) = match proposed.result {
            DryRunResult::Passed => return proposed.clone(),
            _ if execution.has_written() && execution.journal.iter().all(JournalEntry::is_done) => {
                (DryRunResult::Passed, "The API server accepted a dry run of each write just before it was sent.")
            }
            _ if execution.has_written() => {
                (DryRunResult::Partial, "The API server accepted a dry run of each write that was carried out.")
            }
            _ => return proposed.clone(),
        };
        DryRun { result, detail: detail.to_owned() }
    }
}

/// Who proposed a plan, and what was known then.
#[derive(Clone, Debug)]
pub struct ProposalRecord {
    pub by: String,
    /// The person behind `by`, which may be a token.
    pub person: String,
    pub at: Time,
    /// When it goes stale unless it has been approved.
    pub expires_at: Time,
    /// The keys that the proposer picked, or `None` for the default.
    pub keys: Option<Vec<String>>,
    pub dry_run: DryRun,
    /// What would hold it. These are kept up to date until it is decided.
    pub closed_gates: Vec<ClosedGate>,
    /// How often this finding was fixed and came back in the 30 days before.
    pub recurrences: u32,
}

/// Who approved a plan.
#[derive(Clone, Debug)]
pub struct ApprovalRecord {
    pub by: String,
    pub at: Time,
    pub comment: Option<String>,
    /// The change request that a ticketing system named.
    pub change_request: Option<String>,
    /// The person that a ticketing system named.
    pub person: Option<String>,
    pub overrides_git_ops: bool,
    /// The span in which it may start.
    pub not_before: Option<Time>,
    pub not_after: Option<Time>,
}

/// An admin's word that one remediation may pass a gate.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Waiver {
    pub gate: Gate,
    pub reason: String,
    pub waived_by: String,
    pub waived_at: Time,
}

/// Where a remediation stands in its batch.
#[derive(Clone, Copy, Debug)]
pub struct BatchPlace {
    pub batch_id: BatchId,
    /// From 1.
    pub wave: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct DryRun {
    pub result: DryRunResult,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum DryRunResult {
    Passed,
    /// Passed for the steps that can be tried before the earlier ones are done.
    Partial,
    Skipped,
}

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct RemediationFilter {
    pub state: Option<RemediationState>,
    pub rule: Option<String>,
    pub cluster_id: Option<ClusterId>,
    /// Only those of the clusters whose labels match, in Kubernetes' syntax.
    #[param(value_type = Option<String>, example = "env=prod")]
    pub label_selector: Option<Selector>,
    pub finding_id: Option<FindingId>,
    pub batch_id: Option<BatchId>,
    /// Only the rollbacks of this remediation.
    pub rollback_of: Option<RemediationId>,
}
