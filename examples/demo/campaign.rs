//! The demo's campaign. Unstick starts no upgrade, so this plays the Git repository that does.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use unstick_lab::{Cluster, Lab};

use crate::api::Api;

const VERSION: &str = "v1.29.6+vmware.1";
/// In the order in which they are upgraded.
const MEMBERS: [&str; 3] = ["shop", "portal", "depot"];
/// Its upgrade comes with kubelet args that TKG corrupts, so it gets stuck after its control plane.
const UNLUCKY: &str = "portal";

fn members(fleet: &[Cluster]) -> impl Iterator<Item = &Cluster> {
    MEMBERS.iter().filter_map(|name| fleet.iter().find(|cluster| cluster.name == *name))
}

/// Labels its members, before the fleet is registered.
pub async fn label(lab: &Lab, fleet: &[Cluster]) {
    for Cluster { namespace, name, .. } in members(fleet) {
        lab.edit("Cluster", namespace, name, |cluster| cluster["metadata"]["labels"]["ring"] = "canary".into()).await;
    }
}

/// Gives its path.
pub async fn start(api: &Api) -> Result<String> {
    let campaign = json!({ "name": "Canary ring to 1.29", "version": VERSION, "labelSelector": "ring=canary" });
    Ok(api.create("/campaigns", &campaign, "campaigns").await?)
}

/// Once no member is blocked, upgrades one after the other.
pub async fn play_git(api: &Api, campaign: &str, fleet: &[Cluster]) -> Result<()> {
    wait_until(api, campaign, |board| board["stages"]["blocked"] == 0).await?;
    for (earlier, cluster) in members(fleet).enumerate() {
        let mut patch = vec![json!({ "op": "replace", "path": "/spec/topology/version", "value": VERSION })];
        if cluster.name == UNLUCKY {
            let args =
                json!({ "name": "workerKubeletExtraArgs", "value": { "eviction-hard": "memory.available<400M" } });
            patch.push(json!({ "op": "add", "path": "/spec/topology/variables/-", "value": args }));
        }
        match cluster.try_patch(patch.into()).await {
            Ok(_) => println!("Git has set {}/{} to {VERSION}.", cluster.namespace, cluster.name),
            Err(refusal) => println!("Git could not upgrade {}/{}: {refusal:?}", cluster.namespace, cluster.name),
        }
        wait_until(api, campaign, |board| board["stages"]["done"].as_u64() > Some(earlier as u64)).await?;
    }
    println!("The campaign is done.");
    Ok(())
}

async fn wait_until(api: &Api, campaign: &str, is_reached: impl Fn(&Value) -> bool) -> Result<()> {
    while !is_reached(&api.get(campaign).await?) {
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
    Ok(())
}
