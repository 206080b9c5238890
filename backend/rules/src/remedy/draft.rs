//! Builds a plan step by step, with its diff.

use serde_json::{Value, json};
use similar::TextDiff;
use unstick_graph::FieldChange;
use unstick_plan::{Consequence, Cure, Goal};

use super::pending_changes;
use crate::model::{Meta, Pool};
use crate::view::View;
use crate::{
    Action, Change, Edit, Effects, FindingKey, Guard, Kind, NoPlan, ObjectRef, Plan, Segment, Side, Step, WayBack,
    redact, to_yaml,
};

pub(crate) struct Draft {
    plan: Plan,
    goal: Goal,
}

impl Draft {
    pub fn new(finding: &FindingKey, title: String) -> Self {
        let plan = Plan {
            finding: finding.clone(),
            title,
            steps: Vec::new(),
            impact: String::new(),
            effects: Effects::default(),
            way_back: WayBack { possible: false, note: String::new() },
            diff: String::new(),
            managed_by: None,
            must_accept_updates: Vec::new(),
            reverts: false,
            goal: Value::Null,
        };
        Self { plan, goal: Goal { consequences: Some(Vec::new()), ..Goal::default() } }
    }

    fn step(&mut self, description: String, side: Side, object: ObjectRef, action: Action) {
        // The API server refuses a reference to a class that is not there, and a wait has no dry run.
        let follows_wait = self.plan.steps.iter().any(|step| step.action == Action::AwaitReconciled);
        let needs_earlier_steps = follows_wait || action == Action::AwaitReconciled;
        self.plan.steps.push(Step { description, side, object, action, needs_earlier_steps });
    }

    /// Patches an object of the management cluster.
    pub fn patch(
        &mut self,
        description: String,
        object: (&Meta, &Value),
        changes: Vec<Change>,
        guards: Vec<Guard>,
    ) -> Result<(), NoPlan> {
        self.patch_on(Side::Management, description, object, changes, guards)
    }

    pub fn patch_on(
        &mut self,
        side: Side,
        description: String,
        (meta, object): (&Meta, &Value),
        changes: Vec<Change>,
        guards: Vec<Guard>,
    ) -> Result<(), NoPlan> {
        let target = ObjectRef::of(object);
        let unsafe_because = |reason| NoPlan::Unsafe(format!("in {} {}, {reason}", target.kind, target.name));
        if meta.deleted.is_some() && guards.iter().all(|guard| guard.path != Edit::deletion_path()) {
            return Err(NoPlan::Unsafe(format!("{} {} is being deleted", target.kind, target.name)));
        }
        let edit = Edit::new(object, changes, guards).map_err(unsafe_because)?;
        let after = edit.applied_to(object).map_err(unsafe_because)?;
        self.plan.diff += &diff(&excerpt(object, &edit), &excerpt(&after, &edit));
        let reverter =
            meta.gitops_owner().filter(|_| !edit.changes.iter().all(|change| gitops_tolerates(meta, change)));
        self.plan.managed_by = self.plan.managed_by.take().or(reverter.map(str::to_owned));
        self.step(description, side, target, Action::Patch(edit));
        Ok(())
    }

    /// Creates a changed copy. The diff shows only how its spec differs from the original's.
    pub fn create(&mut self, description: String, original: &Value, manifest: Value) {
        let metadata = json!({ "name": original["metadata"]["name"], "namespace": original["metadata"]["namespace"] });
        let mut before = manifest.clone();
        (before["metadata"], before["spec"]) = (metadata, original["spec"].clone());
        self.plan.diff += &diff(&before, &manifest);
        self.step(description, Side::Management, ObjectRef::of(&manifest), Action::Create { manifest });
    }

    pub fn await_reconciled(&mut self, description: String, object: &Value) {
        self.step(description, Side::Management, ObjectRef::of(object), Action::AwaitReconciled);
    }

    /// Gives the UID of the object that is deleted.
    pub fn delete(&mut self, side: Side, api_version: &str, kind: Kind, meta: &Meta) -> Result<String, NoPlan> {
        let subject = meta.subject(kind);
        let uid = meta.uid.clone().ok_or_else(|| NoPlan::Unsafe(format!("the UID of {subject} is not known")))?;
        let metadata = json!({ "name": meta.name, "namespace": meta.namespace, "uid": uid });
        let object = json!({ "apiVersion": api_version, "kind": kind, "metadata": metadata });
        self.plan.diff += &diff(&object, &Value::Null);
        self.step(format!("Delete {subject}"), side, ObjectRef::of(&object), Action::Delete { uid: uid.clone() });
        Ok(uid)
    }

    /// The plan replaces that many of a pool's nodes.
    pub fn replaces(&mut self, pool: &Pool, nodes: u32) {
        self.plan.effects.replaces_nodes = self.plan.effects.replaces_nodes.saturating_add(nodes);
        self.plan.effects.pools.push(pool.meta.name.clone());
        self.goal.revisions.insert(pool.meta.name.clone(), pool.revision());
    }

    /// Notes which machines the pool has now, so that verification can tell the new ones.
    pub fn notes_machines<'a>(&mut self, view: &View<'a>, pool: &'a Pool) {
        self.goal.youngest_old_machine = view.machines_of(pool).filter_map(|machine| machine.meta.created).max();
    }

    /// How a rollout goes through a pool's machines, in words for the impact.
    pub fn pace(&mut self, pool: &Pool) -> String {
        if pool.at_once > 1 && !pool.rolls_on_delete {
            self.consequence(Consequence::ParallelRollout { pool: pool.title(), at_once: pool.at_once });
        }
        pool.pace()
    }

    pub fn releases_changes(&mut self) {
        self.plan.effects.releases_changes = true;
    }

    /// The plan lets the halted topology controller go on. Gives what that then does, in words for the impact.
    pub fn releases_topology(&mut self, view: &View) -> String {
        const CLASS: &str = "Any change made to the class in the meantime will now apply, and may replace nodes.";
        self.releases_changes();
        let pending = pending_changes(view);
        let words = match pending.as_slice() {
            _ if view.topology().is_none() => String::new(),
            [] => format!("No change of version or replicas is waiting. {CLASS}"),
            [unknown @ Consequence::UnknownChanges] => format!("What runs could not be seen, so {unknown}. {CLASS}"),
            changes => {
                let changes: Vec<String> = changes.iter().map(Consequence::to_string).collect();
                format!("These changes are waiting, and will start: {}. {CLASS}", changes.join("; "))
            }
        };
        pending.into_iter().for_each(|change| self.consequence(change));
        words
    }

    /// A fact of the impact. The plan goes stale if it changes.
    pub fn consequence(&mut self, consequence: Consequence) {
        self.goal.consequences.get_or_insert_default().push(consequence);
    }

    pub fn must_accept_updates(&mut self, object: &Value) {
        self.plan.must_accept_updates.push(ObjectRef::of(object));
    }

    /// What the cluster must show in the end.
    pub fn cure(&mut self, cure: Cure) {
        self.goal.cure = cure;
    }

    /// A rollback brings back a fault with which new machines do not join.
    pub fn rollback_breaks_machines(&mut self) {
        self.goal.machines_join_after_rollback = Some(false);
    }

    pub fn reversible(self, impact: String, note: &str) -> Plan {
        self.finish(impact, WayBack { possible: true, note: note.to_owned() })
    }

    pub fn irreversible(self, impact: String, note: &str) -> Plan {
        self.finish(impact, WayBack { possible: false, note: note.to_owned() })
    }

    fn finish(self, impact: String, way_back: WayBack) -> Plan {
        Plan { impact, way_back, goal: json!(self.goal), ..self.plan }
    }
}

/// The values that an edit changes, each within its parent, in the order of the changes.
///
/// The rest of the object stays out, so that neither its churn nor the order of its lists changes the diff.
fn excerpt(object: &Value, edit: &Edit) -> Value {
    let metadata = json!({ "name": object["metadata"]["name"], "namespace": object["metadata"]["namespace"] });
    let mut excerpt = json!({ "apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": metadata });
    for change in &edit.changes {
        let part = match change.path.get(object) {
            Some(value) => change.path.holding(value.clone()),
            None => change.path.prefix(change.anchor).holding(Value::Null),
        };
        merge(&mut excerpt, part.unwrap_or_default());
    }
    excerpt
}

fn merge(whole: &mut Value, part: Value) {
    match (whole, part) {
        (_, Value::Null) => {}
        (Value::Object(fields), Value::Object(more)) => {
            more.into_iter().for_each(|(name, value)| merge(fields.entry(name).or_insert(Value::Null), value));
        }
        (Value::Array(items), Value::Array(more)) => {
            for item in more {
                match items.iter_mut().find(|known| known["name"] == item["name"]) {
                    Some(known) => merge(known, item),
                    None => items.push(item),
                }
            }
        }
        (whole, part) => *whole = part,
    }
}

fn diff(before: &Value, after: &Value) -> String {
    let title = |object: &Value| match ObjectRef::of(object) {
        _ if object.is_null() => "/dev/null".to_owned(),
        ObjectRef { kind, namespace, name, .. } => format!("{kind} {}/{name}", namespace.unwrap_or_default()),
    };
    let (old, new) = (shown(before), shown(after));
    // An excerpt is short, and its every line tells where the change is. A whole class is not.
    let context = if old.lines().count() > 60 { 3 } else { 60 };
    TextDiff::from_lines(&old, &new)
        .unified_diff()
        .context_radius(context)
        .header(&title(before), &title(after))
        .to_string()
}

fn shown(object: &Value) -> String {
    if object.is_null() {
        return String::new();
    }
    let mut object = object.clone();
    redact(&mut object);
    // A parent that is shown only to place a change would otherwise differ from itself with the change in it.
    to_yaml(&object).replace(": null\n", ":\n")
}

/// Whether the object's GitOps tool would leave the change alone.
fn gitops_tolerates(meta: &Meta, change: &Change) -> bool {
    let fields = change.path.0.iter().map(|segment| match segment {
        Segment::Field(name) => Some(name.as_str()),
        Segment::Item { .. } => None,
    });
    match (fields.collect::<Option<Vec<_>>>(), &change.before, &change.after) {
        (Some(_), None, _) => meta.gitops_owner_tolerates(FieldChange::Addition),
        (Some(path), _, None) => meta.gitops_owner_tolerates(FieldChange::Removal(&path)),
        _ => false,
    }
}
