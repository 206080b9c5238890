//! Objects on a management cluster and one workload cluster, and the collector's and executor's parts played on them.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use unstick_rules::graph::{Fetch, GroupKind, Listing};
use unstick_rules::{
    Action, Choice, ClusterRef, ClusterReport, Context, Coverage, Diagnosis, Finding, Inventory, Kind, LogQuery,
    NoPlan, Plan, Progress, Registry, Settings, Side, Snapshot, kubeconfig_secrets, management_fetches,
    workload_fetches,
};

#[derive(Clone)]
pub struct World {
    pub cluster: ClusterRef,
    pub management: Vec<Value>,
    pub workload: Vec<Value>,
    pub logs: BTreeMap<LogQuery, String>,
    /// Kinds whose lists are refused.
    pub forbidden: Vec<GroupKind>,
    pub context: Context,
    pub registry: Registry,
}

pub fn kind_of(object: &Value) -> Option<Kind> {
    Kind::of(object["apiVersion"].as_str()?, object["kind"].as_str()?)
}

fn any_kind_of(object: &Value) -> GroupKind {
    GroupKind::of(object["apiVersion"].as_str().unwrap_or_default(), object["kind"].as_str().unwrap_or_default())
}

pub fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

fn is_selected(object: &Value, query: &Listing) -> bool {
    let terms = |selector: &Option<String>| -> Vec<String> {
        selector.iter().flat_map(|selector| selector.split(',')).map(str::to_owned).collect()
    };
    let labels = &object["metadata"]["labels"];
    let has_label =
        |term: &String| term.split_once('=').map_or(!labels[term].is_null(), |(key, value)| labels[key] == value);
    let has_field = |term: &String| {
        let (path, value) = term.split_once('=').expect("a field selector");
        object.pointer(&format!("/{}", path.replace('.', "/"))).is_some_and(|field| field == value)
    };
    any_kind_of(object) == query.kind
        && query
            .namespace
            .as_ref()
            .is_none_or(|namespace| [json!(namespace), Value::Null].contains(&object["metadata"]["namespace"]))
        && terms(&query.labels).iter().all(has_label)
        && terms(&query.fields).iter().all(has_field)
}

fn insert(inventory: &mut Inventory, object: &Value) {
    // One that cannot be read becomes a blind spot, which the tests look for.
    let _ = inventory.add(&any_kind_of(object), object["apiVersion"].as_str().unwrap_or_default(), &object.to_string());
}

impl World {
    pub fn empty(namespace: &str, name: &str, now: Timestamp) -> Self {
        Self {
            cluster: ClusterRef { namespace: Some(namespace.to_owned()), name: name.to_owned() },
            management: Vec::new(),
            workload: Vec::new(),
            logs: BTreeMap::new(),
            forbidden: Vec::new(),
            context: Context::new(now, Settings::default()),
            registry: Registry::default(),
        }
    }

    /// Answers requests as an API server would, until the rules have no more. Returns them too.
    fn serve(&self, objects: &[Value], next: impl Fn(&Inventory) -> Vec<Fetch>) -> (Inventory, Vec<Fetch>) {
        let (mut seen, mut made) = (Inventory::live().read_for(&self.registry), Vec::new());
        for _ in 0..12 {
            for request in next(&seen) {
                let mut coverage = Coverage::Complete;
                match &request {
                    Fetch::List(query) if self.forbidden.contains(&query.kind) => {
                        coverage = Coverage::Unseen("403 Forbidden".to_owned());
                    }
                    Fetch::List(query) if query.kind == Kind::Cluster.open() && self.management.is_empty() => {
                        coverage = Coverage::NotServed;
                    }
                    Fetch::List(query) => {
                        objects
                            .iter()
                            .filter(|object| is_selected(object, query))
                            .for_each(|one| insert(&mut seen, one));
                    }
                    Fetch::Kinds(group) => {
                        let kinds = objects.iter().map(any_kind_of).filter(|kind| kind.group == **group);
                        kinds.for_each(|kind| seen.graph_mut().note_served(kind));
                    }
                    Fetch::Log(log) => match self.logs.get(log) {
                        Some(text) => seen.insert_log(log.clone(), text),
                        None => coverage = Coverage::Unseen("the kubelet did not answer".to_owned()),
                    },
                }
                made.push(request.clone());
                seen.graph_mut().record(request, coverage);
            }
        }
        assert_eq!(next(&seen), [], "the requests must come to an end");
        (seen, made)
    }

    /// A scan of the fleet, or what is fetched for one fix, with the requests made of each side.
    pub fn collect(&self, for_fix: bool) -> (Snapshot, [Vec<Fetch>; 2]) {
        let (cluster, settings) = (self.cluster.clone(), &self.context.settings);
        let of_management = |seen: &Inventory| management_fetches(seen, Some(&cluster).filter(|_| for_fix), settings);
        if cluster.namespace.is_none() {
            let both = |seen: &Inventory| {
                [of_management(seen), workload_fetches(&cluster, seen, seen, settings, for_fix)].concat()
            };
            let (own, made) = self.serve(&[self.management.clone(), self.workload.clone()].concat(), both);
            let own = Arc::new(own);
            return (Snapshot { cluster, management: own.clone(), workload: own }, [made, Vec::new()]);
        }
        let (mut management, first) = self.serve(&self.management, of_management);
        let secrets = kubeconfig_secrets(None);
        if !self.forbidden.contains(&Kind::Secret.open()) {
            self.management
                .iter()
                .filter(|one| is_selected(one, &secrets))
                .for_each(|one| insert(&mut management, one));
            management.graph_mut().record(Fetch::List(secrets), Coverage::Complete);
        }
        let (workload, second) =
            self.serve(&self.workload, |seen| workload_fetches(&cluster, &management, seen, settings, for_fix));
        (Snapshot { cluster, management: Arc::new(management), workload: Arc::new(workload) }, [first, second])
    }

    /// The same objects as a dump without a manifest.
    pub fn dump(&self) -> Snapshot {
        let [management, workload] = [&self.management, &self.workload].map(|objects| {
            let mut inventory = Inventory::unlabelled_dump().read_for(&self.registry);
            objects.iter().for_each(|object| insert(&mut inventory, object));
            self.logs.iter().for_each(|(log, text)| inventory.insert_log(log.clone(), text));
            Arc::new(inventory)
        });
        Snapshot { cluster: self.cluster.clone(), management, workload }
    }

    pub fn report(&self) -> ClusterReport {
        unstick_rules::evaluate(&self.collect(false).0, &self.context)
    }

    pub fn diagnosis(&self) -> Diagnosis {
        unstick_rules::diagnose(&self.collect(false).0, &self.context)
    }

    /// The rules that find something, in the report's order. Nothing may be out of sight.
    #[track_caller]
    pub fn found(&self) -> Vec<String> {
        let report = self.report();
        assert_eq!(report.blind_spots, []);
        report.findings.into_iter().map(|finding| finding.rule).collect()
    }

    #[track_caller]
    pub fn finding(&self, rule: &str) -> Finding {
        let findings = self.report().findings;
        findings.iter().find(|one| one.rule == rule).cloned().unwrap_or_else(|| panic!("no {rule} among {findings:#?}"))
    }

    #[track_caller]
    pub fn propose(&self, rule: &str) -> Result<Plan, NoPlan> {
        unstick_rules::propose(&self.collect(true).0, &self.context, &self.finding(rule).key(), &Choice::default())
    }

    pub fn verify(&self, plan: &Plan) -> Progress {
        unstick_rules::verify(&self.collect(true).0, &self.context, plan)
    }

    pub fn gates(&self, plan: &Plan) -> Vec<String> {
        unstick_rules::holds(&self.collect(true).0, &self.context, plan).into_iter().map(|hold| hold.gate).collect()
    }

    pub fn rollback(&self, plan: &Plan) -> Result<Plan, NoPlan> {
        unstick_rules::rollback(&self.collect(true).0, plan)
    }

    /// Makes a plan's writes. No controller reacts.
    #[track_caller]
    pub fn apply(&mut self, plan: &Plan) {
        for step in &plan.steps {
            let objects = if step.side == Side::Management { &mut self.management } else { &mut self.workload };
            let is_target = |object: &Value| object["kind"] == step.object.kind && name_of(object) == step.object.name;
            match &step.action {
                Action::Patch(edit) => {
                    let object = objects.iter_mut().find(|object| is_target(object)).expect("the patched object");
                    *object = edit.applied_to(object).expect("an edit that fits");
                }
                Action::Create { manifest } => {
                    assert!(!objects.iter().any(is_target), "{} exists", step.object.name);
                    objects.push(manifest.clone());
                }
                Action::Delete { uid } => {
                    objects.retain(|object| object["metadata"]["uid"] != **uid);
                    // A Machine takes its Node along.
                    self.workload.retain(|object| object["kind"] != "Node" || name_of(object) != step.object.name);
                }
                Action::AwaitReconciled => {
                    let status =
                        objects.iter().find(|one| one["kind"] == "ClusterClass").map(|one| one["status"].clone());
                    objects.iter_mut().find(|object| is_target(object)).expect("the class")["status"] = json!(status);
                }
            }
        }
    }

    pub fn wait(&mut self, minutes: i64) {
        self.context.now += SignedDuration::from_mins(minutes);
    }

    /// Keeps the marks of a scan, as the server does.
    pub fn remember(&mut self) {
        let known = self.context.first_seen.clone().unwrap_or_default();
        let dated = |mark: String| (mark.clone(), known.get(&mark).copied().unwrap_or(self.context.now));
        self.context.first_seen = Some(self.report().marks.into_iter().map(dated).collect());
    }

    /// The first object of a kind whose name starts so.
    #[track_caller]
    pub fn get(&mut self, kind: &str, prefix: &str) -> &mut Value {
        let mut all = self.management.iter_mut().chain(&mut self.workload);
        let found = all.find(|object| object["kind"] == kind && name_of(object).starts_with(prefix));
        found.unwrap_or_else(|| panic!("no {kind} {prefix}"))
    }

    pub fn topology(&mut self) -> &mut Value {
        let name = self.cluster.name.clone();
        &mut self.get("Cluster", &name)["spec"]["topology"]
    }
}
