//! What is known besides the manifests: classes, TKG's version and users' rules.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;
use unstick_graph::Listing;

use super::files::Manifest;
use super::placeholders::has_placeholder;
use crate::model::Class;
use crate::version::Version;
use crate::{Inventory, Kind, Registry};

/// What manifests do not say of the management cluster that they are for.
#[derive(Default)]
pub struct Surroundings {
    /// ClusterClasses that count for their name in any namespace.
    classes: Vec<Manifest>,
    tkg_version: Option<Version>,
    live: Option<Arc<Inventory>>,
    pub(super) user_rules: Option<(Registry, Timestamp)>,
}

impl Surroundings {
    /// Takes the ClusterClasses among these manifests. `None` if there is none.
    pub fn with_classes(mut self, manifests: Vec<Manifest>) -> Option<Self> {
        self.classes.extend(manifests.into_iter().filter(|manifest| manifest.is(Kind::ClusterClass)));
        (!self.classes.is_empty()).then_some(self)
    }

    /// `None` if it is no version.
    pub fn with_tkg_version(self, version: &str) -> Option<Self> {
        Some(Self { tkg_version: Some(Version::parse(version)?), ..self })
    }

    /// Takes the classes and TKG's version from what was seen on a management cluster.
    pub fn with_management_cluster(self, seen: Arc<Inventory>) -> Self {
        Self { live: Some(seen), ..self }
    }

    /// Runs the users' rules of a registry too, as of that time.
    pub fn with_rules(self, registry: &Registry, now: Timestamp) -> Self {
        Self { user_rules: registry.user_rules().next().map(|_| (registry.clone(), now)), ..self }
    }

    /// Those of that name, the ones that were given first. With no namespace, any will do.
    pub(super) fn classes_named(&self, namespace: Option<&str>, name: &str) -> Vec<Value> {
        let given = self.classes.iter().filter(|class| class.name() == name).map(|class| class.object.clone());
        let is_wanted =
            |class: &&Class| class.meta.name == name && namespace.is_none_or(|own| own == class.meta.namespace);
        let live = self.live.iter().filter_map(|seen| seen.views::<Class>().iter().find(is_wanted));
        given.chain(live.map(Class::with_variables)).collect()
    }

    pub(super) fn tkg_version(&self) -> Option<Version> {
        self.tkg_version.or(self.live.as_ref().and_then(|live| live.tkg_version))
    }

    /// `None` if that is not known.
    pub(super) fn has_class(&self, namespace: Option<&str>, name: &str) -> Option<bool> {
        let sees_all = self.live.as_ref().is_some_and(|seen| seen.sees(Listing::all(Kind::ClusterClass)));
        let is_there = !self.classes_named(namespace, name).is_empty();
        let is_definite = !has_placeholder(name) && !namespace.is_some_and(has_placeholder);
        (is_there || sees_all && is_definite).then_some(is_there)
    }
}
