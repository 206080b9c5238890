use std::collections::BTreeSet;

use jiff::SignedDuration;

use crate::check::{Check, Fault, Role};
use crate::data::Data;
use crate::model::Cluster;
use crate::rule::{CATCH_ALL, Link, Scope};
use crate::text::list;
use crate::version::Version;
use crate::{Kind, Manual, RuleInfo, Severity};

pub const RULE: RuleInfo = RuleInfo {
    id: "upgrade-half-finished",
    title: "An upgrade has stopped halfway",
    severity: Severity::Critical,
    grace: SignedDuration::from_mins(45),
    manual: Manual {
        cause: "Something keeps the next machine from being replaced, or the Cluster's version and its TKR label were \
                changed apart. Where another rule knows the cause, this finding is folded under that one.",
        detection: "The versions of the topology, the control plane, the pools, their machines or the label \
                    `run.tanzu.vmware.com/tkr` disagree, and for the grace period no machine has been made or deleted.",
        not_this_fault: "An upgrade that moves, however slowly. A pool whose upgrade a person has deferred, one at or \
                         after a hold, or one whose strategy is `OnDelete`. An upgrade that an annotation \
                         `before-upgrade.hook.cluster.cluster.x-k8s.io` keeps from starting. A cluster with \
                         no topology whose pools run an older version on purpose.",
        remedy: "The finding lists each part's version, and what the controllers say that they wait for. Mend that. Do not \
                 set the version back: Kubernetes cannot be downgraded.",
    },
    scope: Scope::ClusterApi,
    needs: &[Data::Cluster, Data::Pools, Data::ControlPlane, Data::Machines],
    consults: &[Data::Classes, Data::Releases],
    check,
    explains: &[(CATCH_ALL, Link::Subject)],
    fix: None,
};

const TKR: &str = Cluster::RELEASE;

fn check(check: &mut Check) {
    let view = check.view;
    let Some(cluster) = view.cluster.filter(|_| !view.is_deleting()) else { return };
    let mut behind = view.behind();
    behind.retain(|pool| !view.is_deferred(pool));
    let target = view.topology().map(|topology| topology.version.as_str());
    let differs =
        |tkr: &&str| Version::parse(tkr).zip(target.and_then(Version::parse)).is_some_and(|(tkr, own)| tkr != own);
    let odd_tkr = cluster.meta.label(TKR).filter(differs);
    let summary = match behind.first() {
        Some(first) => {
            let target = target.or(first.version.as_deref()).unwrap_or_default();
            format!("The upgrade to {target} has stopped short of {}.", list(behind.iter().map(|pool| pool.title())))
        }
        None if odd_tkr.is_some() => "The Cluster's TKR label names another version than its topology.".to_owned(),
        None => return,
    };
    let mut fault = Fault::new(Kind::Cluster, &cluster.meta, summary)
        .role(Role::Consequence)
        .advice("Mend what the conditions say that the controllers wait for. Do not set the version back.")
        .describe(Kind::Cluster, &cluster.meta);
    fault = match behind.is_empty() {
        true => fault.advice("Run the upgrade again in the way that it was started, so that the label and the version agree. Do not set the version back."),
        false => fault.meanwhile(format!("An upgrade has yet to reach {}.", list(behind.iter().map(|pool| pool.title())))),
    };
    if let Some(target) = target {
        fault = fault.evidence("spec.topology.version", target);
    }
    if let Some(tkr) = odd_tkr {
        fault = fault.evidence(format!("Label {TKR}"), tkr).highlight(tkr);
    }
    for pool in view.pools() {
        let running: BTreeSet<&str> = view.machines_of(pool).filter_map(|machine| machine.version.as_deref()).collect();
        let running = if running.is_empty() { "nothing".to_owned() } else { list(running) };
        fault = fault.evidence(
            pool.subject(),
            format!("asks for {}, and runs {running}", pool.version.as_deref().unwrap_or("no version")),
        );
    }
    let waiting = cluster.conditions.get("TopologyReconciled");
    if let Some(condition) = waiting {
        fault = fault.condition(cluster.subject(), condition);
    }
    let rollouts = behind
        .iter()
        .filter_map(|pool| pool.conditions.get("RollingOut").or(pool.conditions.get("MachinesSpecUpToDate")));
    let begun = rollouts.chain(waiting).filter_map(|condition| condition.since).max();
    // Until the controllers have seen the new version, no object says when it was asked for.
    let is_unseen = cluster.lags || cluster.is_paused() || behind.iter().any(|pool| pool.lags);
    let last_change = view.last_change(view.machines.iter().copied()).max(begun);
    let is_recent = last_change.is_some_and(|time| check.now.duration_since(time) < RULE.grace);
    check.report(fault.since(last_change.filter(|_| is_recent || !is_unseen)));
}
