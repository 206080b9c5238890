use reqwest::Method;
use serde_json::{Value, json};

use super::support::*;
use crate::fleet::{COUNT, dump, upload};
use crate::harness::{Reply, Server, id};

#[tokio::test]
async fn changes_and_refusals_are_recorded_and_can_be_filtered() {
    let server = Server::start().await;
    let bea = format!("/users/{}", add_user(&server, "bea", "viewer", Value::Null).await);
    server.patch(&bea, json!({ "role": "operator" })).await.expect(200);
    let viewer = add_token(&server, "viewer", Value::Null).await;
    server.call(&viewer, Method::DELETE, &format!("{bea}?note=private"), NO_BODY).await.expect(403);
    let unproven = server.request(Method::GET, "/api/v1/users").header("x-forwarded-for", "192.0.2.1");
    Reply::of(unproven).await.expect(401);
    server.post("/users", json!({ "name": "bea", "password": PASSWORD, "role": "admin" })).await.expect(409);
    server.delete(&bea).await.expect(204);

    let all = server.items("/audit").await;
    let story: Vec<_> =
        all.iter().rev().map(|it| ["actor", "action", "target"].map(|key| text(&it[key])).join(" ")).collect();
    assert_eq!(
        story,
        [
            "unstick user.create admin",
            "admin-token user.create bea",
            "admin-token user.update bea",
            "admin-token token.create token:viewer",
            &format!("token:viewer refusal.request DELETE /api/v1{bea}"),
            "anonymous refusal.request GET /api/v1/users",
            "admin-token refusal.request POST /api/v1/users",
            "admin-token user.remove bea",
        ]
    );
    assert_eq!(all[2]["address"], "127.0.0.1", "only --behind-proxy makes the header count");
    assert_eq!(all[3]["detail"], json!({ "status": 403, "reason": "this needs the admin role, and yours is viewer" }));
    assert_eq!(
        (&all[5]["detail"]["from"]["role"], &all[5]["detail"]["to"]["role"]),
        (&json!("viewer"), &json!("operator"))
    );

    let second = text(&all[6]["at"]);
    for (filter, expected) in [
        ("action=user", 4),
        ("action=use", 0),
        ("action=user.create&actor=unstick", 1),
        ("target=bea", 3),
        ("target=%25", 0),
        (&format!("since={second}"), 7),
        (&format!("until={second}"), 1),
    ] {
        assert_eq!(server.items(&format!("/audit?{filter}")).await.len(), expected, "{filter}");
    }
    let cursor = text(&server.get("/audit?limit=5").await.json["next"]);
    assert_eq!(server.items(&format!("/audit?cursor={cursor}")).await, all[5..]);
}

#[tokio::test]
async fn the_database_itself_refuses_to_change_the_log() {
    let server = Server::start().await;
    for statement in [
        "UPDATE audit SET actor = 'nobody'",
        "DELETE FROM audit",
        "REPLACE INTO audit (sequence, at, actor, action, target, detail) VALUES (1, 0, '', '', '', '{}')",
    ] {
        assert!(sql(&server, statement).await.unwrap_err().to_string().contains("append-only"), "{statement}");
    }
    assert_eq!(column(&server.items("/audit").await, "actor"), ["unstick"]);
}

#[tokio::test]
async fn a_flood_from_strangers_is_counted_and_crowds_nothing_out() {
    let mut server = Server::start_with(&["--behind-proxy"]).await;
    let viewer = add_token(&server, "viewer", Value::Null).await;
    for network in 0..7 {
        for host in 0..35 {
            let request = server.request(Method::GET, "/api/v1/users");
            Reply::of(request.header("x-forwarded-for", format!("2001:db8:{network}::{host}"))).await.expect(401);
        }
        assert_eq!(server.items("/audit?actor=anonymous&limit=1000").await.len(), 30 * (network + 1).min(5));
    }
    server.call(&viewer, Method::GET, "/users", NO_BODY).await.expect(403);
    assert_eq!(server.items("/audit?actor=token:viewer").await.len(), 1);
    server.stop();
    server.restart().await;
    assert_eq!(server.items("/audit?action=refusal.flood").await[0]["detail"]["count"], 7 * 35 - 150);
}

#[tokio::test]
async fn an_export_holds_every_entry_within_reach_and_stays_text() {
    let server = Server::start().await;
    let edge = add_cluster(&server, "edge", None).await;
    let fill = format!(
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 2500)
         INSERT INTO audit (at, actor, action, cluster_id, target, detail)
         SELECT i, '@bea', 'cluster.change', '{edge}', ' =1+1;\"a\",' || char(10) || 'é', '{{}}' FROM n"
    );
    sql(&server, &fill).await.unwrap();
    let limited = add_token(&server, "admin", json!([edge])).await;
    let lines = server.call(&limited, Method::GET, "/audit/export", NO_BODY).await;
    let entries: Vec<Value> = lines.text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(entries.iter().map(|entry| entry["sequence"].as_i64().unwrap()).eq((2..=2501).rev()));
    assert_eq!(entries[0]["target"], " =1+1;\"a\",\né");

    let sheet = server.get(&format!("/audit/export?format=csv&clusterId={edge}")).await;
    assert!(header(&sheet, "content-disposition").contains("unstick-audit.csv"));
    let rows: Vec<_> = csv::Reader::from_reader(sheet.text.as_bytes()).into_records().map(Result::unwrap).collect();
    assert_eq!((rows.len(), &rows[0][2], &rows[0][6]), (2500, "'@bea", "' =1+1;\"a\",\né"));
    assert_eq!(server.items("/audit?action=audit.export").await.len(), 2);
}

#[tokio::test]
async fn the_search_finds_titles_and_a_users_tokens_in_any_letter_case() {
    let server = Server::start().await;
    upload(&server, "site", dump(&[], &["shop"])).await.expect(201);
    add_user(&server, "bea", "operator", Value::Null).await;
    let (token, finding) = (token_of(&server, "bea", "operator").await, server.finding(COUNT).await);
    let silence = json!({ "rule": COUNT, "reason": "Überholt [*]", "expiresAt": "2999-01-01T00:00:00Z" });
    let fix = server.post(&format!("/findings/{}/remediations", id(&finding)), NO_BODY).await.expect(201);
    let comments = format!("/findings/{}/comments", id(&finding));
    server.call(&token, Method::POST, &comments, json!({ "text": "seen" })).await.expect(204);
    server.call(&token, Method::POST, "/silences", silence).await.expect(201);

    let found = async |filter: &str| column(&server.items(&format!("/audit?{filter}")).await, "action");
    assert_eq!(found("actor=BEA").await, ["silence.create", "finding.comment"]);
    assert!(found("actor=be").await.is_empty() && found("actor=*").await.is_empty());
    assert_eq!(found("target=üBERHOLT [*]&action=SILENCE").await, ["silence.create"]);
    assert_eq!(found(&format!("target={}", text(&fix["title"]).to_uppercase())).await, ["remediation.propose"]);
    assert_eq!(server.items("/audit?action=finding").await[0]["title"], finding["summary"]);
    server.get(&format!("/audit?target={}", "x".repeat(1001))).await.refused(400, "at most 1000");
}

#[tokio::test]
async fn the_page_has_names_in_place_of_ids_even_for_a_cluster_that_was_removed() {
    let server = Server::start().await;
    let site = text(&upload(&server, "far-site", dump(&[], &["shop"])).await.expect(201)["clusterId"]);
    add_user(&server, "bea", "viewer", json!([site])).await;
    add_user(&server, "ada", "admin", Value::Null).await;
    add_token(&server, "viewer", json!([site])).await;
    let finding = id(&server.finding(COUNT).await);
    server.post(&format!("/findings/{finding}/comments"), json!({ "text": "seen" })).await.expect(204);
    let silence = json!({ "rule": COUNT, "reason": "planned", "expiresAt": "2999-01-01T00:00:00Z" });
    server.post("/silences", silence).await.expect(201);
    assert!(server.delete(&format!("/clusters/{site}")).await.status < 300);
    assert_eq!(server.items("/audit?action=snapshot").await[0]["clusterName"], "far-site");

    let mut browser = Browser::signed_in(&server, "ada").await;
    let bea = id(&server.items("/users?role=viewer").await[0]);
    for path in ["/audit", "/settings/users", &format!("/settings/users/{bea}"), "/settings/tokens"] {
        let page = browser.get(path).await.text;
        let texts = page.split('<').filter_map(|piece| Some(piece.split_once('>')?.1));
        let words: Vec<_> = texts.flat_map(|text| text.split(|it: char| !it.is_alphanumeric() && it != '-')).collect();
        let ids: Vec<_> = words.iter().filter(|word| word.parse::<uuid::Uuid>().is_ok()).collect();
        assert!(ids.is_empty() && words.contains(&"far-site"), "{path} shows {ids:?}");
    }
}

#[tokio::test]
async fn a_limited_admin_sees_their_own_changes_to_users_and_nobody_elses() {
    let server = Server::start().await;
    let edge = json!([add_cluster(&server, "edge", None).await]);
    // Both tokens have the same name.
    let (limited, namesake) =
        (add_token(&server, "admin", edge.clone()).await, add_token(&server, "admin", Value::Null).await);
    for (token, name) in [(&limited, "bea"), (&namesake, "cy")] {
        let user = json!({ "name": name, "password": PASSWORD, "role": "viewer", "clusters": edge });
        server.call(token, Method::POST, "/users", user).await.expect(201);
    }
    let seen = server.call(&limited, Method::GET, "/audit", NO_BODY).await.expect(200);
    assert_eq!(column(seen["items"].as_array().unwrap(), "target"), ["bea"]);
}
