//! Users' rules in the server: packs, trials, `--rules`, and what a change does to findings and proposals.

use serde_json::{Value, json};
use unstick_lab::{ClusterSpec, Lab, Pool, Version};

use super::{assert_shows, faulty_dump, node, signed_in_as, upload};
use crate::access::support::{PASSWORD, add_user};
use crate::harness::{Server, id};

const RULE: &str = "site-lone-machine";

/// The first rule of the manual, word for word.
fn rule_of_the_manual() -> &'static str {
    let (_, rest) = include_str!("../../../docs/own-rules.md").split_once("```yaml\n").unwrap();
    rest.split_once("```").unwrap().0
}

fn with_lone_machine() -> ClusterSpec {
    ClusterSpec::new("retail", "shop").pool(Pool::new("web", 2)).pool(Pool::new("gpu", 1))
}

async fn propose(server: &Server) -> String {
    let finding = id(&server.finding(RULE).await);
    id(&server.post(&format!("/findings/{finding}/remediations"), Value::Null).await.expect(201))
}

async fn state_of(server: &Server, fix: &str) -> Value {
    server.get(&format!("/remediations/{fix}")).await.expect(200)["state"].clone()
}

#[tokio::test]
async fn a_rule_from_the_manual_finds_fixes_and_verifies_a_fault_through_the_dashboard() {
    let (lab, server) =
        tokio::join!(Lab::start(Version::V1beta2), Server::start_with(&["--fix-poll-interval", "200ms"]));
    let shop = lab.create(with_lone_machine()).await;
    let hub = server.register("hub", &lab.kubeconfig()).await;
    add_user(&server, "ada", "admin", Value::Null).await;

    let scene = json!({ "url": server.url, "password": PASSWORD, "hub": hub, "rule": rule_of_the_manual() });
    node::drive("own-rule.js", scene).await;

    let verified = &server.items("/remediations?state=verified").await[0];
    let (fix, finding) = (format!("/remediations/{}", id(verified)), verified["findingId"].as_str().unwrap());
    server.until(&format!("/findings/{finding}"), |finding| finding["state"] == "resolved").await;
    lab.settle().await;
    assert_eq!((shop.nodes("web").await.len(), shop.nodes("gpu").await.len()), (2, 2));
    let backup = server.get(&format!("{fix}/backup")).await;
    assert!(backup.status == 200 && backup.text.contains("gpu"), "{backup:?}");

    let back = server.post(&format!("{fix}/rollback"), Value::Null).await.expect(201);
    let path = format!("/remediations/{}", id(&back));
    server.post(&format!("{path}/approve"), json!({ "planHash": back["planHash"] })).await.expect(202);
    server.until(&path, |back| back["state"] == "verified").await;
    lab.settle().await;
    assert_eq!(shop.nodes("gpu").await.len(), 1);
}

#[tokio::test]
async fn a_changed_rule_makes_its_proposals_stale_and_a_removed_one_keeps_its_history() {
    let (lab, mut server) = tokio::join!(Lab::start(Version::V1beta1), Server::start());
    lab.create(with_lone_machine().unreachable()).await;
    let text = rule_of_the_manual();
    let pack = server.post("/rule-packs", json!({ "name": "site", "text": text })).await.expect(201);
    assert_eq!((&pack["enabled"], &pack["rules"]), (&json!(false), &json!([RULE])));
    let (path, settings) = (format!("/rule-packs/{}", id(&pack)), json!({ RULE: { "severity": "critical" } }));
    server.put("/settings/rules", settings.clone()).await.expect(200);
    let hub = server.register("hub", &lab.kubeconfig()).await;
    assert_eq!(server.items(&format!("/findings?rule={RULE}")).await, [Value::Null; 0]);

    server.patch(&path, json!({ "enabled": true })).await.expect(200);
    server
        .post("/rule-packs", json!({ "name": "twin", "text": text, "enabled": true }))
        .await
        .refused(400, "already a rule");
    server.restart().await;
    server.scan(&hub).await;
    let finding = server.finding(RULE).await;
    assert_eq!(finding["severity"], "critical");

    let first = propose(&server).await;
    server.patch(&path, json!({ "name": "ours", "text": format!("# Ours.\n{text}") })).await.expect(200);
    assert_eq!(state_of(&server, &first).await, "proposed");
    server.patch(&path, json!({ "text": text.replace("a second machine", "one more") })).await.expect(200);
    assert_eq!(state_of(&server, &first).await, "stale");

    let second = propose(&server).await;
    server.delete(&path).await.expect(204);
    assert_eq!(state_of(&server, &second).await, "stale");
    server.scan(&hub).await;
    assert_eq!(server.items(&format!("/findings?state=open&rule={RULE}")).await, [Value::Null; 0]);
    let kept = server.get(&format!("/findings/{}", id(&finding))).await.expect(200);
    assert_eq!((&kept["archived"], &kept["summary"]), (&json!(true), &finding["summary"]));
    let mut browser = signed_in_as(&server, "ada", "admin").await;
    assert_shows(&browser.get(&format!("/findings/{}", id(&finding))).await, 200, "cannot lose a machine");
    assert!(browser.get("/settings/rules").await.text.contains(&format!(r#"name="{RULE}.severity" value="critical""#)));
    server.put("/settings/rules", settings).await.expect(200);

    let audited = server.items("/audit?action=rulePack").await;
    let actions: Vec<_> = audited.iter().rev().map(|entry| entry["action"].as_str().unwrap()).collect();
    assert_eq!(
        actions,
        ["rulePack.create", "rulePack.change", "rulePack.change", "rulePack.change", "rulePack.remove"]
    );
}

#[tokio::test]
async fn the_server_takes_rules_from_files_and_refuses_to_start_with_a_broken_one() {
    let mut server = Server::stopped(&["--rules", "site.yaml"]);
    let file = server.folder().join("site.yaml");
    std::fs::write(&file, rule_of_the_manual().replace("== 1)\n  summary", "==)\n  summary")).unwrap();
    let refused = server.run(&["serve", "--rules", "site.yaml"]);
    let complaint = String::from_utf8_lossy(&refused.stderr);
    assert!(refused.status.code() == Some(2) && complaint.contains("site.yaml, line 8"), "{complaint}");

    std::fs::write(&file, rule_of_the_manual()).unwrap();
    server.restart().await;
    let pools = r#""topology":{"workers":{"machineDeployments":[{"name":"gpu","replicas":1}]},"#;
    upload(&server, "site", faulty_dump("far", 1).replace(r#""topology":{"#, pools)).await;
    let finding = server.finding(RULE).await;
    let listed = server.items("/rules").await;
    assert!(listed.iter().any(|rule| rule["id"] == RULE && rule["pack"] == "site.yaml"));
    let silence = json!({ "rule": RULE, "reason": "known", "expiresAt": "2999-01-01T00:00:00Z" });
    server.post("/silences", silence).await.expect(201);
    let path = format!("/findings/{}", id(&finding));
    assert_eq!(server.get(&path).await.json["state"], "silenced");

    server.flags.clear();
    server.restart().await;
    assert_eq!(server.get(&path).await.json["archived"], true);
    assert_eq!(server.items("/audit?action=rules.load").await.len(), 2);
}
