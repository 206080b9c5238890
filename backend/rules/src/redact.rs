//! Takes credentials out of objects and logs, and keeps what rules read of them.

use serde_json::{Map, Value, json};
pub use unstick_graph::redact_text;
use unstick_graph::{GroupKind, LabelPool, Log, LogQuery, Object};
use unstick_plan::redact::redact_object;
pub use unstick_plan::redact::{REDACTED, shown};

use crate::Registry;
use crate::inventory::read_log;
use crate::model::{APP, EXPIRY_ANNOTATION, Reader, kubeconfig_expiry};
use crate::user_rules::{self, OUTLINE};

/// Only what rules read of the nodeconfig daemon's log, since any other line could hold a credential.
pub fn redact_log(text: &str) -> String {
    Log::without_errors(text).to_text()
}

/// Only what is read of any container's log: of a controller's, its errors. Findings stay the same.
pub fn log_for_snapshot(query: &LogQuery, text: &str) -> String {
    read_log(query, text).to_text()
}

/// An item of a list as a snapshot may hold it. `None` if it is no object.
///
/// Nobody knows where a kind without a typed view has its credentials, so only what the graph keeps of it is left.
pub fn for_snapshot(kind: &GroupKind, api_version: &str, json: &str) -> Option<Value> {
    let mut fields: Map<String, Value> = serde_json::from_str(json).ok()?;
    if Reader::for_kind(kind).is_none() || *kind == APP {
        let (object, _) = Object::read(kind.clone(), api_version, json, None, &mut LabelPool::default()).ok()?;
        let mut kept = object.to_json();
        // An App's view is two counters, and its spec and status hold whole manifests.
        let status = fields.get("status").and_then(Value::as_object).into_iter().flatten();
        for (name, count) in status.filter(|(name, count)| name.starts_with("consecutive") && count.is_u64()) {
            kept["status"][name] = count.clone();
        }
        kept[OUTLINE] = json!(true);
        return Some(kept);
    }
    fields.insert("apiVersion".to_owned(), api_version.into());
    fields.insert("kind".to_owned(), json!(kind.kind));
    let mut object = Value::Object(fields);
    redact(&mut object);
    Some(object)
}

impl Registry {
    /// As [`for_snapshot`], but of a kind that users' rules read it keeps what they need.
    pub fn for_snapshot(&self, kind: &GroupKind, api_version: &str, json: &str) -> Option<Value> {
        if !self.kinds_read_whole().contains(kind) || Reader::for_kind(kind).is_some() && *kind != APP {
            return for_snapshot(kind, api_version, json);
        }
        let mut fields: Map<String, Value> = serde_json::from_str(json).ok()?;
        fields.extend([("apiVersion".to_owned(), json!(api_version)), ("kind".to_owned(), json!(kind.kind))]);
        let readers = || self.user_rules().filter(|rule| rule.selections().any(|selection| selection.kind == *kind));
        Some(user_rules::for_snapshot(Value::Object(fields), |key| readers().any(|rule| rule.mentions(key))))
    }
}

/// Takes the credentials out of any object. Rules find the same in it afterwards.
pub fn redact(object: &mut Value) {
    let holds_data = object["kind"] == "Secret" || object["kind"] == "ConfigMap";
    let expiry = object["data"]["value"].as_str().filter(|_| holds_data).and_then(kubeconfig_expiry);
    redact_object(object);
    if let (Some(expiry), Some(Value::Object(metadata))) = (expiry, object.get_mut("metadata")) {
        let annotations = metadata.entry("annotations").or_insert(Value::Null);
        if annotations.is_null() || annotations.is_object() {
            annotations[EXPIRY_ANNOTATION] = json!(expiry);
        }
    }
}
