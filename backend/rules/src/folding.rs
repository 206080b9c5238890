//! How the rules' faults and the walk's causes relate: which accounts for which, and which folds under which.

use crate::check::{Fault, Role, Since};
use crate::model::failed_webhook;
use crate::rule::{CATCH_ALL, Link};
use crate::walk::{Cause, Nature, Weight};
use crate::{Kind, Rule, RuleInfo, Side};

/// A finding is read at a glance. One place stays free for its duration.
pub(crate) const MAX_EVIDENCE: usize = 11;

/// A fault, and the rule that found it.
pub(crate) struct Found<'a> {
    pub rule: Rule<'a>,
    pub fault: Fault,
}

/// Lets each rule that knows a fault take the place of the walk's general answer, even during its grace period.
///
/// Such a fault gets the walk's trail. If the rule sees only a symptom, it gets the cause too.
pub(crate) fn merge_with_walk(all: &mut Vec<Found>, causes: &[Cause]) {
    for (index, cause) in causes.iter().enumerate() {
        let mut is_accounted_for = false;
        for Found { rule, fault } in all.iter_mut().filter(|found| !found.fault.is_general) {
            let accounts = match rule {
                Rule::BuiltIn(rule) => accounts_for(rule, fault, cause),
                // A user's finding may be a matter of taste, so it hides the walk's answer only where its rule says so.
                Rule::User(rule) => rule.explains.iter().any(|id| id == CATCH_ALL) && is_along(fault, cause),
            };
            if !accounts {
                continue;
            }
            is_accounted_for = true;
            // A rule with a fix has named the object to change.
            let has_own_trail =
                fault.role == Role::Consequence || rule.has_fix() && !cause.leads_through(&fault.subject);
            // The weightiest causes come first.
            if fault.cause.is_none() && !has_own_trail && is_along(fault, cause) {
                fault.cause = Some(index);
                add_cause(fault, cause);
            }
        }
        all.retain(|found| !(is_accounted_for && found.fault.is_general && found.fault.cause == Some(index)));
    }
}

fn shares_a_machine(fault: &Fault, machines: &[String]) -> bool {
    fault.machines.iter().any(|machine| machines.contains(machine))
}

fn is_in_pool_of(fault: &Fault, cause: &Cause) -> bool {
    cause.pool.as_ref().is_some_and(|pool| fault.pool.as_ref() == Some(&pool.name))
}

/// Whether the cause's way passes the objects that the fault is about.
fn is_along(fault: &Fault, cause: &Cause) -> bool {
    let is_of_whole_pool = fault.role == Role::Symptom && fault.machines.is_empty() && is_in_pool_of(fault, cause);
    cause.leads_through(&fault.subject) || shares_a_machine(fault, &cause.machines) || is_of_whole_pool
}

pub(crate) fn accounts_for(rule: &RuleInfo, fault: &Fault, cause: &Cause) -> bool {
    let says_little = cause.weight() < Weight::Error;
    let is_of_no_machine = cause.machines.is_empty() && cause.start().side == Side::Management;
    let texts = || cause.way().iter().flat_map(|step| &step.signs).map(|sign| &sign.text);
    let is_linked = |link: Link| match link {
        Link::Cluster => cause.end().side == Side::Management,
        Link::Subject => [cause.start(), cause.end()].iter().any(|step| step.subject == fault.subject),
        Link::Pool => is_in_pool_of(fault, cause) && (says_little || cause.end().subject == fault.subject),
        Link::Machine => shares_a_machine(fault, &cause.machines),
        Link::Named => {
            texts().filter_map(|text| failed_webhook(text)).any(|name| fault.names.iter().any(|own| own == name))
        }
    };
    let is_declared = rule.explains.iter().any(|(id, link)| *id == CATCH_ALL && is_linked(*link));
    // A rule's evidence may be frozen by a pause, and its fault would have been mended but for an interlock.
    let is_beyond_rule = [Nature::Paused, Nature::Interlock].iter().any(|nature| cause.is(nature))
        && cause.end().subject != fault.subject;
    // Whatever holds up a machine or a pool accounts for a pool or a Cluster that makes no progress.
    let holds_up_a_part = !fault.machines.is_empty() || fault.pool.is_some() && !rule.explains.is_empty();
    let is_only_waiting = says_little && is_of_no_machine && (cause.pool.is_none() || is_in_pool_of(fault, cause));
    match fault.role {
        _ if matches!(fault.since, Since::NotYet) => false,
        Role::Consequence => says_little && (is_of_no_machine && !rule.explains.is_empty() || is_linked(Link::Machine)),
        Role::Symptom => is_declared || is_along(fault, cause) || is_only_waiting && holds_up_a_part,
        Role::Cause => is_declared || !is_beyond_rule && is_linked(Link::Machine) || is_only_waiting && holds_up_a_part,
    }
}

fn add_cause(fault: &mut Fault, cause: &Cause) {
    let is_quoted = |text: &str| fault.evidence.iter().any(|known| known.value.contains(text));
    let is_news = |text: &str| cause.weight() >= Weight::Error && !cause.is(&Nature::Held) && !is_quoted(text);
    let Some((sign, clause)) =
        cause.sign().zip(cause.clause()).filter(|(sign, _)| fault.role == Role::Symptom && is_news(sign.gist()))
    else {
        return;
    };
    let more: Vec<_> = cause.evidence().into_iter().filter(|evidence| !is_quoted(&evidence.value)).collect();
    fault.summary = Cause::sentence(&format!("{}:", fault.summary.trim_end_matches('.')), &clause);
    fault.evidence.truncate(MAX_EVIDENCE / 2);
    fault.evidence.extend(more);
    fault.evidence.truncate(MAX_EVIDENCE);
    // The rule's advice was for a cause that it could not see.
    (fault.advice, fault.commands) = (cause.advice(), cause.commands());
    if sign.nature == Nature::Terminal {
        fault.since = Since::Regardless;
    }
}

/// Whether `symptom` is to be expected while `cause` lasts.
pub(crate) fn explains(cause: &Found, symptom: &Found, causes: &[Cause]) -> bool {
    let (own, other) = (&cause.fault, &symptom.fault);
    let is_linked = |link: Link| match link {
        Link::Cluster => true,
        Link::Subject => own.subject == other.subject,
        Link::Pool => own.pool.is_some() && own.pool == other.pool,
        Link::Machine => shares_a_machine(own, &other.machines),
        Link::Named => own.names.iter().any(|name| other.names.contains(name)),
    };
    // Users name only rules, so the objects decide: the cause's must be the symptom's, or hold it.
    let is_within = || {
        own.subject.kind == Kind::Cluster.info().kind
            || is_linked(Link::Subject)
            || is_linked(if own.machines.is_empty() { Link::Pool } else { Link::Machine })
    };
    let is_declared = match cause.rule {
        Rule::BuiltIn(rule) => rule.explains.iter().any(|(id, link)| *id == symptom.rule.id() && is_linked(*link)),
        Rule::User(rule) => rule.explains.iter().any(|id| id == symptom.rule.id()) && is_within(),
    };
    let is_accepted =
        matches!(symptom.rule, Rule::User(rule) if rule.explained_by.iter().any(|id| id == cause.rule.id()));
    let is_declared = is_declared || is_accepted && is_within();
    let lies_on_trail = |trail: &Cause| match other.role {
        Role::Consequence => {
            let is_on_it = trail.steps.iter().any(|step| step.subject == other.subject) && !trail.is_of_package;
            is_on_it && (trail.pool.is_some() || trail.weight() >= Weight::Error && trail.steps.len() == 1)
                || is_linked(Link::Machine)
        }
        // Of two on one trail, that about a machine is nearer to the cause than that about its pool.
        Role::Symptom => other.cause == own.cause && other.machines.is_empty() && !own.machines.is_empty(),
        Role::Cause => false,
    };
    !other.is_general && (is_declared || own.cause.and_then(|index| causes.get(index)).is_some_and(lies_on_trail))
}
