//! `unstick lint`, on manifests as they lie in Git.

use serde_json::{Value, json};
use unstick_lab::{ClusterSpec, Lab, Version};

use crate::support::{Desk, Run, assert_says, utf16};

/// `count` is on line 17.
const SHOP: &str = "# The shop's cluster
apiVersion: v1
kind: Namespace
metadata: {name: retail}
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata: {name: shop, namespace: retail}
spec:
  topology:
    class: tkg-vsphere-default-v1.2.0
    version: v1.28.7+vmware.1
    variables:
    - name: worker
      value:
        machine: {numCPUs: 2}
        count: 3
";

fn places(run: &Run) -> Vec<String> {
    let place = |finding: &Value| {
        format!("{} {}:{}", finding["rule"], finding["location"]["file"], finding["location"]["line"])
    };
    run.json()["findings"].as_array().unwrap().iter().map(|finding| place(finding).replace('"', "")).collect()
}

#[test]
fn every_format_names_the_file_and_the_line() {
    let desk = Desk::new();
    desk.write("git/my sites/shop.yaml", SHOP);
    assert_eq!(places(&desk.run("lint ./git -o json").exits(1)), ["legacy-worker-count git/my sites/shop.yaml:17"]);
    for format in ["table", "markdown", "junit"] {
        assert_says(desk.run(&format!("lint git -o {format}")).exits(1).stdout, &["git/my sites/shop.yaml:17"]);
    }
    let expected = json!({ "artifactLocation": { "uri": "git/my%20sites/shop.yaml" }, "region": { "startLine": 17 } });
    for folder in ["git".into(), desk.path("git").canonicalize().unwrap()] {
        let sarif = desk.run(&format!("lint {} -o sarif", folder.display())).exits(1).json();
        assert_eq!(sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"], expected);
    }
}

#[test]
fn a_file_gives_the_same_line_however_it_is_saved() {
    let desk = Desk::new();
    desk.write("utf16.yaml", utf16(SHOP));
    assert_eq!(places(&desk.run("lint utf16.yaml -o json").exits(1)), ["legacy-worker-count utf16.yaml:17"]);
    assert_eq!(places(&desk.shell("$0 lint - -o json < utf16.yaml")), ["legacy-worker-count standard input:17"]);

    let list = json!({ "apiVersion": "v1", "kind": "List", "items": unstick_cluster::decode::documents(SHOP.as_bytes()).unwrap() });
    let list = serde_json::to_string_pretty(&list).unwrap();
    desk.write("list.json", &list);
    let line = list.lines().position(|line| line.contains("\"count\"")).unwrap() + 1;
    assert_eq!(places(&desk.run("lint list.json -o json")), [format!("legacy-worker-count list.json:{line}")]);
    desk.write("stream.json", format!("{{\n}}\n{list}"));
    assert_eq!(
        places(&desk.run("lint stream.json -o json")),
        [format!("legacy-worker-count stream.json:{}", line + 2)]
    );
}

#[test]
fn missing_live_state_is_no_blind_spot_and_what_needs_the_class_is_said() {
    let desk = Desk::new();
    desk.write("shop.yaml", SHOP.replace("        count: 3\n", ""));
    let report = desk.run("lint shop.yaml -o json").exits(0).json();
    assert_eq!((&report["findings"], &report["blindSpots"]), (&json!([]), &json!([])));
    assert_says(report["notChecked"][0]["reason"].as_str().unwrap(), &["shop.yaml:11", "--class"]);

    let class =
        "{apiVersion: cluster.x-k8s.io/v1beta1, kind: ClusterClass, metadata: {name: tkg-vsphere-default-v1.2.0}}";
    desk.write("class.yaml", class);
    assert_eq!(
        places(&desk.run("lint shop.yaml --class class.yaml -o json").exits(1)),
        ["variables-refused shop.yaml:14"]
    );
}

#[test]
fn a_clusterctl_template_is_read_as_it_is_and_others_are_blind_spots() {
    let desk = Desk::new();
    let network = "  clusterNetwork: {pods: {cidrBlocks: [${POD_CIDR:=\"10.0.0.0/8\"}]}}\n";
    desk.write("git/template.yaml", SHOP.replace("{name: shop,", "{name: ${CLUSTER_NAME},") + network);
    let run = desk.run("lint git -o json").exits(1);
    assert_eq!(places(&run), ["legacy-worker-count git/template.yaml:17"]);
    assert_eq!(run.json()["findings"][0]["subject"]["name"], "${CLUSTER_NAME}");

    desk.write("git/template.yaml", format!("{{{{- if .Values.enabled }}}}\n{SHOP}{{{{- end }}}}\n"));
    desk.write("git/other-chart.yaml", "{{- range .Values.all }}\nkind: Service\n{{- end }}\n");
    let report = desk.run("lint git -o json").exits(3).json();
    assert_eq!(report["blindSpots"].as_array().unwrap().len(), 1);
    assert_says(report["blindSpots"][0]["reason"].as_str().unwrap(), &["git/template.yaml", "Render it"]);
}

#[test]
fn each_overlay_has_its_own_result_and_a_patch_is_not_held_to_the_class() {
    let desk = Desk::new();
    desk.write("git/base/shop.yaml", SHOP);
    desk.write("git/test/shop.yaml", SHOP);
    desk.write("git/test/kustomization.yaml", "resources: [../base]\npatches: [{path: ./shop.yaml}]\n");
    let run = desk.run("lint git -o json").exits(1);
    assert_eq!(places(&run), ["base", "test"].map(|folder| format!("legacy-worker-count git/{folder}/shop.yaml:17")));
    assert_eq!(run.json()["notChecked"].as_array().unwrap().len(), 1);
    let sarif = desk.run("lint git -o sarif").json();
    assert_ne!(
        sarif["runs"][0]["results"][0]["partialFingerprints"],
        sarif["runs"][0]["results"][1]["partialFingerprints"]
    );
}

#[test]
fn what_cannot_be_read_never_passes() {
    let desk = Desk::new();
    desk.write("git/shop.yaml", SHOP.replace("        count: 3\n", ""));
    desk.write("git/broken.yaml", "kind: Cluster\nspec: a: b\n");
    desk.write("notes/todo.yaml", "- upgrade\n");
    assert_says(desk.run("lint git").exits(3).stdout, &["git/broken.yaml", "line 2"]);
    desk.run("lint git/broken.yaml").refuses(&["git/broken.yaml", "line 2"]);
    desk.run("lint gti").refuses(&["cannot read gti"]);
    desk.run("lint notes").refuses(&["no Kubernetes object"]);
    desk.run("lint git --class git/shop.yaml").refuses(&["no ClusterClass"]);
    desk.run("lint git --tkg-version latest").refuses(&["not a TKG version"]);
    desk.write("git/shop.yaml", SHOP.replace("    variables:", "    controlPlane: {replicas: three}\n    variables:"));
    assert_says(desk.run("lint git/shop.yaml").exits(3).stdout, &["git/shop.yaml:6", "could not be read"]);
}

#[test]
fn users_rules_run_too_and_one_that_fails_is_a_blind_spot() {
    let rule = |when: &str| {
        let of_clusters = json!({ "side": "management", "apiGroup": "cluster.x-k8s.io", "kind": "Cluster" });
        let spec = json!({ "title": "Old", "severity": "warning", "grace": "10m", "match": of_clusters, "when": when, "summary": "'Too old.'", "advice": "Upgrade it." });
        json!({ "apiVersion": "unstick.io/v1", "kind": "Rule", "metadata": { "name": "site-old" }, "spec": spec })
            .to_string()
    };
    let desk = Desk::new();
    desk.write("shop.yaml", SHOP.replace("        count: 3\n", ""));
    let lint = |when: &str| {
        desk.write("rule.yaml", rule(when));
        desk.run("lint shop.yaml --rules rule.yaml -o json")
    };
    assert_eq!(places(&lint("object.spec.topology.version.startsWith('v1.28')").exits(1)), ["site-old shop.yaml:6"]);
    lint("object.spec.topology.version.startsWith('v1.27')").exits(0);
    lint("object.status.phase == 'Failed'").exits(0);
    assert_eq!(
        lint("object.spec.topology.version / 2 > 0").exits(3).json()["blindSpots"][0]["rules"],
        json!(["site-old"])
    );
}

#[tokio::test]
async fn a_live_context_gives_the_class() {
    let lab = Lab::start(Version::V1beta1).await;
    lab.create(ClusterSpec::new("retail", "mall").unreachable()).await;
    let desk = Desk::with_kubeconfig(&lab.kubeconfig());
    desk.write("shop.yaml", SHOP.replace("count: 3", "colour: red"));
    desk.run("lint shop.yaml").exits(0);
    let run = desk.run("lint shop.yaml --kubeconfig .kube/config -o json").exits(1);
    assert_eq!(places(&run), ["variables-refused shop.yaml:17"], "{run:?}");
}
