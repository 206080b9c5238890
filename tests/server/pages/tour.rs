//! Every page in both themes and at a phone's width, as an admin and as a user limited to one cluster.
//! `UNSTICK_SCREENSHOTS=FOLDER` also saves a picture of each.

use serde_json::{Value, json};
use unstick_lab::{ClosedPort, ClusterSpec, Fault, Fleet, Lab, Pool, Version};

use super::node;
use crate::access::support::{PASSWORD, add_user};
use crate::harness::{Server, id};

/// Routes that answer with a file or a redirect.
const NOT_PAGES: [&str; 7] = [
    "/static/{file}",
    "/sign-in/oidc",
    "/sign-in/oidc/callback",
    "/findings.csv",
    "/audit/export",
    "/campaigns/{id}/export",
    "/remediations/{id}/export/download",
];

/// The starts of the routes that refuse an approver who is limited to one workload cluster.
const BEYOND_LIMITED: [&str; 9] = [
    "/clusters/new",
    "/clusters/management",
    "/snapshots",
    "/batches/",
    "/audit",
    "/settings/users",
    "/settings/integrations",
    "/settings/deliveries",
    "/settings/rule-packs",
];

async fn findings(server: &Server, rule: &str) -> Vec<Value> {
    server.items(&format!("/findings?state=open&rule={rule}")).await
}

async fn propose(server: &Server, finding: &Value) -> Value {
    server.post(&format!("/findings/{}/remediations", id(finding)), json!({})).await.expect(201)
}

/// It may read namespaces, and nothing else that a scan needs.
async fn weak_kubeconfig(api_server: &unstick_lab::Server) -> String {
    let object = |kind: &str| json!({ "apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": { "name": "weak" } });
    let (mut role, mut binding) = (object("ClusterRole"), object("ClusterRoleBinding"));
    role["rules"] = json!([{ "apiGroups": [""], "resources": ["namespaces"], "verbs": ["get"] }]);
    binding["roleRef"] = json!({ "apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "weak" });
    binding["subjects"] = json!([{ "kind": "ServiceAccount", "namespace": "default", "name": "weak" }]);
    api_server.apply(role).await;
    api_server.apply(binding).await;
    let account =
        json!({ "apiVersion": "v1", "kind": "ServiceAccount", "metadata": { "namespace": "default", "name": "weak" } });
    api_server.apply(account).await;
    api_server.service_account_kubeconfig("default", "weak").await
}

/// Gives every list something to show, then visits each route.
async fn tour(server: &Server, management: &str, api_server: &unstick_lab::Server) {
    let kubeconfig = weak_kubeconfig(api_server).await;
    let user = add_user(server, "dana", "admin", Value::Null).await;
    add_user(server, "omar", "operator", json!([management])).await;
    // A name with no place to break at must not widen the page.
    server.post("/tokens", json!({ "name": "W".repeat(100), "role": "approver" })).await.expect(201);
    let nowhere = ClosedPort::reserve();
    let config = json!({ "url": format!("http://127.0.0.1:{}/hook", nowhere.port()) });
    let destination = json!({ "name": "On-call channel", "kind": "slack", "config": config, "announceOpen": true });
    let destination = id(&server.post("/destinations", destination).await.expect(201));
    let silence =
        json!({ "rule": "nodeconfig-stall", "reason": "Being replaced", "expiresAt": "2099-01-01T00:00:00Z" });
    server.post("/silences", silence).await.expect(201);

    let finding = findings(server, "kubelet-args-escaped").await.remove(0);
    let path = format!("/findings/{}", id(&finding));
    server
        .patch(&path, json!({ "ticket": { "key": "OPS-412", "url": "https://tickets.example/OPS-412" } }))
        .await
        .expect(200);
    assert!(server.post(&format!("{path}/comments"), json!({ "text": "Seen since the upgrade." })).await.status < 300);
    let fix = id(&propose(server, &finding).await);
    let mut members = Vec::new();
    for finding in findings(server, "legacy-worker-count").await {
        members.push(id(&propose(server, &finding).await));
    }
    let batch = id(&server.post("/batches", json!({ "remediationIds": members })).await.expect(201));

    let campaign =
        id(&server.post("/campaigns", json!({ "name": "Spring upgrade", "version": "v1.30.2" })).await.expect(201));
    let cluster = finding["clusterId"].as_str().unwrap();
    add_user(server, "lena", "approver", json!([cluster])).await;
    let pack = crate::access::world::add_rule_pack(server).await;
    let examples = [
        ("/clusters/", cluster),
        ("/findings/", &id(&finding)),
        ("/remediations/", &fix),
        ("/batches/", &batch),
        ("/campaigns/", &campaign),
        ("/settings/users/", &user),
        ("/settings/rule-packs/", &pack),
        ("/settings/integrations/", &destination),
    ];
    let mut pages = serde_json::Map::new();
    for (_, route) in unstick::http::pages::route_list()
        .into_iter()
        .filter(|(method, route)| *method == "GET" && !NOT_PAGES.contains(route))
    {
        let example = examples.iter().find(|(start, _)| route.starts_with(start)).map_or("", |(_, id)| id);
        let path = route.replace("{id}", example).replace("{rule}", "kubelet-args-escaped");
        pages.insert(route.into(), path.replace("integrations/new", "integrations/new?kind=jiraCloud").into());
    }
    pages.insert("/fleet/list".into(), "/?all=on".into());
    pages.insert("/clusters/management".into(), format!("/clusters/{management}").into());
    let others = findings(server, "legacy-worker-count").await;
    let others: Vec<_> = others.iter().map(|finding| &finding["cluster"]["name"]).collect();
    let scene = json!({
        "url": server.url, "password": PASSWORD, "pages": pages, "kubeconfig": kubeconfig,
        "beyondLimited": BEYOND_LIMITED, "otherClusters": others,
    });
    node::drive("tour.js", scene).await;
}

#[tokio::test]
async fn every_page_passes_axe_in_both_themes_and_fits_a_phone() {
    let lab = Lab::start(Version::V1beta1).await;
    lab.create(ClusterSpec::new("telco", "core").fault(Fault::KubeletArgs).fault(Fault::PoolLabels)).await;
    for name in ["cell-1", "cell-2"] {
        lab.create(ClusterSpec::new("ran", name).fault(Fault::WorkerCount).unreachable()).await;
    }
    lab.create(ClusterSpec::new("ran", "edge").unreachable()).await;
    let server = Server::start().await;
    let management = server.register("management", &lab.kubeconfig()).await;
    tour(&server, &management, &lab).await;
}

#[tokio::test]
#[ignore = "takes minutes; for screenshots"]
async fn every_page_with_a_thousand_clusters() {
    let fleet = Fleet::generate(Version::V1beta1, 1000).await;
    let server = Server::start_with(&["--timeout", "300"]).await;
    // Read-only, so that proposals make no dry run: the generated fleet is too large for the lab's webhook.
    let kubeconfig = fleet.management.kubeconfig();
    let registration = json!({ "name": "management", "kubeconfig": kubeconfig, "schedule": "off", "readOnly": true });
    let management = id(&server.post("/clusters", registration).await.expect(201));
    while server.items("/scans").await[0]["finishedAt"].is_null() {
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    }
    tour(&server, &management, &fleet.management).await;
}

#[tokio::test]
#[ignore = "writes docs/images"]
async fn take_the_pictures_of_the_manual() {
    let lab = Lab::start(Version::V1beta1).await;
    let lake = ClusterSpec::new("data", "lake").pool(Pool::new("md-0", 3)).pool(Pool::new("md-1", 1));
    let fleet = [
        ClusterSpec::new("ran", "cell").fault(Fault::NodeconfigStall),
        ClusterSpec::new("retail", "shop").fault(Fault::WorkerCount),
        ClusterSpec::new("telco", "core").fault(Fault::KubeletArgs),
        lake.fault(Fault::PoolLabels),
        ClusterSpec::new("web", "portal"),
        ClusterSpec::new("ran", "edge").unreachable(),
    ];
    for spec in fleet {
        lab.create(spec).await;
    }
    let server = Server::start().await;
    server.register("management", &lab.kubeconfig()).await;
    add_user(&server, "ada", "admin", Value::Null).await;
    let campaign = server.post("/campaigns", json!({ "name": "Spring upgrade", "version": "v1.29" })).await.expect(201);
    let page_of = async |rule| format!("/findings/{}", id(&server.finding(rule).await));
    let scene = json!({
        "url": server.url, "password": PASSWORD, "folder": concat!(env!("CARGO_MANIFEST_DIR"), "/docs/images"),
        "finding": page_of("kubelet-args-escaped").await, "fixable": page_of("legacy-worker-count").await,
        "campaign": format!("/campaigns/{}", id(&campaign)),
    });
    node::drive("pictures.js", scene).await;
}
