//! From a finding to its plan, and from an applied plan to its progress and its rollback.

use crate::evaluate::why_cluster_is_unseen;
use crate::remedy::{revert, unknown_goal, verify_rollback};
use crate::rule::{Case, Fix};
use crate::rules::user;
use crate::user_rules::UserRule;
use crate::view::View;
use crate::{Choice, Context, FindingKey, NoPlan, Plan, Progress, RuleInfo, Snapshot};

/// A rule that has a fix.
pub(super) enum Fixer<'a> {
    BuiltIn(&'static RuleInfo, &'static Fix),
    User(&'a UserRule),
}

pub(super) fn fixer_of<'a>(snapshot: &'a Snapshot, finding: &FindingKey) -> Result<Fixer<'a>, NoPlan> {
    let id = &finding.rule;
    let fixer = match (RuleInfo::find(id), snapshot.management.registry().user_rule(id)) {
        (Some(rule), _) => rule.fix.as_ref().map(|fix| Fixer::BuiltIn(rule, fix)),
        (None, Some(rule)) => rule.fix.as_ref().map(|_| Fixer::User(rule)),
        (None, None) => return Err(NoPlan::Unsafe(format!("there is no rule {id}"))),
    };
    fixer.ok_or_else(|| NoPlan::Unsafe(format!("{id} has only advice")))
}

/// The view of a cluster that can be planned for.
pub(super) fn view_of(snapshot: &Snapshot) -> Result<View<'_>, NoPlan> {
    let view = View::of(snapshot);
    if view.is_managed() && view.cluster.is_none() {
        return Err(why_cluster_is_unseen(&view).map_or(NoPlan::Gone, NoPlan::Blind));
    }
    Ok(view)
}

/// The whole plan for a finding. It depends on neither grace periods nor the order of lists.
pub fn propose(snapshot: &Snapshot, context: &Context, finding: &FindingKey, choice: &Choice) -> Result<Plan, NoPlan> {
    let (fixer, view) = (fixer_of(snapshot, finding)?, view_of(snapshot)?);
    let (rule, fix) = match fixer {
        Fixer::BuiltIn(rule, fix) => (rule, fix),
        Fixer::User(rule) => return user::propose(&view, rule, &finding.subject, choice, context.now),
    };
    let check = rule.run(&view, context.now);
    let Some(fault) = check.faults.iter().find(|fault| fault.subject == finding.subject) else {
        return Err(check.gaps.into_iter().next().map_or(NoPlan::Gone, NoPlan::Blind));
    };
    if choice.keys.is_some() && fault.keys.is_empty() {
        return Err(NoPlan::BadChoice("this fix has no keys to choose from".to_owned()));
    }
    let plan = (fix.plan)(&Case { view: &view, context, finding, choice })?;
    (fix.goes_after)(&view, &finding.subject).map_or(Ok(plan), |first| Err(NoPlan::GoesAfter(first)))
}

/// What a fresh snapshot shows of an applied fix or rollback.
pub fn verify(snapshot: &Snapshot, context: &Context, plan: &Plan) -> Progress {
    let Ok(goal) = plan.goal() else { return unknown_goal() };
    match view_of(snapshot).and_then(|view| Ok((view, fixer_of(snapshot, &plan.finding)?))) {
        Ok((view, Fixer::User(rule))) if plan.reverts => match user::require_subjects(&view, rule) {
            Ok(()) => verify_rollback(&view, plan, &goal),
            Err(reason) => Progress::Blind(reason),
        },
        Ok((view, _)) if plan.reverts => verify_rollback(&view, plan, &goal),
        Ok((view, Fixer::BuiltIn(_, fix))) => (fix.verify)(&view, plan, &goal),
        Ok((view, Fixer::User(rule))) => user::verify(&view, rule, plan, &goal, context.now),
        Err(NoPlan::Blind(reason)) => Progress::Blind(reason),
        Err(NoPlan::Gone) => Progress::Failed("the Cluster no longer exists".to_owned()),
        Err(error) => Progress::Failed(error.to_string()),
    }
}

/// The plan that reverts an applied one, and keeps what others have changed since.
pub fn rollback(snapshot: &Snapshot, plan: &Plan) -> Result<Plan, NoPlan> {
    if !plan.way_back.possible {
        return Err(NoPlan::Unsafe(plan.way_back.note.clone()));
    }
    let goal = plan.goal().map_err(|error| NoPlan::Unsafe(format!("its goal cannot be read: {error}")))?;
    match fixer_of(snapshot, &plan.finding)? {
        Fixer::BuiltIn(_, fix) => (fix.rollback)(&view_of(snapshot)?, plan, &goal),
        Fixer::User(rule) => {
            let view = view_of(snapshot)?;
            user::require_subjects(&view, rule).map_err(NoPlan::Blind)?;
            revert(&view, plan, &goal)
        }
    }
}
