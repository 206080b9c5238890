//! What a release stored opens in every later one. Each folder of `tests/formats` is one release's, and never changes.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use unstick_lab::{ClosedPort, ClusterSpec, Fault, Lab, Version};

use super::{assert_refused, contents, execute, fill, succeeded};
use crate::harness::{Server, id};

const NEVER_PRUNE: [&str; 2] = ["--scan-retention-days", "65535"];

fn formats() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats")
}

fn releases() -> Vec<PathBuf> {
    let releases: Vec<_> = std::fs::read_dir(formats()).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!releases.is_empty());
    releases
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// Later versions may add fields, and nothing else.
#[track_caller]
fn assert_holds(served: &Value, stored: &Value, path: &str) {
    match (served, stored) {
        (Value::Object(served), Value::Object(stored)) => {
            for (key, stored) in stored {
                let served = served.get(key).unwrap_or_else(|| panic!("{path}.{key} is gone"));
                assert_holds(served, stored, &format!("{path}.{key}"));
            }
        }
        (Value::Array(served), Value::Array(stored)) if served.len() == stored.len() => {
            served.iter().zip(stored).for_each(|(served, stored)| assert_holds(served, stored, &format!("{path}[]")));
        }
        _ => assert_eq!(served, stored, "{path}"),
    }
}

/// All that is served from a data folder, the sealed values included.
async fn stored(server: &Server) -> Value {
    let mut stored = contents(server).await;
    for path in ["/destinations", "/tokens", "/campaigns", "/rule-packs"] {
        stored[path] = json!(server.items(path).await);
    }
    let fix = id(&stored["/remediations"][0]);
    stored["backup"] = json!(server.get(&format!("/remediations/{fix}/backup")).await.text);
    stored["settings"] = server.get("/settings/rules").await.expect(200);
    without_ages(stored)
}

/// Leaves out the fields that are not stored, and change as time passes.
fn without_ages(mut served: Value) -> Value {
    for (path, field) in [("/tokens", "state"), ("/clusters", "isStale"), ("/campaigns", "stages")] {
        let items = served.get_mut(path).and_then(Value::as_array_mut).into_iter().flatten();
        items.for_each(|item| drop(item.as_object_mut().unwrap().remove(field)));
    }
    served
}

fn findings_in(server: &Server, snapshot: &Path) -> Value {
    let output = server.run(&["check", "-o", "json", "--from", snapshot.to_str().unwrap()]);
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let key = |finding: &Value| json!({ "rule": finding["rule"], "subject": finding["subject"] });
    report["findings"].as_array().unwrap().iter().map(key).collect()
}

#[tokio::test]
async fn every_released_database_opens_whole() {
    for release in releases() {
        let mut server = Server::stopped(&NEVER_PRUNE);
        std::fs::create_dir(server.data_dir()).unwrap();
        for name in ["unstick.db", "unstick.key"] {
            std::fs::copy(release.join(name), server.data_dir().join(name)).unwrap();
        }
        // A rotation opens every sealed value.
        succeeded(server.run(&["rotate-key"]));
        server.restart().await;
        assert_holds(&stored(&server).await, &without_ages(read_json(&release.join("served.json"))), "");
    }
}

#[test]
fn every_released_snapshot_gives_its_findings() {
    for release in releases() {
        let found = findings_in(&Server::stopped(&[]), &release.join("snapshot.tar.gz"));
        for finding in read_json(&release.join("snapshot-findings.json")).as_array().unwrap() {
            assert!(found.as_array().unwrap().contains(finding), "{finding} is not among {found}");
        }
    }
}

#[tokio::test]
async fn a_database_from_a_newer_version_is_refused_untouched() {
    let mut server = Server::start().await;
    server.stop();
    let later = "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
                 VALUES (9999, 'later', TRUE, x'', 0)";
    execute(&server, later).await;
    let database = server.data_dir().join("unstick.db");
    let before = std::fs::read(&database).unwrap();
    assert_refused(server.run(&["serve"]), "from a newer Unstick");
    assert_refused(
        Server::stopped(&[]).run(&[
            "restore",
            database.to_str().unwrap(),
            "--key-file",
            server.data_dir().join("unstick.key").to_str().unwrap(),
        ]),
        "from a newer Unstick",
    );
    assert!(std::fs::read(&database).unwrap() == before);
}

#[tokio::test]
#[ignore = "writes tests/formats/<version>; run it once for a release that changes a format"]
async fn write_this_release() {
    let release = formats().join(env!("CARGO_PKG_VERSION"));
    std::fs::create_dir(&release).expect("a released folder is never written again");
    let (lab, server) =
        (Lab::start(Version::V1beta2).await, Server::start_with(&["--fix-poll-interval", "100ms"]).await);
    fill(&server, &lab).await;
    let closed = ClosedPort::reserve();
    let config = json!({ "url": format!("http://127.0.0.1:{}/hook", closed.port()), "secret": "whsec_c2VjcmV0IG9mIHRoZSBmb3JtYXQgZml4dHVyZQ==" });
    server
        .post("/destinations", json!({ "name": "hook", "kind": "webhook", "paused": true, "config": config }))
        .await
        .expect(201);
    server
        .post("/tokens", json!({ "name": "pipeline", "role": "viewer", "labelSelector": "region=west" }))
        .await
        .expect(201);
    server.put("/settings/rules", json!({ "cluster-left-paused": { "graceSeconds": 600 } })).await.expect(200);
    let site = id(&server.items("/clusters").await.into_iter().find(|cluster| cluster["name"] == "site").unwrap());
    server.patch(&format!("/clusters/{site}"), json!({ "labels": { "region": "west" } })).await.expect(200);
    let pack = json!({ "name": "site", "text": include_str!("../../../examples/rules/pool-too-small.yaml") });
    server.post("/rule-packs", pack).await.expect(201);
    let campaign = json!({ "name": "Spring", "version": "v1.29.6", "labelSelector": "region=west" });
    server.post("/campaigns", campaign).await.expect(201);
    server.until("/scans", |scans| scans["items"].as_array().unwrap().iter().all(|scan| scan["state"] == "done")).await;
    let write = |name, value: Value| std::fs::write(release.join(name), format!("{value:#}\n")).unwrap();
    write("served.json", stored(&server).await);
    succeeded(server.run(&["backup", "-o", release.join("unstick.db").to_str().unwrap()]));
    std::fs::copy(server.data_dir().join("unstick.key"), release.join("unstick.key")).unwrap();

    lab.create(ClusterSpec::new("ran", "cell").fault(Fault::NodeconfigStall).fault(Fault::KubeletArgs)).await;
    let (snapshot, kubeconfig) = (release.join("snapshot.tar.gz"), lab.kubeconfig_file());
    succeeded(server.run(&[
        "snapshot",
        "-o",
        snapshot.to_str().unwrap(),
        "--kubeconfig",
        kubeconfig.to_str().unwrap(),
    ]));
    write("snapshot-findings.json", findings_in(&server, &snapshot));
}
