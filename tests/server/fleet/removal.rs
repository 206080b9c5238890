//! A cluster that is removed and added again is the same cluster.

use reqwest::Method;
use serde_json::{Value, json};
use unstick_lab::{ClosedPort, ClusterSpec, Fault, FaultyProxy, Lab, Trouble, Version, When};

use super::{COUNT, cluster_named, dump, history, upload};
use crate::access::support::{add_token, column};
use crate::harness::{Server, id};

async fn seen_by(server: &Server, token: &str) -> Vec<String> {
    let page = server.call(token, Method::GET, "/clusters", Value::Null).await.expect(200);
    column(page["items"].as_array().unwrap(), "name")
}

#[tokio::test]
async fn it_keeps_its_id_its_settings_and_its_place_in_limits() {
    let (lab, server) = (Lab::start(Version::V1beta1).await, Server::start().await);
    lab.create(ClusterSpec::new("retail", "shop").fault(Fault::WorkerCount).unreachable()).await;
    let site = server.register("site", &lab.kubeconfig()).await;
    let (shop, finding) = (id(&cluster_named(&server, "shop").await), id(&server.finding(COUNT).await));
    let shop_path = format!("/clusters/{shop}");
    server
        .patch(&shop_path, json!({ "readOnly": true, "schedule": "1d", "labels": { "wave": "1" } }))
        .await
        .expect(200);
    let limited = add_token(&server, "viewer", json!([shop])).await;

    server.delete(&format!("/clusters/{site}")).await.expect(204);
    assert!(seen_by(&server, &limited).await.is_empty());
    let removed = server.items("/clusters?removed=true").await;
    assert_eq!(
        (column(&removed, "name"), column(&removed, "health")),
        (vec!["shop".into(), "site".into()], vec!["stale".into(); 2])
    );
    server.get(&shop_path).await.refused(404, "it was removed");
    assert!(server.get(&format!("{shop_path}?includeRemoved=true")).await.expect(200)["removedAt"].is_string());
    assert_eq!(column(&server.items(&format!("/findings?archived=true&rule={COUNT}")).await, "id"), [&*finding]);

    assert_eq!(server.register("another name", &lab.kubeconfig()).await, site);
    assert_eq!(seen_by(&server, &limited).await, ["shop"]);
    let again = server.get(&shop_path).await.expect(200);
    assert_eq!((&again["readOnly"], &again["labels"]["wave"]), (&json!(true), &json!("1")));
    assert!(again["nextScanAt"].is_string(), "its own schedule runs again: {again}");
    assert_eq!(history(&server, &finding).await, ["finding.opened", "finding.archived", "finding.reopened"]);
    assert!(server.items("/clusters?removed=true").await.is_empty());
}

#[tokio::test]
async fn routes_and_limits_follow_one_that_was_down_when_it_was_added_again() {
    let (lab, server) = (Lab::start(Version::V1beta1).await, Server::start().await);
    lab.create(ClusterSpec::new("retail", "shop").unreachable()).await;
    let before = server.register("site", &lab.kubeconfig()).await;
    let shop = id(&cluster_named(&server, "shop").await);
    let limited = add_token(&server, "viewer", json!([before])).await;
    let nowhere = ClosedPort::reserve();
    let url = format!("http://127.0.0.1:{}/hook", nowhere.port());
    let chat = json!({ "name": "chat", "kind": "slack", "paused": true, "config": { "url": url }, "routes": [{ "clusters": [before] }] });
    server.post("/destinations", chat).await.expect(201);
    server.delete(&format!("/clusters/{before}")).await.expect(204);

    let proxy = FaultyProxy::before(&lab);
    proxy.on(When::any().always(), Trouble::DropRequest);
    let after = server.register("moved", &proxy.kubeconfig()).await;
    assert_ne!(after, before);
    proxy.behave();
    server.scan(&after).await;

    assert_eq!(seen_by(&server, &limited).await, ["moved", "shop"]);
    assert_eq!(server.items("/destinations").await[0]["routes"][0]["clusters"], json!([after]));
    assert_eq!(id(&cluster_named(&server, "shop").await), shop);
    assert_eq!(id(&server.get(&format!("/clusters/{before}")).await.expect(200)), after);
}

#[tokio::test]
async fn an_uploaded_site_comes_back_under_its_name() {
    let server = Server::start().await;
    let site = upload(&server, "site", dump(&[], &["shop"])).await.expect(201)["clusterId"].clone();
    let finding = server.finding(COUNT).await;
    server.delete(&format!("/clusters/{}", site.as_str().unwrap())).await.expect(204);
    assert_eq!(upload(&server, "site", dump(&[], &["shop"])).await.expect(201)["clusterId"], site);
    assert_eq!(server.finding(COUNT).await["id"], finding["id"]);
}
