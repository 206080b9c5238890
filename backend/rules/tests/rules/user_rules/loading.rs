//! What is refused, and what is shipped.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use unstick_rules::{Pack, Registry, rule_schema};

use super::{POOLS, registry, rule};

fn shipped(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

#[test]
fn a_mistake_is_refused_with_its_line_and_cause() {
    let good = rule(POOLS, "true", &[]);
    let block = good.replace("when: \"true\"", "when: |\n    true &&\n    true &&\n    (1 +* 2)");
    let cases = [
        (rule(POOLS, "object.spec.replicas <", &[]), 8, "`when` does not compile"),
        (block, 11, "`when` does not compile"),
        (rule(POOLS, "objet.spec.replicas < 3", &[]), 8, "no variable `objet`"),
        (rule(POOLS, "object.kind.beginsWith('a')", &[]), 8, "no function `beginsWith`"),
        (rule(POOLS, "size(related.pods) > 0", &[]), 8, "no entry `pods`"),
        (rule(POOLS, "object.kind.matches('(')", &[]), 8, "pattern"),
        (rule(POOLS, "object.kind.matches('((a{100}){100}){100}')", &[]), 8, "pattern"),
        (rule(POOLS, "'yes'", &[]), 8, "true or false"),
        (rule(POOLS, &format!("{}true{}", "(".repeat(1500), ")".repeat(1500)), &[]), 8, "nested deeper than 32"),
        (rule(POOLS, &format!("{}1 > 0", "1+".repeat(1500)), &[]), 8, "nested deeper than 32"),
        (rule(POOLS, &"true || ".repeat(1000), &[]), 8, "longer than 4096"),
        (rule(POOLS, "true", &["grace: soon"]), 10, "grace"),
        (rule(POOLS, "true", &["sevrity: info"]), 10, "sevrity"),
        (rule(POOLS, "true", &["explains: [nothing]"]), 10, "nothing is no built-in rule"),
        (rule("{kind: Secret}", "true", &[]), 7, "no rule can read a Secret"),
        (rule("{kind: Innocent, resource: secrets}", "true", &[]), 7, "no rule can read a Secret"),
        (rule(POOLS, "true", &["related: {keys: {kind: Secret, via: namespace}}"]), 10, "no rule can read a Secret"),
        (rule("{kind: MachineDeployment}", "true", &[]), 7, "apiGroup \"cluster.x-k8s.io\""),
        (rule("{apiGroup: apps/v1, kind: Deployment}", "true", &[]), 7, "without a version"),
        (good.replace("name: site", "name: legacy-worker-count"), 3, "built-in"),
        (good.replace("name: site", "name: variables-refused"), 3, "built-in"),
        (good.replace("name: site", "name: My Rule"), 3, "lower-case"),
        (good.replace("unstick.io/v1", "unstick.io/v2"), 1, "unstick.io/v1"),
        (good.replace("warning", "grave"), 6, "grave"),
        (format!("{good}---\n{}", rule(POOLS, "1 +", &[]).replace("site", "second")), 18, "rule second"),
    ];
    for (text, line, cause) in cases {
        let error = Pack::compile("site.yaml", &text).expect_err(cause).to_string();
        assert!(error.starts_with(&format!("site.yaml, line {line}: ")) && error.contains(cause), "{cause}: {error}");
    }
    let twice = ["a.yaml", "b.yaml"].map(|name| Pack::compile(name, &good).unwrap());
    let error = Registry::of(&twice).unwrap_err().to_string();
    assert_eq!(error, "b.yaml, line 3: there is already a rule site, in a.yaml, line 3");
}

#[test]
fn the_shipped_schema_is_current_and_accepts_the_examples_which_pass_their_tests() {
    let (path, schema) = (shipped("docs/rule.schema.json"), format!("{:#}\n", rule_schema()));
    if std::env::var_os("UNSTICK_UPDATE_DOCS").is_some() {
        fs::write(&path, &schema).unwrap();
    }
    assert_eq!(fs::read_to_string(&path).unwrap(), schema, "run this test with UNSTICK_UPDATE_DOCS=1");

    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.add_resource("urn:rule", rule_schema()).unwrap();
    let index = compiler.compile("urn:rule", &mut schemas).unwrap();
    let files: Vec<_> = fs::read_dir(shipped("examples/rules")).unwrap().collect();
    assert_eq!(files.len(), 5);
    for file in files {
        let text = fs::read_to_string(file.unwrap().path()).unwrap();
        let mut document: Value = serde_saphyr::from_str(&text).unwrap();
        schemas.validate(&document, index).unwrap_or_else(|error| panic!("{error:#}"));
        document["spec"]["severity"] = "grave".into();
        assert!(schemas.validate(&document, index).is_err());

        let results: Vec<_> = registry(&text).user_rules().flat_map(|rule| rule.test()).collect();
        assert!(results.len() >= 2 && results.iter().all(|result| result.failure.is_none()), "{results:#?}");
    }
}

#[test]
fn an_example_that_does_not_hold_says_what_happened() {
    let more = [
        "fix: {title: Grow, patch: \"{'spec': {'replicas': 3}}\"}",
        "tests:",
        "- {name: a, object: {spec: {replicas: 1}}, expect: healthy}",
        "- {name: b, object: {spec: {}}, expect: healthy}",
        "- {name: c, object: {spec: {replicas: 1}}, expect: finding, summary: other}",
        "- {name: d, object: {spec: {replicas: 1}}, expect: finding, fixed: {spec: {replicas: 4}}}",
    ];
    let registry = registry(&rule(POOLS, "object.spec.replicas < 3", &more));
    let results = registry.user_rule("site").unwrap().test();
    let wanted = ["got a finding", "no field `replicas`", "summary is \"example\"", "\"replicas\":3"];
    assert_eq!(results.iter().map(|result| result.line).collect::<Vec<_>>(), [12, 13, 14, 15]);
    for (result, wanted) in results.iter().zip(wanted) {
        assert!(result.failure.as_ref().is_some_and(|failure| failure.contains(wanted)), "{result:?}");
    }
}
