//! Rules that users write in YAML and CEL.

mod engine;
mod fixes;
mod language;
mod loading;

use unstick_rules::{Pack, Registry};

use crate::site::{Api, Site};

const POOLS: &str = "{apiGroup: cluster.x-k8s.io, kind: MachineDeployment}";

/// The rule `site`. Its `when` is on line 8, and `more` has further lines of its spec.
fn rule(subjects: &str, when: &str, more: &[&str]) -> String {
    let summary =
        if more.iter().any(|line| line.starts_with("summary")) { "" } else { "  summary: object.metadata.name\n" };
    let more: String = more.iter().map(|line| format!("  {line}\n")).collect();
    format!(
        "apiVersion: unstick.io/v1\nkind: Rule\nmetadata: {{name: site}}\nspec:\n  title: A fault\n  severity: warning\n  \
         match: {subjects}\n  when: {}\n{summary}{more}",
        serde_json::json!(when)
    )
}

#[track_caller]
fn registry(text: &str) -> Registry {
    Registry::of([&Pack::compile("site.yaml", text).unwrap()]).unwrap()
}

#[track_caller]
fn site_with(text: &str) -> Site {
    let mut site = Site::healthy(Api::V1beta2);
    site.registry = registry(text);
    site
}
