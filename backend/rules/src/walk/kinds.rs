//! The kinds that the walk must know by name, because no reference leads to them.

use unstick_graph::{GroupKind, Object};

use crate::Kind;
use crate::model::{Cluster, VSPHERE_VM};
pub use crate::model::{MACHINE_POOL, RELEASE};

pub const CORE: &str = "cluster.x-k8s.io";
const SUPERVISOR: &str = "vmware.infrastructure.cluster.x-k8s.io";
const VM_OPERATOR: &str = "vmoperator.vmware.com";
const TANZU: &str = "run.tanzu.vmware.com";

pub const TANZU_CLUSTER: GroupKind = GroupKind::named(TANZU, "TanzuKubernetesCluster");
pub const ADDRESS_CLAIM: GroupKind = GroupKind::named("ipam.cluster.x-k8s.io", "IPAddressClaim");
pub const EXTENSION_CONFIG: GroupKind = GroupKind::named("runtime.cluster.x-k8s.io", "ExtensionConfig");
pub const AVI_CONFIG: GroupKind = GroupKind::named("networking.tkg.tanzu.vmware.com", "AKODeploymentConfig");

/// The groups of a management cluster in which the printed role may list any kind.
pub const GROUPS_ON_TRAILS: &[&str] = &[
    CORE,
    "bootstrap.cluster.x-k8s.io",
    "controlplane.cluster.x-k8s.io",
    "infrastructure.cluster.x-k8s.io",
    "ipam.cluster.x-k8s.io",
    "networking.tkg.tanzu.vmware.com",
    "runtime.cluster.x-k8s.io",
    TANZU,
    SUPERVISOR,
    VM_OPERATOR,
];

/// The kind of the object that a provider makes for this one, under the name of their Machine.
pub fn namesake(of: &GroupKind) -> Option<GroupKind> {
    match (of.group.as_ref(), of.kind.as_ref()) {
        (SUPERVISOR, "VSphereMachine") => Some(GroupKind::named(VM_OPERATOR, "VirtualMachine")),
        _ if *of == Kind::VSphereMachine.open() => Some(VSPHERE_VM),
        _ => None,
    }
}

/// The kinds outside its own group that an object of this kind may own.
pub fn owned_elsewhere(by: &GroupKind) -> Vec<GroupKind> {
    let kinds: &[&str] = match (by.group.as_ref(), by.kind.as_ref()) {
        (SUPERVISOR, "VSphereCluster") => &["VirtualMachineService", "VirtualMachineSetResourcePolicy"],
        _ => &[],
    };
    kinds.iter().map(|kind| GroupKind::named(VM_OPERATOR, kind)).collect()
}

/// Whether a provider defines it, and so may have further kinds behind it.
pub fn is_of_provider(kind: &GroupKind) -> bool {
    let is_of_cluster_api = [CORE, "ipam.cluster.x-k8s.io", "runtime.cluster.x-k8s.io"].contains(&kind.group.as_ref());
    let is_of_kubernetes = !kind.group.contains('.') || kind.group.ends_with(".k8s.io");
    let is_of_tkg = kind.group.ends_with("tanzu.vmware.com") || kind.group == VM_OPERATOR;
    let is_of_carvel = *kind == Kind::PackageInstall.open();
    !(is_of_cluster_api
        || is_of_kubernetes
        || is_of_tkg
        || is_of_carvel
        || kind.kind.starts_with("Kubeadm")
        || kind.is_template())
}

/// The name of the TanzuKubernetesRelease that a Cluster runs.
pub fn release_of(cluster: &Object) -> Option<&str> {
    cluster.meta.label(Cluster::RELEASE)
}

pub fn is(object: &Object, kind: Kind) -> bool {
    object.kind == kind.open()
}
