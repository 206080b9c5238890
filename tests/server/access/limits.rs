//! Users and tokens that are limited by a label selector.

use reqwest::Method;
use serde_json::{Value, json};

use super::support::*;
use crate::fleet::groups::labelled_dump;
use crate::fleet::upload;
use crate::harness::{Server, id};

/// `north` brings the production cluster `a` and the test cluster `b`. `south` brings the production cluster `z`.
async fn two_sites() -> Server {
    let server = Server::start().await;
    upload(&server, "north", labelled_dump(&[("a", "prod"), ("b", "test")], true)).await.expect(201);
    upload(&server, "south", labelled_dump(&[("z", "prod")], true)).await.expect(201);
    server
}

async fn cluster(server: &Server, name: &str) -> String {
    id(server.items("/clusters").await.iter().find(|cluster| cluster["name"] == name).unwrap())
}

async fn admin_of(server: &Server, selector: &str) -> String {
    let token = json!({ "name": selector, "role": "admin", "labelSelector": selector });
    text(&server.post("/tokens", token).await.expect(201)["token"])
}

async fn names(server: &Server, token: &str, list: &str) -> Vec<String> {
    column(server.call(token, Method::GET, list, NO_BODY).await.expect(200)["items"].as_array().unwrap(), "name")
}

fn user(name: &str, mut limit: Value) -> Value {
    (limit["name"], limit["password"], limit["role"]) = (json!(name), json!(PASSWORD), json!("admin"));
    limit
}

#[tokio::test]
async fn a_selector_follows_the_labels_and_gives_a_management_cluster_only_with_all_that_it_manages() {
    let server = two_sites().await;
    let (prod, not_test) = (admin_of(&server, "env=prod").await, admin_of(&server, "env!=test").await);
    assert_eq!(names(&server, &prod, "/clusters").await, ["a", "z"]);
    assert_eq!(names(&server, &not_test, "/clusters").await, ["a", "south", "z"]);
    assert_eq!(names(&server, &admin_of(&server, "env=test; env=prod").await, "/clusters").await, ["a", "b", "z"]);
    assert!(names(&server, &admin_of(&server, "env=none").await, "/clusters").await.is_empty());

    let relabel = json!({ "labels": { "env": "prod" } });
    for name in ["a", "b", "north"] {
        let path = format!("/clusters/{}", cluster(&server, name).await);
        server.call(&prod, Method::PATCH, &path, relabel.clone()).await.expect(403);
    }
    server.patch(&format!("/clusters/{}", cluster(&server, "b").await), relabel).await.expect(200);
    assert_eq!(names(&server, &prod, "/clusters").await, ["a", "b", "z"]);
    assert_eq!(names(&server, &not_test, "/clusters").await, ["a", "b", "north", "south", "z"]);
    server.call(&not_test, Method::GET, "/destinations", NO_BODY).await.refused(403, "whole fleet");
}

#[tokio::test]
async fn nobody_hands_out_or_takes_over_more_than_their_own_limit() {
    let server = two_sites().await;
    let (prod, a) = (admin_of(&server, "env=prod").await, cluster(&server, "a").await);
    // Each of these covers no more than `env=prod` does today, or more, and could cover more tomorrow.
    let wider = [
        json!({}),
        json!({ "labelSelector": "env" }),
        json!({ "labelSelector": "site=none-yet" }),
        json!({ "labelSelector": "env=prod; env=none-yet" }),
        json!({ "clusters": [a] }),
    ];
    for (number, limit) in wider.into_iter().enumerate() {
        let new = user(&format!("wider{number}"), limit.clone());
        server.call(&prod, Method::POST, "/users", new.clone()).await.refused(403, "includes `env=prod`");
        let mut token = limit;
        (token["name"], token["role"]) = (json!("wider"), json!("viewer"));
        server.call(&prod, Method::POST, "/tokens", token).await.expect(403);
        let path = format!("/users/{}", id(&server.post("/users", new).await.expect(201)));
        server.call(&prod, Method::PATCH, &path, json!({ "password": "taken over at last" })).await.expect(403);
    }
    let narrower = user("bea", json!({ "labelSelector": "site=north,env=prod" }));
    let bea = format!("/users/{}", id(&server.call(&prod, Method::POST, "/users", narrower).await.expect(201)));
    server.call(&prod, Method::PATCH, &bea, json!({ "labelSelector": null })).await.expect(403);
    assert_eq!(names(&server, &prod, "/users").await, ["bea"]);

    let by_name = add_token(&server, "admin", json!([a])).await;
    let by_label = user("cy", json!({ "labelSelector": "env=none-yet" }));
    server.call(&by_name, Method::POST, "/users", by_label).await.expect(403);
    assert_eq!(names(&server, &prod, "/tokens").await, ["env=prod"]);
}

#[tokio::test]
async fn a_limit_is_checked_and_is_not_lifted_by_a_client_that_knows_only_clusters() {
    let server = two_sites().await;
    let a = cluster(&server, "a").await;
    for (limit, words) in [
        (json!({ "labelSelector": "env in prod" }), "selector"),
        (json!({ "labelSelector": " " }), "empty"),
        (json!({ "labelSelector": "env=prod;" }), "empty"),
        (json!({ "labelSelector": "env=prod", "clusters": [a] }), "not both"),
    ] {
        server.post("/users", user("bea", limit)).await.refused(400, words);
    }
    let bea = server.post("/users", user("bea", json!({ "labelSelector": "env=prod" }))).await.expect(201);
    assert_eq!((&bea["clusters"], &bea["labelSelector"]), (&json!([]), &json!("env=prod")));
    let path = format!("/users/{}", id(&bea));
    for clusters in [json!([]), Value::Null] {
        assert_eq!(server.patch(&path, json!({ "clusters": clusters })).await.expect(200), bea);
    }
    let lifted = server.patch(&path, json!({ "labelSelector": null })).await.expect(200);
    assert_eq!((&lifted["clusters"], &lifted["labelSelector"]), (&Value::Null, &Value::Null));
}

#[tokio::test]
async fn a_token_has_and_is_listed_with_no_more_than_its_user_has_now() {
    let server = two_sites().await;
    let bea = format!("/users/{}", add_user(&server, "bea", "admin", Value::Null).await);
    let whole = token_of(&server, "bea", "admin").await;
    let new = json!({ "name": "north", "role": "admin", "clusters": [cluster(&server, "north").await] });
    let north = text(&server.call(&whole, Method::POST, "/tokens", new).await.expect(201)["token"]);
    server.patch(&bea, json!({ "role": "operator", "labelSelector": "env=prod" })).await.expect(200);

    assert_eq!(names(&server, &whole, "/clusters").await, ["a", "z"]);
    assert_eq!(names(&server, &north, "/clusters").await, ["a"]);
    let listed = server.items("/tokens").await;
    assert_eq!(column(&listed, "role"), ["operator", "operator"]);
    assert_eq!(listed[0]["clusters"], json!([cluster(&server, "a").await]));
    assert_eq!(listed[1]["labelSelector"], "env=prod");
}

#[tokio::test]
async fn the_pages_take_and_show_a_selector() {
    let server = two_sites().await;
    server.post("/users", user("bea", json!({ "labelSelector": "env=prod" }))).await.expect(201);
    let mut browser = Browser::signed_in(&server, "bea").await;
    assert!(
        browser
            .get("/settings/users")
            .await
            .text
            .contains(r#"name="labelSelector" aria-describedby="hint-labelSelector" value="env=prod""#)
    );
    let form = |selector| [("name", "cy"), ("password", PASSWORD), ("role", "viewer"), ("labelSelector", selector)];
    let mistaken = browser.post("/settings/users", &form("env in prod")).await;
    assert!(mistaken.status == 400 && mistaken.text.contains(r#"id="mistake-labelSelector""#), "{mistaken:?}");
    assert_eq!(browser.post("/settings/users", &form("env=prod,site")).await.status, 303);
    assert!(browser.get("/settings/users").await.text.contains("Labelled env=prod,site"));
    let token = [("name", "ci"), ("role", "viewer"), ("lifetime", "7d"), ("labelSelector", "env=prod")];
    assert_eq!(browser.post("/settings/tokens", &token).await.status, 303);
    assert_eq!(server.items("/tokens").await[0]["labelSelector"], "env=prod");
}
