//! `check --from`: exit codes, filters and settings.

use serde_json::json;

use crate::support::{Desk, LOG, assert_says, utf16};

const COUNT: &str = "legacy-worker-count";
const STALL: &str = "nodeconfig-stall";

#[test]
fn the_json_has_findings_and_blind_spots_as_promised() {
    let desk = Desk::with_site();
    std::fs::remove_file(desk.path(LOG)).unwrap();
    let run = desk.run("check --from site -o json").exits(1);
    let report = run.json();
    let (finding, spot) = (&report["findings"][0], &report["blindSpots"][0]);
    let shop = json!({ "namespace": "retail", "name": "shop" });
    assert_eq!(
        (&finding["rule"], &finding["severity"], &finding["cluster"]),
        (&json!(COUNT), &json!("critical"), &shop)
    );
    assert_eq!(finding["subject"], json!({ "kind": "Cluster", "namespace": "retail", "name": "shop" }));
    assert!(finding["summary"].is_string() && finding["evidence"][0].is_object());
    assert!(finding["fix"]["steps"][0].is_object() && finding["fix"]["impact"].is_string());
    assert_eq!((&spot["cluster"], &spot["rules"]), (&shop, &json!([STALL])));
    assert_says(spot["reason"].as_str().unwrap(), &["kubectl logs"]);
    assert!(!run.stdout.contains("planted-vcenter-password"));
}

#[test]
fn healthy_blind_and_unreadable_have_their_own_exit_codes() {
    let desk = Desk::with_healthy_site();
    assert_says(desk.run("check --from site").exits(0).stdout, &["no findings."]);
    assert_says(desk.run("check --from site/management.yaml").exits(3).stdout, &["NOT CHECKED", "could not be fully"]);
    desk.run("check --from nowhere").refuses(&["nowhere"]);
    desk.run("check --from site --context other").refuses(&["cannot be used with"]);

    desk.write("site/broken.yaml", "kind: Cluster\nspec: [\n  a: b: c\n");
    for filter in ["", "--cluster shop", "--namespace retail", "--fail-on critical"] {
        assert_says(desk.run(&format!("check --from site {filter}")).exits(3).stdout, &["site/broken.yaml: line 3"]);
    }
}

#[test]
fn the_clock_is_the_dumps_unless_it_is_given() {
    let desk = Desk::with_site();
    let run = desk.run("check --from site -o json");
    assert_eq!(
        (run.json()["time"].as_str(), run.causes()),
        (Some("2026-05-18T09:22:30Z"), vec![COUNT.into(), STALL.into()])
    );
    assert_eq!(desk.run("check --from site -o json --now 2026-05-19T12:00:00+02:00").causes(), [COUNT]);
    desk.run("check --from site --now yesterday").refuses(&["--now"]);
}

#[test]
fn standard_input_and_archives_are_read() {
    let desk = Desk::with_site();
    assert_eq!(desk.shell("$0 check --from - -o json < site/management.yaml").exits(1).causes(), [COUNT]);
    let expected = desk.run("check --from site").stdout;
    assert_eq!(desk.shell("tar czf a.tar.gz site && $0 check --from a.tar.gz").exits(1).stdout, expected);
    assert_eq!(desk.shell("$0 check --from site/*").exits(1).stdout, expected);
}

#[test]
fn a_filter_narrows_and_one_that_matches_nothing_is_an_error() {
    let desk = Desk::with_site();
    desk.write("site/other.yaml", desk.read("site/management.yaml").replace("retail", "outlet"));
    let check = |flags: &str| desk.run(&format!("check --from site -o json {flags}"));
    assert_eq!(check("--cluster shop").causes(), [COUNT, COUNT, STALL]);
    assert_eq!(check("--cluster retail/shop").causes(), [COUNT, STALL]);
    assert_eq!(check("--namespace outlet").causes(), [COUNT]);
    assert_eq!(check("--rule nodeconfig-stall").causes(), [STALL]);
    assert_eq!(check("-n outlet --rule legacy-worker-count").json()["blindSpots"], json!([]));
    check("--cluster shop,shpo").refuses(&["--cluster shpo matches no cluster"]);
    check("--namespace retial").refuses(&["--namespace retial"]);
    check("--namespace outlet --cluster retail/shop").refuses(&["matches no cluster"]);
    check("--rule stall").refuses(&["no rule \"stall\""]);
}

#[test]
fn settings_apply_to_the_fleet_and_to_one_cluster() {
    let desk = Desk::with_site();
    let settings = "rules:\n  legacy-worker-count: {enabled: false}\n  nodeconfig-stall: {enabled: false}\nclusters:\n";
    let own = "  retail/shop:\n    legacy-worker-count: {enabled: true, severity: warning}\n";
    let check = |content: &[u8], flags: &str| {
        desk.write("settings.yaml", content);
        desk.run(&format!("check --from site -o json --settings settings.yaml {flags}"))
    };
    assert!(!check(settings.as_bytes(), "").causes().iter().any(|rule| rule == COUNT || rule == STALL));
    let text = format!("{settings}{own}");
    for content in [text.clone().into_bytes(), utf16(&text)] {
        let run = check(&content, "--rule legacy-worker-count --fail-on warning").exits(1);
        assert_eq!(run.json()["findings"][0]["severity"], "warning");
    }
    assert_eq!(check(text.as_bytes(), "--rule legacy-worker-count --fail-on critical").exits(0).causes(), [COUNT]);
    assert!(check(text.as_bytes(), "").causes().contains(&COUNT.to_owned()));
    assert_says(check(text.replace("retail/shop", "shop").as_bytes(), "").stderr, &["warning", "shop"]);

    for (content, says) in [
        ("rules: {worker-count: {}}", "no rule \"worker-count\""),
        ("rule: {}", "unknown field `rule`"),
        ("rules: {nodeconfig-stall: {severity: high}}", "`high`"),
        ("rules:\n\ta", "line 2"),
        ("- a", "one map"),
    ] {
        check(content.as_bytes(), "").refuses(&["settings.yaml", says]);
    }
}

#[test]
fn a_silenced_finding_is_shown_and_does_not_fail() {
    let desk = Desk::with_site();
    let annotated = "    name: shop\n    annotations: {unstick.io/silence: '*'}\n";
    desk.replace("site/management.yaml", "    name: shop\n", annotated);
    assert_says(desk.run("check --from site").exits(0).stdout, &["SILENCED legacy-worker-count", "(2 silenced)"]);
}

#[test]
fn a_target_class_shows_what_it_would_refuse() {
    let desk = Desk::with_healthy_site();
    desk.write("same.yaml", utf16(&desk.read("site/management.yaml")));
    desk.write("next.yaml", desk.read("site/management.yaml").replace("cpus:\n", "cores:\n"));
    let verdict = |class: &str, code| {
        let report = desk.run(&format!("check --from site -o json --target-class {class}")).exits(code).json();
        assert_eq!(report["preflight"][0]["reasons"], report["findings"]);
        assert!(code == 0 || report["clusters"][0]["headline"] == report["findings"][0]["summary"]);
        report["preflight"][0]["verdict"].clone()
    };
    assert_eq!(verdict("same.yaml", 0), "go");
    assert_eq!(verdict("next.yaml", 1), "noGo");
    assert_says(desk.run("check --from site --target-class next.yaml").stdout, &["Upgrade: no-go", "cpus"]);
    desk.run("check --from site --target-class missing.yaml").refuses(&["missing.yaml"]);
    desk.run("check --from site --upgrade-to latest").refuses(&["not a Kubernetes version"]);
    desk.run("check --from site --upgrade-to=").refuses(&["not a Kubernetes version"]);
}

#[test]
fn a_filter_on_rules_hides_no_fault_from_a_verdict() {
    let run = Desk::with_site().run("check --from site --upgrade-to v1.29.6 --rule cluster-left-paused -o json");
    let report = run.exits(1).json();
    let reasons = report["preflight"][0]["reasons"].as_array().unwrap();
    assert_eq!(report["preflight"][0]["verdict"], "noGo");
    assert!(reasons.iter().any(|reason| reason["rule"] == "nodeconfig-stall"), "{report}");
}
