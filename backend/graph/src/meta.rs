//! The metadata that every object has.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::GroupKind;
use crate::nulls::parse_ignoring_nulls;

/// The label with which an object names its Cluster.
pub const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";

/// How the field managers of GitOps tools begin. Other entries of `managedFields` are not kept.
const GITOPS_MANAGERS: [&str; 4] = ["argocd", "kustomize-controller", "helm", "fleet"];

/// Labels or annotations.
pub type Labels = BTreeMap<String, String>;

/// The object that a finding is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[allow(missing_docs, reason = "the fields are Kubernetes' own")]
pub struct Subject {
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}

/// An object's metadata. Clones share it, so an object and its typed view hold it once.
#[derive(Clone, Debug, Default)]
pub struct Meta(Arc<Metadata>);

impl Deref for Meta {
    type Target = Metadata;

    fn deref(&self) -> &Metadata {
        &self.0
    }
}

/// The fields of [`Meta`].
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[allow(missing_docs, reason = "the fields are Kubernetes' own")]
pub struct Metadata {
    pub name: String,
    /// Empty for a kind that has none.
    pub namespace: String,
    pub uid: Option<String>,
    pub(crate) resource_version: String,
    pub generation: i64,
    #[serde(rename = "creationTimestamp")]
    pub created: Option<Timestamp>,
    #[serde(rename = "deletionTimestamp")]
    pub deleted: Option<Timestamp>,
    pub labels: Arc<Labels>,
    pub annotations: Arc<Labels>,
    pub finalizers: Vec<String>,
    #[serde(rename = "ownerReferences")]
    pub owners: Vec<Owner>,
    #[serde(skip)]
    pub(crate) managers: Vec<Manager>,
}

/// An entry of `ownerReferences`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Owner {
    api_version: String,
    /// The owner's kind, without its group.
    pub kind: String,
    /// The owner's name. It is in the namespace of what it owns, or in none.
    pub name: String,
}

impl Owner {
    /// The owner's kind, if the entry gives its group.
    pub fn group_kind(&self) -> Option<GroupKind> {
        (!self.api_version.is_empty()).then(|| GroupKind::of(&self.api_version, &self.kind))
    }

    pub(crate) fn is(&self, kind: &GroupKind, name: &str) -> bool {
        let is_of_group = self.api_version.is_empty() || crate::kind::group_of(&self.api_version) == kind.group;
        self.name == name && self.kind == kind.kind && is_of_group
    }
}

/// An entry of `managedFields`.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Manager {
    pub manager: String,
    #[serde(rename = "fieldsV1")]
    pub fields: Option<Box<RawValue>>,
}

/// The entries of `managedFields` that are a GitOps tool's. Most objects have none, and are spared the parsing.
pub(crate) fn gitops_managers(managed_fields: &RawValue) -> serde_json::Result<Vec<Manager>> {
    if !GITOPS_MANAGERS.iter().any(|tool| managed_fields.get().contains(tool)) {
        return Ok(Vec::new());
    }
    let mut managers: Vec<Manager> = parse_ignoring_nulls(managed_fields.get())?;
    managers.retain(|entry| GITOPS_MANAGERS.iter().any(|tool| entry.manager.starts_with(tool)));
    managers.shrink_to_fit();
    Ok(managers)
}

/// Keeps equal sets of labels once. All the Machines of a pool have the same, and a fleet has many thousands.
#[derive(Debug, Default)]
pub struct LabelPool(HashSet<Arc<Labels>>);

impl LabelPool {
    fn share(&mut self, labels: &mut Arc<Labels>) {
        match self.0.get(labels) {
            Some(known) => *labels = known.clone(),
            None => drop(self.0.insert(labels.clone())),
        }
    }
}

/// Whether an annotation repeats its whole object.
pub fn holds_a_copy(annotation: &str) -> bool {
    annotation.ends_with("/last-applied-configuration")
        || annotation.starts_with("kapp.k14s.io/original")
        || annotation == "cluster.x-k8s.io/conversion-data"
        || annotation == "controlplane.cluster.x-k8s.io/kubeadm-cluster-configuration"
}

impl Meta {
    pub(crate) fn new(mut fields: Metadata, is_namespaced: Option<bool>, pool: &mut LabelPool) -> Self {
        match is_namespaced {
            Some(true) if fields.namespace.is_empty() => "default".clone_into(&mut fields.namespace),
            Some(false) => fields.namespace.clear(),
            _ => {}
        }
        Arc::make_mut(&mut fields.annotations).retain(|key, _| !holds_a_copy(key));
        pool.share(&mut fields.labels);
        pool.share(&mut fields.annotations);
        fields.finalizers.shrink_to_fit();
        fields.owners.shrink_to_fit();
        Self(Arc::new(fields))
    }

    /// Orders two sightings of one object.
    pub(crate) fn recency(&self) -> impl Ord + use<> {
        (self.created, self.generation, self.resource_version.parse::<u64>().ok())
    }

    /// The value of a label.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    /// The value of an annotation.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    /// The name of its owner of that kind.
    pub fn owner(&self, kind: &str) -> Option<&str> {
        self.owners.iter().find(|owner| owner.kind == kind).map(|owner| owner.name.as_str())
    }

    /// The object as a finding names it.
    pub fn subject(&self, kind: impl fmt::Display) -> Subject {
        let namespace = Some(self.namespace.clone()).filter(|namespace| !namespace.is_empty());
        Subject { kind: kind.to_string(), namespace, name: self.name.clone() }
    }

    /// The finalizers of a deleting object, once only such are left as are not Cluster API's or a provider's own.
    pub fn foreign_finalizers(&self) -> &[String] {
        let waits_for_others = |name: &String| name.contains("cluster.x-k8s.io") || name == "foregroundDeletion";
        if self.deleted.is_none() || self.finalizers.iter().any(waits_for_others) { &[] } else { &self.finalizers }
    }

    /// The entries of `unstick.io/silence`.
    pub fn silences(&self) -> impl Iterator<Item = &str> {
        self.annotation("unstick.io/silence").unwrap_or_default().split([',', ' ', '\n']).filter(|id| !id.is_empty())
    }
}
