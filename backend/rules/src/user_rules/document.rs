//! An object's whole JSON: as rules read it, as findings may quote it, and as a snapshot holds it.

use serde_json::Value;
use unstick_graph::{Body, Object, Whole};
use unstick_plan::redact::{REDACTED, redact_object};

/// The field that marks an object of which a snapshot has kept only what the graph needs.
pub const OUTLINE: &str = "unstick.io/outline";
/// What `cluster` is where no Cluster API Cluster stands behind an object.
pub const NO_CLUSTER: &str = r#"{"metadata":{"name":"","namespace":"","labels":{},"annotations":{}}}"#;
/// The fields of a spec that the graph reads, whatever the kind.
const REFERENCE_FIELDS: [&str; 8] =
    ["apiVersion", "apiGroup", "group", "kind", "name", "namespace", "clusterName", "version"];

/// What rules read of an object. `None` if a snapshot has only its outline.
pub fn whole(object: &Object, body: &Body) -> Option<Whole> {
    (!body.has(OUTLINE)).then(|| body.whole(object).ok()).flatten()
}

/// The object without its credentials. A ConfigMap keeps its keys, so that a rule can tell a masked entry from none.
pub fn masked(mut object: Value) -> Value {
    let entries = ["data", "binaryData"].map(|name| (name, object.get(name).cloned()));
    redact_object(&mut object);
    for (name, entries) in entries {
        if let Some(mut entries) = entries.filter(|_| object["kind"] == "ConfigMap") {
            mask_texts(&mut entries, &|_| false);
            object[name] = entries;
        }
    }
    object
}

/// An object of a kind that only users' rules read, as a snapshot may hold it.
///
/// Nobody knows where such a kind has its credentials, so outside its metadata and its status only the texts of the
/// fields that a rule `mentions` are kept.
pub fn for_snapshot(object: Value, mentions: impl Fn(&str) -> bool) -> Value {
    let mut object = masked(object);
    let is_kept = |key: &str| mentions(key) || REFERENCE_FIELDS.contains(&key);
    for (name, field) in object.as_object_mut().into_iter().flatten() {
        if !["metadata", "status"].contains(&name.as_str()) {
            mask_field(name, field, &is_kept);
        }
    }
    object
}

fn mask_field(name: &str, value: &mut Value, is_kept: &dyn Fn(&str) -> bool) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| mask_field(name, item, is_kept)),
        Value::String(text) if !is_kept(name) => REDACTED.clone_into(text),
        _ => mask_texts(value, is_kept),
    }
}

/// Masks the texts within a map, but for those of the fields that are kept.
fn mask_texts(map: &mut Value, is_kept: &dyn Fn(&str) -> bool) {
    map.as_object_mut().into_iter().flatten().for_each(|(name, field)| mask_field(name, field, is_kept));
}
