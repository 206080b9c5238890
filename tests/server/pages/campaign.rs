//! A campaign from blocked to done, watched in Chromium. The browser's steps are in `tests/browser/campaign.js`.

use serde_json::{Value, json};
use tempfile::TempDir;
use unstick_lab::{ClusterSpec, Fault, Lab, Pool, StandIn, Version};

use super::node;
use crate::access::support::{PASSWORD, add_user};
use crate::harness::{Server, eventually, id};

const VERSION: &str = "v1.29.6+vmware.1";

#[tokio::test]
async fn a_campaign_goes_from_blocked_through_a_batch_and_a_stall_to_done() {
    let (lab, server) =
        tokio::join!(Lab::start(Version::V1beta1), Server::start_with(&["--fix-poll-interval", "300ms"]));
    let mut cells = Vec::new();
    for name in ["cell-1", "cell-2"] {
        cells
            .push(lab.create(ClusterSpec::new("ran", name).pool(Pool::new("md-0", 1)).fault(Fault::WorkerCount)).await);
    }
    let core = lab.create(ClusterSpec::new("telco", "core")).await;
    add_user(&server, "ada", "admin", Value::Null).await;
    // A schedule that brings no scan for years, so that only the watch can tell of a change.
    let registration = json!({ "name": "site", "kubeconfig": lab.kubeconfig(), "schedule": "0 0 29 2 *" });
    let site = id(&server.post("/clusters", registration).await.expect(201));
    server.until(&format!("/clusters/{site}/watch"), |watch| watch["state"] == "watching").await;

    // The browser leaves a file here when it has seen what must come before the next change.
    let cues = TempDir::new().unwrap();
    let cue = async |name: &str| {
        eventually(name, async || cues.path().join(name).metadata().map_err(|error| error.to_string())).await
    };
    let git = async {
        cue("ready").await;
        lab.hold(StandIn::Rollouts).await;
        for cluster in cells.iter().chain([&core]) {
            cluster.patch(json!({ "spec": { "topology": { "version": VERSION } } })).await;
        }
        cue("upgrading").await;
        let scans = server.items("/scans").await;
        let args = json!({ "name": "workerKubeletExtraArgs", "value": { "eviction-hard": "memory.available<400M" } });
        core.patch(json!([{ "op": "add", "path": "/spec/topology/variables/-", "value": args }])).await;
        lab.release(StandIn::Rollouts).await;
        cue("stuck").await;
        assert_eq!(server.items("/scans").await, scans, "the watch alone brought the cause to the board");
    };
    let scene = json!({ "url": server.url, "password": PASSWORD, "version": VERSION, "cues": cues.path() });
    tokio::join!(node::drive("campaign.js", scene), git);

    for node in core.workload().list("Node", "").await {
        assert_eq!(node["status"]["nodeInfo"]["kubeletVersion"], VERSION);
    }
}
