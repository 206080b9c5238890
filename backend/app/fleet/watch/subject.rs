//! What a triggered scan looks at.

use futures::StreamExt;
use unstick_rules::graph::Lookup;
use unstick_rules::{ClusterRef, Kind};

use crate::domain::{Cluster, ClusterId, Result, ScanFilter, ScanState};
use crate::fleet::recorder::Recorder;
use crate::fleet::watch_status::is_switched_off;
use crate::fleet::{Fleet, observation, scanner};
use crate::store::fleet::{clusters, scans};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    /// One Cluster of a management cluster. It may be new, or gone.
    Workload { management: ClusterId, cluster: ClusterRef },
    /// A registered cluster, with all that it brings.
    Registered(ClusterId),
}

impl Subject {
    pub fn of(cluster: &Cluster) -> Self {
        match cluster.management_id {
            Some(management) => Self::Workload { management, cluster: cluster.reference() },
            None => Self::Registered(cluster.id),
        }
    }

    /// Gives whether it should be scanned once more.
    pub async fn scan(&self, fleet: &Fleet) -> Result<bool> {
        match self {
            Self::Workload { management, cluster } => scan_workload(fleet, *management, cluster).await,
            Self::Registered(cluster) => scanner::scan(fleet, *cluster).await.map(|_| false),
        }
    }
}

async fn scan_workload(fleet: &Fleet, management: ClusterId, cluster: &ClusterRef) -> Result<bool> {
    let mut recorder = Recorder::new(fleet, None);
    let management = clusters::get(&mut fleet.store.read().await?, management).await?;
    let known = clusters::of_capi(&mut fleet.store.read().await?, management.id, cluster).await?;
    if management.removed_at.is_some() || known.as_ref().is_some_and(|it| is_switched_off(it, fleet.clock.now())) {
        return Ok(false);
    }
    let observed = observation::observe_all(fleet, &management, Some(cluster)).await?.next().await;
    let Some(observed) = observed.filter(|observed| observed.snapshot.cluster == *cluster) else { return Ok(false) };
    let namespace = cluster.namespace.as_deref().unwrap_or_default();
    let exists = match observed.snapshot.management.graph().look_up(&Kind::Cluster.open(), namespace, &cluster.name) {
        Lookup::Found(_) => Some(true),
        Lookup::Absent => Some(false),
        Lookup::NotServed | Lookup::Unknown(_) => None,
    };
    match (exists, &known) {
        (Some(true), _) | (None, Some(_)) => recorder.workloads(management.id, vec![observed]).await?,
        // That scan may have listed the Cluster before it went, and would then add it again.
        (Some(false), Some(_)) if is_being_scanned(fleet, management.id).await? => return Ok(true),
        (Some(false), Some(known)) => recorder.gone(known).await?,
        (Some(false) | None, None) => {}
    }
    // During a rollout, a cluster is often out of sight for only a moment.
    Ok(known.is_some_and(|known| known.blind_since.is_none()) && !recorder.totals.blind_spots.is_empty())
}

async fn is_being_scanned(fleet: &Fleet, management: ClusterId) -> Result<bool> {
    let running = ScanFilter { cluster_id: Some(management), state: Some(ScanState::Running) };
    Ok(!scans::list(&mut fleet.store.read().await?, None, &running, None, 1).await?.is_empty())
}
