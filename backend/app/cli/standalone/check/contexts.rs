//! A check of several contexts, in one report.

use std::sync::Arc;

use anyhow::ensure;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use unstick_rules::{ClusterRef, Coverage, Inventory, Kind, Snapshot};

use super::judge::Judge;
use super::report::Checked;
use super::selection::Selection;
use crate::cli::standalone::{live, terminal};

/// Each holds all of a management cluster's objects while it is read.
const CONTEXTS_AT_ONCE: usize = 4;

/// What one context showed.
struct Site {
    /// The context's own cluster, and then the workload clusters that it manages.
    clusters: Vec<Checked>,
    is_management: bool,
    failure: Option<String>,
}

/// A context that cannot be reached is a blind spot. The check fails only if none can.
pub async fn check(
    contexts: &[String],
    live: &live::Options,
    judge: &Judge,
    selection: &Selection,
    now: Timestamp,
) -> anyhow::Result<Vec<Checked>> {
    let progress = terminal::progress("Reading the contexts");
    live::count_on(&progress, contexts.len(), "contexts")?;
    let sites = stream::iter(contexts).map(async |context| {
        let site = check_one(context, live, judge, selection, now).await;
        progress.inc(1);
        site
    });
    let sites: Vec<Site> = sites.buffered(CONTEXTS_AT_ONCE).collect().await;
    let failures =
        contexts.iter().zip(&sites).filter_map(|(name, site)| Some(format!("{name}: {}", site.failure.as_ref()?)));
    let failures: Vec<String> = failures.collect();
    ensure!(failures.len() < sites.len(), "no context can be reached:\n{}", failures.join("\n"));
    Ok(without_repeats(sites))
}

async fn check_one(context: &str, live: &live::Options, judge: &Judge, selection: &Selection, now: Timestamp) -> Site {
    let mut site = Site { clusters: Vec::new(), is_management: false, failure: None };
    let mut shows_every_cluster = false;
    match live.scan_of(Some(context), judge.to_fetch()) {
        Ok(scan) => {
            let mut observations = selection.narrow(judge.scope(scan, selection)).run();
            while let Some(seen) = observations.next().await {
                if site.clusters.is_empty() {
                    let management = &seen.snapshot.management;
                    site.is_management = management.serves_cluster_api();
                    shows_every_cluster = management.lists_all_clusters() || is_without_cluster_api(management);
                    site.failure = seen.unreachable;
                }
                site.clusters.push(judge.check(&seen.snapshot, seen.identity, now));
            }
        }
        Err(error) => {
            let reason = format!("{error:#}");
            let nothing = Arc::new(Inventory::unreachable(reason.clone()));
            let cluster = ClusterRef { namespace: None, name: context.to_owned() };
            site.clusters.push(judge.check(
                &Snapshot { cluster, management: nothing.clone(), workload: nothing },
                None,
                now,
            ));
            site.failure = Some(reason);
        }
    }
    site.clusters.iter_mut().for_each(|checked| checked.context = Some(context.to_owned()));
    if let Some(own) = site.clusters.first_mut().filter(|_| !shows_every_cluster) {
        own.may_hide_clusters();
    }
    site
}

fn is_without_cluster_api(inventory: &Inventory) -> bool {
    inventory.graph().coverage_of(&Kind::Cluster.open()).any(|answer| *answer == Coverage::NotServed)
}

impl Site {
    fn identity(&self) -> Option<&str> {
        self.clusters.first()?.identity()
    }

    fn manages(&self, identity: &str) -> bool {
        self.clusters.iter().skip(1).any(|workload| workload.identity() == Some(identity))
    }

    /// Orders the contexts of one cluster by how much they see.
    fn coverage(&self) -> (usize, std::cmp::Reverse<usize>) {
        let blind_spots = self.clusters.iter().map(|checked| checked.blind_spots.len()).sum();
        (self.clusters.len(), std::cmp::Reverse(blind_spots))
    }
}

/// A kubeconfig often has several contexts for one cluster, and contexts for clusters that another one manages.
fn without_repeats(mut sites: Vec<Site>) -> Vec<Checked> {
    sites.sort_by_key(|site| std::cmp::Reverse(site.coverage()));
    let mut kept: Vec<Site> = Vec::new();
    for mut site in sites {
        let Some(identity) = site.identity().map(str::to_owned) else {
            kept.push(site);
            continue;
        };
        let is_managed = !site.is_management && kept.iter().any(|known| known.manages(&identity));
        match kept.iter_mut().find(|known| known.identity() == Some(&identity)) {
            // The users of two contexts may have rights in different namespaces.
            Some(known) => {
                let is_new = |checked: &Checked| known.clusters.iter().all(|known| known.cluster != checked.cluster);
                let new: Vec<Checked> = site.clusters.drain(1..).filter(is_new).collect();
                known.clusters.extend(new);
            }
            None if is_managed => {}
            None => kept.push(site),
        }
    }
    kept.into_iter().flat_map(|site| site.clusters).collect()
}
