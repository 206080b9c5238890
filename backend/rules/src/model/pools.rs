//! MachineDeployments and control planes.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use unstick_graph::GroupKind;

use super::machines::{Blueprint, MachineTemplate, TOPOLOGY_NAME};
use super::wire::patchable;
use super::{Conditions, Kubeadm, Machine, Meta, Model, Reference, Source};
use crate::{Kind, Path, Subject};

pub const MACHINE_POOL: GroupKind = GroupKind::named("cluster.x-k8s.io", "MachinePool");

/// A MachineDeployment, or the same facts of a KubeadmControlPlane.
#[derive(Debug)]
pub struct Pool {
    pub meta: Meta,
    pub kind: Kind,
    pub api_version: String,
    cluster: String,
    pub replicas: u32,
    pub version: Option<String>,
    /// The bootstrap template of a MachineDeployment.
    pub template: Reference,
    pub lags: bool,
    /// Its strategy replaces a machine only when a person deletes it.
    pub rolls_on_delete: bool,
    /// How many machines its strategy replaces at a time.
    pub at_once: u64,
    /// What a MachineDeployment makes its machines from.
    pub blueprint: Blueprint,
    /// How many machines its controller last counted.
    pub counted: u32,
    /// Its controller has counted the present spec's machines, and no others are left.
    pub is_rolled_out: bool,
    pub up_to_date: u32,
    pub conditions: Conditions,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    replicas: Option<u32>,
    template: MachineTemplate,
    strategy: Strategy,
    rollout: PoolRollout,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PoolRollout {
    strategy: Strategy,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Strategy {
    r#type: String,
    rolling_update: Option<RollingUpdate>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RollingUpdate {
    max_surge: Value,
    max_unavailable: Value,
}

impl RollingUpdate {
    /// Each limit is a number or a percentage. Cluster API rounds the surge up, and the unavailable down.
    fn at_once(&self, replicas: u32) -> u64 {
        let hundredths = |limit: &Value| match limit.as_str() {
            Some(percent) => Some(percent.strip_suffix('%')?.parse::<u64>().ok()?.saturating_mul(replicas.into())),
            None => limit.as_u64().map(|machines| machines.saturating_mul(100)),
        };
        let surge = hundredths(&self.max_surge).map_or(1, |surge| surge.div_ceil(100));
        (surge + hundredths(&self.max_unavailable).unwrap_or(0) / 100).min(replicas.into())
    }
}

impl Pool {
    fn new(source: &Source, kind: Kind, spec: Spec) -> Self {
        let (lags, counters) = (source.object.lags(), source.object.status.replicas);
        let replicas = spec.replicas.unwrap_or(1);
        let up_to_date = counters.up_to_date.unwrap_or(0);
        let counted = counters.current.unwrap_or(0);
        let strategies = [spec.strategy, spec.rollout.strategy];
        let rolling = strategies.iter().find_map(|own| own.rolling_update.as_ref());
        Self {
            kind,
            blueprint: spec.template.spec.blueprint(),
            counted,
            api_version: source.api_version.to_owned(),
            cluster: source.cluster(),
            replicas,
            version: spec.template.spec.version,
            template: spec.template.spec.bootstrap.config_ref,
            lags,
            rolls_on_delete: strategies.iter().any(|own| own.r#type == "OnDelete"),
            at_once: rolling.map_or(1, |rolling| rolling.at_once(replicas)),
            is_rolled_out: !lags && up_to_date == replicas && counted == replicas,
            up_to_date: if lags { 0 } else { up_to_date },
            conditions: source.conditions(),
            meta: source.meta(),
        }
    }

    /// How a rollout goes through its machines, in words.
    pub fn pace(&self) -> String {
        match self.at_once {
            _ if self.rolls_on_delete => "each only when a person deletes its Machine".to_owned(),
            0 | 1 => "one at a time".to_owned(),
            machines => format!("up to {machines} at a time"),
        }
    }

    pub fn subject(&self) -> Subject {
        self.meta.subject(self.kind)
    }

    pub fn is_control_plane(&self) -> bool {
        self.kind == Kind::KubeadmControlPlane
    }

    pub fn topology_name(&self) -> Option<&str> {
        self.meta.label(TOPOLOGY_NAME)
    }

    /// What people call it.
    pub fn name(&self) -> &str {
        self.topology_name().unwrap_or(&self.meta.name)
    }

    /// "pool md-0" or "the control plane".
    pub fn title(&self) -> String {
        if self.is_control_plane() { "the control plane".to_owned() } else { format!("pool {}", self.name()) }
    }

    pub fn has(&self, machine: &Machine) -> bool {
        if self.is_control_plane() {
            return machine.is_control_plane;
        }
        // The label holds a hash in place of a long MachineDeployment name.
        machine.deployment.as_deref() == Some(&self.meta.name)
            || machine.topology_name.as_deref().is_some_and(|name| Some(name) == self.topology_name())
    }

    /// Changes whenever its machines' bootstrap configuration is rendered anew.
    pub fn revision(&self) -> String {
        if self.is_control_plane() { self.meta.generation.to_string() } else { self.template.name.clone() }
    }

    pub fn template_path() -> Path {
        Path::fields(&["spec", "template", "spec", "bootstrap", "configRef", "name"])
    }

    /// A MachineDeployment, as far as a plan changes it.
    pub fn object(&self) -> Value {
        let reference = json!({ "kind": self.template.kind, "name": self.template.name });
        let spec = json!({ "template": { "spec": { "bootstrap": { "configRef": reference } } } });
        patchable(&self.meta, &self.api_version, self.kind, spec)
    }
}

impl Model for Pool {
    fn read(source: &mut Source) -> serde_json::Result<Self> {
        Ok(Self::new(source, Kind::MachineDeployment, source.spec()?))
    }

    fn group(&self) -> &str {
        &self.cluster
    }
}

#[derive(Debug)]
pub struct ControlPlane {
    pub pool: Pool,
    pub kubeadm: Kubeadm,
    /// It replaces machines that are older than this.
    pub rollout_after: Option<Timestamp>,
    /// It replaces machines by itself this many days before their certificates expire.
    pub renews_days_before: Option<u32>,
    has_rollout_field: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ControlPlaneSpec {
    replicas: Option<u32>,
    version: Option<String>,
    kubeadm_config_spec: Option<Box<RawValue>>,
    rollout_after: Option<Timestamp>,
    rollout_before: RolloutBefore,
    rollout: Option<Rollout>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Rollout {
    after: Option<Timestamp>,
    before: RolloutBefore,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RolloutBefore {
    certificates_expiry_days: Option<u32>,
}

impl Model for ControlPlane {
    fn read(source: &mut Source) -> serde_json::Result<Self> {
        let spec: ControlPlaneSpec = source.spec()?;
        let as_pool = Spec { replicas: spec.replicas, ..Spec::default() };
        let pool = Pool::new(source, Kind::KubeadmControlPlane, as_pool);
        let has_rollout_field = spec.rollout.is_some();
        let rollout = spec.rollout.unwrap_or(Rollout { after: spec.rollout_after, before: spec.rollout_before });
        Ok(Self {
            pool: Pool { version: spec.version, ..pool },
            kubeadm: Kubeadm::parse(spec.kubeadm_config_spec.as_deref())?,
            rollout_after: rollout.after,
            renews_days_before: rollout.before.certificates_expiry_days,
            has_rollout_field,
        })
    }
}

impl ControlPlane {
    pub fn rollout_after_path(&self) -> Path {
        match self.pool.api_version.ends_with("/v1beta1") {
            true => Path::fields(&["spec", "rolloutAfter"]),
            false => Path::fields(&["spec", "rollout", "after"]),
        }
    }

    /// The object, as far as a plan changes it.
    pub fn object(&self) -> Value {
        let spec = match self.rollout_after {
            Some(after) if self.has_rollout_field => json!({ "rollout": { "after": after } }),
            Some(after) => json!({ "rolloutAfter": after }),
            None if self.has_rollout_field => json!({ "rollout": {} }),
            None => json!({}),
        };
        patchable(&self.pool.meta, &self.pool.api_version, self.pool.kind, spec)
    }
}
