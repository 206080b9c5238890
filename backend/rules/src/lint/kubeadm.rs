//! The extra args of control planes, pools and bootstrap templates that are written by hand.

use jiff::Timestamp;

use super::files::{Files, add};
use super::references::Links;
use super::results::{Place, Results};
use crate::check::Fault;
use crate::escapes::residues;
use crate::model::{Args, ControlPlane, Meta, Pool, Template};
use crate::redact::shown;
use crate::rules::kubelet_args_escaped::corrupt::rejected_thresholds;
use crate::rules::removed_flags::COMPONENTS;
use crate::rules::{flag_removed_in_target, kubelet_args_escaped, removed_values};
use crate::text::list;
use crate::version::Version;
use crate::view::View;
use crate::{ClusterRef, Inventory, Kind, Path, Severity};

const KUBELET: &str = "kubeletExtraArgs";

pub fn check(files: &Files, links: &Links, kind: Kind, results: &mut Results) {
    let manifest = &files.all[results.index];
    // A rollout leaves the old template behind.
    if kind == Kind::KubeadmConfigTemplate && manifest.is_generated() && !links.is_used(results.index) {
        return;
    }
    let (namespace, mut inventory) = (manifest.namespace_or_default(), Inventory::unlabelled_dump());
    if let Err(error) = add(&mut inventory, &manifest.object, namespace) {
        return results.blind(crate::sentence(&error.to_string()), &[], "");
    }
    let of_pool = links.from[results.index].iter().find(|link| link.kind == Kind::KubeadmConfigTemplate.info().kind);
    let template = of_pool.and_then(|link| files.find_certain(manifest, link.kind, link.name, link.namespace));
    // A template that cannot be read says so for itself.
    let template = template.filter(|index| add(&mut inventory, &files.all[*index].object, namespace).is_ok());
    let configured = template.unwrap_or(results.index);
    let places = |component: &str, arg: &str| arg_places(files, configured, component, arg);

    let reference = ClusterRef { namespace: Some(namespace.to_owned()), name: String::new() };
    let view = View {
        control_plane: inventory.views::<ControlPlane>().iter().next(),
        workers: inventory.views::<Pool>().iter().collect(),
        ..View::new(&reference, &inventory, &inventory)
    };
    let own = view.control_plane.map(|own| (&own.pool.meta, &own.kubeadm));
    let as_template = inventory.views::<Template>().iter().next().filter(|_| kind == Kind::KubeadmConfigTemplate);
    if let Some((meta, kubeadm)) = own.or(as_template.map(|own| (&own.meta, &own.kubeadm))) {
        corrupted_thresholds(kind, meta, &kubeadm.kubelet, |arg| places(KUBELET, arg), results);
    }
    let Some(pool) = view.pools().next() else { return };
    let rule = &flag_removed_in_target::RULE;
    let version = pool.version.as_deref().and_then(Version::parse);
    if let Some((kubeadm, version)) = view.kubeadm(pool).zip(version) {
        for component in COMPONENTS {
            let places = |flag: &str| places(component.field, flag);
            rejected_values((kind, &pool.meta), (component.args)(kubeadm), version, places, results);
        }
    }
    let flags = flag_removed_in_target::rendered(&view, pool, version.or(Some(Version::LATEST)));
    if let Some(fault) = rule.run(&view, Timestamp::UNIX_EPOCH).faults.pop() {
        let places = flags.iter().flat_map(|flag| places(flag.component.field, &flag.name)).collect();
        results.report(rule.id, rule.severity, fault.advice("Remove the flags."), places);
    } else if version.is_none() && !flags.is_empty() {
        let flags = list(flags.iter().map(|flag| format!("{} from 1.{}", flag.title(), flag.removed_in)));
        let reason = format!("The version is not given, and Kubernetes rejects {flags}.");
        results.not_checked(reason, &[flag_removed_in_target::RULE.id], "spec");
    }
}

/// Feature gates, admission plugins and cloud providers that `version` no longer has.
pub fn rejected_values(
    (kind, meta): (Kind, &Meta),
    args: &Args,
    version: Version,
    places: impl Fn(&str) -> Vec<Place>,
    results: &mut Results,
) {
    for (flag, name, minor) in removed_values::removed_between(args, Version::new(1, 0, 0), version) {
        let fault = Fault::new(kind, meta, format!("Kubernetes {version} rejects {name} in --{flag}."))
            .evidence(flag, format!("{name}, which 1.{minor} rejects"))
            .advice(removed_values::ADVICE);
        results.report(removed_values::ID, Severity::Critical, fault, places(flag));
    }
}

/// Thresholds that were copied from a rendered object after TKG had corrupted them.
pub fn corrupted_thresholds(
    kind: Kind,
    meta: &Meta,
    args: &Args,
    places: impl Fn(&str) -> Vec<Place>,
    results: &mut Results,
) {
    let rule = &kubelet_args_escaped::RULE;
    for (arg, value) in rejected_thresholds(args) {
        let fault = Fault::new(kind, meta, format!("Kubelet will exit, because its {arg} holds corrupted text."))
            .evidence(arg, shown(arg, value))
            .highlight(residues(value).next().unwrap_or_default())
            .advice("Write < in place of u003c, as in memory.available<500Mi.");
        results.report(rule.id, rule.severity, fault, places(arg));
    }
}

/// Where a component's arg is set: as a key in v1beta1, and as a named item in v1beta2.
pub fn arg_places(files: &Files, manifest: usize, component: &str, arg: &str) -> Vec<Place> {
    let holders = match component {
        KUBELET => ["initConfiguration", "joinConfiguration"].map(|node| [node, "nodeRegistration", KUBELET]).to_vec(),
        _ => vec![["clusterConfiguration", component, "extraArgs"]],
    };
    let roots: [&[&str]; 4] = [
        &["spec"],
        &["spec", "kubeadmConfigSpec"],
        &["spec", "template", "spec"],
        &["spec", "template", "spec", "kubeadmConfigSpec"],
    ];
    let lists = roots.iter().flat_map(|root| holders.iter().map(|holder| Path::fields(&[*root, &holder[..]].concat())));
    let paths = lists.flat_map(|args| [args.clone().field(arg), args.item(arg)]);
    let set = paths.filter(|path| path.get(&files.all[manifest].object).is_some());
    set.map(|path| Place { manifest, field: path.to_string() }).collect()
}
