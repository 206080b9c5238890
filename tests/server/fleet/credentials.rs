//! Credentials that do not work never replace ones that do, unless an admin insists.

use serde_json::json;
use unstick_lab::{ClosedPort, Lab, Version};

use crate::harness::{Server, id};

/// The same kubeconfig, with a token that no server knows.
pub fn with_wrong_token(kubeconfig: &str) -> String {
    let mut document = unstick_cluster::decode::documents(kubeconfig.as_bytes()).unwrap().remove(0);
    document["users"][0]["user"] = json!({ "token": "not-the-token" });
    document.to_string()
}

#[tokio::test]
async fn working_credentials_are_kept_unless_the_admin_insists() {
    let (lab, server, dead) = (Lab::start(Version::V1beta1).await, Server::start().await, ClosedPort::reserve());
    let site = server.register("site", &lab.kubeconfig()).await;
    let path = format!("/clusters/{site}");
    let wrong = with_wrong_token(&lab.kubeconfig());
    let powerless = lab.service_account_kubeconfig("default", "powerless").await;
    for (kubeconfig, cause) in [(&wrong, "401"), (&dead.kubeconfig(), "refused"), (&powerless, "403")] {
        let problem = server.patch(&path, json!({ "kubeconfig": kubeconfig, "name": "renamed" })).await.expect(400);
        assert!(problem["field"] == "kubeconfig" && problem["detail"].to_string().contains(cause), "{problem}");
    }
    assert_eq!(server.scan(&site).await["blindSpots"], json!([]));
    assert_eq!(server.get(&path).await.expect(200)["name"], "site");

    server.patch(&path, json!({ "kubeconfig": wrong, "verify": false })).await.expect(200);
    assert!(server.scan(&site).await["blindSpots"].to_string().contains("401"));
}

#[tokio::test]
async fn a_tenants_credentials_must_reach_its_namespace() {
    let (lab, server) = (Lab::start(Version::V1beta1).await, Server::start().await);
    let (own, other) = (lab.tenant_kubeconfig("retail").await, lab.tenant_kubeconfig("ran").await);
    let tenant = json!({ "name": "retail", "kubeconfig": own, "namespace": "retail", "verify": true });
    let cluster = id(&server.post("/clusters", tenant.clone()).await.expect(201));
    let path = format!("/clusters/{cluster}");
    server.patch(&path, json!({ "kubeconfig": other })).await.refused(400, "may not list the Clusters");
    server.patch(&path, json!({ "kubeconfig": own })).await.expect(200);

    // It has no identity, and is known again by its address and its namespace.
    server.delete(&path).await.expect(204);
    assert_eq!(server.post("/clusters", tenant).await.expect(201)["id"], cluster);
}

#[tokio::test]
async fn a_refusal_is_not_taken_for_a_server_that_is_down() {
    let (lab, server, dead) = (Lab::start(Version::V1beta1).await, Server::start().await, ClosedPort::reserve());
    for (name, kubeconfig, is_down) in
        [("a", with_wrong_token(&lab.kubeconfig()), false), ("b", dead.kubeconfig(), true)]
    {
        assert_eq!(server.post("/probes", json!({ "kubeconfig": kubeconfig })).await.expect(200)["isDown"], is_down);
        let registration = json!({ "name": name, "kubeconfig": kubeconfig, "verify": true });
        server.post("/clusters", registration).await.expect(if is_down { 201 } else { 400 });
    }
}
