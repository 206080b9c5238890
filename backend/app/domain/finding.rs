//! A finding with its life across scans.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr};
use unstick_rules::{Selector, Severity, TracedFinding};
use utoipa::{IntoParams, ToSchema};

use super::{ClusterId, Editable, FindingId, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, Display, EnumString, IntoStaticStr)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase", const_into_str)]
pub enum FindingState {
    Open,
    Silenced,
    Resolved,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, Display, EnumString, IntoStaticStr)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase", const_into_str)]
pub enum Resolution {
    /// A remediation was verified.
    Fix,
    /// A scan that had all of the rule's data found the subject healthy or gone.
    Scan,
}

/// A ticket in an outside system.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Ticket {
    pub key: String,
    pub url: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FindingRecord {
    pub id: FindingId,
    pub cluster_id: ClusterId,
    pub state: FindingState,
    /// No longer watched, though never seen cured: its cluster was removed, or its rule switched off.
    pub archived: bool,
    /// Its place among its cluster's findings: causes first, and fixes in the order to apply them.
    pub position: u32,
    pub caused_by_id: Option<FindingId>,
    pub first_seen: Time,
    pub last_seen: Time,
    /// When it last opened or reopened.
    pub opened_at: Time,
    pub resolved_at: Option<Time>,
    pub resolution: Option<Resolution>,
    /// How many times it has come back.
    pub reopened: u32,
    pub ticket: Option<Ticket>,
    /// Whether the rule has a fix, even where `fix` was left out.
    pub has_fix: bool,
    /// A fix can be ten times the size of the rest, so lists leave `fix` empty.
    pub finding: TracedFinding,
}

impl Editable for FindingRecord {
    const NOUN: &'static str = "ticket link";

    fn editable(&self) -> serde_json::Value {
        serde_json::json!(self.ticket)
    }
}

impl FindingRecord {
    /// Open or silenced, and still watched.
    pub fn is_live(&self) -> bool {
        self.state != FindingState::Resolved && !self.archived
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum FindingOrder {
    /// Critical first, and the oldest first within a severity.
    #[default]
    Severity,
    Newest,
    Oldest,
    Cluster,
    Rule,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct FindingFilter {
    /// Archived findings are listed only when no state is asked for, or with `archived=true`.
    pub state: Option<FindingState>,
    pub rule: Option<String>,
    pub severity: Option<Severity>,
    /// A management cluster includes its workload clusters.
    pub cluster_id: Option<ClusterId>,
    /// Only those of the clusters whose labels match, in Kubernetes' syntax.
    #[param(value_type = Option<String>, example = "env=prod")]
    pub label_selector: Option<Selector>,
    pub archived: Option<bool>,
    pub has_fix: Option<bool>,
    /// Whether another finding explains it.
    pub is_symptom: Option<bool>,
    /// Words in the summary, the rule, the subject's kind or name, the name of the cluster or of its management
    /// cluster, or the number of a ticket or a change request.
    pub q: Option<String>,
    #[param(inline)]
    pub sort: Option<FindingOrder>,
}
