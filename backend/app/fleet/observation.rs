//! Reaches stored clusters, and reads them afresh.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::StreamExt;
use futures::stream::BoxStream;
use unstick_cluster::{Connection, Kubeconfig, Observation, Scan};
use unstick_rules::{ClusterRef, Context, Inventory, Side, Snapshot};

use super::{Fleet, identity, policy, rule_settings};
use crate::domain::{Cluster, ClusterId, Error, Policy, Result, Source};
use crate::store::fleet::clusters;
use crate::store::{Db, vault};

/// Fresh data on one cluster, and the connections that it came by.
pub struct ObservedCluster {
    pub snapshot: Snapshot,
    pub context: Context,
    pub management: Option<Connection>,
    pub workload: Option<Connection>,
}

impl ObservedCluster {
    pub fn connection(&self, side: Side) -> Result<&Connection> {
        let connection = match side {
            Side::Management => &self.management,
            Side::Workload => &self.workload,
        };
        let unreachable = || Error::Unavailable(format!("cluster {} cannot be reached", self.snapshot.cluster));
        connection.as_ref().ok_or_else(unreachable)
    }
}

/// An unreachable cluster is no error: the snapshot says what could not be seen.
pub async fn observe(fleet: &Fleet, cluster: ClusterId) -> Result<ObservedCluster> {
    let (cluster, entry) = with_entry(fleet, cluster).await?;
    let only = cluster.reference();
    let mut observation = observe_all(fleet, &entry, Some(&only))
        .await?
        .filter(|observation| std::future::ready(observation.snapshot.cluster == only))
        .next()
        .await
        .unwrap_or_else(|| unreachable(fleet, only.clone(), "its management cluster could not be read".to_owned()));
    let management = own_connection(fleet, &entry).await.ok();
    let mut db = fleet.store.read().await?;
    discard_if_anothers(&mut db, &cluster, &mut observation).await?;
    let context = context(&mut db, cluster.id).await?;
    Ok(ObservedCluster { snapshot: observation.snapshot, context, management, workload: observation.connection })
}

/// A connection to the API server that holds one side of a cluster's objects.
pub async fn connect(fleet: &Fleet, cluster: ClusterId, side: Side) -> Result<Connection> {
    let (cluster, entry) = with_entry(fleet, cluster).await?;
    match side {
        Side::Management => own_connection(fleet, &entry).await,
        Side::Workload if cluster.has_credentials => own_connection(fleet, &cluster).await,
        Side::Workload => {
            let management = own_connection(fleet, &entry).await?;
            management.workload(&cluster.reference(), &fleet.limits).await.map_err(unavailable)
        }
    }
}

pub(super) async fn context(db: &mut Db, cluster: ClusterId) -> Result<Context> {
    let settings = policy(db, cluster).await?.rules;
    Ok(Context { now: db.now().0, settings, first_seen: Some(clusters::first_seen(db, cluster).await?) })
}

/// Reads a cluster that has credentials, then all of its workload clusters; or `only` one of them.
pub(super) async fn observe_all(
    fleet: &Fleet,
    entry: &Cluster,
    only: Option<&ClusterRef>,
) -> Result<BoxStream<'static, Observation>> {
    let connection = match own_connection(fleet, entry).await {
        Ok(connection) => connection,
        Err(Error::Unavailable(reason)) => {
            let own = unreachable(fleet, ClusterRef { namespace: None, name: entry.name.clone() }, reason);
            return Ok(futures::stream::iter([own]).boxed());
        }
        Err(error) => return Err(error),
    };
    let mut db = fleet.store.read().await?;
    let covered = match only {
        Some(only) => Vec::from_iter(clusters::of_capi(&mut db, entry.id, only).await?),
        None => clusters::of_management(&mut db, entry.id).await?,
    };
    let fleet_rules = rule_settings::of_fleet(&mut db).await?;
    let mut settings = Policy::of(&fleet_rules, None, entry).rules;
    let mut credentials = BTreeMap::new();
    for cluster in covered {
        // Data is fetched for a rule if any cluster has it on.
        settings.0.retain(|rule, _| cluster.rules.0.get(rule).is_none_or(|own| own.enabled != Some(true)));
        if cluster.has_credentials
            && let Ok(kubeconfig) = kubeconfig(fleet, &mut db, &cluster).await
        {
            credentials.insert(cluster.reference(), kubeconfig);
        }
    }
    let (name, limits) = (entry.name.clone(), fleet.limits.clone());
    let scan = Scan { name, connection, only: only.cloned(), credentials, settings, limits };
    Ok(scan.within(Vec::from_iter(entry.only_namespace.clone())).with_rules(&fleet.rules.registry()).run())
}

/// Whoever may write a kubeconfig Secret can point it at another cluster. That one's state is not this one's.
pub(super) async fn discard_if_anothers(db: &mut Db, cluster: &Cluster, observation: &mut Observation) -> Result<()> {
    if observation.identity != cluster.identity
        && let Some(holder) = identity::holder(db, observation.identity.as_deref()).await?
        && holder.id != cluster.id
    {
        let reason = format!("its kubeconfig reaches the API server of another cluster, {}", holder.reference());
        observation.snapshot.workload = Arc::new(Inventory::unreachable(reason));
        observation.connection = None;
    }
    Ok(())
}

pub(super) fn require_reachable(cluster: &Cluster) -> Result<()> {
    let message = match cluster {
        Cluster { removed_at: Some(_), .. } => "has been removed",
        Cluster { source: Source::Snapshot, .. } => "comes from an uploaded snapshot, and cannot be reached",
        _ => return Ok(()),
    };
    Err(Error::Conflict(format!("cluster `{}` {message}", cluster.name)))
}

/// A cluster, and the one through which it is read: its management cluster, or itself.
async fn with_entry(fleet: &Fleet, cluster: ClusterId) -> Result<(Cluster, Cluster)> {
    let mut db = fleet.store.read().await?;
    let cluster = clusters::get(&mut db, cluster).await?;
    require_reachable(&cluster)?;
    let entry = clusters::get(&mut db, cluster.management_id.unwrap_or(cluster.id)).await?;
    Ok((cluster, entry))
}

async fn own_connection(fleet: &Fleet, cluster: &Cluster) -> Result<Connection> {
    let kubeconfig = kubeconfig(fleet, &mut fleet.store.read().await?, cluster).await?;
    Connection::open(&kubeconfig, &fleet.limits).map_err(unavailable)
}

async fn kubeconfig(fleet: &Fleet, db: &mut Db, cluster: &Cluster) -> Result<Kubeconfig> {
    if cluster.source == Source::ServiceAccount {
        return Kubeconfig::in_cluster().map_err(unavailable);
    }
    let sealed = clusters::kubeconfig(db, cluster.id).await?;
    let sealed = sealed.ok_or_else(|| unavailable(format!("cluster `{}` has no credentials", cluster.name)))?;
    let text = fleet.vault.unseal(vault::KUBECONFIG, &sealed).map_err(|error| unavailable(error.cause()))?;
    Kubeconfig::parse(&text, None).map_err(unavailable)
}

fn unavailable(error: impl ToString) -> Error {
    Error::Unavailable(error.to_string())
}

pub(super) fn unreachable(fleet: &Fleet, cluster: ClusterRef, reason: String) -> Observation {
    let nothing = Arc::new(Inventory::unreachable(reason).read_for(&fleet.rules.registry()));
    offline(Snapshot { cluster, management: nothing.clone(), workload: nothing }, None)
}

pub(super) fn offline(snapshot: Snapshot, identity: Option<String>) -> Observation {
    Observation { snapshot, identity, connection: None, skips_tls_verification: false, unreachable: None }
}
