//! Built-in rules and users' rules share one set of ids.

use std::sync::Arc;

use super::catalog;
use crate::user_rules::{RuleError, compile};
use crate::{Pack, Registry, Rule, RuleInfo, Settings, UnknownRules};

/// The ids of what Unstick reports with no rule of the catalog: a cluster out of sight, and a preflight's reasons.
const RESERVED_IDS: &[&str] = &[
    "cluster-out-of-sight",
    "class-incompatible",
    "cluster-deleting",
    "control-plane-unstable",
    "kubelet-skew",
    "minor-version-skipped",
    "reference-to-nothing",
    "upgrade-held",
    "upgrade-unfinished",
    "value-removed-in-target",
    "variables-refused",
    "version-not-offered",
];

impl Pack {
    /// Compiles the YAML documents of `text`. `name` is what errors and pages call it.
    pub fn compile(name: &str, text: &str) -> Result<Self, RuleError> {
        let is_built_in = |id: &str| RuleInfo::find(id).is_some() || RESERVED_IDS.contains(&id);
        Ok(Self(compile(name, text, is_built_in)?.into_iter().map(Arc::new).collect()))
    }
}

impl Registry {
    /// The built-in rules, then users'.
    pub fn rules(&self) -> impl Iterator<Item = Rule<'_>> {
        catalog().iter().map(Rule::BuiltIn).chain(self.user_rules().map(Rule::User))
    }

    /// The id of every rule.
    pub fn ids(&self) -> Vec<String> {
        self.rules().map(|rule| rule.id().to_owned()).collect()
    }

    /// The rule of that id.
    pub fn find(&self, id: &str) -> Option<Rule<'_>> {
        self.rules().find(|rule| rule.id() == id)
    }

    /// Refuses settings that name a rule which is not here.
    pub fn validate(&self, settings: &Settings) -> Result<(), UnknownRules> {
        let unknown: Vec<String> = settings.0.keys().filter(|id| self.find(id).is_none()).cloned().collect();
        if unknown.is_empty() { Ok(()) } else { Err(UnknownRules(unknown)) }
    }
}
