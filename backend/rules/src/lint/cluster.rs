//! A Cluster's topology, against its class where that is at hand.

use jiff::Timestamp;
use serde_json::Value;

use super::files::{Files, Manifest, add};
use super::kubeadm::{corrupted_thresholds, rejected_values};
use super::placeholders::has_placeholder;
use super::references;
use super::results::{Place, Results};
use super::surroundings::Surroundings;
use crate::check::Fault;
use crate::model::{Class, Cluster, PoolTopology, Topology};
use crate::preflight::{VARIABLES, VERSION_NOT_OFFERED};
use crate::redact::shown;
use crate::rules::kubelet_args_escaped::{self, FAULTY, MENDED, pins};
use crate::rules::removed_flags::COMPONENTS;
use crate::rules::{flag_removed_in_target, legacy_worker_count, pool_labels_not_on_nodes};
use crate::text::{count, list, sentence};
use crate::version::Version;
use crate::view::View;
use crate::{ClusterRef, Inventory, Kind, Severity, schema, stock_classes};

const GIVE_THE_CLASS: &str = "Give the class with --class, or a management cluster with --context.";

/// The Cluster with the first of its classes that lists all its variables, or else with any.
fn inventory(files: &Files, manifest: &Manifest, surroundings: &Surroundings) -> Result<Inventory, String> {
    let mut seen = Inventory::unlabelled_dump();
    add(&mut seen, &manifest.object, manifest.namespace_or_default()).map_err(|error| sentence(&error.to_string()))?;
    let class = seen.views::<Cluster>().iter().next().and_then(Cluster::class);
    if let Some((namespace, name)) = class {
        let written = Some(namespace).filter(|own| *own != manifest.namespace_or_default()).or(manifest.namespace());
        let in_files = files.find_certain(manifest, Kind::ClusterClass.info().kind, name, written);
        let candidates = in_files.map(|index| files.all[index].object.clone()).into_iter();
        let read = |class: Value| {
            let mut own = Inventory::unlabelled_dump();
            add(&mut own, &class, namespace).ok().map(|()| own)
        };
        let classes = candidates.chain(surroundings.classes_named(written, name)).filter_map(read);
        let best = classes.min_by_key(|own| !own.views::<Class>().iter().all(Class::knows_all_variables));
        seen.absorb(best.unwrap_or_else(Inventory::unlabelled_dump));
    }
    seen.tkg_version = surroundings.tkg_version();
    Ok(seen)
}

pub fn check(files: &Files, surroundings: &Surroundings, results: &mut Results) {
    let manifest = &files.all[results.index];
    let seen = match inventory(files, manifest, surroundings) {
        Ok(seen) => seen,
        Err(reason) => return results.blind(reason, &[], ""),
    };
    let namespace = Some(manifest.namespace_or_default().to_owned());
    let reference = ClusterRef { namespace, name: manifest.name().to_owned() };
    let view = View::new(&reference, &seen, &seen);
    let Some((cluster, topology)) = view.cluster.zip(view.topology()) else { return };
    let class_name = cluster.class().map(|(_, name)| name).unwrap_or_default();
    let mut lint = ClusterLint { view: &view, cluster, topology, class_name, results };
    let counts = lint.worker_count();
    lint.kubelet_args();
    lint.removed_flags();
    lint.removed_values();
    // A patch lacks what the manifest under it has, such as its class's required variables.
    if !manifest.is_patch && !class_name.is_empty() && !topology.version.is_empty() {
        lint.pool_labels();
        lint.against_class(&counts);
    }
}

struct ClusterLint<'a> {
    view: &'a View<'a>,
    cluster: &'a Cluster,
    topology: &'a Topology,
    class_name: &'a str,
    results: &'a mut Results,
}

impl<'a> ClusterLint<'a> {
    fn fault(&self, summary: String) -> Fault {
        Fault::new(Kind::Cluster, &self.cluster.meta, summary)
    }

    fn pools(&self) -> impl Iterator<Item = &'a PoolTopology> + use<'a> {
        std::iter::once(&self.topology.control_plane).chain(self.topology.pools())
    }

    /// Returns the fields that it has reported.
    fn worker_count(&mut self) -> Vec<String> {
        let is_stock = || stock_classes::is_among(stock_classes::WITHOUT_COUNT, self.class_name);
        let written = || legacy_worker_count::written(self.topology);
        let Some(counts) = legacy_worker_count::refused(self.view).or_else(|| is_stock().then(written)) else {
            let reason = format!("worker.count is set, and only the class can say whether it may be. {GIVE_THE_CLASS}");
            let field = written().first().map(|(path, _)| path.to_string()).unwrap_or_default();
            self.results.blind(reason, &[legacy_worker_count::RULE.id], field);
            return Vec::new();
        };
        let fields: Vec<String> = counts.iter().map(|(path, _)| path.to_string()).collect();
        if !counts.is_empty() {
            let name = &self.cluster.meta.name;
            let summary = format!(
                "The webhook will refuse Cluster {name}, because class {} does not declare worker.count.",
                self.class_name
            );
            let fault = counts.iter().fold(self.fault(summary), |fault, (path, value)| {
                fault.evidence(path, format!("count: {value}")).highlight("count")
            });
            let fault = fault.advice("Take count out of every worker variable. A pool's size is its replicas in spec.topology.workers.machineDeployments.");
            let (rule, places) =
                (&legacy_worker_count::RULE, fields.iter().map(|field| self.results.place(field)).collect());
            self.results.report(rule.id, rule.severity, fault, places);
        }
        fields
    }

    fn kubelet_args(&mut self) {
        let mut at_risk: Vec<(Place, String)> = Vec::new();
        for pool in self.pools() {
            let Some(variable) = self.topology.effective(pool, pool.kubelet_variable()) else { continue };
            let (path, manifest) = (variable.path(pool.own(&variable.name).map(|_| pool)), self.results.index);
            let place = |arg: &str| Place { manifest, field: path.clone().field(arg).to_string() };
            corrupted_thresholds(
                Kind::Cluster,
                &self.cluster.meta,
                &variable.args(),
                |arg| vec![place(arg)],
                self.results,
            );
            for (arg, pin) in pins::unpinned(self.view, pool) {
                let entry = (place(&arg), shown(&arg, &pin.value));
                if !at_risk.contains(&entry) {
                    at_risk.push(entry);
                }
            }
        }
        let is_stock = || stock_classes::is_among(stock_classes::WITH_EXTENSION, self.class_name).then_some(true);
        let is_exposed = self.view.class().map(Class::is_rendered_by_tkg).or_else(is_stock);
        let tkg = self.view.tkg_version();
        let is_safe = is_exposed == Some(false) || tkg.is_some_and(|tkg| !(FAULTY..MENDED).contains(&tkg));
        let Some((first, _)) = at_risk.first().filter(|_| !is_safe) else { return };
        let Some(tkg) = tkg.filter(|_| is_exposed.is_some()) else {
            let remedy = if tkg.is_none() {
                "Give TKG's version with --tkg-version, or a management cluster with --context."
            } else {
                GIVE_THE_CLASS
            };
            let reason = format!(
                "Kubelet args hold <, > or &, which TKG 2.4.1 to 2.5.2 corrupts under its own classes. {remedy}"
            );
            return self.results.blind(reason, &[kubelet_args_escaped::RULE.id], &first.field);
        };
        let summary =
            format!("TKG {tkg} will corrupt kubelet args that hold <, > or &, and new machines will not join.");
        let fault =
            at_risk.iter().fold(self.fault(summary), |fault, (place, value)| fault.evidence(&place.field, value));
        let fault = fault.advice("Leave these args out until the management cluster runs TKG 2.5.3 or later, or set them by an inline patch in a copy of the class.");
        let rule = &kubelet_args_escaped::RULE;
        self.results.report(rule.id, rule.severity, fault, at_risk.into_iter().map(|(place, _)| place).collect());
    }

    fn removed_flags(&mut self) {
        let rule = &flag_removed_in_target::RULE;
        if let Some(fault) = rule.run(self.view, Timestamp::UNIX_EPOCH).faults.pop() {
            let flags = flag_removed_in_target::in_variables(self.view);
            let places = flags.iter().map(|(path, _)| self.results.place(path)).collect();
            self.results.report(rule.id, rule.severity, fault, places);
        }
    }

    fn removed_values(&mut self) {
        let Some(version) = Version::parse(&self.topology.version) else { return };
        for (pool, variable) in self.topology.all_variables() {
            if COMPONENTS.iter().any(|component| component.variables.contains(&Some(&variable.name))) {
                let manifest = self.results.index;
                let places = |flag: &str| vec![Place { manifest, field: variable.path(pool).field(flag).to_string() }];
                rejected_values((Kind::Cluster, &self.cluster.meta), &variable.args(), version, places, self.results);
            }
        }
    }

    /// Only under TKG. Under another class, a pool's labels are commonly meant for its Machines.
    fn pool_labels(&mut self) {
        use pool_labels_not_on_nodes::{RULE, VARIABLE, unlisted};
        let is_tkg = stock_classes::is_among(stock_classes::ANY, self.class_name)
            || self.view.class().is_some_and(|class| class.schema(VARIABLE, "").is_some())
            || self
                .topology
                .all_variables()
                .any(|(_, variable)| [VARIABLE, "TKR_DATA"].contains(&variable.name.as_str()));
        for pool in self.topology.pools().iter().filter(|_| is_tkg) {
            let labels: Vec<_> =
                unlisted(self.view, pool).into_iter().filter(|(key, _)| !has_placeholder(key)).collect();
            if labels.is_empty() {
                continue;
            }
            let (keys, path) = (list(labels.iter().map(|(key, _)| key)), pool.path().field("metadata").field("labels"));
            let noun = if labels.len() == 1 { "label" } else { "labels" };
            let fault = self.fault(format!("The Nodes of pool {} will not get its {noun} {keys}.", pool.name)).advice(format!(
                "Add each as {{key, value}} to the pool's {VARIABLE} variable, beside the labels that the pool inherits, or \
                 give it a key under node.cluster.x-k8s.io. If it is not meant for Nodes, annotate the Cluster with \
                 unstick.io/silence: {}:KEY.",
                RULE.id
            ));
            let fault = labels.iter().fold(fault, |fault, (key, value)| {
                fault.evidence(&path, format!("{key}={value} is not in {VARIABLE}")).highlight(key)
            });
            let places = labels.iter().map(|(key, _)| self.results.place(path.clone().field(key))).collect();
            self.results.report(RULE.id, RULE.severity, fault, places);
        }
    }

    /// What the webhook would refuse, apart from the `reported` fields.
    fn against_class(&mut self, reported: &[String]) {
        let (name, field) = (self.class_name, self.cluster.class_path());
        let Some(class) = self.view.class() else {
            let reason =
                format!("ClusterClass {name} is not among the files, or several have its name. {GIVE_THE_CLASS}");
            return self.results.not_checked(reason, &[VARIABLES, references::RULE], field);
        };
        if !class.knows_all_variables() {
            let reason = format!(
                "ClusterClass {name} gets variables from an extension, and lists them only on a cluster. {GIVE_THE_CLASS}"
            );
            self.results.not_checked(reason, &[VARIABLES], field);
        }
        let mut refusals = schema::refusals(self.topology, class);
        refusals.retain(|refusal| !reported.contains(&refusal.path) && !has_placeholder(&refusal.path));
        refusals.retain(|refusal| refusal.problem != schema::Problem::BooleanWord);
        if !refusals.is_empty() {
            let summary = format!(
                "Under class {name}, the webhook will refuse {} of this Cluster.",
                count(refusals.len(), "variable field")
            );
            let fault = self.fault(summary).advice("Correct these fields, or declare them in the class.");
            let fault = refusals.iter().fold(fault, |fault, refusal| fault.evidence(&refusal.path, &refusal.problem));
            let places = refusals.iter().map(|refusal| self.results.place(&refusal.path)).collect();
            self.results.report(VARIABLES, Severity::Critical, fault, places);
        }
        let is_undefined =
            |pool: &&PoolTopology| !class.has_worker_class(pool.list(), &pool.class) && !has_placeholder(&pool.class);
        for pool in self.topology.all_workers().filter(is_undefined) {
            let path = pool.path().field("class");
            let fault = self
                .fault(format!(
                    "Pool {} is of the worker class {}, which class {name} does not define.",
                    pool.name, pool.class
                ))
                .evidence(&path, &pool.class)
                .advice(format!("Choose one of the class's spec.workers.{}.", pool.list()));
            self.results.report(references::RULE, Severity::Critical, fault, vec![self.results.place(path)]);
        }
        let (version, listed) = (&self.topology.version, class.kubernetes_versions().collect::<Vec<_>>());
        let is_definite = !has_placeholder(version) && !listed.iter().any(|own| has_placeholder(own));
        let is_listed = listed.iter().any(|own| own.trim_start_matches('v') == version.trim_start_matches('v'));
        if is_definite && !listed.is_empty() && !is_listed {
            let fault = self
                .fault(format!("{version} is not among the versions of class {name}, so the webhook will refuse it."))
                .evidence("The class's kubernetesVersions", list(listed))
                .advice("Choose one of the class's versions, or add this one to them.");
            self.results.report(
                VERSION_NOT_OFFERED,
                Severity::Critical,
                fault,
                vec![self.results.place("spec.topology.version")],
            );
        }
    }
}
