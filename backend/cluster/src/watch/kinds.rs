//! The kinds that are watched, and the permissions that this takes.

use unstick_rules::graph::GroupKind;
use unstick_rules::{Kind, Permission};

/// Each with its plural. The state of any other provider's objects reaches these through their conditions.
pub(super) const WATCHED: &[(GroupKind, &str)] = &[
    (Kind::Cluster.open(), "clusters"),
    (Kind::ClusterClass.open(), "clusterclasses"),
    (Kind::MachineDeployment.open(), "machinedeployments"),
    (GroupKind::named("cluster.x-k8s.io", "MachinePool"), "machinepools"),
    (Kind::MachineSet.open(), "machinesets"),
    (Kind::Machine.open(), "machines"),
    (Kind::MachineHealthCheck.open(), "machinehealthchecks"),
    (Kind::KubeadmControlPlane.open(), "kubeadmcontrolplanes"),
    (Kind::KubeadmConfigTemplate.open(), "kubeadmconfigtemplates"),
    (Kind::VSphereCluster.open(), "vsphereclusters"),
    (Kind::VSphereMachine.open(), "vspheremachines"),
    (Kind::ClusterBootstrap.open(), "clusterbootstraps"),
];

/// What watching a management cluster takes, beyond the permissions for a scan. No rule needs it.
pub fn permissions() -> Vec<Permission> {
    let permission = |(kind, plural): &(GroupKind, &str)| Permission {
        group: kind.group.to_string(),
        resource: (*plural).to_owned(),
        verbs: vec!["watch".to_owned()],
        namespace: None,
        rules: Vec::new(),
    };
    WATCHED.iter().map(permission).collect()
}
