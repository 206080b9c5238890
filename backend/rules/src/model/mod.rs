//! Typed views of the kinds whose bodies rules read. Cluster API's v1beta1 and v1beta2 become one model here.
//!
//! To read another kind, write its view and add a line to `READERS`.

mod certificate;
mod class;
mod cluster;
mod drain_rule;
mod infrastructure;
mod kubeadm;
mod machines;
mod packages;
mod pools;
mod readers;
mod selector;
mod webhooks;
mod wire;
mod workload;

pub use certificate::{Certificate, EXPIRY_ANNOTATION, KubeconfigSecret, bundle_expiry, kubeconfig_expiry};
pub use class::Class;
pub use cluster::{Bootstrap, Cluster, PoolTopology, RELEASE, TOPOLOGY_OWNED, Topology, Variable};
pub use drain_rule::{DRAIN_RULE, DrainRule, PodSelector};
pub use infrastructure::{Infrastructure, IpPool, VSPHERE_VM};
pub use kubeadm::{Args, KUBEADM_CONFIG, Kubeadm, Template};
pub use machines::{HealthCheck, Machine, MachineSet};
pub use packages::{APP, App, Package};
pub use pools::{ControlPlane, MACHINE_POOL, Pool};
pub use readers::Reader;
pub use selector::LabelSelector;
pub use unstick_graph::{CLUSTER_NAME, Condition, Conditions, Labels, Log, Meta, failed_webhook};
pub use webhooks::{EndpointSlice, Service, Webhook, WebhookConfiguration};
pub use wire::{Model, Reference, SharedJson, Source};
pub use workload::{Attachment, Budget, Event, Node, Pod};
