//! Values of extra args that a later Kubernetes rejects, though it still has the flag.

use std::collections::BTreeSet;

use super::target::{Target, TargetVersion};
use crate::check::{Check, Fault};
use crate::model::{Cluster, Kubeadm, TOPOLOGY_OWNED};
use crate::rules::removed_flags::{COMPONENTS, Component};
use crate::rules::removed_values::{ADVICE, NEWEST_GATES_MINOR, kubeadm_gate_removed_between, removed_between};
use crate::text::list;
use crate::version::Version;

/// The kubeadm configuration of a pool, on its way from one version to another.
struct Configuration<'a> {
    /// The pool, as a sentence names it.
    title: String,
    kubeadm: &'a Kubeadm,
    from: Version,
    to: &'a TargetVersion,
}

pub fn removed_values(check: &mut Check, _: &Cluster, target: &Target) {
    let view = check.view;
    let Some(to) = &target.version else { return };
    for pool in view.pools() {
        let Some((kubeadm, from)) = view.kubeadm(pool).zip(pool.version.as_deref().and_then(Version::parse)) else {
            continue;
        };
        let stays =
            |component: &Component, flag: &str| view.wanted(pool).is_none() || component.is_set_for(view, pool, flag);
        let fault = |summary| Fault::of_pool(pool, summary).describe(pool.kind, &pool.meta);
        Configuration { title: pool.title(), kubeadm, from, to }.judge(check, stays, fault);
    }
    for (pool, kubeadm, from) in view.kubeadm_machine_pools() {
        let configuration = Configuration { title: format!("MachinePool {}", pool.meta.name), kubeadm, from, to };
        let stays = |_: &Component, _: &str| pool.meta.label(TOPOLOGY_OWNED).is_none();
        configuration.judge(check, stays, |summary| Fault::of_object(pool, summary));
    }
}

impl Configuration<'_> {
    /// `stays` says whether a flag will certainly be there after the upgrade. A class can render other args for another
    /// version, and what it will render cannot be read in advance.
    fn judge(self, check: &mut Check, stays: impl Fn(&Component, &str) -> bool, fault: impl FnOnce(String) -> Fault) {
        let Self { title, kubeadm, from, to } = self;
        let (mut names, mut evidence, mut is_certain) = (BTreeSet::new(), Vec::new(), false);
        for component in COMPONENTS {
            for (flag, name, minor) in removed_between((component.args)(kubeadm), from, to.number) {
                is_certain |= stays(component, flag);
                evidence.push((format!("{} --{flag}", component.name), format!("{name}, which 1.{minor} rejects")));
                names.insert(name);
            }
        }
        // Only a caution: an upgrade runs `kubeadm join`, which may not check the gates as `kubeadm init` does.
        for name in &kubeadm.feature_gates {
            if let Some(minor) = kubeadm_gate_removed_between(name, from, to.number) {
                evidence.push(("kubeadm featureGates".to_owned(), format!("{name}, which 1.{minor} no longer has")));
                names.insert(name);
            }
        }
        let sets_gates = COMPONENTS.iter().any(|component| (component.args)(kubeadm).contains_key("feature-gates"));
        if !names.is_empty() {
            let summary =
                format!("Kubernetes {to} no longer has {}, which the configuration of {title} names.", list(names));
            let fault = fault(summary).advice(ADVICE).caution_unless(is_certain);
            check.report(evidence.into_iter().fold(fault, |fault, (source, value)| fault.evidence(source, value)));
        } else if sets_gates && to.number.minor > NEWEST_GATES_MINOR.max(from.minor) {
            let summary = format!(
                "The args of {title} set feature gates, and Unstick knows which were removed only up to v1.{NEWEST_GATES_MINOR}."
            );
            let advice = format!("Look each gate up in the release notes of {to}.");
            check.report(fault(summary).advice(advice).caution_unless(false));
        }
    }
}
