//! Watches, and the scans that they trigger.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::{RwLock, mpsc};
use unstick_cluster::watch::{Notice, Watch};
use unstick_cluster::{Connection, Kubeconfig, Limits};
use unstick_lab::{ClosedPort, ClusterSpec, Fault, FaultyProxy, Lab, Link, Relay, StandIn, Version, When};
use unstick_rules::ClusterRef;

use super::{COUNT, cluster_named};
use crate::access::support::{Browser, add_user};
use crate::harness::{PATIENCE, Server, id};

/// A schedule that is not off, and brings no scan while a test runs.
const RARELY: &str = "0 0 29 2 *";

/// A compaction makes any watch that is just starting scan every cluster, so it waits for the tests that count scans.
static HISTORY: RwLock<()> = RwLock::const_new(());

async fn lab_with(names: &[&str]) -> Lab {
    let lab = Lab::start(Version::V1beta1).await;
    for name in names {
        lab.create(ClusterSpec::new("retail", name).unreachable()).await;
    }
    lab.hold(StandIn::All).await;
    lab
}

/// Registers a cluster with a schedule, and waits until its watch is in `state` and no scan is left to do.
async fn register(server: &Server, kubeconfig: &str, state: &str) -> String {
    let body = json!({ "name": "site", "kubeconfig": kubeconfig, "schedule": RARELY });
    let site = id(&server.post("/clusters", body).await.expect(201));
    server.until(&format!("/clusters/{site}/watch"), |watch| watch["state"] == state).await;
    server.until("/scans", |scans| scans["items"][0]["state"] == "done").await;
    site
}

async fn set_worker(lab: &Lab, cluster: &str, worker: Value) {
    lab.edit("Cluster", "retail", cluster, |cluster| {
        let variables = cluster["spec"]["topology"]["variables"].as_array_mut().unwrap();
        variables.retain(|variable| variable["name"] != "worker");
        variables.push(json!({ "name": "worker", "value": worker }));
    })
    .await;
}

async fn await_finding(server: &Server, rule: &str, state: &str) {
    server.until(&format!("/findings?rule={rule}"), |findings| findings["items"][0]["state"] == state).await;
}

#[tokio::test]
async fn a_change_is_scanned_alone_and_leaves_no_record() {
    let _history = HISTORY.read().await;
    let (lab, mut server) = (lab_with(&["shop", "lake"]).await, Server::start().await);
    let site = register(&server, &lab.kubeconfig(), "watching").await;
    assert_eq!(server.items("/scans").await.len(), 1, "the first scan starts after the watch, so no other is needed");
    let (scans, audit) = (server.items("/scans").await, server.items("/audit").await);
    let (lake, calls) = (cluster_named(&server, "lake").await, lab.calls().len());

    set_worker(&lab, "shop", json!({ "count": 3 })).await;
    await_finding(&server, COUNT, "open").await;
    assert_eq!(cluster_named(&server, "lake").await["lastScanAt"], lake["lastScanAt"]);
    for call in lab.calls().split_off(calls).into_iter().filter(|call| call.resource == "machines") {
        assert!(call.verb == "watch" || call.uri.contains("cluster-name%3Dshop"), "{call:?}");
    }

    let class = lab.get("Cluster", "retail", "lake").await["spec"]["topology"]["class"].take();
    lab.edit("ClusterClass", "retail", class.as_str().unwrap(), |class| class["metadata"]["labels"]["a"] = json!("b"))
        .await;
    server.until(&format!("/clusters/{}", id(&lake)), |now| now["lastScanAt"] != lake["lastScanAt"]).await;

    lab.create(ClusterSpec::new("web", "news").unreachable()).await;
    server.until("/clusters?q=news", |found| found["items"][0]["lastScanAt"].is_string()).await;
    lab.edit("Cluster", "retail", "lake", |cluster| cluster["metadata"]["finalizers"] = json!([])).await;
    lab.delete("Cluster", "retail", "lake").await;
    server.until("/clusters?q=lake", |found| found["items"] == json!([])).await;
    assert_eq!((server.items("/scans").await, server.items("/audit").await), (scans, audit));

    server.kill();
    set_worker(&lab, "shop", json!({})).await;
    server.restart().await;
    await_finding(&server, COUNT, "resolved").await;

    server.patch(&format!("/clusters/{site}"), json!({ "schedule": "off" })).await.expect(200);
    server.until(&format!("/clusters/{site}/watch"), |watch| watch["state"] == "off").await;
}

#[tokio::test]
async fn the_end_of_a_grace_period_is_scanned_unless_the_schedule_is_off() {
    let _history = HISTORY.read().await;
    const PAUSED: &str = "cluster-left-paused";
    let (lab, server) = (lab_with(&["shop", "lake"]).await, Server::start().await);
    server.put("/settings/rules", json!({ PAUSED: { "graceSeconds": 2 } })).await.expect(200);
    register(&server, &lab.kubeconfig(), "watching").await;
    let lake = format!("/clusters/{}", id(&cluster_named(&server, "lake").await));
    let before = server.patch(&lake, json!({ "schedule": "off" })).await.expect(200);
    let scans = server.items("/scans").await;

    for name in ["lake", "shop"] {
        lab.edit("Cluster", "retail", name, |cluster| cluster["spec"]["paused"] = json!(true)).await;
    }
    await_finding(&server, PAUSED, "open").await;
    assert_eq!(server.finding(PAUSED).await["cluster"]["name"], "shop");
    assert_eq!(server.get(&lake).await.expect(200)["lastScanAt"], before["lastScanAt"]);
    assert_eq!(server.get(&format!("{lake}/watch")).await.expect(200)["state"], "off");
    assert_eq!(server.items("/scans").await, scans);
}

#[tokio::test]
async fn a_role_without_watch_is_scanned_on_its_schedule_and_says_so() {
    let (lab, server) = (Lab::start(Version::V1beta1).await, Server::start().await);
    lab.create(ClusterSpec::new("retail", "shop").fault(Fault::WorkerCount).unreachable()).await;
    let role = String::from_utf8(server.run(&["rbac", "--without-tca"]).stdout).unwrap();
    assert!(role.contains("- watch"), "{role}");
    lab.apply_yaml(&role.replace("- watch", "- list")).await;
    let kubeconfig = lab.service_account_kubeconfig("unstick", "unstick").await;
    let connection = connect(&kubeconfig);
    let is_granted = || async { connection.identity().await.ok() };
    unstick_lab::eventually("the role", is_granted).await;

    let site = register(&server, &kubeconfig, "forbidden").await;
    server.finding(COUNT).await;
    let note = server.get(&format!("/clusters/{site}/watch")).await.expect(200)["note"].take();
    assert!(note.as_str().unwrap().contains("may not watch clusters, clusterclasses"), "{note}");
    add_user(&server, "vera", "viewer", Value::Null).await;
    let page = Browser::signed_in(&server, "vera").await.get(&format!("/clusters/{site}")).await.text;
    assert!(page.contains("may wait for the next scheduled scan"), "{page}");

    lab.apply_yaml(&role).await;
    let watch = tokio::sync::Mutex::new(Watch::new(Vec::new(), &Limits::default()));
    unstick_lab::eventually("the printed role to allow watches", || async {
        let is_status = |notice: &Notice| matches!(notice, Notice::Watching | Notice::Interrupted(_));
        (notices_until(&mut *watch.lock().await, &connection, is_status).await.pop()? == Notice::Watching).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_server_that_is_told_not_to_watch_only_scans() {
    let (lab, server) = (lab_with(&["shop"]).await, Server::start_with(&["--no-watch"]).await);
    let site = register(&server, &lab.kubeconfig(), "off").await;
    set_worker(&lab, "shop", json!({ "count": 3 })).await;
    server.scan(&site).await;
    await_finding(&server, COUNT, "open").await;
    assert!(lab.calls().iter().all(|call| call.verb != "watch"), "{:?}", lab.calls());
}

fn connect(kubeconfig: &str) -> Connection {
    Connection::open(&Kubeconfig::parse(kubeconfig.as_bytes(), None).unwrap(), &Limits::new(PATIENCE, 1)).unwrap()
}

/// Runs the watch until it tells the notice that `is_last` picks, and then cuts its connections.
async fn notices_until(watch: &mut Watch, connection: &Connection, is_last: impl Fn(&Notice) -> bool) -> Vec<Notice> {
    let ((sender, mut receiver), mut notices) = (mpsc::channel(1000), Vec::new());
    let rounds = async {
        loop {
            watch.round(connection, &sender).await;
        }
    };
    let listening = async {
        while !notices.last().is_some_and(&is_last) {
            notices.extend(receiver.recv().await);
        }
    };
    let has_ended = tokio::select! {
        () = rounds => false,
        heard = tokio::time::timeout(PATIENCE, listening) => heard.is_ok(),
    };
    assert!(has_ended, "{notices:?}");
    notices
}

#[tokio::test]
async fn a_watch_goes_on_where_it_was_cut_and_admits_a_gap_after_410_gone() {
    let lab = lab_with(&["shop"]).await;
    let (connection, mut watch) = (connect(&lab.kubeconfig()), Watch::new(Vec::new(), &Limits::default()));
    let started = notices_until(&mut watch, &connection, |notice| *notice == Notice::Watching).await;
    assert_eq!(started, [Notice::Gap, Notice::Watching]);
    assert!(lab.calls().iter().all(|call| call.verb != "list" || call.uri.ends_with("?limit=1")), "{:?}", lab.calls());

    let machine = lab.list("Machine", "retail").await.remove(0)["metadata"]["name"].take();
    lab.edit("Machine", "retail", machine.as_str().unwrap(), |it| it["status"]["phase"] = json!("Failed")).await;
    let shop = Notice::Changed(ClusterRef { namespace: Some("retail".to_owned()), name: "shop".to_owned() });
    assert_eq!(notices_until(&mut watch, &connection, |notice| *notice == shop).await, [Notice::Watching, shop]);

    for count in [1, 2] {
        set_worker(&lab, "shop", json!({ "count": count })).await;
    }
    let history = HISTORY.write().await;
    lab.compact_history().await;
    drop(history);
    let notices = notices_until(&mut watch, &connection, |notice| *notice == Notice::Gap).await;
    assert!(!notices.iter().any(|notice| matches!(notice, Notice::Interrupted(_))), "{notices:?}");
}

#[tokio::test]
async fn a_watch_whose_connections_fall_silent_says_so_and_loses_no_change() {
    let _history = HISTORY.read().await;
    let (lab, link) = (lab_with(&["shop"]).await, Link::default());
    let relay = Relay::before(&lab, &link);
    let (sender, mut notices) = mpsc::channel(1000);
    let (kubeconfig, mut watch) = (relay.kubeconfig(), Watch::new(Vec::new(), &Limits::new(Duration::ZERO, 1)));
    let rounds = async {
        loop {
            // A request that was lost with the others would otherwise wait for a long time.
            let limits = Limits::new(Duration::from_secs(10), 1);
            let connection = Connection::open(&Kubeconfig::parse(kubeconfig.as_bytes(), None).unwrap(), &limits);
            watch.round(&connection.unwrap(), &sender).await;
        }
    };
    let outage = async {
        while notices.recv().await != Some(Notice::Watching) {}
        link.set_round_trip(Duration::from_secs(24 * 3600));
        set_worker(&lab, "shop", json!({ "count": 3 })).await;
        let told = notices.recv().await.unwrap();
        assert!(matches!(&told, Notice::Interrupted(outage) if outage.to_string().contains("no answer")), "{told:?}");
        link.set_round_trip(Duration::ZERO);
        loop {
            match notices.recv().await.unwrap() {
                Notice::Changed(cluster) => return cluster.name,
                notice => assert_ne!(notice, Notice::Gap),
            }
        }
    };
    tokio::select! {
        () = rounds => {}
        changed = tokio::time::timeout(PATIENCE, outage) => assert_eq!(changed.unwrap(), "shop"),
    }
}

#[tokio::test]
async fn a_requested_scan_does_not_wait_behind_a_slow_one() {
    let server = Server::start_with(&["--concurrency", "1", "--timeout", "1h"]).await;
    let (slow, other) = (unstick_lab::Server::plain().await, ClosedPort::reserve());
    let proxy = FaultyProxy::before(&slow);
    let other = server.register("other", &other.kubeconfig()).await;
    let slow = server.register("slow", &proxy.kubeconfig()).await;

    let scheduled = proxy.pause_before(When::any().path("/nodes"));
    server.patch(&format!("/clusters/{slow}"), json!({ "schedule": "1s" })).await.expect(200);
    scheduled.reached().await;
    server.patch(&format!("/clusters/{slow}"), json!({ "schedule": "off" })).await.expect(200);
    server.scan(&other).await;
    scheduled.resume();
    server.scan(&slow).await;

    let requested = proxy.pause_before(When::any().path("/nodes"));
    let scan = id(&server.post(&format!("/clusters/{slow}/scans"), Value::Null).await.expect(202));
    requested.reached().await;
    server.scan(&other).await;
    assert_eq!(server.get(&format!("/scans/{scan}")).await.expect(200)["state"], "running");
}
