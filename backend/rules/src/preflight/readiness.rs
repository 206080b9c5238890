//! What Cluster API's controllers wait for before they replace the next machine.

use super::target::Target;
use crate::check::{Check, Fault};
use crate::data::Data;
use crate::model::{Cluster, Machine, Node};
use crate::rules::general::{GRACE, side_of};
use crate::text::count;
use crate::view::View;
use crate::walk::{Cause, Weight, causes};
use crate::{Kind, Side};

/// The control plane's preflight checks want each of these true on every machine.
const COMPONENTS: [&str; 3] = ["APIServerPodHealthy", "ControllerManagerPodHealthy", "SchedulerPodHealthy"];
const ETCD: [&str; 2] = ["EtcdPodHealthy", "EtcdMemberHealthy"];
const MAX_EVIDENCE: usize = 10;

pub fn deletion(check: &mut Check, cluster: &Cluster, _: &Target) {
    if check.view.is_deleting() {
        let fault = Fault::new(Kind::Cluster, &cluster.meta, "The Cluster is being deleted.".to_owned());
        check.report(fault.deleting(cluster.subject(), &cluster.meta).advice("There is nothing to upgrade."));
    }
}

/// A control plane that would not pass its own preflight checks.
pub fn control_plane(check: &mut Check, cluster: &Cluster, _: &Target) {
    let view = check.view;
    check.requires(Data::Machines);
    let Some(pool) = view.control_plane.map(|own| &own.pool) else {
        let kinds = ["ControlPlaneInitialized", "ControlPlaneAvailable", "ControlPlaneReady"];
        if let Some(condition) = cluster.conditions.false_among(&kinds).filter(|_| !view.is_deleting()) {
            let fault = Fault::new(Kind::Cluster, &cluster.meta, "The control plane is not ready.".to_owned());
            check.report(fault.condition(cluster.subject(), condition).advice("Mend what the condition says first."));
        }
        return;
    };
    // Machines come and go in an upgrade that is under way, and the rules say when that has stopped.
    if view.is_deleting() || view.is_upgrading(pool) {
        return;
    }
    let has_etcd_finding = pool.conditions.false_among(&["EtcdClusterHealthy"]).is_some();
    let obstacle = |machine: &Machine| {
        let mut kinds = COMPONENTS.iter().chain(ETCD.iter().filter(|_| !has_etcd_finding));
        match kinds.find_map(|kind| machine.conditions.get(kind)) {
            _ if machine.is_deleting() => Some("is being deleted".to_owned()),
            _ if machine.node.is_none() => Some("has no Node".to_owned()),
            condition => Some(format!("has {}", condition?.describe())),
        }
    };
    let of_machines = view.machines_of(pool).filter_map(|machine| Some((machine.subject(), obstacle(machine)?)));
    let mut obstacles: Vec<_> = of_machines.collect();
    let kinds = ["CertificatesAvailable", "ControlPlaneComponentsHealthy"];
    let own = pool.conditions.false_among(&kinds).map(|condition| format!("has {}", condition.describe()));
    let machines = view.machines_of(pool).count();
    let is_scaling = check.gaps.is_empty() && u32::try_from(machines) != Ok(pool.replicas);
    let scaling = is_scaling.then(|| format!("has {} where it wants {}", count(machines, "machine"), pool.replicas));
    obstacles.extend(own.into_iter().chain(scaling).map(|state| (pool.subject(), state)));
    let Some((first, _)) = obstacles.first() else { return };
    let summary = format!("The control plane replaces no machine until it is stable, and {first} is not.");
    let fault = Fault::of_pool(pool, summary)
        .advice("Wait until the control plane has settled, or mend what its machines report.")
        .describe(pool.kind, &pool.meta);
    check.report(obstacles.iter().take(MAX_EVIDENCE).fold(fault, |fault, (of, state)| fault.evidence(of, state)));
}

/// Nodes that are not ready. Their pods do not end in a drain, and count against every budget.
pub fn nodes(check: &mut Check, _: &Cluster, _: &Target) {
    let (view, now) = (check.view, check.now);
    let sees_nodes = check.requires(Data::Nodes);
    let machine_of = |node: &Node| view.machine_on(&node.meta.name);
    let is_passing = |node: &Node| {
        let has_just_joined = node.meta.created.is_some_and(|time| now.duration_since(time) < GRACE);
        has_just_joined || machine_of(node).is_some_and(Machine::is_deleting)
    };
    let nodes = view.workload.views::<Node>().iter().filter(|node| !node.is_ready && !is_passing(node));
    let of_nodes = nodes.filter_map(|node| {
        let object = view.workload.graph().get(&Kind::Node.open(), "", &node.meta.name)?;
        Some((object.subject(), &*node.meta.name, object.status.conditions.get("Ready")?))
    });
    // Where its Node is gone or out of sight, a Machine still says how it is.
    let mut machines = view.machines.iter().filter(|machine| !machine.is_deleting() && view.node_of(machine).is_none());
    let of_machines = machines.clone().filter_map(|machine| {
        let condition = machine.conditions.false_among(&["NodeReady", "NodeHealthy"])?;
        Some((machine.subject(), machine.node.as_deref()?, condition))
    });
    let unready: Vec<_> = of_nodes.chain(of_machines).collect();
    let Some((subject, name, _)) = unready.first() else {
        if let Some(name) = machines.find_map(|machine| machine.node.as_deref()).filter(|_| sees_nodes) {
            check.gaps.insert(format!("A Machine refers to Node {name}, which is not among the cluster's Nodes."));
        }
        return;
    };
    let summary = match unready.len() {
        1 => format!("Node {name} is not ready, and a rollout may wait for it for ever."),
        all => format!("{all} Nodes are not ready, among them {name}, and a rollout may wait for them for ever."),
    };
    let fault = Fault::about(subject.clone(), summary)
        .advice("Mend or replace each such Node first. The command is for the workload cluster.")
        .kubectl(&["describe", "nodes", name]);
    check.report(unready.iter().take(MAX_EVIDENCE).fold(fault, |fault, (of, _, state)| fault.condition(of, state)));
}

/// An error that holds the cluster up, and that may be too young to be a finding.
pub fn present_error(view: &View) -> Option<String> {
    // Every Node reports an error until its network starts, and only the control plane's would hold the upgrade up.
    let counts = |cause: &&Cause| {
        let pool = cause.pool.as_ref().and_then(|pool| view.pool(pool));
        side_of(cause) == Side::Management
            || pool.is_some_and(|pool| pool.is_control_plane() && !view.is_upgrading(pool))
    };
    causes(view).iter().filter(counts).find(|cause| cause.weight() >= Weight::Error).map(Cause::summary)
}

/// Where a person has told Cluster API to wait. That is their choice, and so only a caution.
pub fn holds(check: &mut Check, cluster: &Cluster, target: &Target) {
    let view = check.view;
    let hooks = cluster.upgrade_hooks().map(|hook| ("The whole cluster".to_owned(), format!("annotation {hook}")));
    let of_pools = view.workers.iter().filter_map(|pool| match view.wanted(pool) {
        _ if pool.rolls_on_delete => Some((pool.subject().to_string(), "strategy OnDelete".to_owned())),
        wanted => Some((pool.subject().to_string(), format!("annotation {}", wanted?.put_off_by?))),
    });
    let holds: Vec<(String, String)> = hooks.chain(of_pools).collect();
    if holds.is_empty() || target.version.is_none() {
        return;
    }
    let summary = "The upgrade will not finish until a person releases what they hold back.".to_owned();
    let fault = Fault::new(Kind::Cluster, &cluster.meta, summary)
        .advice("Remove each annotation when its turn has come. With OnDelete, delete the old Machines by hand.")
        .caution_unless(false);
    check.report(holds.iter().take(MAX_EVIDENCE).fold(fault, |fault, (held, by)| fault.evidence(held, by)));
}
