//! Reads some of the clusters again, in the way that costs least.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};
use unstick_cluster::{Observation, Scan, ScopedScan};
use unstick_rules::ClusterRef;

/// For more clusters, listing each kind once for all costs less than listing it for each.
const MOST_SINGLE_SCANS: usize = 30;

/// Hands over an observation of each of `clusters`, even of one that has gone or cannot be seen.
pub async fn each(
    model: &Scan,
    clusters: &BTreeSet<ClusterRef>,
    scope: impl Fn(Scan) -> ScopedScan,
    mut each: impl FnMut(Observation) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let scan = |only: Option<ClusterRef>| {
        let Scan { name, connection, settings, limits, .. } = model;
        let (name, connection, settings, limits) = (name.clone(), connection.clone(), settings.clone(), limits.clone());
        scope(Scan { name, connection, only, credentials: BTreeMap::new(), settings, limits })
    };
    let mut unseen = clusters.clone();
    // The cluster that was reached directly is judged on the objects of all its Clusters.
    if clusters.len() > MOST_SINGLE_SCANS || clusters.iter().any(|cluster| cluster.namespace.is_none()) {
        let wanted = clusters.clone();
        let mut observations = scan(None).wanting(move |cluster| wanted.contains(cluster)).run();
        while let Some(observation) = observations.next().await {
            if unseen.remove(&observation.snapshot.cluster) {
                each(observation)?;
            }
        }
    }
    let mut observations =
        stream::iter(unseen).map(|cluster| scan(Some(cluster)).run()).flatten_unordered(MOST_SINGLE_SCANS);
    while let Some(observation) = observations.next().await {
        each(observation)?;
    }
    Ok(())
}
