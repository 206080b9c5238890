use reqwest::Method;
use serde_json::{Value, json};

use super::support::*;
use crate::harness::{Reply, Server, eventually};

async fn server_with_bea(flags: &[&str]) -> (Server, String) {
    let server = Server::start_with(flags).await;
    let path = format!("/users/{}", add_user(&server, "bea", "viewer", Value::Null).await);
    (server, path)
}

#[tokio::test]
async fn a_session_survives_a_restart_and_ends_on_sign_out() {
    let (mut server, _) = server_with_bea(&[]).await;
    let mut browser = Browser::new(&server);
    let cookie = header(&browser.sign_in("bea", PASSWORD).await, "set-cookie").to_owned();
    assert!(cookie.contains("HttpOnly") && cookie.contains("SameSite=Lax") && !cookie.contains("Secure"), "{cookie}");
    assert!(!contains(&stored_bytes(&server), &browser.cookies["unstick_session"]));
    server.restart().await;
    browser.url = server.url.clone();
    assert!(browser.is_signed_in().await);
    assert_eq!(browser.get("/api/v1/me").await.status, 401, "the API takes no cookie");

    let mut copy = browser.clone();
    assert_eq!(browser.post("/sign-out", &[]).await.status, 303);
    assert!(!copy.is_signed_in().await);
    let entries = server.items("/audit?action=session&actor=bea").await;
    assert_eq!(column(&entries, "action"), ["session.end", "session.start"]);
}

#[tokio::test]
async fn sessions_end_with_a_new_password_with_time_and_with_the_user() {
    let (mut server, bea) = server_with_bea(&[]).await;
    let mut browser = Browser::signed_in(&server, "bea").await;
    server.patch(&bea, json!({ "password": PASSWORD })).await.expect(200);
    assert!(!browser.is_signed_in().await);

    let mut browser = Browser::signed_in(&server, "bea").await;
    sql(&server, "UPDATE sessions SET expires_at = 1").await.unwrap();
    assert!(!browser.is_signed_in().await);
    server.restart().await;
    eventually("pruning", async || (count(&server, "sessions").await == 0).then_some(()).ok_or(String::new())).await;

    let mut browser = Browser::signed_in(&server, "bea").await;
    server.delete(&bea).await.expect(204);
    assert!(!browser.is_signed_in().await);
}

#[tokio::test]
async fn a_form_needs_its_own_sessions_token_and_the_same_site() {
    let (server, _) = server_with_bea(&[]).await;
    let mut browser = Browser::signed_in(&server, "bea").await;
    let another = Browser::signed_in(&server, "bea").await;
    let multipart =
        |token: &str| format!("--b\r\nContent-Disposition: form-data; name=\"csrf\"\r\n\r\n{token}\r\n--b--\r\n");
    let sign_out = |browser: &Browser| browser.request(Method::POST, "/sign-out");
    let upload = |browser: &Browser, token: &str| {
        sign_out(browser).header("content-type", "multipart/form-data; boundary=b").body(multipart(token))
    };
    for forged in [
        sign_out(&browser),
        sign_out(&browser).form(&[("csrf", "")]),
        sign_out(&browser).form(&[("csrf", &another.csrf)]),
        sign_out(&browser).header("x-csrf-token", &another.csrf),
        sign_out(&browser).form(&[("csrf", &browser.csrf)]).header("sec-fetch-site", "same-site"),
        upload(&browser, &another.csrf),
    ] {
        assert_eq!(Reply::of(forged).await.status, 403);
    }
    assert!(browser.is_signed_in().await);
    assert_eq!(server.items("/audit?action=refusal&actor=bea").await.len(), 6);

    assert_eq!(Reply::of(upload(&browser, &browser.csrf)).await.status, 303);
    assert_eq!(Reply::of(sign_out(&another).header("x-csrf-token", &another.csrf)).await.status, 303);
    assert_eq!(count(&server, "sessions").await, 0);

    Browser::new(&server).post("/sign-in", &[("name", "bea"), ("password", PASSWORD)]).await;
    assert_eq!(count(&server, "sessions").await, 0, "the sign-in form needs a token too");
}

#[tokio::test]
async fn wrong_passwords_are_limited_without_locking_others_out() {
    let (server, bea) = server_with_bea(&["--behind-proxy"]).await;
    let mut browser = Browser::new(&server);
    browser.get("/sign-in").await;
    let attempt = async |name: &str, password: &str, from: &str| {
        let form = [("csrf", browser.csrf.as_str()), ("name", name), ("password", password)];
        Reply::of(browser.request(Method::POST, "/sign-in").header("x-forwarded-for", from).form(&form)).await.status
    };
    for name in ["bea", "typed-a-password-here"] {
        // The first address is the client's own claim, which must not count.
        let guesses = (0..8).map(async |n| attempt(name, "a guess", &format!("198.51.100.{n}, 192.0.2.1")).await);
        let mut statuses = futures::future::join_all(guesses).await;
        statuses.sort();
        assert_eq!(statuses, [401, 401, 401, 401, 401, 429, 429, 429]);
    }
    assert_eq!(attempt("Bea", PASSWORD, "192.0.2.1").await, 429);
    assert_eq!(attempt("bea", PASSWORD, "192.0.2.2").await, 303);
    server.patch(&bea, json!({ "password": PASSWORD })).await.expect(200);
    assert_eq!(attempt("bea", PASSWORD, "192.0.2.1").await, 303, "a new password lifts the limit");

    let refusals = server.items("/audit?action=refusal").await;
    assert_eq!(refusals.len(), 17);
    assert_eq!((&refusals[0]["target"], &refusals[0]["address"]), (&json!("bea"), &json!("192.0.2.1")));
    assert!(!contains(&stored_bytes(&server), "typed-a-password-here"));

    for n in 0..40 {
        assert_eq!(attempt(&format!("user{n}"), "a guess", "192.0.2.1").await, 401);
    }
    assert_eq!(attempt("one-more", "a guess", "192.0.2.1").await, 429, "trying many names is limited too");
}

#[tokio::test]
async fn a_crowd_with_right_passwords_from_one_address_all_get_in() {
    let (server, _) = server_with_bea(&[]).await;
    let crowd = "WITH RECURSIVE n (i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 90)
         INSERT INTO users (id, name, password_hash, role, created_at)
         SELECT printf('00000000-0000-7000-8000-%012d', i), 'user' || i, password_hash, role, 0
         FROM n, users WHERE name = 'bea'";
    sql(&server, crowd).await.unwrap();
    let mut browser = Browser::new(&server);
    browser.get("/sign-in").await;
    let names = (1..=90).map(|n| format!("user{n}")).chain(vec!["bea".to_owned(); 10]);
    let sign_ins = names.map(async |name| {
        browser.clone().post("/sign-in", &[("name", name.as_str()), ("password", PASSWORD)]).await.status
    });
    assert_eq!(futures::future::join_all(sign_ins).await, [303; 100]);
}

#[tokio::test]
async fn the_first_start_says_how_to_sign_in_and_logs_no_password() {
    let (server, other) = tokio::join!(Server::start(), Server::start());
    let [file, others] = [&server, &other].map(|server| server.data_dir().join("unstick-first-password"));
    let password = std::fs::read_to_string(&file).unwrap();
    assert_ne!(password, std::fs::read_to_string(others).unwrap());
    assert_eq!(mode(&file), 0o600);
    let mut browser = Browser::new(&server);
    assert_eq!(browser.sign_in("admin", password.trim()).await.status, 303);
    assert!(server.log().contains(&format!("Sign in as `admin` with the password in {}", file.display())));
    assert!(!server.log().contains(password.trim()));

    let reset = succeeds(server.run(&["reset-password"]));
    assert!(!file.exists() && !browser.is_signed_in().await);
    assert_eq!(browser.sign_in("admin", password.trim()).await.status, 401);
    assert_eq!(browser.sign_in("admin", reset.trim()).await.status, 303);
    assert_eq!(column(&server.items("/audit?action=user.password").await, "actor"), ["unstick"]);
}

#[tokio::test]
async fn reset_password_can_make_an_admin_but_never_a_database() {
    let mut server = Server::stopped(&[]);
    fails(server.run(&["reset-password"]), "there is no database");
    assert!(!server.data_dir().exists());
    server.restart().await;
    add_user(&server, "bea", "viewer", Value::Null).await;
    fails(server.run(&["reset-password", "cy"]), "no user named cy");
    succeeds(server.run(&["reset-password", "bea"]));
    assert_eq!(column(&server.items("/users?role=admin").await, "name"), ["admin"]);
    for name in ["bea", "cy"] {
        succeeds(server.run(&["reset-password", name, "--admin"]));
    }
    assert_eq!(column(&server.items("/users?role=admin").await, "name"), ["admin", "bea", "cy"]);
}
