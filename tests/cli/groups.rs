//! `check` with a label selector, and with several contexts.

use serde_json::{Value, json};
use unstick_lab::{ClusterSpec, Fault, Lab, Version};

use crate::support::{Desk, assert_says};

/// The context and the name of the cluster of each entry.
fn places(list: &Value) -> Vec<(&str, &str)> {
    let entries = list.as_array().unwrap().iter();
    let mut places: Vec<_> = entries
        .map(|it| (it["context"].as_str().unwrap_or_default(), it["cluster"]["name"].as_str().unwrap()))
        .collect();
    places.sort_unstable();
    places.dedup();
    places
}

/// One kubeconfig with a context of each of these names.
fn merged(contexts: &[(&str, String)]) -> String {
    let mut merged = json!({ "apiVersion": "v1", "kind": "Config", "clusters": [], "users": [], "contexts": [] });
    for (name, kubeconfig) in contexts {
        let mut own = unstick_cluster::decode::documents(kubeconfig.as_bytes()).unwrap().remove(0);
        own["contexts"][0]["context"] = json!({ "cluster": name, "user": name });
        for list in ["clusters", "users", "contexts"] {
            own[list][0]["name"] = json!(name);
            merged[list].as_array_mut().unwrap().push(own[list][0].take());
        }
    }
    merged.to_string()
}

#[tokio::test]
async fn contexts_share_one_report_in_which_each_cluster_stands_once() {
    let (east, west) = (Lab::start(Version::V1beta1).await, Lab::start(Version::V1beta2).await);
    let shop = east.create(ClusterSpec::new("retail", "shop").fault(Fault::NodeconfigStall)).await;
    west.create(ClusterSpec::new("retail", "shop").fault(Fault::WorkerCount).unreachable()).await;
    east.patch("Cluster", "retail", "shop", json!({ "metadata": { "labels": { "wave": "1" } } })).await;
    let desk = Desk::with_kubeconfig(&merged(&[
        ("east", east.kubeconfig()),
        ("east-again", east.kubeconfig()),
        ("shop", shop.kubeconfig()),
        ("west", west.kubeconfig()),
        ("gone", east.kubeconfig().replace(&east.url(), "https://127.0.0.1:1")),
    ]));

    let report = desk.run("check --all-contexts -o json").exits(1).json();
    assert_eq!(
        places(&report["clusters"]),
        [("east", "east"), ("east", "shop"), ("gone", "gone"), ("west", "shop"), ("west", "west")]
    );
    let causes = report["findings"].as_array().unwrap().iter().filter(|finding| finding["causedBy"].is_null());
    assert_eq!(causes.map(|cause| &cause["rule"]).collect::<Vec<_>>(), ["nodeconfig-stall", "legacy-worker-count"]);
    assert_eq!(places(&report["findings"]), [("east", "shop"), ("west", "shop")]);
    assert_eq!(places(&report["blindSpots"]), [("gone", "gone"), ("west", "shop")]);
    let table = desk.run("check --context east --context west").exits(1).stdout;
    assert_says(table, &["retail/shop (context east)", "retail/shop (context west)"]);

    let selected = desk.run("check --context east --context west --context gone -l wave=1 -o json").exits(1).json();
    assert_eq!(places(&selected["findings"]), [("east", "shop")]);
    assert_eq!(places(&selected["blindSpots"]), [("gone", "gone")], "the selector may have missed clusters there");
    let calls = shop.workload().calls().len();
    let others = desk.run("check --context east --context west -l wave!=1 -o json").exits(1).json();
    assert_eq!((places(&others["clusters"]), shop.workload().calls().len()), (vec![("west", "shop")], calls));

    desk.run("check --context east --context north").refuses(&["north", "east-again"]);
    desk.run("check --context east --context west --watch").refuses(&["one context"]);
    desk.run("snapshot -o dump --context east --context west").refuses(&["one context"]);
}

#[test]
fn a_selector_chooses_among_the_clusters_of_a_dump_and_must_match_one() {
    let desk = Desk::with_site();
    assert_eq!(places(&desk.run("check --from site -l !wave -o json").exits(1).json()["clusters"]), [("", "shop")]);
    desk.run("check --from site -l wave=1").refuses(&["--selector wave=1 matches no cluster"]);
    desk.run("check --from site -l wave:1").refuses(&["\"wave:1\" is not a label key"]);
}
