//! A user's fix is a patch of its subject, and goes the way of any other.

use serde_json::json;
use unstick_rules::{NoPlan, Progress, Side};

use super::{POOLS, registry, rule, site_with};

const CLUSTERS: &str = "{apiGroup: cluster.x-k8s.io, kind: Cluster}";
const UNLABELLED: &str = "!('tier' in object.metadata.?labels.orValue({}))";

fn fix(patch: &str, more: &str) -> String {
    format!("fix: {{title: Mend, patch: {}, {more}}}", json!(patch))
}

#[test]
fn a_fix_on_the_workload_side_is_applied_verified_and_rolled_back() {
    let fix = fix("{'metadata': {'labels': {'tier': 'gold'}}, 'spec': {'old': null}}", "replacesNodes: false");
    let mut site = site_with(&rule("{side: workload, apiGroup: example.org, kind: Widget}", UNLABELLED, &[&fix]));
    let before = site.add("example.org/v1", "Widget", "a/w", json!({ "spec": { "old": 1, "kept": 2 } })).clone();
    let plan = site.propose("site").unwrap();
    assert_eq!(site.finding("site").fix.unwrap().hash(), plan.hash());
    assert!(
        plan.steps[0].side == Side::Workload && !plan.effects.may_roll_nodes() && plan.diff.contains("+    tier: gold")
    );
    assert!(matches!(site.verify(&plan), Progress::Underway { .. }));

    site.apply(&plan);
    assert_eq!(site.get("Widget", "w")["spec"], json!({ "kept": 2 }));
    assert_eq!(site.verify(&plan), Progress::Cured);

    let back = site.rollback(&plan).unwrap();
    assert!(matches!(site.verify(&back), Progress::Underway { .. }));
    site.apply(&back);
    assert_eq!((site.verify(&back), site.get("Widget", "w").clone()), (Progress::Cured, before));
}

#[test]
fn unless_its_author_says_otherwise_a_fix_replaces_nodes_and_waits_at_the_gates() {
    let patch = "{'spec': {'topology': {'variables': [{'name': 'workerKubeletExtraArgs', 'value': {'v': '2'}}]}}}";
    let when = "!object.spec.topology.variables.exists(it, it.name == 'workerKubeletExtraArgs')";
    let mut site = site_with(&rule(CLUSTERS, when, &[&fix(patch, "")]));
    let plan = site.propose("site").unwrap();
    assert_eq!((plan.effects.replaces_nodes, plan.effects.pools.len()), (4, 3));

    let mut blocked = site.clone();
    let node = blocked.machine("md-0");
    blocked.add_database(&node, 0);
    assert_eq!(blocked.gates(&plan), ["disruption-budget"]);
    blocked.registry = registry(&rule(CLUSTERS, when, &[&fix(patch, "replacesNodes: false")]));
    assert_eq!(blocked.gates(&blocked.propose("site").unwrap()), [""; 0]);

    site.apply(&plan);
    assert_eq!(site.topology()["variables"].as_array().unwrap().len(), 4);
    site.render();
    assert!(matches!(site.verify(&plan), Progress::Underway { .. }));
    site.settle();
    assert_eq!(site.verify(&plan), Progress::Cured);
    assert_eq!(site.rollback(&plan).unwrap().effects.replaces_nodes, 4);
}

#[test]
fn a_fix_reaches_nothing_beyond_its_subject() {
    let refusals = [
        ("{'metadata': {'name': 'other'}}", "metadata.name"),
        ("{'metadata': {'ownerReferences': [{'name': 'gone'}]}}", "metadata.ownerReferences"),
        ("{'metadata': null}", "metadata"),
        ("{'kind': 'Secret'}", "kind"),
        ("{'status': {'replicas': 9}}", "status"),
        ("{'spec': {'replicas': 1}}", "changes nothing"),
        ("{'spec': {'replicas': 3}}", "topology would undo"),
        ("[1]", "no map"),
    ];
    for (patch, cause) in refusals {
        let mut site = site_with(&rule(POOLS, "object.spec.replicas < 2", &[&fix(patch, "")]));
        site.get("MachineDeployment", "shop-md-1")["metadata"]["labels"]["topology.cluster.x-k8s.io/owned"] = json!("");
        assert!(matches!(site.propose("site"), Err(NoPlan::Unsafe(why)) if why.contains(cause)), "{patch}");
        assert!(site.finding("site").advice.unwrap().text.contains(cause));
    }
}

#[test]
fn an_approval_outlasts_a_rewording_of_its_rule_and_no_other_change() {
    let text = rule(CLUSTERS, UNLABELLED, &[&fix("{'metadata': {'labels': {'tier': 'gold'}}}", "")]);
    let hash = |text: &str| site_with(text).propose("site").unwrap().hash();
    assert_eq!(hash(&text.replace("Mend", "Label it")), hash(&text));
    assert_ne!(hash(&text.replace("!('tier'", "true && !('tier'")), hash(&text));
}

#[test]
fn a_fix_that_changes_a_credential_does_not_show_it() {
    let fix = fix("{'data': {'endpoint': 'new-' + object.data.endpoint}}", "replacesNodes: false");
    let mut site = site_with(&rule("{side: workload, apiGroup: '', kind: ConfigMap}", "true", &[&fix]));
    site.add("v1", "ConfigMap", "a/settings", json!({ "data": { "endpoint": "hunter2" } }));
    assert!(json!(site.propose("site").unwrap()).to_string().contains("new-hunter2"));
    let finding = site.finding("site");
    assert!(finding.fix.is_some() && !json!(finding).to_string().contains("hunter2"), "{finding:#?}");
}
