use jiff::{SignedDuration, Timestamp};

use super::unjoined;
use crate::check::{Check, Fault, Role};
use crate::data::Data;
use crate::model::{HealthCheck, KUBEADM_CONFIG, Machine, MachineSet};
use crate::rule::{CATCH_ALL, Link, Scope};
use crate::version::Version;
use crate::view::View;
use crate::{Kind, Manual, RuleInfo, Severity};

pub const RULE: RuleInfo = RuleInfo {
    id: "machine-never-joins",
    title: "New machines boot, but never become Nodes",
    severity: Severity::Critical,
    grace: SignedDuration::from_mins(15),
    manual: Manual {
        cause: "The VM runs, but `kubeadm join` or kubelet fails on it: a bad kubelet flag, an expired bootstrap token, a \
                skewed clock, or no route to the API server or the image registry. A health check may hide this by \
                replacing each machine after its timeout.",
        detection: "A Machine has been `Provisioned` with no Node for the grace period. Or the pool has a health check, \
                    and its machine is far younger than the rollout or the outage that it should end, so it is not the \
                    first attempt. There is one finding per pool, since the machines' names change.",
        not_this_fault: "A machine that is still booting, is being deleted, or has no VM yet. A single replacement of an \
                         unhealthy machine.",
        remedy: "Log in to the machine, and read `/var/log/cloud-init-output.log` and `journalctl -u kubelet`. To keep the \
                 machine for that, annotate it with `cluster.x-k8s.io/skip-remediation`.",
    },
    scope: Scope::ClusterApi,
    needs: &[Data::Cluster, Data::Machines, Data::Pools, Data::ControlPlane],
    consults: &[Data::MachineSets, Data::HealthChecks],
    check,
    explains: &[
        ("health-check-short-circuited", Link::Cluster),
        ("upgrade-half-finished", Link::Cluster),
        (CATCH_ALL, Link::Pool),
    ],
    fix: None,
};

/// A health check's default wait for a Node.
const ONE_ATTEMPT: SignedDuration = SignedDuration::from_mins(10);
/// Longer than it takes to notice, drain and replace one unhealthy machine.
const ONE_REMEDIATION: SignedDuration = SignedDuration::from_mins(40);

/// When the attempts began, if this machine is not the first.
pub fn start_of_loop<'a>(view: &View<'a>, machine: &Machine) -> Option<Timestamp> {
    let pool = view.pool_of(machine).filter(|pool| !pool.is_control_plane())?;
    view.management.views::<HealthCheck>().group(view.namespace(), &view.reference.name).next()?;
    let set_created = |machine: &Machine| {
        view.management.views::<MachineSet>().get(view.namespace(), machine.set.as_ref()?)?.meta.created
    };
    let peers: Vec<&Machine> = view.machines_of(pool).collect();
    if peers.iter().any(|peer| peer.set == machine.set && peer.node.is_some()) {
        return None;
    }
    // A rollout with a surge makes its first machine at once. Without one, it waits for a drain.
    let surges = u32::try_from(peers.len()).is_ok_and(|machines| machines > pool.replicas);
    let is_newest = |created: &Timestamp| surges && peers.iter().all(|peer| set_created(peer) <= Some(*created));
    let rollout = set_created(machine).filter(is_newest).map(|start| (start, ONE_ATTEMPT));
    let outage = || Some((pool.conditions.false_among(&["Available"])?.since?, ONE_REMEDIATION));
    let (start, patience) = rollout.or_else(outage)?;
    // Workers are not made while the control plane changes.
    let control_plane = view.machines.iter().filter(|own| own.is_control_plane).filter_map(|own| own.meta.created);
    (machine.meta.created?.duration_since(control_plane.fold(start, Timestamp::max)) >= patience).then_some(start)
}

/// Its version and the control plane's, if it is of an earlier minor version than every node of that.
fn version_skew(view: &View, machine: &Machine) -> Option<(Version, Version)> {
    let version = |machine: &Machine| Version::parse(machine.version.as_deref()?);
    let control_plane = view.machines.iter().filter(|own| own.is_control_plane && own.node.is_some());
    let (own, theirs) = (version(machine)?, control_plane.filter_map(|own| version(own)).min()?);
    (own.minor < theirs.minor).then_some((own, theirs))
}

fn advised(view: &View, mut fault: Fault, machine: &Machine) -> Fault {
    let config = view.object_of(Kind::Machine, &machine.meta).and_then(|object| object.reference("configRef"));
    let other_config = config.filter(|config| config.kind.kind != KUBEADM_CONFIG.kind);
    let logs = match other_config {
        Some(config) => format!("the log of what {} runs at its first boot", config.kind),
        None => "/var/log/cloud-init-output.log".to_owned(),
    };
    let mut advice = format!("Log in to the machine, and read {logs} and the kubelet's journal.");
    if let Some((own, theirs)) = version_skew(view, machine).filter(|_| other_config.is_none()) {
        fault = fault.evidence("Version skew", format!("the machine is at {own}, and the control plane at {theirs}"));
        advice = format!(
            "kubeadm supports a join only at the control plane's minor version, so this pool may have to be upgraded before it can grow. {advice}"
        );
    }
    let fault = fault.describe(Kind::Machine, &machine.meta);
    if view.management.views::<HealthCheck>().group(view.namespace(), &view.reference.name).next().is_none() {
        return fault.advice(format!("{advice} This command, on the management cluster, shows its address."));
    }
    fault
        .advice(format!("{advice} These commands, on the management cluster, show its address and keep a health check from replacing it meanwhile."))
        .kubectl(&["annotate", &Kind::Machine.resource(), "-n", view.namespace(), &machine.meta.name, "cluster.x-k8s.io/skip-remediation="])
}

fn check(check: &mut Check) {
    let view = check.view;
    if view.is_deleting() {
        return;
    }
    if view.machines.iter().any(|machine| unjoined::is_unjoined(machine)) {
        check.requires(Data::HealthChecks);
        check.requires(Data::MachineSets);
    }
    unjoined::report(
        check,
        |machine| (machine.phase == "Provisioned").then(|| start_of_loop(view, machine)),
        |owner, _| format!("New machines of {owner} boot, but never join as Nodes."),
        |mut fault, machine, start_of_loop| {
            fault = fault.evidence(machine.subject(), "Provisioned, with no Node").highlight("no Node");
            if let Some(start) = start_of_loop {
                fault = fault.evidence("Earlier attempts", format!("no new machine has joined since {start}"));
            }
            let fault = fault
                .role(Role::Symptom)
                .meanwhile(format!("Machine {} has booted, and has not joined as a Node yet.", machine.meta.name))
                .since(start_of_loop.or(machine.phase_since).or(machine.meta.created));
            advised(view, fault, machine)
        },
    );
}
