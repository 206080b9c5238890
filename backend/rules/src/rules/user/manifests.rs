//! Users' rules on manifests as they lie in Git, with no cluster behind them.

use jiff::Timestamp;
use serde_json::Value;
use unstick_graph::GroupKind;

use super::check::{judge, with_objects};
use super::objects::{NoAnswer, cluster_of};
use crate::user_rules::{Meter, UserRule};
use crate::view::View;
use crate::{ClusterRef, Finding, Inventory, Kind, Registry};

/// What a user's rule has to say of one manifest.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Linted {
    /// The manifest's place among those that were given.
    pub index: usize,
    /// The rule's id.
    pub rule: String,
    /// Its finding, or why it could not check this manifest.
    pub outcome: Result<Finding, String>,
    /// Whether the rule could not check it because it failed, and not because it needs more than manifests.
    pub has_failed: bool,
}

enum Unchecked {
    NeedsMore(&'static str),
    Failed(String),
}

impl Registry {
    /// Runs users' rules on manifests, whatever side they would be applied to. One that passes gives no entry.
    ///
    /// Grace periods do not count, and no finding has a fix: the place to mend a manifest is its file.
    pub fn lint(&self, manifests: &[Value], now: Timestamp) -> Vec<Linted> {
        if self.user_rules().next().is_none() {
            return Vec::new();
        }
        let mut all = Inventory::unlabelled_dump().read_for(self);
        manifests.iter().for_each(|manifest| drop(add(&mut all, manifest)));
        let mut linted = Vec::new();
        for (index, manifest) in manifests.iter().enumerate() {
            for rule in self.user_rules().filter(|rule| rule.subjects.kind == kind_of(manifest)) {
                let outcome = self.lint_one(rule, manifest, &all, now).transpose();
                let Some(outcome) = outcome else { continue };
                let has_failed = matches!(outcome, Err(Unchecked::Failed(_)));
                let outcome = outcome.map_err(|why| match why {
                    Unchecked::NeedsMore(reason) => reason.to_owned(),
                    Unchecked::Failed(reason) => reason,
                });
                linted.push(Linted { index, rule: rule.id.clone(), outcome, has_failed });
            }
        }
        linted
    }

    fn lint_one(
        &self,
        rule: &UserRule,
        manifest: &Value,
        all: &Inventory,
        now: Timestamp,
    ) -> Result<Option<Finding>, Unchecked> {
        // Overlays hold several manifests of one name, so each is read by itself.
        let mut alone = Inventory::unlabelled_dump().read_for(self);
        add(&mut alone, manifest).map_err(Unchecked::Failed)?;
        let object = alone.graph().all(&rule.subjects.kind).next();
        let Some(object) = object.filter(|it| rule.subjects.includes_namespace(&it.meta.namespace)) else {
            return Ok(None);
        };
        if rule.needs_live_state() {
            return Err(Unchecked::NeedsMore("it reads state that only a live object has"));
        }
        let cluster = cluster_of(all, object).map(|cluster| &cluster.meta);
        if cluster.is_none() && (rule.spans_sides() || rule.when_reads_cluster()) {
            return Err(Unchecked::NeedsMore("it reads the object's Cluster, which is not among the manifests"));
        }
        let reference = ClusterRef {
            namespace: cluster.map(|meta| meta.namespace.clone()),
            name: cluster.unwrap_or(&object.meta).name.clone(),
        };
        let is_alone = object.kind == Kind::Cluster.open() && rule.relations.is_empty();
        let view = View::new(&reference, if is_alone { &alone } else { all }, all);
        match with_objects(&view, now, |objects| judge(objects, rule, object, &Meter::default())) {
            (Some(fault), _) => {
                let is_silenced = fault.silences.iter().any(|entry| entry == "*" || *entry == rule.id);
                let silenced_by = is_silenced.then(|| fault.subject.clone());
                Ok(Some(Finding { silenced_by, ..fault.advised(&rule.id, rule.severity, &view) }))
            }
            (None, Some(NoAnswer::Unseen(_))) => {
                Err(Unchecked::NeedsMore("it reads objects that are not among the manifests"))
            }
            (None, Some(NoAnswer::Failed(reason))) => Err(Unchecked::Failed(reason)),
            (None, None) => Ok(None),
        }
    }
}

fn kind_of(manifest: &Value) -> GroupKind {
    GroupKind::of(manifest["apiVersion"].as_str().unwrap_or_default(), manifest["kind"].as_str().unwrap_or_default())
}

fn add(inventory: &mut Inventory, manifest: &Value) -> Result<(), String> {
    let api_version = manifest["apiVersion"].as_str().unwrap_or_default();
    inventory.add(&kind_of(manifest), api_version, &manifest.to_string()).map_err(|error| error.to_string())
}
