//! A user's rule is a full rule.

use std::sync::Arc;

use serde_json::{Value, json};
use unstick_rules::graph::{Fetch, GroupKind, Listing};
use unstick_rules::{Coverage, Inventory, Kind, RuleSettings, Severity, Side, Snapshot, Target, Verdict};

use super::{POOLS, registry, rule, site_with};
use crate::site::Site;

const SMALL: &str = "object.spec.replicas < 2";
const WIDGETS: &str = "{side: workload, apiGroup: example.org, kind: Widget}";

#[track_caller]
fn summaries(site: &Site) -> Vec<String> {
    let report = site.report();
    assert_eq!(report.blind_spots, []);
    report.findings.into_iter().map(|finding| finding.summary).collect()
}

#[test]
fn a_finding_has_its_subject_evidence_advice_and_trail() {
    let more = ["advice: Scale it.", "evidence: [{source: Cluster, value: cluster.metadata.name}]"];
    let diagnosis = site_with(&rule(POOLS, SMALL, &more)).diagnosis();
    let [finding] = &diagnosis.findings[..] else { panic!("{diagnosis:#?}") };
    assert_eq!((&*finding.rule, finding.severity), ("site", Severity::Warning));
    assert_eq!(finding.subject.to_string(), "MachineDeployment edge/shop-md-1");
    assert_eq!((&*finding.evidence[0].value, &*finding.advice.as_ref().unwrap().text), ("shop", "Scale it."));
    let trail: Vec<_> = finding.trail.iter().map(|step| &*step.object.kind).collect();
    assert_eq!(trail, ["Cluster", "MachineDeployment"]);
    assert!(diagnosis.checked.contains("site"));
}

#[test]
fn grace_settings_silences_and_preflight_apply() {
    let mut site = site_with(&rule(POOLS, SMALL, &["grace: 10m"]));
    site.remember();
    site.remember();
    let young = site.diagnosis();
    assert_eq!((young.findings.len(), &*young.underway[0].rule), (0, "site"));
    site.wait(11);
    assert_eq!(site.found(), ["site"]);

    let mut set = |settings: RuleSettings| {
        site.context.settings.0.insert("site".to_owned(), settings);
        (site.diagnosis(), site.collect(false).0, site.context.clone())
    };
    let (off, ..) = set(RuleSettings { enabled: Some(false), ..RuleSettings::default() });
    assert_eq!((off.findings.len(), &*off.switched_off[0].rule), (0, "site"));
    let (_, snapshot, context) = set(RuleSettings { severity: Some(Severity::Critical), ..RuleSettings::default() });
    let preflight = unstick_rules::preflight(&snapshot, &context, &Target::new(Some("v1.29.0"), None).unwrap());
    assert!(preflight.verdict == Verdict::NoGo && preflight.reasons.iter().any(|reason| reason.rule == "site"));

    site.annotate("MachineDeployment", "shop-md-1", "unstick.io/silence", "site");
    assert!(site.finding("site").silenced_by.is_some());
}

#[test]
fn what_a_rule_cannot_see_or_judge_is_a_blind_spot() {
    let mut site = site_with(&rule(WIDGETS, "object.spec.size > 1", &[]));
    site.add("example.org/v1", "Widget", "a/big", json!({ "spec": { "size": 2 } }));
    assert_eq!(summaries(&site), ["big"]);
    assert_eq!(site.diagnosis().findings[0].trail.last().unwrap().side, Side::Workload);

    site.add("example.org/v1", "Widget", "a/odd", json!({ "spec": {} }));
    let report = site.report();
    assert!(report.blind_spots[0].reason.contains("Widget a/odd: in when, there is no field `size`"), "{report:#?}");
    assert_eq!((report.findings.len(), report.checked.contains("site")), (1, false));

    site.forbidden.push(GroupKind::new("example.org", "Widget"));
    let report = site.report();
    assert!(report.blind_spots[0].reason.contains("403") && report.blind_spots[0].rules == ["site"], "{report:#?}");

    // The dump's Cluster has pools, so their absence is no sign of health.
    let mut site = site_with(&rule(POOLS, SMALL, &[]));
    site.management.retain(|object| object["kind"] != "MachineDeployment");
    let report = unstick_rules::evaluate(&site.dump(), &site.context);
    assert!(report.blind_spots.iter().any(|spot| spot.rules.contains(&"site".to_owned())));
}

#[test]
fn related_objects_are_reached_through_the_graph() {
    let capi = |kind: &str| format!("side: management, apiGroup: cluster.x-k8s.io, kind: {kind}");
    let node = "side: workload, kind: Node".to_owned();
    let cases = [
        (capi("MachineDeployment"), capi("Machine"), "cluster", "4 4"),
        (capi("MachineDeployment"), capi("MachineSet"), "owned", "1 1"),
        (capi("Machine"), capi("MachineSet"), "owner", "0 1 1 1"),
        (capi("Machine"), node.clone(), "reference", "1 1 1 1"),
        (capi("Cluster"), capi("ClusterClass"), "reference", "1"),
        (capi("Cluster"), capi("MachineDeployment"), "namespace", "2"),
        (node.clone(), capi("Machine"), "referrer", "1 1 1 1"),
        (node, "kind: Pod".to_owned(), "referrer", "0 0 0 1"),
    ];
    for (subjects, others, via, counts) in cases {
        let related = format!("related: {{others: {{{others}, via: {via}}}}}");
        let mut site =
            site_with(&rule(&format!("{{{subjects}}}"), "true", &[&related, "summary: size(related.others)"]));
        let machine = site.machine("md-1");
        site.add_pod("web/front", &machine, "ReplicaSet/front");
        assert_eq!(summaries(&site).join(" "), counts, "{subjects} to {others}");
        let for_fix = unstick_rules::evaluate(&site.collect(true).0, &site.context);
        assert_eq!((for_fix.findings.len(), for_fix.blind_spots), (counts.split(' ').count(), Vec::new()));
    }
}

#[test]
fn an_object_of_no_cluster_is_reported_once_on_the_management_cluster() {
    let mut site = site_with(&rule("{kind: ConfigMap}", "object.data.mode == 'fast'", &[]));
    site.add_to_management("v1", "ConfigMap", "edge/loose", json!({ "data": { "mode": "fast" } }));
    assert_eq!(summaries(&site), [""; 0]);

    let itself =
        |inventory: Arc<Inventory>| Arc::new(Arc::into_inner(inventory).unwrap().identified_as(Some("uid".to_owned())));
    let Snapshot { cluster, management, workload } = site.collect(true).0;
    let self_managed = Snapshot { cluster, management: itself(management), workload: itself(workload) };
    assert_eq!(unstick_rules::evaluate(&self_managed, &site.context).findings[0].summary, "loose");

    site.cluster.namespace = None;
    assert_eq!(summaries(&site), ["loose"]);
}

#[test]
fn findings_fold_only_where_a_rule_says_so() {
    let mut site = site_with(&rule(POOLS, SMALL, &["explainedBy: [cluster-left-paused]"]));
    site.get("Cluster", "shop")["spec"]["paused"] = json!(true);
    assert_eq!(site.finding("site").caused_by.unwrap().rule, "cluster-left-paused");

    let machines = "{apiGroup: cluster.x-k8s.io, kind: Machine}";
    let symptom = rule(machines, "true", &[]).replace("name: site", "name: symptom");
    let site = site_with(&format!("{}---\n{symptom}", rule(POOLS, SMALL, &["explains: [symptom]"])));
    let folded: Vec<_> = site.report().findings.into_iter().filter(|finding| finding.caused_by.is_some()).collect();
    assert!(folded.len() == 1 && folded[0].subject.name.starts_with("shop-md-1"), "{folded:#?}");
}

#[test]
fn a_rule_judges_a_credential_and_cannot_quote_it() {
    let password = "object.spec.topology.variables.filter(it, it.name == 'vcenter')[0].value.password";
    let more = [format!("summary: {password}"), "evidence: [{source: All, value: object}]".to_owned()];
    let clusters = "{apiGroup: cluster.x-k8s.io, kind: Cluster}";
    let mut site = site_with(&rule(clusters, &format!("size({password}) < 12"), &[&more[0], &more[1]]));
    site.set_variable("vcenter", json!({ "password": "hunter2" }));
    let finding = site.finding("site");
    assert!(finding.summary == "[redacted]" && !json!(finding).to_string().contains("hunter2"), "{finding:#?}");
}

#[test]
fn a_snapshot_keeps_what_its_rules_read_and_is_blind_to_the_rest() {
    let (site, kind) =
        (site_with(&rule(WIDGETS, "object.spec.mode == 'fast'", &[])), GroupKind::new("example.org", "Widget"));
    let widget = json!({ "metadata": { "name": "w" }, "spec": { "mode": "fast", "phrase": "hunter2" } }).to_string();
    let judge = |kept: &Value, when: &str| {
        let registry = registry(&rule(WIDGETS, when, &[]));
        let mut seen = Inventory::live().read_for(&registry);
        seen.add(&kind, "example.org/v1", &kept.to_string()).unwrap();
        seen.graph_mut().record(Fetch::List(Listing::all(kind.clone())), Coverage::Complete);
        let (mut cluster, seen) = (site.cluster.clone(), Arc::new(seen));
        cluster.namespace = None;
        let report =
            unstick_rules::evaluate(&Snapshot { cluster, management: seen.clone(), workload: seen }, &site.context);
        let blind = report.blind_spots.into_iter().filter(|spot| spot.rules == ["site"]).map(|spot| spot.reason);
        report.findings.into_iter().map(|finding| finding.summary).chain(blind).collect::<String>()
    };
    let kept = site.registry.for_snapshot(&kind, "example.org/v1", &widget).unwrap();
    assert!(!kept.to_string().contains("hunter2"));
    assert_eq!(judge(&kept, "object.spec.mode == 'fast'"), "w");
    assert!(judge(&kept, "object.spec.?phrase.orValue('') == 'hunter2'").contains("masked"));
    let outline = unstick_rules::for_snapshot(&kind, "example.org/v1", &widget).unwrap();
    assert!(judge(&outline, "has(object.spec.mode)").contains("Take it with --rules"));
}

#[test]
fn permissions_and_requests_follow_from_the_rule() {
    let subjects = "{side: workload, apiGroup: networking.k8s.io, kind: NetworkPolicy, namespace: web}";
    let mut site = site_with(&rule(subjects, "true", &["fix: {title: Mend, patch: '{}'}"]));
    let verbs = |with_fixes| {
        let all = site.registry.permissions(Side::Workload, with_fixes);
        let own = all.into_iter().find(|permission| permission.resource == "networkpolicies").unwrap();
        (own.namespace.unwrap(), own.verbs.join(" "))
    };
    assert_eq!([verbs(false), verbs(true)], ["list", "get list patch"].map(|it| ("web".to_owned(), it.to_owned())));
    let list = Fetch::List(Listing::within(GroupKind::new("networking.k8s.io", "NetworkPolicy"), "web"));
    assert!(site.collect(false).1[1].contains(&list));
    site.context.settings.0.insert("site".to_owned(), RuleSettings { enabled: Some(false), ..RuleSettings::default() });
    assert!(!site.collect(false).1[1].contains(&list));
    assert!(!site.registry.kinds_read_whole().contains(&Kind::Cluster.open()));
}

#[test]
fn manifests_are_checked_as_far_as_they_can_be() {
    let pool = |replicas: u32| {
        json!({ "apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "MachineDeployment", "metadata": { "name": "web" },
                "spec": { "replicas": replicas } })
    };
    let lint = |when: &str| {
        let linted = registry(&rule(POOLS, when, &[])).lint(&[pool(3), pool(1)], jiff::Timestamp::UNIX_EPOCH);
        linted.into_iter().map(|it| (it.index, it.outcome.is_ok())).collect::<Vec<_>>()
    };
    assert_eq!(lint(SMALL), [(1, true)]);
    assert_eq!(lint("!has(object.status)"), [(0, false), (1, false)]);
    assert_eq!(lint("!has(cluster.spec)"), [(0, false), (1, false)]);
}
