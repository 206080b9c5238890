//! What a verdict reads beside the kinds that every management cluster has.

use std::time::Duration;

use serde_json::{Value, json};
use unstick_lab::{ClusterSpec, Fault, Lab, Pool, Version};

use crate::support::Desk;

/// Serves a kind that takes any field, and returns once discovery names it.
async fn serve(lab: &Lab, (group, version): (&str, &str), kind: &str, scope: &str) {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
    let versions = json!([{ "name": version, "served": true, "storage": true, "schema": schema }]);
    lab.apply(json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": { "name": format!("{plural}.{group}") },
        "spec": { "group": group, "scope": scope, "names": { "kind": kind, "plural": plural }, "versions": versions },
    }))
    .await;
    let names = async |path: &str, name: &str| {
        lab.request("GET", path, None).await.is_ok_and(|reply| reply.to_string().contains(name))
    };
    let served = async {
        while !names(&format!("/apis/{group}/{version}"), &plural).await || !names("/apis", group).await {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), served).await.unwrap();
}

#[tokio::test]
async fn drain_rules_namespaces_and_releases_are_read_live_and_kept_in_a_snapshot() {
    let lab = Lab::start(Version::V1beta2).await;
    serve(&lab, ("cluster.x-k8s.io", "v1beta2"), "MachineDrainRule", "Namespaced").await;
    serve(&lab, ("run.tanzu.vmware.com", "v1alpha3"), "TanzuKubernetesRelease", "Cluster").await;
    let spec = ClusterSpec::new("retail", "shop").kubernetes_version("v1.28.7");
    let shop = lab.create(spec.pool(Pool::new("db", 1).fault(Fault::TightBudget))).await;
    let desk = Desk::with_kubeconfig(&lab.kubeconfig());
    let verdict = |flags: &str| {
        let verdict = desk.run(&format!("check -o json {flags}")).json()["preflight"][0].take();
        let rules: Value = verdict["reasons"].as_array().unwrap().iter().map(|reason| reason["rule"].clone()).collect();
        json!([verdict["verdict"], rules])
    };
    assert_eq!(verdict("--upgrade-to v1.29.6"), json!(["noGo", ["drain-blocked-by-pdb"]]));

    let budget = shop.workload().list("PodDisruptionBudget", "").await.remove(0);
    let (namespace, labels) = (budget["metadata"]["namespace"].as_str().unwrap(), json!({ "team": "data" }));
    shop.workload()
        .apply(json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": namespace, "labels": labels } }))
        .await;
    lab.apply(json!({
        "apiVersion": "cluster.x-k8s.io/v1beta2",
        "kind": "MachineDrainRule",
        "metadata": { "name": "databases", "namespace": "retail" },
        "spec": { "drain": { "behavior": "Skip" }, "pods": [{ "namespaceSelector": { "matchLabels": labels } }] },
    }))
    .await;
    let release = json!({ "name": "v1.29.6---vmware.1-tkg.1" });
    lab.apply(
        json!({ "apiVersion": "run.tanzu.vmware.com/v1alpha3", "kind": "TanzuKubernetesRelease", "metadata": release }),
    )
    .await;
    desk.run("snapshot -o site").exits(0);
    for source in ["", "--from site"] {
        assert_eq!(verdict(&format!("--upgrade-to v1.29.6 {source}")), json!(["go", []]));
        assert_eq!(verdict(&format!("--upgrade-to v1.29.7 {source}")), json!(["noGo", ["version-not-offered"]]));
    }
}
