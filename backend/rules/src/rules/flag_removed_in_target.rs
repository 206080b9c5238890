use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;
use unstick_plan::{Cure, Goal};

use super::removed_flags::{COMPONENTS, Component};
use super::{kubelet_args_escaped, legacy_worker_count};
use crate::check::{Check, Fault};
use crate::data::{Data, first_gap};
use crate::model::{Args, Kubeadm, Machine, Pool, TOPOLOGY_OWNED};
use crate::redact::shown;
use crate::remedy::{Draft, Rollout, is_put_off, reconciled, rolled_out};
use crate::rule::{CATCH_ALL, Case, Fix, Link, Scope, Write};
use crate::text::{count, list};
use crate::version::Version;
use crate::view::View;
use crate::{Change, Guard, Kind, Manual, NoPlan, Path, Plan, Progress, RuleInfo, Severity};

pub const RULE: RuleInfo = RuleInfo {
    id: "flag-removed-in-target",
    title: "An extra arg is one that the target version rejects",
    severity: Severity::Critical,
    grace: SignedDuration::ZERO,
    manual: Manual {
        cause: "Kubernetes removes flags, and a component exits on one that it does not know. Kubelet lost \
                `container-runtime` in 1.27, and the API server `cloud-provider` in 1.33. New machines of that version \
                never become ready.",
        detection: "An extra-args variable of the Cluster, or the rendered args of a pool, a MachinePool or the control \
                    plane, has a flag that is gone from the version they ask for. The upgrade preflight checks against its target version \
                    instead. Unstick knows the flags that were removed from 1.24 to 1.37.",
        not_this_fault: "A flag that is only deprecated. The same name on a component that still has it, such as kubelet's \
                         `cloud-provider`.",
        remedy: "The fix removes the flags from the variables and overrides, in one patch. That replaces the machines that \
                 have them. It is verified when the rendered args lack them and the rollouts have ended. A flag that comes \
                 from the class, or from a template that no topology owns, gets advice.",
    },
    scope: Scope::ClusterApi,
    needs: &[Data::Cluster, Data::Pools, Data::ControlPlane, Data::Templates],
    consults: &[Data::Classes, Data::PoolConfigs],
    check,
    explains: &[
        ("machine-never-joins", Link::Cluster),
        ("upgrade-half-finished", Link::Cluster),
        (CATCH_ALL, Link::Subject),
    ],
    fix: Some(Fix {
        goes_after: |view, subject| {
            let escaped = || rolled(view).into_iter().find_map(|(pool, _)| kubelet_args_escaped::blocker(view, pool));
            legacy_worker_count::blocker(view, subject).or_else(escaped)
        },
        stalls_upgrade: |_| true,
        cures_machine,
        ..Fix::new(&[Write::management("patch", Kind::Cluster)], plan, verify)
    }),
};

pub struct Flag {
    pub component: &'static Component,
    pub name: String,
    value: String,
    pub removed_in: u32,
}

impl Flag {
    pub fn title(&self) -> String {
        format!("{} --{}", self.component.name, self.name)
    }

    fn add_to(&self, fault: Fault, source: String) -> Fault {
        let Self { name, value, removed_in, .. } = self;
        fault.evidence(source, format!("{name}: {}, removed in 1.{removed_in}", shown(name, value))).highlight(name)
    }
}

impl Component {
    fn rejected(&'static self, args: &Args, version: Option<Version>) -> Vec<Flag> {
        let gone = self.removed.iter().filter(|(minor, _)| version >= Some(Version::new(1, *minor, 0)));
        let flag = |name: &str, removed_in| {
            Some(Flag { component: self, name: name.to_owned(), value: args.get(name)?.clone(), removed_in })
        };
        gone.flat_map(|(minor, names)| names.iter().filter_map(|name| flag(name, *minor))).collect()
    }
}

fn target(view: &View) -> Option<Version> {
    view.target.or_else(|| Version::parse(&view.topology()?.version))
}

/// The rejected flags that the Cluster's variables set, each with its place.
pub fn in_variables(view: &View) -> Vec<(Path, Flag)> {
    let mut found = Vec::new();
    for (pool, variable) in view.topology().into_iter().flat_map(|topology| topology.all_variables()) {
        let Some(component) = COMPONENTS.iter().find(|own| own.variables.contains(&Some(&variable.name))) else {
            continue;
        };
        let flags = component.rejected(&variable.args(), target(view));
        found.extend(flags.into_iter().map(|flag| (variable.path(pool).field(&flag.name), flag)));
    }
    found
}

/// The flags of a pool's kubeadm configuration that a version rejects.
pub fn rendered(view: &View, pool: &Pool, version: Option<Version>) -> Vec<Flag> {
    view.kubeadm(pool).map(|kubeadm| rejected_in(kubeadm, version)).unwrap_or_default()
}

fn rejected_in(kubeadm: &Kubeadm, version: Option<Version>) -> Vec<Flag> {
    COMPONENTS.iter().flat_map(|own| own.rejected((own.args)(kubeadm), version)).collect()
}

/// The pools that have rendered a flag from a variable, with those flags.
fn rolled<'a>(view: &View<'a>) -> Vec<(&'a Pool, Vec<Flag>)> {
    let with_flags = |pool: &'a Pool| {
        let mut flags = rendered(view, pool, target(view));
        flags.retain(|flag| flag.component.is_set_for(view, pool, &flag.name));
        (!flags.is_empty()).then_some((pool, flags))
    };
    // A pool whose upgrade is deferred is rendered anew only with that upgrade.
    view.pools().filter(|pool| !is_put_off(view, pool)).filter_map(with_flags).collect()
}

/// Whether the machine's own version rejects a flag that the fix takes from its pool.
fn cures_machine(view: &View, machine: &Machine) -> bool {
    let version = machine.version.as_deref().and_then(Version::parse);
    let is_rejected = |flag: &Flag| version >= Some(Version::new(1, flag.removed_in, 0));
    rolled(view).iter().any(|(pool, flags)| pool.has(machine) && flags.iter().any(is_rejected))
}

fn titles<'a>(flags: impl Iterator<Item = &'a Flag>) -> String {
    list(flags.map(Flag::title).collect::<BTreeSet<_>>())
}

fn check(check: &mut Check) {
    let view = check.view;
    let flags = in_variables(view);
    if let (Some(cluster), Some(target), false) = (view.cluster, target(view), flags.is_empty()) {
        let summary = format!(
            "Kubernetes {target} rejects {}, which the Cluster sets.",
            titles(flags.iter().map(|(_, flag)| flag))
        );
        let fault = Fault::new(Kind::Cluster, &cluster.meta, summary)
            .advice("Remove the flags from the Cluster's variables, and from its class if that sets them too.")
            .kubectl(&["edit", &Kind::Cluster.resource(), "-n", view.namespace(), &cluster.meta.name]);
        check.report(
            flags
                .iter()
                .fold(fault, |fault, (path, flag)| flag.add_to(fault, format!("{}, {path}", cluster.subject()))),
        );
    }
    for pool in view.pools().filter(|pool| pool.meta.deleted.is_none()) {
        let own = pool.version.as_deref().and_then(Version::parse);
        let mut flags = rendered(view, pool, view.target.max(own));
        flags.retain(|flag| !flag.component.is_set_for(view, pool, &flag.name));
        let Some(version) = view.target.max(own).filter(|_| !flags.is_empty()) else { continue };
        // The variable may just have lost them.
        if view.target.is_none() && view.wanted(pool).is_some() && view.cluster.is_some_and(|cluster| cluster.lags) {
            check.undecided.push(pool.subject());
            continue;
        }
        let summary = format!("Kubernetes {version} rejects {}, which {} has.", titles(flags.iter()), pool.title());
        let mut fault = Fault::of_pool(pool, summary).describe(pool.kind, &pool.meta);
        fault = match view.wanted(pool) {
            Some(_) => fault.advice("No variable sets these flags, so they come from the class. Move the Cluster to a class that is made for this version."),
            None if pool.is_control_plane() => fault.advice("Remove the flags from the control plane's kubeadmConfigSpec."),
            None => fault.advice("Copy the pool's KubeadmConfigTemplate without the flags, and point the pool at the copy."),
        };
        // A class can render other args for another version, and what it will render cannot be read in advance.
        if view.wanted(pool).is_some() && flags.iter().all(|flag| own < Some(Version::new(1, flag.removed_in, 0))) {
            fault.severity = Some(Severity::Warning);
        }
        check.report(
            flags.iter().fold(fault, |fault, flag| flag.add_to(fault, format!("Rendered args of {}", pool.title()))),
        );
    }
    check_machine_pools(check);
}

fn check_machine_pools(check: &mut Check) {
    let view = check.view;
    // A role or a dump that lacks them must still give a clean result for a healthy cluster, but not a go.
    if view.target.is_some() {
        check.requires(Data::PoolConfigs);
    }
    for (pool, kubeadm, own) in view.kubeadm_machine_pools() {
        let version = view.target.unwrap_or(own).max(own);
        let flags = rejected_in(kubeadm, Some(version));
        if flags.is_empty() {
            continue;
        }
        let title = format!("MachinePool {}", pool.meta.name);
        let summary = format!("Kubernetes {version} rejects {}, which {title} has.", titles(flags.iter()));
        let is_rejected_now = flags.iter().any(|flag| own.minor >= flag.removed_in);
        let fault = Fault::of_object(pool, summary)
            .advice("Remove the flags from the pool's KubeadmConfig, or from the class that renders it.")
            .caution_unless(is_rejected_now || pool.meta.label(TOPOLOGY_OWNED).is_none());
        check.report(flags.iter().fold(fault, |fault, flag| flag.add_to(fault, format!("Args of {title}"))));
    }
}

/// TKG's classes put some flags in by themselves when the variable lacks them.
fn class_sets(view: &View, flag: &Flag) -> bool {
    let list = |value: &'_ serde_json::Value| value.as_array().cloned().unwrap_or_default();
    let definitions =
        view.class().into_iter().flat_map(|class| class.patches()).flat_map(|patch| list(&patch["definitions"]));
    definitions.flat_map(|definition| list(&definition["jsonPatches"])).any(|operation| {
        let text = operation.to_string();
        let names_it = [format!("{}:", flag.name), format!("{}\"", flag.name)].iter().any(|form| text.contains(form));
        names_it && operation["path"].as_str().is_some_and(|path| path.contains(flag.component.field))
    })
}

fn plan(case: &Case) -> Result<Plan, NoPlan> {
    let view = case.view;
    let cluster = view.cluster.filter(|cluster| cluster.subject() == case.finding.subject);
    let cluster = cluster.ok_or_else(|| NoPlan::Unsafe("these flags do not come from a variable".to_owned()))?;
    if let Some(reason) = first_gap(view, &[Data::Classes, Data::Pools, Data::ControlPlane, Data::Templates]) {
        return Err(NoPlan::Blind(reason));
    }
    let flags = in_variables(view);
    if let Some((_, flag)) = flags.iter().find(|(_, flag)| class_sets(view, flag)) {
        return Err(NoPlan::Unsafe(format!("the class sets {} too", flag.title())));
    }
    let names = titles(flags.iter().map(|(_, flag)| flag));
    let object = cluster.object();
    let changes = flags.into_iter().map(|(path, _)| Change::of(&object, path, None)).collect();
    let guards = vec![Guard::of(&object, Path::fields(&["spec", "topology", "version"]))];
    let mut draft = Draft::new(case.finding, format!("Remove {names} from {}", cluster.meta.name));
    draft.patch(format!("Remove {names} from the variables"), (&cluster.meta, &object), changes, guards)?;
    let (mut pools, mut removed) = (Vec::new(), BTreeMap::new());
    for (pool, flags) in rolled(view) {
        draft.replaces(pool, pool.replicas);
        if pool.is_control_plane() {
            draft.notes_machines(view, pool);
        }
        removed.insert(pool.meta.name.clone(), flags.iter().map(|flag| (flag.title(), true)).collect());
        pools.push(format!("{} ({})", pool.title(), count(pool.replicas, "node")));
    }
    if !removed.is_empty() {
        draft.cure(Cure::FlagsRemoved { pools: removed });
    }
    draft.rollback_breaks_machines();
    let rolls = if pools.is_empty() {
        "No node is replaced for that".to_owned()
    } else {
        format!("That replaces the nodes of {}", list(pools))
    };
    let impact = format!("Removes {names}, and no other arg. {rolls}.");
    Ok(draft.reversible(
        impact,
        "A rollback puts the flags back, and machines of a version that rejects them will not become ready.",
    ))
}

fn verify(view: &View, plan: &Plan, goal: &Goal) -> Progress {
    let was_removed = |pool: &Pool, flag: &Flag| match &goal.cure {
        Cure::FlagsRemoved { pools } => pools.get(&pool.meta.name).is_some_and(|own| own.contains_key(&flag.title())),
        _ => false,
    };
    let newest = Some(Version::LATEST);
    let is_rendered = |pool: &Pool| {
        view.kubeadm(pool).is_some() && !rendered(view, pool, newest).iter().any(|flag| was_removed(pool, flag))
    };
    match rolled_out(view, plan, goal, Rollout { is_rendered, shows_change: |_| true }) {
        Progress::Cured => reconciled(view),
        other => other,
    }
}
