use std::sync::LazyLock;

use jiff::SignedDuration;
use regex_lite::Regex;
use serde_json::{Value, json};
use unstick_plan::{Cure, Goal};

use super::{kubelet_args_escaped, legacy_worker_count};
use crate::check::{Check, Fault};
use crate::data::{Data, first_gap};
use crate::model::{Args, Labels, Machine, Node, Pool, PoolTopology};
use crate::remedy::{Draft, Rollout, is_put_off, revert_changes, rolled_out, unknown_goal};
use crate::rule::{Case, Fix, Scope, Write};
use crate::text::{count, in_domain, list};
use crate::view::View;
use crate::{Change, Guard, Kind, Manual, NoPlan, Plan, Progress, RuleInfo, Segment, Severity};

pub const RULE: RuleInfo = RuleInfo {
    id: ID,
    title: "A pool's labels never reach its Nodes",
    severity: Severity::Warning,
    grace: SignedDuration::ZERO,
    manual: Manual {
        cause: "A pool's `metadata.labels` go to its MachineDeployment and Machines, not to its Nodes. TKG gives Nodes \
                the labels of the `nodePoolLabels` variable, through kubelet's `--node-labels`.",
        detection: "A pool label is neither in the pool's effective `nodePoolLabels` nor on its Nodes, or has another \
                    value there. A label may be meant for the management side: silence one key with the annotation \
                    `unstick.io/silence: pool-labels-not-on-nodes:KEY` on the pool or its Cluster.",
        not_this_fault: "Cluster API's and TKG's own labels. Labels that Cluster API copies to Nodes itself: \
                         `node-role.kubernetes.io`, and the domains `node-restriction.kubernetes.io` and \
                         `node.cluster.x-k8s.io`. A rollout that is already bringing the label.",
        remedy: "The fix adds the chosen keys to the pool's effective `nodePoolLabels` as an override, and keeps every \
                 other override. It replaces every node of the pool. Keys under `kubernetes.io` and `k8s.io` on which \
                 kubelet would exit are never offered, and there is no fix for a class without the variable, or for a \
                 pool whose upgrade is deferred. It is verified when \
                 the new template has the keys, the rollout has ended, and every Node has them.",
    },
    scope: Scope::ClusterApi,
    needs: &[Data::Cluster, Data::Pools],
    consults: &[Data::Machines, Data::Nodes, Data::Templates, Data::Classes],
    check,
    explains: &[],
    fix: Some(Fix {
        goes_after: |view, subject| {
            legacy_worker_count::blocker(view, subject)
                .or_else(|| kubelet_args_escaped::blocker(view, view.pool(subject)?))
        },
        rollback: |view, plan, goal| revert_changes(view, plan, goal, |change, object| reversal(goal, change, object)),
        ..Fix::new(&[Write::management("patch", Kind::Cluster)], plan, verify)
    }),
};

const ID: &str = "pool-labels-not-on-nodes";
pub const VARIABLE: &str = "nodePoolLabels";

/// Matches the keys of a tool's own labels, and of those that Cluster API copies to Nodes itself.
pub const EXEMPT_KEYS: &str = concat!(
    r"^([^/]*\.)?(cluster\.x-k8s\.io|tanzu\.vmware\.com|k14s\.io|node-restriction\.kubernetes\.io)/",
    r"|^node-role\.kubernetes\.io(/|$)|^(tanzuKubernetesRelease|machine-template-hash)$",
);

fn is_exempt(key: &str) -> bool {
    static EXEMPT: LazyLock<Regex> = LazyLock::new(|| Regex::new(EXEMPT_KEYS).expect("a valid pattern"));
    EXEMPT.is_match(key)
}

/// Whether kubelet starts with this among its `--node-labels`.
fn kubelet_accepts(key: &str, value: &str) -> bool {
    let is_plain = |text: &str| text.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_./".contains(letter));
    let is_reserved = in_domain(key, "kubernetes.io") || in_domain(key, "k8s.io");
    let is_allowed = in_domain(key, "kubelet.kubernetes.io")
        || in_domain(key, "node.kubernetes.io")
        || matches!(
            key.split_once('/'),
            Some(
                ("kubernetes.io", "hostname" | "os" | "arch")
                    | ("beta.kubernetes.io", "os" | "arch" | "instance-type")
                    | ("topology.kubernetes.io" | "failure-domain.beta.kubernetes.io", "zone" | "region")
            )
        );
    is_plain(key) && is_plain(value) && (!is_reserved || is_allowed)
}

/// The list that reaches the pool: its override, or the Cluster's, or the class's default.
fn effective(view: &View, wanted: &PoolTopology) -> Vec<Value> {
    let set =
        view.topology().and_then(|topology| topology.effective(wanted, VARIABLE)).map(|variable| variable.value());
    let default = || Some(view.class()?.schema(VARIABLE, "")?["default"].clone());
    set.or_else(default).and_then(|list| serde_json::from_value(list).ok()).unwrap_or_default()
}

/// Of two entries for one key, kubelet takes the last.
fn listed<'a>(entries: &'a [Value], key: &str) -> Option<&'a str> {
    entries.iter().rfind(|entry| entry["key"] == key).map(|entry| entry["value"].as_str().unwrap_or_default())
}

fn rendered<'a>(view: &View<'a>, pool: &Pool, key: &str) -> Option<&'a str> {
    in_kubelet_args(&view.kubeadm(pool)?.kubelet, key)
}

fn in_kubelet_args<'a>(args: &'a Args, key: &str) -> Option<&'a str> {
    let labels = args.get("node-labels")?.rsplit(',');
    labels.filter_map(|label| label.split_once('=')).find(|(own, _)| own.trim() == key).map(|(_, value)| value.trim())
}

fn nodes<'a>(view: &View<'a>, pool: &'a Pool) -> Vec<&'a Node> {
    view.machines_of(pool)
        .filter(|machine| !machine.is_deleting())
        .filter_map(|machine| view.node_of(machine))
        .collect()
}

#[derive(PartialEq)]
enum State {
    OnNodes,
    Coming,
    Unseen,
    /// With where it is seen to be wrong.
    Missing(String),
    /// The pool is set up to have it, and a Node has another value all the same.
    Overwritten(String),
}

/// The labels of a pool that are neither exempt nor silenced, by the Cluster or by the pool's own `silences`.
fn meant_for_nodes<'a>(
    view: &View<'a>,
    wanted: &'a PoolTopology,
    silences: impl Iterator<Item = &'a str>,
) -> Vec<(&'a String, &'a String)> {
    let silences: Vec<&str> = silences.chain(view.cluster.into_iter().flat_map(|own| own.meta.silences())).collect();
    let is_silenced = |key: &str| silences.iter().any(|entry| entry.split_once(':') == Some((ID, key)));
    wanted.metadata.labels.iter().filter(|(key, _)| !is_exempt(key) && !is_silenced(key)).collect()
}

/// The labels that no variable brings to a pool's Nodes, as far as the Cluster alone shows. A null may be anything.
pub fn unlisted<'a>(view: &View<'a>, wanted: &'a PoolTopology) -> Vec<(&'a String, &'a String)> {
    let silences = || {
        wanted.metadata.annotations.get("unstick.io/silence").into_iter().flat_map(|all| all.split([',', ' ', '\n']))
    };
    let variable = view.topology().and_then(|topology| topology.effective(wanted, VARIABLE));
    if variable.is_some_and(|own| own.value().is_null()) || silences().any(|entry| entry == "*" || entry == ID) {
        return Vec::new();
    }
    let (entries, args) = (effective(view, wanted), view.kubelet_variable(wanted));
    let is_brought = |key: &str, value: &str| {
        let may_be_it =
            |entry: &Value| entry["key"].is_null() || entry["key"] == key && entry.get("value") == Some(&Value::Null);
        [listed(&entries, key), in_kubelet_args(&args, key)].contains(&Some(value)) || entries.iter().any(may_be_it)
    };
    meant_for_nodes(view, wanted, silences()).into_iter().filter(|(key, value)| !is_brought(key, value)).collect()
}

/// Each label of a pool that may be meant for its Nodes.
fn states<'a>(view: &View<'a>, pool: &'a Pool, wanted: &'a PoolTopology) -> Vec<(&'a String, &'a String, State)> {
    let labels = meant_for_nodes(view, wanted, pool.meta.silences());
    if labels.is_empty() {
        return Vec::new();
    }
    let (entries, nodes) = (effective(view, wanted), nodes(view, pool));
    let sees_nodes = first_gap(view, &[Data::Machines, Data::Nodes]).is_none();
    let state = |key: &str, value: &str| {
        let other = nodes.iter().find_map(|node| node.meta.label(key).filter(|own| *own != value));
        let is_everywhere = nodes.iter().all(|node| node.meta.label(key) == Some(value));
        let is_rendered = rendered(view, pool, key) == Some(value);
        match (listed(&entries, key), other) {
            (Some(own), _) if own != value => State::Missing(format!("{VARIABLE} has {key}={own}")),
            _ if !sees_nodes => State::Unseen,
            _ if is_everywhere && !nodes.is_empty() => State::OnNodes,
            (_, Some(other)) if is_rendered && view.is_settled(pool) => {
                State::Overwritten(format!("a Node has {key}={other}"))
            }
            (own, _) if own.is_some() || is_rendered => {
                if is_everywhere {
                    State::OnNodes
                } else {
                    State::Coming
                }
            }
            (_, Some(other)) => State::Missing(format!("it is not in {VARIABLE}, and a Node has {key}={other}")),
            (_, None) => State::Missing(format!("it is neither in {VARIABLE} nor on every Node")),
        }
    };
    labels.into_iter().map(|(key, value)| (key, value, state(key, value))).collect()
}

/// The labels that the fix can bring.
fn fixable<'a>(view: &View<'a>, pool: &'a Pool, wanted: &'a PoolTopology) -> Labels {
    let missing = states(view, pool, wanted).into_iter().filter(|(.., state)| matches!(state, State::Missing(_)));
    missing
        .filter(|(key, value, _)| kubelet_accepts(key, value))
        .map(|(key, value, _)| (key.clone(), value.clone()))
        .collect()
}

fn check(check: &mut Check) {
    let view = check.view;
    for wanted in view.topology().into_iter().flat_map(|topology| topology.pools()) {
        let Some(pool) = view.rendered(wanted) else { continue };
        let states = states(view, pool, wanted);
        if states.iter().any(|(.., state)| *state == State::Unseen) {
            check.requires(Data::Machines);
            check.requires(Data::Nodes);
        }
        if states.iter().any(|(.., state)| *state == State::Coming) {
            check.undecided.push(pool.subject());
        }
        let wrong = states.iter().filter_map(|(key, value, state)| match state {
            State::Missing(how) | State::Overwritten(how) => Some((*key, *value, how)),
            _ => None,
        });
        let wrong: Vec<_> = wrong.collect();
        if wrong.is_empty() {
            continue;
        }
        let keys = list(wrong.iter().map(|(key, ..)| key));
        let noun = if wrong.len() == 1 { "label" } else { "labels" };
        let mut fault = Fault::of_pool(pool, format!("The Nodes of {} do not get its {noun} {keys}.", pool.title())).advice(format!(
            "If a label is meant for Nodes, label them by other means, or give it a key under node.cluster.x-k8s.io, which \
             Cluster API copies itself. If not, silence it with the annotation unstick.io/silence: {ID}:KEY on the Cluster."
        ));
        for (key, value, how) in wrong {
            let note = if kubelet_accepts(key, value) { "" } else { "; kubelet may not set this label" };
            let source = format!("Cluster {}, {}.metadata.labels", view.reference.name, wanted.path());
            fault = fault.evidence(source, format!("{key}={value}: {how}{note}")).highlight(&format!("{key}={value}"));
        }
        fault.keys = fixable(view, pool, wanted).into_keys().collect();
        check.report(fault.kubectl(&["edit", &Kind::Cluster.resource(), "-n", view.namespace(), &view.reference.name]));
    }
}

fn chosen(case: &Case, mut labels: Labels) -> Result<Labels, NoPlan> {
    if labels.is_empty() {
        return Err(NoPlan::Unsafe(format!("{VARIABLE} cannot bring any of these labels")));
    }
    let Some(keys) = &case.choice.keys else { return Ok(labels) };
    let offered = list(labels.keys());
    if let Some(key) = keys.iter().find(|key| !labels.contains_key(*key)) {
        return Err(NoPlan::BadChoice(format!("{key} is not a key that this fix can add; choose from {offered}")));
    }
    labels.retain(|key, _| keys.contains(key));
    if labels.is_empty() { Err(NoPlan::BadChoice(format!("choose at least one of {offered}"))) } else { Ok(labels) }
}

fn plan(case: &Case) -> Result<Plan, NoPlan> {
    let view = case.view;
    let pool = view.pool(&case.finding.subject).ok_or(NoPlan::Gone)?;
    let (cluster, wanted) = view.cluster.zip(view.wanted(pool)).ok_or(NoPlan::Gone)?;
    if is_put_off(view, pool) {
        return Err(NoPlan::Unsafe(format!(
            "the upgrade of {} is deferred, and until it starts Cluster API passes no change on to that pool",
            pool.title()
        )));
    }
    let inherited = view.topology().and_then(|topology| topology.effective(wanted, VARIABLE));
    let from = inherited.map_or("", |variable| &variable.definition_from);
    match view.class() {
        Some(class) if class.schema(VARIABLE, from).is_some() => {}
        Some(class) => return Err(NoPlan::Unsafe(format!("class {} has no variable {VARIABLE}", class.meta.name))),
        None => {
            let reason =
                first_gap(view, &[Data::Classes]).unwrap_or_else(|| "its ClusterClass is not there".to_owned());
            return Err(NoPlan::Blind(reason));
        }
    }
    // Without the templates, corrupted kubelet args that would keep the new nodes from joining could go unnoticed.
    if let Some(reason) = first_gap(view, &[Data::Templates]) {
        return Err(NoPlan::Blind(reason));
    }
    let labels = chosen(case, fixable(view, pool, wanted))?;
    let before = effective(view, wanted);
    let mut entries = before.clone();
    for (key, value) in &labels {
        set(&mut entries, key, Some(json!({ "key": key, "value": value })));
    }

    let object = cluster.object();
    let mut guards = vec![Guard::of(&object, cluster.class_path())];
    guards.extend(
        labels.keys().map(|key| Guard::of(&object, wanted.path().field("metadata").field("labels").field(key))),
    );
    let change = if wanted.own(VARIABLE).is_some() {
        Change::of(&object, wanted.override_path(VARIABLE).field("value"), Some(json!(entries)))
    } else {
        guards.extend(wanted.sources(VARIABLE).pop().map(|path| Guard::of(&object, path)));
        let mut variable = json!({ "name": VARIABLE, "value": entries });
        if !from.is_empty() {
            variable["definitionFrom"] = json!(from);
        }
        Change::of(&object, wanted.override_path(VARIABLE), Some(variable))
    };
    let added = list(labels.iter().map(|(key, value)| format!("{key}={value}")));
    let mut draft = Draft::new(case.finding, format!("Bring {} to the Nodes of {}", list(labels.keys()), pool.title()));
    draft.patch(format!("Add {added} to the pool's {VARIABLE}"), (&cluster.meta, &object), vec![change], guards)?;
    draft.replaces(pool, pool.replicas);
    draft.cure(Cure::NodeLabels { labels, entries_before: before });
    let impact = format!(
        "Replaces every node of {}, {} in all, {}. The new ones have {added}, and keep their \
         other labels and their size. The pool has its own {VARIABLE}, so labels that are later added at cluster level \
         will no longer reach it.",
        pool.title(),
        count(pool.replicas, "node"),
        draft.pace(pool),
    );
    Ok(draft.reversible(impact, "A rollback takes these labels out again, and replaces the pool's nodes once more."))
}

/// Replaces, adds or removes the entries for a key.
fn set(entries: &mut Vec<Value>, key: &str, entry: Option<Value>) {
    let position = entries.iter().position(|own| own["key"] == key).unwrap_or(entries.len());
    entries.retain(|own| own["key"] != key);
    entries.splice(position..position, entry);
}

/// Where others have changed the list since, only this fix's keys go back.
fn reversal(goal: &Goal, change: &Change, object: &Value) -> Change {
    let Cure::NodeLabels { labels, entries_before } = &goal.cure else { return change.reversed() };
    let is_whole_override = matches!(change.path.0.last(), Some(Segment::Item { .. }));
    let path = if is_whole_override { change.path.clone().field("value") } else { change.path.clone() };
    let is_as_left = change.path.get(object) == change.after.as_ref();
    let Some(mut entries) = path.get(object).and_then(Value::as_array).filter(|_| !is_as_left).cloned() else {
        return change.reversed();
    };
    for (key, value) in labels {
        if listed(&entries, key) == Some(value) {
            set(&mut entries, key, entries_before.iter().rfind(|entry| entry["key"] == **key).cloned());
        }
    }
    Change::of(object, path, Some(json!(entries)))
}

fn verify(view: &View, plan: &Plan, goal: &Goal) -> Progress {
    let Cure::NodeLabels { labels, .. } = &goal.cure else { return unknown_goal() };
    if let Some(reason) = first_gap(view, &[Data::Nodes]) {
        return Progress::Blind(reason);
    }
    let has_all = |node: &Node| labels.iter().all(|(key, value)| node.meta.label(key) == Some(value));
    let is_rendered = |pool: &Pool| labels.iter().all(|(key, value)| rendered(view, pool, key) == Some(value));
    let shows_change = |machine: &Machine| view.node_of(machine).is_some_and(has_all);
    rolled_out(view, plan, goal, Rollout { is_rendered, shows_change })
}
