//! A batch: the same fix on many clusters, under one approval.

use serde::Serialize;
use unstick_plan::{Gate, Hold};
use utoipa::ToSchema;

use super::{BatchId, ClusterId, RemediationId, RemediationState, Time};

#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct BatchHead {
    pub id: BatchId,
    pub rule: String,
    /// Covers every member's plan and wave.
    pub plan_hash: String,
    pub wave_size: u32,
    pub proposed_by: String,
    #[serde(skip)]
    pub proposer: String,
    pub proposed_at: Time,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct BatchMember {
    /// The remediation's.
    pub id: RemediationId,
    pub cluster_id: ClusterId,
    pub cluster_name: String,
    pub wave: u32,
    pub state: RemediationState,
    pub plan_hash: String,
    pub title: String,
    pub impact: String,
    pub replaces_nodes: u32,
    pub managed_by: Option<String>,
    /// Why it is not moving, or null.
    pub waiting_for: Option<Vec<Hold>>,
    pub outcome: Option<String>,
}

impl BatchMember {
    /// What holds it, apart from waiting for its turn.
    pub fn obstacles(&self) -> impl Iterator<Item = &Hold> {
        self.waiting_for.iter().flatten().filter(|hold| hold.gate.parse::<Gate>() != Ok(Gate::Batch))
    }

    /// Whether it can leave its batch with nothing written.
    pub fn is_unstarted(&self) -> bool {
        matches!(self.state, RemediationState::Proposed | RemediationState::Approved)
    }
}

/// The one approval that covers a batch's members. All is null until it is given.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct BatchApproval {
    pub approved_by: Option<String>,
    pub approved_at: Option<Time>,
    /// The approver's comment.
    pub comment: Option<String>,
    /// The person that a ticketing system named with its approval.
    pub person: Option<String>,
    /// The span in which members may start.
    pub not_before: Option<Time>,
    pub not_after: Option<Time>,
}
