//! Which findings a destination hears of.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use unstick_rules::{Selector, Severity};
use utoipa::ToSchema;

use super::{Cluster, ClusterId};

/// What routes and messages call a cluster that stays out of sight, in place of a rule's id.
pub const OUT_OF_SIGHT: &str = "cluster-out-of-sight";

/// Matches when all of its parts do. A part that is left empty matches anything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Route {
    /// Any of these clusters. A management cluster brings its workload clusters.
    pub clusters: Vec<ClusterId>,
    /// The cluster has all of these labels.
    pub labels: BTreeMap<String, String>,
    /// The cluster's labels match this selector.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label_selector: Option<Selector>,
    /// Any of these rules, or `cluster-out-of-sight`.
    pub rules: Vec<String>,
    /// Any of these severities.
    pub severities: Vec<Severity>,
}

impl Route {
    pub fn matches(&self, cluster: &Cluster, rule: &str, severity: Severity) -> bool {
        let is_named = |id: &ClusterId| *id == cluster.id || Some(*id) == cluster.management_id;
        let labels = cluster.labels();
        (self.clusters.is_empty() || self.clusters.iter().any(is_named))
            && self.labels.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.label_selector.as_ref().is_none_or(|selector| selector.matches(&labels))
            && (self.rules.is_empty() || self.rules.iter().any(|named| named == rule))
            && (self.severities.is_empty() || self.severities.contains(&severity))
    }
}
