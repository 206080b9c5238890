use serde_json::json;
use unstick_lab::{ClosedPort, ClusterSpec, Fault, FaultyProxy, Lab, SilentPort, Trouble, Version, When};

use super::{COUNT, STALL, cluster_named};
use crate::harness::{Server, id};

#[tokio::test]
async fn a_management_cluster_brings_its_workload_clusters_in_both_versions() {
    for version in [Version::V1beta1, Version::V1beta2] {
        let (lab, server) = (Lab::start(version).await, Server::start().await);
        let shop = lab.create(ClusterSpec::new("retail", "shop").fault(Fault::WorkerCount)).await;
        lab.create(ClusterSpec::new("retail", "edge").unreachable()).await;
        let management = server.register("site", &lab.kubeconfig()).await;

        let site = cluster_named(&server, "site").await;
        assert_eq!((&site["isManagement"], &site["health"]), (&json!(true), &json!("healthy")), "{site}");
        let row = cluster_named(&server, "shop").await;
        assert_eq!((&row["managementId"], &row["health"]), (&json!(management), &json!("faulty")));
        assert_eq!(row["identity"], shop.workload().identity());
        assert_eq!(cluster_named(&server, "edge").await["health"], "blind");

        let finding = server.finding(COUNT).await;
        assert_eq!(finding["cluster"], json!({ "namespace": "retail", "name": "shop" }));
        assert_eq!(finding["subject"], json!({ "kind": "Cluster", "namespace": "retail", "name": "shop" }));
        assert_eq!((&finding["clusterId"], &finding["severity"]), (&row["id"], &json!("critical")));
        assert!(!finding["fix"]["steps"].as_array().unwrap().is_empty());
        let overview = server.get(&format!("/clusters/{}/overview", id(&row))).await.expect(200);
        assert_eq!(overview["pools"][0]["machines"].as_array().unwrap().len(), 2);

        let scan = server.scan(&management).await;
        assert_eq!(scan["clusters"], 3);
        let blind_spots = scan["blindSpots"].as_array().unwrap();
        assert!(!blind_spots.is_empty() && blind_spots.iter().all(|spot| spot["cluster"]["name"] == "edge"));
        assert!(lab.writes().is_empty() && shop.workload().writes().is_empty());
    }
}

#[tokio::test]
async fn a_workload_cluster_stands_alone() {
    let (lab, server) = (Lab::start(Version::V1beta1).await, Server::start().await);
    let cell = lab.create(ClusterSpec::new("ran", "cell").fault(Fault::NodeconfigStall)).await;
    let cluster = server.register("cell-7", &cell.kubeconfig()).await;

    let finding = server.finding(STALL).await;
    assert_eq!(finding["cluster"], json!({ "namespace": null, "name": "cell-7" }));
    assert_eq!(finding["clusterId"], cluster);
    assert_eq!(server.scan(&cluster).await["blindSpots"], json!([]));

    server.patch(&format!("/clusters/{cluster}"), json!({ "name": "cell-8" })).await.expect(200);
    server.scan(&cluster).await;
    let renamed = server.finding(STALL).await;
    assert_eq!((&renamed["id"], &renamed["cluster"]["name"]), (&finding["id"], &json!("cell-8")));
}

#[tokio::test]
async fn bad_input_is_refused_by_field_and_stores_nothing() {
    let (server, port) = (Server::start().await, ClosedPort::reserve());
    let kubeconfig = port.kubeconfig();
    for (body, field) in [
        (json!({ "name": " ", "kubeconfig": kubeconfig }), "name"),
        (json!({ "name": "a\nb", "kubeconfig": kubeconfig }), "name"),
        (json!({ "name": "a", "kubeconfig": "not: [a kubeconfig" }), "kubeconfig"),
        (json!({ "name": "a", "kubeconfig": kubeconfig, "schedule": "often" }), "schedule"),
    ] {
        assert_eq!(server.post("/clusters", body).await.expect(400)["field"], field);
    }
    assert!(server.items("/clusters").await.is_empty());

    let path = format!("/clusters/{}", server.register("a", &kubeconfig).await);
    server.post("/clusters", json!({ "name": "a", "kubeconfig": kubeconfig })).await.refused(409, "another name");
    let window = json!({ "start": "22:00", "end": "04:00", "timeZone": "Mars/Olympus" });
    server.patch(&path, json!({ "readOnly": true, "windows": [window] })).await.refused(400, "not a time zone");
    server
        .patch(&path, json!({ "rules": { "typo": { "enabled": false } } }))
        .await
        .refused(400, "no rule is called typo");
    assert_eq!(server.get(&path).await.expect(200)["readOnly"], false);
}

#[tokio::test]
async fn credentials_are_replaced_only_by_ones_for_the_same_cluster() {
    let (lab, server) = (Lab::start(Version::V1beta1).await, Server::start().await);
    let shop = lab.create(ClusterSpec::new("retail", "shop")).await;
    let dead = ClosedPort::reserve();
    let site = server.register("site", &dead.kubeconfig()).await;
    let path = format!("/clusters/{site}");
    assert_eq!(server.get(&path).await.expect(200)["health"], "blind");

    let changed = server.patch(&path, json!({ "kubeconfig": lab.kubeconfig(), "readOnly": true })).await;
    assert!(!changed.text.contains("kubeconfig\":"), "{}", changed.text);
    assert_eq!(changed.expect(200)["readOnly"], true);
    server.until(&path, |site| site["health"] == "healthy").await;
    server.patch(&path, json!({ "kubeconfig": shop.kubeconfig() })).await.refused(409, "another cluster");
    assert_eq!(server.get(&path).await.expect(200)["server"], lab.url());

    let limited =
        server.post("/tokens", json!({ "name": "limited", "role": "admin", "clusters": [site] })).await.expect(201);
    let as_limited =
        async |change| server.call(limited["token"].as_str().unwrap(), reqwest::Method::PATCH, &path, change).await;
    as_limited(json!({ "readOnly": false })).await.expect(200);
    as_limited(json!({ "kubeconfig": dead.kubeconfig() })).await.refused(403, "whole fleet");
}

#[tokio::test]
async fn removal_keeps_the_history() {
    let (lab, server) = (Lab::start(Version::V1beta1).await, Server::start().await);
    lab.create(ClusterSpec::new("retail", "shop").fault(Fault::WorkerCount).unreachable()).await;
    let site = server.register("site", &lab.kubeconfig()).await;
    let finding = server.finding(COUNT).await;

    let workload = format!("/clusters/{}", finding["clusterId"].as_str().unwrap());
    server.delete(&workload).await.refused(409, "comes with its management cluster");
    server.delete(&format!("/clusters/{site}")).await.expect(204);
    server.get(&format!("/clusters/{site}")).await.expect(404);
    assert!(server.items("/clusters").await.is_empty());
    assert!(server.items("/findings?state=open").await.is_empty());
    let kept = server.get(&format!("/findings/{}", id(&finding))).await.expect(200);
    assert_eq!((&kept["archived"], &kept["resolvedAt"]), (&json!(true), &json!(null)));

    assert_eq!(server.register("site", &lab.kubeconfig()).await, site);
    assert_eq!(server.finding(COUNT).await["id"], finding["id"]);
}

#[tokio::test]
async fn a_silent_cluster_delays_no_other() {
    let lab = Lab::start(Version::V1beta1).await;
    // With an hour's deadline and one working slot, anything that queued behind a silent cluster would never end.
    let server = Server::start_with(&["--timeout", "3600", "--concurrency", "1"]).await;
    lab.create(ClusterSpec::new("retail", "asleep").silent()).await;
    lab.create(ClusterSpec::new("retail", "shop").fault(Fault::WorkerCount)).await;
    let silent = SilentPort::reserve();
    for (name, kubeconfig) in [("silent", silent.kubeconfig()), ("site", lab.kubeconfig())] {
        server.post("/clusters", json!({ "name": name, "kubeconfig": kubeconfig })).await.expect(201);
    }
    server.until("/findings?state=open", |findings| findings["items"][0]["rule"] == COUNT).await;
    assert_eq!(server.items("/scans?state=running").await.len(), 2);
    assert_eq!(cluster_named(&server, "silent").await["health"], "unscanned");
}

#[tokio::test]
async fn a_silent_cluster_becomes_a_blind_spot() {
    let (server, silent) = (Server::start_with(&["--timeout", "1"]).await, SilentPort::reserve());
    let cluster = server.register("silent", &silent.kubeconfig()).await;
    let cluster = server.get(&format!("/clusters/{cluster}")).await.expect(200);
    assert_eq!(cluster["health"], "blind");
    assert!(cluster["blindSpots"].to_string().contains(STALL) && cluster["blindSince"].is_string());
}

#[tokio::test]
async fn a_scan_that_a_kill_cut_short_runs_again() {
    let (lab, mut server) = (Lab::start(Version::V1beta1).await, Server::start().await);
    let proxy = FaultyProxy::before(&lab);
    let site = server.register("site", &proxy.kubeconfig()).await;
    proxy.on(When::any().always(), Trouble::HangBeforeForwarding);
    let scan =
        format!("/scans/{}", id(&server.post(&format!("/clusters/{site}/scans"), json!(null)).await.expect(202)));
    server.until(&scan, |scan| scan["state"] == "running").await;
    server.kill();
    proxy.behave();
    server.restart().await;
    assert_eq!(server.until(&scan, |scan| scan["state"] == "done").await["blindSpots"], json!([]));
}

#[tokio::test]
async fn probes_and_permissions_name_what_is_missing() {
    let (lab, server) = (Lab::start(Version::V1beta1).await, Server::start().await);
    let probe = server.post("/probes", json!({ "kubeconfig": lab.kubeconfig() })).await.expect(200);
    assert_eq!((&probe["error"], &probe["isManagement"]), (&json!(null), &json!(true)));
    assert_eq!(probe["permissions"][0]["forFixes"], json!([]));
    let dead = ClosedPort::reserve();
    assert!(server.post("/probes", json!({ "kubeconfig": dead.kubeconfig() })).await.expect(200)["error"].is_string());
    assert!(server.items("/clusters").await.is_empty());

    let powerless = lab.service_account_kubeconfig("default", "powerless").await;
    let site = server.register("site", &powerless).await;
    assert_eq!(cluster_named(&server, "site").await["health"], "blind");
    let missing = server.items(&format!("/clusters/{site}/permissions")).await;
    assert!(missing[0]["forScans"].to_string().contains("machinedeployments"), "{missing:?}");
    assert!(missing[0]["forFixes"].to_string().contains("patch"), "{missing:?}");
}

#[tokio::test]
async fn preflight_gives_a_verdict_for_each_cluster() {
    let (lab, server) = (Lab::start(Version::V1beta1).await, Server::start().await);
    let spec = |name| ClusterSpec::new("retail", name).kubernetes_version("v1.28.7+vmware.1");
    lab.create(spec("fine")).await;
    lab.create(spec("far").unreachable()).await;
    lab.create(spec("shop").fault(Fault::WorkerCount).unreachable()).await;
    let path = format!("/clusters/{}/preflight", server.register("site", &lab.kubeconfig()).await);

    for version in ["latest", "", " "] {
        server.post(&path, json!({ "version": version })).await.expect(400);
    }
    let verdicts = server.post(&path, json!({ "version": "v1.29.4" })).await.expect(200);
    let verdict =
        |item: &serde_json::Value| format!("{} {}", item["cluster"]["name"], item["verdict"]).replace('"', "");
    let seen: Vec<_> = verdicts["items"].as_array().unwrap().iter().map(verdict).collect();
    assert_eq!(seen, ["far unknown", "fine go", "shop noGo"], "{verdicts}");

    let one = format!("/clusters/{}/preflight", id(&cluster_named(&server, "fine").await));
    assert_eq!(server.post(&one, json!({ "version": "v1.31.0" })).await.expect(200)["items"][0]["verdict"], "noGo");
}
