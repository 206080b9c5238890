use serde_json::{Value, json};

use crate::support::{Desk, LOG, assert_says};

fn with_blind_spot() -> Desk {
    let desk = Desk::with_site();
    std::fs::remove_file(desk.path(LOG)).unwrap();
    desk
}

#[test]
fn the_table_and_markdown_tell_all_that_the_json_does() {
    let desk = with_blind_spot();
    let report = desk.run("check --from site -o json").json();
    let (finding, fix) = (&report["findings"][0], &report["findings"][0]["fix"]);
    let texts = [
        &finding["summary"],
        &finding["evidence"][0]["source"],
        &finding["evidence"][0]["value"],
        &fix["title"],
        &fix["steps"][0]["description"],
        &fix["impact"],
        &report["blindSpots"][0]["reason"],
    ];
    let texts = texts.map(|text| text.as_str().unwrap());
    let table = desk.run("check --from site").exits(1).stdout;
    assert_says(&table, &texts);
    assert_says(&table, &["CRITICAL legacy-worker-count on Cluster retail/shop", "1 finding (1 critical)"]);
    let markdown = desk.run("check --from site -o markdown").exits(1).stdout;
    assert_says(markdown.replace('\\', ""), &texts);
    assert_says(&markdown, &["## retail/shop", "### legacy-worker-count (critical) on Cluster retail/shop"]);
}

#[test]
fn junit_has_a_failure_for_a_finding_and_an_error_for_a_blind_spot() {
    let xml = with_blind_spot().run("check --from site -o junit").exits(1).stdout;
    assert_says(
        &xml,
        &[
            r#"<testsuites name="unstick" tests="3" skipped="0" failures="1" errors="1">"#,
            r#"<testcase name="legacy-worker-count on Cluster retail/shop" classname="retail/shop"> <failure message=""#,
            r#"name="blind spot 1" classname="retail/shop"> <error message=""#,
        ],
    );
}

#[test]
fn sarif_has_a_result_for_a_finding_and_a_notification_for_a_blind_spot() {
    let sarif = with_blind_spot().run("check --from site -o sarif").exits(1).json();
    let (run, rule) = (&sarif["runs"][0], json!("legacy-worker-count"));
    let [result] = &run["results"].as_array().unwrap()[..] else { panic!("{run}") };
    assert_eq!((&result["ruleId"], &run["tool"]["driver"]["rules"][0]["id"]), (&rule, &rule));
    assert_eq!((&sarif["version"], &result["level"]), (&json!("2.1.0"), &json!("error")));
    assert_eq!(
        run["invocations"][0]["toolExecutionNotifications"][0]["properties"]["rules"],
        json!(["nodeconfig-stall"])
    );
}

#[test]
fn a_clusters_text_stays_text() {
    const NAME: &str = "<b>[x](y)&\"\u{1b}[2J\u{9b}\u{202e}\r\nz";
    let desk = Desk::with_site();
    desk.replace(
        "site/management.yaml",
        "name: shop",
        &format!("name: {}", Value::from(NAME).to_string().replace('\u{9b}', "\\u009b")),
    );
    let output = |format: &str| desk.run(&format!("check --from site/management.yaml -o {format}")).exits(1);
    assert_eq!(output("json").json()["findings"][0]["cluster"]["name"], NAME);
    for (format, shown) in
        [("table", "<b>[x](y)&\"\\u{1b}"), ("markdown", r"\<b\>\[x\](y)\&"), ("junit", "&lt;b&gt;[x](y)&amp;&quot;")]
    {
        let text = output(format).stdout;
        assert_says(&text, &[shown]);
        assert!(!text.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\r']), "{text:?}");
        assert!(format == "table" || !text.contains(" <b>"), "{text}");
    }
    desk.write("odd/\u{1b}[2J.yaml", "a: b: c");
    desk.run("check --from odd").refuses(&["odd/\\u{1b}[2J.yaml"]);
}

#[test]
fn sarif_has_what_github_demands_and_no_silenced_finding() {
    let desk = Desk::with_site();
    let run = desk.run("check --from site -o sarif").exits(1).json()["runs"][0].take();
    let fingerprints =
        [0, 1].map(|index| run["results"][index]["partialFingerprints"]["primaryLocationLineHash"].clone());
    assert!(fingerprints[0].is_string() && fingerprints[1].is_string() && fingerprints[0] != fingerprints[1], "{run}");
    let places = [0, 1].map(|index| &run["results"][index]["locations"][0]["physicalLocation"]);
    let files = places.map(|place| place["artifactLocation"]["uri"].as_str().unwrap());
    assert_eq!(files, ["site/management.yaml", "site/workloads/retail/shop/objects.yaml"]);
    let line = usize::try_from(places[0]["region"]["startLine"].as_u64().unwrap()).unwrap();
    assert_eq!(desk.read(files[0]).lines().nth(line).map(str::trim), Some("kind: Cluster"));
    assert!(run["tool"]["driver"]["rules"][0]["fullDescription"]["text"].is_string());

    desk.replace(
        "site/management.yaml",
        "    name: shop\n",
        "    name: shop\n    annotations: {unstick.io/silence: '*'}\n",
    );
    assert_eq!(desk.run("check --from site -o sarif").exits(0).json()["runs"][0]["results"], json!([]));
}
