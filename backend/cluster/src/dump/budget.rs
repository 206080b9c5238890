//! Estimates the memory that a dump takes once it is read, so that a server can refuse one before it has no more.

use std::cell::Cell;
use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use serde_json::Value;
use unstick_rules::Kind;
use unstick_rules::graph::{GroupKind, holds_a_copy};

const LABELS: [&str; 2] = ["labels", "annotations"];
/// An object with nothing in it, and its place in the graph.
const OBJECT_BYTES: usize = 850;
/// A Machine's typed view is larger than others.
const MACHINE_BYTES: usize = 400;
/// A Cluster has an inventory and a report of its own.
const CLUSTER_BYTES: usize = 8 << 10;
/// A string in a struct or a list, besides its text.
const VALUE_BYTES: usize = 24;
/// A list, or a mapping that becomes a struct.
const STRUCT_BYTES: usize = 72;
/// A mapping that stays one.
const MAP_BYTES: usize = 640;
/// A set of labels is a B-tree. One node holds this many, and of several each is about half full.
const LABELS_IN_A_NODE: usize = 11;
/// What the allocator adds to a text.
const ALLOCATION_BYTES: usize = 24;
/// Of Pods, Nodes and kinds that have no typed view, at most about this fraction of spec and status is kept.
const KEPT_FRACTION: usize = 8;
/// The parts of a KubeadmConfig's spec that its view keeps.
const KUBEADM_ARGS: [&str; 6] = [
    "/initConfiguration/nodeRegistration/kubeletExtraArgs",
    "/joinConfiguration/nodeRegistration/kubeletExtraArgs",
    "/clusterConfiguration/apiServer/extraArgs",
    "/clusterConfiguration/controllerManager/extraArgs",
    "/clusterConfiguration/scheduler/extraArgs",
    "/clusterConfiguration/featureGates",
];

/// How many more bytes may be kept.
pub(super) struct Budget {
    limit: u64,
    spent: Cell<u64>,
}

impl Budget {
    pub fn new(limit: u64) -> Self {
        Self { limit, spent: Cell::new(0) }
    }

    pub fn limit(&self) -> u64 {
        self.limit
    }

    pub fn left(&self) -> u64 {
        self.limit.saturating_sub(self.spent.get())
    }

    pub fn is_exceeded(&self) -> bool {
        self.spent.get() > self.limit
    }

    pub fn spend(&self, bytes: usize) {
        self.spent.set(self.spent.get().saturating_add(bytes as u64));
    }

    /// For what was held only for a while. A budget that was exceeded stays so.
    pub fn refund(&self, bytes: usize) {
        if !self.is_exceeded() {
            self.spent.set(self.spent.get().saturating_sub(bytes as u64));
        }
    }
}

/// Weighs the objects of one inventory, which keeps equal labels and equal parts of classes once.
#[derive(Default)]
pub(super) struct Scales {
    hasher: RandomState,
    shared: HashSet<u64>,
}

impl Scales {
    /// Its labels and annotations, which stay even if the object does not.
    pub fn labels(&mut self, object: &Value) -> usize {
        LABELS.iter().map(|field| self.once(&object["metadata"][field], size_of_labels)).sum()
    }

    /// The rest of it.
    pub fn object(&mut self, kind: &GroupKind, object: &Value) -> usize {
        let (spec, status) = (&object["spec"], &object["status"]);
        let metadata = fields(&object["metadata"]).filter(|(field, _)| !LABELS.contains(&field.as_str()));
        let metadata: usize = metadata.map(|(_, value)| size(value, STRUCT_BYTES)).sum();
        let own_fields = || fields(object).filter(|(field, _)| *field != "metadata").map(|(_, value)| value);
        let own_size = |map_bytes| own_fields().map(|value| size(value, map_bytes)).sum::<usize>();
        let body = match Kind::matching(kind) {
            Some(Kind::Cluster) => CLUSTER_BYTES + own_size(STRUCT_BYTES),
            Some(Kind::ClusterClass) => {
                fields(spec).chain(fields(status)).map(|(_, part)| self.once(part, |part| size(part, MAP_BYTES))).sum()
            }
            Some(Kind::KubeadmConfigTemplate) => own_size(MAP_BYTES),
            None if kind.kind == "KubeadmConfig" => {
                let args = KUBEADM_ARGS.iter().filter_map(|pointer| spec.pointer(pointer));
                kept_of_any_kind(spec, status) + args.map(|args| size(args, MAP_BYTES)).sum::<usize>()
            }
            Some(Kind::Pod | Kind::Node) | None => kept_of_any_kind(spec, status),
            Some(Kind::Machine) => MACHINE_BYTES + size(spec, STRUCT_BYTES) + kept_of_status(status),
            Some(Kind::VSphereMachine) => size(spec, STRUCT_BYTES) + kept_of_status(status),
            Some(_) => own_size(STRUCT_BYTES),
        };
        OBJECT_BYTES + metadata + body
    }

    fn once(&mut self, value: &Value, weigh: fn(&Value) -> usize) -> usize {
        if self.shared.insert(self.hasher.hash_one(value)) { weigh(value) } else { 0 }
    }
}

fn kept_of_any_kind(spec: &Value, status: &Value) -> usize {
    kept_of_status(status) + (size(spec, STRUCT_BYTES) + size(status, STRUCT_BYTES)) / KEPT_FRACTION
}

/// Its conditions that have something to say, its own texts, and the names of its Nodes.
fn kept_of_status(status: &Value) -> usize {
    let generations = [status, &status["v1beta2"], &status["deprecated"]["v1beta1"]];
    let has_text = |value: &&Value| value.as_str().is_some_and(|text| !text.is_empty());
    let conditions = generations.into_iter().flat_map(|it| items(&it["conditions"]));
    let conditions = conditions.filter(|it| it["status"] != "True" || has_text(&&it["message"]));
    let texts = generations.into_iter().flat_map(fields).map(|(_, value)| value).chain([&status["nodeRef"]["name"]]);
    let weigh = |value| size(value, STRUCT_BYTES);
    // The graph and a typed view each keep these.
    let texts = 2 * texts.filter(has_text).map(weigh).sum::<usize>();
    texts + conditions.map(weigh).sum::<usize>() + weigh(&status["nodeRefs"])
}

fn size_of_labels(labels: &Value) -> usize {
    let kept = || fields(labels).filter(|(key, _)| !holds_a_copy(key));
    let nodes = match kept().count() {
        ..=LABELS_IN_A_NODE => 1,
        count => 1 + count / (LABELS_IN_A_NODE / 2),
    };
    let texts = kept().map(|(key, value)| 2 * ALLOCATION_BYTES + key.len() + value.as_str().map_or(0, str::len));
    nodes * MAP_BYTES + texts.sum::<usize>()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn size(value: &Value, map_bytes: usize) -> usize {
    match value {
        Value::String(text) => VALUE_BYTES + text.len(),
        Value::Array(items) => STRUCT_BYTES + items.iter().map(|item| size(item, map_bytes)).sum::<usize>(),
        Value::Object(_) => {
            // In a mapping each key is a string of its own, and its nodes are half empty.
            let entry_bytes = map_bytes / 8;
            let kept = fields(value).filter(|(key, _)| !holds_a_copy(key));
            map_bytes + kept.map(|(key, field)| entry_bytes + key.len() + size(field, map_bytes)).sum::<usize>()
        }
        _ => VALUE_BYTES,
    }
}
