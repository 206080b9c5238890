//! One cluster's part of what was seen.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;
use unstick_graph::{Lookup, Object};

use crate::model::{
    Args, Bootstrap, Class, Cluster, Condition, ControlPlane, Infrastructure, Kubeadm, MACHINE_POOL, Machine, Meta,
    Node, Pod, Pool, PoolTopology, Template, Topology, VSPHERE_VM, Variable,
};
use crate::version::Version;
use crate::{ClusterRef, Inventory, Kind, ObjectRef, Settings, Side, Subject};

/// One cluster: its Cluster API objects, if a management cluster has them, and what its own API server showed.
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// With no namespace, the cluster that was registered or dumped. Both inventories are then its own.
    pub cluster: ClusterRef,
    pub management: Arc<Inventory>,
    pub workload: Arc<Inventory>,
}

#[derive(Clone, Debug)]
pub struct Context {
    pub now: Timestamp,
    pub settings: Settings,
    /// When each of a report's marks was first seen; one that is not here is new. `None` where nothing is remembered.
    pub first_seen: Option<BTreeMap<String, Timestamp>>,
}

impl Context {
    /// A context without memory of earlier scans.
    pub fn new(now: Timestamp, settings: Settings) -> Self {
        Self { now, settings, first_seen: None }
    }
}

pub(crate) struct View<'a> {
    pub reference: &'a ClusterRef,
    pub management: &'a Inventory,
    pub workload: &'a Inventory,
    pub cluster: Option<&'a Cluster>,
    pub control_plane: Option<&'a ControlPlane>,
    /// The MachineDeployments, by name.
    pub workers: Vec<&'a Pool>,
    /// By name.
    pub machines: Vec<&'a Machine>,
    /// The version of an upgrade that is only being considered.
    pub target: Option<Version>,
}

impl<'a> View<'a> {
    pub fn of(snapshot: &'a Snapshot) -> Self {
        Self::new(&snapshot.cluster, &snapshot.management, &snapshot.workload)
    }

    pub fn new(reference: &'a ClusterRef, management: &'a Inventory, workload: &'a Inventory) -> Self {
        // No object has an empty namespace, so a cluster that was reached directly finds none.
        let (namespace, name) = (reference.namespace.as_deref().unwrap_or_default(), &reference.name);
        let cluster = management.views::<Cluster>().get(namespace, name);
        let control_plane = cluster.and_then(|cluster| cluster.control_plane.to(Kind::KubeadmControlPlane));
        Self {
            reference,
            management,
            workload,
            cluster,
            control_plane: control_plane.and_then(|name| management.views::<ControlPlane>().get(namespace, name)),
            workers: management.views::<Pool>().group(namespace, name).collect(),
            target: None,
            machines: management.views::<Machine>().group(namespace, name).collect(),
        }
    }

    /// Whether it is a Cluster API Cluster, rather than a cluster that was reached directly.
    pub fn is_managed(&self) -> bool {
        self.reference.namespace.is_some()
    }

    /// Whether it is the cluster that was reached directly, of which only some namespaces are looked at.
    pub fn is_confined(&self) -> bool {
        !self.is_managed() && !self.management.namespaces().is_empty()
    }

    /// Whether it is a Cluster of the very cluster that manages it.
    pub fn hosts_itself(&self) -> bool {
        self.is_managed() && self.management.identity.is_some() && self.management.identity == self.workload.identity
    }

    pub fn namespace(&self) -> &'a str {
        self.reference.namespace.as_deref().unwrap_or_default()
    }

    pub fn inventory(&self, side: Side) -> &'a Inventory {
        match side {
            Side::Management => self.management,
            Side::Workload => self.workload,
        }
    }

    pub fn is_deleting(&self) -> bool {
        self.cluster.is_some_and(|cluster| cluster.meta.deleted.is_some())
    }

    /// The management cluster's TKG, which is never older than that of a cluster that it manages.
    pub fn tkg_version(&self) -> Option<Version> {
        self.management.tkg_version.max(self.cluster.and_then(Cluster::tkg_version))
    }

    pub fn vsphere_cluster(&self) -> Option<&'a Infrastructure> {
        let name = self.cluster?.infrastructure.to(Kind::VSphereCluster)?;
        self.management.view_of(Kind::VSphereCluster, self.namespace(), name)
    }

    pub fn topology(&self) -> Option<&'a Topology> {
        self.cluster?.topology.as_ref()
    }

    pub fn class(&self) -> Option<&'a Class> {
        let (namespace, name) = self.cluster?.class()?;
        self.management.views::<Class>().get(namespace, name)
    }

    /// The control plane, then the workers.
    pub fn pools(&self) -> impl Iterator<Item = &'a Pool> {
        self.control_plane.map(|control_plane| &control_plane.pool).into_iter().chain(self.workers.iter().copied())
    }

    pub fn pool(&self, subject: &Subject) -> Option<&'a Pool> {
        self.pools().find(|pool| pool.subject() == *subject)
    }

    pub fn pool_named(&self, object_name: &str) -> Option<&'a Pool> {
        self.pools().find(|pool| pool.meta.name == object_name)
    }

    pub fn pool_of(&self, machine: &Machine) -> Option<&'a Pool> {
        self.pools().find(|pool| pool.has(machine))
    }

    /// The MachineDeployment that was rendered from a pool of the topology.
    pub fn rendered(&self, wanted: &PoolTopology) -> Option<&'a Pool> {
        let is_it = |pool: &&Pool| pool.topology_name() == Some(&wanted.name) && pool.meta.deleted.is_none();
        self.workers.iter().copied().find(is_it)
    }

    /// The part of the topology that a pool was rendered from.
    pub fn wanted(&self, pool: &Pool) -> Option<&'a PoolTopology> {
        let topology = self.topology()?;
        if pool.is_control_plane() { Some(&topology.control_plane) } else { topology.pool(pool.topology_name()?) }
    }

    pub fn machines_of(&self, pool: &'a Pool) -> impl Iterator<Item = &'a Machine> {
        self.machines.iter().copied().filter(|machine| pool.has(machine))
    }

    pub fn machine_on(&self, node: &str) -> Option<&'a Machine> {
        self.machines.iter().copied().find(|machine| machine.node.as_deref() == Some(node))
    }

    pub fn node_of(&self, machine: &Machine) -> Option<&'a Node> {
        self.workload.views::<Node>().get("", machine.node.as_ref()?)
    }

    pub fn template(&self, pool: &Pool) -> Option<&'a Template> {
        self.management.views::<Template>().get(self.namespace(), pool.template.to(Kind::KubeadmConfigTemplate)?)
    }

    /// The configuration that a pool's new machines get.
    pub fn kubeadm(&self, pool: &Pool) -> Option<&'a Kubeadm> {
        match pool.is_control_plane() {
            true => self.control_plane.map(|control_plane| &control_plane.kubeadm),
            false => self.template(pool).map(|template| &template.kubeadm),
        }
    }

    /// The kubelet args that the Cluster asks for.
    pub fn kubelet_variable(&self, wanted: &PoolTopology) -> Args {
        let variable = self.topology().and_then(|topology| topology.effective(wanted, wanted.kubelet_variable()));
        variable.map(Variable::args).unwrap_or_default()
    }

    pub fn vsphere_machine(&self, machine: &Machine) -> Option<&'a Infrastructure> {
        self.management.view_of(Kind::VSphereMachine, self.namespace(), machine.vsphere_machine.as_ref()?)
    }

    /// The provider names it after the Machine, and before 1.0 after the VSphereMachine.
    pub fn vsphere_vm(&self, machine: &Machine) -> Option<&'a Infrastructure> {
        let names = [&machine.meta.name, machine.vsphere_machine.as_ref()?];
        names.into_iter().find_map(|name| self.management.view_of(VSPHERE_VM, self.namespace(), name))
    }

    pub fn has_cluster_bootstrap(&self) -> bool {
        self.management.views::<Bootstrap>().get(self.namespace(), &self.reference.name).is_some()
    }

    /// The objects of any kind that say that they belong to the Cluster, or that it owns.
    pub fn members(&self) -> impl Iterator<Item = &'a Object> + use<'a> {
        let name = self.reference.name.as_str();
        let is_member = move |object: &&Object| {
            object.kind != Kind::Cluster.open()
                && (object.cluster() == Some(name) || object.meta.owner("Cluster") == Some(name))
        };
        self.management.graph().attached_to(self.namespace(), name).filter(is_member)
    }

    pub fn machine_pools(&self) -> impl Iterator<Item = &'a Object> + use<'a> {
        self.members().filter(|member| member.kind == MACHINE_POOL)
    }

    /// Each MachinePool that makes machines from a KubeadmConfig which was seen, with that and its version.
    pub fn kubeadm_machine_pools(&self) -> impl Iterator<Item = (&'a Object, &'a Kubeadm, Version)> {
        self.machine_pools().filter(|pool| pool.meta.deleted.is_none()).filter_map(|pool| {
            Some((pool, self.referent(pool, "configRef")?.view()?, Version::parse(pool.pool_version.as_deref()?)?))
        })
    }

    /// What all kinds share of one of the Cluster's objects, of which a typed view is at hand.
    pub fn object_of(&self, kind: Kind, meta: &Meta) -> Option<&'a Object> {
        self.management.graph().get(&kind.open(), &meta.namespace, &meta.name)
    }

    pub fn cluster_object(&self) -> Option<&'a Object> {
        self.object_of(Kind::Cluster, &self.cluster?.meta)
    }

    /// The object that a field refers to, if it was seen.
    pub fn referent(&self, holder: &Object, field: &str) -> Option<&'a Object> {
        let reference = holder.reference(field)?;
        let namespace = reference.namespace.as_deref().unwrap_or(&holder.meta.namespace);
        self.management.graph().get(&reference.kind, namespace, &reference.name)
    }

    /// Where a Machine's `infrastructureRef` leads, whatever its provider.
    pub fn infrastructure_of(&self, machine: &Machine) -> Option<Lookup<'a>> {
        let object = self.object_of(Kind::Machine, &machine.meta)?;
        Some(self.management.graph().follow(object, object.reference("infrastructureRef")?))
    }

    pub fn pods_on(&self, node: &'a str) -> impl Iterator<Item = &'a Pod> + use<'a> {
        self.workload.views::<Pod>().iter().filter(move |pod| pod.node == node)
    }

    /// When one of these machines was last made, or began to be deleted.
    pub fn last_change(&self, machines: impl Iterator<Item = &'a Machine>) -> Option<Timestamp> {
        machines.filter_map(|machine| machine.meta.created.max(machine.meta.deleted)).max()
    }

    /// Whether a pool has its number of machines, all of the present spec and all with a Node.
    pub fn is_settled(&self, pool: &'a Pool) -> bool {
        let machines: Vec<&Machine> = self.machines_of(pool).collect();
        pool.is_rolled_out
            && u32::try_from(machines.len()) == Ok(pool.replicas)
            && machines.iter().all(|machine| machine.node.is_some() && !machine.is_deleting())
    }

    /// Whether some of a pool's machines run another version than the pool asks for.
    pub fn is_upgrading(&self, pool: &'a Pool) -> bool {
        pool.version.is_some() && self.machines_of(pool).any(|machine| machine.version != pool.version)
    }

    /// The pools that have yet to reach the topology's version, or their own.
    pub fn behind(&self) -> Vec<&'a Pool> {
        let awaits_turn = |pool: &Pool| {
            let wanted = self.wanted(pool).and(self.topology());
            wanted.is_some_and(|topology| pool.version.as_ref() != Some(&topology.version))
        };
        self.pools().filter(|pool| awaits_turn(pool) || self.is_upgrading(pool)).collect()
    }

    /// Whether a person has put off this pool's upgrade, or replaces its machines by hand.
    pub fn is_deferred(&self, pool: &'a Pool) -> bool {
        let is_put_off = self.wanted(pool).is_some_and(|wanted| wanted.put_off_by.is_some());
        pool.rolls_on_delete || (is_put_off || self.is_held_by_hook()) && !self.is_upgrading(pool)
    }

    /// Whether an annotation of the Cluster keeps an upgrade that was asked for from starting.
    fn is_held_by_hook(&self) -> bool {
        let Some((cluster, topology)) = self.cluster.zip(self.topology()) else { return false };
        let is_asked = |pool: &Pool| pool.version.as_ref() == Some(&topology.version);
        cluster.upgrade_hooks().next().is_some() && !self.pools().any(|pool| is_asked(pool) || self.is_upgrading(pool))
    }

    /// How many of a pool's machines are of its present spec and have a Node.
    pub fn joined_up_to_date(&self, pool: &'a Pool) -> u32 {
        let coming = self.machines_of(pool).filter(|machine| machine.node.is_none() && !machine.is_deleting());
        pool.up_to_date.saturating_sub(u32::try_from(coming.count()).unwrap_or(u32::MAX))
    }

    /// The topology controller's error, as against its word that it is waiting.
    pub fn topology_error(&self) -> Option<&'a Condition> {
        let failed = |condition: &&Condition| {
            condition.kind == "TopologyReconciled" && condition.reason.ends_with("ReconcileFailed")
        };
        self.cluster?.conditions.iter().find(failed)
    }

    /// An object that plans change, as far as the model knows it.
    pub fn object(&self, object: &ObjectRef) -> Option<(&'a Meta, Value)> {
        match Kind::of(&object.api_version, &object.kind)? {
            Kind::Cluster => self.cluster.map(|cluster| (&cluster.meta, cluster.object())),
            Kind::ClusterClass => {
                let class = self.management.views::<Class>().get(object.namespace.as_ref()?, &object.name)?;
                Some((&class.meta, class.object()))
            }
            Kind::MachineDeployment => self.pool_named(&object.name).map(|pool| (&pool.meta, pool.object())),
            Kind::KubeadmControlPlane => self.control_plane.map(|own| (&own.pool.meta, own.object())),
            _ => None,
        }
    }
}
