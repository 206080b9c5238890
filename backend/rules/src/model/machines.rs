//! Machines, their sets and their health checks.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Conditions, Meta, Model, Reference, Source};
use crate::{Kind, Subject};

pub(super) const TOPOLOGY_NAME: &str = "topology.cluster.x-k8s.io/deployment-name";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct MachineSpec {
    pub version: Option<String>,
    pub bootstrap: BootstrapSpec,
    pub infrastructure_ref: Reference,
    node_drain_timeout: Option<Box<RawValue>>,
    node_volume_detach_timeout: Option<Box<RawValue>>,
    deletion: Option<Box<RawValue>>,
}

impl MachineSpec {
    /// Whether a timeout is set, as v1beta1's duration or as v1beta2's seconds. Zero means none.
    fn has_timeout(&self, duration: Option<&RawValue>, seconds_field: &str) -> bool {
        let deletion = self.deletion.as_ref().and_then(|own| serde_json::from_str::<Value>(own.get()).ok());
        duration.is_some_and(|duration| duration.get().contains(|digit| ('1'..='9').contains(&digit)))
            || deletion.is_some_and(|deletion| deletion[seconds_field].as_u64() > Some(0))
    }

    fn take_drain(&mut self) -> DrainSettings {
        DrainSettings { node_drain_timeout: self.node_drain_timeout.take(), deletion: self.deletion.take() }
    }

    pub fn blueprint(&self) -> Blueprint {
        Blueprint {
            version: self.version.clone(),
            bootstrap: self.bootstrap.config_ref.name.clone(),
            infrastructure: self.infrastructure_ref.name.clone(),
        }
    }
}

/// The version and the templates that a pool's machines are made from.
#[derive(Debug, PartialEq, Eq)]
pub struct Blueprint {
    version: Option<String>,
    bootstrap: String,
    infrastructure: String,
}

/// The fields of a Machine's spec that limit its drain: one in v1beta1, and a group of them in v1beta2.
#[derive(Debug, Default)]
pub struct DrainSettings {
    node_drain_timeout: Option<Box<RawValue>>,
    deletion: Option<Box<RawValue>>,
}

impl DrainSettings {
    /// Those fields, as a part of the spec.
    pub fn fields(&self) -> Value {
        json!({ "nodeDrainTimeout": self.node_drain_timeout, "deletion": self.deletion })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct BootstrapSpec {
    pub config_ref: Reference,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct MachineTemplate {
    pub spec: MachineSpec,
}

/// A scan fetches only its metadata, and a fix all of it.
#[derive(Debug)]
pub struct MachineSet {
    pub meta: Meta,
    /// `None` where only its metadata was fetched.
    pub blueprint: Option<Blueprint>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct MachineSetSpec {
    template: Option<MachineTemplate>,
}

impl Model for MachineSet {
    fn read(source: &mut Source) -> serde_json::Result<Self> {
        let blueprint = source.spec::<MachineSetSpec>()?.template.map(|template| template.spec.blueprint());
        Ok(Self { meta: source.meta(), blueprint })
    }
}

#[derive(Debug)]
pub struct Machine {
    pub meta: Meta,
    pub api_version: String,
    cluster: String,
    pub(super) deployment: Option<String>,
    pub(super) topology_name: Option<String>,
    pub set: Option<String>,
    pub is_control_plane: bool,
    pub version: Option<String>,
    /// The name of its VSphereMachine, if vSphere is its provider.
    pub vsphere_machine: Option<String>,
    pub node: Option<String>,
    pub phase: String,
    pub phase_since: Option<Timestamp>,
    pub certificates_expire: Option<Timestamp>,
    pub volume_wait_started: Option<Timestamp>,
    /// Kept only while it is being deleted.
    pub drain: DrainSettings,
    pub has_drain_timeout: bool,
    /// Whether its deletion goes on in the end though its volumes stay attached.
    pub limits_volume_wait: bool,
    pub failure: Option<String>,
    pub conditions: Conditions,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MachineStatus {
    last_updated: Option<Timestamp>,
    certificates_expiry_date: Option<Timestamp>,
    deletion: Deletion,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Deletion {
    wait_for_node_volume_detach_start_time: Option<Timestamp>,
}

impl Model for Machine {
    fn read(source: &mut Source) -> serde_json::Result<Self> {
        let (mut spec, status): (MachineSpec, MachineStatus) = (source.spec()?, source.status()?);
        let meta = source.meta();
        Ok(Self {
            api_version: source.api_version.to_owned(),
            has_drain_timeout: spec.has_timeout(spec.node_drain_timeout.as_deref(), "nodeDrainTimeoutSeconds"),
            limits_volume_wait: meta.annotations.contains_key(Self::SKIP_VOLUME_WAIT)
                || spec.has_timeout(spec.node_volume_detach_timeout.as_deref(), "nodeVolumeDetachTimeoutSeconds"),
            drain: meta.deleted.map(|_| spec.take_drain()).unwrap_or_default(),
            cluster: source.cluster(),
            deployment: meta.label("cluster.x-k8s.io/deployment-name").map(str::to_owned),
            topology_name: meta.label(TOPOLOGY_NAME).map(str::to_owned),
            set: meta.owner("MachineSet").map(str::to_owned),
            is_control_plane: meta.labels.contains_key("cluster.x-k8s.io/control-plane"),
            version: spec.version,
            vsphere_machine: spec.infrastructure_ref.to(Kind::VSphereMachine).map(str::to_owned),
            failure: source.failure(),
            conditions: source.conditions(),
            node: source.object.nodes.first().map(ToString::to_string),
            phase: source.phase(),
            phase_since: status.last_updated,
            certificates_expire: status.certificates_expiry_date,
            volume_wait_started: status.deletion.wait_for_node_volume_detach_start_time,
            meta,
        })
    }

    fn group(&self) -> &str {
        &self.cluster
    }
}

impl Machine {
    /// The annotation with which it is deleted without a drain.
    pub const SKIP_DRAIN: &str = "machine.cluster.x-k8s.io/exclude-node-draining";
    const SKIP_VOLUME_WAIT: &str = "machine.cluster.x-k8s.io/exclude-wait-for-node-volume-detach";

    pub fn subject(&self) -> Subject {
        self.meta.subject(Kind::Machine)
    }

    pub fn is_deleting(&self) -> bool {
        self.meta.deleted.is_some()
    }

    /// The annotations with which controllers hold its deletion, before `stage`: `pre-drain` or `pre-terminate`.
    pub fn hooks(&self, stage: &str) -> impl Iterator<Item = (&String, &String)> {
        let prefix = format!("{stage}.delete.hook.machine.cluster.x-k8s.io");
        self.meta.annotations.iter().filter(move |(key, _)| key.starts_with(&prefix))
    }

    /// The hooks at which its deletion stands, each with its value, which may name its owner.
    pub fn holding_hooks(&self) -> Vec<(&String, &String)> {
        let mut hooks: Vec<_> = self.hooks("pre-drain").collect();
        if hooks.is_empty() && self.may_wait_to_terminate() {
            hooks.extend(self.hooks("pre-terminate"));
            // The control plane's own hook runs last, and waits for the others.
            if hooks.len() > 1 {
                hooks.retain(|(name, _)| !name.ends_with("/kcp-cleanup"));
            }
        }
        hooks.retain(|_| self.is_deleting());
        hooks
    }

    /// The stage of its deletion, where Cluster API names one.
    fn stage(&self) -> Option<&str> {
        let stage = self.conditions.get("Deleting").map(|deleting| deleting.reason.as_str());
        stage.filter(|stage| !["Deleting", "InternalError"].contains(stage))
    }

    /// Whether its deletion may be at the drain: nothing holds it before, and nothing shows that it is past.
    pub fn is_draining(&self) -> bool {
        let is_past_it = self.waits_for_volumes()
            || self.conditions.get("PreTerminateDeleteHookSucceeded").is_some()
            || self.conditions.get("InfrastructureReady").is_some_and(|own| own.reason.starts_with("Delet"));
        let is_skipped = self.meta.annotations.contains_key(Self::SKIP_DRAIN);
        let may_be = !is_past_it && !is_skipped && self.hooks("pre-drain").next().is_none();
        self.is_deleting() && self.node.is_some() && self.stage().map_or(may_be, |stage| stage == "DrainingNode")
    }

    /// Whether its deletion may be at the pre-terminate hooks: it says so, or reports no earlier stage.
    pub fn may_wait_to_terminate(&self) -> bool {
        let is_earlier = self.conditions.get("DrainingSucceeded").is_some() || self.waits_for_volumes();
        let may_be = self.conditions.get("PreTerminateDeleteHookSucceeded").is_some() || !is_earlier;
        self.stage().map_or(may_be, |stage| stage == "WaitingForPreTerminateHook")
    }

    pub fn waits_for_volumes(&self) -> bool {
        let stage = self.stage().map(|stage| stage == "WaitingForVolumeDetach");
        self.is_deleting() && stage.unwrap_or(self.conditions.get("VolumeDetachSucceeded").is_some())
    }
}

#[derive(Debug)]
pub struct HealthCheck {
    pub meta: Meta,
    cluster: String,
    pub expected: u32,
    pub healthy: u32,
    pub conditions: Conditions,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct HealthCheckStatus {
    expected_machines: u32,
    current_healthy: u32,
}

impl Model for HealthCheck {
    fn read(source: &mut Source) -> serde_json::Result<Self> {
        let status: HealthCheckStatus = source.status()?;
        Ok(Self {
            meta: source.meta(),
            cluster: source.cluster(),
            expected: status.expected_machines,
            healthy: status.current_healthy,
            conditions: source.conditions(),
        })
    }

    fn group(&self) -> &str {
        &self.cluster
    }
}
