//! Faults that a cluster does not have yet, and that an upgrade would bring out.

use super::target::Target;
use super::{arguments, class, drains, readiness, versions};
use crate::check::Check;
use crate::evaluate::{Gaps, finding};
use crate::model::Cluster;
use crate::rules::{
    certificate_expiring, cluster_left_paused, drain_blocked_by_pdb, drain_blocked_by_pod, etcd_unhealthy,
    flag_removed_in_target, kubelet_args_escaped, kubelet_args_pinned, node_not_ready, object_left_paused,
};
use crate::view::View;
use crate::{Context, Finding, Kind, RuleInfo, Severity};

pub const VARIABLES: &str = "variables-refused";
pub const VERSION_NOT_OFFERED: &str = "version-not-offered";

type Prediction = fn(&mut Check, &Cluster, &Target);

/// Under the id of the rule that would report it later, where there is one.
const PREDICTIONS: &[(&str, Prediction)] = &[
    ("cluster-deleting", readiness::deletion),
    ("minor-version-skipped", versions::steps),
    (VERSION_NOT_OFFERED, versions::offered),
    ("upgrade-unfinished", versions::unfinished),
    ("kubelet-skew", versions::skew),
    ("class-incompatible", class::compatibility),
    (VARIABLES, class::refused_variables),
    (kubelet_args_escaped::RULE.id, class::args_at_risk),
    ("value-removed-in-target", arguments::removed_values),
    ("control-plane-unstable", readiness::control_plane),
    (node_not_ready::RULE.id, readiness::nodes),
    (drain_blocked_by_pdb::RULE.id, drains::budgets),
    (drain_blocked_by_pod::RULE.id, drains::awaited_pods),
    (kubelet_args_pinned::RULE.id, class::pinned_class),
    ("upgrade-held", readiness::holds),
];

/// These stand against an upgrade however young or mild their findings are.
const UNFORGIVING: &[&RuleInfo] = &[
    &cluster_left_paused::RULE,
    &object_left_paused::RULE,
    &etcd_unhealthy::RULE,
    &certificate_expiring::RULE,
    &flag_removed_in_target::RULE,
];

/// Rules that are switched off are judged too, since the upgrade would meet their faults all the same.
pub fn predictions(view: &View, context: &Context, target: &Target, gaps: &mut Gaps) -> Vec<Finding> {
    let Some(cluster) = view.cluster else { return Vec::new() };
    let mut reasons = Vec::new();
    for (id, predict) in PREDICTIONS {
        let mut check = Check::new(view, context.now);
        predict(&mut check, cluster, target);
        check.gaps.into_iter().for_each(|reason| gaps.add(reason, id));
        reasons.extend(
            check.faults.iter().map(|fault| fault.advised(id, fault.severity.unwrap_or(Severity::Critical), view)),
        );
    }
    for reason in reasons.iter_mut().filter(|reason| reason.rule == VARIABLES && target.class.is_none()) {
        reason.caused_by = class::cause_of_refusals(view, reason);
    }
    for rule in UNFORGIVING {
        let check = rule.run(view, context.now);
        check.gaps.into_iter().for_each(|reason| gaps.add(reason, rule.id));
        for fault in check.faults {
            // People pause a health check for an upgrade, which does not wait for it.
            let is_health_check = fault.subject.kind == Kind::MachineHealthCheck.info().kind;
            let usual = if is_health_check { Severity::Warning } else { Severity::Critical };
            reasons.push(Finding { severity: fault.severity.unwrap_or(usual), ..finding(view, context, rule, &fault) });
        }
    }
    reasons
}
