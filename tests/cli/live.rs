//! `check` against real API servers.

use serde_json::{Value, json};
use unstick_lab::{ClusterSpec, Fault, Lab, Pool, Trouble, Version, When};

use crate::support::{Desk, assert_says};

pub fn with_four_faults() -> ClusterSpec {
    ClusterSpec::new("retail", "shop")
        .pool(Pool::new("web", 2).fault(Fault::KubeletArgs))
        .pool(Pool::new("db", 1).fault(Fault::PoolLabels))
        .pool(Pool::new("ran", 1).fault(Fault::NodeconfigStall))
        .fault(Fault::WorkerCount)
}

pub const FOUR_FAULTS: [&str; 4] =
    ["kubelet-args-escaped", "legacy-worker-count", "nodeconfig-stall", "pool-labels-not-on-nodes"];

fn names(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|entry| entry["cluster"]["name"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn the_four_faults_are_found_in_both_versions_and_nothing_is_written() {
    for version in [Version::V1beta1, Version::V1beta2] {
        let lab = Lab::start(version).await;
        let shop = lab.create(with_four_faults()).await;
        let desk = Desk::with_kubeconfig(&lab.kubeconfig());
        let run = desk.run("check -o json").exits(1);
        assert_eq!(
            (run.causes(), &run.json()["blindSpots"], run.stderr.as_str()),
            (FOUR_FAULTS.map(String::from).into(), &json!([]), "")
        );

        let table = desk.run("check").exits(1).stdout;
        assert_says(
            &table,
            &["First fix legacy-worker-count on Cluster retail/shop", "- machine-never-joins (critical) on"],
        );
        assert!(!table.contains("CRITICAL  machine-never-joins"), "{table}");
        assert!(lab.writes().is_empty() && shop.workload().writes().is_empty());

        let alone = Desk::with_kubeconfig(&shop.kubeconfig()).run("check -o json").exits(1);
        assert_eq!(alone.causes(), ["nodeconfig-stall"]);
        assert_eq!(alone.json()["findings"][0]["cluster"]["namespace"], Value::Null);
    }
}

#[tokio::test]
async fn an_unreachable_cluster_is_a_blind_spot_unless_it_is_filtered_out() {
    let lab = Lab::start(Version::V1beta1).await;
    let shop = lab.create(ClusterSpec::new("retail", "shop")).await;
    let desk = Desk::with_kubeconfig(&lab.kubeconfig());
    desk.run("check").exits(0);
    lab.create(ClusterSpec::new("edge", "mast").unreachable()).await;
    assert_eq!(names(&desk.run("check -o json").exits(3).json()["blindSpots"]), ["mast"]);
    desk.run("check --namespace retail").exits(0);

    let proxy = shop.proxy().await;
    assert_eq!(names(&desk.run("check -o json --cluster mast").exits(3).json()["clusters"]), ["mast"]);
    assert!(proxy.requests().is_empty());
    desk.run("check --cluster shpo").refuses(&["matches no cluster"]);
}

#[tokio::test]
async fn progress_shows_on_a_terminal_and_stays_out_of_the_result() {
    let lab = Lab::start(Version::V1beta1).await;
    let shop = lab.create(ClusterSpec::new("retail", "shop")).await;
    let (desk, proxy) = (Desk::with_kubeconfig(&lab.kubeconfig()), shop.proxy().await);
    for command in ["check -o json", "snapshot -o site"] {
        // The bar is drawn while the cluster makes the command wait.
        proxy.on(When::any(), Trouble::Throttle(1));
        let on_terminal = format!("TERM=xterm script -qec \"stty cols 100 rows 24; $0 {command} >result\" /dev/null");
        assert_says(desk.shell(&on_terminal).exits(0).stdout, &["0 of 1 workload clusters"]);
        assert!(!desk.read("result").contains(['\x1b', '\r']));
    }
}

#[tokio::test]
async fn a_cluster_that_manages_itself_is_reported_once() {
    let lab = Lab::start(Version::V1beta1).await;
    lab.create(ClusterSpec::management().fault(Fault::NodeconfigStall)).await;
    let desk = Desk::with_kubeconfig(&lab.kubeconfig());
    desk.run("snapshot -o site").exits(0);
    for command in ["check -o json", "check -o json --from site"] {
        let report = desk.run(command).exits(1).json();
        assert_eq!((names(&report["clusters"]), names(&report["findings"])), (vec!["management"], vec!["management"]));
    }
}

#[tokio::test]
async fn the_preflight_gives_each_cluster_a_verdict() {
    let lab = Lab::start(Version::V1beta1).await;
    let spec = |name| ClusterSpec::new("retail", name).kubernetes_version("v1.28.7");
    lab.create(spec("shop")).await;
    lab.create(spec("mast").unreachable()).await;
    let desk = Desk::with_kubeconfig(&lab.kubeconfig());
    let verdicts = |flags: &str, code| {
        let report = desk.run(&format!("check -o json --upgrade-to {flags}")).exits(code).json();
        report["preflight"].as_array().unwrap().iter().map(|entry| entry["verdict"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(verdicts("v1.29.6 --cluster shop", 0), ["go"]);
    assert_eq!(verdicts("1.29", 3), ["unknown", "go"]);
    assert_eq!(verdicts("v1.30.2 --fail-on critical", 1), ["noGo", "noGo"]);

    let far = |format: &str| desk.run(&format!("check --upgrade-to v1.30.2 -o {format}")).exits(1);
    let table = far("table").stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(table.contains("CLUSTER STAGE RUNNING HOPS NEXT HOP retail/mast blocked"), "{table}");
    assert!(table.contains("retail/shop ready v1.28.7 v1.29, v1.30.2 go"), "{table}");
    assert!(
        far("markdown").stdout.contains("| retail/mast | blocked | v1.28.7 | v1.29, v1.30.2 | unknown | Not checked: ")
    );
    assert_eq!(far("json").json()["upgrade"][1]["stage"], "ready");
}
