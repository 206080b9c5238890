//! Windows that reach a cluster by its labels.

use jiff::{Timestamp, ToSpan};
use serde_json::json;
use unstick_lab::Fault;

use super::scene::*;

#[tokio::test]
async fn the_nearest_windows_that_match_a_clusters_labels_hold_its_fix() {
    let scene = Scene::of(Fault::WorkerCount).await;
    let management = format!("/clusters/{}", scene.management_id);
    let cluster = format!("/clusters/{}", text(&scene.finding(COUNT).await["clusterId"]));
    let windows = |selector: &str, from: i32, to: i32| {
        let clock = |hours: i32| (Timestamp::now() + hours.hours()).strftime("%H:%M").to_string();
        json!({ "windows": [{ "start": clock(from), "end": clock(to), "timeZone": "UTC", "labelSelector": selector }] })
    };
    let origin = async || scene.get(&format!("{cluster}/settings")).await.expect(200)["windowsOrigin"].clone();
    scene.put("/settings/windows", windows("env=prod", 2, 4)).await.expect(200);
    scene.patch(&management, windows("wave=1", -1, 1)).await.expect(200);
    assert!(origin().await.is_null());
    scene.patch(&management, json!({ "labels": { "env": "prod" } })).await.expect(200);
    assert_eq!(origin().await, "fleet");

    let fix = scene.propose(COUNT).await;
    scene.approve(&fix).await;
    scene.held_by(&fix, "maintenance-window").await;
    assert_eq!(scene.items("/remediations?labelSelector=env=prod").await.len(), 1);
    assert!(scene.items("/remediations?labelSelector=env=test").await.is_empty());
    assert_eq!(scene.writes(), [""; 0]);

    scene.patch(&cluster, json!({ "labels": { "wave": "1" } })).await.expect(200);
    assert_eq!(origin().await, "management");
    scene.reaches(&fix, "verified").await;
}
