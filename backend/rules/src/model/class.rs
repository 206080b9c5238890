//! A ClusterClass of either generation: with inline variables, or with schemas only in its status.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::wire::patchable;
use super::{Meta, Model, Source};
use crate::Kind;

#[derive(Debug)]
pub struct Class {
    pub meta: Meta,
    pub api_version: String,
    spec: BTreeMap<String, Arc<Value>>,
    discovered: Option<Arc<Value>>,
    pub lags: bool,
}

#[derive(Deserialize)]
struct Status {
    variables: Option<Box<RawValue>>,
}

impl Model for Class {
    fn read(source: &mut Source) -> serde_json::Result<Self> {
        let (spec, status): (BTreeMap<String, Box<RawValue>>, Status) = (source.spec()?, source.status()?);
        let parts = spec.iter().map(|(name, part)| Ok((name.clone(), source.shared.share(part)?)));
        Ok(Self {
            spec: parts.collect::<serde_json::Result<_>>()?,
            discovered: status.variables.as_deref().map(|variables| source.shared.share(variables)).transpose()?,
            api_version: source.api_version.to_owned(),
            lags: source.object.lags(),
            meta: source.meta(),
        })
    }
}

fn items(list: Option<&Value>) -> impl Iterator<Item = &Value> {
    list.and_then(Value::as_array).into_iter().flatten()
}

impl Class {
    /// The annotation with which a copy that pins kubelet args names the class that it was made from.
    pub const ORIGIN: &str = "unstick.io/origin";
    /// The annotation with which a class or a Cluster has TKG choose a release, among those that it selects.
    pub const RESOLVE_RELEASE: &str = "run.tanzu.vmware.com/resolve-tkr";

    pub fn origin(&self) -> Option<&str> {
        self.meta.annotation(Self::ORIGIN)
    }

    fn part(&self, name: &str) -> Option<&Value> {
        self.spec.get(name).map(Arc::as_ref)
    }

    pub fn spec(&self) -> Value {
        self.spec.iter().map(|(name, part)| (name.clone(), Value::clone(part))).collect()
    }

    pub fn object(&self) -> Value {
        patchable(&self.meta, &self.api_version, Kind::ClusterClass, self.spec())
    }

    /// The object with the variables of its status, which reads as the same class.
    pub fn with_variables(&self) -> Value {
        let mut object = self.object();
        object["status"]["variables"] = self.discovered.as_deref().cloned().unwrap_or_default();
        object
    }

    pub fn patches(&self) -> impl Iterator<Item = &Value> {
        items(self.part("patches"))
    }

    /// The only versions that its Clusters may have, the oldest first. None means any.
    pub fn kubernetes_versions(&self) -> impl Iterator<Item = &str> {
        items(self.part("kubernetesVersions")).filter_map(Value::as_str)
    }

    /// The runtime extension that plans the steps of its Clusters' upgrades.
    pub fn upgrade_planner(&self) -> Option<&str> {
        self.part("upgrade")?["external"]["generateUpgradePlanExtension"].as_str().filter(|name| !name.is_empty())
    }

    /// Whether Cluster API takes its Clusters through several minor versions in one upgrade.
    pub fn chains_upgrades(&self) -> bool {
        self.kubernetes_versions().next().is_some() || self.upgrade_planner().is_some()
    }

    /// Whether a runtime extension renders it.
    pub fn has_extension(&self) -> bool {
        self.patches().any(|patch| patch["external"].is_object())
    }

    /// Whether TKG's runtime extension renders it.
    pub fn is_rendered_by_tkg(&self) -> bool {
        self.has_extension() && self.meta.annotations.contains_key(Self::RESOLVE_RELEASE)
    }

    /// The ExtensionConfigs of its runtime extensions. A handler's name ends with that of its own.
    pub fn extension_configs(&self) -> BTreeSet<&str> {
        let handlers = self.patches().filter_map(|patch| patch["external"].as_object()).flat_map(|it| it.values());
        handlers.filter_map(|handler| Some(handler.as_str()?.split_once('.')?.1)).collect()
    }

    /// False until the controller has asked the class's extensions for their variables.
    pub fn knows_all_variables(&self) -> bool {
        self.discovered.is_some()
            || self.patches().all(|patch| patch["external"]["discoverVariablesExtension"].is_null())
    }

    /// Each variable's name and definition, which has `required` and `schema`. A name can have several.
    pub fn definitions(&self) -> impl Iterator<Item = (&str, &Value)> {
        fn name(variable: &Value) -> &str {
            variable["name"].as_str().unwrap_or_default()
        }
        let inline = items(self.part("variables")).map(|variable| (name(variable), variable));
        let discovered = items(self.discovered.as_deref()).flat_map(|variable| {
            // The status repeats the inline ones, and may be behind the spec.
            let external = items(variable.get("definitions")).filter(|definition| definition["from"] != "inline");
            external.map(move |definition| (name(variable), definition))
        });
        inline.chain(discovered)
    }

    /// The OpenAPI schema of a variable. `from` picks among conflicting definitions, and is mostly empty.
    pub fn schema(&self, variable: &str, from: &str) -> Option<&Value> {
        let is_from = |definition: &Value| from.is_empty() || definition["from"].as_str().unwrap_or("inline") == from;
        let (_, definition) = self.definitions().find(|(name, definition)| *name == variable && is_from(definition))?;
        Some(&definition["schema"]["openAPIV3Schema"])
    }

    /// `list` is `machineDeployments` or `machinePools`.
    pub fn has_worker_class(&self, list: &str, name: &str) -> bool {
        items(self.part("workers").and_then(|workers| workers.get(list))).any(|own| own["class"] == name)
    }

    /// The kind of the template of its `infrastructure` or its `controlPlane`.
    pub fn template_kind(&self, part: &str) -> Option<&str> {
        let part = self.part(part)?;
        part.get("templateRef").or(part.get("ref"))?["kind"].as_str()
    }

    /// The reference to the bootstrap template of a class of workers.
    pub fn bootstrap_template(&self, worker_class: &str) -> Option<&Value> {
        let worker =
            items(self.part("workers")?.get("machineDeployments")).find(|item| item["class"] == worker_class)?;
        worker.pointer("/bootstrap/templateRef").or_else(|| worker.pointer("/template/bootstrap/ref"))
    }
}
