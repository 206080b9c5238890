use jiff::SignedDuration;
use unstick_graph::Lookup;
use unstick_plan::Goal;

use super::{legacy_worker_count, pause};
use crate::check::{Check, Fault};
use crate::data::{Data, first_gap};
use crate::model::{Bootstrap, Cluster, RELEASE};
use crate::remedy::{Draft, controller_drains, reconciled, topology_drains, waiting};
use crate::rule::{CATCH_ALL, Case, Fix, Link, Scope, Write};
use crate::view::View;
use crate::{Kind, Manual, NoPlan, Plan, Progress, RuleInfo, Severity};

pub const RULE: RuleInfo = RuleInfo {
    id: "cluster-left-paused",
    title: "A cluster has been left paused",
    severity: Severity::Warning,
    grace: SignedDuration::from_hours(1),
    manual: Manual {
        cause: "A person, a backup, `clusterctl move` or TKG's upgrade paused the Cluster and did not resume it. Cluster \
                API then neither upgrades, scales nor repairs it.",
        detection: "`spec.paused` or the annotation `cluster.x-k8s.io/paused` is set. Before v1beta2 nothing records since \
                    when: the server counts from the scan that first saw it, and `unstick check` says that the duration is unknown.",
        not_this_fault: "A pause shorter than the grace period. To keep a cluster paused on purpose, silence the finding.",
        remedy: "The fix unpauses the Cluster, which releases every change that was waiting. There is none while TKG waits \
                 for `ClusterBootstrap.status.resolvedTKR` to match `tkg.tanzu.vmware.com/paused`, or where the Cluster \
                 is being deleted, or shows signs of a move or a restore: clusterctl's annotations, a paused class, no \
                 status, or objects that have gone during the pause. If a leftover `worker.count` would make the webhook refuse the patch, \
                 the same patch removes it.",
    },
    scope: Scope::ClusterApi,
    needs: &[Data::Cluster],
    consults: &[Data::Bootstrap, Data::Classes, Data::Pools, Data::ControlPlane, Data::Machines, Data::VSphereMachines],
    check,
    explains: &[("upgrade-half-finished", Link::Cluster), (CATCH_ALL, Link::Cluster)],
    fix: Some(Fix {
        releases_drain: |view, _, pool| topology_drains(view, pool) || controller_drains(view, pool),
        ..pause::unpausing(Fix::new(&[Write::management("patch", Kind::Cluster)], plan, verify))
    }),
};

const BY_TKG: &str = Cluster::PAUSED_BY_TKG;

/// TKG's ClusterBootstrap controller, which lifts the pause, skips a Cluster of such a release.
fn is_legacy(view: &View, tkr: &str) -> bool {
    let release = view.management.graph().get(&RELEASE, "", tkr);
    release.is_some_and(|release| release.meta.label("run.tanzu.vmware.com/legacy-tkr").is_some())
}

fn with_tkg_advice(view: &View, fault: Fault, cluster: &Cluster, tkr: &str) -> Fault {
    let fault = fault.evidence(format!("Annotation {BY_TKG}"), tkr);
    let name = &cluster.meta.name;
    match view.management.graph().look_up(&RELEASE, "", tkr) {
        _ if is_legacy(view, tkr) => Fault {
            summary: format!("TKG has paused Cluster {name} for {tkr}, and never resumes a Cluster of such a legacy release."),
            ..fault.advice("Nothing will lift this pause. Remove spec.paused and that annotation yourself.")
        },
        Lookup::Absent => Fault {
            summary: format!("TKG has paused Cluster {name} for TanzuKubernetesRelease {tkr}, which does not exist."),
            ..fault.advice("TKG's controllers skip a Cluster without its release. Bring the release back.")
        },
        _ if view.has_cluster_bootstrap() => fault
            .advice("TKG unpauses the cluster once its packages are resolved for the new release. Find out from the ClusterBootstrap and the log of tanzu-addons-controller-manager why they are not.")
            .describe(Kind::ClusterBootstrap, &cluster.meta),
        _ => fault.advice("TKG has paused it until its ClusterBootstrap has resolved that release, and no ClusterBootstrap was seen. Read the log of tanzu-addons-controller-manager."),
    }
}

fn check(check: &mut Check) {
    let Some(cluster) = check.view.cluster.filter(|cluster| cluster.is_paused()) else { return };
    let summary = format!("Cluster {} is paused, so it is not upgraded, scaled or repaired.", cluster.meta.name);
    let how =
        if cluster.spec_paused { "spec.paused: true".to_owned() } else { format!("annotation {}", Cluster::PAUSED) };
    let since = cluster.conditions.get("Paused").and_then(|paused| paused.since);
    let mut fault = Fault::new(Kind::Cluster, &cluster.meta, summary)
        .evidence(cluster.subject(), since.map_or(how.clone(), |since| format!("{how}, since {since}")))
        .highlight(&how)
        .since(since)
        .advice("Finish or undo what paused it. After a move or a restore, make sure that only one management cluster has this Cluster before you unpause it.")
        .describe(Kind::Cluster, &cluster.meta);
    if let Some(tkr) = cluster.meta.annotation(BY_TKG) {
        fault = with_tkg_advice(check.view, fault, cluster, tkr);
    }
    check.report(fault);
}

/// Refuses while whoever paused it may still need the pause.
fn may_resume(view: &View, cluster: &Cluster) -> Result<(), NoPlan> {
    let by_tkg = cluster.meta.annotation(BY_TKG).filter(|tkr| !is_legacy(view, tkr));
    if let Some(reason) = by_tkg.and_then(|_| first_gap(view, &[Data::Bootstrap])) {
        return Err(NoPlan::Blind(reason));
    }
    let resolved = view
        .management
        .views::<Bootstrap>()
        .get(view.namespace(), &cluster.meta.name)
        .map(|own| own.resolved_tkr.as_str());
    if let Some(tkr) = by_tkg.filter(|tkr| Some(*tkr) != resolved) {
        return Err(NoPlan::Unsafe(format!("TKG keeps it paused until its ClusterBootstrap has resolved {tkr}")));
    }
    if cluster.meta.deleted.is_some() {
        return Err(NoPlan::Unsafe(
            "the Cluster is being deleted, and unpaused it would lose all its machines".to_owned(),
        ));
    }
    pause::require_no_move(view, cluster)?;
    pause::require_whole(view, cluster)
}

fn plan(case: &Case) -> Result<Plan, NoPlan> {
    let view = case.view;
    let cluster = view.cluster.ok_or(NoPlan::Gone)?;
    may_resume(view, cluster)?;
    let object = cluster.object();
    let (mut changes, guards) = pause::lift(&object, &[BY_TKG]);
    let counts = legacy_worker_count::removals(view, &object)?;
    let removes_counts = !counts.is_empty();
    changes.extend(counts);

    let mut draft = Draft::new(case.finding, format!("Unpause {}", cluster.meta.name));
    draft.patch(format!("Unpause Cluster {}", cluster.meta.name), (&cluster.meta, &object), changes, guards)?;
    let impact = format!(
        "Cluster API takes the cluster up again: it applies every change made during the pause, and health checks replace \
         unhealthy machines. Make sure that no move, backup or maintenance still relies on the pause. {}",
        draft.releases_topology(view)
    );
    let impact = impact.trim_end().to_owned();
    Ok(if removes_counts {
        let impact = format!("{impact} The patch also removes worker.count, with which the webhook would refuse it.");
        draft.irreversible(
            impact,
            "The webhook would refuse to put count back. The cluster can be paused again by hand.",
        )
    } else {
        draft.reversible(impact, "A rollback pauses the cluster again. What was applied in between stays.")
    })
}

fn verify(view: &View, _: &Plan, _: &Goal) -> Progress {
    match view.cluster {
        Some(cluster) if cluster.is_paused() => Progress::Failed("the Cluster is paused again".to_owned()),
        Some(cluster) if cluster.conditions.get("Paused").is_some() => {
            waiting("Cluster API has not taken the cluster up yet")
        }
        _ => reconciled(view),
    }
}
