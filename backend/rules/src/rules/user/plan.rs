//! The plan of a user's fix: one patch of the finding's subject.

use unstick_graph::Object;
use unstick_plan::{Change, Cure};

use super::objects::Objects;
use crate::data::{Data, first_gap};
use crate::model::{Machine, Pool, TOPOLOGY_OWNED};
use crate::remedy::Draft;
use crate::text::{count, list, sentence};
use crate::user_rules::{Meter, UserFix, UserRule, Variables};
use crate::view::View;
use crate::{FindingKey, Kind, NoPlan, Path, Plan, Side};

/// The Machine that an object is, runs on as its Node, or is a part of.
pub(super) fn machine_of<'a>(view: &View<'a>, side: Side, object: &Object) -> Option<&'a Machine> {
    let named = |name: &str| view.machines.iter().copied().find(|machine| machine.meta.name == name);
    match (side, Kind::matching(&object.kind)) {
        (Side::Workload, Some(Kind::Node)) => view.machine_on(&object.meta.name),
        (Side::Workload, _) => None,
        (Side::Management, Some(Kind::Machine)) => named(&object.meta.name),
        (Side::Management, _) => named(object.meta.owner("Machine")?),
    }
}

pub(super) fn plan(
    objects: &Objects,
    (rule, fix): (&UserRule, &UserFix),
    object: &Object,
    variables: &Variables,
    meter: &Meter,
) -> Result<Plan, NoPlan> {
    let (view, side, subject) = (objects.view, rule.subjects.side, object.subject());
    let whole = variables.object.to_value().ok_or_else(|| NoPlan::Unsafe(format!("{subject} is nested too deeply")))?;
    let changes = rule.changes(&whole, variables, meter).map_err(|failure| NoPlan::Unsafe(failure.0))?;
    if changes.iter().any(|change| is_undone_by_topology(view, object, change)) {
        let why = format!("the Cluster's topology would undo a change to the spec of {subject}, so change the Cluster");
        return Err(NoPlan::Unsafe(why));
    }
    let fields = list(changes.iter().map(|change| &change.path));
    let title = format!("{}: {} {}", fix.title, subject.kind, subject.name);
    let mut draft = Draft::new(&FindingKey { rule: rule.id.clone(), subject: subject.clone() }, title);
    draft.patch_on(side, format!("Change {fields} of {subject}"), (&object.meta, &whole), changes, Vec::new())?;
    draft.cure(Cure::RuleSatisfied { rule_digest: rule.digest.clone() });
    let (nodes, way_back) = match fix.replaces_nodes {
        true => (
            declare_rollout(&mut draft, objects, side, object)?,
            "A rollback puts the earlier values back, and may replace the same nodes again.",
        ),
        false => (
            format!("The author of rule {} states that it replaces no node.", rule.id),
            "A rollback puts the earlier values back.",
        ),
    };
    let impact = if fix.impact.is_empty() { nodes } else { format!("{} {nodes}", sentence(&fix.impact)) };
    Ok(draft.reversible(impact, way_back))
}

/// The topology controller writes the specs that it has rendered back, but leaves a pool's size to an autoscaler.
fn is_undone_by_topology(view: &View, object: &Object, change: &Change) -> bool {
    let wanted = view.pool(&object.subject()).and_then(|pool| view.wanted(pool));
    let is_left_free =
        change.path == Path::fields(&["spec", "replicas"]) && wanted.is_some_and(|it| it.replicas.is_none());
    object.kind != Kind::Cluster.open()
        && object.meta.labels.contains_key(TOPOLOGY_OWNED)
        && change.path.prefix(1) == Path::fields(&["spec"])
        && !is_left_free
}

/// Tells the gates of every node that the change can reach, and gives that in words.
fn declare_rollout(draft: &mut Draft, objects: &Objects, side: Side, object: &Object) -> Result<String, NoPlan> {
    let view = objects.view;
    if !objects.is_own(side, object) {
        let why = "it may replace nodes, and its object belongs to no one Cluster whose health could be checked first";
        return Err(NoPlan::Unsafe(why.to_owned()));
    }
    if let Some(reason) = first_gap(view, &[Data::ControlPlane, Data::Pools, Data::Machines]) {
        return Err(NoPlan::Blind(reason));
    }
    let own = view.pool(&object.subject()).or_else(|| view.pool_of(machine_of(view, side, object)?));
    let pools: Vec<&Pool> = own.map_or_else(|| view.pools().collect(), |own| vec![own]);
    let mut parts = Vec::new();
    for pool in &pools {
        draft.replaces(pool, pool.replicas);
        parts.push(format!("{} of {} ({})", count(pool.replicas, "node"), pool.title(), draft.pace(pool)));
    }
    if pools.iter().all(|pool| pool.replicas == 0) {
        // No count stands for the nodes of pools that Unstick does not know, and the limit on rollouts must hold.
        draft.releases_changes();
        return Ok("It may replace nodes.".to_owned());
    }
    Ok(format!("It may replace nodes, since its rule does not say otherwise: at most {}.", list(parts)))
}
