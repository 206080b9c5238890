use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;
use unstick_lab::{ClusterSpec, Fault, Lab, Version};

use super::{COUNT, cluster_named, dump, upload};
use crate::harness::{Server, id};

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
