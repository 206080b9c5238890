//! Labels on clusters, and the selectors that match them.

use reqwest::Method;
use serde_json::{Value, json};

use super::{COUNT, cluster_named, dump, history, upload};
use crate::access::support::{add_token, column, sql};
use crate::harness::{Server, id};

/// A dump whose Clusters each have an `env` label. They are all faulty, or all healthy.
pub fn labelled_dump(clusters: &[(&str, &str)], are_faulty: bool) -> String {
    let names: Vec<_> = clusters.iter().map(|(name, _)| *name).collect();
    let text = if are_faulty { dump(&[], &names) } else { dump(&names, &[]) };
    let mut list: Value = serde_json::from_str(&text).unwrap();
    for (index, (_, env)) in clusters.iter().enumerate() {
        list["items"][index]["metadata"]["labels"] = json!({ "env": env });
    }
    list.to_string()
}

/// `north` brings the production cluster `a` and the test cluster `b`. `south` brings the production cluster `z`.
async fn two_sites() -> Server {
    let server = Server::start().await;
    upload(&server, "north", labelled_dump(&[("a", "prod"), ("b", "test")], true)).await.expect(201);
    upload(&server, "south", labelled_dump(&[("z", "prod")], true)).await.expect(201);
    server
}

async fn set_labels(server: &Server, name: &str, labels: Value) -> Value {
    let path = format!("/clusters/{}", id(&cluster_named(server, name).await));
    server.patch(&path, json!({ "labels": labels })).await.expect(200)
}

async fn selected(server: &Server, selector: &str) -> Vec<String> {
    column(&server.items(&format!("/clusters?labelSelector={selector}")).await, "name")
}

async fn with_findings(server: &Server, query: &str) -> Vec<Value> {
    let findings = server.items(&format!("/findings?rule={COUNT}&sort=cluster&{query}")).await;
    findings.iter().map(|finding| finding["cluster"]["name"].clone()).collect()
}

#[tokio::test]
async fn a_cluster_has_its_own_labels_its_clusters_and_its_management_clusters() {
    let server = two_sites().await;
    set_labels(&server, "north", json!({ "region": "north", "env": "shared" })).await;
    let b = set_labels(&server, "b", json!({ "env": "prod", "wave": "1" })).await;
    assert_eq!(b["labels"], json!({ "env": "prod", "region": "north", "wave": "1" }));
    assert_eq!(b["labelSources"]["capi"], json!({ "env": "test" }));
    upload(&server, "north", labelled_dump(&[("a", "prod"), ("b", "test")], true)).await.expect(201);

    assert_eq!(selected(&server, "region=north").await, ["a", "b", "north"]);
    assert_eq!(selected(&server, "env=prod").await, ["a", "b", "z"]);
    assert_eq!(selected(&server, "env in (prod,shared),!wave").await, ["a", "north", "z"]);
    assert_eq!(selected(&server, "").await.len(), 5);
    let b = set_labels(&server, "b", json!({ "env": null })).await;
    assert_eq!(b["labels"], json!({ "env": "test", "region": "north", "wave": "1" }));

    let path = format!("/clusters/{}", id(&b));
    server.patch(&path, json!({ "labels": { "env": "two words" } })).await.refused(400, "not a label value");
    // Labels decide who sees a cluster, and which windows and change control cover it.
    let limited = add_token(&server, "admin", json!([id(&b)])).await;
    let relabel = json!({ "labels": { "env": "prod" } });
    server.call(&limited, Method::PATCH, &path, relabel).await.refused(403, "whole fleet");
}

#[tokio::test]
async fn lists_take_a_selector_within_the_callers_limits() {
    let server = two_sites().await;
    assert_eq!(with_findings(&server, "labelSelector=env=prod").await, ["a", "z"]);
    assert_eq!(with_findings(&server, "labelSelector=env!=prod").await, ["b"]);
    assert!(with_findings(&server, "labelSelector=env=none").await.is_empty());
    for list in ["clusters", "findings", "remediations", "trend"] {
        server.get(&format!("/{list}?labelSelector=env in prod")).await.refused(400, "selector");
    }

    let limited = add_token(&server, "viewer", json!([id(&cluster_named(&server, "south").await)])).await;
    for list in ["/clusters?", "/findings?rule=legacy-worker-count&"] {
        let page = server.call(&limited, Method::GET, &format!("{list}labelSelector=env=prod"), Value::Null).await;
        assert_eq!(page.expect(200)["items"].as_array().unwrap().len(), 1, "{list}");
    }
}

#[tokio::test]
async fn a_silence_by_selector_follows_the_labels() {
    let server = two_sites().await;
    let silence = |selector| json!({ "labelSelector": selector, "reason": "lab", "expiresAt": "2999-01-01T00:00:00Z" });
    server.post("/silences", silence(" ")).await.refused(400, "name a rule");
    assert_eq!(server.post("/silences", silence("env=test")).await.expect(201)["labelSelector"], "env=test");
    assert_eq!(with_findings(&server, "state=silenced").await, ["b"]);

    set_labels(&server, "z", json!({ "env": "test" })).await;
    assert_eq!(with_findings(&server, "state=silenced").await, ["b", "z"]);
    upload(&server, "north", labelled_dump(&[("a", "prod"), ("b", "prod"), ("c", "test")], true)).await.expect(201);
    assert_eq!(with_findings(&server, "state=silenced").await, ["c", "z"]);
    // A new cluster's finding is silenced from the start, so nobody is paged for it.
    let newest = id(&server.items(&format!("/findings?state=silenced&rule={COUNT}&sort=cluster")).await[0]);
    assert_eq!(history(&server, &newest).await, ["finding.opened"]);
}

#[tokio::test]
async fn time_to_fix_is_split_by_a_label() {
    let server = two_sites().await;
    let hours = "iif(cluster_name = 'retail/a', 4, iif(cluster_name = 'retail/z', 2, 1))";
    sql(&server, &format!("UPDATE findings SET opened_at = opened_at - {hours} * 3600000")).await.unwrap();
    upload(&server, "north", labelled_dump(&[("a", "prod"), ("b", "test")], false)).await.expect(201);
    upload(&server, "south", labelled_dump(&[("z", "prod")], false)).await.expect(201);

    let hours_to_fix = |trend: &Value| trend["meanSecondsToFix"].as_i64().map(|seconds| seconds / 3600);
    let trend = server.get("/trend?groupBy=env").await.expect(200);
    let groups = trend["groups"].as_array().unwrap();
    let groups: Vec<_> = groups.iter().map(|it| json!([it["value"], it["resolved"], hours_to_fix(it)])).collect();
    assert_eq!(groups, [json!(["prod", 2, 3]), json!(["test", 1, 1]), json!([null, 0, null])]);
    assert_eq!(hours_to_fix(&server.get("/trend?labelSelector=env=test").await.expect(200)), Some(1));
    server.get("/trend?groupBy=two words").await.refused(400, "not a label key");
}

#[tokio::test]
async fn search_finds_tickets_kinds_and_the_names_that_people_gave() {
    let server = two_sites().await;
    let first = id(&server.items(&format!("/findings?rule={COUNT}&sort=cluster")).await[0]);
    server.patch(&format!("/findings/{first}"), json!({ "ticket": { "key": "INC0012345" } })).await.expect(200);
    sql(&server, "UPDATE findings SET subject_kind = 'VSphereVM' WHERE cluster_name = 'retail/b'").await.unwrap();
    assert_eq!(with_findings(&server, "q=inc0012345").await, ["a"]);
    assert_eq!(with_findings(&server, "q=vspherevm").await, ["b"]);
    assert_eq!(with_findings(&server, "q=south").await, ["z"]);
}
