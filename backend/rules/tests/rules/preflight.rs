use serde_json::{Value, json};
use unstick_rules::graph::GroupKind;
use unstick_rules::{Finding, Kind, Preflight, Severity, Target, TargetError, Verdict, hops, next_hop, preflight};

use crate::cases::core_faults::{leave_counts, pin, set_thresholds};
use crate::cases::provoke;
use crate::site::{CLASS, Change, NEXT_VERSION, Site, VERSION, in_both, remove};

fn check(site: &Site, version: Option<&str>, class: Option<&Value>) -> Preflight {
    let target = Target::new(version, class.map(Value::to_string).as_deref()).expect("a valid target");
    preflight(&site.collect(false).0, &site.context, &target)
}

fn reasons(preflight: &Preflight) -> Vec<&str> {
    preflight.reasons.iter().map(|reason| reason.rule.as_str()).collect()
}

#[test]
fn a_healthy_cluster_may_go_to_the_next_minor_version_and_no_further() {
    in_both(|site| {
        for version in ["v1.28.9", "1.29", "v1.29.6+vmware.1"] {
            let verdict = check(&site, Some(version), None);
            assert_eq!((verdict.verdict, verdict.reasons), (Verdict::Go, vec![]));
        }
        for version in ["v1.30.0", "v1.27.5", "v2.0.0"] {
            let verdict = check(&site, Some(version), None);
            assert_eq!((verdict.verdict, reasons(&verdict)), (Verdict::NoGo, vec!["minor-version-skipped"]));
        }
    });
}

#[test]
fn each_obstacle_is_a_no_go() {
    let obstacles: [(&str, Change); 7] = [
        ("variables-refused", |site| site.set_override("md-0", "worker", json!({ "machine": { "numCPUs": 1 } }))),
        ("kubelet-args-escaped", |site| {
            set_thresholds(site, false);
            site.annotate("Cluster", "shop", "TKGVERSION", "v2.5.1");
        }),
        ("drain-blocked-by-pdb", |site| {
            let node = site.machine("md-1");
            site.add_database(&node, 0);
        }),
        ("certificate-expiring", |site| provoke(site, "certificate-expiring")),
        ("cluster-left-paused", |site| {
            site.context.first_seen = Some(Default::default());
            site.get("Cluster", "shop")["spec"]["paused"] = json!(true);
        }),
        ("kubelet-args-pinned", pin),
        ("etcd-unhealthy", |site| provoke(site, "etcd-unhealthy")),
    ];
    for (rule, provoke) in obstacles {
        in_both(|mut site| {
            provoke(&mut site);
            let verdict = check(&site, Some("v1.29.6"), None);
            assert_eq!((verdict.verdict, reasons(&verdict)), (Verdict::NoGo, vec![rule]));
        });
    }
}

#[test]
fn a_flag_is_judged_by_the_target_version() {
    in_both(|mut site| {
        site.topology()["version"] = json!("v1.32.4");
        site.set_variable("apiServerExtraArgs", json!({ "cloud-provider": "external" }));
        site.settle();
        assert_eq!(site.found(), [""; 0]);
        assert_eq!(check(&site, Some("v1.32.9"), None).verdict, Verdict::Go);
        let verdict = check(&site, Some("v1.33.1"), None);
        assert_eq!((verdict.verdict, reasons(&verdict)), (Verdict::NoGo, vec!["flag-removed-in-target"]));
        assert_eq!(verdict.reasons[0].fix.as_ref().unwrap().effects.pools, ["shop-cp"]);
    });
}

#[test]
fn args_at_risk_are_a_caution_on_an_unknown_tkg_and_nothing_on_a_mended_one() {
    in_both(|mut site| {
        set_thresholds(&mut site, false);
        let verdict = check(&site, Some("v1.29.6"), None);
        assert_eq!((verdict.verdict, reasons(&verdict)), (Verdict::Go, vec!["kubelet-args-escaped"]));
        site.annotate("Cluster", "shop", "TKGVERSION", "v2.5.4");
        assert_eq!(check(&site, Some("v1.29.6"), None).reasons, []);
    });
}

#[test]
fn variables_are_checked_against_a_coming_class() {
    in_both(|mut site| {
        site.schema("proxy")["required"] = json!(["httpsProxy"]);
        site.schema("proxy")["additionalProperties"]["pattern"] = json!("^https://");
        let mut coming = site.get("ClusterClass", CLASS).clone();
        coming["spec"]["variables"] =
            json!([{ "name": "zone", "required": true, "schema": { "openAPIV3Schema": {} } }]);
        site.schema("worker")["properties"]["count"] = json!({});
        leave_counts(&mut site);
        site.set_variable("proxy", json!({ "httpProxy": "socks://hunter2" }));
        site.set_variable("retired", json!(true));
        site.set_variable("nodePoolLabels", json!({}));
        let verdict = check(&site, None, Some(&coming));
        let evidence = verdict.reasons[0]
            .evidence
            .iter()
            .map(|one| format!("{} {}", one.source.replace("spec.topology.", ""), one.value));
        let expected = [
            "variables[nodePoolLabels].value must be of type array",
            "variables[proxy].value.httpProxy must match ^https://",
            "variables[proxy].value.httpsProxy is required by the class, and is not set",
            "variables[retired] is not declared by the class",
            "variables[worker].value.count is not declared by the class",
            "variables[zone] is required by the class, and is not set",
            "workers.machineDeployments[md-1].variables.overrides[worker].value.count is not declared by the class",
        ];
        assert_eq!(evidence.collect::<Vec<_>>(), expected);
    });
}

#[test]
fn what_cannot_be_seen_is_never_a_go() {
    in_both(|mut site| {
        site.forbidden = vec![Kind::PodDisruptionBudget.open()];
        assert_eq!(check(&site, Some("v1.29.6"), None).verdict, Verdict::Unknown);
        site.forbidden.clear();
        site.management.clear();
        site.cluster.namespace = None;
        assert_eq!(check(&site, Some("v1.29.6"), None).verdict, Verdict::Unknown);
    });
}

#[test]
fn a_bad_target_is_refused() {
    in_both(|mut site| {
        assert!(matches!(Target::new(Some("latest"), None), Err(TargetError::Version(_))));
        let mut class = site.get("ClusterClass", CLASS).clone();
        remove(&mut class, "status");
        for (json, reason) in [(class.to_string(), "only in its status"), ("{}".to_owned(), "not a ClusterClass")] {
            assert!(matches!(Target::new(None, Some(&json)), Err(TargetError::Class(why)) if why.contains(reason)));
        }
    });
}

fn hops_to(site: &Site, version: &str) -> (Vec<String>, Option<String>) {
    let (snapshot, target) = (site.dump(), Target::new(Some(version), None).expect("a valid target"));
    let next = next_hop(&snapshot, &target).and_then(|next| next.version().map(str::to_owned));
    (hops(&snapshot, &target).expect("a known version"), next)
}

fn add_release(site: &mut Site, name: &str, fields: Value) {
    site.add_to_management("run.tanzu.vmware.com/v1alpha3", "TanzuKubernetesRelease", name, fields);
}

fn list_versions(site: &mut Site, versions: &[&str]) {
    site.get("ClusterClass", CLASS)["spec"]["kubernetesVersions"] = json!(versions);
}

#[test]
fn hops_go_minor_by_minor_through_the_newest_usable_releases() {
    in_both(|mut site| {
        assert_eq!(hops_to(&site, "1.31.4").0, ["v1.29", "v1.30", "v1.31.4"]);
        for reached in ["v1.28", "v1.28.7", VERSION, "v1.28.7---vmware.1-tkg.3", "v1.27.1"] {
            assert_eq!(hops_to(&site, reached), (vec![], None), "{reached}");
        }
        add_release(&mut site, "v1.29.6---vmware.1-tkg.3", json!({}));
        add_release(&mut site, "v1.29.10---vmware.2-tkg.1", json!({}));
        add_release(&mut site, "v1.29.12---vmware.1-tkg.1", json!({ "metadata": { "labels": { "deactivated": "" } } }));
        add_release(&mut site, "v1.30.2---vmware.1-tkg.1", json!({}));
        let (all, next) = hops_to(&site, "v1.30");
        assert_eq!(all, ["v1.29.10+vmware.2", "v1.30.2+vmware.1"]);
        assert_eq!(next.as_deref(), Some("v1.29.10+vmware.2"));
    });
}

#[test]
fn a_class_that_lists_its_versions_makes_the_target_the_next_hop() {
    in_both(|mut site| {
        list_versions(&mut site, &[VERSION, "v1.29.1", "v1.29.6", "v1.30.4"]);
        let (all, next) = hops_to(&site, "v1.30.4");
        assert_eq!(all, ["v1.29.6", "v1.30.4"]);
        assert_eq!(next.as_deref(), Some("v1.30.4"));
    });
}

#[test]
fn an_upgrade_under_way_stays_the_first_hop_until_its_last_machine() {
    in_both(|mut site| {
        site.topology()["version"] = json!(NEXT_VERSION);
        site.render();
        site.roll("cp");
        assert_eq!(hops_to(&site, "v1.29").0, [NEXT_VERSION]);
        assert_eq!(hops_to(&site, "v1.30.1").0, [NEXT_VERSION, "v1.30.1"]);
        site.settle();
        assert_eq!(hops_to(&site, "v1.30.1").0, ["v1.30.1"]);
    });
}

/// The verdict on a live scan and on a dump, which must agree, with each reason as `rule` or, for a caution, `rule?`.
#[track_caller]
fn judged(site: &Site, version: &str) -> (Verdict, Vec<String>) {
    let live = check(site, Some(version), None);
    let dumped = preflight(&site.dump(), &site.context, &Target::new(Some(version), None).unwrap());
    assert_eq!((live.verdict, reasons(&live)), (dumped.verdict, reasons(&dumped)), "{:?}", dumped.blind_spots);
    let word = |reason: &Finding| reason.rule.clone() + if reason.severity == Severity::Critical { "" } else { "?" };
    (live.verdict, live.reasons.iter().map(word).collect())
}

fn go(cautions: &[&str]) -> (Verdict, Vec<String>) {
    (Verdict::Go, cautions.iter().map(|rule| format!("{rule}?")).collect())
}

fn no_go(rule: &str) -> (Verdict, Vec<String>) {
    (Verdict::NoGo, vec![rule.to_owned()])
}

fn drop_topology(site: &mut Site) {
    remove(&mut site.get("Cluster", "shop")["spec"], "topology");
}

#[test]
fn a_lower_patch_is_refused_where_the_clusters_webhook_compares_versions() {
    in_both(|mut site| {
        assert_eq!(judged(&site, "v1.28.2"), no_go("minor-version-skipped"));
        assert_eq!(judged(&site, "v1.28"), go(&[]));
        assert_eq!(judged(&site, "v1.28.7+vmware.0"), site.pick(no_go("minor-version-skipped"), go(&[])));
        drop_topology(&mut site);
        assert_eq!(judged(&site, "v1.28.2"), go(&["minor-version-skipped"]));
        assert_eq!(judged(&site, "v1.27.9"), no_go("minor-version-skipped"));
    });
}

#[test]
fn the_target_must_be_a_version_of_the_class_which_then_chains_upgrades() {
    in_both(|mut site| {
        assert_eq!(judged(&site, "v1.29.999"), no_go("version-not-offered"));
        list_versions(&mut site, &[VERSION, "v1.29.6", "v1.30.4+vmware.2"]);
        assert_eq!(judged(&site, "v1.30.4+vmware.2"), go(&[]));
        assert_eq!(judged(&site, "v1.30.4"), go(&["version-not-offered"]));
        assert_eq!(judged(&site, "v1.29.9"), no_go("version-not-offered"));
        list_versions(&mut site, &[]);
        site.get("ClusterClass", CLASS)["spec"]["upgrade"] =
            json!({ "external": { "generateUpgradePlanExtension": "plan.tkg" } });
        assert_eq!(judged(&site, "v1.30.4"), (Verdict::Unknown, vec![]));
    });
}

#[test]
fn the_target_must_be_a_release_that_tkg_would_choose() {
    in_both(|mut site| {
        let incompatible = json!({ "status": { "conditions": [{ "type": "Compatible", "status": "False" }] } });
        add_release(&mut site, "v1.29.6---vmware.1-tkg.3", json!({}));
        add_release(&mut site, "v1.29.9---vmware.1-tkg.1", incompatible);
        add_release(&mut site, "v1.29.10---vmware.1-tkg.1", json!({ "metadata": { "labels": { "edge": "" } } }));
        site.annotate("Cluster", "shop", "run.tanzu.vmware.com/resolve-tkr", "!edge");
        for version in ["v1.29", "v1.29.6", NEXT_VERSION, "v1.29.6---vmware.1-tkg.3"] {
            assert_eq!(judged(&site, version), go(&[]), "{version}");
        }
        for version in ["v1.29.1", "v1.29.9", "v1.29.10", "v1.29.6+vmware.2"] {
            assert_eq!(judged(&site, version), no_go("version-not-offered"), "{version}");
        }
        assert!(check(&site, Some("v1.29.9"), None).reasons[0].summary.contains("is not compatible"));
        site.forbidden = vec![GroupKind::named("run.tanzu.vmware.com", "TanzuKubernetesRelease")];
        assert_eq!(check(&site, Some("v1.29.6"), None).verdict, Verdict::Unknown);
    });
}

/// The control plane and `md-1` are on the next version, and `md-0` is not.
fn leave_first_pool_behind(site: &mut Site) {
    site.topology()["version"] = json!(NEXT_VERSION);
    site.render_control_plane();
    site.roll("cp");
    site.render_pool("md-1");
    site.roll("md-1");
    site.wait(120);
}

#[test]
fn no_new_version_is_accepted_while_a_pool_is_behind_but_for_a_patch_before_1_9() {
    in_both(|mut site| {
        site.pool("md-0")["metadata"] = json!({ "annotations": { "topology.cluster.x-k8s.io/defer-upgrade": "" } });
        leave_first_pool_behind(&mut site);
        let refused = (Verdict::NoGo, vec!["upgrade-unfinished".to_owned(), "upgrade-held?".to_owned()]);
        assert_eq!(judged(&site, "v1.29.6"), go(&["upgrade-held"]));
        assert_eq!(judged(&site, "v1.30.1"), refused);
        assert_eq!(judged(&site, "v1.29.9"), site.pick(go(&["upgrade-unfinished", "upgrade-held"]), refused.clone()));
        site.get("Cluster", "shop")["status"]["v1beta2"] = json!({ "conditions": [] });
        assert_eq!(judged(&site, "v1.29.9"), refused);
    });
}

#[test]
fn a_machine_pool_or_a_last_hook_keeps_an_upgrade_unfinished() {
    let unfinished: [Change; 2] = [
        |site| {
            let (states, now) = (["TopologyReconciled=False/MachinePoolsUpgradeDeferred"; 2], site.ago(1));
            site.condition(("Cluster", "shop"), states, "")["lastTransitionTime"] = now;
        },
        |site| site.annotate("Cluster", "shop", "runtime.cluster.x-k8s.io/pending-hooks", "AfterClusterUpgrade"),
    ];
    for provoke in unfinished {
        in_both(|mut site| {
            provoke(&mut site);
            assert_eq!(judged(&site, "v1.29.6"), no_go("upgrade-unfinished"));
        });
    }
}

#[test]
fn a_hold_excuses_its_own_pool_and_those_written_after_it() {
    in_both(|mut site| {
        leave_first_pool_behind(&mut site);
        site.pool("md-1")["metadata"] =
            json!({ "annotations": { "topology.cluster.x-k8s.io/hold-upgrade-sequence": "" } });
        assert_eq!(site.found(), ["upgrade-half-finished"]);
        site.topology()["workers"]["machineDeployments"].as_array_mut().unwrap().reverse();
        assert_eq!(site.found(), [""; 0]);
    });
}

#[test]
fn an_upgrade_that_a_persons_hook_keeps_from_starting_is_no_fault() {
    in_both(|mut site| {
        site.topology()["version"] = json!(NEXT_VERSION);
        assert_eq!(site.found(), ["upgrade-half-finished"]);
        site.annotate("Cluster", "shop", "before-upgrade.hook.cluster.cluster.x-k8s.io/freeze", "");
        assert_eq!((site.found(), judged(&site, NEXT_VERSION)), (vec![], go(&["upgrade-held"])));
    });
}

#[test]
fn workers_outside_a_topology_must_stay_within_the_skew() {
    in_both(|mut site| {
        drop_topology(&mut site);
        for (version, expected) in [("v1.26.3", go(&[])), ("v1.25.3", no_go("kubelet-skew"))] {
            site.get("MachineDeployment", "shop-md-1")["spec"]["template"]["spec"]["version"] = json!(version);
            site.get("Machine", "shop-md-1")["spec"]["version"] = json!(version);
            assert_eq!((judged(&site, "v1.29.6"), judged(&site, "v1.28.9")), (expected, go(&[])));
        }
    });
}

#[test]
fn what_the_controllers_would_wait_for_is_a_no_go_however_young() {
    let obstacles: [(&str, Change); 7] = [
        ("object-left-paused", |site| site.annotate("KubeadmControlPlane", "shop-cp", "cluster.x-k8s.io/paused", "")),
        ("object-left-paused", |site| site.get("MachineDeployment", "shop-md-0")["spec"]["paused"] = json!(true)),
        ("node-not-ready", |site| {
            let (node, now) = (site.machine("md-0"), site.ago(1));
            site.condition(("Node", &node), ["Ready=Unknown/NodeStatusUnknown"; 2], "")["lastTransitionTime"] = now;
        }),
        ("control-plane-unstable", |site| {
            let (states, now) = (["SchedulerPodHealthy=Unknown/PodInspectionFailed"; 2], site.ago(1));
            site.condition(("Machine", "shop-cp"), states, "")["lastTransitionTime"] = now;
        }),
        ("control-plane-unstable", |site| drop(site.boot("cp", 1))),
        ("cluster-deleting", |site| site.get("Cluster", "shop")["metadata"]["deletionTimestamp"] = site.ago(1)),
        ("value-removed-in-target", |site| {
            site.set_variable("apiServerExtraArgs", json!({ "feature-gates": "KMSv1=true, PodSecurity=true" }));
            site.settle();
        }),
    ];
    for (rule, provoke) in obstacles {
        in_both(|mut site| {
            site.context.first_seen = Some(Default::default());
            provoke(&mut site);
            assert_eq!(judged(&site, "v1.29.6"), no_go(rule));
        });
    }
}

#[test]
fn a_paused_health_check_is_only_a_caution() {
    in_both(|mut site| {
        site.annotate("MachineHealthCheck", "shop-workers", "cluster.x-k8s.io/paused", "");
        assert_eq!(judged(&site, "v1.29.6"), go(&["object-left-paused"]));
    });
}

#[test]
fn a_pod_under_two_budgets_blocks_though_each_allows_a_disruption() {
    in_both(|mut site| {
        let node = site.machine("md-1");
        site.add_database(&node, 1);
        let budget = |selector| json!({ "spec": { "selector": selector }, "status": { "disruptionsAllowed": 1 } });
        site.add("policy/v1", "PodDisruptionBudget", "db/redis", budget(json!({ "matchLabels": { "app": "redis" } })));
        assert_eq!(judged(&site, "v1.29.6"), go(&[]));
        site.add("policy/v1", "PodDisruptionBudget", "db/all", budget(json!({})));
        assert_eq!(judged(&site, "v1.29.6"), (Verdict::NoGo, vec!["drain-blocked-by-pdb".to_owned(); 2]));
    });
}

#[test]
fn the_first_drain_rule_that_matches_machine_and_pod_decides() {
    let labels = |key: &str, value: &str| json!({ "matchLabels": { key: value } });
    let rule = |behavior: &str, selectors: Value| {
        let mut spec = selectors;
        spec["drain"] = json!({ "behavior": behavior });
        spec
    };
    let skip = |selectors| vec![rule("Skip", selectors)];
    let blocked = || no_go("drain-blocked-by-pdb");
    let cases = [
        (skip(json!({ "pods": [{ "selector": labels("app", "postgres") }] })), go(&[])),
        (skip(json!({ "pods": [{ "selector": labels("app", "redis") }] })), blocked()),
        (skip(json!({ "pods": [{ "namespaceSelector": labels("team", "data") }] })), go(&[])),
        (skip(json!({ "pods": [{ "namespaceSelector": labels("kubernetes.io/metadata.name", "web") }] })), blocked()),
        (skip(json!({ "machines": [{ "clusterSelector": labels("stage", "test") }] })), blocked()),
        (vec![rule("Drain", json!({})), rule("Skip", json!({}))], blocked()),
        (vec![rule("WaitCompleted", json!({}))], no_go("drain-blocked-by-pod")),
    ];
    for (rules, expected) in cases {
        in_both(|mut site| {
            let node = site.machine("md-1");
            site.add_database(&node, 0);
            site.add("v1", "Namespace", "db", json!({ "metadata": { "labels": { "team": "data" } } }));
            for (place, spec) in rules.iter().enumerate() {
                site.add_managed("", "MachineDrainRule", &format!("rule-{place}"), spec.clone());
            }
            assert_eq!(judged(&site, "v1.29.6"), expected, "{rules:?}");
        });
    }
}

#[test]
fn a_drain_timeout_makes_a_budget_a_caution_unless_a_volume_then_holds_the_machine() {
    in_both(|mut site| {
        let node = site.machine("md-1");
        site.add_database(&node, 0);
        let set_timeout = |site: &mut Site, field: &str, seconds: u32| {
            let old = json!({ field: format!("{seconds}s") });
            let spec = site.pick(old, json!({ "deletion": { format!("{field}Seconds"): seconds } }));
            json_patch::merge(&mut site.get("Machine", &node)["spec"], &spec);
        };
        set_timeout(&mut site, "nodeDrainTimeout", 0);
        assert_eq!(judged(&site, "v1.29.6"), no_go("drain-blocked-by-pdb"));
        set_timeout(&mut site, "nodeDrainTimeout", 300);
        assert_eq!(judged(&site, "v1.29.6"), go(&["drain-blocked-by-pdb"]));
        site.get("Pod", "postgres-0")["spec"]["volumes"] =
            json!([{ "persistentVolumeClaim": { "claimName": "data" } }]);
        site.get("Node", &node)["status"]["volumesAttached"] = json!([{ "name": "disk-1" }]);
        assert_eq!(judged(&site, "v1.29.6"), no_go("drain-blocked-by-pdb"));
        set_timeout(&mut site, "nodeVolumeDetachTimeout", 600);
        assert_eq!(judged(&site, "v1.29.6"), go(&["drain-blocked-by-pdb"]));
    });
}

#[test]
fn a_rule_that_is_switched_off_or_a_target_that_is_missing_is_never_a_go() {
    in_both(|mut site| {
        assert_eq!(check(&site, None, None).verdict, Verdict::Unknown);
        provoke(&mut site, "etcd-unhealthy");
        site.context.settings = serde_json::from_value(json!({ "etcd-unhealthy": { "enabled": false } })).unwrap();
        let verdict = check(&site, Some("v1.29.6"), None);
        assert_eq!((verdict.verdict, reasons(&verdict)), (Verdict::Unknown, vec![]));
        assert!(verdict.blind_spots[0].reason.starts_with("Rule etcd-unhealthy is switched off"));
    });
}

#[test]
fn a_coming_class_must_define_each_pools_worker_class() {
    in_both(|mut site| {
        let mut coming = site.get("ClusterClass", CLASS).clone();
        coming["spec"]["workers"]["machineDeployments"][0]["class"] = json!("node-pool");
        assert_eq!(reasons(&check(&site, None, Some(&coming))), ["class-incompatible"]);

        let mut coming = site.get("ClusterClass", CLASS).clone();
        let spot = json!([{ "name": "spot", "class": "tkg-worker" }]);
        site.get("Cluster", "shop")["spec"]["topology"]["workers"]["machinePools"] = spot;
        assert_eq!(reasons(&check(&site, None, Some(&coming))), ["class-incompatible"]);
        coming["spec"]["workers"]["machinePools"] = json!([{ "class": "tkg-worker" }]);
        assert!(reasons(&check(&site, None, Some(&coming))).is_empty());
    });
}

#[test]
fn a_machine_pool_is_judged_by_the_version_that_it_asks_for() {
    in_both(|mut site| {
        let spec = json!({ "clusterName": "shop", "template": { "spec": { "version": VERSION } } });
        site.add_managed("", "MachinePool", "shop-spot", spec)["status"] = json!({ "phase": "Running" });
        assert_eq!(judged(&site, "v1.29.6"), go(&[]));
        site.get("MachinePool", "shop-spot")["spec"]["template"]["spec"]["version"] = json!("v1.25.3");
        assert_eq!(judged(&site, "v1.29.6"), no_go("kubelet-skew"));
        site.get("MachinePool", "shop-spot")["metadata"]["labels"]["topology.cluster.x-k8s.io/owned"] = json!("");
        assert_eq!(judged(&site, "v1.29.6"), no_go("upgrade-unfinished"));
    });
}

#[test]
fn a_kubelet_that_is_older_than_its_machine_says_counts_for_the_skew() {
    in_both(|mut site| {
        drop_topology(&mut site);
        site.get("Node", "shop-md-1")["status"]["nodeInfo"]["kubeletVersion"] = json!("v1.25.3");
        assert_eq!(judged(&site, "v1.29.6"), no_go("kubelet-skew"));
    });
}

#[test]
fn a_young_error_or_a_node_that_is_missing_makes_the_verdict_unknown() {
    let doubts: [(&str, Change); 2] = [
        ("no such patch", |site| {
            let now = site.ago(1);
            site.topology_fails("error computing the desired state: no such patch")["lastTransitionTime"] = now;
        }),
        ("not among the cluster's Nodes", |site| {
            let name = site.machine("md-1");
            site.workload.retain(|object| object["metadata"]["name"] != name);
        }),
    ];
    for (words, provoke) in doubts {
        in_both(|mut site| {
            provoke(&mut site);
            let verdict = check(&site, Some("v1.29.6"), None);
            assert_eq!(verdict.verdict, Verdict::Unknown, "{verdict:?}");
            assert!(verdict.blind_spots[0].reason.contains(words), "{verdict:?}");
        });
    }
}

#[test]
fn a_feature_gate_is_judged_by_the_version_that_lost_it_and_is_a_caution_past_the_known_ones() {
    let removed = "value-removed-in-target";
    let cases = [
        ("v1.25.4", "v1.26.5", go(&[])),
        ("v1.26.5", "v1.27.5", no_go(removed)),
        ("v1.34.1", "v1.34.2", go(&[])),
        ("v1.34.1", "v1.35.1", go(&[removed])),
    ];
    for (present, target, expected) in cases {
        in_both(|mut site| {
            site.topology()["version"] = json!(present);
            let gate = if present < "v1.30" { "EphemeralContainers=true" } else { "KMSv1=true" };
            site.set_variable("apiServerExtraArgs", json!({ "feature-gates": gate }));
            site.settle();
            assert_eq!(judged(&site, target), expected);
        });
    }
}

#[test]
fn a_gate_that_kubeadm_loses_is_a_caution() {
    in_both(|mut site| {
        site.topology()["version"] = json!("v1.32.4");
        site.settle();
        let config = &mut site.get("KubeadmControlPlane", "shop-cp")["spec"]["kubeadmConfigSpec"];
        config["clusterConfiguration"]["featureGates"] = json!({ "EtcdLearnerMode": true });
        assert_eq!(judged(&site, "v1.32.9"), go(&[]));
        assert_eq!(judged(&site, "v1.33.1"), go(&["value-removed-in-target"]));
    });
}

#[test]
fn the_args_of_a_machine_pool_are_judged_like_those_of_any_pool() {
    let cases = [
        ("azure-container-registry-config", "/etc/azure.json", "flag-removed-in-target"),
        ("feature-gates", "KubeletPodResources=true", "value-removed-in-target"),
    ];
    for (name, value, rule) in cases {
        in_both(|mut site| {
            site.topology()["version"] = json!("v1.29.6");
            site.settle();
            let config = json!({ "apiGroup": "bootstrap.cluster.x-k8s.io", "kind": "KubeadmConfig", "name": "spot" });
            let machine = json!({ "version": "v1.29.6", "bootstrap": { "configRef": config } });
            let spec = json!({ "clusterName": "shop", "template": { "spec": machine } });
            site.add_managed("", "MachinePool", "shop-spot", spec)["status"] = json!({ "phase": "Running" });
            let args = site.pick(json!({ name: value }), json!([{ "name": name, "value": value }]));
            let spec = json!({ "joinConfiguration": { "nodeRegistration": { "kubeletExtraArgs": args } } });
            site.add_managed("bootstrap.", "KubeadmConfig", "spot", spec);
            assert_eq!((site.found(), judged(&site, "v1.29.9")), (Vec::new(), go(&[])));
            assert_eq!(judged(&site, "v1.30.2"), no_go(rule));
            site.get("MachinePool", "shop-spot")["metadata"]["labels"]["topology.cluster.x-k8s.io/owned"] = json!("");
            assert_eq!(judged(&site, "v1.30.2"), go(&[rule]));
        });
    }
}
