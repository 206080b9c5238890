use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use unstick_lab::{ClusterSpec, Fault, Lab, Version};

use super::{COUNT, cluster_named, dump, upload};
use crate::harness::{ADMIN_TOKEN, Reply, Server, id};

#[tokio::test]
async fn an_uploaded_snapshot_gives_the_findings_of_the_live_scan() {
    let (lab, server) = (Lab::start(Version::V1beta2).await, Server::start().await);
    let spec = ClusterSpec::new("ran", "cell").fault(Fault::NodeconfigStall).fault(Fault::KubeletArgs);
    lab.create(spec).await;
    let kubeconfig = lab.kubeconfig_file();
    let taken = server.run(&["snapshot", "-o", "site.tar.gz", "--kubeconfig", kubeconfig.to_str().unwrap()]);
    assert!(taken.status.success(), "{taken:?}");
    let archive = std::fs::read(server.folder().join("site.tar.gz")).unwrap();
    let scan = upload(&server, "offline", archive).await.expect(201);
    assert_eq!((&scan["state"], &scan["blindSpots"]), (&json!("done"), &json!([])));

    let live = server.register("live", &lab.kubeconfig()).await;
    let findings = async |cluster: &str| server.items(&format!("/findings?sort=rule&clusterId={cluster}")).await;
    let (uploaded, live) = (findings(scan["clusterId"].as_str().unwrap()).await, findings(&live).await);
    assert!(uploaded.len() >= 2 && uploaded.len() == live.len(), "{uploaded:?}");
    for (uploaded, live) in uploaded.iter().zip(&live) {
        for field in ["rule", "subject", "severity", "summary"] {
            assert_eq!(uploaded[field], live[field]);
        }
    }
    let site = cluster_named(&server, "offline").await;
    assert!(site["snapshotAt"].is_string());
    server.post(&format!("/clusters/{}/scans", id(&site)), json!(null)).await.refused(409, "snapshot");
    upload(&server, "live", dump(&[], &[])).await.refused(409, "a live cluster");
}

#[tokio::test]
async fn a_bad_upload_changes_nothing() {
    let server = Server::start().await;
    upload(&server, "site", dump(&[], &["shop"])).await.expect(201);
    upload(&server, "site", "NAME   PHASE         AGE\nshop   Provisioned   3d\n").await.refused(400, "-o yaml");
    upload(&server, "site", "").await.expect(400);
    assert_eq!(server.finding(COUNT).await["cluster"]["name"], "shop");
}

#[tokio::test]
async fn gzip_does_not_get_a_file_past_the_limit() {
    let mut mebibyte = GzEncoder::new(Vec::new(), Compression::fast());
    mebibyte.write_all(&[b'#'; 1 << 20]).unwrap();
    let server = Server::start().await;
    upload(&server, "site", mebibyte.finish().unwrap().repeat(257)).await.refused(400, "larger than 256 MiB");
    assert!(server.items("/clusters").await.is_empty());
}

#[tokio::test]
async fn a_dump_that_leaves_a_cluster_out_does_not_cure_it() {
    let server = Server::start().await;
    upload(&server, "site", dump(&["edge"], &["shop"])).await.expect(201);
    upload(&server, "site", dump(&["edge"], &[])).await.expect(201);
    assert_eq!(server.finding(COUNT).await["cluster"]["name"], "shop");
}

async fn upload_to_replace(server: &Server, name: &str, file: impl Into<reqwest::Body>) -> Reply {
    let request = server.request(reqwest::Method::POST, &format!("/api/v1/snapshots?name={name}&replace=true"));
    Reply::of(request.bearer_auth(ADMIN_TOKEN).body(file)).await
}

#[tokio::test]
async fn a_snapshot_of_another_cluster_or_an_older_one_is_refused_and_resolves_nothing() {
    let (north, south) = tokio::join!(Lab::start(Version::V1beta1), Lab::start(Version::V1beta1));
    let server = Server::start().await;
    let shop = north.create(ClusterSpec::new("retail", "shop")).await;
    south.create(ClusterSpec::new("retail", "shop").unreachable()).await;
    let snapshot = |name: &str, of: &unstick_lab::Server| {
        server.run(&["snapshot", "-o", name, "--kubeconfig", of.kubeconfig_file().to_str().unwrap()]);
        std::fs::read(server.folder().join(name)).unwrap()
    };
    let (older, other) = (snapshot("older.tgz", &north), snapshot("other.tgz", &south));
    north.create(ClusterSpec::new("retail", "depot").fault(Fault::WorkerCount).unreachable()).await;
    let (newer, workload) = (snapshot("newer.tgz", &north), snapshot("workload.tgz", shop.workload()));
    upload(&server, "north", newer.clone()).await.expect(201);
    upload(&server, "south", other.clone()).await.expect(201);
    let known = async || (server.items("/clusters").await, server.items("/findings").await);
    let before = known().await;

    let refusal = upload(&server, "north", other.clone()).await;
    assert!([north.identity(), south.identity(), "`north`"].iter().all(|it| refusal.text.contains(it)));
    refusal.refused(409, "is of `south`");
    upload(&server, "north", workload.clone()).await.refused(409, "`retail/shop`, a workload cluster of `north`");
    upload_to_replace(&server, "north", workload).await.refused(409, "a workload cluster");
    upload(&server, "north", older.clone()).await.refused(409, "has a newer one");
    assert_eq!(known().await, before);

    assert!(!upload(&server, "north", newer).await.headers.contains_key("warning"));
    assert_eq!(server.finding(COUNT).await["state"], "open");
    let replaced = upload_to_replace(&server, "north", older).await;
    assert_eq!((replaced.status, replaced.headers.contains_key("warning")), (201, true));
    upload_to_replace(&server, "north", other.clone()).await.expect(201);
    upload(&server, "north", other).await.expect(201);
    let names = server.items("/clusters").await.into_iter().map(|cluster| cluster["name"].clone());
    assert_eq!(names.filter(|name| name == "north").count(), 1);
}

#[tokio::test]
async fn kubectls_output_is_told_apart_by_its_clusters_and_its_age_is_only_a_warning() {
    let live = |dump: String| {
        let mut list: Value = serde_json::from_str(&dump).unwrap();
        list["items"].as_array_mut().unwrap().iter_mut().for_each(|item| item["metadata"]["uid"] = json!("a-uid"));
        list.to_string()
    };
    let server = Server::start().await;
    upload(&server, "site", live(dump(&[], &["shop"]))).await.expect(201);
    upload(&server, "site", live(dump(&["edge"], &[]))).await.refused(409, "retail/edge, and none of those of `site`");
    let node = json!({ "items": [{ "apiVersion": "v1", "kind": "Node", "metadata": { "name": "a" } }] });
    upload(&server, "site", live(node.to_string())).await.refused(409, "without Cluster API");

    let earlier = upload(&server, "site", live(dump(&["edge"], &["shop"])).replace("2026-", "2025-")).await;
    assert!(earlier.headers["warning"].to_str().unwrap().contains("2026-01-01T00:00:00Z"));
    earlier.expect(201);
}

#[tokio::test]
async fn uploads_queue_and_a_sender_that_stalls_holds_up_no_other() {
    let server = Server::start().await;
    let address = server.request(reqwest::Method::GET, "/").build().unwrap().url().socket_addrs(|| None).unwrap();
    let mut stalled = tokio::net::TcpStream::connect(&*address).await.unwrap();
    let head = format!("Host: {}\r\nAuthorization: Bearer {ADMIN_TOKEN}\r\nContent-Length: 9", address[0]);
    let start = format!("POST /api/v1/snapshots?name=slow HTTP/1.1\r\n{head}\r\n\r\n{{");
    stalled.write_all(start.as_bytes()).await.unwrap();

    let names = ["a", "b", "c", "d", "e", "f"];
    let uploads = names.map(|name| upload(&server, name, dump(&[], &[name])));
    futures::future::join_all(uploads).await.into_iter().for_each(|reply| drop(reply.expect(201)));
    assert_eq!(server.items(&format!("/findings?rule={COUNT}")).await.len(), names.len());
    assert!(stalled.try_read(&mut [0]).is_err(), "the stalled sender still has its place");
}

#[tokio::test]
async fn an_upload_that_would_not_fit_in_memory_is_refused_with_the_limit() {
    let server = Server::start().await;
    let data = vec![r#"{"a":1}"#; 60_000].join(",");
    let map = format!(r#"{{"apiVersion":"v1","data":[{data}],"kind":"ConfigMap","metadata":{{"name":"big"}}}}"#);
    upload(&server, "site", map).await.refused(400, "100,000 values");

    // A class is kept as a tree.
    let class = |number: usize| {
        let spec = json!({ "patches": [number, vec![json!({}); 90_000]] });
        let metadata = json!({ "name": format!("class-{number}") });
        json!({ "apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "ClusterClass", "metadata": metadata, "spec": spec })
    };
    upload(&server, "site", Value::from_iter((0..4).map(class)).to_string()).await.refused(400, "168 MiB of memory");
    assert!(server.items("/clusters").await.is_empty());
}
