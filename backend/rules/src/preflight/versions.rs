//! Whether the cluster may be set to the target version, as Cluster API's webhooks and Kubernetes' skew policy decide.

use std::collections::BTreeSet;

use super::hops::{asked_version, control_plane_versions, minors_between};
use super::releases::Releases;
use super::target::{Target, TargetVersion};
use crate::Kind;
use crate::check::{Check, Fault};
use crate::data::Data;
use crate::model::{Class, Cluster, Machine, Node, Pool, RELEASE, TOPOLOGY_OWNED};
use crate::rules::removed_flags::NEWEST_MINOR;
use crate::text::list;
use crate::version::Version;
use crate::view::View;

/// With this annotation, the Cluster's webhook does not compare the new version with the old.
const UNCHECKED: &str = "unsafe.topology.cluster.x-k8s.io/disable-update-version-check";
const PENDING_HOOKS: &str = "runtime.cluster.x-k8s.io/pending-hooks";

/// The last patch of each minor version whose support has ended.
const LAST_PATCHES: &[(u32, u32)] =
    &[(22, 17), (23, 17), (24, 17), (25, 16), (26, 15), (27, 16), (28, 15), (29, 15), (30, 14), (31, 14)];
/// No minor version has had more than 20.
const MOST_PATCHES: u32 = 25;
const MAX_LISTED: usize = 8;

fn minor(version: Version) -> (u32, u32) {
    (version.major, version.minor)
}

/// Whether the Cluster's webhook compares a new version with the old. That of a control plane allows a lower one.
fn is_checked(cluster: &Cluster) -> bool {
    cluster.topology.is_some() && !cluster.meta.annotations.contains_key(UNCHECKED)
}

/// The newest version that the control plane has or is set to.
fn newest<'a>(view: &View<'a>) -> Option<(Version, &'a str)> {
    let all = control_plane_versions(view).chain(view.topology().map(|topology| topology.version.as_str()));
    all.filter_map(|text| Some((Version::parse(text)?, text))).max_by_key(|(number, _)| *number)
}

/// A downgrade, or a step over a minor version.
pub fn steps(check: &mut Check, cluster: &Cluster, target: &Target) {
    let view = check.view;
    let Some(wanted) = &target.version else { return };
    check.requires(Data::ControlPlane);
    let Some((present, text)) = newest(view) else {
        check.gaps.insert("The version of its control plane is not known.".to_owned());
        return;
    };
    let fault = |summary: String| Fault::new(Kind::Cluster, &cluster.meta, summary).evidence("Control plane", text);
    // From Cluster API 1.11 on, builds are no longer put in order.
    let is_lower_build = wanted.is_earlier_build(text) && !cluster.is_v1beta2();
    if wanted.number < present && !wanted.is(text) || is_lower_build {
        let is_refused = is_checked(cluster) || minor(wanted.number) < minor(present);
        let advice = match is_refused {
            true => "The version cannot be decreased. Choose a later one.",
            false => "Cluster API accepts a lower patch here, but Kubernetes does not test a downgrade.",
        };
        let fault = fault(format!("{wanted} is older than the {text} that it runs.")).advice(advice);
        return check.report(fault.caution_unless(is_refused));
    }
    if minor(wanted.number) <= (present.major, present.minor.saturating_add(1)) {
        return;
    }
    let class = target.class_for(view).filter(|_| wanted.number.major == present.major);
    if let Some(planner) = class.and_then(Class::upgrade_planner) {
        check.gaps.insert(format!("Extension {planner} decides whether there is a way from {text} to {wanted}."));
        return;
    }
    let is_listed = |minor: TargetVersion| {
        class.is_some_and(|class| class.kubernetes_versions().any(|version| minor.covers(version)))
    };
    if class.is_none() || !minors_between(present, wanted.number).all(is_listed) {
        let next = format!("v{}.{}", present.major, present.minor.saturating_add(1));
        check.report(
            fault(format!("An upgrade from {text} to {wanted} skips a minor version."))
                .advice(format!("Upgrade one minor version at a time, to {next} first.")),
        );
    }
}

/// A version that the class or TKG does not list, or that Kubernetes never had.
pub fn offered(check: &mut Check, cluster: &Cluster, target: &Target) {
    let view = check.view;
    let Some(wanted) = &target.version else { return };
    if asked_version(view).is_some_and(|asked| wanted.is(asked)) && target.class.is_none() {
        return;
    }
    // A snapshot from before releases were read says nothing of them, as a dump without them does not.
    if view.management.graph().coverage_of(&RELEASE).next().is_some() {
        check.requires(Data::Releases);
    }
    if minor(wanted.number) > (1, NEWEST_MINOR) {
        check
            .gaps
            .insert(format!("Unstick knows what Kubernetes has removed up to v1.{NEWEST_MINOR}, not in {wanted}."));
    }
    let lists = Releases::of(view, target);
    if let Some(releases) = lists.iter().find(|releases| releases.resolve(wanted).is_none()) {
        return check.report(unlisted(view, cluster, wanted, releases));
    }
    let exact = lists.iter().filter(|releases| releases.is_exact).find_map(|releases| releases.resolve(wanted));
    if let Some(release) = exact.filter(|release| wanted.names_patch() && release.version != wanted.text) {
        let summary = format!("The class lists {wanted} as {}, and accepts no other spelling.", release.version);
        let fault = Fault::new(Kind::Cluster, &cluster.meta, summary);
        check.report(fault.advice(format!("Set the version to {}.", release.version)).caution_unless(false));
    }
    let last = LAST_PATCHES.iter().find(|(own, _)| (1, *own) == minor(wanted.number));
    if lists.is_empty() && wanted.number.patch > last.map_or(MOST_PATCHES, |(_, patch)| *patch) {
        let summary = format!("Kubernetes has no release {wanted}.");
        // A cloud can number the patches of its long-term support as it likes.
        if view.control_plane.is_none() {
            check.gaps.insert(format!("{summary} Only its provider knows whether it offers one."));
            return;
        }
        let advice = last.map_or("Check the version.".to_owned(), |(minor, patch)| {
            format!("Check the version. The last release of v1.{minor} was v1.{minor}.{patch}.")
        });
        check.report(Fault::new(Kind::Cluster, &cluster.meta, summary).advice(advice));
    }
}

fn unlisted(view: &View, cluster: &Cluster, wanted: &TargetVersion, releases: &Releases) -> Fault {
    let unusable = releases.all.iter().rfind(|release| wanted.covers(&release.full_version));
    let summary = match unusable.and_then(|release| Some((&release.full_version, release.obstacle.as_ref()?))) {
        Some((version, obstacle)) => format!("Release {version} {obstacle}, so the webhook will refuse {wanted}."),
        None => format!("{wanted} is not among {}, so the webhook will refuse it.", releases.title),
    };
    let present = newest(view).map(|(number, _)| number);
    let later = releases.usable().filter(|release| Some(release.number) > present).take(MAX_LISTED);
    let later = list(later.map(|release| &release.full_version));
    let advice = match releases.is_exact {
        true => "Choose one of the class's versions, or add this one to its kubernetesVersions.",
        false => "Choose a release that can be used. A later one may need an upgrade of the management cluster first.",
    };
    Fault::new(Kind::Cluster, &cluster.meta, summary)
        .evidence("Later versions that can be used", if later.is_empty() { "none" } else { &later })
        .advice(advice)
}

/// A new version while the last upgrade is not finished.
pub fn unfinished(check: &mut Check, cluster: &Cluster, target: &Target) {
    let view = check.view;
    let Some((wanted, (present, asked))) = target.version.as_ref().zip(newest(view)) else { return };
    if wanted.is(asked) {
        return;
    }
    check.requires(Data::Pools);
    check.requires(Data::Machines);
    let parts = unfinished_parts(view, cluster, present);
    if parts.is_empty() {
        return;
    }
    // Cluster API refuses a new minor version from 1.6 on, and any other from 1.9 on. 1.5 could skip a minor version.
    let is_refused = minor(wanted.number) > minor(present) || is_checked(cluster) && cluster.is_from_1_9;
    let advice = match is_refused {
        true => "Let that upgrade finish first, and release any pool that is deferred.",
        false => "This Cluster API accepts a new patch meanwhile, but it is safer to let that upgrade finish first.",
    };
    let summary = format!("The upgrade to {asked} has yet to finish with {}.", list(parts));
    let fault = Fault::new(Kind::Cluster, &cluster.meta, summary).advice(advice).describe(Kind::Cluster, &cluster.meta);
    check.report(fault.caution_unless(is_refused));
}

fn unfinished_parts(view: &View, cluster: &Cluster, asked: Version) -> BTreeSet<String> {
    let differs = |version: &str| Version::parse(version).is_some_and(|own| own != asked);
    let mut parts: BTreeSet<String> = view.behind().into_iter().map(Pool::title).collect();
    parts.extend(control_plane_versions(view).any(differs).then(|| "the control plane".to_owned()));
    for pool in view.machine_pools().filter(|own| own.meta.label(TOPOLOGY_OWNED).is_some()) {
        let mut nodes = pool.nodes.iter().filter_map(|name| view.workload.views::<Node>().get("", name));
        let is_behind = pool.pool_version.as_deref().is_some_and(differs) || nodes.any(|node| differs(&node.version));
        parts.extend(is_behind.then(|| format!("MachinePool {}", pool.meta.name)));
    }
    // The topology controller also waits for pools whose Nodes were not seen.
    let waiting =
        cluster.conditions.get("TopologyReconciled").filter(|own| own.reason.starts_with("MachinePoolsUpgrade"));
    if parts.is_empty() && waiting.is_some() {
        parts.insert("its MachinePools".to_owned());
    }
    let hooks = cluster.meta.annotation(PENDING_HOOKS).unwrap_or_default();
    if parts.is_empty() && hooks.split(',').any(|hook| hook == "AfterClusterUpgrade") {
        parts.insert("its AfterClusterUpgrade hook".to_owned());
    }
    parts
}

/// Kubelets that the upgrade leaves further behind the API server than Kubernetes supports.
pub fn skew(check: &mut Check, cluster: &Cluster, target: &Target) {
    let view = check.view;
    let Some((wanted, (present, _))) = target.version.as_ref().zip(newest(view)) else { return };
    check.requires(Data::Nodes);
    let is_too_old = |version: &str| {
        // One as new as the control plane is too old only for a target that is refused as a skip.
        Version::parse(version).is_some_and(|own| {
            let allowed = if own.minor < 25 { 2 } else { 3 };
            minor(own) < minor(present) && own.minor.saturating_add(allowed) < wanted.number.minor
        })
    };
    // The topology upgrades its own pools in time.
    let stays = |pool: &Pool| !pool.is_control_plane() && view.wanted(pool).is_none();
    let mut behind = BTreeSet::new();
    for pool in view.pools().filter(|pool| stays(pool)) {
        let versions = view.machines_of(pool).filter_map(|machine| machine.version.as_deref());
        let in_spec = pool.version.as_deref().filter(|_| pool.replicas > 0);
        behind.extend(versions.chain(in_spec).find(|own| is_too_old(own)).map(|version| (pool.title(), version)));
    }
    for machine in view.machines.iter().filter(|own| !own.is_control_plane && view.pool_of(own).is_none()) {
        let version = machine.version.as_deref().filter(|own| is_too_old(own));
        behind.extend(version.map(|version| (format!("Machine {}", machine.meta.name), version)));
    }
    for pool in view.machine_pools().filter(|own| own.meta.label(TOPOLOGY_OWNED).is_none()) {
        let version =
            pool.pool_version.as_deref().filter(|own| is_too_old(own) && pool.status.replicas.wanted != Some(0));
        behind.extend(version.map(|version| (format!("MachinePool {}", pool.meta.name), version)));
    }
    // A Machine's kubelet comes from its image, which can be older than its spec says.
    let tells_too_little = |machine: &Machine| {
        machine.version.as_deref().is_none_or(|own| !is_too_old(own) && view.pool_of(machine).is_none_or(stays))
    };
    let is_in_topology = |node: &Node| {
        let mut pools = view.machine_pools().filter(|own| own.meta.label(TOPOLOGY_OWNED).is_some());
        pools.any(|pool| pool.nodes.iter().any(|name| **name == *node.meta.name))
    };
    for node in view.workload.views::<Node>().iter().filter(|node| is_too_old(&node.version)) {
        if view.machine_on(&node.meta.name).is_none_or(tells_too_little) && !is_in_topology(node) {
            behind.insert((format!("Node {}", node.meta.name), &node.version));
        }
    }
    let Some((first, version)) = behind.first() else { return };
    let summary = format!("The kubelet of {first} is at {version}, which is too far behind an API server at {wanted}.");
    let fault = Fault::new(Kind::Cluster, &cluster.meta, summary).advice(
        "Upgrade these workers first. A kubelet may be three minor versions behind the API server, and one before \
         v1.25 only two.",
    );
    check.report(behind.iter().take(MAX_LISTED).fold(fault, |fault, (place, version)| fault.evidence(place, version)));
}
