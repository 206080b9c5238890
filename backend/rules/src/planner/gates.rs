//! The states of a cluster in which an approved fix must wait.
//!
//! A gate holds only a fix that could harm what it protects, and never for a state that this fix cures or that a pause
//! has frozen.

use unstick_graph::Object;
use unstick_plan::{ClosedGate, Cure, Gate};

use super::plans::{Fixer, fixer_of, view_of};
use crate::data::{Data, first_gap};
use crate::model::{Condition, Machine, Pool};
use crate::remedy::is_put_off;
use crate::rule::Fix;
use crate::text::list;
use crate::view::View;
use crate::{Context, Hold, Kind, NoPlan, Plan, Side, Snapshot};

/// The gates that the cluster's state has closed. Data that a gate cannot see closes one too.
pub fn closed_gates(snapshot: &Snapshot, plan: &Plan) -> Vec<ClosedGate> {
    let closed = |(gate, reason): (Gate, String)| gate.closed(reason);
    reasons(snapshot, plan).into_iter().map(closed).collect()
}

/// As [`closed_gates`], with each gate by its name.
pub fn holds(snapshot: &Snapshot, _context: &Context, plan: &Plan) -> Vec<Hold> {
    reasons(snapshot, plan).into_iter().map(|(gate, reason)| Hold { gate: gate.to_string(), reason }).collect()
}

fn reasons(snapshot: &Snapshot, plan: &Plan) -> Vec<(Gate, String)> {
    let (view, fix) = match view_of(snapshot).and_then(|view| Ok((view, fixer_of(snapshot, &plan.finding)?))) {
        Ok((view, Fixer::BuiltIn(_, fix))) => (view, Some(fix)),
        Ok((view, Fixer::User(_))) => (view, None),
        Err(NoPlan::Blind(reason)) => return vec![(Gate::BlindSpot, reason)],
        // The plan's own preconditions find that its objects are gone.
        Err(_) => return Vec::new(),
    };
    let approach = Approach::new(&view, plan, fix);
    let mut gates = vec![(Gate::Paused, approach.paused()), (Gate::ClassUnreconciled, approach.unreconciled_class())];
    if plan.effects.may_roll_nodes() {
        gates.push((Gate::BlindSpot, approach.blind_spot()));
    }
    if !approach.drained.is_empty() {
        gates.extend([
            (Gate::Etcd, approach.unhealthy_etcd()),
            (Gate::ControlPlane, approach.unhealthy_control_plane()),
            (Gate::DisruptionBudget, approach.blocked_drain()),
            (Gate::Upgrade, approach.unfinished_upgrade()),
        ]);
    }
    gates.into_iter().filter_map(|(gate, reason)| Some((gate, reason?))).collect()
}

/// A plan, and the cluster that it is about to change.
struct Approach<'a> {
    view: &'a View<'a>,
    plan: &'a Plan,
    /// Only a built-in fix can claim to cure what a gate protects against.
    fix: Option<&'static Fix>,
    cure: Cure,
    /// The pools that lose nodes, by the plan itself or by a change that it releases.
    drained: Vec<&'a Pool>,
}

impl<'a> Approach<'a> {
    fn new(view: &'a View<'a>, plan: &'a Plan, fix: Option<&'static Fix>) -> Self {
        let is_drained = |pool: &&'a Pool| {
            plan.effects.pools.contains(&pool.meta.name)
                || plan.effects.releases_changes && fix.is_none_or(|fix| (fix.releases_drain)(view, plan, pool))
        };
        let cure = plan.goal().map(|goal| goal.cure).unwrap_or_default();
        Self { view, plan, fix, cure, drained: view.pools().filter(is_drained).collect() }
    }

    fn is_paused(&self, pool: &Pool) -> bool {
        self.view.object_of(pool.kind, &pool.meta).is_some_and(Object::is_paused)
    }

    fn paused(&self) -> Option<String> {
        let (view, plan) = (self.view, self.plan);
        let (cluster, unpauses) = (view.cluster?, self.fix.is_some_and(|fix| fix.unpauses));
        if cluster.is_paused() && !(unpauses && plan.finding.subject == cluster.subject()) {
            let waits = plan.steps.iter().any(|step| step.side == Side::Management);
            let why = if waits { "so the fix would not take effect" } else { "so someone may be working on it" };
            return Some(format!("Cluster {} is paused, {why}", view.reference));
        }
        let is_needed = |object: &&Object| {
            let is_written = plan.steps.iter().any(|step| step.object.is(&object.subject()));
            let is_rolled = view.pool(&object.subject()).is_some() && plan.effects.pools.contains(&object.meta.name);
            is_written || is_rolled
        };
        let object = view.members().filter(|object| object.is_paused() && !unpauses).find(is_needed)?;
        Some(format!("{} is paused, so the fix would not take effect", object.subject()))
    }

    /// Until then the webhook skips the validation of variables, and a dry run proves nothing.
    fn unreconciled_class(&self) -> Option<String> {
        let class = self.view.class().filter(|class| class.lags || !class.knows_all_variables())?;
        self.changes(Kind::Cluster)
            .then(|| format!("Cluster API has yet to reconcile ClusterClass {}", class.meta.name))
    }

    fn changes(&self, kind: Kind) -> bool {
        self.plan.steps.iter().any(|step| step.object.kind == kind.info().kind)
    }

    fn blind_spot(&self) -> Option<String> {
        let budgets: &[Data] = if self.drained.is_empty() { &[] } else { &[Data::Budgets, Data::ProtectedPods] };
        first_gap(self.view, &[Data::ControlPlane, Data::Pools, Data::Machines]).or(first_gap(self.view, budgets))
    }

    /// Whether the control plane's conditions count. A pause freezes them, and a fix may cure what they report.
    fn heeds_control_plane(&self) -> bool {
        let view = self.view;
        let pool = view.control_plane.map(|own| &own.pool);
        if view.cluster.is_some_and(|cluster| cluster.is_paused()) || pool.is_some_and(|pool| self.is_paused(pool)) {
            return false;
        }
        let machines = view.machines.iter().filter(|machine| machine.is_control_plane);
        let (unwell, well): (Vec<&Machine>, Vec<&Machine>) = machines.partition(|machine| is_unwell(machine));
        unwell.is_empty() || well.is_empty() || !unwell.iter().all(|machine| self.replaces_for_its_fault(machine))
    }

    fn replaces_for_its_fault(&self, machine: &Machine) -> bool {
        match &self.cure {
            Cure::MachineReplaced { machine: uid, .. } | Cure::DrainEnded { draining_machine: uid } => {
                machine.meta.uid.as_ref() == Some(uid)
            }
            _ => !self.plan.reverts && self.fix.is_some_and(|fix| (fix.cures_machine)(self.view, machine)),
        }
    }

    fn unhealthy_etcd(&self) -> Option<String> {
        let Some(control_plane) = self.view.control_plane else {
            let reference = &self.view.cluster?.control_plane;
            let is_listed = first_gap(self.view, &[Data::ControlPlane]).is_none();
            let which = match reference.name.as_str() {
                "" => "the Cluster names no control plane".to_owned(),
                name => {
                    format!("Unstick reads it from a KubeadmControlPlane, and has none for {} {name}", reference.kind)
                }
            };
            return is_listed.then(|| format!("the health of etcd is unknown: {which}. Check it, and waive this gate"));
        };
        let condition =
            control_plane.pool.conditions.get("EtcdClusterHealthy").filter(|_| self.heeds_control_plane())?;
        Some(format!("etcd is not healthy: {}", condition.describe()))
    }

    fn unhealthy_control_plane(&self) -> Option<String> {
        let condition = match self.view.control_plane {
            Some(own) => {
                let conditions = &own.pool.conditions;
                let summary = || conditions.false_among(&["Available", "MachinesReady"]);
                conditions.get("ControlPlaneComponentsHealthy").or_else(summary)
            }
            None => self.view.cluster?.conditions.false_among(&["ControlPlaneAvailable", "ControlPlaneReady"]),
        };
        let condition = condition.filter(|_| self.heeds_control_plane())?;
        Some(format!("the control plane is not healthy: {}", condition.describe()))
    }

    fn blocked_drain(&self) -> Option<String> {
        let is_drained = |node: &str| match &self.cure {
            Cure::DrainEnded { .. } => false,
            Cure::MachineReplaced { node: only, .. } => node == only,
            _ => self.view.machine_on(node).is_some_and(|machine| self.drained.iter().any(|pool| pool.has(machine))),
        };
        let budgets = self.view.blocking_budgets(is_drained);
        let names = list(budgets.iter().map(|(budget, _)| budget.full_name()));
        (!budgets.is_empty())
            .then(|| format!("PodDisruptionBudget {names} allows no disruption, and would block a drain"))
    }

    fn unfinished_upgrade(&self) -> Option<String> {
        let (view, plan) = (self.view, self.plan);
        let goes_through_topology = self.changes(Kind::Cluster) || self.changes(Kind::ClusterClass);
        let is_needed = |pool: &&&Pool| goes_through_topology && plan.effects.pools.contains(&pool.meta.name);
        if let Some(pool) = self.drained.iter().filter(is_needed).find(|pool| is_put_off(view, pool)) {
            let pool = pool.title();
            return Some(format!("the upgrade of {pool} is deferred, and until it starts no change reaches that pool"));
        }
        // The control plane rolls whatever its workers do, and a deferred pool can stay behind as long as people like.
        let drains_workers = self.drained.iter().any(|pool| !pool.is_control_plane());
        let mut behind = view.behind();
        behind.retain(|pool| !view.is_deferred(pool) && (drains_workers || pool.is_control_plane()));
        let is_stalled_by_fault = match plan.reverts {
            // A rollback must not wait for the very rollout that its fix began.
            true => view.pools().all(|pool| !view.is_upgrading(pool) || plan.effects.pools.contains(&pool.meta.name)),
            false => self.fix.is_some_and(|fix| (fix.stalls_upgrade)(view)),
        };
        let names = list(behind.iter().map(|pool| pool.title()));
        (!behind.is_empty() && !is_stalled_by_fault)
            .then(|| format!("an upgrade is in progress, and has yet to finish with {names}"))
    }
}

fn is_unwell(machine: &Machine) -> bool {
    let is_about_health = |own: &Condition| own.kind.ends_with("Healthy") || own.kind.ends_with("Ready");
    machine.node.is_none() || machine.is_deleting() || machine.conditions.iter().any(is_about_health)
}
