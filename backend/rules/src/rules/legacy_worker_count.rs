use jiff::SignedDuration;
use serde_json::Value;
use unstick_plan::Goal;

use crate::check::{Check, Fault};
use crate::data::Data;
use crate::model::{Cluster, Condition, PoolTopology, Topology, Variable};
use crate::remedy::{Draft, reconciled, topology_drains, waiting};
use crate::rule::{CATCH_ALL, Case, Fix, Link, Scope, Write};
use crate::schema::{self, Problem};
use crate::text::{count, list};
use crate::view::View;
use crate::{Change, FindingKey, Guard, Kind, Manual, NoPlan, Path, Plan, Progress, RuleInfo, Severity, Subject};

pub const RULE: RuleInfo = RuleInfo {
    id: ID,
    title: "A leftover worker.count makes the webhook refuse every update",
    severity: Severity::Critical,
    grace: SignedDuration::ZERO,
    manual: Manual {
        cause: "TKG before 2.3 wrote `count` into the `worker` variable, at cluster level and in each pool's overrides. \
                Newer classes do not declare it, so Cluster API's webhook refuses every update of the Cluster, and the \
                topology controller halts. The Tanzu CLI says only that no upgrade is available.",
        detection: "`count` is in either place, and the class's schema for `worker` does not allow it. Where the class \
                    cannot be read, the refusal in the `TopologyReconciled` condition is enough.",
        not_this_fault: "A schema that declares `count`, or has `additionalProperties` or \
                         `x-kubernetes-preserve-unknown-fields`.",
        remedy: "The fix removes every `count` in one patch, and nothing else. It never copies the stale number into \
                 `replicas`. The patch rolls nothing itself, but it releases every change that was waiting, and the \
                 impact names those. It goes before any other fix of the Cluster, and has no way back. It is verified \
                 when a dry-run update is accepted and the topology reconciles. If other fields are undeclared too, there \
                 is no fix, and the finding names them.",
    },
    scope: Scope::ClusterApi,
    needs: &[Data::Cluster],
    consults: &[Data::Classes, Data::Pools, Data::ControlPlane],
    check,
    explains: &[
        ("topology-reconcile-failed", Link::Named),
        ("upgrade-half-finished", Link::Cluster),
        (CATCH_ALL, Link::Subject),
    ],
    fix: Some(Fix {
        stalls_upgrade: |_| true,
        releases_drain: |view, _, pool| topology_drains(view, pool),
        ..Fix::new(&[Write::management("patch", Kind::Cluster)], plan, verify)
    }),
};

const ID: &str = "legacy-worker-count";
const VARIABLE: &str = "worker";
const AUTOSCALER: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group";

/// Whether a condition carries the webhook's refusal, in the wording of any version.
pub fn is_refusal(condition: &Condition) -> bool {
    let message = condition.message.replace('\\', "");
    message.contains("not specified in the variable schema")
        && message.contains("\"worker\"")
        && ["\"worker.count", "\"count\"", "\"count,", ",count\"", ",count,"]
            .iter()
            .any(|field| message.contains(field))
}

fn counts(topology: &Topology) -> impl Iterator<Item = (Option<&PoolTopology>, &Variable, Value)> {
    let workers = topology.all_variables().filter(|(_, variable)| variable.name == VARIABLE);
    workers.filter_map(|(pool, variable)| Some((pool, variable, variable.value().get("count")?.clone())))
}

/// Each `count` that is set, with its place.
pub fn written(topology: &Topology) -> Vec<(Path, Value)> {
    counts(topology).map(|(pool, variable, value)| (variable.path(pool).field("count"), value)).collect()
}

/// Each `count` that the webhook refuses, or `None` where that cannot be known.
pub fn refused(view: &View) -> Option<Vec<(Path, Value)>> {
    let mut refused = Vec::new();
    for (pool, variable, value) in view.topology().into_iter().flat_map(counts) {
        let schema = view.class().and_then(|class| class.schema(VARIABLE, &variable.definition_from));
        let is_refused = match schema {
            Some(schema) => !schema::allows(schema, "count"),
            None if view.class().is_some_and(|class| class.knows_all_variables()) => true,
            None => view.topology_error().is_some_and(is_refusal).then_some(true)?,
        };
        if is_refused {
            refused.push((variable.path(pool).field("count"), value));
        }
    }
    Some(refused)
}

/// This finding, if the Cluster has it: no other patch of the Cluster is accepted before its fix.
pub fn blocker(view: &View, _: &Subject) -> Option<FindingKey> {
    let subject = view.cluster.filter(|_| refused(view).is_some_and(|counts| !counts.is_empty()))?.subject();
    Some(FindingKey { rule: ID.to_owned(), subject })
}

fn check(check: &mut Check) {
    let view = check.view;
    let Some((cluster, (namespace, class))) = view.cluster.and_then(|cluster| Some((cluster, cluster.class()?))) else {
        return;
    };
    let counts = match refused(view) {
        Some(counts) if counts.is_empty() => return,
        Some(counts) => counts,
        None if view.class().is_some() => {
            check.gaps.insert(format!("ClusterClass {namespace}/{class} has yet to list its variables in its status."));
            return;
        }
        None => return check.lacks(Data::Classes, Kind::ClusterClass, namespace, class),
    };
    let name = &cluster.meta.name;
    let summary = format!("Cluster {name} refuses every update, because class {class} does not declare worker.count.");
    let mut fault = Fault::new(Kind::Cluster, &cluster.meta, summary)
        .advice("Remove all of the refused fields in one edit, since a partial removal is refused too. Keep TKR_DATA, and do not copy count into replicas.")
        .kubectl(&["edit", &Kind::Cluster.resource(), "-n", view.namespace(), name]);
    for (path, value) in counts {
        fault = fault.evidence(format!("Cluster {name}, {path}"), format!("count: {value}")).highlight("count");
    }
    if let Some(refusal) = view.topology_error().filter(|error| is_refusal(error)) {
        fault = fault.condition(format!("Cluster {name}"), refusal);
    }
    fault.names.push(ID.to_owned());
    check.report(fault);
}

/// The changes that remove every refused `count`, if the webhook accepts the Cluster after them.
pub fn removals(view: &View, object: &Value) -> Result<Vec<Change>, NoPlan> {
    let paths: Vec<Path> = refused(view).unwrap_or_default().into_iter().map(|(path, _)| path).collect();
    let removed: Vec<String> = paths.iter().map(Path::to_string).collect();
    if let (Some(topology), Some(class), false) = (view.topology(), view.class(), paths.is_empty()) {
        let mut others = schema::refusals(topology, class);
        others.retain(|refusal| refusal.problem == Problem::Undeclared && !removed.contains(&refusal.path));
        if !others.is_empty() {
            let fields = list(others.iter().map(|refusal| &refusal.path));
            return Err(NoPlan::Unsafe(format!(
                "the class does not declare {fields} either, and a person must decide on that"
            )));
        }
    }
    if removed.iter().enumerate().any(|(position, path)| removed[..position].contains(path)) {
        return Err(NoPlan::Unsafe("the worker variable is set more than once in one list".to_owned()));
    }
    Ok(paths.into_iter().map(|path| Change::of(object, path, None)).collect())
}

fn plan(case: &Case) -> Result<Plan, NoPlan> {
    let view = case.view;
    let cluster = view.cluster.ok_or(NoPlan::Gone)?;
    let object = cluster.object();
    let changes = removals(view, &object)?;
    let places = count(changes.len(), "place");
    let mut draft = Draft::new(case.finding, format!("Remove worker.count from {}", cluster.meta.name));
    let guards = vec![Guard::of(&object, cluster.class_path())];
    draft.patch(format!("Remove count in {places}, in one patch"), (&cluster.meta, &object), changes, guards)?;
    draft.must_accept_updates(&object);
    let impact = format!(
        "Removes worker.count in {places}, and leaves replicas alone. The patch itself replaces no node, but it lets the \
         halted topology controller go on. {}{}",
        draft.releases_topology(view),
        unsized_pools(view),
    );
    Ok(draft.irreversible(impact, "There is no way back: the webhook would refuse to put count back."))
}

/// Pools whose size nothing states once `count` is gone.
fn unsized_pools(view: &View) -> String {
    let describe = |wanted: &PoolTopology| {
        let rendered = view.rendered(wanted);
        let has = |limit: &str| {
            let key = format!("{AUTOSCALER}-{limit}-size");
            wanted.metadata.annotations.contains_key(&key)
                || rendered.is_some_and(|pool| pool.meta.annotation(&key).is_some())
        };
        let size = rendered.map_or("its present size is not known".to_owned(), |pool| {
            format!("it now has {}", count(pool.replicas, "node"))
        });
        let is_sized = wanted.replicas.is_some() || has("min") && has("max");
        (!is_sized)
            .then(|| format!(" Pool {} has neither replicas nor the autoscaler's annotations; {size}.", wanted.name))
    };
    view.topology().into_iter().flat_map(Topology::pools).filter_map(describe).collect()
}

fn verify(view: &View, plan: &Plan, _: &Goal) -> Progress {
    let object = view.cluster.map(Cluster::object).unwrap_or_default();
    match plan.changes().find(|change| change.path.get(&object).is_some()) {
        Some(change) => waiting(format!("{} is still there", change.path)),
        None => reconciled(view),
    }
}
