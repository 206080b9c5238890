//! The way back from a fix that patches.

use serde_json::Value;
use unstick_plan::{Cure, Goal};

use super::target::is_users;
use super::{Draft, Rollout, patchable, reconciled, rolled_out, waiting};
use crate::data::{Data, first_gap};
use crate::model::Pool;
use crate::view::View;
use crate::{Action, Change, EditState, NoPlan, Plan, Progress};

/// Reverses each patch, last first. An object that the fix created is left, unused.
pub(crate) fn revert(view: &View, plan: &Plan, goal: &Goal) -> Result<Plan, NoPlan> {
    revert_changes(view, plan, goal, |change, _| change.reversed())
}

/// As `revert`, with the rule's own reversal of a change on the object as it now stands.
pub(crate) fn revert_changes(
    view: &View,
    plan: &Plan,
    goal: &Goal,
    reverse: impl Fn(&Change, &Value) -> Change,
) -> Result<Plan, NoPlan> {
    if let Some(reason) = first_gap(view, &[Data::Classes, Data::Pools, Data::Machines]) {
        return Err(NoPlan::Blind(reason));
    }
    let mut draft = Draft::new(&plan.finding, format!("Roll back: {}", plan.title));
    let mut has_steps = false;
    for step in plan.steps.iter().rev() {
        let Action::Patch(edit) = &step.action else { continue };
        let name = format!("{} {}", step.object.kind, step.object.name);
        let found = patchable(view, plan, step).filter(|(meta, _)| edit.uid.is_none() || meta.uid == edit.uid);
        let (meta, object) = found.ok_or_else(|| NoPlan::Unsafe(format!("{name} no longer exists")))?;
        let reversed = edit.changes.iter().rev().map(|change| reverse(change, &object));
        let changes: Vec<Change> =
            reversed.filter(|change| change.path.get(&object) != change.after.as_ref()).collect();
        if !changes.is_empty() {
            draft.patch_on(step.side, format!("Revert the change of {name}"), (meta, &object), changes, Vec::new())?;
            has_steps = true;
        }
    }
    if !has_steps {
        return Err(NoPlan::Unsafe("the change is no longer there, so there is nothing to revert".to_owned()));
    }
    // Only a pool that the fix has reached is rolled again. Of a user's fix nobody knows how it reaches one.
    for pool in plan.effects.pools.iter().filter_map(|name| view.pool_named(name)) {
        if is_users(view, plan) || is_rendered_anew(goal, pool) {
            draft.replaces(pool, pool.replicas);
        }
    }
    if plan.effects.releases_changes {
        draft.releases_changes();
    }
    draft.cure(Cure::Reverted { machines_join: goal.machines_join_after_rollback != Some(false) });
    let reverted = draft.irreversible(plan.way_back.note.clone(), "To undo a rollback, propose the fix again.");
    Ok(Plan { reverts: true, ..reverted })
}

/// Whether a pool's bootstrap configuration is another than when the plan was made.
pub(crate) fn is_rendered_anew(goal: &Goal, pool: &Pool) -> bool {
    goal.revisions.get(&pool.meta.name) != Some(&pool.revision())
}

pub(crate) fn verify_rollback(view: &View, plan: &Plan, goal: &Goal) -> Progress {
    if let Some(reason) = first_gap(view, &[Data::Classes, Data::Pools]) {
        return Progress::Blind(reason);
    }
    for step in &plan.steps {
        let Action::Patch(edit) = &step.action else { continue };
        let name = format!("{} {}", step.object.kind, step.object.name);
        match patchable(view, plan, step).map(|(_, object)| edit.against(&object)) {
            Some(EditState::Done) => {}
            Some(EditState::Ready(_)) => return waiting(format!("{name} does not show the rollback yet")),
            Some(EditState::Stale(reason)) => return Progress::Failed(format!("in {name}, {reason}")),
            None => return Progress::Failed(format!("{name} no longer exists")),
        }
    }
    if is_users(view, plan) && !plan.effects.may_roll_nodes() {
        return Progress::Cured;
    }
    let is_rendered = |pool: &Pool| is_users(view, plan) || is_rendered_anew(goal, pool);
    match reconciled(view) {
        Progress::Cured if goal.cure == (Cure::Reverted { machines_join: true }) => {
            rolled_out(view, plan, goal, Rollout { is_rendered, shows_change: |_| true })
        }
        // The fault is back, and with it no rollout can end.
        Progress::Cured if !plan.effects.pools.iter().filter_map(|name| view.pool_named(name)).all(is_rendered) => {
            waiting("the pools have not been rendered again yet")
        }
        other => other,
    }
}
