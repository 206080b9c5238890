//! References between manifests, and those that lead to nothing.
//!
//! What is not in the files may be on the cluster. So a reference is a fault only where the files speak against that.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::Value;

use super::files::{Files, Manifest};
use super::placeholders::{has_placeholder, variables};
use super::results::Results;
use super::surroundings::Surroundings;
use crate::check::Fault;
use crate::model::CLUSTER_NAME;
use crate::{ClusterRef, Kind, Severity};

pub const RULE: &str = "reference-to-nothing";

/// The fields with which Cluster API's objects name their parts and templates.
const FIELDS: [&str; 5] = ["infrastructureRef", "controlPlaneRef", "configRef", "ref", "templateRef"];
const CLUSTER: &str = "Cluster";
const CLASS: &str = "ClusterClass";

pub struct Link<'a> {
    field: String,
    pub kind: &'a str,
    pub name: &'a str,
    pub namespace: Option<&'a str>,
    /// The position of the manifest that it leads to.
    target: Option<usize>,
}

pub struct Links<'a> {
    /// For each manifest.
    pub from: Vec<Vec<Link<'a>>>,
    /// The first manifest that refers to each.
    holders: BTreeMap<usize, usize>,
    /// The hand-written manifests that nothing refers to, by folder and kind.
    unused: BTreeMap<(Option<&'a Path>, &'a str), Vec<&'a Manifest>>,
}

impl<'a> Links<'a> {
    pub fn new(files: &Files<'a>) -> Self {
        let resolved = |manifest: &'a Manifest| {
            let mut links = written(manifest);
            links.iter_mut().for_each(|link| link.target = files.find(manifest, link.kind, link.name, link.namespace));
            links
        };
        let from: Vec<Vec<Link>> = files.all.iter().map(resolved).collect();
        let targets = from
            .iter()
            .enumerate()
            .rev()
            .flat_map(|(holder, links)| links.iter().filter_map(move |link| Some((link.target?, holder))));
        let holders: BTreeMap<usize, usize> = targets.collect();
        let mut unused: BTreeMap<_, Vec<&Manifest>> = BTreeMap::new();
        for (index, manifest) in files.all.iter().enumerate() {
            // A Cluster with a topology needs nothing to refer to it.
            if !holders.contains_key(&index) && is_whole_and_written(manifest) && !manifest.has_topology() {
                unused.entry((manifest.file.parent(), manifest.kind())).or_default().push(manifest);
            }
        }
        Self { from, holders, unused }
    }

    pub fn is_used(&self, index: usize) -> bool {
        self.holders.contains_key(&index)
    }

    /// The Cluster that a manifest belongs to, and the position of that Cluster's own manifest.
    pub fn cluster_of(&self, files: &Files, index: usize) -> (ClusterRef, Option<usize>) {
        // A template's holder is a pool or a control plane, whose holder may be the Cluster.
        for at in std::iter::successors(Some(index), |at| self.holders.get(at).copied()).take(3) {
            let manifest = &files.all[at];
            let named = |name: &str| ClusterRef {
                namespace: Some(manifest.namespace_or_default().to_owned()),
                name: name.to_owned(),
            };
            let labelled = manifest.object["metadata"]["labels"][CLUSTER_NAME].as_str();
            match self.from[at].iter().find(|link| link.kind == CLUSTER).map(|link| link.name).or(labelled) {
                _ if manifest.is(Kind::Cluster) => return (named(manifest.name()), Some(at)),
                _ if manifest.is(Kind::ClusterClass) => break,
                Some(name) => return (named(name), files.find(manifest, CLUSTER, name, None)),
                None => {}
            }
        }
        (ClusterRef { namespace: None, name: files.all[index].file.display().to_string() }, None)
    }

    pub fn check(&self, files: &Files, surroundings: &Surroundings, results: &mut Results) {
        let manifest = &files.all[results.index];
        if !is_whole_and_written(manifest) {
            return;
        }
        let mut unseen = BTreeSet::new();
        for link in self.from[results.index].iter().filter(|link| link.target.is_none()) {
            let namespace = link.namespace.or(manifest.namespace());
            let is_known_class = (link.kind == CLASS).then(|| surroundings.has_class(namespace, link.name)).flatten();
            let why = match is_known_class {
                Some(true) => continue,
                Some(false) => Some("neither the files nor the management cluster have it".to_owned()),
                None => self.why_missing(files, results.index, link),
            };
            let Some(why) = why else {
                // What a missing class leaves unchecked is said with the Cluster's variables.
                unseen.extend((link.kind != CLASS).then_some((link.kind, link.name, &link.field)));
                continue;
            };
            let (subject, target) = (manifest.subject(), format!("{} {}", link.kind, link.name));
            let summary = format!("{} {} refers to {target}, which is not there.", subject.kind, subject.name);
            let fault = Fault { silences: manifest.silences(), ..Fault::about(subject, summary) }
                .evidence(&link.field, format!("{target}: {why}"))
                .highlight(link.name)
                .advice(format!(
                    "Correct the name, or add the object. If it is already on the cluster or in a file that was not \
                     given, annotate this object with unstick.io/silence: {RULE}."
                ));
            results.report(RULE, Severity::Warning, fault, vec![results.place(format!("{}.name", link.field))]);
        }
        for (kind, name, field) in unseen {
            results.not_checked(
                format!("{kind} {name} is not among the files, and may be on the cluster."),
                &[RULE],
                field,
            );
        }
    }

    /// What shows that an object which is not among the files is not on the cluster either.
    fn why_missing(&self, files: &Files, holder: usize, link: &Link) -> Option<String> {
        let manifest = &files.all[holder];
        // A name with a variable of its own can become any name.
        let is_comparable = |name: &str| {
            variables(name) == variables(manifest.name()) && has_placeholder(name) == has_placeholder(manifest.name())
        };
        let is_elsewhere = link.namespace.is_some_and(|namespace| Some(namespace) != manifest.namespace());
        if is_elsewhere || !is_comparable(link.name) {
            return None;
        }
        let mut unused = self.unused.get(&(manifest.file.parent(), link.kind)).into_iter().flatten();
        // A folder can hold a choice of classes or of templates, of which none need be used.
        let is_meant = |other: &&&Manifest| {
            is_comparable(other.name()) && (other.file == manifest.file || is_alike(other.name(), link.name))
        };
        if let Some(other) = unused.find(is_meant) {
            return Some(match other.namespace().filter(|_| other.name() == link.name) {
                Some(namespace) => format!("the one of that name is in namespace {namespace}"),
                None => format!("the files have {} instead, which nothing refers to", other.name()),
            });
        }
        let whole = if manifest.is(Kind::ClusterClass) { holder } else { self.cluster_of(files, holder).1? };
        let is_beside = |link: &&Link| link.target.is_some_and(|target| files.all[target].file == manifest.file);
        let parts = &self.from[whole];
        let is_self_contained = files.all[whole].file == manifest.file
            && !files.all[whole].has_topology()
            && 2 * parts.iter().filter(is_beside).count() >= parts.len().max(1);
        is_self_contained
            .then(|| format!("the file holds the other parts of {}, but not this one", files.all[whole].name()))
    }
}

/// Whether two names differ only in a few letters in one place, as after a slip or a half-made renaming.
fn is_alike(a: &str, b: &str) -> bool {
    let head = a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count();
    let tail = a.bytes().rev().zip(b.bytes().rev()).take_while(|(a, b)| a == b).count();
    head + tail + 3 >= a.len().max(b.len())
}

fn is_whole_and_written(manifest: &Manifest) -> bool {
    !manifest.is_patch && !manifest.is_generated()
}

fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// The references of one of Cluster API's own objects, or of a control plane.
fn written(manifest: &Manifest) -> Vec<Link<'_>> {
    let group = manifest.group_kind().group;
    let mut links = Vec::new();
    // An old MachineSet still refers to a template that its pool has left.
    let is_past = manifest.is(Kind::MachineSet);
    if is_past || !["cluster.x-k8s.io", "controlplane.cluster.x-k8s.io"].contains(&group.as_ref()) {
        return links;
    }
    let spec = &manifest.object["spec"];
    let link =
        |field: &str, kind, name, namespace| Link { field: field.to_owned(), kind, name, namespace, target: None };
    if let Some(topology) = spec.get("topology") {
        let (old, new) = (&topology["class"], &topology["classRef"]);
        links.extend(text(old).map(|name| link("spec.topology.class", CLASS, name, text(&topology["classNamespace"]))));
        links.extend(
            text(&new["name"]).map(|name| link("spec.topology.classRef", CLASS, name, text(&new["namespace"]))),
        );
        // The topology controller makes its other parts.
        return links;
    }
    let cluster = text(&spec["clusterName"]).filter(|_| group == "cluster.x-k8s.io");
    links.extend(cluster.map(|name| link("spec.clusterName", CLUSTER, name, None)));
    search("spec", spec, &mut links);
    links
}

fn search<'a>(path: &str, value: &'a Value, links: &mut Vec<Link<'a>>) {
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        search(&format!("{path}[{index}]"), item, links);
    }
    // What a class's variables and patches hold is data, whatever its shape.
    let fields = value.as_object().into_iter().flatten();
    for (name, field) in fields.filter(|(name, _)| !["variables", "patches"].contains(&name.as_str())) {
        let path = format!("{path}.{name}");
        match text(&field["kind"]).zip(text(&field["name"])).filter(|_| FIELDS.contains(&name.as_str())) {
            Some((kind, name)) => {
                links.push(Link { field: path, kind, name, namespace: text(&field["namespace"]), target: None });
            }
            None => search(&path, field, links),
        }
    }
}
