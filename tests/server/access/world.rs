//! A server with one of everything, for the tests that visit every route.

use serde_json::{Value, json};
use unstick_lab::Lab;

use super::support::*;
use crate::harness::{Server, id};

/// Nothing listens here.
pub const CLOSED_URL: &str = "http://127.0.0.1:1";

/// A rule that needs no escaping in JSON or in a form.
const RULE_TEXT: &str = "{apiVersion: unstick.io/v1, kind: Rule, metadata: {name: site-never}, \
    spec: {title: Nothing, severity: info, match: {kind: ConfigMap}, when: 'false', summary: object.kind}}";

/// The ids of what belongs to one workload cluster, by the path segment that comes before them.
pub struct Things(Vec<(&'static str, String)>);

impl Things {
    /// The cluster needs an open `legacy-worker-count` finding, and the server a destination.
    async fn of(server: &Server, name: &str) -> Self {
        let cluster = id(server.items("/clusters").await.iter().find(|cluster| cluster["name"] == name).unwrap());
        let finding = id(&server.items(&format!("/findings?clusterId={cluster}&rule=legacy-worker-count")).await[0]);
        let remediation = id(&server.post(&format!("/findings/{finding}/remediations"), NO_BODY).await.expect(201));
        let silence = json!({
            "clusterId": cluster, "rule": "nodeconfig-stall", "reason": name, "expiresAt": "2999-01-01T00:00:00Z",
        });
        let token = json!({ "name": name, "role": "viewer", "clusters": [cluster] });
        let deliveries = server.until("/deliveries", |page| page["items"][0].is_object()).await;
        let destination = id(&server.items("/destinations").await[0]);
        Self(vec![
            ("silences", id(&server.post("/silences", silence).await.expect(201))),
            ("scans", id(&server.scan(&cluster).await)),
            ("users", add_user(server, name, "viewer", json!([cluster])).await),
            ("tokens", id(&server.post("/tokens", token).await.expect(201))),
            ("destinations", destination.clone()),
            ("integrations", destination),
            ("deliveries", id(&deliveries["items"][0])),
            ("rules", "legacy-worker-count".to_owned()),
            ("static", "app.css".to_owned()),
            ("clusters", cluster),
            ("findings", finding),
            ("remediations", remediation),
        ])
    }

    /// Those of two clusters, with their proposals in one batch.
    pub async fn of_two(server: &Server, [one, other]: [&str; 2]) -> [Self; 2] {
        let (mut one, mut other) = (Self::of(server, one).await, Self::of(server, other).await);
        let members = json!({ "remediationIds": [one.id("remediations"), other.id("remediations")] });
        let batch = id(&server.post("/batches", members).await.expect(201));
        one.0.push(("batches", batch.clone()));
        other.0.push(("batches", batch));
        let campaign = id(&server.post("/campaigns", json!({ "name": "Both", "version": "v1.29" })).await.expect(201));
        one.0.push(("campaigns", campaign.clone()));
        other.0.push(("campaigns", campaign));
        let pack = add_rule_pack(server).await;
        for things in [&mut one, &mut other] {
            things.0.extend([("rule-packs", pack.clone()), ("rule-text", RULE_TEXT.to_owned())]);
        }
        [one, other]
    }

    /// The ids that nobody who is limited to another cluster may learn.
    pub fn private_ids(&self) -> [&str; 8] {
        ["clusters", "findings", "remediations", "batches", "scans", "silences", "users", "tokens"]
            .map(|it| self.id(it))
    }

    pub fn id(&self, kind: &str) -> &str {
        &self.0.iter().find(|(known, _)| *known == kind).unwrap_or_else(|| panic!("add one of the {kind} here")).1
    }

    /// Puts ids in a route such as `/clusters/{id}`.
    pub fn path(&self, route: &str) -> String {
        let mut segments: Vec<_> = route.split('/').collect();
        for at in 1..segments.len() {
            if segments[at].starts_with('{') {
                segments[at] = self.id(segments[at - 1]);
            }
        }
        segments.join("/")
    }

    /// Puts ids in place of `$clusters` and the like.
    pub fn fill(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (kind, id)| text.replace(&format!("${kind}"), id))
    }
}

/// Registers the lab, with a destination that hears of its findings.
pub async fn register(server: &Server, lab: &Lab, slack_url: &str) -> String {
    add_destination(server, "slack", json!({ "url": slack_url })).await;
    server.register("hub", &lab.kubeconfig()).await
}

pub async fn add_rule_pack(server: &Server) -> String {
    id(&server.post("/rule-packs", json!({ "name": "site", "text": RULE_TEXT, "enabled": true })).await.expect(201))
}

pub async fn add_destination(server: &Server, kind: &str, config: Value) -> String {
    id(&server.post("/destinations", json!({ "name": kind, "kind": kind, "config": config })).await.expect(201))
}
