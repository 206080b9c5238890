use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use serde_json::json;
use unstick_cluster::{Kubeconfig, Limits, Observation, Scan};
use unstick_lab::{ClusterSpec, Fault, FaultyProxy, Lab, Reach, Trouble, Version, When};
use unstick_rules::{ClusterRef, ClusterReport, Settings};

use crate::peers::{Identity, P256, Peer};
use crate::support::*;

pub fn scan_within(kubeconfig: &str, limits: Limits) -> Scan {
    let connection = connect_within(kubeconfig, &limits);
    Scan {
        name: "site".into(),
        connection,
        only: None,
        credentials: BTreeMap::new(),
        settings: Settings::default(),
        limits,
    }
}

pub fn scan(kubeconfig: &str) -> Scan {
    scan_within(kubeconfig, limits())
}

fn with_pages_of(size: u32) -> Limits {
    let mut limits = limits();
    limits.page_size = size;
    limits
}

fn retail(name: &str) -> ClusterRef {
    ClusterRef { namespace: Some("retail".into()), name: name.into() }
}

pub async fn observe(scan: Scan) -> Vec<Observation> {
    scan.run().collect().await
}

pub async fn check(scan: Scan) -> Vec<ClusterReport> {
    let mut reports: Vec<_> = observe(scan).await.iter().map(|seen| report(&seen.snapshot, Timestamp::now())).collect();
    reports.sort_by(|a, b| a.cluster.cmp(&b.cluster));
    reports
}

pub fn requests(proxy: &FaultyProxy, part: &str) -> Vec<String> {
    proxy.requests().into_iter().map(|seen| seen.uri).filter(|uri| uri.contains(part)).collect()
}

#[tokio::test]
async fn both_api_versions_are_scanned_politely() {
    for (version, name) in [(Version::V1beta1, "v1beta1"), (Version::V1beta2, "v1beta2")] {
        let lab = Lab::start(version).await;
        let spec = ClusterSpec::new("retail", "shop").fault(Fault::WorkerCount).fault(Fault::NodeconfigStall);
        let shop = lab.create(spec).await;
        let proxy = FaultyProxy::before(&lab);

        let seen = observe(scan(&proxy.kubeconfig())).await;
        let identities: Vec<_> =
            seen.iter().map(|it| (it.snapshot.cluster.to_string(), it.identity.as_deref())).collect();
        let expected =
            [("site".into(), Some(lab.identity())), ("retail/shop".into(), Some(shop.workload().identity()))];
        assert_eq!(identities, expected);
        let reports: Vec<_> = seen.iter().map(|seen| report(&seen.snapshot, Timestamp::now())).collect();
        assert!(["legacy-worker-count", "nodeconfig-stall"].iter().all(|rule| found(&reports).contains(rule)));
        assert_eq!(blind_spots(&reports), "");

        assert_eq!(requests(&proxy, "/machines?"), [format!("/apis/cluster.x-k8s.io/{name}/machines?limit=500")]);
        let by_type = "/api/v1/secrets?fieldSelector=type%3Dcluster.x-k8s.io%2Fsecret&limit=500";
        assert_eq!(requests(&proxy, "secrets"), [by_type]);
        let mut all = requests(&proxy, "");
        all.sort();
        assert!(all.windows(2).all(|pair| pair[0] != pair[1]), "{all:#?}");
        assert!(proxy.requests().iter().all(|seen| seen.method == "GET"));
        let sets = proxy.requests().into_iter().find(|seen| seen.uri.contains("/machinesets?")).unwrap();
        assert_says(sets.headers["accept"].to_str().unwrap(), &["PartialObjectMetadataList"]);
    }
}

#[tokio::test]
async fn secrets_are_listed_beside_the_other_kinds_and_only_where_there_are_clusters() {
    let lab = Lab::start(Version::V1beta1).await;
    let proxy = FaultyProxy::before(&lab);
    observe(scan(&proxy.kubeconfig())).await;
    assert_eq!(requests(&proxy, "secrets"), [""; 0]);

    lab.create(ClusterSpec::new("retail", "shop").unreachable()).await;
    let pauses = ["/secrets?", "/machines?"].map(|list| proxy.pause_before(When::any().path(list)));
    let running = tokio::spawn(observe(scan_within(&proxy.kubeconfig(), Limits::new(Duration::from_secs(3600), 1))));
    for pause in &pauses {
        pause.reached().await;
    }
    pauses.into_iter().for_each(|pause| pause.resume());
    assert_eq!(running.await.unwrap().len(), 2);
}

#[tokio::test]
async fn pages_throttling_and_dropped_replies_change_nothing() {
    let lab = Lab::start(Version::V1beta1).await;
    lab.create(ClusterSpec::new("retail", "shop").fault(Fault::KubeletArgs).unreachable()).await;
    let expected = check(scan(&lab.kubeconfig())).await;
    assert!(found(&expected).contains(&"kubelet-args-escaped"));

    let proxy = FaultyProxy::before(&lab);
    proxy.on(When::any().path("/machines?").skip(1), Trouble::Throttle(1));
    proxy.on(When::any().path("/machinedeployments?"), Trouble::DropReply);
    let started = Instant::now();
    assert_eq!(check(scan_within(&proxy.kubeconfig(), with_pages_of(2))).await, expected);
    assert!(started.elapsed() >= Duration::from_secs(1), "Retry-After was not honoured");
    assert_eq!(requests(&proxy, "/machines?").len(), lab.list("Machine", "").await.len().div_ceil(2) + 1);
}

#[tokio::test]
async fn an_expired_token_restarts_the_list_and_keeps_nothing_of_it() {
    let lab = Lab::start(Version::V1beta1).await;
    for name in ["a", "b", "c"] {
        lab.create(ClusterSpec::new("retail", name).unreachable()).await;
    }
    let proxy = FaultyProxy::before(&lab);
    proxy.on(When::any().path("/clusters?").path("continue="), Trouble::Status(410));
    let second_pass = proxy.pause_before(When::any().path("/clusters?").skip(1));
    let running = tokio::spawn(observe(scan_within(&proxy.kubeconfig(), with_pages_of(2))));
    second_pass.reached().await;
    lab.edit("Cluster", "retail", "a", |cluster| cluster["metadata"]["finalizers"] = json!([])).await;
    lab.delete("Cluster", "retail", "a").await;
    second_pass.resume();
    let management = running.await.unwrap().remove(0).snapshot.management;
    assert_eq!(management.clusters(), [retail("b"), retail("c")]);

    proxy.on(When::any().path("/clusters?").path("continue=").always(), Trouble::Status(410));
    let management = observe(scan_within(&proxy.kubeconfig(), with_pages_of(1))).await.remove(0).snapshot.management;
    assert!(management.clusters().is_empty() && !management.lists_all_clusters());
}

#[tokio::test]
async fn a_list_that_fails_is_a_blind_spot_and_never_an_absent_product() {
    let lab = Lab::start(Version::V1beta2).await;
    lab.create(ClusterSpec::new("retail", "shop").fault(Fault::WorkerCount).unreachable()).await;
    for trouble in [Trouble::Status(403), Trouble::Status(404), Trouble::Status(500), Trouble::Throttle(3600)] {
        let proxy = FaultyProxy::before(&lab);
        proxy.on(When::any().path("/machinedeployments?").always(), trouble);
        let reports = check(scan(&proxy.kubeconfig())).await;
        assert_says(blind_spots(&reports), &["cannot list machinedeployments"]);
        assert!(reports[0].blind_spots.is_empty() && reports[1].overview.class.is_some());
        assert_eq!(requests(&proxy, "/machinedeployments?").len(), 1, "{trouble:?}");
    }
}

/// The lab serves each group in one version, so a stand-in plays a server whose providers differ.
#[tokio::test]
async fn a_kind_is_read_in_the_version_that_has_it_and_an_unknown_one_is_a_blind_spot() {
    let peer = Peer::answering(&Identity::authority(P256).server("IP:127.0.0.1", ""), |path| {
        let has = |name| ("200 OK", json!({ "resources": [{ "name": name, "kind": "" }] }));
        let groups = json!([
            { "name": "cluster.x-k8s.io", "versions": [{ "version": "v1alpha4" }] },
            { "name": "infrastructure.cluster.x-k8s.io", "versions": [{ "version": "v1beta2" }, { "version": "v1beta1" }] },
        ]);
        match path {
            "/apis" => ("200 OK", json!({ "groups": groups })),
            "/apis/cluster.x-k8s.io/v1alpha4" => has("clusters"),
            "/apis/infrastructure.cluster.x-k8s.io/v1beta2" => has("awsmachines"),
            "/apis/infrastructure.cluster.x-k8s.io/v1beta1" => has("vspheremachines"),
            _ if path.contains("/v1beta2/") => ("403 Forbidden", json!({})),
            _ => ("200 OK", json!({ "metadata": { "uid": "stand-in" }, "items": [] })),
        }
    });
    let server = format!("127.0.0.1:{}\n    insecure-skip-tls-verify: true", peer.port);
    let reports = check(scan(&crate::kubeconfig::SAMPLE.replace("127.0.0.1:6443", &server))).await;
    assert_says(blind_spots(&reports), &["has them as v1alpha4, and Unstick reads only v1beta2 and v1beta1"]);
    assert_says(peer.asked(), &["/v1beta1/vspheremachines?"]);
    assert!(!peer.asked().contains("/v1beta1/vsphereclusters"));
}

#[tokio::test]
async fn silent_clusters_hold_back_nobody() {
    let lab = Lab::start(Version::V1beta1).await;
    for number in 0..6 {
        lab.create(ClusterSpec::new("retail", &format!("a{number}")).silent()).await;
    }
    lab.create(ClusterSpec::new("retail", "shop")).await;
    // The silent ones come first, outnumber the slots, and would hold them for an hour.
    let mut stream = scan_within(&lab.kubeconfig(), Limits::new(Duration::from_secs(3600), 2)).run().skip(1);
    let first = tokio::time::timeout(PATIENT, stream.next()).await.unwrap().unwrap();
    assert_eq!((first.snapshot.cluster, first.unreachable), (retail("shop"), None));
    assert!(stream.next().now_or_never().is_none());
}

#[tokio::test]
async fn a_cluster_that_is_slow_to_read_keeps_its_place_within_the_concurrency() {
    let lab = Lab::start(Version::V1beta1).await;
    let proxies =
        [lab.create(ClusterSpec::new("retail", "a")).await, lab.create(ClusterSpec::new("retail", "b")).await];
    let proxies = futures::future::join_all(proxies.iter().map(|cluster| cluster.proxy())).await;
    let pauses: Vec<_> = proxies.iter().map(|proxy| proxy.pause_before(When::any().path("/nodes"))).collect();
    let scanning = tokio::spawn(observe(scan_within(&lab.kubeconfig(), Limits::new(PATIENT, 1))));
    futures::future::select_all(pauses.iter().map(|pause| Box::pin(pause.reached()))).await;
    // Many times as long as a cluster that has not answered yet keeps its place.
    tokio::time::sleep(Duration::from_secs(3)).await;
    assert_eq!(pauses.iter().filter(|pause| pause.is_reached()).count(), 1);
    drop(pauses);
    assert_eq!(scanning.await.unwrap().iter().filter(|seen| seen.unreachable.is_none()).count(), 3);
}

#[tokio::test]
async fn a_dead_cluster_costs_one_request_and_a_dying_one_two_more() {
    let lab = Lab::start(Version::V1beta1).await;
    let shop = lab.create(ClusterSpec::new("retail", "shop")).await;
    let proxy = shop.proxy().await;
    proxy.on(When::any().always(), Trouble::Status(503));
    let dead = observe(scan(&lab.kubeconfig())).await.remove(1);
    assert_says(dead.unreachable.unwrap(), &["(503)"]);
    assert_eq!(proxy.requests().len(), 1);

    let proxy = shop.proxy().await;
    proxy.on(When::any().skip(1).always(), Trouble::HangBeforeForwarding);
    let reports = check(Scan { limits: Limits::new(Duration::from_secs(3), 1), ..scan(&lab.kubeconfig()) }).await;
    assert_says(blind_spots(&reports), &["no answer within 3s"]);
    assert!(proxy.requests().len() <= 3, "{:?}", requests(&proxy, ""));
}

#[tokio::test]
async fn without_secrets_registered_credentials_serve() {
    let lab = Lab::start(Version::V1beta1).await;
    let shop = lab.create(ClusterSpec::new("retail", "shop")).await;
    let proxy = FaultyProxy::before(&lab);
    proxy.on(When::any().path("secrets").always(), Trouble::Status(403));
    assert_says(blind_spots(&check(scan(&proxy.kubeconfig())).await), &["(403)", "unstick rbac --secrets"]);

    let credentials = [(retail("shop"), Kubeconfig::parse(shop.kubeconfig().as_bytes(), None).unwrap())].into();
    assert_eq!(blind_spots(&check(Scan { credentials, ..scan(&proxy.kubeconfig()) }).await), "");
}

#[tokio::test]
async fn a_secret_is_found_whatever_its_type_and_never_runs_a_program() {
    let lab = Lab::start(Version::V1beta1).await;
    let shop = lab.create(ClusterSpec::new("retail", "shop")).await;
    lab.edit("Secret", "retail", "shop-kubeconfig", |secret| secret["type"] = json!("Opaque")).await;
    assert_eq!(observe(scan(&lab.kubeconfig())).await[1].identity.as_deref(), Some(shop.workload().identity()));

    let folder = tempfile::tempdir().unwrap();
    let marker = folder.path().join("ran");
    let exec = format!("  user:\n    exec: {}\n", json!({ "command": "touch", "args": [marker] }));
    let kubeconfig = BASE64_STANDARD.encode(shop.kubeconfig().replace("  user:\n", &exec));
    shop.set_reach(Reach::Direct).await;
    lab.patch("Secret", "retail", "shop-kubeconfig", json!({ "data": { "value": kubeconfig } })).await;
    assert_says(blind_spots(&check(scan(&lab.kubeconfig())).await), &["retail/shop-kubeconfig", "running a program"]);
    assert!(!marker.exists());

    lab.delete("Secret", "retail", "shop-kubeconfig").await;
    assert_says(blind_spots(&check(scan(&lab.kubeconfig())).await), &["retail/shop-kubeconfig", "does not exist"]);
}

#[tokio::test]
async fn only_yields_its_one_cluster_whatever_happens() {
    let lab = Lab::start(Version::V1beta1).await;
    lab.create(ClusterSpec::new("retail", "shop").fault(Fault::WorkerCount)).await;
    lab.create(ClusterSpec::new("other", "shop").unreachable()).await;
    let proxy = FaultyProxy::before(&lab);
    let only = async |cluster: ClusterRef| {
        let mut seen = observe(Scan { only: Some(cluster.clone()), ..scan(&proxy.kubeconfig()) }).await;
        assert_eq!(Vec::from_iter(seen.iter().map(|seen| &seen.snapshot.cluster)), [&cluster]);
        seen.remove(0).snapshot
    };

    let shop = [report(&only(retail("shop")).await, Timestamp::now())];
    assert!(found(&shop).contains(&"legacy-worker-count") && blind_spots(&shop).is_empty());
    assert!(requests(&proxy, "limit=").iter().all(|uri| uri.contains("/namespaces/retail/")));
    assert_eq!(requests(&proxy, "secrets").len(), 1);
    assert!(only(retail("gone")).await.management.lists_all_clusters());
    only(ClusterRef { namespace: None, name: "site".into() }).await;
    proxy.on(When::any().always(), Trouble::Status(503));
    assert!(!only(retail("shop")).await.management.lists_all_clusters());
}
