//! The file of `--settings`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, bail};
use serde::Deserialize;
use serde_json::Value;
use unstick_cluster::decode;
use unstick_rules::{ClusterRef, Registry, Settings};

use super::files::read_file;
use crate::cli::standalone::{rule_files, terminal};

const MAX_MIB: u64 = 1;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SettingsFile {
    rules: Settings,
    /// By `namespace/name`, or by the context's name for the cluster that is reached directly.
    clusters: BTreeMap<String, Settings>,
}

impl SettingsFile {
    pub fn read(path: &Path, registry: &Registry) -> anyhow::Result<Self> {
        let bytes = read_file(path, MAX_MIB)?;
        let read = || {
            let file: Self = match decode::documents(&bytes)?.as_mut_slice() {
                [] => Self::default(),
                [document @ Value::Object(_)] => serde_json::from_value(without_nulls(document.take()))?,
                _ => bail!("the file must be one map, with rules and clusters"),
            };
            for id in file.clusters.values().chain([&file.rules]).flat_map(|settings| settings.0.keys()) {
                rule_files::find(registry, id)?;
            }
            Ok(file)
        };
        read().with_context(|| format!("cannot read the settings in {}", path.display()))
    }

    /// Switches these rules on and all others off. With none named, it changes nothing.
    pub fn limit_to(&mut self, ids: &[String], registry: &Registry) -> anyhow::Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        ids.iter().try_for_each(|id| rule_files::find(registry, id).map(drop))?;
        for rule in registry.rules() {
            let named = ids.iter().any(|id| id == rule.id());
            self.rules.0.entry(rule.id().to_owned()).or_default().enabled = Some(named);
            if !named {
                for settings in self.clusters.values_mut() {
                    settings.0.remove(rule.id());
                }
            }
        }
        Ok(())
    }

    pub fn of(&self, cluster: &ClusterRef) -> Settings {
        self.clusters.get(&cluster.to_string()).map_or_else(|| self.rules.clone(), |own| self.rules.overlaid(own))
    }

    /// The fleet's settings, with every rule on that any cluster has on.
    pub fn to_fetch(&self) -> Settings {
        let mut all = self.rules.clone();
        for (id, _) in self.clusters.values().flat_map(|own| &own.0).filter(|(_, own)| own.enabled == Some(true)) {
            all.0.entry(id.clone()).or_default().enabled = Some(true);
        }
        all
    }

    /// Only a warning, since one file may serve several management clusters.
    pub fn warn_of_unknown<'a>(&self, seen: impl Iterator<Item = &'a ClusterRef>) {
        let seen: BTreeSet<String> = seen.map(ClusterRef::to_string).collect();
        for name in self.clusters.keys().filter(|name| !seen.contains(*name)) {
            terminal::note(&format!("unstick: warning: the settings name {name}, which is no NAMESPACE/NAME here"));
        }
    }
}

/// A key whose entries are all commented out is null.
fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            let set = fields.into_iter().filter(|(_, value)| !value.is_null());
            set.map(|(key, value)| (key, without_nulls(value))).collect()
        }
        other => other,
    }
}
