//! `--rules` and `unstick rules test`.

use serde_json::json;
use unstick_lab::{ClusterSpec, Lab, Version};

use crate::support::{Desk, assert_says, utf16};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/rules");
const RULE: &str = "\
apiVersion: unstick.io/v1
kind: Rule
metadata: {name: site-unowned}
spec:
  title: A Cluster has no owner
  severity: warning
  grace: 10m
  match: {side: management, apiGroup: cluster.x-k8s.io, kind: Cluster}
  when: \"!('owner' in object.metadata.?labels.orValue({}))\"
  summary: \"'Nobody owns ' + cluster.metadata.name + '.'\"
  advice: Label it.
";
const QUOTA_RULE: &str = "\
apiVersion: unstick.io/v1
kind: Rule
metadata: {name: site-quota-too-low}
spec:
  title: A quota is too low
  severity: info
  match: {side: workload, kind: ResourceQuota}
  when: quantity(object.spec.hard.pods) < 10
  summary: \"'Quota ' + object.metadata.name + ' allows ' + object.spec.hard.pods + ' pods.'\"
  advice: Raise it.
  fix: {title: Raise the quota, patch: \"{'spec': {'hard': {'pods': '10'}}}\", replacesNodes: false}
";

#[test]
fn a_rule_from_a_file_or_a_folder_checks_a_dump() {
    let desk = Desk::with_healthy_site();
    desk.write("rules/team/owner.yml", utf16(RULE));
    desk.write("rules/..data/owner.yml", RULE);
    desk.write("rules/README.md", "Ours.");
    desk.run("check --from site").exits(0);
    let report = desk.run("check --from site -o json --rules rules rules/team/owner.yml").exits(1).json();
    assert_eq!(report["findings"].as_array().unwrap().len(), 1);
    assert_eq!(report["findings"][0]["summary"], "Nobody owns shop.");
    assert_eq!(desk.run("check --from site -o json --rules rules --rule site-unowned").causes(), ["site-unowned"]);
    assert_says(desk.run("check --from site -o sarif --rules rules").stdout, &["A Cluster has no owner"]);
    assert_says(desk.run("describe shop --from site --rules rules").exits(0).stdout, &["Nobody owns shop."]);
    assert_says(
        desk.run("rules site-unowned --rules rules").exits(0).stdout,
        &["Label it.", "clusters.cluster.x-k8s.io"],
    );

    desk.write("off.yaml", "rules: {site-unowned: {enabled: false}}");
    desk.run("check --from site --rules rules --settings off.yaml").exits(0);
    desk.write("fails.yaml", RULE.replace("!('owner' in object.metadata.?labels.orValue({}))", "object.spec.nothing"));
    let report = desk.run("check --from site -o json --rules fails.yaml").exits(3).json();
    assert_eq!(report["blindSpots"][0]["rules"], json!(["site-unowned"]));
}

#[test]
fn rules_that_cannot_be_used_are_refused() {
    let desk = Desk::with_healthy_site();
    desk.write("broken.yaml", RULE.replace("orValue({}))", "orValue({})"));
    desk.write("taken.yaml", RULE.replace("site-unowned", "nodeconfig-stall"));
    desk.write("empty/notes.txt", "");
    desk.write("large.yaml", "#".repeat(2 << 20));
    for command in ["check --from site --rules", "rules test", "rbac --rules"] {
        desk.run(&format!("{command} broken.yaml")).refuses(&["broken.yaml, line 9", "`when` does not compile"]);
    }
    desk.run("rules test taken.yaml").refuses(&["taken.yaml, line 3", "built-in"]);
    desk.run("rules test empty").refuses(&["empty holds no rule"]);
    desk.run("rules test missing").refuses(&["missing", "No such file"]);
    desk.run("rules test large.yaml").refuses(&["larger than 1 MiB"]);
}

#[test]
fn examples_are_run() {
    let desk = Desk::new();
    assert_says(desk.run(&format!("rules test {EXAMPLES}")).exits(0).stdout, &["5 rules", "0 failed"]);
    desk.write("rule.yaml", format!("{RULE}  tests:\n    - {{name: bare, object: {{}}, expect: healthy}}\n"));
    assert_says(desk.run("rules test rule.yaml").exits(1).stdout, &["FAIL site-unowned: bare", "rule.yaml, line 13"]);
    assert_eq!(desk.run("rules schema").exits(0).json()["title"], "Unstick rule");
}

#[tokio::test]
async fn a_rule_on_any_kind_is_checked_live_and_in_a_snapshot_and_fixed() {
    let lab = Lab::start(Version::V1beta2).await;
    let lake = lab.create(ClusterSpec::new("data", "lake")).await;
    let quota = json!({ "apiVersion": "v1", "kind": "ResourceQuota",
        "metadata": { "namespace": "default", "name": "tight" }, "spec": { "hard": { "pods": "2" } } });
    lake.workload().apply(quota).await;
    let desk = Desk::with_kubeconfig(&lab.kubeconfig());
    desk.write("quota.yaml", QUOTA_RULE);
    assert_says(desk.run("rbac --side workload --rules quota.yaml").exits(0).stdout, &["resourcequotas"]);

    let live = desk.run("check -o json --rules quota.yaml").exits(1).json();
    assert_eq!(
        (&live["findings"][0]["summary"], &live["blindSpots"]),
        (&json!("Quota tight allows 2 pods."), &json!([]))
    );
    desk.run("snapshot -o with --rules quota.yaml").exits(0);
    assert_eq!(desk.run("check --from with -o json --rules quota.yaml").exits(1).json()["findings"], live["findings"]);
    desk.run("snapshot -o without").exits(0);
    desk.run("check --from without --rules quota.yaml").exits(3);

    let fix = "fix --cluster data/lake --rule site-quota-too-low --rules quota.yaml -o json --fix-poll-interval 100ms";
    let hash = |command: &str| desk.run(command).exits(0).json()["planHash"].as_str().unwrap().to_owned();
    desk.run(&format!("{fix} --approve {}", hash(fix))).exits(0);
    desk.run("check --rules quota.yaml").exits(0);
    let rollback = format!("{fix} --rollback");
    desk.run(&format!("{rollback} --approve {}", hash(&rollback))).exits(0);
    desk.run("check --rules quota.yaml").exits(1);
}
