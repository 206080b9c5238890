//! Removed flags in the kubeadm configurations that a Cluster gets from its class, and that a MachinePool refers to.

use std::collections::BTreeSet;

use serde_json::Value;

use super::files::{Files, Manifest};
use super::kubeadm::arg_places;
use super::results::{Place, Results};
use crate::check::Fault;
use crate::rules::flag_removed_in_target::RULE;
use crate::rules::removed_flags::{COMPONENTS, Component};
use crate::text::list;
use crate::version::Version;

struct SetFlag {
    component: &'static Component,
    name: &'static str,
    removed_in: u32,
    place: Place,
}

impl SetFlag {
    fn title(&self) -> String {
        format!("{} --{}", self.component.name, self.name)
    }
}

pub fn of_machine_pool(files: &Files, results: &mut Results) {
    let pool = &files.all[results.index];
    let machine = &pool.object["spec"]["template"]["spec"];
    let Some(version) = machine["version"].as_str().and_then(Version::parse) else { return };
    let config = referent(files, pool, &machine["bootstrap"]["configRef"]);
    report(files, version, config.map(|config| rejected(files, config, version)).unwrap_or_default(), results);
}

pub fn of_class(files: &Files, results: &mut Results) {
    let cluster = &files.all[results.index];
    let topology = &cluster.object["spec"]["topology"];
    let Some(version) = topology["version"].as_str().and_then(Version::parse) else { return };
    let name = topology["class"].as_str().or(topology["classRef"]["name"].as_str()).unwrap_or_default();
    let namespace = topology["classNamespace"].as_str().or(topology["classRef"]["namespace"].as_str());
    let Some(class) = files.find_certain(cluster, "ClusterClass", name, namespace) else { return };
    let (class, mut holders) = (&files.all[class], Vec::new());
    let spec = &class.object["spec"];
    holders.push(&spec["controlPlane"]);
    for sort in ["machineDeployments", "machinePools"] {
        let is_used = |worker: &&Value| items(&topology["workers"][sort]).any(|pool| pool["class"] == worker["class"]);
        let used = items(&spec["workers"][sort]).filter(is_used);
        holders.extend(used.flat_map(|worker| [&worker["template"]["bootstrap"], &worker["bootstrap"]]));
    }
    let references = holders.into_iter().flat_map(|holder| [&holder["ref"], &holder["templateRef"]]);
    let templates: BTreeSet<usize> = references.filter_map(|reference| referent(files, class, reference)).collect();
    let flags = templates.into_iter().flat_map(|template| rejected(files, template, version));
    let (doubtful, certain): (Vec<_>, Vec<_>) = flags.partition(|flag| may_be_patched_away(spec, flag));
    if !doubtful.is_empty() {
        let flags = list(doubtful.iter().map(SetFlag::title).collect::<BTreeSet<_>>());
        let reason = format!(
            "Kubernetes {version} rejects {flags} in the templates of class {name}, unless its patches take them out."
        );
        results.not_checked(reason, &[RULE.id], "spec.topology.version");
    }
    report(files, version, certain, results);
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn referent(files: &Files, holder: &Manifest, reference: &Value) -> Option<usize> {
    files.find_certain(
        holder,
        reference["kind"].as_str()?,
        reference["name"].as_str()?,
        reference["namespace"].as_str(),
    )
}

fn rejected(files: &Files, manifest: usize, version: Version) -> Vec<SetFlag> {
    let mut found = Vec::new();
    for component in COMPONENTS {
        for (removed_in, names) in component.removed.iter().filter(|(minor, _)| *minor <= version.minor) {
            for name in *names {
                let places = arg_places(files, manifest, component.field, name).into_iter();
                found.extend(places.map(|place| SetFlag { component, name, removed_in: *removed_in, place }));
            }
        }
    }
    found
}

/// What a class renders cannot be read in advance, so any patch that reaches the flag or its list is a doubt.
fn may_be_patched_away(class: &Value, flag: &SetFlag) -> bool {
    let reaches = |operation: &Value| {
        let path = operation["path"].as_str().unwrap_or_default().trim_start_matches('/').replace('/', ".");
        flag.place.field.starts_with(&path) || operation["op"] != "add" && path.contains(flag.component.field)
    };
    items(&class["patches"]).any(|patch| {
        let mut operations = items(&patch["definitions"]).flat_map(|definition| items(&definition["jsonPatches"]));
        !patch["external"].is_null() || operations.any(reaches)
    })
}

fn report(files: &Files, version: Version, flags: Vec<SetFlag>, results: &mut Results) {
    if flags.is_empty() {
        return;
    }
    let manifest = &files.all[results.index];
    let titles = list(flags.iter().map(SetFlag::title).collect::<BTreeSet<_>>());
    let summary = format!(
        "Kubernetes {version} rejects {titles}, which the machines of {} {} get.",
        manifest.kind(),
        manifest.name()
    );
    let fault = Fault { silences: manifest.silences(), ..Fault::about(manifest.subject(), summary) };
    let fault = flags.iter().fold(fault.advice("Remove the flags."), |fault, flag| {
        let source = files.all[flag.place.manifest].subject();
        fault.evidence(source, format!("{}, removed in 1.{}", flag.title(), flag.removed_in))
    });
    results.report(RULE.id, RULE.severity, fault, flags.into_iter().map(|flag| flag.place).collect());
}
