//! The built-in rules. One file holds one rule: its manual, detection, fix and verification.

pub(crate) mod certificate_expiring;
pub(crate) mod cluster_left_paused;
mod deletion_blocked;
pub(crate) mod drain_blocked_by_pdb;
pub(crate) mod drain_blocked_by_pod;
mod drain_timeout;
pub(crate) mod etcd_unhealthy;
pub(crate) mod flag_removed_in_target;
pub(crate) mod general;
mod health_check_short_circuited;
mod ids;
pub(crate) mod kubelet_args_escaped;
pub(crate) mod kubelet_args_pinned;
pub(crate) mod legacy_worker_count;
mod machine_failed;
mod machine_never_joins;
mod machine_without_address;
pub(crate) mod node_not_ready;
mod node_without_provider_id;
mod nodeconfig_stall;
pub(crate) mod object_left_paused;
mod package_reconcile_failed;
mod pause;
pub(crate) mod pool_labels_not_on_nodes;
mod remediation_annotation_stale;
pub(crate) mod removed_flags;
pub(crate) mod removed_values;
mod replacement;
mod stuck_unexplained;
mod topology_reconcile_failed;
mod unjoined;
mod upgrade_half_finished;
pub(crate) mod user;
mod vcenter_unreachable;
mod vm_clone_failed;
mod vm_deleted;
mod volume_detach_stuck;
mod webhook_certificate_invalid;
mod webhook_unavailable;

use crate::{Registry, RuleInfo, Settings, UnknownRules};

/// Every rule, with causes before their symptoms.
pub fn catalog() -> &'static [RuleInfo] {
    static RULES: &[RuleInfo] = &[
        webhook_unavailable::RULE,
        webhook_certificate_invalid::RULE,
        legacy_worker_count::RULE,
        cluster_left_paused::RULE,
        object_left_paused::RULE,
        topology_reconcile_failed::RULE,
        vcenter_unreachable::RULE,
        kubelet_args_escaped::RULE,
        flag_removed_in_target::RULE,
        nodeconfig_stall::RULE,
        vm_deleted::RULE,
        remediation_annotation_stale::RULE,
        etcd_unhealthy::RULE,
        vm_clone_failed::RULE,
        machine_failed::RULE,
        machine_without_address::RULE,
        node_without_provider_id::RULE,
        machine_never_joins::RULE,
        drain_blocked_by_pdb::RULE,
        drain_blocked_by_pod::RULE,
        volume_detach_stuck::RULE,
        deletion_blocked::RULE,
        health_check_short_circuited::RULE,
        upgrade_half_finished::RULE,
        certificate_expiring::RULE,
        package_reconcile_failed::RULE,
        kubelet_args_pinned::RULE,
        pool_labels_not_on_nodes::RULE,
        node_not_ready::RULE,
        stuck_unexplained::RULE,
    ];
    RULES
}

impl RuleInfo {
    pub fn find(id: &str) -> Option<&'static RuleInfo> {
        catalog().iter().find(|rule| rule.id == id)
    }
}

impl Settings {
    pub fn validate(&self) -> Result<(), UnknownRules> {
        Registry::default().validate(self)
    }
}

#[cfg(test)]
mod tests {
    use super::catalog;

    #[test]
    fn every_symptom_is_a_rule_that_comes_after_its_cause() {
        for (position, rule) in catalog().iter().enumerate() {
            for (symptom, _) in rule.explains {
                assert!(
                    catalog()[position + 1..].iter().any(|later| later.id == *symptom),
                    "{} explains {symptom}",
                    rule.id
                );
            }
        }
    }
}
