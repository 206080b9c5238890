//! The one cluster that a fix is about, live or in a dump.

use std::collections::BTreeMap;

use anyhow::{Context as _, bail};
use futures::StreamExt;
use jiff::Timestamp;
use unstick_cluster::{Connection, Dump, Limits, Scan};
use unstick_rules::{ClusterRef, Context, Registry, Settings, Side};

use super::Options;
use crate::domain::{Error, Result};
use crate::fleet::ObservedCluster;

/// The kubeconfig is read once, so that a change of its current context cannot redirect a running fix.
pub struct LiveTarget {
    pub cluster: ClusterRef,
    /// The UID of the `kube-system` namespace of the context's own cluster, or else its server's address.
    pub identity: String,
    connection: Connection,
    limits: Limits,
    registry: Registry,
}

impl LiveTarget {
    pub async fn reach(options: &Options, registry: Registry) -> anyhow::Result<Self> {
        let Scan { connection, limits, name, .. } = options.live.scan(Settings::default())?;
        let cluster = match &options.cluster {
            // A context's name may have a slash in it.
            given if given.to_string() == name => ClusterRef { namespace: None, name },
            ClusterRef { namespace: None, .. } => {
                bail!("name a Cluster as NAMESPACE/NAME, or the context's own cluster as {name}")
            }
            given => given.clone(),
        };
        let identity = match connection.identity().await {
            Err(error) if error.is_transient() => return Err(error.into()),
            // Rights may end at one namespace. Any other refusal comes again, with its reason, when the cluster is read.
            identity => identity.unwrap_or_else(|_| connection.server().to_owned()),
        };
        Ok(Self { cluster, identity, connection, limits, registry })
    }

    pub async fn observe(&self) -> Result<ObservedCluster> {
        let scan = Scan {
            name: self.connection.context().to_owned(),
            connection: self.connection.clone(),
            only: Some(self.cluster.clone()),
            credentials: BTreeMap::new(),
            settings: Settings::default(),
            limits: self.limits.clone(),
        };
        let unseen = || Error::Unavailable(format!("cluster {} could not be read", self.cluster));
        let observation = scan.within(Vec::new()).with_rules(&self.registry).run().next().await.ok_or_else(unseen)?;
        Ok(ObservedCluster {
            snapshot: observation.snapshot,
            context: Context::new(Timestamp::now(), Settings::default()),
            management: Some(self.connection.clone()),
            workload: observation.connection,
        })
    }

    pub async fn connect(&self, side: Side) -> Result<Connection> {
        if side == Side::Management || self.cluster.namespace.is_none() {
            return Ok(self.connection.clone());
        }
        let workload = self.connection.workload(&self.cluster, &self.limits).await;
        workload.map_err(|error| Error::Unavailable(error.to_string()))
    }
}

pub fn in_dump(options: &Options, registry: &Registry) -> anyhow::Result<ObservedCluster> {
    let dump = Dump::read_for(&options.from, registry)?;
    let snapshot = dump.snapshots().find(|snapshot| snapshot.cluster == options.cluster);
    let snapshot = snapshot.with_context(|| format!("the dump has no cluster {}", options.cluster))?;
    let context = Context::new(options.now.or(dump.time()).unwrap_or_else(Timestamp::now), Settings::default());
    Ok(ObservedCluster { snapshot, context, management: None, workload: None })
}
