//! The pages of fixes and batches say what is true now, and name things as people do.

use jiff::{Timestamp, ToSpan};
use serde_json::{Value, json};
use unstick_lab::{ClusterSpec, Fault};

use super::{assert_shows, signed_in_as, words};
use crate::access::support::{Browser, add_user, header};
use crate::fixes::scene::*;
use crate::harness::{Reply, id};
use crate::notify::standins::StandIn;
use crate::notify::standins::servicenow::ServiceNow;

#[track_caller]
fn assert_lacks(page: &Reply, text: &str) {
    let words = words(&page.text);
    assert!(page.status == 200 && !words.contains(text), "did not want `{text}`, got {}: {words}", page.status);
}

/// As a page gives a time before its script makes it local.
fn shown(time: &Value) -> String {
    text(time).parse::<Timestamp>().unwrap().strftime("%F %T UTC").to_string()
}

fn expected_gates(fix: &Value) -> Vec<&str> {
    items(&fix["expectedHolds"]).iter().map(|hold| text(&hold["gate"])).collect()
}

#[tokio::test]
async fn a_proposals_holds_and_dry_run_follow_what_happens_afterwards() {
    let scene = Scene::with([shop(Fault::PoolLabels).fault(Fault::Paused)]).await;
    let mut ada = signed_in_as(&scene, "ada", "admin").await;
    let management = format!("/clusters/{}", scene.management_id);
    let day = Timestamp::now().in_tz("Asia/Tokyo").unwrap().date() + 3.days();
    let window = json!({ "start": "22:00", "end": "23:00", "timeZone": "Asia/Tokyo", "firstDay": day });
    scene.patch(&management, json!({ "readOnly": true, "windows": [window] })).await.expect(200);
    let fix = scene.propose(LABELS).await;
    assert_eq!(expected_gates(&fix), ["read-only", "maintenance-window", "paused"]);
    let page = ada.get(&path(&fix)).await;
    assert_shows(&page, 200, &format!("opens at 22:00 on {} (Asia/Tokyo).", day.strftime("%A, %-d %B %Y")));
    assert_shows(&page, 200, "No dry run yet");

    // Settings count at once, and the cluster's own state from its next scan.
    scene.patch(&management, json!({ "readOnly": false, "windows": [] })).await.expect(200);
    scene.settings(json!({ "freeze": { "reason": "the sales week" } })).await;
    assert_eq!(expected_gates(&scene.current(&fix).await), ["freeze", "paused"]);
    scene.shop.patch(json!({ "spec": { "paused": false } })).await;
    scene.lab.settle().await;
    scene.rescan().await;
    assert_eq!(expected_gates(&scene.items("/remediations").await[0]), ["freeze"]);
    scene.settings(json!({ "freeze": null })).await;
    let page = ada.get(&path(&fix)).await;
    assert_lacks(&page, "it may have to wait");
    assert_lacks(&page, "is registered read-only");

    let verified = scene.apply(&fix).await;
    assert_eq!(verified["dryRun"]["result"], "passed");
    assert_shows(&ada.get(&path(&fix)).await, 200, "Dry run passed");

    tamper(&scene, "UPDATE remediations SET proposed_at = 0, approved_at = 0, finished_at = 86400000").await;
    assert_shows(&ada.get("/remediations").await, 200, "1970-01-02 00:00:00 UTC");
    let rollback = scene.apply(&scene.act(&fix, "rollback", Value::Null).await.expect(201)).await;
    let history = ada.get("/remediations?state=rolledBack").await;
    assert_shows(&history, 200, &shown(&rollback["finishedAt"]));
    let page = ada.get(&path(&fix)).await;
    assert_shows(&page, 200, "A rollback (open it) has reverted it.");
    assert!(page.text.contains(&format!(r#"(<a href="{}">"#, path(&rollback))));
    assert_lacks(&page, "Can be rolled back");
}

#[tokio::test]
async fn a_held_batch_says_why_and_goes_on_without_its_dropped_members() {
    let sites = ["alpha", "beta", "gamma"];
    let scene = Scene::with(sites.map(|name| ClusterSpec::new("edge", name).fault(Fault::WorkerCount))).await;
    let mut abe = signed_in_as(&scene, "abe", "approver").await;
    let mut fixes = Vec::new();
    for site in sites {
        fixes.push(scene.propose_on(site, COUNT).await);
    }
    let ids: Vec<String> = fixes.iter().map(id).collect();
    let made = scene.post("/batches", json!({ "remediationIds": ids })).await.expect(201);
    let batch = format!("/batches/{}", id(&made));
    let [drop, approve] = ["drop", "approve"].map(|verb| format!("{batch}/{verb}"));
    assert_shows(&abe.get(&batch).await, 200, "Changes on alpha");
    assert_shows(&abe.get(&path(&fixes[0])).await, 200, "Review the batch");

    add_user(&scene, "lia", "approver", json!([fixes[0]["clusterId"]])).await;
    let mut lia = Browser::signed_in(&scene, "lia").await;
    assert_shows(&lia.get(&path(&fixes[0])).await, 200, "also has clusters that are not yours");
    for page in [path(&fixes[0]), "/approvals".to_owned()] {
        let page = lia.get(&page).await;
        assert!(page.status == 200 && !page.text.contains(&batch), "it links to a page that she may not open");
    }

    assert_eq!(abe.post(&drop, &[("remediationId", &ids[0]), ("reason", "its owner is away")]).await.status, 303);
    let page = abe.get(&batch).await;
    let rest = ["Changes 2 clusters", "beta (edge on management) goes first", "Changes on beta", "Type “beta”"];
    for text in rest.into_iter().chain(["Dropped from its batch by abe: its owner is away."]) {
        assert_shows(&page, 200, text);
    }
    assert_lacks(&page, "Changes on alpha");
    scene.post(&drop, json!({ "remediationId": ids[0] })).await.refused(409, "on alpha cannot be dropped now");
    scene.post(&drop, json!({ "remediationId": scene.management_id })).await.refused(400, "not a member");

    scene.settings(json!({ "freeze": { "reason": "the sales week" } })).await;
    let decision = [("planHash", text(&made["planHash"])), ("confirm", "beta"), ("comment", "As agreed")];
    assert_eq!(abe.post(&approve, &decision).await.status, 303);
    let held =
        scene.until(&batch, |batch| items(&batch["members"])[1..].iter().all(|it| it["waitingFor"].is_array())).await;
    assert_eq!(held["waitingFor"], json!([{ "gate": "freeze", "reason": "All fixes are frozen: the sales week." }]));
    assert_eq!((text(&held["approvedBy"]), text(&held["comment"])), ("abe", "As agreed"));
    let page = abe.get(&batch).await;
    assert_shows(&page, 200, "Waiting on 2 clusters. All fixes are frozen: the sales week.");
    assert_shows(&page, 200, &format!("by abe, {}", shown(&held["approvedAt"])));
    assert_shows(&abe.get("/batches").await, 200, "Waiting: All fixes are frozen");

    let dropped = scene.post(&drop, json!({ "remediationId": ids[1] })).await.expect(200);
    assert_eq!((&dropped["members"][1]["state"], &dropped["planHash"]), (&json!("rejected"), &made["planHash"]));
    scene.settings(json!({ "freeze": null })).await;
    scene.reaches(&fixes[2], "verified").await;
    assert_eq!(scene.writes(), ["patch clusters", "create events"]);
    let page = abe.get(&batch).await;
    assert_shows(&page, 200, "The fix was verified on 1 of its 3 clusters.");
    assert_lacks(&page, "goes first");
    assert_eq!(scene.items("/audit?action=batch.drop").await.len(), 2);
}

#[tokio::test]
async fn the_forms_put_a_fix_under_a_change_request() {
    let (mut scene, now) = (Scene::of(Fault::WorkerCount).await, StandIn::start(ServiceNow::default()));
    scene.restart_with(&["--change-poll-interval", "1s"]).await;
    let destination = json!({ "name": "changes", "kind": "serviceNow", "config": now.config() });
    let destination = id(&scene.post("/destinations", destination).await.expect(201));
    let mut ada = signed_in_as(&scene, "ada", "admin").await;
    ada.get("/settings/fixes").await;
    let control = [("changeControl", &*destination), ("isRequired", "on"), ("requiredFor", "tier=production")];
    assert_eq!(ada.post("/settings/changes", &control).await.status, 303);
    assert_eq!(
        scene.get("/settings/fixes").await.expect(200)["changeControl"],
        json!({ "destinationId": destination, "requiredFor": { "tier": "production" } })
    );

    let fix = scene.propose(COUNT).await;
    let (page, form) = (path(&fix), format!("{}/change-request", path(&fix)));
    assert_shows(&ada.get(&page).await, 200, "Expires");
    assert_shows(&ada.post(&form, &[("changeRequest", "CHG 1")]).await, 400, "is like CHG0030001");
    assert_eq!(header(&ada.post(&form, &[("changeRequest", "CHG0099999")]).await, "location"), page);
    scene.until(&form, |request| request["state"] == "missing").await;
    assert_shows(&ada.get(&page).await, 200, "Change request CHG0099999 does not exist.");

    // With no key, Unstick opens one in place of the mistyped.
    assert_eq!(ada.post(&form, &[("changeRequest", "")]).await.status, 303);
    now.until("the request", |shared| !shared.service.changes.0.is_empty()).await;
    now.lock().service.changes.approve(0, 1);
    let request = scene.until(&form, |request| request["state"] == "approved").await;
    let planned = ada.get(&page).await;
    assert_shows(&planned, 200, &format!("CHG0030001 is planned to start at {}.", shown(&request["startsAt"])));
    assert_lacks(&planned, "Expires");

    let start = Timestamp::now() - 1.hour();
    let typed = |time: Timestamp| time.strftime("%FT%H:%M").to_string();
    let (not_before, not_after) = (typed(start), typed(start + 3.hours()));
    let decision = [
        ("planHash", text(&fix["planHash"])),
        ("confirm", "shop"),
        ("notBefore", &not_before),
        ("notAfter", &not_after),
    ];
    assert_eq!(ada.post(&format!("{page}/approve"), &decision).await.status, 303);
    scene.held_by(&fix, "change-request").await;
    now.lock().service.changes.approve(0, -1);
    let verified = scene.reaches(&fix, "verified").await;
    assert_eq!(verified["changeRequest"], "CHG0030001");
    assert_eq!(verified["notAfter"], format!("{not_after}:00Z"));
    assert_shows(&ada.get(&page).await, 200, &format!("Not after{}", shown(&verified["notAfter"])));
}
