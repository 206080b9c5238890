//! Which of the permissions that the rules declare a connection lacks.

use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use serde_json::{Value, json};
use unstick_rules::{Kind, Permission, Side};

use crate::connection::{Call, Connection, Discovery, JSON, Target};
use crate::error::{Cause, ClusterError};

const REVIEWS_AT_ONCE: usize = 4;

/// What reading the workload clusters' kubeconfigs takes. RBAC cannot narrow it to those Secrets.
pub fn secret_permission() -> Permission {
    Permission {
        group: Kind::Secret.info().group.to_owned(),
        resource: Kind::Secret.info().plural.to_owned(),
        verbs: vec!["get".to_owned(), "list".to_owned()],
        namespace: None,
        rules: Vec::new(),
    }
}

impl Connection {
    /// Each with the verbs that are denied. Secrets are left out, and so are products that the cluster does not have.
    pub async fn missing_permissions(&self, side: Side, with_fixes: bool) -> Result<Vec<Permission>, ClusterError> {
        self.missing_among(unstick_rules::permissions(side, with_fixes)).await
    }

    /// The same for a scan that is confined to one namespace of a management cluster.
    pub async fn missing_permissions_in(
        &self,
        namespace: &str,
        with_fixes: bool,
    ) -> Result<Vec<Permission>, ClusterError> {
        let is_of_clusters =
            |it: &Permission| ["cluster.x-k8s.io", "vmware.com"].iter().any(|domain| it.group.ends_with(domain));
        let needed = unstick_rules::permissions(Side::Management, with_fixes).into_iter();
        let needed = needed.filter(|permission| is_of_clusters(permission) || permission.resource == "events");
        self.missing_among(needed.map(|it| Permission { namespace: Some(namespace.to_owned()), ..it }).collect()).await
    }

    /// The same for any permissions, such as those of a registry with users' rules.
    pub async fn missing_among(&self, needed: Vec<Permission>) -> Result<Vec<Permission>, ClusterError> {
        let (discovery, needed) = (Discovery::default(), stream::iter(needed));
        let reviews = needed.map(|permission| self.denied(permission, &discovery)).buffered(REVIEWS_AT_ONCE);
        let missing: Result<Vec<_>, _> = reviews.try_collect().await;
        let missing = missing.map_err(|cause| cause.during(format!("review the permissions at {}", self.server())))?;
        Ok(missing.into_iter().flatten().collect())
    }

    async fn denied(&self, permission: Permission, discovery: &Discovery) -> Result<Option<Permission>, Cause> {
        let Permission { group, namespace, .. } = &permission;
        let (resource, subresource) = permission.resource.split_once('/').unwrap_or((&permission.resource, ""));
        let mut verbs = Vec::new();
        for verb in &permission.verbs {
            let review = json!({
                "apiVersion": "authorization.k8s.io/v1",
                "kind": "SelfSubjectAccessReview",
                "spec": { "resourceAttributes": {
                    "group": group, "resource": resource, "subresource": subresource, "verb": verb, "namespace": namespace,
                    // A namespace is authorized as an object within itself.
                    "name": namespace.as_ref().filter(|_| resource == "namespaces"),
                } },
            });
            let target = Target::collection("authorization.k8s.io/v1", None, "selfsubjectaccessreviews");
            let reviewed: Value = self.json(&Call::write(Method::POST, target, JSON, review)).await?;
            if reviewed["status"]["allowed"] != true {
                verbs.push(verb.clone());
            }
        }
        let matters = !verbs.is_empty()
            && (Discovery::is_built_in(group) || !discovery.versions_with(self, group, resource).await?.is_empty());
        Ok(matters.then_some(Permission { verbs, ..permission }))
    }
}
