//! How a plan that is made now differs from an earlier one, in words. [`Plan::covers`] judges; this only explains.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::{Action, Consequence, Edit, Goal, ObjectRef, Path, Plan, Step};

/// More would bury the first, which is usually the cause of the rest.
const MOST_NAMED: usize = 4;
const LONGEST_VALUE: usize = 60;

impl Plan {
    /// What `fresh` would do otherwise than this plan's steps from `next_step` on, as clauses parted by semicolons.
    pub fn describe_difference(&self, fresh: &Plan, next_step: usize) -> String {
        // Values are quoted, so no credential may be among them.
        let (earlier, fresh) = (self.redacted(), fresh.redacted());
        let mut clauses = of_steps(earlier.steps.get(next_step..).unwrap_or_default(), &fresh.steps);
        clauses.extend(of_effects(&earlier, &fresh));
        if let (Ok(earlier), Ok(fresh)) = (earlier.goal(), fresh.goal()) {
            clauses.extend(of_goals(&earlier, &fresh));
        }
        if clauses.len() > MOST_NAMED {
            let others = clauses.split_off(MOST_NAMED).len();
            clauses.push(format!("and {others} more"));
        }
        match clauses.is_empty() {
            true => "a value that it depends on is no longer the same".to_owned(),
            false => clauses.join("; "),
        }
    }
}

fn of_steps(earlier: &[Step], fresh: &[Step]) -> Vec<String> {
    let writes = |steps: &[Step]| -> BTreeMap<ObjectRef, Action> {
        steps.iter().filter(|step| step.is_write()).map(|step| (step.object.clone(), step.action.clone())).collect()
    };
    let (earlier, fresh) = (writes(earlier), writes(fresh));
    let mut clauses = Vec::new();
    for (object, action) in &earlier {
        match (action, fresh.get(object)) {
            (_, None) => clauses.push(format!("it would no longer {} {object}", verb(action))),
            (Action::Patch(earlier), Some(Action::Patch(fresh))) => clauses.extend(of_edits(object, earlier, fresh)),
            (_, Some(fresh)) if fresh == action => {}
            (Action::Delete { .. }, Some(Action::Delete { .. })) => clauses.push(replaced(object)),
            (_, Some(fresh)) => clauses.push(format!("it would {} {object} with other content", verb(fresh))),
        }
    }
    let added = fresh.iter().filter(|(object, _)| !earlier.contains_key(object));
    clauses.extend(added.map(|(object, action)| format!("it would now {} {object}", verb(action))));
    clauses
}

fn verb(action: &Action) -> &'static str {
    match action {
        Action::Patch(_) => "change",
        Action::Create { .. } => "create",
        Action::Delete { .. } => "delete",
        Action::AwaitReconciled => "wait for",
    }
}

fn replaced(object: &ObjectRef) -> String {
    format!("{object} was deleted and created again")
}

fn of_edits(object: &ObjectRef, earlier: &Edit, fresh: &Edit) -> Vec<String> {
    if earlier.uid.as_ref().zip(fresh.uid.as_ref()).is_some_and(|(earlier, fresh)| earlier != fresh) {
        return vec![replaced(object)];
    }
    let (was, is) = (values_read(earlier), values_read(fresh));
    let changed = was.iter().filter_map(|(path, was)| Some((path, was, is.get(path).filter(|is| *is != was)?)));
    let mut clauses: Vec<String> = changed
        .map(|(path, was, is)| match (short(*was), short(*is)) {
            (Some(was), Some(is)) => format!("`{path}` of {object} was {was} and is now {is}"),
            _ => format!("`{path}` of {object} has changed"),
        })
        .collect();
    let (wrote, writes) = (values_written(earlier), values_written(fresh));
    let paths: BTreeSet<&Path> = wrote.keys().chain(writes.keys()).copied().collect();
    clauses.extend(paths.into_iter().filter_map(|path| {
        match (wrote.get(path), writes.get(path)) {
            (Some(_), None) => Some(format!("it would no longer change `{path}` of {object}")),
            (None, Some(_)) => Some(format!("it would now change `{path}` of {object}")),
            (wrote, writes) => (wrote != writes && was.get(path) == is.get(path))
                .then(|| format!("it would set `{path}` of {object} to another value")),
        }
    }));
    clauses
}

/// What the object held when the edit was worked out.
fn values_read(edit: &Edit) -> BTreeMap<&Path, Option<&Value>> {
    let guarded = edit.guards.iter().map(|guard| (&guard.path, guard.value.as_ref()));
    guarded.chain(edit.changes.iter().map(|change| (&change.path, change.before.as_ref()))).collect()
}

fn values_written(edit: &Edit) -> BTreeMap<&Path, Option<&Value>> {
    edit.changes.iter().map(|change| (&change.path, change.after.as_ref())).collect()
}

/// A value that fits into a sentence.
fn short(value: Option<&Value>) -> Option<String> {
    match value {
        None => Some("absent".to_owned()),
        Some(Value::Array(_) | Value::Object(_)) => None,
        Some(scalar) => Some(scalar.to_string()).filter(|text| text.len() <= LONGEST_VALUE),
    }
}

fn of_effects(earlier: &Plan, fresh: &Plan) -> Vec<String> {
    let (was, is) = (&earlier.effects, &fresh.effects);
    let either = |is_now: bool, now: &str, no_longer: &str| if is_now { now } else { no_longer }.to_owned();
    let clauses = [
        (was.replaces_nodes != is.replaces_nodes).then(|| {
            let nodes = if is.replaces_nodes == 1 { "node" } else { "nodes" };
            format!("it would replace {} {nodes} instead of {}", is.replaces_nodes, was.replaces_nodes)
        }),
        (was.pools != is.pools && !is.pools.is_empty()).then(|| format!("it would roll {}", is.pools.join(", "))),
        (was.releases_changes != is.releases_changes).then(|| {
            either(is.releases_changes, "it would now release waiting changes", "it would release no waiting changes")
        }),
        (earlier.way_back.possible != fresh.way_back.possible).then(|| {
            either(fresh.way_back.possible, "it could now be rolled back", "it could no longer be rolled back")
        }),
        (fresh.managed_by.as_ref())
            .filter(|_| fresh.managed_by != earlier.managed_by)
            .map(|owner| format!("{owner} now manages what it changes")),
    ];
    clauses.into_iter().flatten().collect()
}

fn of_goals(earlier: &Goal, fresh: &Goal) -> Vec<String> {
    let rolled = earlier.revisions.iter().filter(|(pool, was)| fresh.revisions.get(*pool).is_some_and(|is| is != *was));
    let mut clauses: Vec<_> = rolled.map(|(pool, _)| format!("the machine template of {pool} has changed")).collect();
    let [was, is] = [earlier, fresh].map(|goal| goal.consequences.as_deref().unwrap_or_default());
    clauses.extend(is.iter().filter(|it| !was.contains(it)).map(|new| format!("now {}", clause(new))));
    clauses
        .extend(was.iter().filter(|it| !is.contains(it)).map(|old| format!("it is no longer so that {}", clause(old))));
    clauses
}

fn clause(consequence: &Consequence) -> String {
    match consequence {
        Consequence::ParallelRollout { pool, at_once } => format!("{pool} loses up to {at_once} machines at a time"),
        Consequence::PodKilled { pod } => format!("the pod {pod} is killed"),
        whole => whole.to_string(),
    }
}
