//! What every format for people says, before it is laid out.

use unstick_rules::{BlindSpot, Severity, TracedFinding, Underway, Verdict, catalog};

use crate::cli::standalone::check::report::{Checked, Report};
use crate::cli::standalone::terminal::count;
use crate::domain::upgrade_table::{Row, row, urgency, verdict};

/// Beyond this many, clusters with nothing to report are only counted.
const MAX_CLEAN_LISTED: usize = 20;

/// The clusters that a person is shown one by one.
pub fn listed(report: &Report) -> impl Iterator<Item = &Checked> {
    let few = report.clusters.iter().filter(|checked| checked.is_clean()).count() <= MAX_CLEAN_LISTED;
    let is_notable = |checked: &Checked| !checked.is_clean() || checked.verdict().is_some_and(|it| it != Verdict::Go);
    report.clusters.iter().filter(move |checked| few || is_notable(checked))
}

/// Left out where what follows says the same.
pub fn headline(checked: &Checked) -> Option<&str> {
    let is_repeated = checked.causes().next().is_some_and(|first| first.summary == checked.headline)
        || checked.underway.first().is_some_and(|first| checked.headline.ends_with(&first.summary))
        || checked.switched_off.first().is_some_and(|first| checked.headline.ends_with(&first.summary));
    (!is_repeated).then_some(&checked.headline)
}

pub fn totals(report: &Report) -> String {
    let open = |severity| report.findings().filter(|it| it.severity == severity && it.silenced_by.is_none()).count();
    let by_severity = [Severity::Critical, Severity::Warning, Severity::Info].map(|it| (open(it), it.as_str()));
    let silenced = (report.findings().filter(|finding| finding.silenced_by.is_some()).count(), "silenced");
    let kinds = by_severity.into_iter().chain([silenced]).filter(|(number, _)| *number > 0);
    let kinds: Vec<String> = kinds.map(|(number, kind)| format!("{number} {kind}")).collect();
    let findings = match report.findings().count() {
        0 => "no findings".to_owned(),
        number => format!("{} ({})", count(number, "finding"), kinds.join(", ")),
    };
    let mut totals =
        format!("Checked {} as of {:.0}: {findings}", count(report.clusters.len(), "cluster"), report.time);
    match report.clusters.iter().filter(|checked| !checked.underway.is_empty()).count() {
        0 => {}
        moving => totals += &format!("; something is under way in {}", count(moving, "cluster")),
    }
    match report.clusters.iter().filter(|checked| !checked.blind_spots.is_empty()).count() {
        0 => totals.push('.'),
        blind => totals += &format!("; {} could not be fully checked.", count(blind, "cluster")),
    }
    if report.clusters.iter().any(|checked| checked.preflight.is_some()) {
        let with =
            |it| format!("{} {}", report.clusters.iter().filter(|c| c.verdict() == Some(it)).count(), verdict(it));
        totals += &format!("\nUpgrade: {}.", [Verdict::Go, Verdict::NoGo, Verdict::Unknown].map(with).join(", "));
    }
    totals
}

/// The rows of the table of `--upgrade-to`, in a campaign's order.
pub fn upgrade_rows(report: &Report) -> Vec<Row> {
    let upgrades = report.clusters.iter().filter_map(|checked| Some((checked.title(), checked.upgrade.as_ref()?)));
    let mut upgrades: Vec<_> = upgrades.collect();
    upgrades.sort_by_cached_key(|(title, status)| (urgency(status.stage), title.clone()));
    upgrades.iter().map(|(title, status)| row(title, status)).collect()
}

/// The verdict, with the rules that decided it.
pub fn upgrade(checked: &Checked) -> Option<String> {
    let preflight = checked.preflight.as_ref()?;
    let mut rules: Vec<&str> = preflight
        .reasons
        .iter()
        .filter(|reason| reason.caused_by.is_none())
        .map(|reason| reason.rule.as_str())
        .collect();
    rules.sort_unstable();
    rules.dedup();
    let see = if rules.is_empty() { String::new() } else { format!(" (see {})", rules.join(", ")) };
    Some(format!("{}{see}", verdict(preflight.verdict)))
}

/// What is no finding, and keeps the cluster from being called healthy: a label, a title and a text each.
pub fn notes(checked: &Checked) -> impl Iterator<Item = (&'static str, String, String)> {
    let timing = |one: &Underway| match (one.since, one.finding_at) {
        (Some(since), Some(at)) => format!(" Since {since:.0}; a finding at {at:.0} if nothing moves."),
        _ => String::new(),
    };
    let underway = checked
        .underway
        .iter()
        .map(move |it| ("Under way", it.subject.to_string(), format!("{}{}", it.summary, timing(it))));
    let not_checked = checked.not_checked.iter().map(|it| ("Not checked", blinded_rules(it), it.reason.clone()));
    let off = checked.switched_off.iter();
    underway
        .chain(not_checked)
        .chain(off.map(|it| ("Switched off", format!("{} would report {}", it.rule, it.subject), it.summary.clone())))
}

pub fn blinded_rules(spot: &BlindSpot) -> String {
    match spot.rules.len() {
        0..=4 => spot.rules.join(", "),
        _ if catalog().iter().all(|rule| spot.rules.iter().any(|id| id == rule.id)) => "every rule".to_owned(),
        many => count(many, "rule"),
    }
}

/// A finding below its summary: each part is a label, a sentence, and items that belong to it.
pub struct Part {
    pub label: &'static str,
    pub text: String,
    pub items: Items,
}

pub enum Items {
    Points(Vec<String>),
    Steps(Vec<String>),
    Commands(Vec<String>),
}

pub fn parts(finding: &TracedFinding, checked: &Checked) -> Vec<Part> {
    let mut parts = Vec::new();
    let mut add = |label, text: &str, items| parts.push(Part { label, text: text.to_owned(), items });
    let none = || Items::Points(Vec::new());
    let places: Vec<String> = checked.locations_of(finding).iter().map(ToString::to_string).collect();
    if !places.is_empty() {
        add("In", &places.join(", "), none());
    }
    if let Some(object) = &finding.silenced_by {
        add("Silenced", &format!("by an annotation on {object}"), none());
    }
    if finding.trail.len() > 1 {
        let steps = finding.trail.iter().map(|step| format!("{}: {}", step.object, step.says));
        add("Trail", "", Items::Steps(steps.collect()));
    }
    if !finding.evidence.is_empty() {
        add(
            "Evidence",
            "",
            Items::Points(finding.evidence.iter().map(|it| format!("{}: {}", it.source, it.value)).collect()),
        );
    }
    let symptoms: Vec<String> = checked.symptoms_of(finding).map(symptom).collect();
    if !symptoms.is_empty() {
        add("Explains", "", Items::Points(symptoms));
    }
    if let Some(first) = &finding.goes_after {
        add("First", &format!("fix {} on {}", first.rule, first.subject), none());
    }
    if let Some(fix) = &finding.fix {
        add("Fix", &fix.title, Items::Steps(fix.steps.iter().map(|step| step.description.clone()).collect()));
        add("Impact", &fix.impact, none());
        add("Way back", &fix.way_back.note, none());
        if let Some(warning) = fix.gitops_warning() {
            add("GitOps", &warning, none());
        }
    }
    if let Some(advice) = &finding.advice {
        add("Advice", &advice.text, Items::Commands(advice.commands.clone()));
    }
    parts
}

pub fn symptom(finding: &TracedFinding) -> String {
    format!("{} ({}) on {}: {}", finding.rule, finding.severity, finding.subject, finding.summary)
}
