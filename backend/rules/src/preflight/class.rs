//! What the Cluster's class, or a coming one, would refuse or render wrongly.

use super::target::Target;
use crate::check::{Check, Fault};
use crate::data::Data;
use crate::model::Cluster;
use crate::redact::shown;
use crate::rules::kubelet_args_escaped::{FAULTY, MENDED, pins};
use crate::rules::legacy_worker_count;
use crate::text::{count, list};
use crate::view::View;
use crate::{Finding, FindingKey, Kind, schema};

/// A coming class that lacks a pool's worker class, or is made for another provider.
pub fn compatibility(check: &mut Check, cluster: &Cluster, target: &Target) {
    let Some((topology, coming)) = cluster.topology.as_ref().zip(target.class.as_deref()) else { return };
    let undefined = topology.all_workers().filter(|pool| !coming.has_worker_class(pool.list(), &pool.class));
    let mut evidence: Vec<(String, String)> = undefined
        .map(|pool| (format!("Pool {}", pool.name), format!("its class {} is not defined", pool.class)))
        .collect();
    for part in ["infrastructure", "controlPlane"] {
        let kinds = check.view.class().and_then(|own| own.template_kind(part)).zip(coming.template_kind(part));
        let changed = kinds.filter(|(own, coming)| own != coming);
        evidence.extend(changed.map(|(own, coming)| (format!("spec.{part}"), format!("{own} would become {coming}"))));
    }
    if !evidence.is_empty() {
        let summary = format!("The webhook will refuse to move this Cluster to class {}.", coming.meta.name);
        let fault = Fault::new(Kind::Cluster, &cluster.meta, summary)
            .advice("Choose a class with the same kinds of templates, and with every worker class that a pool uses.");
        check.report(evidence.into_iter().fold(fault, |fault, (source, value)| fault.evidence(source, value)));
    }
}

pub fn refused_variables(check: &mut Check, cluster: &Cluster, target: &Target) {
    let Some((topology, (namespace, name))) = cluster.topology.as_ref().zip(cluster.class()) else { return };
    let Some(class) = target.class_for(check.view) else {
        return check.lacks(Data::Classes, Kind::ClusterClass, namespace, name);
    };
    if !class.knows_all_variables() {
        check.gaps.insert(format!("ClusterClass {namespace}/{name} has yet to list its variables in its status."));
    }
    let refusals = schema::refusals(topology, class);
    if refusals.is_empty() {
        return;
    }
    let summary = format!(
        "Under class {}, the webhook will refuse {} of this Cluster.",
        class.meta.name,
        count(refusals.len(), "variable field")
    );
    let fault = Fault::new(Kind::Cluster, &cluster.meta, summary)
        .advice("Correct these fields in one edit, before the class changes if you can. Do not copy worker.count into replicas: it is stale.")
        .kubectl(&["edit", &Kind::Cluster.resource(), "-n", &cluster.meta.namespace, &cluster.meta.name]);
    check.report(refusals.iter().fold(fault, |fault, refusal| fault.evidence(&refusal.path, &refusal.problem)));
}

/// The finding about `worker.count`, if its fix removes every field that a reason of [`refused_variables`] names.
pub fn cause_of_refusals(view: &View, reason: &Finding) -> Option<FindingKey> {
    let counts: Vec<String> = legacy_worker_count::refused(view)?.iter().map(|(path, _)| path.to_string()).collect();
    let is_all = reason.evidence.iter().all(|field| counts.contains(&field.source));
    legacy_worker_count::blocker(view, &reason.subject).filter(|_| is_all)
}

pub fn args_at_risk(check: &mut Check, cluster: &Cluster, target: &Target) {
    let view = check.view;
    let Some((topology, class)) = view.topology().zip(target.class_for(view)) else { return };
    let tkg = view.tkg_version();
    if !class.is_rendered_by_tkg()
        || tkg >= Some(MENDED)
        || target.class.is_none() && tkg.is_some_and(|tkg| tkg < FAULTY)
    {
        return;
    }
    let mut evidence = Vec::new();
    for pool in std::iter::once(&topology.control_plane).chain(topology.pools()) {
        // A coming class has none of the present one's pins.
        let args = if target.class.is_some() { pins::at_risk(view, pool) } else { pins::unpinned(view, pool) };
        let place = if pool.name.is_empty() { "The control plane".to_owned() } else { format!("Pool {}", pool.name) };
        evidence.extend(args.into_iter().map(|(key, pin)| (format!("{place}, {key}"), shown(&key, &pin.value))));
    }
    if evidence.is_empty() {
        return;
    }
    let is_certain = tkg >= Some(FAULTY);
    let summary = match tkg.filter(|_| is_certain) {
        Some(tkg) => {
            format!("TKG {tkg} will corrupt kubelet args that hold <, > or &, and new machines will not join.")
        }
        None => "Kubelet args hold <, > or &, which TKG from 2.4.1 to 2.5.2 may corrupt.".to_owned(),
    };
    let fault = Fault::new(Kind::Cluster, &cluster.meta, summary)
        .advice("Upgrade the management cluster to TKG 2.5.3 or later first. Otherwise the first pool will stall until the fix of kubelet-args-escaped is approved.")
        .caution_unless(is_certain);
    check.report(evidence.into_iter().fold(fault, |fault, (source, value)| fault.evidence(source, value)));
}

pub fn pinned_class(check: &mut Check, cluster: &Cluster, _: &Target) {
    let Some((class, origin)) = check.view.class().and_then(|class| Some((class, class.origin()?))) else { return };
    let summary =
        format!("The Cluster is on {}, a pinned copy that does not follow upgrades of {origin}.", class.meta.name);
    let pools = list(pins::of(class).into_keys());
    let fault = Fault::new(Kind::Cluster, &cluster.meta, summary)
        .evidence(class.meta.subject(Kind::ClusterClass), format!("pins kubelet args of {pools}"))
        .advice("Upgrade the management cluster to TKG 2.5.3 or later, and approve the fix of kubelet-args-pinned, which returns the Cluster to the stock class.");
    check.report(fault);
}
