//! What the planner asks of any user's rule: its plan, and whether that has worked.

use jiff::Timestamp;
use unstick_graph::Object;
use unstick_plan::Goal;

use super::check::{judge, with_objects};
use super::objects::{NoAnswer, Objects};
use crate::remedy::{Rollout, reconciled, rolled_out, waiting};
use crate::user_rules::{Meter, UserRule};
use crate::view::View;
use crate::{Choice, NoPlan, Plan, Progress, Subject};

fn subject<'a>(objects: &mut Objects<'a>, rule: &'a UserRule, wanted: &Subject) -> Result<Option<&'a Object>, String> {
    Ok(objects
        .subjects(rule)?
        .into_iter()
        .find(|object| object.meta.name == wanted.name && object.subject() == *wanted))
}

/// Fails with the reason if the rule's objects cannot be seen, so that none is taken for gone.
pub(crate) fn require_subjects<'a>(view: &'a View<'a>, rule: &'a UserRule) -> Result<(), String> {
    Objects::new(view, Timestamp::UNIX_EPOCH).subjects(rule).map(drop)
}

pub(crate) fn propose<'a>(
    view: &'a View<'a>,
    rule: &'a UserRule,
    wanted: &Subject,
    choice: &Choice,
    now: Timestamp,
) -> Result<Plan, NoPlan> {
    if choice.keys.is_some() {
        return Err(NoPlan::BadChoice("this fix has no keys to choose from".to_owned()));
    }
    with_objects(view, now, |objects| {
        let object = subject(objects, rule, wanted).map_err(NoPlan::Blind)?.ok_or(NoPlan::Gone)?;
        match judge(objects, rule, object, &Meter::default()) {
            (Some(fault), _) => {
                fault.plan.unwrap_or_else(|| Err(NoPlan::Unsafe(format!("{} has only advice", rule.id))))
            }
            (None, Some(NoAnswer::Unseen(reason))) => Err(NoPlan::Blind(reason)),
            (None, Some(NoAnswer::Failed(reason))) => {
                Err(NoPlan::Unsafe(format!("its rule fails on {wanted}: {reason}")))
            }
            (None, None) => Err(NoPlan::Gone),
        }
    })
}

/// Cured once the rule no longer finds the fault, the controllers have seen the change, and any rollout has ended.
pub(crate) fn verify<'a>(view: &'a View<'a>, rule: &'a UserRule, plan: &Plan, goal: &Goal, now: Timestamp) -> Progress {
    let wanted = &plan.finding.subject;
    let of_subject = with_objects(view, now, |objects| {
        let object = match subject(objects, rule, wanted) {
            Ok(Some(object)) => object,
            Ok(None) => return Progress::Failed(format!("{wanted} no longer exists")),
            Err(reason) => return Progress::Blind(reason),
        };
        let meter = Meter::default();
        let variables = objects.variables(rule, object, &meter);
        match variables.and_then(|it| rule.awaited(&it, &meter).map_err(|failure| NoAnswer::Failed(failure.0))) {
            Ok(Some(awaited)) => waiting(awaited),
            Ok(None) if object.lags() => waiting(format!("its controller has not seen the change to {wanted} yet")),
            Ok(None) => Progress::Cured,
            Err(NoAnswer::Unseen(reason)) => Progress::Blind(reason),
            Err(NoAnswer::Failed(reason)) => waiting(format!("its rule fails on {wanted}: {reason}")),
        }
    });
    if of_subject != Progress::Cured || !plan.effects.may_roll_nodes() {
        return of_subject;
    }
    match reconciled(view) {
        Progress::Cured => rolled_out(view, plan, goal, Rollout { is_rendered: |_| true, shows_change: |_| true }),
        other => other,
    }
}
