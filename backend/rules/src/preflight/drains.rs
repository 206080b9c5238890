//! Drains that an upgrade would start, and that would not end.

use std::collections::BTreeMap;

use super::target::Target;
use crate::Kind;
use crate::check::{Check, Fault};
use crate::data::Data;
use crate::drain::DrainBehavior;
use crate::model::{Cluster, Machine, Pod};
use crate::rules::drain_blocked_by_pdb::with_budget;
use crate::view::View;

/// Whether an upgrade drains a node. One that no Machine or MachinePool has is not Cluster API's to replace.
fn is_drained(view: &View, node: &str) -> bool {
    match view.machine_on(node) {
        Some(machine) => !machine.meta.annotations.contains_key(Machine::SKIP_DRAIN),
        None => !node.is_empty() && (view.machines.is_empty() || view.machine_pools().next().is_some()),
    }
}

/// Whether the Machine is deleted in the end though the pod stays. After the drain it waits for the pod's volumes.
fn gives_up_on(view: &View, pod: &Pod) -> bool {
    view.machine_on(&pod.node).is_some_and(|machine| {
        let holds_volume = pod.has_volume_claim && view.node_of(machine).is_none_or(|node| !node.volumes.is_empty());
        machine.has_drain_timeout && (!holds_volume || machine.limits_volume_wait)
    })
}

const AFTER_TIMEOUT: &str = "holds a drain until its timeout, and the pods that are left are then killed";

pub fn budgets(check: &mut Check, _: &Cluster, _: &Target) {
    let view = check.view;
    for data in [Data::Budgets, Data::ProtectedPods, Data::PodsUnderTwoBudgets] {
        check.requires(data);
    }
    for (budget, mut pods) in view.blocking_budgets(|node| is_drained(view, node)) {
        let name = budget.full_name();
        pods.retain(|pod| view.drain_behavior(pod) == DrainBehavior::Evict);
        if pods.is_empty() {
            if check.requires(Data::Namespaces) {
                check.gaps.insert(format!(
                    "A MachineDrainRule selects by the labels of the namespace of {name}, which was not seen."
                ));
            }
            continue;
        }
        let is_endless = !pods.iter().all(|pod| gives_up_on(view, pod));
        let state = if budget.allowed == 0 { "allows no disruption" } else { "shares a pod with another budget" };
        let summary = match is_endless {
            true => format!("PodDisruptionBudget {name} {state}, and will block a drain."),
            false => format!("PodDisruptionBudget {name} {state}. It {AFTER_TIMEOUT}."),
        };
        let mut fault = with_budget(Fault::new(Kind::PodDisruptionBudget, &budget.meta, summary), budget, &pods);
        let has_timeout = |pod: &&&Pod| view.machine_on(&pod.node).is_some_and(|machine| machine.has_drain_timeout);
        if let Some(pod) = pods.iter().filter(has_timeout).find(|pod| !gives_up_on(view, pod)) {
            let state = "has a drain timeout, but then waits without one for the pod's volume to be detached";
            fault = fault.evidence(format!("The Machine of node {}", pod.node), state);
        }
        check.report(fault.caution_unless(is_endless));
    }
}

/// Pods for whose end a drain waits. Those of a Job end, and those that are restarted do not.
pub fn awaited_pods(check: &mut Check, _: &Cluster, _: &Target) {
    let view = check.view;
    check.requires(Data::AwaitedPods);
    let is_awaited = |pod: &&Pod| {
        !pod.has_ended() && view.drain_behavior(pod) == DrainBehavior::WaitCompleted && is_drained(view, &pod.node)
    };
    let mut by_namespace: BTreeMap<(bool, &str), Vec<&Pod>> = BTreeMap::new();
    for pod in view.workload.views::<Pod>().iter().filter(is_awaited) {
        let is_endless = pod.is_restarted && !gives_up_on(view, pod);
        by_namespace.entry((is_endless, &pod.meta.namespace)).or_default().push(pod);
    }
    for ((is_endless, _), pods) in by_namespace {
        let (first, name) = (pods[0], pods[0].full_name());
        let summary = match (is_endless, first.is_restarted) {
            (true, _) => format!("A drain will wait for pod {name} to complete, and it never does."),
            (false, true) => format!("Pod {name} never completes, and {AFTER_TIMEOUT}."),
            (false, false) => format!("A drain will wait for pod {name} to complete."),
        };
        let fault = Fault::new(Kind::Pod, &first.meta, summary)
            .evidence("Pods of its namespace that a drain waits for", pods.len())
            .advice(
                "Let the pod end first, or take the behavior WaitCompleted from its label or its MachineDrainRule.",
            );
        check.report(fault.caution_unless(is_endless));
    }
}
