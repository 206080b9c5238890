//! A MachineDrainRule, with which Cluster API 1.9 and later leave chosen pods out of a drain.

use serde::Deserialize;
use unstick_graph::GroupKind;

use super::{LabelSelector, Labels, Model, Source};

pub const DRAIN_RULE: GroupKind = GroupKind::named("cluster.x-k8s.io", "MachineDrainRule");

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct DrainRule {
    pub drain: Drain,
    /// With none, it applies to every Machine of its namespace.
    machines: Vec<MachineSelector>,
    /// With none, it applies to every pod.
    pub pods: Vec<PodSelector>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Drain {
    /// `Drain`, `Skip` or `WaitCompleted`.
    pub behavior: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MachineSelector {
    selector: LabelSelector,
    cluster_selector: LabelSelector,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSelector {
    pub selector: LabelSelector,
    pub namespace_selector: LabelSelector,
}

impl Model for DrainRule {
    fn read(source: &mut Source) -> serde_json::Result<Self> {
        source.spec()
    }
}

impl DrainRule {
    /// Whether it applies to a Machine with these labels, in a Cluster with those.
    pub fn applies_to(&self, machine: &Labels, cluster: &Labels) -> bool {
        let matches = |own: &MachineSelector| own.selector.matches(machine) && own.cluster_selector.matches(cluster);
        self.machines.is_empty() || self.machines.iter().any(matches)
    }
}
