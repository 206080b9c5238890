//! The lists that users' rules call for.

use unstick_graph::{CLUSTER_NAME, GroupKind, Listing};

use crate::user_rules::{Selection, UserRule, Via};
use crate::view::View;
use crate::{ClusterRef, Inventory, Kind, Settings, Side};

/// Whether each object of a kind is a part of one Cluster, and so lies in that Cluster's namespace.
pub(super) fn is_part_of_a_cluster(kind: &GroupKind) -> bool {
    let is_part = |word: &&str| kind.kind.ends_with(word);
    let parts = ["Cluster", "ControlPlane", "Config", "VM"];
    kind.group.ends_with("cluster.x-k8s.io")
        && !kind.is_template()
        && (kind.kind.contains("Machine") || parts.iter().any(is_part))
}

/// All that a selection chooses on its API server.
pub(super) fn everywhere(selection: &Selection, seen: &Inventory) -> Vec<Listing> {
    match &selection.namespace {
        Some(namespace) => vec![Listing::within(selection.kind.clone(), namespace)],
        None => seen.fleet_wide(Listing::all(selection.kind.clone())),
    }
}

/// The narrowest list that holds a Cluster's own objects of a kind.
pub(super) fn of_cluster(kind: &GroupKind, cluster: &ClusterRef) -> Listing {
    let listing = Listing::within(kind.clone(), cluster.namespace.as_deref().unwrap_or_default());
    match Kind::matching(kind) {
        Some(Kind::Cluster) => listing.named(&cluster.name),
        Some(Kind::MachineDeployment | Kind::MachineSet | Kind::Machine) => {
            listing.labels(format!("{CLUSTER_NAME}={}", cluster.name))
        }
        _ => listing,
    }
}

/// What the rules select on one side, each with how it relates to its rule's subject.
///
/// A fix is followed to its end even if its rule has been switched off meanwhile.
fn selections<'a>(
    seen: &'a Inventory,
    settings: &'a Settings,
    side: Side,
    for_fix: bool,
) -> impl Iterator<Item = (&'a UserRule, &'a Selection, Via)> {
    let rules =
        seen.registry().user_rules().filter(move |it| settings.is_enabled(&it.id) || for_fix && it.fix.is_some());
    let of_rule = |rule: &'a UserRule| {
        let related = rule.relations.iter().map(move |relation| (rule, &relation.objects, relation.via));
        std::iter::once((rule, &rule.subjects, Via::Cluster)).chain(related)
    };
    rules.flat_map(of_rule).filter(move |(_, selection, _)| selection.side == side)
}

/// For all Clusters of a management cluster, or for `only` one.
pub(crate) fn management_lists(seen: &Inventory, only: Option<&ClusterRef>, settings: &Settings) -> Vec<Listing> {
    let lists = |(_, selection, via): (_, &Selection, Via)| match only.filter(|only| only.namespace.is_some()) {
        Some(cluster) if is_part_of_a_cluster(&selection.kind) => {
            let own = of_cluster(&selection.kind, cluster);
            vec![if via == Via::Cluster { own } else { own.labels(None).fields(None) }]
        }
        _ if seen.serves_cluster_api() => everywhere(selection, seen),
        _ => Vec::new(),
    };
    selections(seen, settings, Side::Management, only.is_some()).flat_map(lists).collect()
}

/// For one cluster's own API server.
pub(crate) fn workload_lists(view: &View, settings: &Settings, for_fix: bool) -> Vec<Listing> {
    let selections = selections(view.management, settings, Side::Workload, for_fix);
    let applying = selections.filter(|(rule, ..)| view.is_managed() || !rule.spans_sides());
    applying.flat_map(|(_, selection, _)| everywhere(selection, view.workload)).collect()
}
