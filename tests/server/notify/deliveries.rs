use std::time::Duration;

use serde_json::{Value, json};

use super::standins::{StandIn, Trouble};
use super::{
    COUNT, PUBLIC_URL, add, change, delivered, faulty, finished, healthy, press_test, scan, start, start_with, text,
};
use crate::harness::id;

#[tokio::test]
async fn a_signed_message_names_its_event_and_can_be_delivered_again() {
    let (server, receiver) = (start().await, StandIn::webhook());
    let destination = add(&server, "webhook", receiver.config()).await;
    scan(&server, &[faulty("shop")]).await;
    let delivery = delivered(&server, &destination, 1).await.remove(0);
    let (finding, event) = (server.finding(COUNT).await, server.items("/events?type=finding.opened").await.remove(0));
    let (message_id, payload) = receiver.lock().service.messages[0].clone();
    assert_eq!((&message_id, &payload["type"], &payload["timestamp"]), (&id(&event), &event["type"], &event["at"]));
    for field in ["rule", "severity", "cluster", "subject", "summary", "clusterId"] {
        assert_eq!(payload["data"][field], finding[field]);
    }
    assert_eq!(payload["data"]["url"], format!("{PUBLIC_URL}/findings/{}", id(&finding)));

    let again = server.post(&format!("/deliveries/{}/redeliver", id(&delivery)), Value::Null).await.expect(202);
    assert_eq!(again["state"], "pending");
    assert_eq!(delivered(&server, &destination, 1).await[0]["attempts"], 2);
    let requests = receiver.lock().requests.clone();
    assert_eq!((requests.len(), &requests[0].body), (2, &requests[1].body));
    assert_eq!(requests[1].header("webhook-id"), message_id);
}

#[tokio::test]
async fn retry_after_is_honoured_in_both_forms() {
    let (server, receiver) = (start().await, StandIn::webhook());
    let destination = add(&server, "webhook", receiver.config()).await;
    let slow_down =
        |wait: String| Trouble::Answer { status: 429, header: Some(("retry-after", wait)), body: String::new() };
    receiver.next([slow_down("1".to_owned())]);
    scan(&server, &[faulty("shop"), faulty("edge")]).await;
    delivered(&server, &destination, 2).await;
    let requests = receiver.lock().requests.clone();
    assert!(requests[1].at - requests[0].at >= Duration::from_millis(990), "the other finding waited too");

    let later = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(2);
    receiver.next([slow_down(later.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string())]);
    scan(&server, &[healthy("shop"), faulty("edge")]).await;
    let log = server.until("/deliveries?state=pending", |log| log["items"][0]["error"].is_string()).await;
    let next: jiff::Timestamp = text(&log["items"][0]["nextAttemptAt"]).parse().unwrap();
    assert_eq!(next.duration_since(later).as_mins(), 0, "{log}");

    let sent_before = id(&server.items("/deliveries?state=delivered").await[0]);
    let again = server.post(&format!("/deliveries/{sent_before}/redeliver"), Value::Null).await.expect(202);
    assert_eq!(again["nextAttemptAt"], server.get(&format!("/destinations/{destination}")).await.json["retryAt"]);
    let next: jiff::Timestamp = text(&again["nextAttemptAt"]).parse().unwrap();
    assert_eq!(next.duration_since(later).as_mins(), 0, "sending again waits too: {again}");
}

#[tokio::test]
async fn a_test_shows_on_its_destination_and_the_audit_log_names_only_what_changed() {
    let (server, receiver) = (start().await, StandIn::webhook());
    let destination = add(&server, "webhook", receiver.config()).await;
    let last_error = async || server.get(&format!("/destinations/{destination}")).await.json["lastError"].clone();
    receiver.next([Trouble::status(500)]);
    let failed = press_test(&server, &destination).await;
    assert!(failed["error"].is_string());
    assert_eq!(last_error().await, failed["error"]);
    press_test(&server, &destination).await;
    assert_eq!(last_error().await, Value::Null);
    let tests = server.items("/audit?action=destination.test").await;
    assert_eq!([&tests[1]["detail"]["outcome"], &tests[0]["detail"]["outcome"]], ["failed", "delivered"]);
    assert_eq!(tests[1]["detail"]["error"], failed["error"]);

    let as_a_form_sends_it = json!({ "url": "", "secret": "", "authHeader": "X-Key", "authValue": "a key" });
    change(&server, &destination, json!({ "config": as_a_form_sends_it })).await.expect(200);
    let entry = server.items("/audit?action=destination.update").await.remove(0);
    assert_eq!(entry["detail"]["settings"], json!(["authHeader", "authValue"]));
}

#[tokio::test]
async fn a_failing_message_holds_back_its_own_finding_and_nothing_else() {
    let server = start_with(&["--delivery-timeout", "1h"]).await;
    let (silent, receiver) = (StandIn::webhook(), StandIn::webhook());
    silent.misbehave(|_| Some(Trouble::Hang));
    receiver.misbehave(|request| {
        let is_cursed = request.json["type"] == "finding.opened" && request.json["data"]["cluster"]["name"] == "shop";
        is_cursed.then(|| Trouble::status(500))
    });
    add(&server, "webhook", silent.config()).await;
    let destination = add(&server, "webhook", receiver.config()).await;
    scan(&server, &[faulty("shop"), healthy("edge")]).await;
    scan(&server, &[healthy("shop"), faulty("edge")]).await;
    scan(&server, &[healthy("shop"), healthy("edge")]).await;
    assert_eq!(receiver.heard(2).await, ["finding.opened edge", "finding.resolved edge"]);
    let shown = server.until(&format!("/destinations/{destination}"), |shown| shown["pending"] == 2).await;
    assert_eq!(shown["failed"], 0);

    receiver.behave();
    assert_eq!(receiver.heard(4).await[2..], ["finding.opened shop", "finding.resolved shop"]);
    silent.until("the one request that hangs", |shared| shared.requests.len() == 1).await;
}

#[tokio::test]
async fn a_receiver_that_is_gone_is_paused_and_gets_what_waited_when_resumed() {
    let (server, receiver) = (start().await, StandIn::webhook());
    let destination = add(&server, "webhook", receiver.config()).await;
    receiver.next([Trouble::status(410)]);
    scan(&server, &[faulty("shop")]).await;
    let failed = finished(&server, &destination, 1).await.remove(0);
    assert_eq!(failed["state"], "failed");
    scan(&server, &[healthy("shop")]).await;
    server
        .until(&format!("/destinations/{destination}"), |shown| shown["paused"] == true && shown["pending"] == 1)
        .await;
    server.post(&format!("/deliveries/{}/redeliver", id(&failed)), Value::Null).await.refused(409, "paused");
    assert_eq!(receiver.lock().requests.len(), 1);
    let pause = server.items("/audit?action=destination.pause").await.remove(0);
    assert_eq!((&pause["actor"], &pause["detail"]["reason"]), (&json!("unstick"), &failed["error"]));
    change(&server, &destination, json!({ "paused": false })).await.expect(200);
    assert_eq!(receiver.heard(1).await, ["finding.resolved shop"]);
}

#[tokio::test]
async fn the_log_is_paged_and_filtered_and_only_finished_deliveries_are_pruned() {
    let (mut server, receiver, down) = (start().await, StandIn::webhook(), StandIn::webhook());
    down.misbehave(|_| Some(Trouble::status(503)));
    let destination = add(&server, "webhook", receiver.config()).await;
    add(&server, "webhook", down.config()).await;
    scan(&server, &[faulty("a"), faulty("b"), faulty("c")]).await;
    let oldest = delivered(&server, &destination, 3).await.remove(0);
    let first = server.get("/deliveries?state=delivered&limit=2").await.expect(200);
    let rest = server.items(&format!("/deliveries?state=delivered&cursor={}", text(&first["next"]))).await;
    assert_eq!(rest, std::slice::from_ref(&oldest));
    for field in ["findingId", "clusterId"] {
        assert_eq!(server.items(&format!("/deliveries?{field}={}", text(&oldest[field]))).await.len(), 2);
    }
    server.get("/deliveries?state=lost").await.expect(400);

    server.restart().await;
    assert_eq!(server.get(&format!("/deliveries/{}", id(&oldest))).await.expect(200), oldest);
    server.flags.extend(["--delivery-retention-days".to_owned(), "0".to_owned()]);
    server.restart().await;
    let left = server.until("/deliveries", |log| log["items"].as_array().unwrap().len() == 3).await;
    assert!(left["items"].as_array().unwrap().iter().all(|delivery| delivery["state"] == "pending"));
    assert_eq!(server.items("/events?type=finding.opened").await.len(), 3);
}

#[tokio::test]
async fn a_route_takes_a_label_selector() {
    let (server, receiver) = (start().await, StandIn::webhook());
    let routes = |selector: &str| json!({ "routes": [{ "labelSelector": selector }] });
    let destination = super::add_with(&server, "webhook", receiver.config(), routes("env in (prod,stage),!lab")).await;
    change(&server, &destination, routes("env in prod")).await.refused(400, "selector");
    let labelled = |name: &str, labels: Value| {
        let mut cluster = faulty(name);
        cluster["metadata"]["labels"] = labels;
        cluster
    };
    let others = [faulty("bare"), labelled("bench", json!({ "env": "prod", "lab": "yes" }))];
    scan(&server, &[&others[..], &[labelled("shop", json!({ "env": "stage" }))]].concat()).await;
    scan(&server, &[&others[..], &[healthy("shop")]].concat()).await;
    assert_eq!(receiver.heard(2).await, ["finding.opened shop", "finding.resolved shop"]);
}
