use serde_json::{Value, json};

use super::standins::chat::SLACK_PATH;
use super::standins::webhook::{Receiver, SECRET};
use super::standins::{StandIn, Trouble, jira, self_signed};
use super::{add, change, press_test, start, text};
use crate::harness::Server;

#[tokio::test]
async fn bad_settings_are_refused_by_field_and_nothing_is_kept() {
    let server = start().await;
    let url = "http://127.0.0.1:1/";
    let mail = |more: Value| {
        let mut config =
            json!({ "host": "127.0.0.1", "security": "none", "from": "a@example.com", "to": "b@example.com" });
        config.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        config
    };
    let broken_pem = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----";
    for (kind, config, field) in [
        ("slack", json!({}), "url"),
        ("slack", json!({ "url": "ftp://127.0.0.1/" }), "url"),
        ("slack", json!({ "url": "http://me:hunter22@127.0.0.1/" }), "url"),
        ("slack", json!({ "url": url, "channel": "ops" }), "channel"),
        ("slack", json!({ "url": 7 }), "url"),
        ("teams", json!({ "url": url, "caBundle": "none" }), "caBundle"),
        ("teams", json!({ "url": url, "caBundle": broken_pem }), "caBundle"),
        ("webhook", json!({ "url": url, "secret": "hunter22" }), "secret"),
        ("webhook", json!({ "url": url, "secret": "whsec_c2hvcnQ=" }), "secret"),
        ("jiraDataCenter", json!({ "url": url, "project": "OPS" }), "token"),
        ("jiraDataCenter", json!({ "url": url, "token": "hunter22", "project": "OPS\" OR 1" }), "project"),
        ("serviceNow", json!({ "url": url, "username": "me" }), "password"),
        ("serviceNow", json!({ "url": url, "token": "hunter22", "fields": "[1]" }), "fields"),
        ("alertmanager", json!({ "url": "http://127.0.0.1:1/?key=hunter22" }), "url"),
        ("email", mail(json!({ "to": "b@example.com\r\nBcc: c@example.com" })), "to"),
        ("email", mail(json!({ "from": "nobody" })), "from"),
        (
            "email",
            mail(json!({ "username": "me", "tokenUrl": url, "clientId": "me", "clientSecret": "hunter22" })),
            "security",
        ),
        ("serviceNow", json!({ "url": url, "clientId": "me" }), "clientSecret"),
        (
            "webhook",
            json!({ "url": url, "secret": SECRET, "authHeader": "Webhook-Id", "authValue": "hunter22" }),
            "authHeader",
        ),
        ("email", mail(json!({ "port": 70000 })), "port"),
        ("email", mail(json!({ "host": "127.0.0.1:25" })), "host"),
        ("email", mail(json!({ "username": "me", "password": "hunter22" })), "security"),
    ] {
        let problem =
            server.post("/destinations", json!({ "name": "x", "kind": kind, "config": config })).await.expect(400);
        assert_eq!(problem["field"], format!("config.{field}"), "{kind} {config}: {problem}");
        assert!(!problem.to_string().contains("hunter22"), "{problem}");
    }
    let slack = |routes: Value| json!({ "name": "chat", "kind": "slack", "config": { "url": url }, "routes": routes });
    server.post("/destinations", slack(json!([{ "rules": ["no-such"] }]))).await.refused(400, "no rule no-such");
    server.post("/destinations", slack(json!([{ "clusters": [uuid::Uuid::nil()] }]))).await.refused(400, "no cluster");
    assert!(server.items("/destinations").await.is_empty());

    server.post("/destinations", slack(json!([]))).await.expect(201);
    server.post("/destinations", slack(json!([]))).await.refused(409, "exists already");
    add(&server, "email", mail(json!({}))).await;
    let first = server.get("/destinations?limit=1").await.expect(200);
    let second = server.get(&format!("/destinations?limit=1&cursor={}", text(&first["next"]))).await.expect(200);
    assert!(first["items"][0]["id"] != second["items"][0]["id"] && second["next"].is_null());
    assert_eq!(server.items("/destinations?kind=slack").await.len(), 1);
    assert_eq!(server.items("/destination-kinds").await.len(), 9);
}

#[tokio::test]
async fn a_kept_secret_never_goes_to_another_server() {
    let (server, first, second) = (start().await, StandIn::jira("jiraCloud"), StandIn::jira("jiraCloud"));
    let destination = add(&server, "jiraCloud", first.config()).await;
    let as_a_form = json!({ "name": "renamed", "config": { "url": first.url, "password": "", "issueType": "Bug" } });
    let changed = change(&server, &destination, as_a_form).await.expect(200);
    assert_eq!((&changed["secrets"], &changed["config"]["issueType"]), (&json!(["password"]), &json!("Bug")));
    assert_eq!(press_test(&server, &destination).await["state"], "delivered");

    change(&server, &destination, json!({ "config": { "url": second.url } })).await.refused(400, "must be given again");
    assert_eq!(press_test(&server, &destination).await["state"], "delivered");
    assert!(second.lock().requests.is_empty());
    change(&server, &destination, json!({ "config": second.config() })).await.expect(200);
    assert_eq!(press_test(&server, &destination).await["state"], "delivered");
    assert!(!second.lock().requests.is_empty());

    server.delete(&format!("/destinations/{destination}")).await.expect(204);
    server.get(&format!("/destinations/{destination}")).await.expect(404);
    assert!(server.items("/deliveries").await.is_empty());
}

#[tokio::test]
async fn secrets_reach_no_reply_log_or_file_even_when_a_server_quotes_them() {
    let (mut server, echo, closed) = (start().await, StandIn::webhook(), unstick_lab::ClosedPort::reserve());
    echo.misbehave(|request| {
        let body = format!("Cannot POST {} as {}", request.path.replace('/', "%2F"), request.header("authorization"));
        Some(Trouble::Answer { status: 404, header: None, body })
    });
    let unreachable = format!("http://127.0.0.1:{}{SLACK_PATH}", closed.port());
    for (kind, config, cause) in [
        ("slack", json!({ "url": format!("{}{SLACK_PATH}", echo.url) }), "Cannot POST"),
        ("teams", json!({ "url": unreachable }), "nothing listens on that port"),
        ("webhook", json!({ "url": unreachable, "secret": SECRET }), "refused"),
        ("alertmanager", json!({ "url": echo.url, "token": jira::TOKEN }), "Bearer ***"),
        ("alertmanager", json!({ "url": echo.url, "username": "me", "password": jira::TOKEN }), "Basic ***"),
    ] {
        let delivery = press_test(&server, &add(&server, kind, config).await).await;
        assert!(delivery["state"] == "failed" && text(&delivery["error"]).contains(cause), "{delivery}");
    }
    super::scan(&server, &[super::faulty("shop")]).await;
    let has_failed = |destination: &Value| destination["lastError"].is_string();
    server.until("/destinations", |list| list["items"].as_array().unwrap().iter().all(has_failed)).await;

    let mut seen = String::new();
    for path in ["/destinations", "/deliveries", "/audit"] {
        seen += &server.get(path).await.expect(200).to_string();
    }
    assert!(seen.contains("destination.create") && seen.contains("destination.test"));
    server.kill();
    seen += &server.log();
    for file in std::fs::read_dir(server.data_dir()).unwrap() {
        seen += &String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap_or_default());
    }
    for secret in [SLACK_PATH.rsplit('/').next().unwrap(), SECRET, jira::TOKEN] {
        assert!(!seen.contains(secret), "{secret} was found");
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let (server, moved, elsewhere) = (start().await, StandIn::webhook(), StandIn::webhook());
    moved.next([Trouble::Answer {
        status: 307,
        header: Some(("location", elsewhere.url.clone())),
        body: String::new(),
    }]);
    let delivery = press_test(&server, &add(&server, "webhook", moved.config()).await).await;
    assert!(text(&delivery["error"]).contains("redirects are not followed"), "{delivery}");
    assert!(elsewhere.lock().requests.is_empty());
}

#[tokio::test]
async fn a_private_authority_is_trusted_only_when_given() {
    let (server, (receiver, authority)) = (start().await, StandIn::start_with_tls(Receiver::default()));
    let destination = add(&server, "webhook", receiver.config()).await;
    let refused = press_test(&server, &destination).await;
    assert!(text(&refused["error"]).contains("certificate"), "{refused}");
    change(&server, &destination, json!({ "config": { "caBundle": authority } })).await.expect(200);
    assert_eq!(press_test(&server, &destination).await["state"], "delivered");
    assert_eq!(receiver.heard(1).await, ["destination.test -"]);
}

#[tokio::test]
async fn a_webhook_sends_the_header_that_its_receiver_asks_for() {
    let (server, receiver) = (start().await, StandIn::start(Receiver::default()));
    for (name, header) in [(Value::Null, "authorization"), (json!("X-Api-Key"), "x-api-key")] {
        let config =
            json!({ "url": receiver.url, "secret": SECRET, "authHeader": name, "authValue": "Bearer hunter22" });
        let destination = add(&server, "webhook", config).await;
        assert_eq!(press_test(&server, &destination).await["error"], Value::Null);
        assert_eq!(receiver.lock().requests.last().unwrap().header(header), "Bearer hunter22");
    }
    assert!(!server.get("/destinations").await.text.contains("hunter22"));
}

#[tokio::test]
async fn a_server_certificate_that_is_marked_as_a_ca_is_refused_with_the_cure() {
    let (tls, certificate) = self_signed(rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained));
    let (server, receiver) = (start().await, StandIn::listen(Receiver::default(), Some(tls)));
    let destination =
        add(&server, "webhook", json!({ "url": receiver.url, "secret": SECRET, "caBundle": certificate })).await;
    let refused = press_test(&server, &destination).await;
    assert!(text(&refused["error"]).contains("CA:FALSE"), "{refused}");
}

/// The Helm chart's `caConfigMap` relies on this.
#[tokio::test]
async fn a_certificate_in_the_folder_that_the_environment_names_is_trusted() {
    let (mut server, (receiver, certificate)) = (Server::stopped(&[]), StandIn::start_with_tls(Receiver::default()));
    let folder = server.folder().join("authorities");
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(folder.join("ca.crt"), certificate).unwrap();
    server.env.push(("SSL_CERT_DIR".to_owned(), folder.display().to_string()));
    server.restart().await;
    let destination = add(&server, "webhook", json!({ "url": receiver.url, "secret": SECRET })).await;
    assert_eq!(press_test(&server, &destination).await["error"], Value::Null);
}
