//! Which APIs a server has, asked only when it matters and then remembered for one scan.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use tokio::sync::{Mutex, OnceCell};
use unstick_rules::graph::GroupKind;
use unstick_rules::{Kind, ObjectRef};

use super::{Call, Connection, Target};
use crate::error::Cause;

#[derive(Deserialize)]
struct Groups {
    groups: Vec<Group>,
}

#[derive(Deserialize)]
struct Group {
    name: String,
    versions: Vec<Version>,
}

#[derive(Deserialize)]
struct Version {
    version: String,
}

#[derive(Deserialize)]
struct Resources {
    resources: Vec<Resource>,
}

#[derive(Clone, Deserialize)]
pub(crate) struct Resource {
    /// Its plural.
    pub name: String,
    pub kind: String,
    #[serde(default)]
    pub namespaced: bool,
    #[serde(default)]
    verbs: Vec<String>,
    #[serde(skip)]
    pub api_version: String,
}

/// A failure is remembered too, so that all who wait for a silent server share one deadline.
type Answer<T> = OnceCell<Result<T, Cause>>;
type ServedResources = Arc<[Resource]>;

#[derive(Default)]
pub(crate) struct Discovery {
    groups: Answer<Vec<Group>>,
    /// By API version.
    resources: Mutex<BTreeMap<String, Arc<Answer<ServedResources>>>>,
}

impl Discovery {
    /// Kubernetes' own groups are on every server.
    pub fn is_built_in(group: &str) -> bool {
        !group.contains('.') || group.ends_with(".k8s.io")
    }

    /// None at all if the server does not have the group.
    pub async fn versions(&self, connection: &Connection, group: &str) -> Result<Vec<&str>, Cause> {
        let fetch = || async { connection.json(&Call::get(Target::at(&["apis"]))).await.map(|all: Groups| all.groups) };
        let groups = self.groups.get_or_init(fetch).await.as_ref().map_err(Clone::clone)?;
        let versions = groups.iter().filter(|served| served.name == group).flat_map(|served| &served.versions);
        Ok(versions.map(|served| served.version.as_str()).collect())
    }

    /// Providers share groups, so a group's presence does not show a kind's.
    pub async fn versions_with(&self, connection: &Connection, group: &str, plural: &str) -> Result<Vec<&str>, Cause> {
        let mut versions = Vec::new();
        for version in self.versions(connection, group).await? {
            let resources = self.resources(connection, format!("{group}/{version}")).await?;
            versions.extend(resources.iter().any(|resource| resource.name == plural).then_some(version));
        }
        Ok(versions)
    }

    /// What can be listed in a group. A kind that has several versions comes first in the one that the server prefers.
    pub async fn listable(&self, connection: &Connection, group: &str) -> Result<Vec<Resource>, Cause> {
        let api_versions = match group {
            "" => vec!["v1".to_owned()],
            _ => self.versions(connection, group).await?.iter().map(|version| format!("{group}/{version}")).collect(),
        };
        let mut all = Vec::new();
        for api_version in api_versions {
            let resources = self.resources(connection, api_version.clone()).await?;
            let listable = resources.iter().filter(|resource| resource.verbs.iter().any(|verb| verb == "list"));
            all.extend(listable.map(|resource| Resource { api_version: api_version.clone(), ..resource.clone() }));
        }
        Ok(all)
    }

    /// `None` if the server has no such kind.
    pub async fn resource(&self, connection: &Connection, kind: &GroupKind) -> Result<Option<Resource>, Cause> {
        Ok(self.listable(connection, &kind.group).await?.into_iter().find(|resource| resource.kind == kind.kind))
    }

    async fn resources(&self, connection: &Connection, api_version: String) -> Result<Arc<[Resource]>, Cause> {
        let answer = self.resources.lock().await.entry(api_version.clone()).or_default().clone();
        answer.get_or_init(|| async { connection.resources(&api_version).await.map(Arc::from) }).await.clone()
    }
}

impl Connection {
    async fn resources(&self, api_version: &str) -> Result<Vec<Resource>, Cause> {
        self.json(&Call::get(Target::api(api_version))).await.map(|all: Resources| all.resources)
    }

    pub(crate) async fn collection_of(&self, object: &ObjectRef) -> Result<Target, Cause> {
        let ObjectRef { api_version, kind, namespace, .. } = object;
        let plural = match Kind::of(api_version, kind) {
            Some(known) => known.info().plural.to_owned(),
            None => {
                let resources = self.resources(api_version).await?;
                let found = resources.into_iter().find(|it| it.kind == *kind && !it.name.contains('/'));
                found.ok_or_else(|| Cause::Unusable(format!("the server has no {kind} in {api_version}")))?.name
            }
        };
        Ok(Target::collection(api_version, namespace.as_deref(), &plural))
    }
}
