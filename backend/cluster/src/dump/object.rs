//! One object of a dump, on its way into an inventory.

use serde_json::Value;
use unstick_rules::Kind;

pub(super) struct Object {
    /// A mapping.
    pub fields: Value,
    /// If so, fields are missing.
    pub is_too_large: bool,
}

/// What an object says that it is. A part that it does not say is empty.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Type {
    pub api_version: String,
    pub kind: String,
}

impl Type {
    pub fn of(fields: &Value) -> Self {
        let text = |field: &str| fields[field].as_str().unwrap_or_default().to_owned();
        Self { api_version: text("apiVersion"), kind: text("kind") }
    }

    /// `None` for a kind that has several versions.
    pub fn of_kind(kind: Kind) -> Option<Self> {
        let info = kind.info();
        let [version] = info.versions else { return None };
        let api_version = format!("{}/{version}", info.group).trim_start_matches('/').to_owned();
        Some(Self { api_version, kind: info.kind.to_owned() })
    }

    /// `None` if it is not that of a list.
    pub fn of_items(&self) -> Option<Self> {
        Some(Self { api_version: self.api_version.clone(), kind: self.kind.strip_suffix("List")?.to_owned() })
    }
}

impl Object {
    fn says(&self, field: &str) -> bool {
        self.fields[field].as_str().is_some_and(|text| !text.is_empty())
    }

    pub fn is_typed(&self) -> bool {
        self.says("apiVersion") && self.says("kind")
    }

    /// The items of a typed list do not say what they are.
    pub fn inherit(&mut self, of_list: &Type) {
        for (field, given) in [("apiVersion", &of_list.api_version), ("kind", &of_list.kind)] {
            if !of_list.kind.is_empty() && !self.says(field) {
                self.fields[field] = given.as_str().into();
            }
        }
    }

    /// Takes out the pause that `clusterctl move --to-directory` sets while it writes an object to this file.
    pub fn undo_pause_of_move(&mut self, file_name: &str) {
        let (holder, pause) = match self.fields["kind"].as_str() {
            Some("Cluster") => ("/spec", "paused"),
            Some("ClusterClass") => ("/metadata/annotations", "cluster.x-k8s.io/paused"),
            _ => return,
        };
        let text = |path: &str| self.fields.pointer(path).and_then(Value::as_str).unwrap_or_default();
        if file_name != format!("{}_{}_{}.yaml", text("/kind"), text("/metadata/namespace"), text("/metadata/name")) {
            return;
        }
        // The pause is a new generation, which the controller may not have seen by then.
        for (holder, field) in [(holder, pause), ("/status", "observedGeneration")] {
            self.fields.pointer_mut(holder).and_then(Value::as_object_mut).and_then(|fields| fields.remove(field));
        }
    }
}
