//! The objects of one file. They join the dump only once the whole file has been read.

use serde_json::Value;
use unstick_rules::graph::GroupKind;
use unstick_rules::{Inventory, Kind, Registry};

use super::budget::{Budget, Scales};
use super::object::{Object, Type};
use crate::decode::TOO_LARGE;

/// What the graph takes to remember a kind, besides its name.
const KIND_BYTES: usize = 2 << 10;
/// What it takes for each namespace of a kind.
const NAMESPACE_BYTES: usize = 600;
/// What an object that users' rules read takes for its separate fields, besides their text.
const WHOLE_BYTES: usize = 450;

#[derive(Default)]
pub(super) struct Staging {
    /// `None` until the file has shown an object or a list.
    pub inventory: Option<Inventory>,
    /// The UID of the `kube-system` namespace.
    pub identity: Option<String>,
    /// Whether it has an object of a kind that a rule names.
    pub has_something_to_check: bool,
    /// Why the first such object that cannot be read cannot.
    pub doubt: Option<String>,
    /// Why an object of another kind was passed over. It is missed only where a trail leads to it.
    pub remark: Option<String>,
    scales: Scales,
    registry: Registry,
}

impl Staging {
    pub fn new(registry: &Registry) -> Self {
        Self { registry: registry.clone(), ..Self::default() }
    }

    pub fn note_empty_list(&mut self, kind: GroupKind) {
        self.inventory.get_or_insert_with(|| Inventory::live().read_for(&self.registry)).graph_mut().note_kind(kind);
    }

    pub fn add(&mut self, object: &Object, budget: &Budget) {
        let Type { api_version, kind } = Type::of(&object.fields);
        let (kind, metadata) = (GroupKind::of(&api_version, &kind), &object.fields["metadata"]);
        if kind.kind == "Namespace" && metadata["name"] == "kube-system" {
            self.identity = metadata["uid"].as_str().map(str::to_owned).or(self.identity.take());
        }
        let known = Kind::matching(&kind);
        self.has_something_to_check |= known.is_some() || self.registry.kinds_read_whole().contains(&kind);
        if let Err(reason) = self.keep(object, &kind, &api_version, budget) {
            let first = if known.is_some() { &mut self.doubt } else { &mut self.remark };
            first.get_or_insert(reason);
        }
    }

    fn keep(&mut self, object: &Object, kind: &GroupKind, api_version: &str, budget: &Budget) -> Result<(), String> {
        let (inventory, known) =
            (self.inventory.get_or_insert_with(|| Inventory::live().read_for(&self.registry)), Kind::matching(kind));
        let version = api_version.rsplit('/').next().unwrap_or_default();
        if let Some(versions) = known.map(|known| known.info().versions).filter(|it| !it.contains(&version)) {
            return Err(format!("it has a {kind} as {version:.63}, and Unstick reads only {}", versions.join(" and ")));
        }
        if !inventory.graph().has_kind(kind) {
            budget.spend(KIND_BYTES + 4 * (kind.kind.len() + kind.group.len()));
        }
        let text = |field: &str| object.fields["metadata"].get(field).and_then(Value::as_str).unwrap_or_default();
        if object.is_too_large {
            let reason = format!("a {kind} could not be read: {:.253}: {TOO_LARGE}", text("name"));
            inventory.graph_mut().note_unreadable(kind.clone(), reason.clone());
            return Err(reason);
        }
        let json = object.fields.to_string();
        let is_first_of_namespace =
            !text("namespace").is_empty() && inventory.graph().within(kind, text("namespace")).next().is_none();
        let weight = self.scales.object(kind, &object.fields)
            + if is_first_of_namespace { NAMESPACE_BYTES } else { 0 }
            + if self.registry.kinds_read_whole().contains(kind) { WHOLE_BYTES + json.len() } else { 0 };
        // Spent first, so that the object which does not fit is never built.
        budget.spend(self.scales.labels(&object.fields) + weight);
        if budget.is_exceeded() {
            return Ok(());
        }
        let added = inventory.add(kind, api_version, &json);
        let is_in = |namespace| inventory.graph().get(kind, namespace, text("name")).is_some();
        if ![text("namespace"), "", "default"].into_iter().any(is_in) {
            budget.refund(weight);
        }
        added.map_err(|error| error.to_string())
    }
}
