//! Forms that are posted after their session has ended.

use reqwest::Method;
use serde_json::Value;

use super::{assert_shows, faulty_dump, signed_in_as, upload};
use crate::access::support::{Browser, PASSWORD, header, sql};
use crate::harness::{Reply, Server, id};

const TYPED: &str = "Seen by the night shift";

/// An operator whose session has just ended, and the path of a finding's comments.
async fn ended_session() -> (Server, Browser, String) {
    let server = Server::start().await;
    upload(&server, "site", faulty_dump("far", 1)).await;
    let path = format!("/findings/{}/comments", id(&server.finding("legacy-worker-count").await));
    let browser = signed_in_as(&server, "oli", "operator").await;
    sql(&server, "UPDATE sessions SET expires_at = 1").await.unwrap();
    (server, browser, path)
}

/// Follows a redirect to the sign-in, signs in, and gives the page that this leads to.
async fn sign_in_from(browser: &mut Browser, redirect: &Reply) -> Reply {
    let sign_in = header(redirect, "location");
    assert_shows(&browser.get(sign_in).await, 200, "your form was not carried out");
    let entered = browser.post(sign_in, &[("name", "oli"), ("password", PASSWORD)]).await;
    browser.get(header(&entered, "location")).await
}

async fn comments(server: &Server) -> Vec<Value> {
    server.items("/events?type=finding.commented").await
}

#[tokio::test]
async fn the_sign_in_leads_back_to_the_form_with_what_was_typed_and_carries_nothing_out() {
    let (server, mut browser, path) = ended_session().await;
    let old_token = browser.csrf.clone();
    let redirect = browser.post(&path, &[("text", TYPED)]).await;
    let page = sign_in_from(&mut browser, &redirect).await;
    assert_shows(&page, 200, "Your session had ended, so your form was not carried out. Check it");
    assert_shows(&page, 200, TYPED);

    // Another tab still has the page of the old session.
    let old_tab = browser.request(Method::POST, &path).header("sec-fetch-site", "same-origin");
    assert_shows(&Reply::of(old_tab.form(&[("csrf", &*old_token), ("text", TYPED)])).await, 409, TYPED);
    assert!(comments(&server).await.is_empty());

    assert_eq!(browser.post(&path, &[("text", TYPED)]).await.status, 303);
    assert_eq!(comments(&server).await[0]["data"]["text"], TYPED);
}

#[tokio::test]
async fn neither_another_site_nor_another_browser_can_fill_in_a_form() {
    let (server, mut browser, path) = ended_session().await;
    let elsewhere = browser.request(Method::POST, &path).header("sec-fetch-site", "same-site");
    let from_another_site = Reply::of(elsewhere.form(&[("text", TYPED)])).await;
    let mut other = Browser::new(&server);
    other.get("/sign-in").await;
    for redirect in [from_another_site, other.post(&path, &[("text", TYPED)]).await] {
        let page = sign_in_from(&mut browser, &redirect).await;
        assert_shows(&page, 200, "Fill it in again");
        assert!(!page.text.contains(TYPED));
    }
}
