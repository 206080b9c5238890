//! Which typed view each kind gets.

use std::any::{Any, TypeId};

use unstick_graph::GroupKind;

use super::{
    APP, App, Attachment, Bootstrap, Budget, Certificate, Class, Cluster, ControlPlane, DRAIN_RULE, DrainRule,
    EndpointSlice, Event, HealthCheck, Infrastructure, IpPool, KUBEADM_CONFIG, Kubeadm, KubeconfigSecret, Machine,
    MachineSet, Model, Node, Package, Pod, Pool, Service, Source, Template, VSPHERE_VM, WebhookConfiguration,
};
use crate::Kind;

type View = Box<dyn Any + Send + Sync>;

/// A kind, and the view that its objects get.
pub struct Reader {
    pub kind: GroupKind,
    view: fn() -> TypeId,
    /// `None` for an object that is not kept.
    pub read: fn(&mut Source) -> serde_json::Result<Option<View>>,
}

impl Reader {
    pub const fn of<T: Model>(kind: GroupKind) -> Self {
        Self {
            kind,
            view: TypeId::of::<T>,
            read: |source| T::read(source).map(|view| view.is_kept().then(|| Box::new(view) as View)),
        }
    }

    pub fn for_kind(kind: &GroupKind) -> Option<&'static Self> {
        READERS.iter().find(|reader| reader.kind == *kind)
    }

    /// The kinds whose objects have this view.
    pub fn kinds_of<T: Model>() -> impl Iterator<Item = &'static GroupKind> {
        READERS.iter().filter(|reader| (reader.view)() == TypeId::of::<T>()).map(|reader| &reader.kind)
    }
}

const IPAM: &str = "ipam.cluster.x-k8s.io";

/// Which view each kind gets. Of any other kind the graph keeps only what all kinds share.
static READERS: &[Reader] = &[
    Reader::of::<Cluster>(Kind::Cluster.open()),
    Reader::of::<Class>(Kind::ClusterClass.open()),
    Reader::of::<Pool>(Kind::MachineDeployment.open()),
    Reader::of::<MachineSet>(Kind::MachineSet.open()),
    Reader::of::<Machine>(Kind::Machine.open()),
    Reader::of::<HealthCheck>(Kind::MachineHealthCheck.open()),
    Reader::of::<DrainRule>(DRAIN_RULE),
    Reader::of::<ControlPlane>(Kind::KubeadmControlPlane.open()),
    Reader::of::<Template>(Kind::KubeadmConfigTemplate.open()),
    Reader::of::<Kubeadm>(KUBEADM_CONFIG),
    Reader::of::<Infrastructure>(Kind::VSphereCluster.open()),
    Reader::of::<Infrastructure>(Kind::VSphereMachine.open()),
    Reader::of::<Infrastructure>(VSPHERE_VM),
    Reader::of::<IpPool>(GroupKind::named(IPAM, "InClusterIPPool")),
    Reader::of::<IpPool>(GroupKind::named(IPAM, "GlobalInClusterIPPool")),
    Reader::of::<Bootstrap>(Kind::ClusterBootstrap.open()),
    Reader::of::<Package>(Kind::PackageInstall.open()),
    Reader::of::<App>(APP),
    Reader::of::<Certificate>(Kind::Certificate.open()),
    Reader::of::<Node>(Kind::Node.open()),
    Reader::of::<Pod>(Kind::Pod.open()),
    Reader::of::<Service>(Kind::Service.open()),
    Reader::of::<KubeconfigSecret>(Kind::Secret.open()),
    Reader::of::<Event>(Kind::Event.open()),
    Reader::of::<EndpointSlice>(Kind::EndpointSlice.open()),
    Reader::of::<Budget>(Kind::PodDisruptionBudget.open()),
    Reader::of::<Attachment>(Kind::VolumeAttachment.open()),
    Reader::of::<WebhookConfiguration>(Kind::MutatingWebhookConfiguration.open()),
    Reader::of::<WebhookConfiguration>(Kind::ValidatingWebhookConfiguration.open()),
];
