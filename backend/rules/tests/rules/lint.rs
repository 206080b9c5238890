//! Manifests without a cluster.

use std::sync::Arc;

use serde_json::{Value, json};
use unstick_rules::{LintResult, Manifest, Settings, Surroundings, lint};

use crate::cases::core_faults::{leave_counts, set_thresholds};
use crate::site::{CLASS, Site, in_both, remove};

fn in_file(file: &str, objects: impl IntoIterator<Item = Value>) -> Vec<Manifest> {
    objects.into_iter().map(|object| Manifest { object, file: file.into(), is_patch: false }).collect()
}

/// The site's Cluster as a person wrote it.
fn written(site: &mut Site) -> Value {
    let cluster = site.get("Cluster", "shop").clone();
    let metadata = json!({ "name": "shop", "annotations": cluster["metadata"]["annotations"] });
    let spec = json!({ "topology": cluster["spec"]["topology"] });
    json!({ "apiVersion": cluster["apiVersion"], "kind": "Cluster", "metadata": metadata, "spec": spec })
}

/// Each result with its first field. A blind spot's rule ends in `?`. What is only not checked is left out.
fn results_with(manifests: &[Manifest], surroundings: &Surroundings) -> Vec<String> {
    let all = lint(manifests, surroundings, |_| Settings::default()).into_iter().flat_map(|linted| linted.results);
    let words = all.filter_map(|(result, places)| {
        let field = places[0].field.replace("spec.topology.", "");
        match result {
            LintResult::Finding(finding) => finding.silenced_by.is_none().then(|| format!("{} {field}", finding.rule)),
            LintResult::BlindSpot(spot) => Some(format!("{}? {field}", spot.rules.join(","))),
            LintResult::NotChecked(_) => None,
        }
    });
    words.collect()
}

fn results(objects: impl IntoIterator<Item = Value>) -> Vec<String> {
    results_with(&in_file("shop.yaml", objects), &Surroundings::default())
}

fn with_class(site: &mut Site) -> Vec<String> {
    results([written(site), site.get("ClusterClass", CLASS).clone()])
}

const NOTHING: [&str; 0] = [];

#[test]
fn a_healthy_cluster_is_clean_alone_with_its_class_and_as_an_export() {
    in_both(|mut site| {
        assert_eq!(results([written(&mut site)]), NOTHING);
        assert_eq!(with_class(&mut site), NOTHING);
        let is_template = |object: &&Value| object["kind"] == "KubeadmConfigTemplate";
        assert_eq!(results(site.management.iter().filter(|object| !is_template(object)).cloned()), NOTHING);
    });
}

#[test]
fn a_corrupted_template_in_an_export_counts_only_while_its_pool_uses_it() {
    in_both(|mut site| {
        crate::cases::provoke(&mut site, "kubelet-args-escaped");
        site.roll("md-0");
        let corrupted = |site: &mut Site| {
            for template in site.management.iter_mut().filter(|object| object["kind"] == "KubeadmConfigTemplate") {
                template["metadata"]["labels"]["topology.cluster.x-k8s.io/owned"] = json!("");
            }
            results(site.management.clone()).iter().any(|one| one.starts_with("kubelet-args-escaped spec.template"))
        };
        assert!(corrupted(&mut site));
        site.corrupts = false;
        site.settle();
        assert!(!corrupted(&mut site));
    });
}

#[test]
fn worker_count_is_judged_by_the_class_or_its_stock_name_and_is_otherwise_a_blind_spot() {
    in_both(|mut site| {
        leave_counts(&mut site);
        let found = ["legacy-worker-count variables[worker].value.count"];
        assert_eq!(
            (with_class(&mut site), results([written(&mut site)])),
            (found.map(String::from).into(), found.map(String::from).into())
        );
        let own: Value = serde_json::from_str(&written(&mut site).to_string().replace(CLASS, "own")).unwrap();
        assert_eq!(results([own]), ["legacy-worker-count? variables[worker].value.count"]);
        site.schema("worker")["properties"]["count"] = json!({ "type": "integer" });
        assert_eq!(with_class(&mut site), NOTHING);
    });
}

#[test]
fn args_at_risk_need_tkgs_version_from_a_flag_the_cluster_or_a_management_cluster() {
    in_both(|mut site| {
        set_thresholds(&mut site, false);
        let manifests = in_file("shop.yaml", [written(&mut site)]);
        let rules = |surroundings: Surroundings| -> Vec<String> {
            results_with(&manifests, &surroundings)
                .iter()
                .map(|one| one.split(' ').next().unwrap().to_owned())
                .collect()
        };
        let on_tkg = |version| Surroundings::default().with_tkg_version(version).unwrap();
        assert_eq!(rules(Surroundings::default()), ["kubelet-args-escaped?"]);
        assert_eq!(rules(on_tkg("2.5.1")), ["kubelet-args-escaped"]);
        assert_eq!((rules(on_tkg("v2.5.3")), rules(on_tkg("2.3.1"))), (vec![], vec![]));
        site.annotate("Cluster", "shop", "TKGVERSION", "v2.4.1");
        assert!(results([written(&mut site)])[0].starts_with("kubelet-args-escaped "));
        site.get("Cluster", "shop")["metadata"]["labels"]["cluster-role.tkg.tanzu.vmware.com/management"] = json!("");
        let live = Arc::clone(&site.collect(false).0.management);
        assert_eq!(rules(Surroundings::default().with_management_cluster(live)), ["kubelet-args-escaped"]);
    });
}

#[test]
fn a_management_cluster_gives_the_variables_that_a_class_in_git_lacks() {
    in_both(|mut site| {
        site.set_variable("retired", json!(true));
        let mut class = site.get("ClusterClass", CLASS).clone();
        remove(&mut class, "status");
        let mut manifests = in_file("shop.yaml", [written(&mut site), class]);
        assert_eq!(results_with(&manifests, &Surroundings::default()), NOTHING);
        let live = Surroundings::default().with_management_cluster(site.collect(false).0.management);
        assert_eq!(results_with(&manifests, &live), ["variables-refused variables[retired]"]);
        manifests[0].object = serde_json::from_str(&manifests[0].object.to_string().replace(CLASS, "own")).unwrap();
        assert!(results_with(&manifests[..1], &live)[0].starts_with("reference-to-nothing class"));
    });
}

#[test]
fn a_pools_label_is_a_fault_only_under_tkg_and_where_nothing_brings_it() {
    in_both(|mut site| {
        let labels = json!({ "site": "north", "node.cluster.x-k8s.io/rack": "a", "team": "data" });
        site.pool("md-0")["metadata"] = json!({ "labels": labels });
        let field = "workers.machineDeployments[md-0].metadata.labels.team";
        assert_eq!(with_class(&mut site), [format!("pool-labels-not-on-nodes {field}")]);
        let mut elsewhere: Value = serde_json::from_str(&written(&mut site).to_string().replace(CLASS, "own")).unwrap();
        remove(&mut elsewhere["spec"]["topology"], "variables");
        assert_eq!(results([elsewhere]), NOTHING);
        site.set_override("md-0", "workerKubeletExtraArgs", json!({ "node-labels": "team=data" }));
        assert_eq!(with_class(&mut site), NOTHING);
    });
}

#[test]
fn a_topology_must_fit_its_class_and_its_version() {
    in_both(|mut site| {
        site.set_variable("apiServerExtraArgs", json!({ "logtostderr": "${QUIET}" }));
        site.set_override("md-1", "worker", json!({ "machine": { "numCPUs": 1 } }));
        site.pool("md-0")["class"] = json!("large");
        site.get("ClusterClass", CLASS)["spec"]["kubernetesVersions"] = json!(["v1.29.6"]);
        let expected = [
            "flag-removed-in-target variables[apiServerExtraArgs].value.logtostderr",
            "variables-refused workers.machineDeployments[md-1].variables.overrides[worker].value.machine.numCPUs",
            "reference-to-nothing workers.machineDeployments[md-0].class",
            "version-not-offered version",
        ];
        assert_eq!(with_class(&mut site), expected);
    });
}

#[test]
fn a_machine_pool_must_fit_the_class_too() {
    in_both(|mut site| {
        // It has the name and the worker class of a MachineDeployment, and shares neither with it.
        let overriding = |cpus: u32| {
            let worker = json!({ "name": "worker", "value": { "machine": { "numCPUs": cpus } } });
            json!([{ "name": "md-0", "class": "tkg-worker", "variables": { "overrides": [worker] } }])
        };
        site.set_override("md-0", "worker", json!({ "machine": { "numCPUs": 4 } }));
        site.get("Cluster", "shop")["spec"]["topology"]["workers"]["machinePools"] = overriding(1);
        let expected = [
            "variables-refused workers.machinePools[md-0].variables.overrides[worker].value.machine.numCPUs",
            "reference-to-nothing workers.machinePools[md-0].class",
        ];
        assert_eq!(with_class(&mut site), expected);
        site.get("Cluster", "shop")["spec"]["topology"]["workers"]["machinePools"] = overriding(4);
        site.get("ClusterClass", CLASS)["spec"]["workers"]["machinePools"] = json!([{ "class": "tkg-worker" }]);
        assert_eq!(with_class(&mut site), NOTHING);
    });
}

#[test]
fn nothing_is_said_of_a_placeholder() {
    in_both(|mut site| {
        site.topology()["version"] = json!("${KUBERNETES_VERSION}");
        site.pool("md-0")["replicas"] = json!("${WORKER_MACHINE_COUNT}");
        site.pool("md-0")["metadata"] = json!({ "labels": { "site": "${SITE}" } });
        site.set_variable("worker", json!({ "machine": { "numCPUs": "${CPUS}" } }));
        site.set_variable("nodePoolLabels", json!("${LABELS}"));
        assert_eq!(with_class(&mut site), NOTHING);
    });
}

/// A Cluster without a topology, its control plane and a pool, and then their three templates.
fn plain_cluster(site: &Site, version: &str, kubelet: (&str, &str)) -> Vec<Value> {
    let object = |group: &str, kind: &str, name: &str, spec: Value| {
        let api_version = format!("{group}cluster.x-k8s.io/{}", site.pick("v1beta1", "v1beta2"));
        json!({ "apiVersion": api_version, "kind": kind, "metadata": { "name": name, "namespace": "edge" }, "spec": spec })
    };
    let args = site.pick(json!({ kubelet.0: kubelet.1 }), json!([{ "name": kubelet.0, "value": kubelet.1 }]));
    let config = json!({ "joinConfiguration": { "nodeRegistration": { "kubeletExtraArgs": args } } });
    let machines = |name| site.reference("infrastructure.", "RackMachineTemplate", name);
    let parts = json!({
        "controlPlaneRef": site.reference("controlplane.", "KubeadmControlPlane", "mall"),
        "infrastructureRef": site.reference("infrastructure.", "RackCluster", "mall"),
    });
    let control_plane = json!({ "version": version, "machineTemplate": { "infrastructureRef": machines("small") } });
    let bootstrap = json!({ "configRef": site.reference("bootstrap.", "KubeadmConfigTemplate", "mall-md") });
    let machine = json!({ "version": version, "bootstrap": bootstrap, "infrastructureRef": machines("large") });
    vec![
        object("", "Cluster", "mall", parts),
        object("infrastructure.", "RackCluster", "mall", json!({})),
        object("controlplane.", "KubeadmControlPlane", "mall", control_plane),
        object("", "MachineDeployment", "mall-md", json!({ "clusterName": "mall", "template": { "spec": machine } })),
        object("bootstrap.", "KubeadmConfigTemplate", "mall-md", json!({ "template": { "spec": config } })),
        object("infrastructure.", "RackMachineTemplate", "small", json!({})),
        object("infrastructure.", "RackMachineTemplate", "large", json!({})),
    ]
}

#[test]
fn hand_written_args_are_judged_by_their_pools_version() {
    in_both(|site| {
        let args = "spec.template.spec.joinConfiguration.nodeRegistration.kubeletExtraArgs";
        let at = |arg: &str| site.pick(format!("{args}.{arg}"), format!("{args}[{arg}]"));
        let cloud = |version| results(plain_cluster(&site, version, ("cloud-config", "/etc/cloud.conf")));
        assert_eq!(cloud("v1.33.2"), NOTHING);
        assert_eq!(cloud("v1.34.0"), [format!("flag-removed-in-target {}", at("cloud-config"))]);
        let corrupted = plain_cluster(&site, "v1.33.2", ("eviction-hard", "memory.availableu003c1Gi"));
        assert_eq!(results(corrupted), [format!("kubelet-args-escaped {}", at("eviction-hard"))]);
    });
}

#[test]
fn a_reference_is_a_fault_only_where_the_files_speak_against_it() {
    in_both(|site| {
        let whole = plain_cluster(&site, "v1.33.2", ("max-pods", "50"));
        let dangling = ["reference-to-nothing spec.template.spec.infrastructureRef.name"];
        assert_eq!(results(whole[..6].to_vec()), dangling);
        assert_eq!(results(whole[3..5].to_vec()), NOTHING, "a pool alone may use a template on the cluster");
        let mut misspelt = whole[6].clone();
        misspelt["metadata"]["name"] = json!("larg");
        let files = |folder: &str| [in_file("a/pool.yaml", whole[3..5].to_vec()), in_file(folder, [misspelt.clone()])];
        assert_eq!(results_with(&files("a/machines.yaml").concat(), &Surroundings::default()), dangling);
        assert_eq!(results_with(&files("b/machines.yaml").concat(), &Surroundings::default()), NOTHING);
    });
}

#[test]
fn of_two_different_classes_of_one_name_neither_is_held_against_a_cluster() {
    in_both(|mut site| {
        let fitting = site.get("ClusterClass", CLASS).clone();
        let mut other = fitting.clone();
        other["spec"]["variables"] = json!([{ "name": "zone", "required": true, "schema": {} }]);
        let mut manifests = [in_file("shop.yaml", [written(&mut site)]), in_file("a.yaml", [other])].concat();
        assert_eq!(results_with(&manifests, &Surroundings::default()), ["variables-refused variables[zone]"]);
        manifests.extend(in_file("b.yaml", [fitting]));
        assert_eq!(results_with(&manifests, &Surroundings::default()), NOTHING);
    });
}

#[test]
fn each_folder_is_judged_by_its_own_object_of_a_name() {
    in_both(|site| {
        let old = in_file("old/mall.yaml", plain_cluster(&site, "v1.33.2", ("cloud-config", "/etc/cloud.conf")));
        let new = in_file("new/mall.yaml", plain_cluster(&site, "v1.34.0", ("max-pods", "50")));
        for manifests in [[old.clone(), new.clone()], [new, old]] {
            assert_eq!(results_with(&manifests.concat(), &Surroundings::default()), NOTHING);
        }
    });
}

#[test]
fn a_removed_feature_gate_is_found_in_hand_written_args_and_in_a_variable() {
    in_both(|mut site| {
        let gate = |version| results(plain_cluster(&site, version, ("feature-gates", "CSIMigration=true")));
        assert_eq!(gate("v1.26.2"), NOTHING);
        assert!(matches!(&gate("v1.27.1")[..], [one] if one.starts_with("value-removed-in-target spec.template")));
        site.set_variable("apiServerExtraArgs", json!({ "feature-gates": "CSIMigration=true" }));
        assert_eq!(
            with_class(&mut site),
            ["value-removed-in-target variables[apiServerExtraArgs].value.feature-gates"]
        );
    });
}

#[test]
fn a_flag_in_a_template_of_the_class_is_a_fault_unless_a_patch_may_take_it_out() {
    in_both(|mut site| {
        let mut template = plain_cluster(&site, "", ("container-runtime", "remote")).remove(4);
        template["metadata"] = json!({ "name": "tkg-md" });
        let (cluster, mut class) = (written(&mut site), site.get("ClusterClass", CLASS).clone());
        let found = |class: &Value| {
            let all = results([cluster.clone(), class.clone(), template.clone()]);
            all.iter().filter(|one| one.starts_with("flag-removed-in-target spec.template")).count()
        };
        assert_eq!(found(&class), 0, "an extension renders it");
        let node = "/spec/template/spec/joinConfiguration/nodeRegistration";
        for (op, field, expected) in
            [("add", "kubeletExtraArgs/-", 1), ("remove", "kubeletExtraArgs/0", 0), ("add", "kubeletExtraArgs", 0)]
        {
            let operation = json!({ "op": op, "path": format!("{node}/{field}") });
            class["spec"]["patches"] = json!([{ "name": "args", "definitions": [{ "jsonPatches": [operation] }] }]);
            assert_eq!(found(&class), expected, "{op} {field}");
        }
    });
}

#[test]
fn a_machine_pools_flags_are_judged_by_its_version() {
    in_both(|site| {
        let of_pool = |version| {
            let parts = plain_cluster(&site, version, ("cloud-config", "/etc/cloud.conf"));
            let (mut pool, mut config) = (parts[3].clone(), parts[4].clone());
            pool["kind"] = json!("MachinePool");
            pool["spec"]["template"]["spec"]["bootstrap"]["configRef"]["kind"] = json!("KubeadmConfig");
            (config["kind"], config["spec"]) = (json!("KubeadmConfig"), parts[4]["spec"]["template"]["spec"].clone());
            results([pool, config])
        };
        assert_eq!(of_pool("v1.33.2"), NOTHING);
        assert!(
            matches!(&of_pool("v1.34.0")[..], [one] if one.starts_with("flag-removed-in-target spec.joinConfiguration"))
        );
    });
}

#[test]
fn a_variable_is_set_only_once_and_yes_is_a_boolean_as_it_is_to_kubectl() {
    in_both(|mut site| {
        site.schema("worker")["properties"]["spot"] = json!({ "type": "boolean" });
        let with_workers = |site: &mut Site, values: &[&str]| {
            let worker = |spot| json!({ "name": "worker", "value": { "spot": spot } });
            site.topology()["variables"] = values.iter().map(worker).collect();
            with_class(site)
        };
        assert_eq!(with_workers(&mut site, &["yes"]), NOTHING);
        assert_eq!(with_workers(&mut site, &["maybe"]), ["variables-refused variables[worker].value.spot"]);
        assert_eq!(with_workers(&mut site, &["yes", "no"]), ["variables-refused variables[worker]"]);
    });
}
