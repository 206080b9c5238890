//! Kubernetes' own objects, and Carvel's.

use jiff::Timestamp;
use serde::Deserialize;

use super::wire::Named;
use super::{Condition, Labels, Meta, Model, Source};
use crate::redact_text;
use crate::text::shortened;

#[derive(Debug)]
pub struct Node {
    pub meta: Meta,
    pub is_ready: bool,
    pub unschedulable: bool,
    pub has_provider_id: bool,
    taints: Vec<String>,
    pub version: String,
    pub volumes: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeSpec {
    unschedulable: bool,
    #[serde(rename = "providerID")]
    provider_id: String,
    taints: Vec<Taint>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Taint {
    key: String,
}

impl Model for Node {
    fn read(source: &mut Source) -> serde_json::Result<Self> {
        let wire = source.parse::<NodeSpec>()?;
        Ok(Self {
            meta: wire.metadata,
            is_ready: wire.status.is_ready(),
            unschedulable: wire.spec.unschedulable,
            has_provider_id: !wire.spec.provider_id.is_empty(),
            taints: wire.spec.taints.into_iter().map(|taint| taint.key).collect(),
            version: wire.status.node_info.kubelet_version,
            volumes: wire.status.volumes_attached.into_iter().map(|volume| volume.name).collect(),
        })
    }

    fn meta(&self) -> &Meta {
        &self.meta
    }
}

impl Node {
    pub fn has_taint(&self, key: &str) -> bool {
        self.taints.iter().any(|taint| taint == key)
    }
}

#[derive(Debug)]
pub struct Pod {
    pub meta: Meta,
    pub node: String,
    pub containers: Vec<String>,
    pub phase: String,
    pub is_ready: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    node_name: String,
    containers: Vec<Named>,
}

impl Model for Pod {
    fn read(source: &mut Source) -> serde_json::Result<Self> {
        let wire = source.parse::<PodSpec>()?;
        Ok(Self {
            meta: wire.metadata,
            node: wire.spec.node_name,
            containers: wire.spec.containers.into_iter().map(|container| container.name).collect(),
            is_ready: wire.status.is_ready(),
            phase: wire.status.phase,
        })
    }

    fn meta(&self) -> &Meta {
        &self.meta
    }
}

impl Pod {
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.meta.namespace, self.meta.name)
    }

    /// Whether a drain evicts it, and waits for it to go.
    pub fn is_drained(&self) -> bool {
        self.meta.owner("DaemonSet").is_none()
            && !self.meta.annotations.contains_key("kubernetes.io/config.mirror")
            && self.meta.label("cluster.x-k8s.io/drain") != Some("skip")
    }
}

#[derive(Debug)]
pub struct Budget {
    pub meta: Meta,
    selector: Option<Selector>,
    always_evicts_unready: bool,
    pub allowed: u32,
    pub healthy: u32,
    pub desired: u32,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BudgetSpec {
    selector: Option<Selector>,
    unhealthy_pod_eviction_policy: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Selector {
    match_labels: Labels,
    match_expressions: Vec<Requirement>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Requirement {
    key: String,
    operator: String,
    values: Vec<String>,
}

impl Selector {
    fn matches(&self, labels: &Labels) -> bool {
        let is_met = |requirement: &Requirement| {
            let value = labels.get(&requirement.key);
            let is_listed = value.is_some_and(|value| requirement.values.contains(value));
            match requirement.operator.as_str() {
                "In" => is_listed,
                "NotIn" => !is_listed,
                "Exists" => value.is_some(),
                _ => value.is_none(),
            }
        };
        self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().all(is_met)
    }
}

impl Model for Budget {
    fn read(source: &mut Source) -> serde_json::Result<Self> {
        let wire = source.parse::<BudgetSpec>()?;
        Ok(Self {
            meta: wire.metadata,
            selector: wire.spec.selector,
            always_evicts_unready: wire.spec.unhealthy_pod_eviction_policy == "AlwaysAllow",
            allowed: wire.status.disruptions_allowed,
            healthy: wire.status.current_healthy,
            desired: wire.status.desired_healthy,
        })
    }

    fn meta(&self) -> &Meta {
        &self.meta
    }
}

impl Budget {
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.meta.namespace, self.meta.name)
    }

    /// A label selector that finds at least its pods.
    pub fn labels(&self) -> Option<String> {
        let labels = self.selector.iter().flat_map(|selector| &selector.match_labels);
        let terms: Vec<String> = labels.map(|(key, value)| format!("{key}={value}")).collect();
        (!terms.is_empty()).then(|| terms.join(","))
    }

    /// Whether the API server would refuse to evict this pod because of it.
    pub fn protects(&self, pod: &Pod) -> bool {
        let is_selected = pod.meta.namespace == self.meta.namespace
            && self.selector.as_ref().is_some_and(|selector| selector.matches(&pod.meta.labels));
        let is_exempt = pod.meta.deleted.is_some()
            || matches!(pod.phase.as_str(), "Pending" | "Succeeded" | "Failed")
            || !pod.is_ready && (self.always_evicts_unready || self.desired > 0 && self.healthy >= self.desired);
        self.allowed == 0 && is_selected && pod.is_drained() && !is_exempt
    }
}

#[derive(Debug)]
pub struct Attachment {
    pub meta: Meta,
    pub node: String,
    pub volume: Option<String>,
    pub error: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AttachmentSpec {
    node_name: String,
    source: VolumeSource,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct VolumeSource {
    persistent_volume_name: Option<String>,
}

impl Model for Attachment {
    fn read(source: &mut Source) -> serde_json::Result<Self> {
        let wire = source.parse::<AttachmentSpec>()?;
        Ok(Self {
            meta: wire.metadata,
            node: wire.spec.node_name,
            volume: wire.spec.source.persistent_volume_name,
            error: wire.status.detach_error.map(|error| redact_text(&error.message)),
        })
    }

    fn meta(&self) -> &Meta {
        &self.meta
    }
}

/// A Carvel PackageInstall.
#[derive(Debug)]
pub struct Package {
    pub meta: Meta,
    pub is_paused: bool,
    pub failure: Option<Condition>,
    pub is_reconciling: bool,
    pub useful_error: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PackageSpec {
    paused: bool,
}

impl Model for Package {
    fn read(source: &mut Source) -> serde_json::Result<Self> {
        let mut wire = source.parse::<PackageSpec>()?;
        let conditions = wire.status.take_conditions();
        Ok(Self {
            meta: wire.metadata,
            is_paused: wire.spec.paused,
            failure: conditions.get("ReconcileFailed").or(conditions.get("DeleteFailed")).cloned(),
            is_reconciling: conditions.get("Reconciling").is_some(),
            useful_error: shortened(&redact_text(&wire.status.useful_error_message), 2000),
        })
    }

    fn meta(&self) -> &Meta {
        &self.meta
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Event {
    metadata: Meta,
    involved_object: super::Reference,
    #[serde(rename = "type")]
    pub kind: String,
    pub reason: String,
    pub message: String,
    last_timestamp: Option<Timestamp>,
    event_time: Option<Timestamp>,
}

impl Event {
    pub fn time(&self) -> Option<Timestamp> {
        self.last_timestamp.max(self.event_time).or(self.metadata.created)
    }

    pub fn is_about(&self, kind: crate::Kind) -> bool {
        self.involved_object.to(kind).is_some()
    }
}

impl Model for Event {
    fn read(source: &mut Source) -> serde_json::Result<Self> {
        let mut event: Self = source.parse_as()?;
        source.admit(&mut event.metadata)?;
        source.happened(event.time());
        event.message = shortened(&redact_text(&event.message), 500);
        Ok(event)
    }

    fn meta(&self) -> &Meta {
        &self.metadata
    }

    fn group(&self) -> &str {
        &self.involved_object.name
    }
}
