//! The report for programs.

use jiff::Timestamp;
use serde::Serialize;
use unstick_rules::{BlindSpot, ClusterRef, Finding, Preflight, SwitchedOff, TracedFinding, Underway, UpgradeStatus};

use crate::cli::standalone::check::location::Location;
use crate::cli::standalone::check::report::{Checked, Report};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Document<'a> {
    time: Timestamp,
    findings: Vec<InContext<'a, Located<'a>>>,
    underway: Vec<InContext<'a, &'a Underway>>,
    switched_off: Vec<InContext<'a, &'a SwitchedOff>>,
    blind_spots: Vec<InContext<'a, &'a BlindSpot>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    not_checked: Vec<InContext<'a, &'a BlindSpot>>,
    clusters: Vec<InContext<'a, Cluster<'a>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    preflight: Vec<InContext<'a, Verdict<'a>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    upgrade: Vec<InContext<'a, Upgrade<'a>>>,
}

/// In a check of several contexts, each entry names its own.
#[derive(Serialize)]
struct InContext<'a, T> {
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<&'a str>,
    #[serde(flatten)]
    entry: T,
}

fn entries<'a, I: IntoIterator>(report: &'a Report, of: impl Fn(&'a Checked) -> I) -> Vec<InContext<'a, I::Item>> {
    let in_context = |checked: &'a Checked| {
        of(checked).into_iter().map(move |entry| InContext { context: checked.context.as_deref(), entry })
    };
    report.clusters.iter().flat_map(in_context).collect()
}

/// A finding, with its places in the files where those are known.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Located<'a> {
    #[serde(flatten)]
    finding: &'a TracedFinding,
    #[serde(skip_serializing_if = "Option::is_none")]
    location: Option<&'a Location>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    related_locations: &'a [Location],
}

fn located<'a>(checked: &'a Checked, finding: &'a TracedFinding) -> Located<'a> {
    let all = checked.locations_of(finding);
    Located { finding, location: all.first(), related_locations: all.get(1..).unwrap_or_default() }
}

/// A `Preflight` whose reasons are the report's own findings, trails included.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Verdict<'a> {
    cluster: &'a ClusterRef,
    verdict: unstick_rules::Verdict,
    reasons: Vec<TracedFinding>,
    blind_spots: &'a [BlindSpot],
}

fn verdict(checked: &Checked) -> Option<Verdict<'_>> {
    let Preflight { cluster, verdict, reasons, blind_spots } = checked.preflight.as_ref()?;
    let traced = |reason: &Finding| {
        let known = checked.findings.iter().find(|finding| finding.key() == reason.key());
        TracedFinding { finding: reason.clone(), trail: known.map(|known| known.trail.clone()).unwrap_or_default() }
    };
    Some(Verdict { cluster, verdict: *verdict, reasons: reasons.iter().map(traced).collect(), blind_spots })
}

#[derive(Serialize)]
struct Upgrade<'a> {
    cluster: &'a ClusterRef,
    #[serde(flatten)]
    status: &'a UpgradeStatus,
}

#[derive(Serialize)]
struct Cluster<'a> {
    cluster: &'a ClusterRef,
    headline: &'a str,
}

pub fn render(report: &Report) -> serde_json::Result<String> {
    serde_json::to_string_pretty(&Document {
        time: report.time,
        findings: entries(report, |checked| checked.findings.iter().map(move |finding| located(checked, finding))),
        underway: entries(report, |checked| &checked.underway),
        switched_off: entries(report, |checked| &checked.switched_off),
        blind_spots: entries(report, |checked| &checked.blind_spots),
        not_checked: entries(report, |checked| &checked.not_checked),
        clusters: entries(report, |checked| [Cluster { cluster: &checked.cluster, headline: &checked.headline }]),
        preflight: entries(report, verdict),
        upgrade: entries(report, |checked| {
            checked.upgrade.as_ref().map(|status| Upgrade { cluster: &checked.cluster, status })
        }),
    })
}
