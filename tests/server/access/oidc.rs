//! Against npm's `oidc-provider`, which demands PKCE.

use std::process::Stdio;

use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use url::Url;

use super::support::*;
use crate::harness::{Reply, Server};
use crate::pages::node;

const SECRET: &str = "the+client/secret";
/// Nothing listens here: the tests take the provider's answer to the server's own port.
const PUBLIC_URL: &str = "http://127.0.0.1:1";
const EDGE: &str = "00000000-0000-7000-8000-000000000001";

struct Provider {
    issuer: String,
    _process: Child,
}

impl Provider {
    async fn start() -> Self {
        Self::start_as("").await
    }

    async fn start_as(flavour: &str) -> Self {
        let mut command = Command::from(node::script("oidc-provider.js"));
        command.args([SECRET, &format!("{PUBLIC_URL}/sign-in/oidc/callback"), flavour]).stdout(Stdio::piped());
        let mut process =
            command.env("NODE_NO_WARNINGS", "1").stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let issuer = lines.next_line().await.unwrap().expect("oidc-provider.js exited");
        // It prints notices later, and would die of a closed pipe.
        tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
        Self { issuer, _process: process }
    }

    /// Signs in at the provider. Gives the path and query that it sends the browser back to.
    async fn approve(&self, authorize: &str, account: &Value) -> String {
        let mut browser = Browser { url: self.issuer.clone(), cookies: Default::default(), csrf: String::new() };
        let mut location = authorize.to_owned();
        while !location.starts_with(&format!("{PUBLIC_URL}/")) {
            let request = browser.request(Method::GET, location.trim_start_matches(&self.issuer));
            let reply = browser.send(request.header("x-account", account.to_string())).await;
            assert!((302..=303).contains(&reply.status), "{reply:?}");
            location = header(&reply, "location").to_owned();
        }
        location.split_off(PUBLIC_URL.len())
    }

    async fn sign_in(&self, server: &Server, account: Value) -> (Browser, Reply) {
        let (mut browser, authorize) = begin(server).await;
        let reply = browser.get(&self.approve(&authorize, &account).await).await;
        (browser, reply)
    }
}

async fn server_for(issuer: &str) -> Server {
    server_with(issuer, &[]).await
}

async fn server_with(issuer: &str, more: &[&str]) -> Server {
    let roles = format!(
        "cn=staff,dc=example=viewer;edge=approver:{EDGE};admins=admin;cn=west=approver:{{region in (w1,w2),env=prod}}"
    );
    let flags = ["--oidc-issuer", issuer, "--oidc-client-id", "unstick", "--oidc-client-secret", SECRET];
    Server::start_with(&[&flags[..], &["--oidc-roles", &roles, "--public-url", PUBLIC_URL], more].concat()).await
}

async fn begin(server: &Server) -> (Browser, String) {
    let mut browser = Browser::new(server);
    let reply = browser.get("/sign-in/oidc?next=/findings").await;
    (browser, header(&reply, "location").to_owned())
}

fn account(sub: &str, groups: &[&str]) -> Value {
    json!({ "sub": sub, "email": "bea@example.com", "groups": groups })
}

async fn oidc_users(server: &Server) -> Vec<Value> {
    server.items("/users").await.into_iter().filter(|user| user["source"] == "oidc").collect()
}

#[tokio::test]
async fn groups_decide_the_role_at_each_sign_in() {
    let provider = Provider::start().await;
    let server = server_for(&provider.issuer).await;
    add_user(&server, "bea@example.com", "admin", Value::Null).await;

    let (mut browser, reply) = provider.sign_in(&server, account("1", &["cn=staff,dc=example", "other"])).await;
    assert_eq!(header(&reply, "location"), "/findings", "{reply:?}");
    assert!(browser.is_signed_in().await);
    let user = &oidc_users(&server).await[0];
    assert_eq!((&user["name"], &user["role"]), (&json!("oidc:bea@example.com"), &json!("viewer")));
    let path = format!("/users/{}", text(&user["id"]));
    server.patch(&path, json!({ "password": PASSWORD })).await.refused(409, "identity provider");

    let mut promoted = account("1", &["cn=staff,dc=example", "edge"]);
    promoted["userinfoOnly"] = true.into();
    provider.sign_in(&server, promoted).await;
    let user = server.get(&path).await.expect(200);
    assert_eq!((&user["role"], &user["clusters"]), (&json!("approver"), &json!([EDGE])));

    provider.sign_in(&server, account("1", &["edge", "cn=west"])).await;
    let user = server.get(&path).await.expect(200);
    let selector: unstick_rules::Selector = "region in (w1,w2),env=prod".parse().unwrap();
    assert_eq!((&user["clusters"], &user["labelSelector"]), (&json!([EDGE]), &json!(selector)), "groups add up");

    provider.sign_in(&server, account("2", &["admins"])).await;
    assert_eq!(column(&oidc_users(&server).await, "role"), ["approver", "admin"], "one address, two people");

    assert_eq!(provider.sign_in(&server, account("1", &["other"])).await.1.status, 403);
    assert!(!browser.is_signed_in().await);
    assert_eq!(column(&server.items("/audit?action=refusal.sign-in").await, "target"), ["oidc:bea@example.com"]);
    assert!(!server.log().contains(SECRET) && !server.log().contains("code="));
}

#[tokio::test]
async fn an_answer_counts_only_once_unchanged_and_in_the_browser_that_asked() {
    let provider = Provider::start().await;
    let server = server_for(&provider.issuer).await;
    let admin = account("1", &["admins"]);

    for (changed, cause) in [("state", ""), ("nonce", "nonce"), ("code_challenge", "invalid_grant")] {
        let (mut browser, authorize) = begin(&server).await;
        let url = Url::parse(&authorize).unwrap();
        let (_, value) = url.query_pairs().find(|(name, _)| name == changed).unwrap();
        let callback = provider.approve(&authorize.replace(&*value, &"A".repeat(value.len())), &admin).await;
        assert_eq!(browser.get(&callback).await.status, 401, "{changed}");
        assert!(server.log().contains(cause), "{changed}");
    }
    let mut forged = account("2", &["other"]);
    forged["forged"] = true.into();
    assert_eq!(provider.sign_in(&server, forged).await.1.status, 401);
    assert!(server.log().to_lowercase().contains("signature"));

    let (mut browser, authorize) = begin(&server).await;
    let callback = provider.approve(&authorize, &admin).await;
    for mut another in [Browser::new(&server), begin(&server).await.0] {
        assert_eq!(another.get(&callback).await.status, 401);
    }
    assert!(oidc_users(&server).await.is_empty());
    let mut replay = browser.clone();
    assert_eq!(browser.get(&callback).await.status, 303);
    assert_eq!(replay.get(&callback).await.status, 401);
}

#[tokio::test]
async fn local_users_sign_in_while_the_provider_is_down() {
    let server = server_for("http://127.0.0.1:1").await;
    assert_eq!(Browser::new(&server).get("/sign-in/oidc").await.status, 503);
    add_user(&server, "bea", "viewer", Value::Null).await;
    Browser::signed_in(&server, "bea").await;
    fails(server.run(&["serve", "--oidc-issuer", "http://127.0.0.1:1"]), "--public-url");
    fails(server.run(&["serve", "--oidc-roles", "ops=king"]), "the role must be");
}

#[tokio::test]
async fn a_missing_claim_refuses_the_sign_in_and_removes_nobody() {
    let provider = Provider::start().await;
    let server = server_for(&provider.issuer).await;
    let (mut browser, _) = provider.sign_in(&server, account("1", &["admins"])).await;
    let overage = json!({
        "sub": "1", "_claim_names": { "groups": "src1" },
        "_claim_sources": { "src1": { "endpoint": "http://127.0.0.1:1/users/1/getMemberObjects" } },
    });
    for (account, cause) in [(overage, "more groups than"), (json!({ "sub": "1" }), "--oidc-groups-claim")] {
        let (_, reply) = provider.sign_in(&server, account).await;
        assert_eq!(column(&oidc_users(&server).await, "role"), ["admin"]);
        assert!(reply.status == 403 && reply.text.contains(cause), "{reply:?}");
    }
    assert!(browser.is_signed_in().await);
}

#[tokio::test]
async fn the_groups_scope_is_not_asked_of_a_provider_without_it_and_a_refusal_gives_its_reason() {
    let provider = Provider::start_as("no-groups-scope").await;
    let (_, reply) = provider.sign_in(&server_for(&provider.issuer).await, account("1", &["admins"])).await;
    assert_eq!(reply.status, 303, "{reply:?}");
    let insistent = server_with(&provider.issuer, &["--oidc-scopes", "profile,groups"]).await;
    let (_, reply) = provider.sign_in(&insistent, account("1", &["admins"])).await;
    assert!(reply.text.contains("invalid_scope: Invalid scopes: openid profile groups"), "{reply:?}");
}

#[tokio::test]
async fn roles_and_names_are_read_as_keycloak_zitadel_and_ad_fs_give_them() {
    const ZITADEL: &str = "urn:zitadel:iam:org:project:roles";
    let provider = Provider::start().await;
    let keycloak =
        json!({ "realm_access": { "roles": ["admins"] }, "resource_access": { "un.stick": { "roles": ["admins"] } } });
    let anothers = json!({ "sub": "2", "realm_access": { "roles": ["admins"] } });
    for (claim, account, name) in [
        ("realm_access.roles", json!({ "sub": "1", "inAccessToken": keycloak }), Some("oidc:1")),
        ("resource_access.un.stick.roles", json!({ "sub": "1", "inAccessToken": keycloak }), Some("oidc:1")),
        ("realm_access.roles", json!({ "sub": "1", "inAccessToken": anothers }), None),
        (ZITADEL, json!({ "sub": "1", ZITADEL: { "admins": { "2019": "example.com" } } }), Some("oidc:1")),
        ("groups", json!({ "sub": "1", "upn": "bea@corp.example", "groups": "admins" }), Some("oidc:bea@corp.example")),
    ] {
        let server = server_with(&provider.issuer, &["--oidc-groups-claim", claim]).await;
        provider.sign_in(&server, account).await;
        assert_eq!(column(&oidc_users(&server).await, "name"), Vec::from_iter(name), "{claim}");
    }
}
