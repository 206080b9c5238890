//! The manifests of a repository, in which one name can stand for another object in each folder.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::Value;
use unstick_graph::GroupKind;

use super::placeholders::{has_placeholder, readable};
use crate::model::TOPOLOGY_OWNED;
use crate::{Inventory, Kind, Subject, UnreadableObject};

/// One object, as it lies in a file.
#[derive(Clone, Debug)]
pub struct Manifest {
    pub object: Value,
    pub file: PathBuf,
    /// Whether it is only a part of its object, which a kustomization lays over another manifest.
    pub is_patch: bool,
}

impl Manifest {
    fn text(&self, pointer: &str) -> Option<&str> {
        self.object.pointer(pointer).and_then(Value::as_str).filter(|text| !text.is_empty())
    }

    pub(super) fn api_version(&self) -> &str {
        self.text("/apiVersion").unwrap_or_default()
    }

    pub fn kind(&self) -> &str {
        self.text("/kind").unwrap_or_default()
    }

    pub(super) fn group_kind(&self) -> GroupKind {
        GroupKind::of(self.api_version(), self.kind())
    }

    pub fn name(&self) -> &str {
        self.text("/metadata/name").unwrap_or_default()
    }

    /// `None` leaves it to whoever applies the manifest.
    pub fn namespace(&self) -> Option<&str> {
        self.text("/metadata/namespace")
    }

    pub(super) fn namespace_or_default(&self) -> &str {
        self.namespace().unwrap_or("default")
    }

    pub(super) fn subject(&self) -> Subject {
        let (kind, name) = (self.kind().to_owned(), self.name().to_owned());
        Subject { kind, namespace: Some(self.namespace_or_default().to_owned()), name }
    }

    pub(super) fn silences(&self) -> Vec<String> {
        let annotation = self.object["metadata"]["annotations"]["unstick.io/silence"].as_str();
        annotation.into_iter().flat_map(|all| all.split([',', ' ', '\n'])).map(str::to_owned).collect()
    }

    pub(super) fn has_topology(&self) -> bool {
        self.object["spec"]["topology"].is_object()
    }

    /// Whether a controller made it. An export has such objects beside those that people wrote.
    pub(super) fn is_generated(&self) -> bool {
        let metadata = &self.object["metadata"];
        let is_rendered = !metadata["labels"][TOPOLOGY_OWNED].is_null() && !self.has_topology();
        is_rendered || ["Machine", "MachineSet"].contains(&self.kind()) || !metadata["ownerReferences"].is_null()
    }

    pub(super) fn is(&self, kind: Kind) -> bool {
        self.group_kind() == kind.open()
    }
}

/// Adds an object to an inventory, as if it were applied in that namespace.
pub fn add(inventory: &mut Inventory, object: &Value, namespace: &str) -> Result<(), UnreadableObject> {
    let text = |field: &str| object[field].as_str().unwrap_or_default();
    let mut copy = readable(object);
    // A class's spec is kept as it is written, and a placeholder there may be a variable's default.
    if text("kind") == Kind::ClusterClass.info().kind {
        copy["spec"] = object["spec"].clone();
        copy["status"] = object["status"].clone();
    }
    if let Some(metadata) = copy.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.insert("namespace".to_owned(), namespace.into());
    }
    inventory.add(&GroupKind::of(text("apiVersion"), text("kind")), text("apiVersion"), &copy.to_string())
}

pub struct Files<'a> {
    pub all: &'a [Manifest],
    by_kind_and_name: BTreeMap<(&'a str, &'a str), Vec<usize>>,
}

impl<'a> Files<'a> {
    pub fn new(all: &'a [Manifest]) -> Self {
        let mut by_kind_and_name: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        // Other products have a kind Cluster too.
        let is_target = |own: &Manifest| !own.is_patch && (own.kind() != "Cluster" || own.is(Kind::Cluster));
        for (index, manifest) in all.iter().enumerate().filter(|(_, own)| is_target(own)) {
            by_kind_and_name.entry((manifest.kind(), manifest.name())).or_default().push(index);
        }
        Self { all, by_kind_and_name }
    }

    /// The manifest of that kind and name which lies nearest to `from`, in the namespace that is given or else in its own.
    pub fn find(&self, from: &Manifest, kind: &str, name: &str, namespace: Option<&str>) -> Option<usize> {
        self.nearest(from, kind, name, namespace).first().copied()
    }

    /// The same, unless others of that name lie as near and say something else. Any of them could then be meant.
    pub fn find_certain(&self, from: &Manifest, kind: &str, name: &str, namespace: Option<&str>) -> Option<usize> {
        let nearest = self.nearest(from, kind, name, namespace);
        let spec = |index: &usize| &self.all[*index].object["spec"];
        nearest.first().filter(|first| nearest.iter().all(|other| spec(other) == spec(first))).copied()
    }

    fn nearest(&self, from: &Manifest, kind: &str, name: &str, namespace: Option<&str>) -> Vec<usize> {
        let namespace = namespace.or(from.namespace());
        let may_match = |index: &usize| match (namespace, self.all[*index].namespace()) {
            (Some(wanted), Some(own)) => wanted == own || has_placeholder(wanted) || has_placeholder(own),
            _ => true,
        };
        let nearness = |index: &usize| {
            let own = &self.all[*index];
            let shared = own.file.iter().zip(&from.file).take_while(|(a, b)| a == b).count();
            (shared, own.file.parent() == from.file.parent(), own.namespace() == namespace)
        };
        let by_kind_and_name: &BTreeMap<(&str, &str), Vec<usize>> = &self.by_kind_and_name;
        let all = || by_kind_and_name.get(&(kind, name)).into_iter().flatten().copied().filter(may_match);
        let nearest = all().map(|index| nearness(&index)).max();
        all().filter(|index| Some(nearness(index)) == nearest).collect()
    }
}
