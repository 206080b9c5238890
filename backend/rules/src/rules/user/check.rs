//! Asks each user's rule about each of its objects.

use jiff::Timestamp;
use unstick_graph::Object;

use super::objects::{NoAnswer, Objects};
use super::plan::{machine_of, plan};
use crate::check::{Check, Fault};
use crate::text::count;
use crate::user_rules::{MAX_COST_PER_CLUSTER, Meter, UserRule, with_room_on_stack};
use crate::view::{Snapshot, View};

/// For one rule in one cluster. Nobody reads more, and folding compares each with all others.
const MAX_FINDINGS: usize = 500;

/// What each user's rule of the view's registry finds.
pub(crate) fn check_all<'a>(view: &'a View<'a>, now: Timestamp) -> Vec<(&'a UserRule, Check<'a>)> {
    let rules: Vec<&UserRule> = view.management.registry().user_rules().collect();
    if rules.is_empty() || view.is_confined() {
        return Vec::new();
    }
    let outcomes: Vec<_> = with_objects(view, now, |objects| rules.iter().map(|rule| check(objects, rule)).collect());
    let with_rule = |(rule, (faults, gaps)): (_, (_, Vec<String>))| {
        (rule, Check { faults, gaps: gaps.into_iter().collect(), ..Check::new(view, now) })
    };
    rules.into_iter().zip(outcomes).map(with_rule).collect()
}

/// The ids of the users' rules that have an object to look at in this cluster.
pub fn rules_with_subjects(snapshot: &Snapshot) -> Vec<String> {
    let view = View::of(snapshot);
    let mut objects = Objects::new(&view, Timestamp::UNIX_EPOCH);
    let rules = view.management.registry().user_rules();
    rules.filter(|rule| objects.subjects(rule).is_ok_and(|all| !all.is_empty())).map(|rule| rule.id.clone()).collect()
}

/// Does work that evaluates expressions on one cluster's objects.
pub(super) fn with_objects<'a, T>(view: &'a View<'a>, now: Timestamp, work: impl FnOnce(&mut Objects<'a>) -> T) -> T {
    with_room_on_stack(|| work(&mut Objects::new(view, now)))
}

/// The faults, and the reasons of the blind spots.
fn check<'a>(objects: &mut Objects<'a>, rule: &'a UserRule) -> (Vec<Fault>, Vec<String>) {
    let subjects = match objects.subjects(rule) {
        Ok(subjects) => subjects,
        Err(reason) => return (Vec::new(), vec![reason]),
    };
    let (mut faults, mut gaps, mut failures, mut spent) = (Vec::new(), Vec::new(), Vec::new(), 0);
    for (position, object) in subjects.iter().enumerate() {
        if spent > MAX_COST_PER_CLUSTER || faults.len() == MAX_FINDINGS {
            let limit = match faults.len() {
                MAX_FINDINGS => format!("its limit of {MAX_FINDINGS} findings"),
                _ => format!("its cost limit of {MAX_COST_PER_CLUSTER}"),
            };
            let left = count(subjects.len() - position, "object");
            gaps.push(format!("Rule {} reached {limit} for one cluster, with {left} left.", rule.id));
            break;
        }
        let meter = Meter::default();
        let (fault, no_answer) = judge(objects, rule, object, &meter);
        faults.extend(fault);
        match no_answer {
            Some(NoAnswer::Unseen(reason)) => gaps.push(reason),
            Some(NoAnswer::Failed(reason)) => failures.push((object, reason)),
            None => {}
        }
        spent += meter.spent();
    }
    if let Some(((object, reason), others)) = failures.split_first() {
        let others = if others.is_empty() { String::new() } else { format!(" It failed on {} more.", others.len()) };
        gaps.push(format!("Rule {} failed on {}: {reason}.{others}", rule.id, object.subject()));
    }
    (faults, gaps)
}

/// It gives both where the fault is certain, and its description failed.
pub(super) fn judge<'a>(
    objects: &mut Objects<'a>,
    rule: &'a UserRule,
    object: &'a Object,
    meter: &Meter,
) -> (Option<Fault>, Option<NoAnswer>) {
    let variables = match objects.variables(rule, object, meter) {
        Ok(variables) => variables,
        Err(no_answer) => return (None, Some(no_answer)),
    };
    match rule.finds_fault(&variables, meter) {
        Ok(true) => {}
        Ok(false) => return (None, None),
        Err(failure) => return (None, Some(NoAnswer::Failed(failure.0))),
    }
    let (view, description) = (objects.view, rule.describe(&variables, meter));
    let mut fault = Fault {
        evidence: description.evidence,
        pool: view.pool(&object.subject()).map(|pool| pool.meta.name.clone()),
        plan: rule.fix.as_ref().map(|fix| plan(objects, (rule, fix), object, &variables, meter)),
        ..Fault::of_object(object, description.summary).since(description.since).advice(&rule.advice)
    };
    if fault.evidence.is_empty() {
        fault = fault.evidence(object.subject(), rule.condition());
    }
    if let Some(machine) = machine_of(view, rule.subjects.side, object) {
        fault = fault.affecting(view, machine);
    }
    (Some(fault), description.failure.map(|failure| NoAnswer::Failed(failure.0)))
}
