//! Silences: findings that a team knows about, and does not want to hear of for a while.

use serde::Deserialize;
use unstick_rules::{Finding, Selector, Subject};
use utoipa::IntoParams;

use super::{Actor, Cluster, ClusterId, FindingId, Result, Role, SilenceId, Time};

/// It covers the findings that match all of `rule`, `clusterId`, `labelSelector` and `subject` that it names.
#[derive(Clone, Debug)]
pub struct Silence {
    pub id: SilenceId,
    pub rule: Option<String>,
    /// A management cluster includes its workload clusters, unless a subject is named.
    pub cluster_id: Option<ClusterId>,
    pub label_selector: Option<Selector>,
    pub subject: Option<Subject>,
    pub reason: String,
    pub created_by: String,
    pub created_at: Time,
    pub expires_at: Time,
    /// When it expired or was ended.
    pub ended_at: Option<Time>,
}

impl Silence {
    pub fn covers(&self, cluster: &Cluster, finding: &Finding) -> bool {
        self.reaches(cluster)
            && self.rule.as_ref().is_none_or(|rule| *rule == finding.rule)
            && self.subject.as_ref().is_none_or(|subject| *subject == finding.subject)
    }

    pub fn require_may_end(&self, actor: &Actor) -> Result<()> {
        match self.cluster_id {
            Some(cluster) => actor.require_on(Role::Operator, cluster),
            None => actor.require_fleet_wide(Role::Operator),
        }
    }

    pub fn reaches(&self, cluster: &Cluster) -> bool {
        let management = cluster.management_id.filter(|_| self.subject.is_none());
        self.cluster_id.is_none_or(|id| id == cluster.id || Some(id) == management)
            && self.label_selector.as_ref().is_none_or(|selector| cluster.matches(selector))
    }
}

#[derive(Clone, Default, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct SilenceFilter {
    pub active: Option<bool>,
    pub rule: Option<String>,
    pub cluster_id: Option<ClusterId>,
    /// Gives the active silences that cover this finding, whatever the other filters say.
    pub finding_id: Option<FindingId>,
}
