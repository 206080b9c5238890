//! A leased API server, as a test sees it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use http::Method;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::infra::audit::{self, Call};
use crate::infra::etcd::{self, Transaction};
use crate::infra::lease::{Lease, Role};
use crate::infra::process::scratch_file;
use crate::infra::store::Store;
use crate::infra::{crds, pki};
use crate::objects::{Json, parse_yaml, stamp};
use crate::standins::logs;
use crate::{Version, kinds};

/// An API server that no other test uses until the last clone is dropped.
///
/// Objects are named by kind, namespace and name. The namespace is empty for a Node, or to list all namespaces.
#[derive(Clone)]
pub struct Server {
    pub(crate) lease: Arc<Lease>,
}

/// An API server's answer other than success.
#[derive(Debug)]
pub struct Refusal {
    pub status: u16,
    pub message: String,
}

impl Server {
    /// A Kubernetes cluster with no Cluster API and no nodes.
    pub async fn plain() -> Self {
        Self::lease(Role::Workload).await
    }

    pub(crate) async fn lease(role: Role) -> Self {
        Self { lease: Arc::new(Lease::take(role).await) }
    }

    pub(crate) fn store(&self) -> &Store {
        &self.lease.store
    }

    pub(crate) fn kubelet_port(&self) -> u16 {
        self.lease.server.api.callbacks.port
    }

    /// The version of Cluster API that it serves, if it is a management cluster.
    pub fn version(&self) -> Version {
        match self.lease.server.role {
            Role::Management { version, .. } => version,
            Role::Workload => Version::V1beta1,
        }
    }

    pub fn port(&self) -> u16 {
        self.lease.server.api.port
    }

    pub fn url(&self) -> String {
        pki::url(self.port())
    }

    /// The UID of its `kube-system` namespace, new for each lease.
    pub fn identity(&self) -> &str {
        &self.lease.identity
    }

    /// An admin's kubeconfig, with a client certificate.
    pub fn kubeconfig(&self) -> String {
        pki::admin_kubeconfig("lab", self.port())
    }

    /// The same in a file that lasts as long as the process.
    pub fn kubeconfig_file(&self) -> PathBuf {
        scratch_file(&self.kubeconfig())
    }

    /// A kubeconfig with a token of this ServiceAccount, which is made if it is missing. RBAC decides what it may do.
    pub async fn service_account_kubeconfig(&self, namespace: &str, name: &str) -> String {
        let metadata = json!({ "namespace": namespace, "name": name });
        self.apply(json!({ "apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata })).await;
        let path = self.path("ServiceAccount", namespace, name) + "/token";
        let reply = self.request("POST", &path, Some(&json!({ "spec": { "expirationSeconds": 86400 } }))).await;
        pki::token_kubeconfig(name, self.port(), accepted(&path, reply).text("/status/token"))
    }

    /// A kubeconfig that may do anything in one namespace and nothing outside it, as a Supervisor's tenant has.
    pub async fn tenant_kubeconfig(&self, namespace: &str) -> String {
        let group = "rbac.authorization.k8s.io";
        let kubeconfig = self.service_account_kubeconfig(namespace, "tenant").await;
        self.apply(json!({
            "apiVersion": format!("{group}/v1"), "kind": "RoleBinding", "metadata": { "namespace": namespace, "name": "tenant" },
            "roleRef": { "apiGroup": group, "kind": "ClusterRole", "name": "cluster-admin" },
            "subjects": [{ "kind": "ServiceAccount", "namespace": namespace, "name": "tenant" }],
        }))
        .await;
        let review = json!({ "spec": {
            "user": format!("system:serviceaccount:{namespace}:tenant"),
            "resourceAttributes": { "namespace": namespace, "verb": "list", "resource": "secrets" },
        } });
        crate::eventually("the tenant's role", || async {
            let reply = self.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", Some(&review)).await;
            reply.ok().filter(|reply| reply["status"]["allowed"] == true)
        })
        .await;
        kubeconfig
    }

    /// The path of an object, or with an empty name of a list.
    pub fn path(&self, kind: &str, namespace: &str, name: &str) -> String {
        kinds::api_path(&kinds::api_version(kind, self.version()), kind, namespace, name)
    }

    /// Any request, as the lab. A PATCH is a JSON patch if its body is an array, and else a merge patch.
    pub async fn request(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Value, Refusal> {
        let content_type = match body {
            Some(Value::Array(_)) if method == "PATCH" => "application/json-patch+json",
            _ if method == "PATCH" => "application/merge-patch+json",
            _ => "application/json",
        };
        self.send(method.parse().expect("an HTTP method"), path, body.map(|body| (content_type, body))).await
    }

    async fn send(&self, method: Method, path: &str, body: Option<(&str, &Value)>) -> Result<Value, Refusal> {
        let reply = self.lease.server.api.send(method, path, body).await.expect("the API server answers");
        let text = String::from_utf8_lossy(reply.body());
        let value: Value = serde_json::from_str(&text).unwrap_or_else(|_| text.into());
        if reply.status().is_success() {
            return Ok(value);
        }
        let message = value.as_str().unwrap_or(value.text("/message")).to_owned();
        Err(Refusal { status: reply.status().as_u16(), message })
    }

    pub async fn find(&self, kind: &str, namespace: &str, name: &str) -> Option<Value> {
        match self.request("GET", &self.path(kind, namespace, name), None).await {
            Err(Refusal { status: 404, .. }) => None,
            reply => Some(accepted(name, reply)),
        }
    }

    pub async fn get(&self, kind: &str, namespace: &str, name: &str) -> Value {
        self.find(kind, namespace, name).await.unwrap_or_else(|| panic!("there is no {kind} {namespace}/{name}"))
    }

    pub async fn list(&self, kind: &str, namespace: &str) -> Vec<Value> {
        self.select(kind, namespace, "").await
    }

    /// The objects that match a label selector.
    pub async fn select(&self, kind: &str, namespace: &str, labels: &str) -> Vec<Value> {
        let path = format!("{}?labelSelector={labels}", self.path(kind, namespace, ""));
        let list = accepted(&path, self.request("GET", &path, None).await);
        let mut items = list.items("/items").to_vec();
        for item in &mut items {
            item.set("/kind", kind);
            item.set("/apiVersion", list.text("/apiVersion"));
        }
        items
    }

    /// A JSON patch if `patch` is an array, and else a merge patch.
    pub async fn try_patch(&self, kind: &str, namespace: &str, name: &str, patch: Value) -> Result<Value, Refusal> {
        self.request("PATCH", &self.path(kind, namespace, name), Some(&patch)).await
    }

    pub async fn patch(&self, kind: &str, namespace: &str, name: &str, patch: Value) -> Value {
        accepted(name, self.try_patch(kind, namespace, name, patch).await)
    }

    /// Server-side apply of any kind. It makes the namespace if need be.
    pub async fn try_apply(&self, mut object: Value) -> Result<Value, Refusal> {
        let namespace = object.namespace();
        if !namespace.is_empty() {
            self.ensure_namespace(namespace).await;
        }
        let path = kinds::api_path(object.text("/apiVersion"), object.text("/kind"), namespace, object.name());
        for field in ["managedFields", "resourceVersion", "uid"] {
            object.unset("/metadata", field);
        }
        let body = Some(("application/apply-patch+yaml", &object));
        self.send(Method::PATCH, &format!("{path}?fieldManager=test&force=true"), body).await
    }

    pub async fn apply(&self, object: Value) -> Value {
        let name = object.name().to_owned();
        accepted(&name, self.try_apply(object).await)
    }

    /// Applies each document. One of a namespaced kind must name its namespace.
    pub async fn apply_yaml(&self, manifests: &str) {
        for object in parse_yaml(manifests) {
            self.apply(object).await;
        }
    }

    pub async fn delete(&self, kind: &str, namespace: &str, name: &str) {
        accepted(name, self.request("DELETE", &self.path(kind, namespace, name), None).await);
    }

    pub(crate) async fn ensure_namespace(&self, name: &str) {
        if self.find("Namespace", "", name).await.is_none() {
            self.store().put(&[crate::objects::namespace(name, Timestamp::now())]).await;
        }
    }

    /// Writes an object straight to etcd, status and times included. Nothing validates it.
    pub async fn put(&self, mut object: Value) {
        if !object.namespace().is_empty() {
            self.ensure_namespace(object.namespace()).await;
        }
        object.unset("/metadata", "resourceVersion");
        let mut complete =
            json!({ "metadata": { "uid": uuid::Uuid::new_v4(), "creationTimestamp": stamp(Timestamp::now()) } });
        json_patch::merge(&mut complete, &object);
        self.store().put(&[complete]).await;
    }

    /// Changes an object straight in etcd: any field, status too, and past the webhook.
    pub async fn edit(&self, kind: &str, namespace: &str, name: &str, change: impl Fn(&mut Value)) {
        loop {
            let loaded = self.store().load(&[kind]).await;
            let mut objects = loaded.objects.clone();
            let object = objects.get(kind, namespace, name).cloned();
            let mut object = object.unwrap_or_else(|| panic!("there is no {kind} {namespace}/{name}"));
            change(&mut object);
            objects.save(object);
            let mut transaction = Transaction::default();
            loaded.stage(&objects, &mut transaction);
            if transaction.commit().await {
                return;
            }
        }
    }

    /// Makes every earlier resourceVersion "410 Gone", on all servers of this process, since they share an etcd.
    pub async fn compact_history(&self) {
        etcd::compact().await;
    }

    /// Moves every time in an object into the past.
    pub async fn backdate(&self, kind: &str, namespace: &str, name: &str, by: Duration) {
        self.edit(kind, namespace, name, |object| shift_times(object, by)).await;
    }

    /// Sets what `kubectl logs` gives for a pod.
    pub async fn set_log(&self, namespace: &str, pod: &str, log: &str) {
        self.edit("Pod", namespace, pod, |pod| pod.annotate(logs::CONTENT, log)).await;
    }

    /// Serves PackageInstall and ClusterBootstrap as well. The next test then needs a new server, so use it sparingly.
    pub async fn install_carvel(&self) {
        let crds = ["PackageInstall", "ClusterBootstrap"].map(|kind| crds::open(kind, self.version()));
        crds::install(&self.lease.server.api, &crds).await;
    }

    /// Every request of this lease that came with a kubeconfig, in order. The lab's own are left out.
    pub fn calls(&self) -> Vec<Call> {
        audit::read(&self.lease.server.api.audit_log, self.lease.audit_offset)
    }

    /// Those that changed something: no dry runs, and nothing that was refused.
    pub fn writes(&self) -> Vec<Call> {
        self.calls().into_iter().filter(|call| call.is_write() && call.status < 300).collect()
    }
}

fn accepted(what: &str, reply: Result<Value, Refusal>) -> Value {
    reply.unwrap_or_else(|refusal| panic!("{what}: {} {}", refusal.status, refusal.message))
}

fn shift_times(value: &mut Value, by: Duration) {
    match value {
        Value::String(text) => {
            if let Ok(time) = text.parse::<Timestamp>() {
                *text = stamp(time - by);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| shift_times(item, by)),
        Value::Object(fields) => fields.values_mut().for_each(|field| shift_times(field, by)),
        _ => {}
    }
}
