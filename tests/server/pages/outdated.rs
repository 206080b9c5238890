//! Nothing overwrites a change that its sender has not seen.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::{Value, json};
use unstick_lab::ClosedPort;

use super::{assert_shows, faulty_dump, signed_in_as, upload};
use crate::access::support::{add_user, header};
use crate::harness::{ADMIN_TOKEN, Reply, Server, id};

/// The path of each form that has a revision, with that revision.
fn revisions(page: &Reply) -> Vec<(&str, &str)> {
    fn quoted_after<'a>(form: &'a str, start: &str) -> Option<&'a str> {
        form.split_once(start)?.1.split('"').next()
    }
    let forms = page.text.split("<form").skip(1);
    forms
        .filter_map(|form| quoted_after(form, r#"action=""#).zip(quoted_after(form, r#""revision" value=""#)))
        .collect()
}

#[tokio::test]
async fn a_form_in_an_old_tab_does_not_bring_back_a_role_and_keeps_what_was_typed() {
    let server = Server::start().await;
    let user = format!("/users/{}", add_user(&server, "bea", "admin", Value::Null).await);
    let (mut browser, path) = (signed_in_as(&server, "ada", "admin").await, format!("/settings{user}"));
    let old_tab = browser.get(&path).await;
    let old = revisions(&old_tab)[0].1;
    assert_eq!(browser.post(&path, &[("revision", old), ("role", "viewer")]).await.status, 303);

    let mistaken = browser.post(&path, &[("revision", old), ("role", "approver"), ("password", "short")]).await;
    assert_eq!((mistaken.status, revisions(&mistaken)[0].1), (400, old), "another refusal must not renew it");
    let refused = browser.post(&path, &[("revision", old), ("role", "approver")]).await;
    assert_shows(&refused, 412, "There is a newer change to the user");
    assert_shows(&refused, 412, "Now saved: Viewer");
    assert!(refused.text.contains(r#"<option value="approver" selected>"#));
    assert_eq!(server.get(&user).await.json["role"], "viewer");

    let knowingly = [("revision", revisions(&refused)[0].1), ("role", "approver")];
    assert_eq!(browser.post(&path, &knowingly).await.status, 303);
    assert_eq!(server.get(&user).await.json["role"], "approver");
}

/// Something that people edit.
struct Thing {
    method: Method,
    /// Under `/api/v1`.
    route: &'static str,
    id: String,
    change: Value,
    page: &'static str,
    /// The end of the path of each form that edits it, with fields that it would accept.
    forms: &'static [(&'static str, &'static str)],
}

async fn one_of_everything(server: &Server) -> Vec<Thing> {
    upload(server, "site", faulty_dump("far", 1)).await;
    let finding = server.finding("legacy-worker-count").await;
    let chat = json!({ "name": "chat", "kind": "slack", "paused": true, "config": { "url": "http://127.0.0.1:1/a" } });
    vec![
        Thing {
            method: Method::PATCH,
            route: "/users/{id}",
            id: add_user(server, "bea", "admin", Value::Null).await,
            change: json!({ "role": "viewer" }),
            page: "/settings/users/{id}",
            forms: &[("{id}", "role=admin")],
        },
        Thing {
            method: Method::PUT,
            route: "/settings/fixes",
            id: String::new(),
            change: json!({ "maxRollouts": 9 }),
            page: "/settings/fixes",
            forms: &[("/freeze", "reason=audit"), ("/fixes", "maxRollouts=3"), ("/changes", "changeControl=")],
        },
        Thing {
            method: Method::PUT,
            route: "/settings/rules",
            id: String::new(),
            change: json!({ "nodeconfig-stall": { "enabled": false } }),
            page: "/settings/rules",
            forms: &[("/rules", "")],
        },
        Thing {
            method: Method::PATCH,
            route: "/rule-packs/{id}",
            id: crate::access::world::add_rule_pack(server).await,
            change: json!({ "enabled": false }),
            page: "/settings/rule-packs/{id}",
            forms: &[("{id}", "name=site")],
        },
        Thing {
            method: Method::PATCH,
            route: "/destinations/{id}",
            id: id(&server.post("/destinations", chat).await.expect(201)),
            change: json!({ "config": { "url": "http://127.0.0.1:1/another-secret" } }),
            page: "/settings/integrations/{id}",
            forms: &[("{id}", "name=chat")],
        },
        Thing {
            method: Method::PATCH,
            route: "/findings/{id}",
            id: id(&finding),
            change: json!({ "ticket": { "key": "OPS-1" } }),
            page: "/findings/{id}",
            forms: &[("/ticket", "ticket.key=OPS-2")],
        },
        Thing {
            method: Method::PATCH,
            route: "/clusters/{id}",
            id: server.register("edge", &ClosedPort::reserve().kubeconfig()).await,
            change: json!({ "readOnly": true }),
            page: "/clusters/{id}/settings",
            forms: &[("/settings", "name=edge"), ("/labels", "labels=a=b"), ("/windows", ""), ("/rules", "")],
        },
        Thing {
            method: Method::PUT,
            route: "/settings/windows",
            id: String::new(),
            change: json!({ "windows": [{ "start": "22:00", "end": "04:00", "timeZone": "UTC" }] }),
            page: "/settings/windows",
            forms: &[("/windows", "")],
        },
    ]
}

#[tokio::test]
async fn every_route_and_form_that_edits_refuses_an_old_revision() {
    let server = Server::start().await;
    let (things, mut browser) = (one_of_everything(&server).await, signed_in_as(&server, "ada", "admin").await);
    let document = Reply::of(server.request(Method::GET, "/api/openapi.json")).await.json;
    for Thing { method, route, id, change, page, forms } in &things {
        let path = route.replace("{id}", id);
        let send = async |method: &Method, tag: &str| {
            let request = server.request(method.clone(), &format!("/api/v1{path}")).bearer_auth(ADMIN_TOKEN);
            Reply::of(request.header("if-match", tag).json(change)).await
        };
        let (read, old_tab) = (server.get(&path).await, browser.get(&page.replace("{id}", id)).await);
        let old = header(&read, "etag");
        let changed = send(method, old).await;
        let new = header(&changed, "etag");
        assert!(changed.status == 200 && !new.is_empty() && new != old, "{route}: {changed:?}");

        send(method, old).await.refused(412, "newer change");
        send(method, new.trim_matches('"')).await.refused(400, "with its quotes");
        if document["paths"][format!("/api/v1{route}")]["delete"].is_object() {
            send(&Method::DELETE, old).await.refused(412, "newer change");
        }
        let offered = revisions(&old_tab);
        for (ending, fields) in *forms {
            let form = offered.iter().find(|(action, _)| action.ends_with(&ending.replace("{id}", id)));
            let (action, revision) = form.unwrap_or_else(|| panic!("{ending} of {page} has no revision"));
            let mut fields: Vec<_> = fields.split('&').filter_map(|field| field.split_once('=')).collect();
            fields.push(("revision", revision));
            assert_shows(&browser.post(action, &fields).await, 412, "newer change");
        }
        assert_eq!(header(&server.get(&path).await, "etag"), new, "{route} was overwritten");
        assert_eq!(send(method, &format!("{old}, W/{new}")).await.status, 200);
        assert_eq!(send(method, "*").await.status, 200);
    }

    let paths = document["paths"].as_object().unwrap().iter();
    let editable = paths.filter(|(_, methods)| methods.to_string().contains("parameters/IfMatch"));
    let editable: BTreeSet<_> = editable.map(|(path, _)| path.trim_start_matches("/api/v1")).collect();
    assert_eq!(editable, things.iter().map(|thing| thing.route).collect(), "add each editable thing to this test");
}
