//! Runs the rules on one cluster, and puts what they found in order.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use unstick_graph::Listing;

use crate::check::{Check, Fault};
use crate::data::Data;
use crate::folding::{Found, explains, merge_with_walk};
use crate::grace::{Age, age};
use crate::rule::{CATCH_ALL, Case, Scope};
use crate::rules::user;
use crate::text::{count, list, sentence};
use crate::view::View;
use crate::walk::{self, Cause};
use crate::{
    BlindSpot, Choice, ClusterRef, ClusterReport, Context, Diagnosis, Finding, FindingKey, Kind, Rule, RuleInfo,
    Snapshot, Subject, SwitchedOff, TracedFinding, Underway, catalog, overview, trail,
};

/// [`diagnose`], without the trails and what is under way.
pub fn evaluate(snapshot: &Snapshot, context: &Context) -> ClusterReport {
    diagnose(snapshot, context).into()
}

pub fn diagnose(snapshot: &Snapshot, context: &Context) -> Diagnosis {
    let view = View::of(snapshot);
    let mut diagnosis = Diagnosis {
        cluster: snapshot.cluster.clone(),
        headline: String::new(),
        findings: Vec::new(),
        underway: Vec::new(),
        switched_off: Vec::new(),
        blind_spots: Vec::new(),
        checked: BTreeSet::new(),
        undecided: BTreeSet::new(),
        marks: BTreeSet::new(),
        overview: overview::of(&view),
    };
    let enabled = || view.management.registry().rules().filter(|rule| context.settings.is_enabled(rule.id()));
    let causes = &walk::causes(&view);
    let mut gaps = Gaps::default();
    let mut all: Vec<Found> = Vec::new();
    let mut unjudged = 0;

    if view.is_managed() && view.cluster.is_none() {
        let Some(reason) = why_cluster_is_unseen(&view) else {
            diagnosis.checked = enabled().map(|rule| rule.id().to_owned()).collect();
            "This Cluster no longer exists.".clone_into(&mut diagnosis.headline);
            return diagnosis;
        };
        enabled().for_each(|rule| gaps.add(reason.clone(), rule.id()));
    } else {
        let applies =
            |rule: &&RuleInfo| if view.is_confined() { rule.id == CATCH_ALL } else { rule.applies(view.is_managed()) };
        let run =
            |rule| (Rule::BuiltIn(rule), RuleInfo::run_in(rule, Check { causes, ..Check::new(&view, context.now) }));
        let of_users = user::check_all(&view, context.now).into_iter().map(|(rule, check)| (Rule::User(rule), check));
        for (rule, check) in catalog().iter().filter(applies).map(run).chain(of_users) {
            if !context.settings.is_enabled(rule.id()) {
                unjudged += usize::from(!check.gaps.is_empty());
                diagnosis.switched_off.extend(would_report(&view, context, rule, check.faults));
                continue;
            }
            if check.gaps.is_empty() {
                diagnosis.checked.insert(rule.id().to_owned());
            }
            check.gaps.into_iter().for_each(|reason| gaps.add(reason, rule.id()));
            diagnosis.undecided.extend(check.undecided.into_iter().map(|subject| rule.key(subject)));
            all.extend(check.faults.into_iter().map(|fault| Found { rule, fault }));
        }
    }
    for reason in why_clusters_are_unseen(&view) {
        let of_cluster_api =
            |rule: &Rule| matches!(rule, Rule::BuiltIn(it) if it.scope == Scope::ClusterApi || it.id == CATCH_ALL);
        enabled().filter(of_cluster_api).for_each(|rule| gaps.add(reason.clone(), rule.id()));
        diagnosis.checked.remove(CATCH_ALL);
    }

    merge_with_walk(&mut all, causes);
    let ripe = sort_out_the_young(&view, context, all, causes, &mut diagnosis);
    for Found { rule, fault } in &ripe {
        diagnosis.undecided.remove(&rule.key(fault.subject.clone()));
        fault.gaps.iter().for_each(|reason| gaps.add(reason.clone(), rule.id()));
        diagnosis.checked.retain(|id| id != rule.id() || fault.gaps.is_empty());
    }
    diagnosis.findings = in_order(folded(&view, context, &ripe, causes));
    diagnosis.blind_spots = gaps.into_blind_spots(&snapshot.cluster);
    diagnosis.headline = headline(&view, &diagnosis, unjudged);
    diagnosis
}

/// For the cluster that was reached directly, which may be a management cluster.
fn why_clusters_are_unseen(view: &View) -> Vec<String> {
    let lists = view.management.fleet_wide(Listing::all(Kind::Cluster)).into_iter().filter(|_| !view.is_managed());
    lists.filter_map(|list| view.management.gap(&list.into(), || false)).collect()
}

/// `None` if it is gone.
pub(crate) fn why_cluster_is_unseen(view: &View) -> Option<String> {
    let not_dumped =
        view.management.is_unlabelled_dump().then(|| format!("Cluster {} is not in the dump.", view.reference));
    Data::Cluster.gaps(view).into_iter().next().or(not_dumped)
}

/// The rules that each reason makes blind.
#[derive(Default)]
pub(crate) struct Gaps(BTreeMap<String, BTreeSet<String>>);

impl Gaps {
    pub fn add(&mut self, reason: String, rule: &str) {
        self.0.entry(reason).or_default().insert(rule.to_owned());
    }

    pub fn into_blind_spots(self, cluster: &ClusterRef) -> Vec<BlindSpot> {
        let spot = |(reason, rules)| BlindSpot {
            cluster: cluster.clone(),
            reason,
            rules: Vec::from_iter::<BTreeSet<_>>(rules),
        };
        self.0.into_iter().map(spot).collect()
    }
}

/// Nothing is fetched for a rule that is switched off, so it judges what was fetched for the others.
fn would_report(view: &View, context: &Context, rule: Rule, mut faults: Vec<Fault>) -> Vec<SwitchedOff> {
    faults.retain_mut(|fault| matches!(age(rule, fault, context, &mut BTreeSet::new()), Age::Ripe));
    let entry = |Fault { subject, summary, .. }| SwitchedOff {
        cluster: view.reference.clone(),
        rule: rule.id().to_owned(),
        subject,
        summary,
    };
    faults.into_iter().map(entry).collect()
}

/// Returns the faults that have outlasted their grace period, and lists the others as under way.
fn sort_out_the_young<'a>(
    view: &View,
    context: &Context,
    all: Vec<Found<'a>>,
    causes: &[Cause],
    diagnosis: &mut Diagnosis,
) -> Vec<Found<'a>> {
    let (mut ripe, mut young) = (Vec::new(), Vec::new());
    for mut found in all {
        match age(found.rule, &mut found.fault, context, &mut diagnosis.marks) {
            Age::Ripe => ripe.push(found),
            Age::Young { since, ripe_at } => young.push((found, since, ripe_at)),
        }
    }
    for (found, since, finding_at) in &young {
        let Found { rule, fault } = found;
        diagnosis.undecided.insert(rule.key(fault.subject.clone()));
        let mut others =
            ripe.iter().chain(young.iter().map(|(other, ..)| other).filter(|other| !other.fault.is_general));
        if silenced_by(view, rule.id(), fault).is_none() && !others.any(|other| explains(other, found, causes)) {
            diagnosis.underway.push(Underway {
                cluster: view.reference.clone(),
                rule: rule.id().to_owned(),
                subject: fault.subject.clone(),
                summary: fault.meanwhile.clone().unwrap_or_else(|| fault.summary.clone()),
                since: *since,
                finding_at: *finding_at,
            });
        }
    }
    ripe
}

/// The findings, each with the first cause of the chain that explains it.
fn folded(view: &View, context: &Context, ripe: &[Found], causes: &[Cause]) -> Vec<TracedFinding> {
    let traced = |Found { rule, fault }: &Found| TracedFinding {
        finding: finding_of(view, context, *rule, fault),
        trail: fault
            .cause
            .and_then(|index| causes.get(index))
            .map_or_else(|| trail::to_subject(view, *rule, fault), |it| it.trail()),
    };
    let mut findings: Vec<TracedFinding> = ripe.iter().map(traced).collect();
    let mut roots: Vec<usize> = (0..ripe.len()).collect();
    for (index, symptom) in ripe.iter().enumerate() {
        let may_explain = |cause: &usize| roots[*cause] != index && findings[*cause].silenced_by.is_none();
        if let Some(cause) = (0..ripe.len()).filter(may_explain).find(|cause| explains(&ripe[*cause], symptom, causes))
        {
            let root = roots[cause];
            roots.iter_mut().filter(|own| **own == index).for_each(|own| *own = root);
        }
    }
    for (index, root) in roots.into_iter().enumerate().filter(|(index, root)| index != root) {
        findings[index].caused_by = Some(findings[root].key());
        // The walk does not know how grave its cause is, and a rule that sees a symptom does.
        if ripe[root].fault.is_general && context.settings.severity(ripe[root].rule.id()).is_none() {
            findings[root].severity = findings[root].severity.max(findings[index].severity);
        }
    }
    findings
}

pub(crate) fn finding(view: &View, context: &Context, rule: &RuleInfo, fault: &Fault) -> Finding {
    finding_of(view, context, Rule::BuiltIn(rule), fault)
}

fn finding_of(view: &View, context: &Context, rule: Rule, fault: &Fault) -> Finding {
    let id = rule.id();
    let severity = context.settings.severity(id).or(fault.severity).unwrap_or(rule.severity());
    let mut finding = Finding { silenced_by: silenced_by(view, id, fault), ..fault.advised(id, severity, view) };
    let built_in = if let Rule::BuiltIn(rule) = rule { rule.fix.as_ref() } else { None };
    let plan =
        built_in.map(|fix| (fix.plan)(&Case { view, context, finding: &finding.key(), choice: &Choice::default() }));
    let Some(plan) = plan.or_else(|| fault.plan.clone()) else { return finding };
    match plan {
        Ok(plan) => {
            finding.fix = Some(plan.redacted());
            finding.advice = None;
            finding.goes_after = built_in.and_then(|fix| (fix.goes_after)(view, &fault.subject));
            finding.keys.clone_from(&fault.keys);
        }
        Err(why_not) => {
            finding
                .advice
                .iter_mut()
                .for_each(|advice| advice.text = format!("{} {}", sentence(&why_not.to_string()), advice.text));
        }
    }
    finding
}

fn silenced_by(view: &View, rule: &str, fault: &Fault) -> Option<Subject> {
    let names_it = |entry: &str| entry == "*" || entry == rule;
    if fault.silences.iter().any(|entry| names_it(entry)) {
        return Some(fault.subject.clone());
    }
    view.cluster.filter(|cluster| cluster.meta.silences().any(names_it)).map(|cluster| cluster.subject())
}

/// The gravest first; a fix after the one that it waits for, and symptoms right after their cause.
fn in_order(mut waiting: Vec<TracedFinding>) -> Vec<TracedFinding> {
    fn place(key: &FindingKey, waiting: &mut Vec<TracedFinding>, placed: &mut Vec<TracedFinding>) {
        let Some(position) = waiting.iter().position(|finding| finding.key() == *key) else { return };
        let finding = waiting.remove(position);
        if let Some(first) = &finding.goes_after {
            place(first, waiting, placed);
        }
        placed.push(finding);
        placed.extend(waiting.extract_if(.., |symptom| symptom.caused_by.as_ref() == Some(key)));
    }
    waiting.sort_by_key(|one| (one.silenced_by.is_some(), one.caused_by.is_some(), Reverse(one.severity)));
    let mut placed = Vec::new();
    while let Some(next) = waiting.first().map(|first| first.key()) {
        place(&next, &mut waiting, &mut placed);
    }
    placed
}

/// `unjudged` is how many rules are switched off and lack the data to say what they would have found.
fn headline(view: &View, diagnosis: &Diagnosis, unjudged: usize) -> String {
    let Diagnosis { findings, blind_spots, .. } = diagnosis;
    if let Some(first) = findings.iter().find(|finding| finding.silenced_by.is_none()) {
        return first.summary.clone();
    }
    match (diagnosis.underway.first(), diagnosis.switched_off.first()) {
        (_, Some(off)) => format!("Rule {} is switched off, and would report: {}", off.rule, off.summary),
        (Some(underway), _) => format!("Under way: {}", underway.summary),
        _ if diagnosis.checked.is_empty() && !blind_spots.is_empty() => "This cluster could not be seen.".to_owned(),
        _ if !blind_spots.is_empty() => "No fault was found, but part of this cluster could not be seen.".to_owned(),
        _ if !findings.is_empty() => "Every finding of this cluster is silenced.".to_owned(),
        _ if view.is_confined() => format!("Only the Clusters in {} are checked.", list(view.management.namespaces())),
        _ if unjudged > 0 => format!("No fault was found, with {} switched off.", count(unjudged, "rule")),
        _ => "Nothing blocks this cluster.".to_owned(),
    }
}
