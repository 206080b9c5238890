//! One object, as far as all kinds are alike.

use std::any::Any;
use std::borrow::Cow;
use std::fmt;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json, to_string};

use crate::meta::{Metadata, gitops_managers};
use crate::nulls::{drop_nulls, parse_ignoring_nulls};
use crate::parts::Parts;
use crate::status::Fields;
use crate::{CLUSTER_NAME, GroupKind, LabelPool, Labels, Meta, Reference, Status, Subject, Whole, quotable, reference};

/// Labels with which objects name their Cluster. vSphere Supervisor's VirtualMachines have only the second.
const CLUSTER_LABELS: [&str; 2] = [CLUSTER_NAME, "capv.vmware.com/cluster.name"];
const PAUSED: &str = "cluster.x-k8s.io/paused";

/// An object of any kind.
pub struct Object {
    /// Its kind and group.
    pub kind: GroupKind,
    /// The version of its group in which it was read.
    version: Box<str>,
    /// Its metadata, without the annotations that repeat the whole object.
    pub meta: Meta,
    /// What its spec refers to. An Event refers to its `involvedObject`.
    pub references: Box<[Reference]>,
    /// The Nodes that its status refers to.
    pub nodes: Box<[Box<str>]>,
    /// What its controller has said of it.
    pub status: Status,
    /// Whether its spec pauses it.
    pub spec_paused: bool,
    /// The Kubernetes version that a MachinePool's spec asks for.
    pub pool_version: Option<Box<str>>,
    /// All of it, where a reader of the graph needs fields that are not known beforehand.
    pub whole: Option<Whole>,
    /// `spec.clusterName`, where no label says the same.
    cluster_in_spec: Option<Box<str>>,
    view: Option<Box<dyn Any + Send + Sync>>,
}

/// The rest of an object, as text, for whoever makes a typed view of it. It is not kept.
pub struct Body<'a> {
    /// `{}` if it has none.
    pub spec: &'a str,
    /// `{}` if it has none.
    pub status: &'a str,
    /// Without `managedFields`.
    metadata: String,
    parts: Parts<'a>,
}

impl Body<'_> {
    /// Whether the object has a field of that name at its top.
    pub fn has(&self, field: &str) -> bool {
        self.parts.get(field).is_some()
    }

    /// All of `object` but its `managedFields`. It says what it is, which the items of a list may not.
    pub fn whole(&self, object: &Object) -> serde_json::Result<Whole> {
        let mut metadata = Cow::from(&self.metadata);
        if !object.meta.namespace.is_empty() && !self.parts.names_namespace() {
            let mut fields: Value = serde_json::from_str(&metadata)?;
            fields["namespace"] = json!(object.meta.namespace);
            metadata = fields.to_string().into();
        }
        let (api_version, kind) = (to_string(&object.api_version())?, to_string(&object.kind.kind)?);
        let own = [("apiVersion", api_version.as_str()), ("kind", &kind), ("metadata", &metadata)];
        Ok(Whole::new(own.into_iter().chain(self.parts.fields())))
    }
}

#[derive(Deserialize)]
struct Named {
    name: Box<str>,
}

impl Object {
    /// Reads an object's JSON. Only its metadata must be well formed.
    ///
    /// With `is_namespaced`, an object that lacks its namespace is in `default`, as kubectl would have it.
    pub fn read<'a>(
        kind: GroupKind,
        api_version: &str,
        json: &'a str,
        is_namespaced: Option<bool>,
        labels: &mut LabelPool,
    ) -> serde_json::Result<(Self, Body<'a>)> {
        let parts: Parts = serde_json::from_str(json)?;
        let managers = parts.managed_fields.map(gitops_managers).transpose()?.unwrap_or_default();
        let metadata = parts.metadata()?;
        let fields = Metadata { managers, ..parse_ignoring_nulls(&metadata)? };
        if fields.name.is_empty() {
            return Err(serde::de::Error::missing_field("metadata.name"));
        }
        let meta = Meta::new(fields, is_namespaced, labels);
        let (spec, status) = (Fields::of(parts.get("spec")), Fields::of(parts.get("status")));
        let mut references = reference::in_spec(&spec, &kind);
        let involved = parts.get("involvedObject").or(parts.get("regarding"));
        references.extend(involved.and_then(|involved| Reference::read("involvedObject", involved, &kind)));
        let nodes = status.get::<Named>("nodeRef").into_iter().chain(status.get("nodeRefs").unwrap_or_else(Vec::new));
        let in_spec = spec.get::<Box<str>>("clusterName").filter(|name| !name.is_empty());
        let pool_version = || spec.within("template").within("spec").text("version", 100);
        let object = Self {
            pool_version: (kind.kind == "MachinePool").then(pool_version).flatten(),
            references: references.into(),
            nodes: nodes.map(|node| node.name).filter(|name| !name.is_empty()).collect(),
            status: Status::read(&status, &spec),
            spec_paused: spec.get("paused").unwrap_or(false),
            cluster_in_spec: in_spec.filter(|name| meta.label(CLUSTER_NAME) != Some(name)),
            whole: None,
            view: None,
            version: api_version.rsplit('/').next().unwrap_or_default().into(),
            kind,
            meta,
        };
        let text = |field| parts.get(field).map_or("{}", RawValue::get);
        Ok((object, Body { spec: text("spec"), status: text("status"), metadata, parts }))
    }

    /// Keeps a typed view of its body with it.
    pub fn attach(&mut self, view: Box<dyn Any + Send + Sync>) {
        self.view = Some(view);
    }

    /// Its typed view, if it has one of that type.
    pub fn view<T: Any>(&self) -> Option<&T> {
        self.view.as_ref()?.downcast_ref()
    }

    /// The `apiVersion` in which it was read.
    pub fn api_version(&self) -> String {
        format!("{}/{}", self.kind.group, self.version).trim_start_matches('/').to_owned()
    }

    /// The object as a finding names it.
    pub fn subject(&self) -> Subject {
        self.meta.subject(&self.kind)
    }

    /// The name of the Cluster that it says that it belongs to.
    pub fn cluster(&self) -> Option<&str> {
        let labelled = || CLUSTER_LABELS.iter().find_map(|label| self.meta.label(label));
        // Outside Cluster API's own kinds, `clusterName` may be the cloud's name for the cluster.
        match self.kind.group.as_ref() {
            "cluster.x-k8s.io" => self.cluster_in_spec.as_deref().or_else(labelled),
            _ => labelled().or(self.cluster_in_spec.as_deref()),
        }
    }

    /// The first reference in a field of that name.
    pub fn reference(&self, field: &str) -> Option<&Reference> {
        self.references.iter().find(|reference| *reference.field == *field)
    }

    /// Whether `owner` is among its owners.
    pub fn is_owned_by(&self, owner: &Object) -> bool {
        self.meta.owners.iter().any(|entry| entry.is(&owner.kind, &owner.meta.name))
    }

    /// Whether it has Cluster API's annotation that keeps controllers off it.
    pub fn has_pause_annotation(&self) -> bool {
        self.meta.annotations.contains_key(PAUSED)
    }

    /// Whether it is paused, by its spec or by the annotation.
    pub fn is_paused(&self) -> bool {
        self.spec_paused || self.has_pause_annotation()
    }

    /// Whether its deletion has begun.
    pub fn is_deleting(&self) -> bool {
        self.meta.deleted.is_some()
    }

    /// Whether its controller has yet to look at the present spec.
    pub fn lags(&self) -> bool {
        self.status.observed_generation.is_some_and(|observed| observed < self.meta.generation)
    }

    /// The latest time at which it was made, or one of its conditions changed.
    pub fn last_change(&self) -> Option<Timestamp> {
        self.meta.created.max(self.status.last_transition)
    }

    /// Only what the graph keeps of it, as an object that reads the same.
    ///
    /// That is safe to store whatever the kind: it has no spec but references, and its texts are redacted.
    pub fn to_json(&self) -> Value {
        let meta = &self.meta;
        let is_understood = |key: &str| {
            let domain = key.split('/').next().unwrap_or_default();
            domain.ends_with("cluster.x-k8s.io") || domain == "unstick.io"
        };
        let annotations = meta.annotations.iter().filter(|(key, _)| is_understood(key));
        let annotations: Labels = annotations.map(|(key, value)| (key.clone(), quotable(value, 500))).collect();
        let mut spec = json!({
            "clusterName": self.cluster_in_spec,
            "paused": self.spec_paused.then_some(true),
            "replicas": self.status.replicas.wanted,
            "version": self.status.versions.as_ref().map(|versions| &versions[1]),
            "template": self.pool_version.as_ref().map(|version| json!({ "spec": { "version": version } })),
        });
        for field in self.references.chunk_by(|a, b| a.field == b.field) {
            spec[&*field[0].field] = field.iter().map(Reference::to_json).collect();
        }
        let mut status = self.status.to_json();
        if !self.nodes.is_empty() {
            status["nodeRefs"] = self.nodes.iter().map(|name| json!({ "name": name })).collect();
        }
        let mut object = json!({
            "apiVersion": self.api_version(),
            "kind": self.kind.kind,
            "metadata": {
                "name": meta.name,
                "namespace": Some(&meta.namespace).filter(|namespace| !namespace.is_empty()),
                "uid": meta.uid,
                "resourceVersion": meta.resource_version,
                "generation": meta.generation,
                "creationTimestamp": meta.created,
                "deletionTimestamp": meta.deleted,
                "labels": meta.labels,
                "annotations": annotations,
                "finalizers": meta.finalizers,
                "ownerReferences": meta.owners,
            },
            "spec": spec,
            "status": status,
        });
        drop_nulls(&mut object);
        object
    }
}

/// Shows no more than its name, since a typed view can hold credentials.
impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.subject())
    }
}
