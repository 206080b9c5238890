use jiff::SignedDuration;

use super::drain_timeout;
use crate::check::{Check, Fault};
use crate::data::{Data, draining};
use crate::drain::DrainBehavior;
use crate::model::Pod;
use crate::rule::{Link, Scope};
use crate::text::list;
use crate::{Kind, Manual, RuleInfo, Severity};

pub const RULE: RuleInfo = RuleInfo {
    id: "drain-blocked-by-pod",
    title: "A pod that stays Terminating blocks a node's drain",
    severity: Severity::Critical,
    grace: SignedDuration::from_mins(10),
    manual: Manual {
        cause: "The drain waits until every evicted pod is gone. A finalizer whose controller no longer runs, or a \
                container or mount that kubelet cannot stop, keeps the pod for ever.",
        detection: "A pod on a draining node is still there a grace period after its own termination period has ended.",
        not_this_fault: "A pod within its termination period, however long that is. A DaemonSet's pod. A pod on an \
                         unreachable node, for which Cluster API does not wait.",
        remedy: "Bring back the controller that owns the finalizer. Remove a finalizer only when its owner says that its \
                 work is done. With no finalizer, read the kubelet's log on the node. Failing that, the fix gives this one \
                 Machine's drain a timeout, as for `drain-blocked-by-pdb`.",
    },
    scope: Scope::ClusterApi,
    needs: &[Data::Cluster, Data::Machines, Data::DrainingPods],
    consults: &[Data::Nodes, Data::DrainRules, Data::AwaitedPods, Data::Pools, Data::ControlPlane],
    check,
    explains: &[("upgrade-half-finished", Link::Cluster)],
    fix: Some(drain_timeout::FIX),
};

fn check(check: &mut Check) {
    let view = check.view;
    for (machine, node) in draining(view) {
        if view.node_of(machine).is_some_and(|node| node.has_taint("node.kubernetes.io/unreachable")) {
            continue;
        }
        // A pod's deletionTimestamp is the end of its termination period.
        let is_overdue = |pod: &&Pod| {
            view.drain_behavior(pod) != DrainBehavior::Skip && pod.meta.deleted.is_some_and(|end| end <= check.now)
        };
        let pods: Vec<&Pod> = view.pods_on(node).filter(is_overdue).collect();
        let Some(first) = pods.iter().min_by_key(|pod| pod.meta.deleted) else { continue };
        let summary = format!("Pod {} stays Terminating, and blocks the drain of node {node}.", first.full_name());
        let mut fault = Fault::of_machine(view, machine, summary)
            .deleting(machine.subject(), &machine.meta)
            .since(first.meta.deleted.max(machine.meta.deleted))
            .advice("Bring back the controller that owns the finalizer, and remove a finalizer only when its owner says that its work is done. For a pod with none, read the kubelet's log on the node. The commands are for the workload cluster.");
        for pod in &pods {
            let finalizers = list(&pod.meta.finalizers);
            let held = if finalizers.is_empty() {
                "no finalizer: kubelet has not stopped it".to_owned()
            } else {
                format!("finalizer {finalizers}")
            };
            fault = fault
                .evidence(pod.meta.subject(Kind::Pod), format!("Terminating, with {held}"))
                .highlight(&finalizers)
                .describe(Kind::Pod, &pod.meta);
        }
        check.report(fault);
    }
}
