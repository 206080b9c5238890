//! What a collector fetches next: what the rules declare, and then what lies along the trail of anything stuck.

use std::collections::{BTreeMap, BTreeSet};

use unstick_graph::{Fetch, Listing};

use crate::check::Role;
use crate::data::{Data, FOR_FIXES};
use crate::folding::accounts_for;
use crate::inventory::TCA_NAMESPACE;
use crate::rules::user;
use crate::view::View;
use crate::{ClusterRef, Inventory, Kind, Settings, Side, catalog, walk};

/// Past this many selections of one kind in one namespace, a plain list costs less.
const MAX_SELECTIONS: usize = 8;

fn wanted(management: &Inventory, settings: &Settings, side: Side, is_managed: bool, for_fix: bool) -> BTreeSet<Data> {
    let rules = catalog().iter().filter(|rule| settings.is_enabled(rule.id) && rule.applies(is_managed));
    let for_fixes = FOR_FIXES.iter().copied().filter(|_| for_fix);
    let mut user_fixes = management.registry().user_rules().filter_map(|rule| rule.fix.as_ref());
    let rolls_nodes = user_fixes.any(|fix| fix.replaces_nodes);
    let for_impact = [Data::ControlPlane, Data::Pools, Data::Machines].into_iter().filter(|_| rolls_nodes);
    let all = rules.flat_map(|rule| rule.data()).chain(for_fixes).chain(for_impact).chain([Data::Cluster]);
    all.filter(|data| data.side() == side).collect()
}

/// Whether rules that know their faults account for all that is stuck, so that the walk has nothing to add.
fn is_known_fault(view: &View, settings: &Settings) -> bool {
    // No grace period matters here, so any time will do.
    let now = view.management.newest_event().unwrap_or_default();
    let rules = catalog().iter().filter(|rule| settings.is_enabled(rule.id));
    let faults = rules.flat_map(|rule| rule.run(view, now).faults.into_iter().map(move |fault| (rule, fault)));
    let known: Vec<_> = faults.filter(|(_, fault)| fault.role == Role::Cause).collect();
    !known.is_empty()
        && walk::causes(view).iter().all(|cause| known.iter().any(|(rule, fault)| accounts_for(rule, fault, cause)))
}

/// Those that are still to be made, less any that another of them includes.
pub(crate) fn outstanding(seen: &Inventory, fetches: impl Iterator<Item = Fetch>) -> Vec<Fetch> {
    let mut alike: BTreeMap<_, BTreeSet<Fetch>> = BTreeMap::new();
    for fetch in fetches.filter(|fetch| seen.graph().awaits(fetch)) {
        let place = if let Fetch::List(listing) = &fetch { Some(listing.namespace.clone()) } else { None };
        alike.entry((fetch.kind().cloned(), place)).or_default().insert(fetch);
    }
    let mut all = BTreeSet::new();
    for (place, fetches) in alike {
        let plain = match place {
            (Some(kind), Some(Some(namespace))) if fetches.len() > MAX_SELECTIONS && kind != Kind::Pod.open() => {
                Some(Fetch::from(Listing::within(kind, &namespace))).filter(|plain| seen.graph().awaits(plain))
            }
            _ => None,
        };
        all.extend(plain.map_or(fetches, |plain| BTreeSet::from([plain])));
    }
    let is_widest = |fetch: &&Fetch| !all.iter().any(|other| other != *fetch && other.includes(fetch));
    all.iter().filter(is_widest).cloned().collect()
}

/// What is still to be fetched from a management cluster. Call it again after each round, until it is empty.
///
/// With `only`, one cluster's objects, and what the gates and the verification of its fixes read.
pub fn management_fetches(seen: &Inventory, only: Option<&ClusterRef>, settings: &Settings) -> Vec<Fetch> {
    let data = wanted(seen, settings, Side::Management, true, only.is_some());
    let of_cluster = |cluster: &ClusterRef| {
        let view = View::new(cluster, seen, seen);
        data.iter().flat_map(|data| data.fetches(&view)).collect::<Vec<_>>()
    };
    let walks = data.contains(&Data::Trails);
    let of_users = user::management_lists(seen, only, settings).into_iter().map(Fetch::List);
    let (lists, clusters): (Vec<Fetch>, Vec<ClusterRef>) = match only {
        Some(own) if own.namespace.is_none() => {
            let clusters = seen.fleet_wide(Listing::all(Kind::Cluster)).into_iter().map(Fetch::List);
            return outstanding(seen, clusters.chain(of_users));
        }
        Some(cluster) => {
            let entries = walk::entry_lists(&View::new(cluster, seen, seen)).into_iter().filter(|_| walks);
            (of_cluster(cluster).into_iter().chain(entries.map(Fetch::List)).collect(), vec![cluster.clone()])
        }
        None => {
            let entries = walk::fleet_entry_lists(seen).into_iter().filter(|_| walks);
            (
                data.iter().flat_map(|data| data.for_fleet(seen)).chain(entries).map(Fetch::List).collect(),
                seen.clusters(),
            )
        }
    };
    let lists = outstanding(seen, lists.into_iter().chain(of_users));
    if !lists.is_empty() {
        return lists;
    }
    let unread = Inventory::live();
    let deeper = |cluster: &ClusterRef| {
        let view = View::new(cluster, seen, &unread);
        let mut fetches: Vec<Fetch> = walk::parts_of_paused(&view).into_iter().map(Fetch::List).collect();
        // A class, say, can lie outside the namespaces that the lists were confined to.
        fetches.extend(if seen.namespaces().is_empty() { Vec::new() } else { of_cluster(cluster) });
        let leads = if walks { walk::leads(&view, Side::Management) } else { Vec::new() };
        let leads: Vec<Fetch> = leads.into_iter().filter(|lead| seen.graph().awaits(lead)).collect();
        if !leads.is_empty() && !is_known_fault(&view, settings) {
            fetches.extend(leads);
        }
        fetches
    };
    outstanding(seen, clusters.iter().flat_map(deeper))
}

/// What is still to be fetched from a cluster's own API server. Call it again after each round, until it is empty.
///
/// `for_fix` adds what the gates and the verification of fixes read.
pub fn workload_fetches(
    cluster: &ClusterRef,
    management: &Inventory,
    seen: &Inventory,
    settings: &Settings,
    for_fix: bool,
) -> Vec<Fetch> {
    if cluster.namespace.is_none() && !seen.namespaces().is_empty() {
        return Vec::new();
    }
    let view = View::new(cluster, management, seen);
    let data = wanted(management, settings, Side::Workload, view.is_managed(), for_fix);
    // A restarted daemon is verified after its node is no longer cordoned.
    let daemons = for_fix.then(|| Listing::within(Kind::Pod, TCA_NAMESPACE).into());
    let leads = if data.contains(&Data::WorkloadTrails) { walk::leads(&view, Side::Workload) } else { Vec::new() };
    let of_users = user::workload_lists(&view, settings, for_fix).into_iter().map(Fetch::List);
    outstanding(seen, data.iter().flat_map(|data| data.fetches(&view)).chain(daemons).chain(leads).chain(of_users))
}
