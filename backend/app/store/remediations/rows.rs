//! From a row to a remediation.

use anyhow::Context;
use serde::de::DeserializeOwned;
use unstick_plan::executor::Execution;

use crate::domain::{
    ApprovalRecord, BatchId, BatchPlace, ClusterId, Error, FindingId, ProposalRecord, Remediation, RemediationId,
    RemediationState, Result, Time,
};

/// The columns of `remediations`, less the sealed ones. JSON is still text.
pub struct RemediationRow {
    pub id: RemediationId,
    pub finding_id: FindingId,
    pub cluster_id: ClusterId,
    pub cluster_name: String,
    pub is_export_only: bool,
    pub state: String,
    pub plan: String,
    pub plan_hash: String,
    pub rollback_of: Option<RemediationId>,
    pub batch_id: Option<BatchId>,
    pub wave: Option<u32>,
    pub chosen_keys: String,
    pub recurrences: u32,
    pub proposed_by: String,
    pub proposer: String,
    pub proposed_at: Time,
    pub expires_at: Time,
    pub dry_run: String,
    pub expected_holds: String,
    pub approved_by: Option<String>,
    pub approved_at: Option<Time>,
    pub comment: Option<String>,
    pub change_request: Option<String>,
    pub person: Option<String>,
    pub overrides_git_ops: bool,
    pub not_before: Option<Time>,
    pub not_after: Option<Time>,
    pub rejected_by: Option<String>,
    pub waivers: String,
    pub has_backup: bool,
    pub has_change_request: bool,
    pub rolled_back_at: Option<Time>,
    pub started_at: Option<Time>,
    pub journal: String,
    pub waiting_for: String,
    pub progress: String,
    pub deadline: Option<Time>,
    pub finished_at: Option<Time>,
    pub outcome: Option<String>,
}

pub fn state(text: &str) -> Result<RemediationState> {
    Ok(text.parse().with_context(|| format!("a remediation has the unknown state {text}"))?)
}

pub fn json<T: DeserializeOwned>(column: &str, text: &str) -> Result<T> {
    Ok(serde_json::from_str(text).with_context(|| format!("cannot read remediations.{column}"))?)
}

impl TryFrom<RemediationRow> for Remediation {
    type Error = Error;

    fn try_from(row: RemediationRow) -> Result<Self> {
        Ok(Self {
            id: row.id,
            finding_id: row.finding_id,
            cluster_id: row.cluster_id,
            cluster_name: row.cluster_name,
            is_export_only: row.is_export_only,
            rollback_of: row.rollback_of,
            plan: json("plan", &row.plan)?,
            plan_hash: row.plan_hash,
            proposal: ProposalRecord {
                by: row.proposed_by,
                person: row.proposer,
                at: row.proposed_at,
                expires_at: row.expires_at,
                keys: json("chosen_keys", &row.chosen_keys)?,
                dry_run: json("dry_run", &row.dry_run)?,
                closed_gates: json("expected_holds", &row.expected_holds)?,
                recurrences: row.recurrences,
            },
            approval: row.approved_by.zip(row.approved_at).map(|(by, at)| ApprovalRecord {
                by,
                at,
                comment: row.comment,
                change_request: row.change_request,
                person: row.person,
                overrides_git_ops: row.overrides_git_ops,
                not_before: row.not_before,
                not_after: row.not_after,
            }),
            rejected_by: row.rejected_by,
            waivers: json("waivers", &row.waivers)?,
            batch: row.batch_id.zip(row.wave).map(|(batch_id, wave)| BatchPlace { batch_id, wave }),
            has_backup: row.has_backup,
            has_change_request: row.has_change_request,
            rolled_back_at: row.rolled_back_at,
            execution: Execution {
                state: state(&row.state)?,
                journal: json("journal", &row.journal)?,
                waiting_for: json("waiting_for", &row.waiting_for)?,
                progress: json("progress", &row.progress)?,
                started_at: row.started_at.map(|time| time.0),
                deadline: row.deadline.map(|time| time.0),
                finished_at: row.finished_at.map(|time| time.0),
                outcome: row.outcome,
            },
        })
    }
}
