//! What people do, in Chromium, against real API servers. The steps are in `tests/browser`.

use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use unstick_lab::{Cluster, ClusterSpec, Fault, Lab, Pool, Version, free_port};

use super::{faulty_dump, node};
use crate::access::support::{PASSWORD, add_user};
use crate::harness::Server;

const MARKUP: &str = r#"<img src=x onerror="document.title='run'"><i>&amp;"#;

async fn plant_markup(lab: &Lab, shop: &Cluster) {
    // Straight into etcd: the API server refuses such a label, and then every fix of its cluster.
    lab.create(ClusterSpec::new("web", "odd").unreachable()).await;
    lab.edit("Cluster", "web", "odd", |cluster| cluster["metadata"]["labels"]["note"] = MARKUP.into()).await;
    let pods = shop.workload().list("Pod", "tca-system").await;
    let pod = pods.iter().find(|pod| pod["metadata"]["annotations"].to_string().contains("stalled")).unwrap();
    let line = |minutes: i64| {
        format!(
            "{:.3} [Err-profileMonitor] : TriggerProfileUpdate {} failed with error: {MARKUP} failed calling webhook \
             \"validator.nodeconfig.acm.vmware.com\": context deadline exceeded, will retry after 1 second\n",
            jiff::Timestamp::now() - jiff::SignedDuration::from_mins(minutes),
            pod["spec"]["nodeName"].as_str().unwrap(),
        )
    };
    let log: String = (0..20).rev().map(line).collect();
    shop.workload().set_log("tca-system", pod["metadata"]["name"].as_str().unwrap(), &log).await;
}

#[tokio::test]
async fn from_an_empty_install_to_verified_fixes_and_a_rollback() {
    let lab = Lab::start(Version::V1beta1).await;
    let labelled = Pool::new("md-0", 2).fault(Fault::PoolLabels).label("billing", "north");
    let spec =
        ClusterSpec::new("retail", "shop").pool(labelled).pool(Pool::new("md-1", 1).fault(Fault::NodeconfigStall));
    let shop = lab.create(spec).await;
    let mut cells = Vec::new();
    for name in ["cell-1", "cell-2"] {
        cells.push(lab.create(ClusterSpec::new("ran", name).fault(Fault::WorkerCount)).await);
    }
    let adopt = |cluster: &mut Value| cluster["metadata"]["labels"]["kustomize.toolkit.fluxcd.io/name"] = "ran".into();
    lab.edit("Cluster", "ran", "cell-2", adopt).await;
    plant_markup(&lab, &shop).await;
    lab.pace(Duration::from_secs(2)).await;
    let before = shop.object().await["spec"].clone();

    let mut server = Server::start_with(&["--fix-poll-interval", "300ms", "--path-prefix", "/tools/unstick"]).await;
    server.url.push_str("/tools/unstick");
    for (name, role) in [("ada", "admin"), ("abe", "approver"), ("vic", "viewer")] {
        add_user(&server, name, role, Value::Null).await;
    }
    let scene = json!({
        "url": server.url, "password": PASSWORD, "markup": MARKUP, "kubeconfig": lab.kubeconfig(),
        "dump": faulty_dump("far", 2),
    });
    node::drive("journey.js", scene).await;

    assert_eq!(shop.object().await["spec"], before, "the rollback gives back the original");
    assert!(shop.nodes("md-1").await.iter().all(|node| node["spec"]["unschedulable"] != true));
    for cell in cells {
        assert!(!cell.object().await["spec"].to_string().contains("\"count\""));
    }
    let verified = server.items("/remediations?state=verified&rule=nodeconfig-stall").await;
    assert_eq!((&verified[0]["approvedBy"], &verified[0]["comment"]), (&json!("abe"), &json!("On call")));
}

#[tokio::test]
async fn what_is_typed_outlasts_a_refresh_and_the_end_of_a_session() {
    let (lab, server) = tokio::join!(Lab::start(Version::V1beta1), Server::start());
    let labelled = Pool::new("md-0", 1).fault(Fault::PoolLabels).label("billing", "north");
    lab.create(ClusterSpec::new("retail", "shop").pool(labelled)).await;
    server.register("hub", &lab.kubeconfig()).await;
    add_user(&server, "abe", "approver", Value::Null).await;
    let finding = server.finding("pool-labels-not-on-nodes").await;
    node::drive("typing.js", json!({ "url": server.url, "password": PASSWORD, "finding": finding["id"] })).await;
}

#[tokio::test]
async fn single_sign_on_leads_back_to_the_page_that_was_asked_for() {
    let address = format!("127.0.0.1:{}", free_port());
    let url = format!("http://{address}");
    let mut command = tokio::process::Command::from(node::script("oidc-provider.js"));
    command.args(["client-secret", &format!("{url}/sign-in/oidc/callback")]);
    let mut provider = command.stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    let mut lines = BufReader::new(provider.stdout.take().unwrap()).lines();
    let issuer = lines.next_line().await.unwrap().expect("oidc-provider.js exited");

    let client = ["--oidc-issuer", &issuer, "--oidc-client-id", "unstick", "--oidc-client-secret", "client-secret"];
    let own = ["--listen", &address, "--public-url", &url, "--oidc-roles", "on-call=approver"];
    let _server = Server::start_with(&[client, own].concat()).await;
    node::drive("single-sign-on.js", json!({ "url": url, "issuer": issuer })).await;
}
