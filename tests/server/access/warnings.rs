use serde_json::json;

use super::http::{document, operations};
use super::support::*;
use crate::harness::{ADMIN_TOKEN, Server};

#[tokio::test]
async fn a_mistyped_parameter_is_named_and_the_list_is_still_given() {
    let server = Server::start().await;
    let reply = server.get("/users?rol=viewer&limit=5").await;
    let warning = "the query parameter `rol` was ignored: this route takes role, cursor, limit";
    assert_eq!(header(&reply, "warning"), format!("299 - \"{warning}\""));
    assert_eq!((&reply.json["warnings"], &reply.json["items"][0]["name"]), (&json!([warning]), &json!("admin")));

    let right = server.get("/users?role=viewer&limit=5").await;
    assert_eq!((header(&right, "warning"), &right.json), ("", &json!({ "items": [], "next": null })));
    let settings = server.get("/settings/rules?%22%0D%0A%C3%A9=1").await;
    assert!(header(&settings, "warning").contains("`%22%0D%0A%C3%A9`"), "{settings:?}");
    assert_eq!(settings.json, json!({}), "a body that may be sent back stays as it is");
}

#[tokio::test]
async fn every_route_names_a_parameter_that_it_does_not_take() {
    let server = Server::start().await;
    let document = document(&server).await;
    for (method, path, _) in operations(&document) {
        let path = format!("{}?mistyped=1", path.replace("{id}", &uuid::Uuid::nil().to_string()));
        let reply = server.call(ADMIN_TOKEN, method, &path, NO_BODY).await;
        assert!(header(&reply, "warning").contains("`mistyped` was ignored"), "{path}: {reply:?}");
    }
}
