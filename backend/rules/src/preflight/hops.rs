//! The versions that a cluster passes through on its way to a target.

use super::releases::Releases;
use super::target::{Target, TargetVersion};
use crate::Snapshot;
use crate::model::{Class, Node};
use crate::version::Version;
use crate::view::View;

/// A target that lies further off than this is a slip of the finger, and gets no list of hops.
const MAX_MINORS: u32 = 50;

/// The versions that a cluster has yet to reach, one for each minor version, with the target last.
///
/// An upgrade that is under way comes first. A hop is the newest release that the class or TKG lists for its minor
/// version, and otherwise just that minor version, such as `v1.30`. The list is empty once every machine has reached
/// the target. It is `None` if the target has no version, or the cluster's is not known.
pub fn hops(snapshot: &Snapshot, target: &Target) -> Option<Vec<String>> {
    hops_of(&View::of(snapshot), target)
}

/// What to set next, and so what to ask [`preflight`](super::preflight) about. `None` if there is no hop.
///
/// That is the first of the [`hops`], or the last where Cluster API goes through them by itself.
pub fn next_hop(snapshot: &Snapshot, target: &Target) -> Option<Target> {
    let view = View::of(snapshot);
    let hops = hops_of(&view, target)?;
    let under_way = asked_version(&view).and_then(|asked| hops.iter().find(|hop| *hop == asked));
    let is_chained = target.class_for(&view).is_some_and(Class::chains_upgrades);
    let next = under_way.or(if is_chained { hops.last() } else { hops.first() })?;
    Some(Target { version: TargetVersion::parse(next), class: target.class.clone() })
}

fn hops_of(view: &View, target: &Target) -> Option<Vec<String>> {
    let (end, asked) = (target.version.as_ref()?, asked_version(view)?);
    let is_everywhere = |version: &TargetVersion| running_versions(view).all(|own| version.is_reached_by(own));
    if end.is_reached_by(asked) && is_everywhere(end) {
        return Some(Vec::new());
    }
    let lists = Releases::of(view, target);
    let named = |version: &TargetVersion| {
        let release = lists.iter().find_map(|list| list.resolve(version));
        release.map_or(&version.text, |release| &release.version).clone()
    };
    let between = |from: Version, to: Version| {
        let minors = minors_between(from, to).filter(move |_| to.minor.saturating_sub(from.minor) <= MAX_MINORS);
        minors.map(|minor| named(&minor)).collect::<Vec<_>>()
    };
    let set = TargetVersion::parse(asked)?;
    let running = control_plane_versions(view).filter_map(Version::parse).min().unwrap_or(set.number);
    if end.is_reached_by(asked) {
        let last = if end.is(asked) { asked.to_owned() } else { named(end) };
        return Some([between(running, end.number), vec![last]].concat());
    }
    let mut hops = between(running, set.number);
    hops.extend((running < set.number || !view.behind().is_empty()).then(|| asked.to_owned()));
    hops.extend(between(set.number, end.number));
    hops.push(named(end));
    Some(hops)
}

/// The minor versions that lie after `from` and before `to`.
pub(super) fn minors_between(from: Version, to: Version) -> impl Iterator<Item = TargetVersion> {
    let end = if from.major == to.major { to.minor } else { 0 };
    (from.minor.saturating_add(1)..end).map(move |minor| TargetVersion {
        text: format!("v{}.{minor}", from.major),
        number: Version::new(from.major, minor, 0),
    })
}

/// The version that the cluster is set to. Where no spec was seen, it is the newest that runs.
pub(super) fn asked_version<'a>(view: &View<'a>) -> Option<&'a str> {
    let newest = |versions: Vec<&'a str>| versions.into_iter().max_by_key(|version| Version::parse(version));
    let in_spec = view.topology().map(|topology| topology.version.as_str());
    in_spec
        .or_else(|| view.control_plane?.pool.version.as_deref())
        .or_else(|| newest(control_plane_versions(view).collect()))
        .or_else(|| newest(running_versions(view).collect()))
}

/// The versions of the control plane's spec and of its machines.
pub(super) fn control_plane_versions<'a>(view: &View<'a>) -> impl Iterator<Item = &'a str> {
    let machines = view.machines.iter().copied().filter(|machine| machine.is_control_plane);
    let in_spec = view.control_plane.and_then(|own| own.pool.version.as_deref());
    // A hosted control plane has no machines, and shows both its versions only while they differ.
    let hosted = view.cluster_object().and_then(|cluster| view.referent(cluster, "controlPlaneRef"));
    let reported = hosted.and_then(|own| own.status.versions.as_deref()).into_iter().flatten().map(|own| &**own);
    machines.filter_map(|machine| machine.version.as_deref()).chain(in_spec).chain(reported)
}

/// The versions of all pools and Machines, and of the Nodes that have no Machine.
fn running_versions<'a>(view: &View<'a>) -> impl Iterator<Item = &'a str> {
    let machines = view.machines.iter().copied().filter_map(|machine| machine.version.as_deref());
    let nodes = view.workload.views::<Node>().iter().filter(|node| view.machine_on(&node.meta.name).is_none());
    let all = view.pools().filter_map(|pool| pool.version.as_deref()).chain(machines);
    all.chain(nodes.map(|node| node.version.as_str())).filter(|version| Version::parse(version).is_some())
}
