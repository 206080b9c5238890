//! Kubernetes' own objects.

use jiff::Timestamp;
use serde::Deserialize;
use unstick_graph::quotable;

use super::wire::{Named, Unread};
use super::{LabelSelector, Meta, Model, Source};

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

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeStatus {
    node_info: NodeInfo,
    volumes_attached: Vec<Named>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeInfo {
    kubelet_version: String,
}

impl Model for Node {
    fn read(source: &mut Source) -> serde_json::Result<Self> {
        let (spec, status): (NodeSpec, NodeStatus) = (source.spec()?, source.status()?);
        Ok(Self {
            meta: source.meta(),
            is_ready: source.is_ready(),
            unschedulable: spec.unschedulable,
            has_provider_id: !spec.provider_id.is_empty(),
            taints: spec.taints.into_iter().map(|taint| taint.key).collect(),
            version: status.node_info.kubelet_version,
            volumes: status.volumes_attached.into_iter().map(|volume| volume.name).collect(),
        })
    }
}

impl Node {
    pub const UNINITIALIZED: &str = "node.cloudprovider.kubernetes.io/uninitialized";

    /// Whether it still waits for the cloud provider to give it its ID.
    pub fn is_uninitialized(&self) -> bool {
        self.has_taint(Self::UNINITIALIZED) && !self.has_provider_id
    }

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
    /// Whether kubelet starts its containers again when they end, so that it never completes.
    pub is_restarted: bool,
    /// Whether it has a persistent volume.
    pub has_volume_claim: bool,
    /// Its containers that do not run, init containers first.
    pub stopped: Vec<StoppedContainer>,
}

#[derive(Debug)]
pub struct StoppedContainer {
    pub name: String,
    /// Such as `CrashLoopBackOff`.
    pub reason: String,
    /// Why it cannot start, or how it last ended.
    pub message: String,
    /// Whether it has run, and so has a log.
    pub has_run: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    node_name: String,
    containers: Vec<Named>,
    restart_policy: String,
    volumes: Vec<Volume>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Volume {
    persistent_volume_claim: Option<Unread>,
    ephemeral: Option<Unread>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodStatus {
    init_container_statuses: Vec<ContainerStatus>,
    container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    name: String,
    state: ContainerState,
    last_state: ContainerState,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerState {
    waiting: Option<Halt>,
    terminated: Option<Halt>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Halt {
    reason: String,
    message: String,
    exit_code: i64,
}

impl ContainerStatus {
    fn stopped(self) -> Option<StoppedContainer> {
        let failed = self.state.terminated.filter(|end| end.exit_code != 0);
        let reason = self.state.waiting.as_ref().or(failed.as_ref())?.reason.clone();
        let end = failed.or(self.last_state.terminated);
        // The back-off's own message has only a delay, which grows.
        let message = match (&end, self.state.waiting.filter(|waiting| waiting.reason != "CrashLoopBackOff")) {
            (_, Some(waiting)) => waiting.message,
            (Some(end), None) => format!("it ended with code {} ({}) {}", end.exit_code, end.reason, end.message),
            (None, None) => String::new(),
        };
        Some(StoppedContainer {
            name: self.name,
            reason,
            message: quotable(message.trim(), 1000),
            has_run: end.is_some(),
        })
    }
}

impl Model for Pod {
    fn read(source: &mut Source) -> serde_json::Result<Self> {
        let (spec, status): (PodSpec, PodStatus) = (source.spec()?, source.status()?);
        let containers = status.init_container_statuses.into_iter().chain(status.container_statuses);
        Ok(Self {
            meta: source.meta(),
            node: spec.node_name,
            is_restarted: !["Never", "OnFailure"].contains(&spec.restart_policy.as_str()),
            has_volume_claim: spec
                .volumes
                .iter()
                .any(|own| own.persistent_volume_claim.is_some() || own.ephemeral.is_some()),
            containers: spec.containers.into_iter().map(|container| container.name).collect(),
            is_ready: source.is_ready(),
            phase: source.phase(),
            stopped: containers.filter_map(ContainerStatus::stopped).collect(),
        })
    }
}

impl Pod {
    /// The label with which a pod tells Cluster API's drain to skip it, or to wait for its end.
    pub const DRAIN_LABEL: &str = "cluster.x-k8s.io/drain";

    pub fn has_ended(&self) -> bool {
        matches!(self.phase.as_str(), "Succeeded" | "Failed")
    }

    pub fn full_name(&self) -> String {
        format!("{}/{}", self.meta.namespace, self.meta.name)
    }

    /// Whether a drain waits for it to go, unless a MachineDrainRule says otherwise.
    pub fn is_drained(&self) -> bool {
        self.meta.owner("DaemonSet").is_none()
            && !self.meta.annotations.contains_key("kubernetes.io/config.mirror")
            && !self.meta.label(Self::DRAIN_LABEL).is_some_and(|behavior| behavior.eq_ignore_ascii_case("skip"))
    }
}

#[derive(Debug)]
pub struct Budget {
    pub meta: Meta,
    pub selector: Option<LabelSelector>,
    always_evicts_unready: bool,
    pub allowed: u32,
    pub healthy: u32,
    pub desired: u32,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BudgetSpec {
    selector: Option<LabelSelector>,
    unhealthy_pod_eviction_policy: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BudgetStatus {
    disruptions_allowed: u32,
    current_healthy: u32,
    desired_healthy: u32,
}

impl Model for Budget {
    fn read(source: &mut Source) -> serde_json::Result<Self> {
        let (spec, status): (BudgetSpec, BudgetStatus) = (source.spec()?, source.status()?);
        Ok(Self {
            meta: source.meta(),
            selector: spec.selector,
            always_evicts_unready: spec.unhealthy_pod_eviction_policy == "AlwaysAllow",
            allowed: status.disruptions_allowed,
            healthy: status.current_healthy,
            desired: status.desired_healthy,
        })
    }
}

impl Budget {
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.meta.namespace, self.meta.name)
    }

    /// A label selector that finds at least its pods.
    pub fn labels(&self) -> Option<String> {
        LabelSelector::request(&self.selector)
    }

    /// Whether the API server would consult it when a drain evicts this pod.
    pub fn applies_to(&self, pod: &Pod) -> bool {
        let is_selected = pod.meta.namespace == self.meta.namespace
            && self.selector.as_ref().is_some_and(|selector| selector.matches(&pod.meta.labels));
        let is_exempt = pod.meta.deleted.is_some() || pod.phase == "Pending" || pod.has_ended();
        is_selected && pod.is_drained() && !is_exempt
    }

    /// Whether the API server would refuse to evict this pod because of it.
    pub fn protects(&self, pod: &Pod) -> bool {
        let may_go = !pod.is_ready && (self.always_evicts_unready || self.desired > 0 && self.healthy >= self.desired);
        self.allowed == 0 && self.applies_to(pod) && !may_go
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

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AttachmentStatus {
    detach_error: Option<DetachError>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DetachError {
    message: String,
}

impl Model for Attachment {
    fn read(source: &mut Source) -> serde_json::Result<Self> {
        let (spec, status): (AttachmentSpec, AttachmentStatus) = (source.spec()?, source.status()?);
        Ok(Self {
            meta: source.meta(),
            node: spec.node_name,
            volume: spec.source.persistent_volume_name,
            error: status.detach_error.map(|error| quotable(&error.message, 2000)),
        })
    }
}

/// Only warnings are kept.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Event {
    #[serde(rename = "type")]
    kind: String,
    pub reason: String,
    pub message: String,
    /// When it last occurred.
    #[serde(rename = "lastTimestamp")]
    pub time: Option<Timestamp>,
    event_time: Option<Timestamp>,
    series: Option<Series>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Series {
    last_observed_time: Option<Timestamp>,
}

impl Model for Event {
    fn read(source: &mut Source) -> serde_json::Result<Self> {
        let event: Self = source.whole()?;
        let recurred = event.series.as_ref().and_then(|series| series.last_observed_time);
        source.happened = event.time.max(event.event_time).max(recurred).or(source.object.meta.created);
        let (reason, message) = (quotable(&event.reason, 200), quotable(&event.message, 1000));
        Ok(Self { reason, message, time: source.happened, ..event })
    }

    fn is_kept(&self) -> bool {
        self.kind == "Warning"
    }
}
