//! Objects as small typed values. Cluster API's v1beta1 and v1beta2 become one model here.

mod certificate;
mod class;
mod cluster;
mod conditions;
mod kubeadm;
mod log;
mod machines;
mod meta;
mod pools;
mod webhooks;
mod wire;
mod workload;

pub use certificate::{Certificate, EXPIRY_ANNOTATION, KubeconfigSecret, bundle_expiry, kubeconfig_expiry};
pub use class::{Class, SharedJson};
pub use cluster::{Bootstrap, Cluster, PoolTopology, Topology, Variable};
pub use conditions::{Condition, Conditions, failed_webhook};
pub use kubeadm::{Args, Kubeadm, Template};
pub use log::Log;
pub use machines::{HealthCheck, Infrastructure, Machine, MachineSet};
pub use meta::{CLUSTER_NAME, Labels, Meta, Reference};
pub use pools::{ControlPlane, Pool};
pub use webhooks::{EndpointSlice, Service, Webhook, WebhookConfiguration};
pub use wire::{Model, Source};
pub use workload::{Attachment, Budget, Event, Node, Package, Pod};
