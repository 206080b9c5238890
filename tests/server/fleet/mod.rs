//! Clusters, scans, findings and silences.

mod campaigns;
pub mod credentials;
mod evaluation;
mod findings;
pub mod groups;
mod identity;
mod registry;
mod removal;
mod schedules;
mod silences;
mod sizes;
mod uploads;
mod watch;

use serde_json::{Value, json};

use crate::harness::{ADMIN_TOKEN, Reply, Server};

pub const COUNT: &str = "legacy-worker-count";
const LABELS: &str = "pool-labels-not-on-nodes";
const STALL: &str = "nodeconfig-stall";

/// The one cluster of this name.
async fn cluster_named(server: &Server, name: &str) -> Value {
    let mut clusters = server.items("/clusters").await;
    clusters.retain(|cluster| cluster["name"] == name);
    assert_eq!(clusters.len(), 1, "clusters named {name}: {clusters:?}");
    clusters.remove(0)
}

/// The types of a finding's events, oldest first.
async fn history(server: &Server, finding: &str) -> Vec<String> {
    let events = server.items(&format!("/findings/{finding}/events")).await;
    events.iter().rev().map(|event| event["type"].as_str().unwrap().to_owned()).collect()
}

/// A dump with one Cluster for each name. Those in `faulty` carry `worker.count`, which their class does not declare.
pub fn dump(healthy: &[&str], faulty: &[&str]) -> String {
    let class = json!({
        "apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "ClusterClass",
        "metadata": { "namespace": "retail", "name": "standard", "creationTimestamp": "2026-01-01T00:00:00Z" },
        "spec": { "variables": [{ "name": "worker", "schema": { "openAPIV3Schema": {
            "type": "object", "properties": { "size": { "type": "string" } } } } }] },
    });
    let cluster = |name: &&str, worker: Value| {
        json!({
            "apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "Cluster",
            "metadata": { "namespace": "retail", "name": name, "creationTimestamp": "2026-01-01T00:00:00Z" },
            "spec": { "topology": { "class": "standard", "version": "v1.28.7",
                "variables": [{ "name": "worker", "value": worker }] } },
        })
    };
    let healthy = healthy.iter().map(|name| cluster(name, json!({ "size": "s" })));
    let faulty = faulty.iter().map(|name| cluster(name, json!({ "size": "s", "count": 3 })));
    let items: Vec<_> = healthy.chain(faulty).chain([class]).collect();
    json!({ "apiVersion": "v1", "kind": "List", "items": items }).to_string()
}

pub async fn upload(server: &Server, name: &str, file: impl Into<reqwest::Body>) -> Reply {
    let request = server.request(reqwest::Method::POST, "/api/v1/snapshots").query(&[("name", name)]);
    Reply::of(request.bearer_auth(ADMIN_TOKEN).body(file)).await
}
