//! The dashboard.

mod browser;
mod campaign;
mod clusters;
mod content;
mod fixes;
mod forms;
pub mod node;
mod outdated;
mod own_rules;
mod tour;
mod trails;
mod unsent;

use serde_json::{Value, json};

use crate::access::support::{Browser, add_user};
use crate::harness::{ADMIN_TOKEN, Reply, Server};

async fn signed_in_as(server: &Server, name: &str, role: &str) -> Browser {
    add_user(server, name, role, Value::Null).await;
    Browser::signed_in(server, name).await
}

/// A page's words, without tags, entities or line breaks.
fn words(html: &str) -> String {
    let text: String = html.split('<').map(|piece| piece.split_once('>').map_or(piece, |(_, text)| text)).collect();
    let entities = [("&#39;", "'"), ("&#34;", "\""), ("&#60;", "<"), ("&#62;", ">"), ("&#38;", "&")];
    let text = entities.iter().fold(text, |text, (entity, letter)| text.replace(entity, letter));
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_shows(page: &Reply, status: u16, text: &str) {
    let words = words(&page.text);
    assert!(
        page.status == status && words.contains(text),
        "wanted {status} with `{text}`, got {}: {words}",
        page.status
    );
}

/// A dump of Clusters that each have a leftover `worker.count`.
fn faulty_dump(namespace: &str, clusters: usize) -> String {
    let object = |kind: &str, name: String, spec: Value| {
        let metadata = json!({ "namespace": namespace, "name": name, "creationTimestamp": "2026-01-01T00:00:00Z" });
        json!({ "apiVersion": "cluster.x-k8s.io/v1beta1", "kind": kind, "metadata": metadata, "spec": spec })
    };
    let schema = json!({ "openAPIV3Schema": { "type": "object", "properties": { "machine": { "type": "object" } } } });
    let class =
        object("ClusterClass", "stock".into(), json!({ "variables": [{ "name": "worker", "schema": schema }] }));
    let variables = json!([{ "name": "worker", "value": { "count": 3 } }]);
    let spec = json!({ "topology": { "class": "stock", "version": "v1.28.7", "variables": variables } });
    let clusters = (0..clusters).map(|number| object("Cluster", format!("cell-{number:04}"), spec.clone()));
    json!({ "apiVersion": "v1", "kind": "List", "items": clusters.chain([class]).collect::<Value>() }).to_string()
}

async fn upload(server: &Server, name: &str, dump: String) -> Value {
    let request = server.request(reqwest::Method::POST, "/api/v1/snapshots").query(&[("name", name)]);
    let request = request.bearer_auth(ADMIN_TOKEN).header("content-type", "application/octet-stream");
    Reply::of(request.body(dump)).await.expect(201)
}
