//! Campaigns, through the API.

use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use serde_json::{Value, json};
use unstick::domain::{Campaign, CampaignId, Estimate, Standing, Time};
use unstick_lab::{ClusterSpec, Fault, Lab, Reach, StandIn, Version};
use unstick_rules::Stage;

use super::{COUNT, cluster_named, dump, upload};
use crate::access::support::{Browser, add_token, add_user, column, sql};
use crate::harness::{Reply, Server, id};

const OLD: &str = "v1.28.7+vmware.1";
const NEW: &str = "v1.29.6+vmware.1";

/// Starts a campaign, and gives its path.
async fn start(server: &Server, campaign: Value) -> String {
    let path = format!("/campaigns/{}", id(&server.post("/campaigns", campaign).await.expect(201)));
    server.until("/scans", |scans| scans["items"][0]["state"] == "done").await;
    path
}

async fn member(server: &Server, campaign: &str, name: &str) -> Value {
    let clusters = server.get(campaign).await.expect(200)["clusters"].take();
    clusters.as_array().unwrap().iter().find(|one| one["cluster"]["name"] == name).unwrap().clone()
}

fn names(campaign: &Value) -> Vec<&str> {
    campaign["clusters"].as_array().unwrap().iter().map(|one| one["cluster"]["name"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn a_cluster_is_followed_from_ready_to_its_last_node() {
    let (lab, server) = tokio::join!(Lab::start(Version::V1beta2), Server::start());
    let portal = lab.create(ClusterSpec::new("web", "portal")).await;
    let site = server.register("site", &lab.kubeconfig()).await;
    let near = start(&server, json!({ "name": "Near", "version": "1.29" })).await;
    let far = start(&server, json!({ "name": "Far", "version": "v1.30.2" })).await;
    let stands = async |stage: &str, verdict: Value| {
        let now = member(&server, &near, "portal").await;
        assert_eq!((&now["stage"], &now["verdict"]), (&json!(stage), &verdict), "{now:#}");
        now
    };
    stands("ready", json!("go")).await;
    assert_eq!(member(&server, &far, "portal").await["hops"], json!(["v1.29", "v1.30.2"]));

    sql(&server, "UPDATE clusters SET last_scan_at = last_scan_at - 86400000").await.unwrap();
    let outdated = stands("blocked", json!("unknown")).await;
    assert!(outdated["blindSpots"].to_string().contains("too old"), "{outdated}");
    portal.set_reach(Reach::Unreachable).await;
    server.scan(&site).await;
    stands("blocked", json!("unknown")).await;
    portal.set_reach(Reach::Direct).await;

    lab.hold(StandIn::Rollouts).await;
    portal.patch(json!({ "spec": { "topology": { "version": NEW } } })).await;
    lab.settle().await;
    lab.step().await;
    lab.step().await;
    server.scan(&site).await;
    let midway = stands("upgrading", json!("go")).await;
    let pools = midway["progress"]["pools"].as_array().unwrap();
    let counts = pools.iter().map(|pool| format!("{} {}/{}", pool["name"], pool["upgraded"], pool["machines"]));
    assert_eq!(Vec::from_iter(counts), [r#""control plane" 1/1"#, r#""pool md-0" 1/2"#, r#""pool md-1" 0/1"#]);
    let cluster = cluster_named(&server, "portal").await;
    assert_eq!((&cluster["runningVersion"], &cluster["version"]), (&json!(OLD), &json!(NEW)));
    assert_eq!(cluster["upgrade"], midway["progress"]);

    lab.release(StandIn::Rollouts).await;
    server.scan(&site).await;
    let done = stands("done", Value::Null).await;
    assert!(done["hops"] == json!([]) && done["startedAt"].is_string() && done["doneAt"].is_string(), "{done}");
    assert_eq!(server.get(&near).await.json["estimate"]["finished"], 1);
    let next = member(&server, &far, "portal").await;
    assert_eq!((&next["stage"], &next["hops"]), (&json!("ready"), &json!(["v1.30.2"])));
    let cluster = cluster_named(&server, "portal").await;
    assert_eq!((&cluster["runningVersion"], &cluster["upgrade"]), (&json!(NEW), &Value::Null));

    let events = server.items("/events?type=campaign.stageChanged").await;
    let own = events.iter().map(|event| event["data"].clone()).filter(|data| data["campaign"] == "Near");
    assert_eq!(column(&Vec::from_iter(own), "stage"), ["ready", "blocked", "upgrading", "done"]);
}

#[tokio::test]
async fn blockers_are_grouped_fixed_in_a_batch_and_shown_only_to_those_who_may_see_them() {
    let (lab, server) = tokio::join!(Lab::start(Version::V1beta1), Server::start());
    for (name, ring) in [("cell-1", "first"), ("cell-2", "first"), ("core", "last")] {
        lab.create(ClusterSpec::new("ran", name).fault(Fault::WorkerCount).unreachable()).await;
        lab.edit("Cluster", "ran", name, |cluster| cluster["metadata"]["labels"]["ring"] = ring.into()).await;
    }
    let site = server.register("site", &lab.kubeconfig()).await;
    let path =
        start(&server, json!({ "name": "<b>First</b> | ring", "version": NEW, "labelSelector": "ring=first" })).await;
    let campaign = server.get(&path).await.expect(200);
    assert_eq!(names(&campaign), ["cell-1", "cell-2"]);
    assert_eq!(campaign["blockers"], json!([{ "rule": COUNT, "clusters": 2, "stuck": 0, "fixable": 2 }]));
    let first = &campaign["clusters"][0];
    assert_eq!([&first["stage"], &first["verdict"], &first["reasons"][0]["rule"]], ["blocked", "noGo", COUNT]);

    let limited = async |name| add_token(&server, "operator", json!([id(&cluster_named(&server, name).await)])).await;
    let (inside, outside) = (limited("cell-2").await, limited("core").await);
    let read = async |token: &str, path: &str| server.call(token, Method::GET, path, Value::Null).await;
    let own = read(&inside, &path).await.expect(200);
    assert_eq!((names(&own), &own["stages"]["blocked"]), (vec!["cell-2"], &json!(1)));
    read(&outside, &path).await.refused(403, "outside this campaign");
    assert_eq!(read(&outside, "/campaigns").await.expect(200)["items"], json!([]));

    let csv = server.get(&format!("{path}/export")).await.text;
    assert!(csv.contains(&format!(r#""ran/cell-1","blocked","{OLD}","{NEW}","no-go","{COUNT}: "#)), "{csv}");
    let markdown = server.get(&format!("{path}/export?format=markdown")).await.text;
    for wanted in
        [r"# Campaign: \<b\>First\</b\> \| ring", "| legacy-worker-count | 2 | 0 | 2 |", "| ran/cell-2 | blocked |"]
    {
        assert!(markdown.contains(wanted), "{markdown}");
    }
    let metrics = Reply::of(server.request(Method::GET, "/metrics")).await.text;
    let series =
        format!(r#"unstick_campaign_clusters{{campaign="{}",version="{NEW}",stage="blocked"}} 2"#, id(&campaign));
    assert!(metrics.contains(&series), "{metrics}");

    let batches = format!("{path}/batches");
    server.post(&batches, json!({ "rule": "nodeconfig-stall" })).await.refused(409, "no cluster of the campaign");
    let proposed = server.post(&batches, json!({ "rule": COUNT })).await.expect(200);
    let batch = server.get(&format!("/batches/{}", proposed["batchId"].as_str().unwrap())).await.expect(200);
    assert_eq!(column(batch["members"].as_array().unwrap(), "clusterName"), ["cell-1", "cell-2"]);
    assert_eq!(server.post(&batches, json!({ "rule": COUNT })).await.expect(200)["batchId"], batch["id"]);

    let core = format!("/clusters/{}", id(&cluster_named(&server, "core").await));
    server.patch(&core, json!({ "labels": { "ring": "first" } })).await.expect(200);
    assert_eq!(member(&server, &path, "core").await["verdict"], "noGo", "a cluster that joins needs no scan");

    lab.edit("Cluster", "ran", "core", |cluster| {
        let topology = &mut cluster["spec"]["topology"];
        topology["variables"].as_array_mut().unwrap().retain(|variable| variable["name"] != "worker");
        let pools = topology["workers"]["machineDeployments"].as_array_mut().unwrap();
        pools.iter_mut().for_each(|pool| pool["variables"] = json!({}));
    })
    .await;
    add_user(&server, "omar", "operator", Value::Null).await;
    let page = Browser::signed_in(&server, "omar").await.post(&batches, &[("rule", COUNT)]).await.text;
    let refusal = page.split_once("Not every fix could join one batch.").unwrap().1.split_once("</section>").unwrap().0;
    assert!(refusal.contains(&id(&batch)) && refusal.contains("<p>core"), "one was mended by hand: {refusal}");
    assert!(!page.contains("<b>First"));

    server.delete(&path).await.expect(204);
    server.post(&batches, json!({ "rule": COUNT })).await.refused(409, "the campaign ended");
    server.delete(&format!("/clusters/{site}")).await.expect(204);
    assert_eq!(names(&server.get(&path).await.json), ["cell-1", "cell-2", "core"], "its record outlives its clusters");
}

#[tokio::test]
async fn bad_input_is_refused_and_an_earlier_upload_gives_no_verdict() {
    let server = Server::start().await;
    for (campaign, words) in [
        (json!({ "name": " ", "version": "v1.29" }), "name must not be empty"),
        (json!({ "name": "Next", "version": "" }), "version must not be empty"),
        (json!({ "name": "Next", "version": "latest" }), "not a Kubernetes version"),
        (json!({ "name": "Next", "version": "v1.29", "labelSelector": "ring in (" }), "label selector"),
    ] {
        server.post("/campaigns", campaign).await.refused(400, words);
    }
    upload(&server, "far", dump(&[], &["shop"])).await.expect(201);
    let path = start(&server, json!({ "name": "Next", "version": "v1.29" })).await;
    let before = member(&server, &path, "shop").await;
    assert_eq!([&before["stage"], &before["verdict"]], ["blocked", "unknown"]);
    assert!(before["blindSpots"].to_string().contains("No snapshot of it has been uploaded"), "{before}");
    upload(&server, "far", dump(&[], &["shop"])).await.expect(201);
    assert_eq!(member(&server, &path, "shop").await["verdict"], "noGo");
}

#[test]
fn the_estimate_keeps_the_pace_since_the_first_finished_cluster_began() {
    let hour = |hours| Time(Timestamp::UNIX_EPOCH + SignedDuration::from_hours(hours));
    let campaign = Campaign {
        id: CampaignId::generate(),
        name: "Next".to_owned(),
        version: NEW.to_owned(),
        label_selector: None,
        created_by: "ada".to_owned(),
        created_at: hour(0),
        ended_at: None,
    };
    let already = Standing { stage: Stage::Done, ..Standing::UNKNOWN };
    let finished = |from, to| Standing { started_at: Some(hour(from)), done_at: Some(hour(to)), ..already.clone() };
    assert_eq!(Estimate::of(&campaign, &[&already, &Standing::UNKNOWN], hour(106)), None);

    let all = [finished(100, 101), finished(101, 103), finished(102, 105), already.clone(), Standing::UNKNOWN];
    let expected = Estimate { finished: 3, median_seconds: Some(7200), finish_at: Some(hour(108)) };
    assert_eq!(Estimate::of(&campaign, &all.each_ref(), hour(106)), Some(expected));
}
