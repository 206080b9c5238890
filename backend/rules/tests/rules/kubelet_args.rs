use serde_json::json;
use unstick_rules::{Action, NoPlan, Progress};

use crate::cases::core_faults::{THRESHOLD, pin, set_thresholds, upgrade_control_plane};
use crate::site::{CLASS, Change, Site, in_both, remove};

const ESCAPED: &str = "kubelet-args-escaped";
const PINNED: &str = "kubelet-args-pinned";
const COPY: &str = "tkg-vsphere-default-v1.2.0-shop";

fn patch_names(site: &mut Site) -> Vec<String> {
    let patches = site.get("ClusterClass", COPY)["spec"]["patches"].as_array().expect("patches");
    patches.iter().map(|patch| patch["name"].as_str().expect("a name").to_owned()).collect()
}

#[test]
fn look_alikes_find_nothing() {
    in_both(|mut site| {
        site.set_variable("workerKubeletExtraArgs", json!({ "cgroup-root": "/menu003c", "config-dir": "\\u003c" }));
        site.settle();
        assert_eq!(site.found(), [""; 0], "the user's own letters, and a proper escape");

        set_thresholds(&mut site, true);
        site.corrupts = false;
        site.settle();
        assert!(json!(site.management).to_string().contains("availableu003c"));
        assert_eq!(site.found(), [""; 0], "an old template");

        let as_go_writes_it = site.get("Cluster", "shop").to_string().replace('<', "\\u003c");
        site.annotate("KubeadmConfigTemplate", "shop", "example.com/source", &as_go_writes_it);
        assert_eq!(site.found(), [""; 0], "an escape in an annotation");
    });
}

#[test]
fn it_is_a_fault_before_any_machine_is_stuck() {
    in_both(|mut site| {
        site.corrupts = true;
        site.set_override("md-0", "workerKubeletExtraArgs", json!({ "eviction-hard": THRESHOLD }));
        site.render();
        assert_eq!(site.found(), [ESCAPED]);
    });
}

#[test]
fn the_copy_pins_the_corrupt_keys_alone_and_drops_ownership_marks() {
    in_both(|mut site| {
        set_thresholds(&mut site, true);
        let (before, other_pool, stock) =
            (site.rendered("md-0"), site.machine("md-1"), site.get("ClusterClass", CLASS).clone());
        let plan = site.fix(ESCAPED);
        assert_eq!(plan.steps.iter().map(|step| step.needs_earlier_steps).collect::<Vec<_>>(), [false, true, true]);
        assert_eq!(plan.managed_by, None, "kapp owns the stock class, which is not changed");
        let mut wanted = before;
        wanted.insert("eviction-hard".to_owned(), THRESHOLD.to_owned());
        assert_eq!(site.rendered("md-0"), wanted);
        assert_eq!((site.machine("md-1"), site.get("ClusterClass", CLASS).clone()), (other_pool, stock));
        let annotations = json!({
            "run.tanzu.vmware.com/resolve-tkr": "",
            "unstick.io/origin": CLASS,
            "unstick.io/cluster": "edge/shop",
            "pins.unstick.io/md-0": "eviction-hard=variable",
        });
        assert_eq!(
            site.get("ClusterClass", COPY)["metadata"],
            json!({ "name": COPY, "namespace": "edge", "annotations": annotations })
        );
    });
}

#[test]
fn a_pool_that_waits_its_turn_in_an_upgrade_is_pinned_too() {
    in_both(|mut site| {
        site.set_variable("workerKubeletExtraArgs", json!({ "eviction-hard": THRESHOLD }));
        site.settle();
        site.corrupts = true;
        upgrade_control_plane(&mut site, 1);
        site.render_pool("md-0");
        site.roll("md-0");
        assert_eq!(site.found(), [ESCAPED]);
        let plan = site.propose(ESCAPED).unwrap();
        assert_eq!((site.gates(&plan), &plan.effects.pools), (vec![], &vec!["shop-md-0".to_owned()]));
        site.fix(ESCAPED);
        assert_eq!(patch_names(&mut site), ["tkg", "kubelet-args-md-0", "kubelet-args-md-1"]);
        assert_eq!((site.verify(&plan), site.found()), (Progress::Cured, vec![]));
    });
}

#[test]
fn a_pool_affected_later_extends_the_copy_and_its_rollback_keeps_the_first_pin() {
    in_both(|mut site| {
        pin(&mut site);
        site.set_override("md-1", "workerKubeletExtraArgs", json!({ "eviction-hard": "memory.available<1G" }));
        site.settle();
        let plan = site.fix(ESCAPED);
        assert!(plan.steps.iter().all(|step| step.object.name == COPY));
        assert_eq!(patch_names(&mut site), ["tkg", "kubelet-args-md-0", "kubelet-args-md-1"]);
        assert_eq!(site.verify(&plan), Progress::Cured);
        let back = site.rollback(&plan).unwrap();
        site.apply(&back);
        assert_eq!(patch_names(&mut site), ["tkg", "kubelet-args-md-0"]);
    });
}

#[test]
fn a_rollback_brings_the_fault_back_and_the_next_fix_uses_the_same_copy() {
    in_both(|mut site| {
        set_thresholds(&mut site, true);
        let plan = site.fix(ESCAPED);
        let back = site.rollback(&plan).unwrap();
        assert!(back.reverts && back.impact.contains("brings the fault back"));
        site.apply(&back);
        assert!(matches!(site.verify(&back), Progress::Underway { .. }));
        site.settle();
        assert_eq!((site.verify(&back), site.found()), (Progress::Cured, vec![ESCAPED.to_owned()]));
        let again = site.fix(ESCAPED);
        assert!(!again.steps.iter().any(|step| matches!(step.action, Action::Create { .. })));
        assert_eq!(site.verify(&again), Progress::Cured);
    });
}

#[test]
fn verification_fails_if_the_new_template_differs_in_other_args() {
    in_both(|mut site| {
        set_thresholds(&mut site, true);
        let plan = site.propose(ESCAPED).unwrap();
        site.apply(&plan);
        assert!(
            site.report().findings.is_empty() && site.report().undecided.contains(&plan.finding),
            "awaits rendering"
        );
        site.set_override("md-0", "workerKubeletExtraArgs", json!({ "eviction-hard": THRESHOLD }));
        site.settle();
        assert!(matches!(site.verify(&plan), Progress::Failed(why) if why.contains("max-pods")));
    });
}

#[test]
fn a_template_that_no_topology_owns_gets_a_corrected_copy() {
    in_both(|mut site| {
        set_thresholds(&mut site, true);
        remove(&mut site.get("Cluster", "shop")["spec"], "topology");
        let plan = site.propose(ESCAPED).unwrap();
        assert_eq!(
            plan.steps.iter().map(|step| &step.object.kind).collect::<Vec<_>>(),
            ["KubeadmConfigTemplate", "MachineDeployment"]
        );
        site.apply(&plan);
        let args = site.rendered("md-0");
        assert_eq!((args["eviction-hard"].as_str(), args["max-pods"].as_str()), (THRESHOLD, "80"));
        site.get("MachineDeployment", "shop-md-0")["metadata"]["generation"] = json!(9);
        assert!(matches!(site.verify(&plan), Progress::Underway { done: 0, total: 2, .. }));
        site.roll("md-0");
        assert_eq!((site.verify(&plan), site.found()), (Progress::Cured, vec![]));
    });
}

#[test]
fn what_cannot_be_pinned_gets_advice() {
    let cases: [(&str, Change); 5] = [
        ("control plane", |site| {
            site.corrupts = true;
            site.set_variable("controlPlaneKubeletExtraArgs", json!({ "eviction-hard": THRESHOLD }));
            site.render();
        }),
        ("v1beta2 templates", |site| {
            set_thresholds(site, true);
            let workers = &mut site.get("ClusterClass", CLASS)["spec"]["workers"];
            *workers = serde_json::from_str(&workers.to_string().replace("/v1beta1", "/v1beta2")).unwrap();
        }),
        ("variable itself", |site| {
            site.set_variable("workerKubeletExtraArgs", json!({ "eviction-hard": "memory.availableu003c1G" }));
            site.render();
        }),
        ("not this Cluster's copy", |site| {
            set_thresholds(site, true);
            site.add_class(COPY);
        }),
        ("elsewhere", |site| {
            let spec = &mut site.get("KubeadmConfigTemplate", "shop-md-0")["spec"]["template"]["spec"];
            spec["preKubeadmCommands"] = json!(["login hunter2 u0026u0026 pull"]);
        }),
    ];
    for (reason, provoke) in cases {
        in_both(|mut site| {
            provoke(&mut site);
            let finding = site.finding(ESCAPED);
            assert!(finding.advice.as_ref().is_some_and(|advice| advice.text.contains(reason)), "{finding:#?}");
            assert!(!json!(finding).to_string().contains("hunter2"));
        });
    }
}

#[test]
fn a_long_key_above_many_corrupt_texts_is_not_kept_for_each() {
    in_both(|mut site| {
        let spec = &mut site.get("KubeadmConfigTemplate", "shop-md-0")["spec"]["template"]["spec"];
        spec["k".repeat(10_000)] = json!(vec!["a u0026u0026 b"; 1000]);
        spec["preKubeadmCommands"] = json!(["a u003e b"]);
        let evidence = site.finding(ESCAPED).evidence;
        let holding = |residue: &str| evidence.iter().filter(|it| it.value == format!("holds {residue}")).count();
        assert_eq!((holding("u0026"), holding("u003e")), (10, 1));
        assert!(evidence.iter().all(|it| it.source.len() < 200));
    });
}

#[test]
fn a_pin_whose_key_left_the_variable_is_dropped() {
    in_both(|mut site| {
        pin(&mut site);
        site.set_override("md-0", "workerKubeletExtraArgs", json!({ "max-pods": "80" }));
        let plan = site.fix(PINNED);
        assert_eq!(patch_names(&mut site), ["tkg"]);
        assert_eq!((site.verify(&plan), site.found()), (Progress::Cured, vec![]));
    });
}

#[test]
fn a_changed_origin_is_copied_again_with_the_pins_last() {
    in_both(|mut site| {
        pin(&mut site);
        crate::site::push(&mut site.get("ClusterClass", CLASS)["spec"]["patches"], json!({ "name": "ntp" }));
        let plan = site.fix(PINNED);
        assert!(plan.effects.releases_changes);
        assert_eq!(patch_names(&mut site), ["tkg", "ntp", "kubelet-args-md-0"]);
        assert_eq!((site.verify(&plan), site.found()), (Progress::Cured, vec![]));
    });
}

#[test]
fn a_successor_gets_advice_until_a_mended_tkg_lets_the_cluster_return() {
    in_both(|mut site| {
        pin(&mut site);
        site.add_class("tkg-vsphere-default-v1.3.0");
        let management = site.add_managed("", "Cluster", "management", json!({}));
        management["metadata"]["namespace"] = json!("tkg-system");
        management["metadata"]["labels"] = json!({ "cluster-role.tkg.tanzu.vmware.com/management": "" });
        site.annotate("Cluster", "management", "TKGVERSION", "v2.5.2");
        assert!(matches!(site.propose(PINNED), Err(NoPlan::Unsafe(_))));

        site.annotate("Cluster", "management", "TKGVERSION", "v2.5.3");
        let mut still_faulty = site.clone();
        let plan = still_faulty.fix(PINNED);
        assert!(matches!(still_faulty.verify(&plan), Progress::Failed(_)));
        site.corrupts = false;
        site.fix(PINNED);
        assert_eq!(site.report().overview.class.as_deref(), Some(CLASS));
        assert_eq!((site.verify(&plan), site.found()), (Progress::Cured, vec![]));
    });
}
