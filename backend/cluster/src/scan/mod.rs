//! One look at a registered cluster, and at each workload cluster that it manages.

mod collector;
mod list;
mod observation;
mod pages;
mod round;
mod secrets;

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::Either;
use futures::stream::{self, FuturesUnordered, Stream, StreamExt};
use tokio_util::task::AbortOnDropHandle;
use unstick_rules::graph::Fetch;
use unstick_rules::{ClusterRef, Inventory, Kind, Registry, Selector, Settings, Snapshot};

use self::collector::{Collector, Pace};
use self::secrets::Access;
use crate::limits::Slot;
use crate::{Connection, Kubeconfig, Limits, SnapshotWriter};

pub use self::observation::Observation;
/// Clusters that are being worked on or waited for. Each holds a socket, and a process often has only 1,024.
const MAX_OPEN_CLUSTERS: usize = 512;

pub struct Scan {
    /// What the registered cluster is called: it is `ClusterRef { namespace: None, name }`.
    pub name: String,
    pub connection: Connection,
    /// One cluster; with `namespace: None`, the registered cluster alone.
    pub only: Option<ClusterRef>,
    /// Registered for workload clusters, and used in place of their Secrets.
    pub credentials: BTreeMap<ClusterRef, Kubeconfig>,
    /// Nothing is fetched for a rule that is switched off here.
    pub settings: Settings,
    pub limits: Limits,
}

/// A scan with more options than its fields give.
pub struct ScopedScan {
    scan: Scan,
    namespaces: Vec<String>,
    wanted: Box<dyn Fn(&ClusterRef) -> bool + Send>,
    selector: Selector,
    registry: Registry,
    writer: Option<SnapshotWriter>,
    reads_whole_trees: bool,
}

/// What the workload clusters of one scan share.
struct Fleet {
    scan: Scan,
    management: Arc<Inventory>,
    writer: Option<SnapshotWriter>,
}

impl Scan {
    /// Yields the registered cluster, unless `only` names another, and then each workload cluster as soon as it is
    /// ready. It never fails: what cannot be seen is in the inventories. Dropping the stream ends the scan.
    pub fn run(self) -> impl Stream<Item = Observation> + Send + Unpin {
        self.run_where(|_| true)
    }

    /// As `run`, but leaves alone the workload clusters that are not `wanted`.
    pub fn run_where(
        self,
        wanted: impl Fn(&ClusterRef) -> bool + Send + 'static,
    ) -> impl Stream<Item = Observation> + Send + Unpin {
        self.within(Vec::new()).wanting(wanted).run()
    }

    /// As `run`, and gives all that it fetches to `writer`.
    pub fn record(self, writer: SnapshotWriter) -> impl Stream<Item = Observation> + Send + Unpin {
        self.within(Vec::new()).recording(writer).run()
    }

    /// Looks only at the Clusters of these namespaces, for which rights in them are enough. None means all.
    pub fn within(self, namespaces: Vec<String>) -> ScopedScan {
        ScopedScan {
            scan: self,
            namespaces,
            wanted: Box::new(|_| true),
            selector: Selector::default(),
            registry: Registry::default(),
            writer: None,
            reads_whole_trees: false,
        }
    }
}

impl ScopedScan {
    /// Leaves alone the workload clusters that are not `wanted`.
    pub fn wanting(self, wanted: impl Fn(&ClusterRef) -> bool + Send + 'static) -> Self {
        Self { wanted: Box::new(wanted), ..self }
    }

    /// Leaves alone the workload clusters whose Clusters lack these labels.
    pub fn labelled(self, selector: Selector) -> Self {
        Self { selector, ..self }
    }

    /// Also fetches what the users' rules of `registry` read. Its snapshots are then judged by those rules too.
    pub fn with_rules(self, registry: &Registry) -> Self {
        Self { registry: registry.clone(), ..self }
    }

    /// Gives all that it fetches to `writer`.
    pub fn recording(self, writer: SnapshotWriter) -> Self {
        Self { writer: Some(writer), ..self }
    }

    /// Follows the references of settled clusters too, which no rule needs.
    pub fn with_whole_trees(self) -> Self {
        Self { reads_whole_trees: true, ..self }
    }

    /// As `Scan::run`.
    pub fn run(self) -> stream::BoxStream<'static, Observation> {
        stream::once(self.begin()).flatten().boxed()
    }

    async fn begin(self) -> stream::BoxStream<'static, Observation> {
        let Self { mut scan, namespaces, wanted, selector, registry, writer, reads_whole_trees } = self;
        let only = scan.only.clone();
        let own_name = only.clone().filter(|only| only.namespace.is_none());
        let own = own_name.unwrap_or_else(|| ClusterRef { namespace: None, name: scan.name.clone() });
        let includes_own = only.as_ref().is_none_or(|only| *only == own);

        let mut collector =
            Collector::new(own.clone(), scan.limits.slot().await, &scan.limits, &registry, writer.clone());
        collector.confine_to(namespaces);
        collector.reach(Ok(scan.connection.clone())).await;
        let settings = &scan.settings;
        let next = |seen: &Inventory| {
            let mut requests = unstick_rules::management_fetches(seen, only.as_ref(), settings);
            if includes_own {
                requests.extend(unstick_rules::workload_fetches(&own, seen, seen, settings, only.is_some()));
            }
            requests
        };
        let is_of_clusters = |fetch: &Fetch| fetch.kind() == Some(&Kind::Cluster.open());
        collector.gather(Pace::SideBySide, |seen| next(seen).into_iter().filter(is_of_clusters).collect()).await;

        let mut clusters = match &only {
            None => collector.inventory().clusters(),
            Some(_) if includes_own => Vec::new(),
            Some(only) => vec![only.clone()],
        };
        clusters.retain(|cluster| wanted(cluster) && collector.inventory().is_selected(cluster, &selector));
        // Secrets are the longest list, so they start first and the others run beside them.
        let secrets = match unstick_rules::kubeconfig_secrets(only.as_ref()) {
            _ if clusters.is_empty() => Vec::new(),
            one if only.is_some() => vec![one],
            all => collector.inventory().fleet_wide(all),
        };
        let secrets: Vec<Fetch> = secrets.into_iter().map(Fetch::List).collect();
        collector.gather(Pace::SideBySide, |seen| secrets.iter().cloned().chain(next(seen)).collect()).await;
        if reads_whole_trees {
            let trees =
                |seen: &Inventory| clusters.iter().flat_map(|it| unstick_rules::tree_fetches(seen, it)).collect();
            collector.gather(Pace::SideBySide, trees).await;
        }

        let mut secrets = collector.take_secrets();
        let own = collector.finish(None);
        let management = own.snapshot.management.clone();
        let access = |cluster| match scan.credentials.remove(&cluster) {
            Some(kubeconfig) => (cluster, Access::Registered(kubeconfig)),
            None => (cluster.clone(), secrets.take(&cluster)),
        };
        let workloads = clusters.into_iter().map(access).collect();
        let fleet = Arc::new(Fleet { scan, management, writer });
        stream::iter(includes_own.then_some(own)).chain(side_by_side(fleet, workloads)).boxed()
    }
}

/// Starts a cluster whenever a slot is free. A caller that stops reading stops new ones, so memory stays flat.
fn side_by_side(fleet: Arc<Fleet>, clusters: Vec<(ClusterRef, Access)>) -> impl Stream<Item = Observation> + Send {
    let start = (fleet, clusters.into_iter(), FuturesUnordered::new());
    stream::unfold(start, |(fleet, mut clusters, mut open)| async move {
        loop {
            let may_start = clusters.len() > 0 && open.len() < MAX_OPEN_CLUSTERS;
            let event = tokio::select! {
                biased;
                Some(observation) = open.next() => Either::Left(observation),
                slot = fleet.scan.limits.slot(), if may_start => Either::Right(slot),
                else => return None,
            };
            match event {
                Either::Left(observation) => return Some((observation, (fleet, clusters, open))),
                Either::Right(slot) => {
                    let (cluster, access) = clusters.next()?;
                    open.push(fleet.clone().spawn(cluster, access, slot));
                }
            }
        }
    })
}

impl Fleet {
    fn spawn(self: Arc<Self>, cluster: ClusterRef, access: Access, slot: Slot) -> impl Future<Output = Observation> {
        let management = self.management.clone();
        let task = AbortOnDropHandle::new(tokio::spawn(self.observe(cluster.clone(), access, slot)));
        async move {
            task.await.unwrap_or_else(|error| {
                let reason = format!("Unstick failed while reading it: {error}");
                let workload = Arc::new(Inventory::unreachable(reason.clone()));
                let (snapshot, unreachable) = (Snapshot { cluster, management, workload }, Some(reason));
                Observation { snapshot, identity: None, unreachable, connection: None, skips_tls_verification: false }
            })
        }
    }

    async fn observe(self: Arc<Self>, cluster: ClusterRef, access: Access, slot: Slot) -> Observation {
        let Scan { connection: management, only, settings, limits, .. } = &self.scan;
        let connection = access.open(&cluster, management, limits).await;
        let mut collector =
            Collector::new(cluster.clone(), slot, limits, self.management.registry(), self.writer.clone());
        collector.reach(connection).await;
        let next = |seen: &Inventory| {
            unstick_rules::workload_fetches(&cluster, &self.management, seen, settings, only.is_some())
        };
        collector.gather(Pace::OneSocket, next).await;
        collector.finish(Some(self.management.clone()))
    }
}
