//! Scans over links that are narrow or lossy, and of servers that hang.

use std::time::Duration;

use futures::StreamExt;
use serde_json::json;
use unstick_cluster::Limits;
use unstick_lab::{ClusterSpec, Fault, FaultyProxy, Lab, Link, Relay, Trouble, Version, When};
use unstick_rules::Kind;

use crate::peers::{Identity, P256, Peer};
use crate::scan::{check, observe, requests, scan, scan_within};
use crate::support::*;

/// A lab with one faulty cluster, and Secrets of 16 KB each that no scan keeps.
async fn lab_with_secrets(count: usize, content: impl Fn(usize) -> String) -> Lab {
    let lab = Lab::start(Version::V1beta1).await;
    lab.create(ClusterSpec::new("retail", "shop").fault(Fault::WorkerCount)).await;
    for number in 0..count {
        let metadata = json!({ "namespace": "retail", "name": format!("machine-{number}") });
        let (kind, data) = ("cluster.x-k8s.io/secret", json!({ "value": content(number) }));
        lab.apply(json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": kind, "data": data }))
            .await;
    }
    lab
}

/// Base64 that does not compress.
fn noise(seed: usize) -> String {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use std::hash::{BuildHasher, RandomState};
    let hasher = RandomState::new();
    BASE64_STANDARD.encode(Vec::from_iter((0..1500).flat_map(|at| hasher.hash_one((seed, at)).to_le_bytes())))
}

#[tokio::test]
async fn long_lists_travel_compressed() {
    let (lab, link) = (lab_with_secrets(60, |_| "abcd".repeat(4000)).await, Link::default());
    let reports = check(scan(&Relay::before(&lab, &link).kubeconfig())).await;
    assert_eq!((found(&reports).contains(&"legacy-worker-count"), &*blind_spots(&reports)), (true, ""));
    assert!(link.bytes() < 60 * 16_000 / 4, "{} bytes", link.bytes());
}

#[tokio::test]
async fn a_page_may_take_longer_than_the_deadline_while_it_keeps_arriving() {
    const DEADLINE: Duration = Duration::from_secs(10);
    const RATE: u32 = 50_000;
    let (lab, link) = (lab_with_secrets(60, noise).await, Link::default());
    let (relay, expected) = (Relay::before(&lab, &link), check(scan(&lab.kubeconfig())).await);
    link.set_bytes_per_second(Some(RATE));
    assert_eq!(check(scan_within(&relay.kubeconfig(), Limits::new(DEADLINE, 4))).await, expected);
    assert!(link.bytes() > 60 * 12_000 && 60 * 12_000 > u64::from(RATE) * DEADLINE.as_secs());
}

#[tokio::test]
async fn pages_shrink_until_they_get_through_a_link_that_resets() {
    let (lab, link) = (lab_with_secrets(60, noise).await, Link::default());
    let (relay, expected) = (Relay::before(&lab, &link), check(scan(&lab.kubeconfig())).await);
    // The Secrets fill more than twice as many, so they never arrive as one page.
    link.reset_one_chunk_in(Some(20));
    assert_eq!(check(scan(&relay.kubeconfig())).await, expected);
    assert!(link.resets() > 2 && blind_spots(&expected).is_empty());
}

/// The lab's etcd is never compacted, so a stand-in expires the token.
#[tokio::test]
async fn a_list_that_outlasts_its_token_goes_on_with_the_one_that_the_server_offers() {
    let asked = std::sync::Arc::new(std::sync::atomic::AtomicUsize::new(0));
    let peer = Peer::answering(&Identity::authority(P256).server("IP:127.0.0.1", ""), move |path| {
        let page =
            |name, next| json!({ "metadata": { "continue": next }, "items": [{ "metadata": { "name": name } }] });
        if path != "/api/v1/nodes" {
            return ("200 OK", json!({ "metadata": { "uid": "stand-in" }, "items": [], "groups": [] }));
        }
        match asked.fetch_add(1, std::sync::atomic::Ordering::Relaxed) {
            0 => ("200 OK", page("first", "old")),
            1 => ("410 Gone", json!({ "kind": "Status", "metadata": { "continue": "offered" }, "code": 410 })),
            _ => ("200 OK", page("second", "")),
        }
    });
    let server = format!("127.0.0.1:{}\n    insecure-skip-tls-verify: true", peer.port);
    let seen = observe(scan(&crate::kubeconfig::SAMPLE.replace("127.0.0.1:6443", &server))).await.remove(0);
    let nodes = seen.snapshot.workload.graph().all(&Kind::Node.open()).map(|node| node.meta.name.as_str());
    assert_eq!(Vec::from_iter(nodes), ["first", "second"]);
    assert_says(peer.asked(), &["continue=offered"]);
}

fn hang_on_lists(proxy: &FaultyProxy) {
    proxy.on(When::any().path("limit=").always(), Trouble::HangBeforeForwarding);
}

#[tokio::test]
async fn a_cluster_that_hangs_on_its_lists_costs_one_deadline_and_holds_no_slot() {
    let lab = Lab::start(Version::V1beta1).await;
    let hanging = lab.create(ClusterSpec::new("retail", "a-hanging")).await.proxy().await;
    hang_on_lists(&hanging);
    lab.create(ClusterSpec::new("retail", "shop").unreachable()).await;
    let limits = Limits::new(Duration::from_secs(20), 1);
    let scanning = tokio::spawn(check(scan_within(&lab.kubeconfig(), limits.clone())));
    unstick_lab::eventually("a list", || async { requests(&hanging, "limit=").pop() }).await;

    // Another scan needs the only slot.
    let mut other = scan_within(&lab.kubeconfig(), limits).run_where(|_| false);
    assert!(other.next().await.is_some() && !scanning.is_finished());

    let reports = scanning.await.unwrap();
    assert_says(blind_spots(&reports[1..2]), &["no answer within 20s"]);
    // The second was made while the first hung, and none after it.
    assert_eq!(requests(&hanging, "limit=").len(), 2, "{:?}", requests(&hanging, ""));
    assert_eq!(requests(&hanging, "kube-system").len(), 1);
}

#[tokio::test]
async fn one_list_that_hangs_hides_no_other() {
    let lab = Lab::start(Version::V1beta1).await;
    let proxy = lab.create(ClusterSpec::new("retail", "shop")).await.proxy().await;
    observe(scan(&lab.kubeconfig())).await;
    let lists = requests(&proxy, "limit=");
    let first = proxy.pause_before(When::any().path(&lists[0]));
    let scanning = tokio::spawn(check(scan_within(&lab.kubeconfig(), Limits::new(Duration::from_secs(30), 1))));
    let all_are_asked = || async { (requests(&proxy, "limit=").len() == 2 * lists.len()).then_some(()) };
    unstick_lab::eventually("the other lists", all_are_asked).await;
    first.resume();
    assert_eq!((lists.len() > 2, &*blind_spots(&scanning.await.unwrap())), (true, ""));
}

#[tokio::test]
async fn a_broken_connection_is_told_by_its_cause_and_not_in_the_sockets_words() {
    let (lab, link) = (Lab::start(Version::V1beta1).await, Link::default());
    let (relay, proxy) = (Relay::before(&lab, &link), FaultyProxy::before(&lab));
    link.reset_one_chunk_in(Some(1));
    proxy.on(When::any().always(), Trouble::DropRequest);
    let [in_handshake, in_request] = [relay.kubeconfig(), proxy.kubeconfig()].map(|kubeconfig| connect(&kubeconfig));
    let (in_handshake, in_request) = tokio::join!(in_handshake.identity(), in_request.identity());
    for error in [in_handshake.unwrap_err(), in_request.unwrap_err()] {
        assert!(error.is_transient());
        assert!(error.to_string().ends_with("a load balancer or firewall on the way, closed it"), "{error}");
    }
}
