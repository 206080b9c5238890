use unstick_cluster::{Connection, Kubeconfig, Limits};
use unstick_lab::{Lab, Server, Version, eventually, tools};
use unstick_rules::Side;

use crate::live::{FOUR_FAULTS, with_four_faults};
use crate::support::{Desk, assert_says};

/// Applies the manifests with kubectl, and waits until the server grants what they do. Gives the account's kubeconfig.
async fn grant(server: &Server, flags: &str, side: Side) -> (String, Connection) {
    let apply = format!("$0 rbac {flags} | {} apply -f -", tools::kubectl().display());
    Desk::with_kubeconfig(&server.kubeconfig()).shell(&apply).exits(0);
    let kubeconfig = server.service_account_kubeconfig("unstick", "unstick").await;
    let connection =
        Connection::open(&Kubeconfig::parse(kubeconfig.as_bytes(), None).unwrap(), &Limits::default()).unwrap();
    let is_here = |missing: &unstick_rules::Permission| {
        missing.namespace.as_deref() != Some("tca-system") || !flags.contains("tca")
    };
    eventually("the permissions", || async {
        let missing = connection.missing_permissions(side, flags.contains("--fixes")).await.unwrap();
        (!missing.iter().any(is_here)).then_some(())
    })
    .await;
    (kubeconfig, connection)
}

#[tokio::test]
async fn the_printed_permissions_suffice_for_a_whole_scan() {
    let lab = Lab::start(Version::V1beta1).await;
    let shop = lab.create(with_four_faults()).await;

    let (kubeconfig, read_only) = grant(&lab, "--without-tca", Side::Management).await;
    let desk = Desk::with_kubeconfig(&kubeconfig);
    assert_says(desk.run("check").exits(1).stdout, &["NOT CHECKED", "unstick rbac --secrets"]);
    let missing = read_only.missing_permissions(Side::Management, true).await.unwrap();
    assert!(missing.iter().any(|it| it.resource == "clusters" && it.verbs.contains(&"patch".into())), "{missing:?}");

    grant(&lab, "--without-tca --secrets --fixes", Side::Management).await;
    let run = desk.run("check -o json");
    assert_eq!(
        (run.causes(), run.json()["blindSpots"].take()),
        (FOUR_FAULTS.map(String::from).into(), serde_json::json!([]))
    );

    let (kubeconfig, _) = grant(shop.workload(), "--side workload", Side::Workload).await;
    let run = Desk::with_kubeconfig(&kubeconfig).run("check -o json");
    assert_eq!(
        (run.causes(), run.json()["blindSpots"].take()),
        (vec!["nodeconfig-stall".into()], serde_json::json!([]))
    );
}

#[test]
fn writes_and_secrets_are_granted_only_on_request() {
    let desk = Desk::new();
    let granted = |flags: &str, field: &str| {
        let manifests =
            unstick_cluster::decode::documents(desk.run(&format!("rbac {flags}")).exits(0).stdout.as_bytes()).unwrap();
        let rules = manifests.iter().filter_map(|manifest| manifest["rules"].as_array()).flatten();
        let words =
            rules.flat_map(|rule| rule[field].as_array().unwrap()).map(|word| word.as_str().unwrap().to_owned());
        Vec::from_iter(words.collect::<std::collections::BTreeSet<_>>())
    };
    for flags in ["", "--secrets"] {
        assert_eq!(granted(flags, "verbs"), ["get", "list", "watch"]);
    }
    assert_eq!(granted("--side workload", "verbs"), ["get", "list"]);
    assert_eq!(granted("--fixes", "verbs"), ["create", "delete", "get", "list", "patch", "watch"]);
    let has = |flags, resource: &str| granted(flags, "resources").contains(&resource.to_owned());
    assert!(has("--secrets", "secrets") && !has("--fixes", "secrets") && !has("--side workload --fixes", "clusters"));
    assert_says(desk.run("rbac --secrets").stderr, &["Warning", "every Secret"]);
    assert_says(desk.run("rbac").stderr, &["no namespace tca-system, add --without-tca"]);
    assert!(include_str!("../../docs/check.md").contains("unstick rbac --secrets --without-tca | kubectl apply"));
    assert!(!desk.run("rbac -n kube-system").exits(0).stdout.contains("kind: Namespace"));
    desk.run("rbac --side workload --secrets").refuses(&["management cluster only"]);
    let groups = granted("--provider-group a.example.org --provider-group b.example.org", "apiGroups");
    assert_eq!(groups.iter().filter(|group| group.ends_with(".example.org")).count(), 2);
    desk.run("rbac --provider-group=").refuses(&["write an API group"]);
    desk.run("rbac --namespace a:b").refuses(&["lower-case"]);
}
