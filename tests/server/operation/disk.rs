use std::path::PathBuf;

use reqwest::Method;
use serde_json::{Value, json};

use super::serve_after_mounting;
use crate::access::support::{Browser, add_user, column, header};
use crate::fleet::{COUNT, dump, upload};
use crate::harness::{Reply, Server, eventually, id};

#[tokio::test]
async fn a_full_disk_gives_errors_and_loses_nothing_that_was_acknowledged() {
    let mut server = Server::stopped(&[]);
    let script = "mkdir data; mount -t tmpfs -o size=16m,mode=700 none data";
    let Some(command) = serve_after_mounting(&server, script) else { return };
    server.launch(command).await;
    upload(&server, "site", dump(&[], &["shop"])).await.expect(201);
    let path = format!("/findings/{}", id(&server.finding(COUNT).await));
    let disk = PathBuf::from(format!("/proc/{}/cwd/data", server.pid()));
    let fill_disk = || assert!(std::fs::write(disk.join("ballast"), vec![1; 16 << 20]).is_err());

    let mut acknowledged = Vec::new();
    let mut comment = async |server: &Server| {
        let text = format!("{} {}", acknowledged.len(), "x".repeat(5000));
        let reply = server.post(&format!("{path}/comments"), json!({ "text": text })).await;
        if reply.status == 204 {
            acknowledged.push(json!(text));
            return true;
        }
        reply.refused(507, "disk is full");
        false
    };
    fill_disk();
    while comment(&server).await {}
    server.get(&path).await.expect(200);
    std::fs::remove_file(disk.join("ballast")).unwrap();
    assert!(comment(&server).await, "it does not recover once there is room");
    fill_disk();
    while comment(&server).await {}

    // The small disk goes with the process, so what a crash would leave is copied off it first.
    for name in ["unstick.db", "unstick.db-wal", "unstick.key"] {
        std::fs::copy(disk.join(name), server.data_dir().join(name)).unwrap();
    }
    server.restart().await;
    let events = server.items(&format!("{path}/events?limit=1000")).await;
    let comments = events.iter().rev().filter(|event| event["type"] == "finding.commented");
    assert_eq!(comments.map(|event| event["data"]["text"].clone()).collect::<Vec<_>>(), acknowledged);
}

#[tokio::test]
async fn while_the_disk_is_full_the_server_says_that_it_records_nothing_and_people_can_sign_in() {
    let mut server = Server::stopped(&[]);
    let script = "mkdir data; mount -t tmpfs -o size=16m,mode=700 none data";
    let Some(command) = serve_after_mounting(&server, script) else { return };
    server.launch(command).await;
    upload(&server, "site", dump(&["shop"], &[])).await.expect(201);
    add_user(&server, "bea", "viewer", Value::Null).await;
    assert!(server.get("/clusters").await.text.contains(r#""health":"healthy""#));
    let open = async |path: &str| Reply::of(server.request(Method::GET, path)).await;
    assert!(open("/metrics").await.text.contains("\nunstick_recording 1"));

    let ballast = format!("/proc/{}/cwd/data/ballast", server.pid());
    assert!(std::fs::write(&ballast, vec![1; 16 << 20]).is_err());
    while server.put("/settings/fixes", json!({})).await.status == 200 {}
    upload(&server, "site", dump(&[], &["shop"])).await.refused(507, "disk is full");
    assert!(open("/metrics").await.text.contains("\nunstick_recording 0"));
    let (ready, clusters) = (open("/readyz").await, server.get("/clusters").await);
    assert!(ready.status == 200 && ready.text.contains("disk is full"), "{ready:?}");
    assert!(header(&clusters, "warning").contains("nothing is being recorded"), "{clusters:?}");
    let health = column(clusters.json["items"].as_array().unwrap(), "health");
    assert!(health.contains(&"stale".to_owned()) && !health.contains(&"healthy".to_owned()), "{health:?}");
    assert_eq!(Browser::new(&server).sign_in("bea", "a guess").await.status, 401);
    let (mut browser, leaver) = (Browser::signed_in(&server, "bea").await, Browser::signed_in(&server, "bea").await);
    assert!(browser.get("/").await.text.contains("Nothing is being recorded"));
    assert_eq!(leaver.clone().post("/sign-out", &[]).await.status, 303);
    assert!(!leaver.clone().is_signed_in().await);

    std::fs::remove_file(&ballast).unwrap();
    eventually("the sign-ins to be recorded", async || {
        let entries = column(&server.items("/audit?action=session.start").await, "actor");
        if entries == ["bea", "bea"] { Ok(()) } else { Err(format!("{entries:?}")) }
    })
    .await;
    assert!(open("/metrics").await.text.contains("\nunstick_recording 1"));
    assert!(browser.is_signed_in().await && !leaver.clone().is_signed_in().await);
    assert!(!browser.get("/").await.text.contains("Nothing is being recorded"));
}
