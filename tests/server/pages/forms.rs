//! Forms as a browser without a script posts them.

use reqwest::Method;
use serde_json::json;
use unstick_lab::ClosedPort;

use super::{assert_shows, faulty_dump, signed_in_as, upload};
use crate::access::support::{Browser, PASSWORD, add_user, header};
use crate::harness::{Reply, Server, id};

/// Posts a form that must be accepted, and gives where it leads.
pub async fn accepted(browser: &mut Browser, path: &str, fields: &[(&str, &str)]) -> String {
    let reply = browser.post(path, fields).await;
    assert_shows(&reply, 303, "");
    header(&reply, "location").to_owned()
}

#[track_caller]
pub fn assert_beside(page: &Reply, field: &str, text: &str) {
    let (_, rest) = page.text.split_once(&format!(r#"id="mistake-{field}""#)).unwrap_or_else(|| panic!("{page:?}"));
    let mistake = super::words(rest.split("</p>").next().unwrap());
    assert!(page.status == 400 && mistake.contains(text), "{mistake}");
}

async fn post_file(browser: &mut Browser, path: &str, file: &[u8]) -> Reply {
    let part = |name: &str| format!("--edge\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n");
    let head = format!("{}{}\r\n{}", part("csrf"), browser.csrf, part("file"));
    let request = browser.request(Method::POST, path).header("content-type", "multipart/form-data; boundary=edge");
    browser.send(request.body([head.as_bytes(), file, b"\r\n--edge--\r\n"].concat())).await
}

#[tokio::test]
async fn sign_in_leads_only_to_a_page_of_this_server() {
    let server = Server::start().await;
    add_user(&server, "vic", "viewer", json!(null)).await;
    let asked = Browser::new(&server).get("/findings?q=a+b").await;
    assert_eq!(header(&asked, "location"), "/sign-in?next=%2Ffindings%3Fq%3Da%2Bb");
    let cases = [
        ("%2Ffindings%3Fq%3Da%2Bb", "/findings?q=a+b"),
        ("//a.example", "/"),
        ("/%5Ca.example", "/"),
        ("/%09/a.example", "/"),
        ("https://a.example", "/"),
    ];
    for (next, destination) in cases {
        let mut browser = Browser::new(&server);
        browser.get("/sign-in").await;
        let fields = [("name", "vic"), ("password", PASSWORD)];
        assert_eq!(accepted(&mut browser, &format!("/sign-in?next={next}"), &fields).await, destination);
    }
}

pub fn two_contexts(port: u16) -> String {
    let context = |name| json!({ "name": name, "context": { "cluster": "site", "user": "robot" } });
    json!({
        "apiVersion": "v1", "kind": "Config", "contexts": [context("east"), context("west")],
        "clusters": [{ "name": "site", "cluster": { "server": format!("https://127.0.0.1:{port}"), "insecure-skip-tls-verify": true } }],
        "users": [{ "name": "robot", "user": { "token": "planted-token" } }],
    })
    .to_string()
}

#[tokio::test]
async fn a_tested_kubeconfig_stays_on_the_server_for_its_session_alone() {
    let (server, nowhere) = (Server::start().await, ClosedPort::reserve());
    let mut browser = signed_in_as(&server, "ada", "admin").await;
    let broken = browser.post("/clusters/new", &[("kubeconfig", "users: [planted-token")]).await;
    assert_beside(&broken, "kubeconfig", "");
    let huge = post_file(&mut browser, "/clusters/new", &vec![b' '; (4 << 20) + 1]).await;
    assert_shows(&huge, 413, "over the limit of 4 MiB");

    let utf16 = format!("\u{feff}{}", two_contexts(nowhere.port()))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect::<Vec<_>>();
    let first = header(&post_file(&mut browser, "/clusters/new", &utf16).await, "location").to_owned();
    let undecided = browser.get(&first).await;
    assert_shows(&undecided, 200, "Choose a context");
    let draft = accepted(&mut browser, &first, &[("context", "west"), ("name", "far west")]).await;
    let tested = browser.get(&draft).await;
    assert_shows(&tested, 200, "No connection to https://127.0.0.1");
    assert!(tested.text.contains(r#"value="far west""#) && tested.text.contains(r#"value="west" selected"#));

    let register = draft.replace("/new", "");
    let fields = [("name", "far west"), ("context", "west"), ("readOnly", "on")];
    let stranger = Browser::signed_in(&server, "ada").await.post(&register, &fields).await;
    assert_beside(&stranger, "kubeconfig", "no longer holds");
    let mistaken = browser.post(&register, &[&fields[..], &[("schedule", "often")]].concat()).await;
    assert_beside(&mistaken, "schedule", "interval");
    assert!(mistaken.text.contains(r#"value="often""#));
    assert!([broken, undecided, tested, mistaken].iter().all(|page| !page.text.contains("planted-token")));

    let cluster = server.get(&accepted(&mut browser, &register, &fields).await).await.expect(200);
    assert_eq!((&cluster["name"], &cluster["readOnly"]), (&json!("far west"), &json!(true)));
    assert_beside(&browser.post(&register, &fields).await, "kubeconfig", "no longer holds");
}

#[tokio::test]
async fn a_clusters_settings_are_saved_and_it_is_removed_only_by_name() {
    let (server, nowhere) = (Server::start().await, ClosedPort::reserve());
    let mut browser = signed_in_as(&server, "ada", "admin").await;
    let path = format!("/clusters/{}", server.register("edge", &nowhere.kubeconfig()).await);
    let at = |form: &str| format!("{path}/{form}");

    accepted(&mut browser, &at("settings"), &[("name", "far edge"), ("schedule", "2h"), ("readOnly", "on")]).await;
    let window = |zone| {
        [
            ("days0", "sat"),
            ("days0", "sun"),
            ("start0", "22:00"),
            ("end0", "04:00"),
            ("zone0", zone),
            ("start1", ""),
            ("zone1", "UTC"),
        ]
    };
    let mistaken = browser.post(&at("windows"), &window("Mars")).await;
    assert_shows(&mistaken, 400, "Mars is not a time zone");
    assert!(mistaken.text.contains(r#"value="sun" checked"#) && mistaken.text.contains(r#"value="far edge""#));
    accepted(&mut browser, &at("windows"), &window("Asia/Tokyo")).await;
    assert_beside(
        &browser.post(&at("rules"), &[("nodeconfig-stall.grace", "soon")]).await,
        "nodeconfig-stall.grace",
        "length of time",
    );
    accepted(
        &mut browser,
        &at("rules"),
        &[("nodeconfig-stall.grace", "1h 30m"), ("legacy-worker-count.enabled", "false")],
    )
    .await;
    accepted(&mut browser, &at("credentials"), &[("kubeconfig", &two_contexts(nowhere.port())), ("context", "east")])
        .await;

    let cluster = server.get(&path).await.expect(200);
    assert_eq!((&cluster["schedule"], &cluster["skipsTlsVerification"]), (&json!("2h"), &json!(true)));
    assert_eq!(
        cluster["windows"],
        json!([{ "days": ["sat", "sun"], "start": "22:00", "end": "04:00", "timeZone": "Asia/Tokyo" }])
    );
    assert_eq!(
        cluster["rules"],
        json!({ "nodeconfig-stall": { "graceSeconds": 5400 }, "legacy-worker-count": { "enabled": false } })
    );
    assert_shows(&browser.get(&path).await, 200, "Its certificate is not verified");
    assert!(browser.get(&at("settings")).await.text.contains(r#"value="1h 30m""#));

    assert_beside(&browser.post(&at("remove"), &[("confirm", "edge")]).await, "confirm", "Type far edge");
    accepted(&mut browser, &at("remove"), &[("confirm", "far edge")]).await;
    assert_eq!(server.get(&path).await.status, 404);
}

#[tokio::test]
async fn findings_get_comments_tickets_and_silences() {
    let server = Server::start().await;
    let mut browser = signed_in_as(&server, "oli", "operator").await;
    upload(&server, "north", faulty_dump("ran", 3)).await;
    let ids: Vec<_> = server.items("/findings?rule=legacy-worker-count").await.iter().map(id).collect();
    let path = format!("/findings/{}", ids[0]);

    assert_beside(
        &browser.post(&format!("{path}/comments"), &[("text", " ")]).await,
        "text",
        "Comment must not be empty.",
    );
    accepted(&mut browser, &format!("{path}/comments"), &[("text", "Asked <the> vendor")]).await;
    let ticket = |url| [("ticket.key", "OPS-1"), ("ticket.url", url)];
    assert_beside(
        &browser.post(&format!("{path}/ticket"), &ticket("javascript:1")).await,
        "ticket.url",
        "Address must be",
    );
    accepted(&mut browser, &format!("{path}/ticket"), &ticket("https://tickets.example/1")).await;
    let page = browser.get(&path).await;
    assert_shows(&page, 200, "Asked <the> vendor");
    assert!(page.text.contains(r#"href="https://tickets.example/1""#));

    let bulk = "/findings/silences?sort=cluster";
    assert_shows(&browser.post(bulk, &[("reason", "Known"), ("length", "1d")]).await, 400, "Tick from 1");
    let ticked = [("findingIds", &*ids[0]), ("findingIds", &ids[1]), ("length", "1d")];
    let unreasoned = browser.post(bulk, &ticked).await;
    assert_beside(&unreasoned, "reason", "must not be empty");
    assert_eq!(unreasoned.text.matches(" checked>").count(), 2);
    let back = accepted(&mut browser, bulk, &[&ticked[..], &[("reason", "Known")]].concat()).await;
    assert!(back.starts_with("/findings?sort=cluster"));
    assert_eq!(id(&server.finding("legacy-worker-count").await), ids[2]);

    let silence = id(&server.items("/silences").await[0]);
    accepted(&mut browser, &format!("/settings/silences/{silence}/end"), &[]).await;
    assert_eq!(server.items("/findings?state=silenced").await.len(), 1);
    accepted(&mut browser, &format!("/findings/{}/silences", ids[2]), &[("reason", "This too"), ("length", "4h")])
        .await;
    assert_eq!(server.items("/findings?state=silenced").await.len(), 2);
    accepted(
        &mut browser,
        "/settings/silences",
        &[("rule", "legacy-worker-count"), ("reason", "All"), ("length", "7d")],
    )
    .await;
    assert_eq!(server.items("/findings?state=silenced").await.len(), 3);
}

#[tokio::test]
async fn the_fleets_settings_users_and_tokens_are_saved() {
    let server = Server::start().await;
    let mut browser = signed_in_as(&server, "ada", "admin").await;
    let safeguards = [("maxRollouts", "7"), ("proposalLifetimeSeconds", "2d"), ("approverIsNotProposer", "on")];
    accepted(&mut browser, "/settings/freeze", &[("reason", "Quarter end")]).await;
    accepted(&mut browser, "/settings/fixes", &safeguards).await;
    assert_shows(&browser.get("/rules").await, 200, "No fix writes to any cluster: Quarter end");
    accepted(&mut browser, "/settings/freeze", &[("lift", "on")]).await;
    let wanted = json!({
        "freeze": null, "maxRollouts": 7, "approverIsNotProposer": true, "proposalLifetimeSeconds": 172_800,
        "approvalLifetimeSeconds": null, "changeControl": null,
    });
    assert_eq!(server.get("/settings/fixes").await.json, wanted);
    accepted(&mut browser, "/settings/rules", &[("nodeconfig-stall.severity", "info")]).await;
    assert_eq!(server.get("/settings/rules").await.json, json!({ "nodeconfig-stall": { "severity": "info" } }));

    let site = upload(&server, "north", faulty_dump("ran", 1)).await["clusterId"].as_str().unwrap().to_owned();
    let user = |password| [("name", "oli"), ("role", "operator"), ("clusters", &*site), ("password", password)];
    let refused = browser.post("/settings/users", &user("tiny-pw")).await;
    assert_beside(&refused, "password", "12");
    assert!(!refused.text.contains("tiny-pw") && refused.text.contains(r#"value="operator" selected"#));
    let slip = [&user(PASSWORD)[..], &[("passwordAgain", "correct horse batter")]].concat();
    assert_beside(&browser.post("/settings/users", &slip).await, "passwordAgain", "differ");
    accepted(&mut browser, "/settings/users", &user(PASSWORD)).await;
    let oli = format!("/settings/users/{}", id(&server.items("/users?role=operator").await[0]));
    // A limit to a cluster that is gone must outlast the form, or saving it would open the whole fleet.
    assert!(server.delete(&format!("/clusters/{site}")).await.status < 300);
    assert!(browser.get(&oli).await.text.contains(&format!(r#"value="{site}" selected"#)));
    accepted(&mut browser, &oli, &[("role", "approver"), ("clusters", "")]).await;
    assert_eq!(server.items("/users?role=approver").await[0]["clusters"], json!(null));
    accepted(&mut browser, &format!("{oli}/remove"), &[("confirm", "oli")]).await;
    assert!(server.items("/users?role=approver").await.is_empty());

    let shown =
        accepted(&mut browser, "/settings/tokens", &[("name", "ci"), ("role", "viewer"), ("lifetime", "7d")]).await;
    let page = browser.get(&shown).await.text;
    let token = page.split_once("<pre>").unwrap().1.split('<').next().unwrap();
    assert_eq!(server.call(token, Method::GET, "/clusters", json!(null)).await.status, 200);
    assert!(!browser.get(&shown).await.text.contains(token), "a token is shown once");
    accepted(&mut browser, &format!("/settings/tokens/{}/revoke", id(&server.items("/tokens").await[0])), &[]).await;
    assert_eq!(server.call(token, Method::GET, "/clusters", json!(null)).await.status, 401);

    accepted(
        &mut browser,
        "/settings/account",
        &[("currentPassword", PASSWORD), ("newPassword", "another long phrase")],
    )
    .await;
    assert_eq!(Browser::new(&server).sign_in("ada", "another long phrase").await.status, 303);
}

#[tokio::test]
async fn an_integration_keeps_its_secret_and_reports_its_test() {
    let (server, nowhere) = (Server::start().await, ClosedPort::reserve());
    let mut browser = signed_in_as(&server, "ada", "admin").await;
    let hook = format!("http://127.0.0.1:{}/planted-secret", nowhere.port());
    let form = |url, labels| {
        [("name", "Chat"), ("config.url", url), ("labels0", labels), ("severities0", "critical"), ("labels1", "")]
    };
    let new = "/settings/integrations/new?kind=slack";
    assert_beside(&browser.post(new, &form("", "")).await, "config.url", "");
    let mistaken = browser.post(new, &form(&hook, "prod")).await;
    assert_beside(&mistaken, "labels0", "key=value");
    let added = accepted(&mut browser, new, &form(&hook, "env=prod")).await;
    let path = added.split('?').next().unwrap();
    accepted(&mut browser, path, &form("", "env=test, site = north")).await;
    let saved = server.items("/destinations").await.remove(0);
    assert_eq!(saved["secrets"], json!(["url"]));
    let route = json!({ "clusters": [], "labels": { "env": "test", "site": "north" }, "rules": [], "severities": ["critical"] });
    assert_eq!(saved["routes"], json!([route]));

    let tested = browser.post(&format!("{path}/test"), &[]).await;
    assert_shows(&tested, 503, "The test failed");
    assert_shows(&tested, 503, "Failing");
    let log = browser.get("/settings/deliveries?state=failed").await;
    assert_shows(&log, 200, "Failed Chat");
    assert!([mistaken, tested, log].iter().all(|page| !page.text.contains("planted-secret")));
    let delivery = id(&server.items("/deliveries").await[0]);
    accepted(&mut browser, &format!("/settings/deliveries/{delivery}/redeliver"), &[]).await;
    accepted(&mut browser, &format!("{path}/remove"), &[("confirm", "Chat")]).await;
    assert!(server.items("/destinations").await.is_empty());
}
