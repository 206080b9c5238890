//! An approved fix waits at a shut gate, says why, and goes on when it opens.

use jiff::{Timestamp, ToSpan};
use serde_json::{Value, json};
use unstick::domain::{Clock, RemediationState};
use unstick::store::{Store, remediations};
use unstick_lab::{ClusterSpec, Fault, Pool, StandIn, When};

use super::scene::*;

fn freeze() -> Value {
    json!({ "freeze": { "reason": "the sales week" } })
}

#[tokio::test]
async fn freeze_read_only_and_windows_hold_a_fix_without_a_request_to_its_cluster() {
    let scene = Scene::of(Fault::WorkerCount).await;
    let management = format!("/clusters/{}", scene.management_id);
    let cluster = format!("/clusters/{}", text(&scene.finding(COUNT).await["clusterId"]));
    let window = |from: i32, to: i32| {
        let now = Timestamp::now().in_tz("Asia/Kolkata").unwrap();
        let clock = |hours: i32| (&now + hours.hours()).strftime("%H:%M").to_string();
        json!({ "windows": [{ "start": clock(from), "end": clock(to), "timeZone": "Asia/Kolkata" }] })
    };
    scene.settings(freeze()).await;
    scene.patch(&management, json!({ "readOnly": true })).await.expect(200);
    scene.patch(&cluster, window(2, 4)).await.expect(200);
    scene.rescan().await;

    let fix = scene.propose(COUNT).await;
    assert_eq!((text(&fix["dryRun"]["result"]), items(&fix["expectedHolds"]).len()), ("skipped", 3));
    assert!(scene.lab.calls().iter().all(|call| call.verb != "patch"), "a read-only cluster gets no dry run");
    let requests = scene.proxy.requests().len();
    scene.approve(&fix).await;
    assert!(scene.held_by(&fix, "freeze").await.contains("the sales week"));
    assert!(scene.held_by(&fix, "read-only").await.contains("read-only"));
    assert!(scene.held_by(&fix, "maintenance-window").await.contains("opens at"));

    assert_eq!(scene.settings(json!({ "maxRollouts": 2 })).await["freeze"], freeze()["freeze"]);
    scene.settings(json!({ "freeze": null })).await;
    assert_eq!(scene.watch(&fix, |fix| items(&fix["waitingFor"]).len() == 2).await["state"], "approved");
    assert_eq!(scene.proxy.requests().len(), requests);
    scene.patch(&management, json!({ "readOnly": false })).await.expect(200);
    scene.watch(&fix, |fix| items(&fix["waitingFor"]).len() == 1).await;
    assert_eq!(scene.writes(), [""; 0]);
    scene.patch(&cluster, window(-1, 1)).await.expect(200);
    assert_eq!(scene.reaches(&fix, "verified").await["waitingFor"], Value::Null);
}

#[tokio::test]
async fn a_paused_cluster_holds_a_fix_until_it_is_unpaused() {
    let scene = Scene::with([shop(Fault::PoolLabels).fault(Fault::Paused)]).await;
    let fix = scene.propose(LABELS).await;
    assert_eq!(fix["expectedHolds"][0]["gate"], "paused");
    scene.approve(&fix).await;
    assert!(scene.held_by(&fix, "paused").await.contains("is paused"));
    scene.after_more_requests(60).await;
    let timeline = scene.items("/events").await;
    assert_eq!(timeline.iter().filter(|event| event["type"] == "remediation.waiting").count(), 1);
    assert_eq!(scene.writes(), [""; 0]);
    scene.shop.patch(json!({ "spec": { "paused": false } })).await;
    scene.reaches(&fix, "verified").await;
}

#[tokio::test]
async fn a_rollout_waits_for_the_control_plane_and_for_budgets_and_can_be_rejected() {
    let spec = shop(Fault::PoolLabels).fault(Fault::UnhealthyControlPlane).fault(Fault::TightBudget);
    let scene = Scene::with([spec.fault(Fault::NodeconfigStall)]).await;
    let fix = scene.propose(LABELS).await;
    scene.approve(&fix).await;
    assert!(scene.held_by(&fix, "etcd").await.contains("not healthy"));
    assert!(scene.held_by(&fix, "disruption-budget").await.contains("db/postgres"));
    scene.try_propose(&scene.finding(LABELS).await).await.refused(409, "already approved");
    // A fix that replaces no node passes these gates, and the held one does not hold the cluster.
    scene.cure(STALL).await;

    let rejected = scene.act(&fix, "reject", json!({ "comment": "next week" })).await.expect(200);
    assert_eq!((text(&rejected["state"]), &rejected["waitingFor"]), ("rejected", &Value::Null));
    assert!(text(&rejected["outcome"]).contains("next week"));
    assert_eq!(scene.writes(), ["delete pods", "create events"]);
}

#[tokio::test]
async fn a_rollout_waits_for_an_upgrade() {
    let scene = Scene::of(Fault::PoolLabels).await;
    scene.lab.hold(StandIn::Rollouts).await;
    scene.shop.patch(json!({ "spec": { "topology": { "version": "v1.28.9+vmware.1" } } })).await;
    scene.lab.settle().await;
    let fix = scene.propose(LABELS).await;
    scene.approve(&fix).await;
    assert!(scene.held_by(&fix, "upgrade").await.contains("upgrade is in progress"));
    assert_eq!(scene.writes(), [""; 0]);
    scene.lab.release(StandIn::Rollouts).await;
    scene.reaches(&fix, "verified").await;
}

async fn assert_database_refuses_to_start(scene: &Scene, fix: &Value) {
    let store = Store::open(&scene.data_dir(), Clock::system()).await.unwrap();
    let mut db = store.write().await.unwrap();
    let mut second = remediations::get(&mut db, text(&fix["id"]).parse().unwrap()).await.unwrap();
    second.execution.state = RemediationState::Applying;
    let refusal = remediations::save(&mut db, &second).await.unwrap_err().cause();
    assert!(refusal.contains("UNIQUE constraint failed: remediations.cluster_id"), "{refusal}");
}

#[tokio::test]
async fn one_fix_runs_on_a_cluster_and_the_fleet_has_a_cap_on_rollouts() {
    let two_pools = shop(Fault::PoolLabels).pool(Pool::new("md-0", 1)).pool(Pool::new("md-1", 1).label("rack", "r7"));
    let outlet = ClusterSpec::new("retail", "outlet").fault(Fault::PoolLabels).fault(Fault::NodeconfigStall);
    let scene = Scene::with([two_pools, outlet]).await;
    scene.settings(json!({ "maxRollouts": 1 })).await;
    scene.lab.hold(StandIn::Rollouts).await;
    let mut on_shop = Vec::new();
    for finding in scene.items(&format!("/findings?state=open&rule={LABELS}")).await {
        if finding["cluster"]["name"] == "shop" {
            on_shop.push(scene.try_propose(&finding).await.expect(201));
        }
    }
    scene.approve(&on_shop[0]).await;
    scene.reaches(&on_shop[0], "verifying").await;

    scene.approve(&on_shop[1]).await;
    let running = format!("{} (remediation {})", text(&on_shop[0]["title"]), text(&on_shop[0]["id"]));
    assert!(scene.held_by(&on_shop[1], "cluster-busy").await.contains(&running));
    assert_database_refuses_to_start(&scene, &on_shop[1]).await;
    let (rollout, restart) = (scene.propose_on("outlet", LABELS).await, scene.propose_on("outlet", STALL).await);
    scene.approve(&rollout).await;
    scene.held_by(&rollout, "rollout-cap").await;
    scene.approve(&restart).await;
    scene.reaches(&restart, "verifying").await;
    assert_eq!(scene.writes(), ["patch clusters", "create events"]);

    scene.lab.release(StandIn::Rollouts).await;
    let mut spans = Vec::new();
    for fix in on_shop.iter().chain([&rollout]) {
        let verified = scene.reaches(fix, "verified").await;
        spans.push(["startedAt", "finishedAt"].map(|field| text(&verified[field]).parse::<Timestamp>().unwrap()));
    }
    spans.sort();
    assert!(spans.concat().is_sorted(), "no two rollouts overlap: {spans:?}");
}

#[tokio::test]
async fn a_freeze_stops_a_fix_between_two_steps() {
    let scene = Scene::of(Fault::KubeletArgs).await;
    scene.lab.hold(StandIn::Classes).await;
    let fix = scene.propose(ARGS).await;
    scene.approve(&fix).await;
    scene.held_by(&fix, "retry").await;
    scene.settings(freeze()).await;
    scene.lab.release(StandIn::Classes).await;
    scene.held_by(&fix, "freeze").await;
    scene.act(&fix, "reject", Value::Null).await.expect(200);
    scene.ends(&fix, "failed", "was not carried out").await;
    assert_eq!(scene.writes(), ["create clusterclasses"]);

    scene.settings(json!({ "freeze": null })).await;
    scene.cure(ARGS).await;
    assert_eq!(scene.writes(), CORE_FIXES[2].writes, "the next fix takes up the copy that was left");
}

#[tokio::test]
async fn a_gate_that_shut_during_a_crash_gives_the_cluster_back() {
    let mut scene = Scene::of(Fault::WorkerCount).await;
    let fix = scene.propose(COUNT).await;
    let write = scene.proxy.pause_before(When::write());
    scene.approve(&fix).await;
    write.reached().await;
    scene.settings(freeze()).await;
    scene.restart_with(&["--fix-timeout", "2s"]).await;
    let waiting = scene.reaches(&fix, "approved").await;
    assert_eq!((text(&waiting["waitingFor"][0]["gate"]), journal(&waiting)), ("freeze", vec!["pending"]));
    assert_eq!(scene.writes(), [""; 0]);
}
