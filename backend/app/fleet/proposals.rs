//! Keeps what open proposals say about their clusters' gates as current as the last scan.

use unstick_plan::ClosedGate;
use unstick_rules::Snapshot;

use crate::domain::{ClusterId, RemediationId, Result};
use crate::store::remediations::proposals;
use crate::store::{Db, Store};

/// For each open proposal on these clusters, the gates that its cluster's state has closed.
pub(super) async fn closed_gates(
    store: &Store,
    seen: &[(ClusterId, Snapshot)],
) -> Result<Vec<(RemediationId, Vec<ClosedGate>)>> {
    let clusters: Vec<ClusterId> = seen.iter().map(|(id, _)| *id).collect();
    let open = proposals::on_clusters(&mut store.read().await?, &clusters).await?;
    let judged = open.into_iter().filter_map(|proposal| {
        // A management cluster that manages itself is also seen without its Cluster, which says nothing of these gates.
        let is_its_own = |(id, snapshot): &&(ClusterId, Snapshot)| {
            *id == proposal.cluster_id && snapshot.cluster.namespace == proposal.cluster_namespace
        };
        let (_, snapshot) = seen.iter().find(is_its_own)?;
        Some((proposal.id, unstick_rules::closed_gates(snapshot, &proposal.plan)))
    });
    Ok(judged.collect())
}

pub(super) async fn record(db: &mut Db, holds: Vec<(RemediationId, Vec<ClosedGate>)>) -> Result<()> {
    for (proposal, closed) in holds {
        proposals::set_closed_gates(db, proposal, &closed).await?;
    }
    Ok(())
}
