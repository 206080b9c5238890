//! A Cluster and its topology.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;
use unstick_graph::GroupKind;

use super::wire::patchable;
use super::{Args, Class, Conditions, Labels, Meta, Model, Reference, Source};
use crate::version::Version;
use crate::{Kind, Path, Subject};

pub const RELEASE: GroupKind = GroupKind::named("run.tanzu.vmware.com", "TanzuKubernetesRelease");
/// The label of every object that a topology has rendered.
pub const TOPOLOGY_OWNED: &str = "topology.cluster.x-k8s.io/owned";

#[derive(Debug)]
pub struct Cluster {
    pub meta: Meta,
    api_version: String,
    /// As text, which is many times smaller than a tree and is needed only for a plan.
    spec: Box<str>,
    pub spec_paused: bool,
    pub topology: Option<Topology>,
    pub control_plane: Reference,
    pub infrastructure: Reference,
    pub phase: String,
    pub lags: bool,
    /// Whether Cluster API 1.9 or later wrote it, which the conditions of v1beta2 show.
    pub is_from_1_9: bool,
    pub conditions: Conditions,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    paused: bool,
    topology: Option<Topology>,
    control_plane_ref: Reference,
    infrastructure_ref: Reference,
}

#[derive(Deserialize)]
struct Status {
    v1beta2: Option<IgnoredAny>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Topology {
    class: String,
    class_namespace: String,
    class_ref: Option<ClassRef>,
    pub version: String,
    /// The control plane has the parts of a pool that rules read, but no name.
    pub control_plane: PoolTopology,
    pub variables: Vec<Variable>,
    workers: Workers,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct ClassRef {
    name: String,
    namespace: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Workers {
    machine_deployments: Vec<PoolTopology>,
    machine_pools: Vec<PoolTopology>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct PoolTopology {
    pub name: String,
    pub class: String,
    pub replicas: Option<u32>,
    pub metadata: PoolMetadata,
    variables: Overrides,
    /// The annotation, its own or an earlier pool's, with which a person has put off its upgrade.
    #[serde(skip)]
    pub put_off_by: Option<&'static str>,
    #[serde(skip)]
    is_machine_pool: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct PoolMetadata {
    pub labels: Labels,
    pub annotations: Labels,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Overrides {
    overrides: Vec<Variable>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Variable {
    pub name: String,
    pub definition_from: String,
    value: Option<Box<RawValue>>,
}

/// A hold is on its own pool and on those after it, so this goes by the order in which they were written.
fn mark_put_off(pools: &mut [PoolTopology]) {
    const DEFER: &str = "topology.cluster.x-k8s.io/defer-upgrade";
    const HOLD: &str = "topology.cluster.x-k8s.io/hold-upgrade-sequence";
    let mut hold = None;
    for pool in pools {
        let own = |annotation| pool.metadata.annotations.contains_key(annotation).then_some(annotation);
        hold = hold.or(own(HOLD));
        pool.put_off_by = own(DEFER).or(hold);
    }
}

impl Model for Cluster {
    fn read(source: &mut Source) -> serde_json::Result<Self> {
        let mut spec: Spec = source.spec()?;
        if let Some(topology) = &mut spec.topology {
            mark_put_off(&mut topology.workers.machine_deployments);
            topology.workers.machine_deployments.sort_by(|a, b| a.name.cmp(&b.name));
            topology.workers.machine_deployments.shrink_to_fit();
            topology.workers.machine_pools.iter_mut().for_each(|pool| pool.is_machine_pool = true);
            topology.variables.sort_by(|a, b| a.name.cmp(&b.name));
        }
        Ok(Self {
            api_version: source.api_version.to_owned(),
            spec: source.body.spec.into(),
            spec_paused: spec.paused,
            topology: spec.topology,
            control_plane: spec.control_plane_ref,
            infrastructure: spec.infrastructure_ref,
            lags: source.object.lags(),
            is_from_1_9: !source.api_version.ends_with("/v1beta1")
                || source.status::<Status>().is_ok_and(|status| status.v1beta2.is_some()),
            conditions: source.conditions(),
            phase: source.phase(),
            meta: source.meta(),
        })
    }
}

impl Cluster {
    pub const PAUSED: &str = "cluster.x-k8s.io/paused";
    /// The annotation with the release for whose packages TKG has paused it.
    pub const PAUSED_BY_TKG: &str = "tkg.tanzu.vmware.com/paused";
    /// The label of a TKG management cluster's own Cluster.
    pub const MANAGEMENT_ROLE: &str = "cluster-role.tkg.tanzu.vmware.com/management";
    /// The label with the name of its TanzuKubernetesRelease.
    pub const RELEASE: &str = "run.tanzu.vmware.com/tkr";

    pub fn subject(&self) -> Subject {
        self.meta.subject(Kind::Cluster)
    }

    pub fn tkg_version(&self) -> Option<Version> {
        Version::parse(self.meta.annotation("TKGVERSION")?)
    }

    /// The label selector for the TanzuKubernetesReleases that it may run. `None` if TKG does not choose its release.
    pub fn release_selector<'a>(&'a self, class: Option<&'a Class>) -> Option<&'a str> {
        let of_class = || class?.meta.annotation(Class::RESOLVE_RELEASE);
        let labelled = || self.meta.label(Self::RELEASE).map(|_| "");
        self.meta.annotation(Class::RESOLVE_RELEASE).or_else(of_class).or_else(labelled)
    }

    pub fn is_v1beta2(&self) -> bool {
        self.api_version.ends_with("/v1beta2")
    }

    /// The annotations with which people keep an upgrade from starting.
    pub fn upgrade_hooks(&self) -> impl Iterator<Item = &String> {
        self.meta.annotations.keys().filter(|key| key.starts_with("before-upgrade.hook.cluster.cluster.x-k8s.io"))
    }

    pub fn is_paused(&self) -> bool {
        self.spec_paused || self.meta.annotations.contains_key(Self::PAUSED)
    }

    /// The namespace and name of its class.
    pub fn class(&self) -> Option<(&str, &str)> {
        let topology = self.topology.as_ref()?;
        let (namespace, name) = match &topology.class_ref {
            Some(class) => (&class.namespace, &class.name),
            None => (&topology.class_namespace, &topology.class),
        };
        Some((if namespace.is_empty() { &self.meta.namespace } else { namespace }, name))
    }

    pub fn class_path(&self) -> Path {
        match self.topology.as_ref().and_then(|topology| topology.class_ref.as_ref()) {
            Some(_) => Path::fields(&["spec", "topology", "classRef", "name"]),
            None => Path::fields(&["spec", "topology", "class"]),
        }
    }

    pub fn object(&self) -> Value {
        patchable(&self.meta, &self.api_version, Kind::Cluster, serde_json::from_str(&self.spec).unwrap_or_default())
    }
}

impl Topology {
    /// Its MachineDeployments, sorted by name.
    pub fn pools(&self) -> &[PoolTopology] {
        &self.workers.machine_deployments
    }

    /// Its MachineDeployments and its MachinePools.
    pub fn all_workers(&self) -> impl Iterator<Item = &PoolTopology> {
        self.pools().iter().chain(&self.workers.machine_pools)
    }

    pub fn has_machine_pools(&self) -> bool {
        !self.workers.machine_pools.is_empty()
    }

    pub fn pool(&self, name: &str) -> Option<&PoolTopology> {
        self.pools().iter().find(|pool| pool.name == name)
    }

    pub fn variable_path(name: &str) -> Path {
        Path::fields(&["spec", "topology", "variables"]).item(name)
    }

    pub fn variable(&self, name: &str) -> Option<&Variable> {
        self.variables.iter().find(|variable| variable.name == name)
    }

    /// A pool's override replaces the cluster-level value whole.
    pub fn effective<'a>(&'a self, pool: &'a PoolTopology, name: &str) -> Option<&'a Variable> {
        pool.own(name).or_else(|| self.variable(name))
    }

    /// Every variable and override but those of MachinePools, with the pool that it is set for.
    pub fn all_variables(&self) -> impl Iterator<Item = (Option<&PoolTopology>, &Variable)> {
        let pools = std::iter::once(&self.control_plane).chain(self.pools());
        self.variables.iter().map(|variable| (None, variable)).chain(pools.flat_map(PoolTopology::overrides))
    }

    /// Those that [`Self::all_variables`] leaves out.
    pub fn machine_pool_overrides(&self) -> impl Iterator<Item = (Option<&PoolTopology>, &Variable)> {
        self.workers.machine_pools.iter().flat_map(PoolTopology::overrides)
    }
}

impl PoolTopology {
    pub fn path(&self) -> Path {
        match self.name.as_str() {
            "" => Path::fields(&["spec", "topology", "controlPlane"]),
            name => Path::fields(&["spec", "topology", "workers", self.list()]).item(name),
        }
    }

    /// The list of `workers` that holds a worker pool in its Cluster, and its worker class in a ClusterClass.
    pub fn list(&self) -> &'static str {
        if self.is_machine_pool { "machinePools" } else { "machineDeployments" }
    }

    fn overrides(&self) -> impl Iterator<Item = (Option<&Self>, &Variable)> {
        self.variables.overrides.iter().map(move |own| (Some(self), own))
    }

    pub fn override_path(&self, name: &str) -> Path {
        self.path().field("variables").field("overrides").item(name)
    }

    /// The places that decide a variable's value for it: its override, and without one the Cluster's variable.
    pub fn sources(&self, name: &str) -> Vec<Path> {
        let inherited = self.own(name).is_none().then(|| Topology::variable_path(name).field("value"));
        std::iter::once(self.override_path(name).field("value")).chain(inherited).collect()
    }

    /// The variable that TKG's classes render into its kubelet's args.
    pub fn kubelet_variable(&self) -> &'static str {
        if self.name.is_empty() { "controlPlaneKubeletExtraArgs" } else { "workerKubeletExtraArgs" }
    }

    pub fn own(&self, name: &str) -> Option<&Variable> {
        self.variables.overrides.iter().find(|variable| variable.name == name)
    }
}

impl Variable {
    pub fn value(&self) -> Value {
        self.value.as_ref().and_then(|value| serde_json::from_str(value.get()).ok()).unwrap_or_default()
    }

    /// The value as a map of args.
    pub fn args(&self) -> Args {
        let Value::Object(args) = self.value() else { return Args::new() };
        args.into_iter().filter_map(|(key, value)| Some((key, value.as_str()?.to_owned()))).collect()
    }

    /// Where its value lies in the Cluster.
    pub fn path(&self, pool: Option<&PoolTopology>) -> Path {
        pool.map_or_else(|| Topology::variable_path(&self.name), |pool| pool.override_path(&self.name)).field("value")
    }
}

/// TKG's ClusterBootstrap, which has the name of its Cluster.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Bootstrap {
    #[serde(rename = "resolvedTKR")]
    pub resolved_tkr: String,
}

impl Model for Bootstrap {
    fn read(source: &mut Source) -> serde_json::Result<Self> {
        source.status()
    }
}
