//! Plants credentials wherever they can come in, runs a real fix, and looks for them wherever they could come out.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use reqwest::Method;
use serde_json::{Value, json};
use unstick_lab::{ClusterSpec, Fault, Lab, Pool, Version};

use super::roles::Key;
use super::roles::table::{API, PAGES};
use super::support::*;
use super::world::{self, CLOSED_URL, Things, add_destination};
use crate::harness::{ADMIN_TOKEN, Reply, Server, id};
use crate::notify::standins::StandIn;
use crate::notify::standins::servicenow::ServiceNow;

#[derive(Default)]
struct Planted(Vec<String>);

impl Planted {
    fn add(&mut self, place: &str) -> String {
        self.0.push(format!("planted-{place}-Zq7x"));
        self.0.last().unwrap().clone()
    }

    fn add_kubeconfig(&mut self, kubeconfig: &str) {
        let kubeconfig = unstick_cluster::decode::documents(kubeconfig.as_bytes()).unwrap().remove(0);
        let user = &kubeconfig["users"][0]["user"];
        let key = user["client-key-data"].as_str().map(|key| String::from_utf8(STANDARD.decode(key).unwrap()).unwrap());
        let line_of_key = key.map(|pem| pem.lines().nth(2).unwrap().to_owned());
        self.0.push(line_of_key.unwrap_or_else(|| text(&user["token"])));
    }

    fn found_in(&self, bytes: &[u8]) -> Vec<&str> {
        let haystack = String::from_utf8_lossy(bytes);
        let is_there = |secret: &&String| forms(secret).iter().any(|form| haystack.contains(form));
        self.0.iter().filter(is_there).map(String::as_str).collect()
    }
}

/// Plain, and what it becomes at any offset within something that is encoded in base64, once or twice.
fn forms(secret: &str) -> Vec<String> {
    let encoded = |text: &String| -> Vec<String> {
        let whole_groups = (0..3).map(|skip| &text.as_bytes()[skip..]).map(|rest| &rest[..rest.len() / 3 * 3]);
        whole_groups.flat_map(|groups| [STANDARD.encode(groups), URL_SAFE.encode(groups)]).collect()
    };
    let once = encoded(&secret.to_owned());
    let mut forms: Vec<_> = once.iter().flat_map(encoded).chain(once.clone()).chain([secret.to_owned()]).collect();
    forms.sort();
    forms.dedup();
    forms
}

async fn plant_in_clusters(lab: &Lab, planted: &mut Planted) {
    let pool = Pool::new("md-0", 1).fault(Fault::WorkerCount);
    let pool = pool.variable("vcenter", json!({ "password": planted.add("pool-override") }));
    let shop = ClusterSpec::new("retail", "shop").pool(pool);
    let shop = lab.create(shop.variable("vcenter", json!({ "password": planted.add("variable") }))).await;
    let applied = json!({ "spec": { "password": planted.add("last-applied") } }).to_string();
    lab.edit("Cluster", "retail", "shop", |cluster| {
        cluster["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"] = json!(applied);
    })
    .await;
    lab.apply(json!({
        "apiVersion": "v1", "kind": "Secret",
        "metadata": { "namespace": "retail", "name": "shop", "labels": { "cluster.x-k8s.io/cluster-name": "shop" } },
        "type": "cluster.x-k8s.io/secret", "stringData": { "password": planted.add("secret") },
    }))
    .await;
    lab.create(ClusterSpec::new("harbour", "wharf").fault(Fault::WorkerCount).unreachable()).await;
    planted.add_kubeconfig(&lab.kubeconfig());
    planted.add_kubeconfig(&shop.kubeconfig());
}

async fn plant_in_destinations(server: &Server, planted: &mut Planted) {
    let signing = format!("whsec_{}", STANDARD.encode(planted.add("webhook-signing-key")));
    let webhook = json!({ "url": format!("{CLOSED_URL}/?key={}", planted.add("webhook-url")), "secret": signing });
    let jira =
        json!({ "url": CLOSED_URL, "project": "OPS", "username": "a@example.com", "password": planted.add("jira") });
    let email = json!({
        "host": "127.0.0.1", "port": 1, "from": "a@example.com", "to": "b@example.com",
        "username": "a", "password": planted.add("smtp"),
    });
    let with_token = json!({ "url": CLOSED_URL, "token": planted.add("api-key") });
    for (kind, config) in [
        ("webhook", webhook),
        ("jiraCloud", jira),
        ("email", email),
        ("serviceNow", with_token.clone()),
        ("alertmanager", with_token),
    ] {
        add_destination(server, kind, config).await;
    }
}

/// Has the fix's batch covered by a change request, and approves that.
async fn open_change_request(server: &Server, shop: &Things, system: &StandIn<ServiceNow>, planted: &mut Planted) {
    planted.0.push(text(&system.config()["password"]));
    let destination = json!({ "name": "with changes", "kind": "serviceNow", "config": system.config() });
    let destination = id(&server.post("/destinations", destination).await.expect(201));
    server.put("/settings/fixes", json!({ "changeControl": { "destinationId": destination } })).await.expect(200);
    let path = shop.path("/remediations/{id}/change-request");
    server.post(&path, NO_BODY).await.expect(202);
    server.until(&path, |request| request["key"].is_string()).await;
    system.lock().service.changes.approve(0, -1);
}

/// Sends credentials where they are refused or fail, and gives the replies.
async fn misuse(server: &Server, browser: &Browser, planted: &mut Planted) -> Vec<Reply> {
    let (token, proxy) = (planted.add("kubeconfig-token"), planted.add("proxy-password"));
    let kubeconfig = |user: &str| {
        format!(
            "clusters: [{{name: c, cluster: {{server: 'https://127.0.0.1:1', proxy-url: 'http://u:{proxy}@127.0.0.1:1'}}}}]\n\
             contexts: [{{name: c, context: {{cluster: c, user: u}}}}]\nusers: [{{name: u, user: {user}}}]"
        )
    };
    let mut replies = Vec::new();
    for user in [
        format!("{{token: {token}}}"),
        format!("{{token: [{token}]}}"),
        format!("{{token: \"{token}}}"),
        format!("{{client-key-data: {token}, client-certificate-data: {token}}}"),
        format!("{{exec: {{command: login, args: [{token}]}}}}"),
    ] {
        replies.push(server.post("/probes", json!({ "kubeconfig": kubeconfig(&user) })).await);
        replies.push(server.post("/clusters", json!({ "name": "down", "kubeconfig": kubeconfig(&user) })).await);
    }
    for destination in server.items("/destinations").await {
        replies.push(server.post(&format!("/destinations/{}/test", id(&destination)), NO_BODY).await);
    }
    replies.push(server.call(&planted.add("wrong-token"), Method::GET, "/me", NO_BODY).await);
    replies.push(Browser::new(server).sign_in("bea", &planted.add("wrong-password")).await);
    let taken = [("name", "bea"), ("role", "viewer"), ("password", &planted.add("refused-user"))];
    replies.push(browser.clone().post("/settings/users", &taken).await);
    replies
}

#[tokio::test]
async fn planted_credentials_come_out_only_in_an_admins_backup() {
    let mut planted = Planted(vec![ADMIN_TOKEN.to_owned(), PASSWORD.to_owned()]);
    let metrics_token = planted.add("metrics");
    let polling = ["--fix-poll-interval", "200ms", "--change-poll-interval", "1s"];
    let flags = [polling, ["--log-level", "trace", "--metrics-token", &metrics_token]].concat();
    let (lab, mut server) = tokio::join!(Lab::start(Version::V1beta1), Server::start_with(&flags));
    for file in ["unstick.key", "unstick-first-password"] {
        let secret = std::fs::read_to_string(server.data_dir().join(file)).unwrap();
        planted.0.push(secret.trim().trim_start_matches("unstick-key-v1:").to_owned());
    }
    plant_in_clusters(&lab, &mut planted).await;
    plant_in_destinations(&server, &mut planted).await;
    world::register(&server, &lab, &format!("{CLOSED_URL}/{}", planted.add("slack-url"))).await;
    add_user(&server, "bea", "admin", Value::Null).await;
    let browser = Browser::signed_in(&server, "bea").await;
    let new_token =
        server.request(Method::POST, "/api/v1/tokens").bearer_auth(ADMIN_TOKEN).header("idempotency-key", "a");
    let token = text(&Reply::of(new_token.json(&json!({ "name": "ci", "role": "admin" }))).await.json["token"]);
    planted.0.extend([token.clone(), browser.cookies["unstick_session"].clone()]);

    let mut replies = misuse(&server, &browser, &mut planted).await;
    let [shop, _] = Things::of_two(&server, ["shop", "wharf"]).await;
    let service_now = StandIn::start(ServiceNow::default());
    open_change_request(&server, &shop, &service_now, &mut planted).await;
    let doors = [(Key::Token(token), API), (Key::Session(browser), PAGES)];
    let read_everything = async || {
        let mut replies = vec![Reply::of(server.request(Method::GET, "/metrics").bearer_auth(&metrics_token)).await];
        replies.push(server.get("/audit/export?format=csv").await);
        for (key, entries) in &doors {
            for (route, ..) in
                entries.iter().filter(|entry| entry.0.starts_with("GET") && !entry.0.ends_with("/backup"))
            {
                replies.push(Reply::of(key.request(&server, &shop, route, "")).await);
            }
        }
        let unanswered = replies.iter().find(|reply| reply.status != 200);
        assert!(unanswered.is_none(), "{unanswered:?}");
        replies
    };
    replies.extend(read_everything().await);
    let batch = server.get(&shop.path("/batches/{id}")).await.expect(200);
    server.post(&shop.path("/batches/{id}/approve"), json!({ "planHash": batch["planHash"] })).await.expect(202);
    server.until(&shop.path("/remediations/{id}"), |fix| fix["state"] == "verified").await;
    let rollback = server.post(&shop.path("/remediations/{id}/rollback"), NO_BODY).await;
    replies.extend(read_everything().await.into_iter().chain([rollback]));

    let sent: Vec<_> = service_now.lock().requests.iter().map(|request| request.body.clone()).collect();

    let backup = server.get(&shop.path("/remediations/{id}/backup")).await;
    assert!(planted.found_in(backup.text.as_bytes()).contains(&"planted-variable-Zq7x"), "{}", backup.text);
    let wrapped = STANDARD.encode(format!("ab{}", STANDARD.encode(format!("a{PASSWORD}"))));
    assert_eq!(planted.found_in(wrapped.as_bytes()), [PASSWORD], "the search sees through base64");

    succeeds(server.run(&["backup", "-o", "copy.db"]));
    server.kill();
    let mut places = vec![
        ("the database".to_owned(), stored_bytes(&server)),
        ("its backup".to_owned(), std::fs::read(server.folder().join("copy.db")).unwrap()),
        ("the change request".to_owned(), sent.concat().into_bytes()),
        ("the log".to_owned(), server.log().into_bytes()),
    ];
    let whole = |reply: &Reply| format!("{:?} {}", reply.headers, reply.text).into_bytes();
    places.extend(replies.iter().map(|reply| (format!("the reply {:.300}", reply.text), whole(reply))));
    let everything: Vec<u8> = places.iter().flat_map(|(_, bytes)| bytes).copied().collect();
    if !planted.found_in(&everything).is_empty() {
        let leaks = places.iter().map(|(place, bytes)| (place, planted.found_in(bytes)));
        panic!("{:#?}", leaks.filter(|(_, found)| !found.is_empty()).collect::<Vec<_>>());
    }
}
