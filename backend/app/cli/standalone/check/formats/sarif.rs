//! The report as SARIF 2.1.0: findings are results, and blind spots are the run's notifications.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use unstick_rules::{BlindSpot, Finding, Registry, Severity};

use crate::cli::standalone::check::location::Location;
use crate::cli::standalone::check::report::{Checked, Report};

pub fn render(report: &Report) -> Value {
    // GitHub ignores `suppressions`, and would open an alert for a silenced finding.
    let findings = || {
        let all = report.clusters.iter().flat_map(|checked| checked.findings.iter().map(move |it| (checked, it)));
        all.filter(|(_, finding)| finding.silenced_by.is_none())
    };
    let ids: BTreeSet<&str> = findings().map(|(_, finding)| finding.rule.as_str()).collect();
    let rules: Vec<Value> = ids.into_iter().map(|id| rule(&report.registry, id)).collect();
    let not_checked = report.clusters.iter().flat_map(|checked| &checked.not_checked);
    let blind_spots = report.blind_spots().map(|spot| notification("warning", spot));
    let notifications = blind_spots.chain(not_checked.map(|spot| notification("note", spot)));
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "Unstick", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
            "invocations": [{
                "executionSuccessful": true,
                "exitCode": report.exit_code(),
                "toolExecutionNotifications": notifications.collect::<Value>(),
            }],
            "results": findings().map(|(checked, finding)| result(checked, finding)).collect::<Value>(),
        }],
    })
}

fn rule(registry: &Registry, id: &str) -> Value {
    match registry.find(id) {
        Some(rule) => json!({
            "id": id,
            "shortDescription": { "text": rule.title() },
            "fullDescription": { "text": rule.title() },
            "help": { "text": rule.title(), "markdown": rule.markdown() },
            "defaultConfiguration": { "level": level(rule.severity()) },
        }),
        None => {
            json!({ "id": id, "shortDescription": { "text": id }, "fullDescription": { "text": id }, "help": { "text": id } })
        }
    }
}

fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::Critical => "error",
        Severity::Warning => "warning",
        Severity::Info => "note",
    }
}

/// In a SARIF message, brackets make a link and braces a placeholder.
fn message(text: &str) -> Value {
    let text = text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
    json!({ "text": text.replace('{', "{{").replace('}', "}}") })
}

fn result(checked: &Checked, finding: &Finding) -> Value {
    let Finding { rule, cluster, subject, .. } = finding;
    let parts = [
        checked.context.as_ref(),
        cluster.namespace.as_ref(),
        Some(&cluster.name),
        Some(&subject.kind),
        subject.namespace.as_ref(),
        Some(&subject.name),
    ];
    let path: Vec<String> = parts
        .into_iter()
        .flatten()
        .map(|part| url::form_urlencoded::byte_serialize(part.as_bytes()).collect())
        .collect();
    let path = path.join("/");
    let locations = checked.locations_of(finding);
    let file =
        locations.first().filter(|_| checked.is_of_manifests).map(|location| format!("/{}", uri(&location.file)));
    let fingerprint = format!("{rule}/{path}{}", file.unwrap_or_default());
    // Code scanning services drop a result that names no file and region, so a live object gets a made-up one.
    let made_up = || {
        json!({
            "artifactLocation": { "uri": format!("clusters/{path}") },
            "region": { "startLine": 1, "startColumn": 1, "endLine": 1, "endColumn": 1 },
        })
    };
    let related =
        (1..).zip(locations.iter().skip(1)).map(|(id, it)| json!({ "id": id, "physicalLocation": physical(it) }));
    json!({
        "ruleId": rule,
        "level": level(finding.severity),
        "message": message(&format!("{}: {}", checked.title(), finding.summary)),
        "locations": [{
            "physicalLocation": locations.first().map_or_else(made_up, physical),
            "logicalLocations": [{ "name": subject.name, "fullyQualifiedName": path, "kind": "resource" }],
        }],
        "relatedLocations": related.collect::<Value>(),
        "partialFingerprints": {
            "finding/v1": fingerprint,
            // The only one that GitHub reads.
            "primaryLocationLineHash": format!("{:.16}:1", hex::encode(Sha256::digest(&fingerprint))),
        },
        "properties": {
            "cluster": cluster,
            "evidence": finding.evidence,
            "fix": finding.fix.as_ref().map(|fix| json!({ "title": fix.title, "impact": fix.impact })),
            "advice": finding.advice,
            "causedBy": finding.caused_by,
        },
    })
}

fn physical(location: &Location) -> Value {
    json!({ "artifactLocation": { "uri": uri(&location.file) }, "region": { "startLine": location.line } })
}

/// Relative to the working folder where it lies below that, since services look for it in the repository.
fn uri(file: &str) -> String {
    let below = std::env::current_dir().ok().and_then(|here| Path::new(file).strip_prefix(here).ok());
    let file = below.unwrap_or(Path::new(file));
    let encoded =
        |part: &std::ffi::OsStr| url::form_urlencoded::byte_serialize(part.as_encoded_bytes()).collect::<String>();
    let relative = || file.iter().map(encoded).collect::<Vec<_>>().join("/").replace('+', "%20");
    url::Url::from_file_path(file).map_or_else(|()| relative(), String::from)
}

fn notification(level: &str, spot: &BlindSpot) -> Value {
    json!({
        "level": level,
        "message": message(&format!("{} could not be fully checked: {}", spot.cluster, spot.reason)),
        "properties": { "cluster": spot.cluster, "rules": spot.rules },
    })
}
