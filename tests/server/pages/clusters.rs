//! What the pages of clusters, silences and windows say and accept.

use serde_json::json;
use unstick::domain::Clock;
use unstick_lab::{ClosedPort, ClusterSpec, Lab, Version};

use super::forms::{accepted, assert_beside, two_contexts};
use super::{assert_shows, faulty_dump, node, signed_in_as, upload, words};
use crate::access::support::{Browser, PASSWORD, add_user, header, sql, text};
use crate::fleet::credentials::with_wrong_token;
use crate::fleet::groups::labelled_dump;
use crate::harness::{Server, id};

async fn limited_to(server: &Server, role: &str, clusters: &[&str]) -> Browser {
    add_user(server, "lim", role, json!(clusters)).await;
    Browser::signed_in(server, "lim").await
}

/// The id of the first workload cluster of a management cluster.
async fn workload_of(server: &Server, management: &str) -> String {
    id(&server.items(&format!("/clusters?managementId={management}")).await[0])
}

#[tokio::test]
async fn wrong_credentials_get_their_cause_and_a_way_to_insist() {
    let (lab, server) = (Lab::start(Version::V1beta1).await, Server::start().await);
    let mut browser = signed_in_as(&server, "ada", "admin").await;
    let wrong = with_wrong_token(&lab.kubeconfig());
    let draft = accepted(&mut browser, "/clusters/new", &[("kubeconfig", &wrong)]).await;
    let tested = browser.get(&draft).await;
    assert_shows(&tested, 200, "answers, but this kubeconfig does not work");
    assert!(!tested.text.contains("until it answers"));
    let register = draft.replace("/new", "");
    assert_shows(&browser.post(&register, &[("name", "site")]).await, 400, "(401)");
    let path = accepted(&mut browser, &register, &[("name", "site"), ("insist", "on")]).await;

    let form = format!("{path}/credentials");
    accepted(&mut browser, &form, &[("kubeconfig", &lab.kubeconfig())]).await;
    assert_beside(&browser.post(&form, &[("kubeconfig", &wrong)]).await, "kubeconfig", "Nothing was saved");
    accepted(&mut browser, &form, &[("kubeconfig", &wrong), ("insist", "on")]).await;
}

#[tokio::test]
async fn a_workload_cluster_shows_what_it_inherits_and_is_not_called_removed() {
    let (lab, server) = (Lab::start(Version::V1beta1).await, Server::start().await);
    let cell = lab.create(ClusterSpec::new("ran", "cell")).await;
    let site = server.register("hub", &lab.kubeconfig()).await;
    let window = json!({ "days": ["sat"], "start": "22:00", "end": "04:00", "timeZone": "UTC" });
    let rules = json!({ "nodeconfig-stall": { "enabled": false } });
    let site_path = format!("/clusters/{site}");
    server.patch(&site_path, json!({ "schedule": "12h", "windows": [window], "rules": rules })).await.expect(200);
    let workload = workload_of(&server, &site).await;
    let path = format!("/clusters/{workload}");

    let mut limited = limited_to(&server, "admin", &[&workload]).await;
    let page = limited.get(&format!("{path}/settings")).await;
    for text in ["Schedule12h, next", "Sat 22:00–04:00 UTC(from its management cluster)", "Inherited (off)"] {
        assert_shows(&page, 200, text);
    }
    assert!(!words(&page.text).contains("hub") && !page.text.contains(&site));
    server.patch(&site_path, json!({ "readOnly": true })).await.expect(200);
    assert_shows(&limited.get(&path).await, 200, "Never: it is read-only (from its management cluster)");
    let mut admin = signed_in_as(&server, "ada", "admin").await;
    assert_shows(&admin.get(&path).await, 200, "(from its management cluster hub)");

    server.register("cell", &cell.kubeconfig()).await;
    let next = accepted(&mut admin, &format!("{path}/remove"), &[("confirm", "cell")]).await;
    assert_shows(&admin.get(&next).await, 200, "The cluster stays, because its management cluster still brings it");
}

#[tokio::test]
async fn a_removed_cluster_is_listed_and_shows_its_history() {
    let server = Server::start().await;
    let mut browser = signed_in_as(&server, "ada", "admin").await;
    let site = text(&upload(&server, "north", faulty_dump("ran", 1)).await["clusterId"]);
    let workload = workload_of(&server, &site).await;
    let next = accepted(&mut browser, &format!("/clusters/{site}/remove"), &[("confirm", "north")]).await;
    assert!(browser.get(&next).await.text.contains("/?removed=on"));
    assert_shows(&browser.get("/?removed=on").await, 200, "Removed cell-0000 ran on north, removed");
    assert_shows(&browser.get(&format!("/clusters/{workload}")).await, 200, "Archived · legacy-worker-count");
    assert_shows(&browser.get(&format!("/clusters/{site}/scans")).await, 200, "admin-token");
    assert_shows(&browser.get("/findings?state=archived").await, 200, "worker.count");
}

#[tokio::test]
async fn a_window_that_is_half_filled_in_is_refused_and_a_stale_form_too() {
    let (server, nowhere) = (Server::start().await, ClosedPort::reserve());
    let mut browser = signed_in_as(&server, "ada", "admin").await;
    let cluster = format!("/clusters/{}", server.register("edge", &nowhere.kubeconfig()).await);
    for (form, stored) in [(&*format!("{cluster}/windows"), &*cluster), ("/settings/windows", "/settings/windows")] {
        let window = |start, end| [("days0", "sat"), ("start0", start), ("end0", end), ("zone0", "UTC")];
        assert_beside(&browser.post(form, &window("", "")).await, "start0", "Nothing was saved");
        assert_beside(&browser.post(form, &window("22:00", "")).await, "end0", "the time at which it closes");
        let before = server.get(stored).await;
        let revision = header(&before, "etag").trim_matches('"');
        accepted(&mut browser, form, &window("22:00", "04:00")).await;

        let removal = [&window("22:00", "04:00")[..], &[("remove0", "on")]].concat();
        let stale = [&removal[..], &[("revision", revision)]].concat();
        assert_eq!(browser.post(form, &stale).await.status, 412);
        assert_eq!(server.get(stored).await.json["windows"][0]["days"], json!(["sat"]));
        accepted(&mut browser, form, &removal).await;
        assert_eq!(server.get(stored).await.json["windows"], json!([]));
    }
}

#[tokio::test]
async fn change_control_that_is_half_filled_in_is_refused() {
    let server = Server::start().await;
    let mut browser = signed_in_as(&server, "ada", "admin").await;
    let without_system = browser.post("/settings/changes", &[("isRequired", "on")]).await;
    assert_beside(&without_system, "changeControl", "Nothing was saved");
    let without_tick = browser.post("/settings/changes", &[("requiredFor", "env=prod")]).await;
    assert_beside(&without_tick, "requiredFor", "Nothing was saved");
}

#[tokio::test]
async fn a_limited_operator_is_offered_only_the_silences_that_they_may_make_and_end() {
    let server = Server::start().await;
    let site = text(&upload(&server, "north", faulty_dump("ran", 1)).await["clusterId"]);
    let mut browser = limited_to(&server, "operator", &[&workload_of(&server, &site).await]).await;
    assert!(!browser.get("/settings/silences").await.text.contains("The whole fleet"));

    let path = format!("/findings/{}", id(&server.finding("legacy-worker-count").await));
    accepted(&mut browser, &format!("{path}/silences"), &[("reason", "Asked the vendor"), ("length", "4h")]).await;
    let own = id(&server.items("/silences").await[0]);
    let wider = json!({ "clusterId": site, "reason": "The site moves", "expiresAt": "2999-01-01T00:00:00Z" });
    let wider = id(&server.post("/silences", wider).await.expect(201));
    for page in [browser.get(&path).await, browser.get("/settings/silences").await] {
        for text in ["Asked the vendor By lim · ends in 3 h", "The site moves", "2999-01-01"] {
            assert_shows(&page, 200, text);
        }
        assert!(page.text.contains(&format!("{own}/end")) && !page.text.contains(&format!("{wider}/end")));
    }

    server.delete(&format!("/silences/{wider}")).await.expect(204);
    let lift = format!("/settings/silences/{own}/end?findingId={}", path.trim_start_matches("/findings/"));
    assert!(accepted(&mut browser, &lift, &[]).await.starts_with(&path));
    assert_eq!(server.get(&path).await.json["state"], "open");
}

#[tokio::test]
async fn clusters_of_one_name_are_told_apart_and_selected_by_labels() {
    let server = Server::start().await;
    let mut shops = Vec::new();
    for (site, env) in [("north", "prod"), ("south", "test")] {
        let site = text(&upload(&server, site, labelled_dump(&[("shop", env)], true)).await["clusterId"]);
        shops.push(workload_of(&server, &site).await);
    }
    let mut limited = limited_to(&server, "viewer", &[&shops[0], &shops[1]]).await;
    for list in ["/?", "/?all=on&", "/findings?"] {
        let (all, selected) = (limited.get(list).await, limited.get(&format!("{list}labelSelector=env%3Dtest")).await);
        assert_shows(&all, 200, "shop retail on north");
        assert_shows(&selected, 200, "shop retail on south");
        assert!(!words(&selected.text).contains("north"), "{list}");
        assert_beside(&limited.get(&format!("{list}labelSelector=env+in")).await, "labelSelector", "is not part of");
    }
    assert!(limited.get("/findings.csv?labelSelector=env%3Dtest").await.text.trim_end().ends_with(r#""south""#));

    let mut admin = signed_in_as(&server, "ada", "admin").await;
    let (path, form) = (format!("/clusters/{}", shops[0]), format!("/clusters/{}/labels", shops[0]));
    accepted(&mut admin, &form, &[("labels", "wave=1, tier=gold")]).await;
    assert_beside(&admin.post(&form, &[("labels", "wave=two words")]).await, "labels", "not a label value");
    accepted(&mut admin, &form, &[("labels", "wave=2")]).await;
    assert_eq!(server.get(&path).await.json["labels"], json!({ "env": "prod", "wave": "2" }));
    upload(&server, "north", labelled_dump(&[("shop", "prod")], false)).await;
    assert_shows(&admin.get("/?groupBy=env").await, 200, "Mean time to fix prod1");
}

#[tokio::test]
async fn the_name_follows_the_context_and_commands_are_a_block() {
    let (server, nowhere) = (Server::start().await, ClosedPort::reserve());
    let mut browser = signed_in_as(&server, "ada", "admin").await;
    let kubeconfig = two_contexts(nowhere.port());
    let east = accepted(&mut browser, "/clusters/new", &[("kubeconfig", &kubeconfig), ("context", "east")]).await;
    let west = accepted(&mut browser, &east, &[("name", "east"), ("context", "west")]).await;
    assert!(browser.get(&west).await.text.contains(r#"name="name" required value="west""#));
    let added = accepted(&mut browser, &west.replace("/new", ""), &[("name", "west"), ("context", "east")]).await;
    assert_eq!(server.get(&added).await.json["name"], "east");

    let plugin = kubeconfig.replace(r#""token":"planted-token""#, r#""exec":{"command":"tanzu"}"#);
    let draft = accepted(&mut browser, "/clusters/new", &[("kubeconfig", &plugin), ("context", "east")]).await;
    let replaced = browser.post(&format!("{added}/credentials"), &[("kubeconfig", &plugin), ("context", "east")]).await;
    for page in [browser.get(&draft).await, replaced] {
        let block = page.text.split_once("<pre>").unwrap().1.split_once("</pre>").unwrap().0;
        assert!(block.starts_with("unstick rbac |") && block.ends_with("--user unstick"), "{block}");
        assert_eq!(block.lines().count(), 5);
    }
}

#[tokio::test]
async fn health_is_stale_once_the_scans_that_cover_a_cluster_are_late() {
    let server = Server::start_with(&["--schedule", "5m"]).await;
    let scanned = Clock::system().now().0.as_millisecond() - 90 * 60_000;
    let add = async |schedule: &str, management: &str| {
        let id = uuid::Uuid::now_v7();
        let row = format!(
            "INSERT INTO clusters (id, name, source, created_at, last_scan_at, schedule, management_id)
             VALUES ('{id}', 'edge', 'management', 0, {scanned}, {schedule}, {management})"
        );
        sql(&server, &row).await.unwrap();
        let cluster = server.get(&format!("/clusters/{id}")).await.expect(200);
        (format!("'{id}'"), json!([cluster["health"], cluster["isStale"]]))
    };
    let (late, daily) = (add("NULL", "NULL").await, add(r#"'"24h"'"#, "NULL").await);
    assert_eq!((&late.1, &daily.1), (&json!(["stale", true]), &json!(["healthy", false])));
    assert_eq!(add("NULL", &daily.0).await.1, daily.1);
    assert_eq!(add(r#"'"off"'"#, &late.0).await.1, late.1);
    assert_eq!(add(r#"'"off"'"#, "NULL").await.1, json!(["healthy", true]));
    assert_eq!(server.items("/clusters?health=stale").await.len(), 2);
}

#[tokio::test]
async fn an_admin_keeps_the_clusters_in_a_browser() {
    let (server, nowhere) = (Server::start().await, ClosedPort::reserve());
    add_user(&server, "ada", "admin", json!(null)).await;
    upload(&server, "north", labelled_dump(&[("shop", "prod")], true)).await;
    upload(&server, "north", labelled_dump(&[("shop", "prod")], false)).await;
    let south = upload(&server, "south", labelled_dump(&[("shop", "test")], true)).await["clusterId"].clone();
    let scene =
        json!({ "url": server.url, "password": PASSWORD, "kubeconfig": two_contexts(nowhere.port()), "south": south });
    node::drive("clusters.js", scene).await;
}
