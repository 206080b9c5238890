//! Changes to findings, remediations and clusters, in the order they happened.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{Display, EnumString, IntoStaticStr};
use utoipa::{IntoParams, ToSchema};

use super::{ClusterId, EventId, FindingId, RemediationId, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, Display, EnumString, IntoStaticStr)]
#[strum(const_into_str)]
pub enum EventKind {
    #[serde(rename = "finding.opened")]
    #[strum(serialize = "finding.opened")]
    FindingOpened,
    #[serde(rename = "finding.reopened")]
    #[strum(serialize = "finding.reopened")]
    FindingReopened,
    /// Its severity or its cause changed.
    #[serde(rename = "finding.changed")]
    #[strum(serialize = "finding.changed")]
    FindingChanged,
    #[serde(rename = "finding.resolved")]
    #[strum(serialize = "finding.resolved")]
    FindingResolved,
    #[serde(rename = "finding.silenced")]
    #[strum(serialize = "finding.silenced")]
    FindingSilenced,
    #[serde(rename = "finding.unsilenced")]
    #[strum(serialize = "finding.unsilenced")]
    FindingUnsilenced,
    /// Its cluster was removed or its rule switched off. Nobody saw it cured.
    #[serde(rename = "finding.archived")]
    #[strum(serialize = "finding.archived")]
    FindingArchived,
    #[serde(rename = "finding.commented")]
    #[strum(serialize = "finding.commented")]
    FindingCommented,
    #[serde(rename = "finding.linked")]
    #[strum(serialize = "finding.linked")]
    FindingLinked,
    #[serde(rename = "remediation.proposed")]
    #[strum(serialize = "remediation.proposed")]
    RemediationProposed,
    #[serde(rename = "remediation.approved")]
    #[strum(serialize = "remediation.approved")]
    RemediationApproved,
    #[serde(rename = "remediation.waiting")]
    #[strum(serialize = "remediation.waiting")]
    RemediationWaiting,
    #[serde(rename = "remediation.applying")]
    #[strum(serialize = "remediation.applying")]
    RemediationApplying,
    #[serde(rename = "remediation.verifying")]
    #[strum(serialize = "remediation.verifying")]
    RemediationVerifying,
    #[serde(rename = "remediation.verified")]
    #[strum(serialize = "remediation.verified")]
    RemediationVerified,
    #[serde(rename = "remediation.failed")]
    #[strum(serialize = "remediation.failed")]
    RemediationFailed,
    #[serde(rename = "remediation.stale")]
    #[strum(serialize = "remediation.stale")]
    RemediationStale,
    #[serde(rename = "remediation.rejected")]
    #[strum(serialize = "remediation.rejected")]
    RemediationRejected,
    #[serde(rename = "remediation.rolledBack")]
    #[strum(serialize = "remediation.rolledBack")]
    RemediationRolledBack,
    #[serde(rename = "cluster.added")]
    #[strum(serialize = "cluster.added")]
    ClusterAdded,
    #[serde(rename = "cluster.removed")]
    #[strum(serialize = "cluster.removed")]
    ClusterRemoved,
    /// A scan left blind spots where the one before had none.
    #[serde(rename = "cluster.blind")]
    #[strum(serialize = "cluster.blind")]
    ClusterBlind,
    /// The blind spots are gone.
    #[serde(rename = "cluster.seen")]
    #[strum(serialize = "cluster.seen")]
    ClusterSeen,
    /// A scan found a cluster of a campaign at another stage.
    #[serde(rename = "campaign.stageChanged")]
    #[strum(serialize = "campaign.stageChanged")]
    CampaignStageChanged,
}

#[derive(Clone, Debug)]
pub struct Event {
    /// Grows with each event; pass the last one seen as `after`.
    pub sequence: i64,
    pub id: EventId,
    pub kind: EventKind,
    pub at: Time,
    pub cluster_id: ClusterId,
    pub finding_id: Option<FindingId>,
    pub remediation_id: Option<RemediationId>,
    /// Null when the server itself made the change.
    pub actor: Option<String>,
    pub data: Value,
}

pub struct NewEvent<'a> {
    pub kind: EventKind,
    pub cluster_id: ClusterId,
    pub finding_id: Option<FindingId>,
    pub remediation_id: Option<RemediationId>,
    pub actor: Option<&'a str>,
    pub data: Value,
}

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct EventFilter {
    /// The `sequence` of the last event that was handled.
    #[param(minimum = 0)]
    pub after: Option<i64>,
    #[serde(rename = "type")]
    #[param(inline)]
    pub kind: Option<EventKind>,
    #[param(inline)]
    pub cluster_id: Option<ClusterId>,
    #[param(inline)]
    pub finding_id: Option<FindingId>,
    #[param(inline)]
    pub remediation_id: Option<RemediationId>,
}
