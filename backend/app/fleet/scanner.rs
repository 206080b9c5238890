//! One scan: of a cluster, and of all that it brings.

use futures::StreamExt;
use futures::stream::{BoxStream, FuturesUnordered};
use unstick_cluster::Observation;

use super::recorder::{Recorder, ScanTotals};
use super::{Fleet, identity, observation};
use crate::domain::{Cluster, ClusterId, Error, Result};
use crate::store::fleet::clusters;

/// Clusters that are ready at the same moment share a transaction, and so one flush to disk.
const CLUSTERS_IN_A_TRANSACTION: usize = 32;

pub async fn scan(fleet: &Fleet, cluster: ClusterId) -> Result<ScanTotals> {
    let mut recorder = Recorder::new(fleet, None);
    let mut cluster = clusters::get(&mut fleet.store.read().await?, cluster).await?;
    observation::require_reachable(&cluster)?;
    if cluster.has_credentials {
        while let Some(survivor) =
            record_all(fleet, &mut recorder, &cluster, observation::observe_all(fleet, &cluster, None).await?).await?
        {
            cluster = survivor;
        }
    }
    let cluster = clusters::get(&mut fleet.store.read().await?, cluster.id).await?;
    if cluster.other_management().is_some() {
        recorder.known(cluster.id, &observation::observe(fleet, cluster.id).await?.snapshot).await?;
    }
    Ok(recorder.totals)
}

/// Records a cluster as it shows itself, then the workload clusters that follow it in `observations`.
///
/// If it proves to be registered already, this gives that row to scan instead.
pub async fn record_all(
    fleet: &Fleet,
    recorder: &mut Recorder<'_>,
    cluster: &Cluster,
    mut observations: BoxStream<'_, Observation>,
) -> Result<Option<Cluster>> {
    // Read first, so that a cluster which another scan adds meanwhile is not taken for gone.
    let mut unlisted = clusters::of_management(&mut fleet.store.read().await?, cluster.id).await?;
    let own = observations.next().await.ok_or_else(|| anyhow::anyhow!("a scan gave nothing"))?;
    let mut cluster = cluster.clone();
    if let Some(identity) = own.identity.as_deref().filter(|identity| cluster.identity.as_deref() != Some(identity)) {
        let survivor = claim(fleet, cluster.id, identity).await?;
        if survivor.id != cluster.id {
            return Ok(Some(survivor));
        }
        cluster = survivor;
    }
    // With a Cluster API Cluster, it is recorded as that one, which sees more.
    if cluster.management_id.is_none() {
        recorder.known(cluster.id, &own.snapshot).await?;
    }
    let mut batches = observations.ready_chunks(CLUSTERS_IN_A_TRANSACTION);
    while let Some(batch) = batches.next().await {
        recorder.workloads(cluster.id, batch).await?;
    }
    unlisted.retain(|workload| !recorder.totals.clusters.contains(&workload.id));
    record_unlisted(fleet, recorder, &own, unlisted).await?;
    Ok(None)
}

/// Workload clusters that their management cluster did not list are gone if its list was whole, and else unseen.
async fn record_unlisted(
    fleet: &Fleet,
    recorder: &mut Recorder<'_>,
    own: &Observation,
    unlisted: Vec<Cluster>,
) -> Result<()> {
    let is_whole = own.snapshot.management.lists_all_clusters();
    let cause = own.unreachable.as_ref().map(|cause| format!(": {cause}")).unwrap_or_default();
    let reason = format!("its management cluster did not list its Clusters{cause}");
    let mut observing = FuturesUnordered::new();
    for workload in unlisted {
        if is_whole && recorder.has_read_everything() {
            recorder.gone(&workload).await?;
        } else if workload.has_credentials {
            observing.push(async move { (workload.id, observation::observe(fleet, workload.id).await) });
        } else {
            recorder
                .known(workload.id, &observation::unreachable(fleet, workload.reference(), reason.clone()).snapshot)
                .await?;
        }
    }
    while let Some((workload, observed)) = observing.next().await {
        recorder.known(workload, &observed?.snapshot).await?;
    }
    Ok(())
}

async fn claim(fleet: &Fleet, cluster: ClusterId, identity: &str) -> Result<Cluster> {
    let mut db = fleet.store.write().await?;
    let cluster = clusters::get(&mut db, cluster).await?;
    let survivor = identity::claim(&mut db, cluster, identity).await?.ok_or_else(|| {
        Error::Conflict("this cluster is already known, and a fix is running on it; scan it afterwards".to_owned())
    })?;
    db.commit().await?;
    Ok(survivor)
}
