use std::collections::BTreeSet;

use jiff::SignedDuration;

use super::drain_timeout;
use crate::check::{Check, Fault};
use crate::data::{Data, draining};
use crate::model::{Budget, Pod};
use crate::rule::{Link, Scope};
use crate::text::list;
use crate::{Kind, Manual, RuleInfo, Severity};

pub const RULE: RuleInfo = RuleInfo {
    id: "drain-blocked-by-pdb",
    title: "A PodDisruptionBudget blocks a node's drain",
    severity: Severity::Critical,
    grace: SignedDuration::from_mins(20),
    manual: Manual {
        cause: "Cluster API drains a node before it deletes the Machine, and waits for ever when a budget allows no \
                disruption. Typically one replica has `minAvailable: 1`, or the other replicas are not ready.",
        detection: "A Machine has been deleting for the grace period, and a pod on its node is under a budget that allows \
                    no disruption, or under two budgets. Older versions say only `Draining`, so the pods and budgets are read.",
        not_this_fault: "Pods that a drain leaves alone or may always evict: those of a DaemonSet, mirror pods, finished \
                         and pending ones, and those that their label or a MachineDrainRule skips. A Machine that waits at another stage of its deletion.",
        remedy: "Best, the workload's owner scales it up, mends its unready pods, or relaxes the budget. Failing that, the \
                 fix gives this one Machine's drain a timeout that has already run out, which kills the pods that its \
                 impact names. It is verified when the Machine is gone. There is no fix while the node has volumes \
                 attached. The upgrade preflight finds such budgets in advance.",
    },
    scope: Scope::ClusterApi,
    needs: &[Data::Cluster, Data::Machines, Data::DrainingPods],
    consults: &[
        Data::Nodes,
        Data::Budgets,
        Data::ProtectedPods,
        Data::PodsUnderTwoBudgets,
        Data::DrainRules,
        Data::Namespaces,
        Data::Pools,
        Data::ControlPlane,
    ],
    check,
    explains: &[("upgrade-half-finished", Link::Cluster)],
    fix: Some(drain_timeout::FIX),
};

/// Adds a budget, its pods and their owners, and what to do about them.
pub fn with_budget(mut fault: Fault, budget: &Budget, pods: &[&Pod]) -> Fault {
    let (state, wrong, remedy) = match budget.allowed {
        0 => (
            format!("0 disruptions allowed; healthy pods: {}, of which it needs {}", budget.healthy, budget.desired),
            "0 disruptions allowed",
            "to add a replica, to mend the pods that are not ready, or to relax the budget",
        ),
        _ => (
            "shares a pod with another budget, and the API server evicts no such pod".to_owned(),
            "another budget",
            "to change the budgets' selectors, so that each pod is under one",
        ),
    };
    fault = fault.evidence(budget.meta.subject(Kind::PodDisruptionBudget), state).highlight(wrong);
    let owner = |pod: &&Pod| {
        pod.meta.owners.first().map_or("no controller".to_owned(), |own| format!("{} {}", own.kind, own.name))
    };
    let owners: BTreeSet<String> = pods.iter().map(owner).collect();
    fault
        .evidence("Its pods", format!("{}, owned by {}", list(pods.iter().map(|pod| pod.full_name())), list(owners)))
        .advice(format!("Ask the workload's owner {remedy}. The drain then goes on by itself. The commands are for the workload cluster."))
        .describe(Kind::PodDisruptionBudget, &budget.meta)
        .kubectl(&["get", "pods", "-n", &budget.meta.namespace, "-o", "wide"])
}

fn check(check: &mut Check) {
    let view = check.view;
    for (machine, node) in draining(view) {
        let sees_all = check.requires(Data::Budgets) & check.requires(Data::DrainingPods);
        let budgets = view.blocking_budgets(|own| own == node);
        let fault = |budget: String| {
            Fault::of_machine(view, machine, format!("{budget} the drain of node {node}."))
                .deleting(machine.subject(), &machine.meta)
        };
        if !budgets.is_empty() {
            let names = list(budgets.iter().map(|(budget, _)| budget.full_name()));
            let fault = fault(match budgets.len() {
                1 => format!("PodDisruptionBudget {names} blocks"),
                _ => format!("PodDisruptionBudgets {names} block"),
            });
            check.report(budgets.iter().fold(fault, |fault, (budget, pods)| with_budget(fault, budget, pods)));
        } else if !sees_all
            && let Some(said) = machine.conditions.iter().find(|own| own.message.contains("disruption budget"))
        {
            let fault = fault("A PodDisruptionBudget blocks".to_owned())
                .condition(machine.subject(), said)
                .advice("Find the budget on the workload cluster, and ask its owner to add a replica or to relax it.")
                .kubectl(&["get", &Kind::PodDisruptionBudget.resource(), "-A"]);
            check.report(fault);
        }
    }
}
