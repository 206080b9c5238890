//! Fetches from one API server what the rules ask for, round by round.

use std::collections::BTreeSet;
use std::sync::Arc;

use unstick_rules::graph::Fetch;
use unstick_rules::{ClusterRef, Coverage, Inventory, Kind, Registry, Snapshot};

use super::list::{Listed, Source};
use super::observation::Observation;
use super::round::Round;
use super::secrets::Secrets;
use crate::connection::Discovery;
use crate::error::Cause;
use crate::limits::Slot;
use crate::{Connection, Limits, SnapshotWriter};

const REQUESTS_AT_ONCE: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pace {
    SideBySide,
    /// Short lists are done sooner one by one than a second TLS handshake is.
    OneSocket,
}

pub(super) struct Collector {
    cluster: ClusterRef,
    slot: Slot,
    page_size: u32,
    writer: Option<SnapshotWriter>,
    connection: Option<Connection>,
    source: Option<Source>,
    /// Why nothing more is asked of the server.
    lost: Option<String>,
    /// Whether the server has given any list.
    has_listed: bool,
    identity: Option<String>,
    asked: BTreeSet<Fetch>,
    inventory: Inventory,
    secrets: Secrets,
}

impl Collector {
    pub fn new(
        cluster: ClusterRef,
        slot: Slot,
        limits: &Limits,
        registry: &Registry,
        writer: Option<SnapshotWriter>,
    ) -> Self {
        Self {
            cluster,
            slot,
            page_size: limits.page_size,
            writer,
            connection: None,
            source: None,
            lost: None,
            has_listed: false,
            identity: None,
            asked: BTreeSet::new(),
            inventory: Inventory::live().read_for(registry),
            secrets: Secrets::default(),
        }
    }

    /// Leaves alone whatever lies outside these namespaces.
    pub fn confine_to(&mut self, namespaces: Vec<String>) {
        self.inventory = std::mem::take(&mut self.inventory).confined_to(namespaces);
    }

    /// The first request. If it fails there are no others.
    pub async fn reach(&mut self, connection: Result<Connection, String>) {
        self.connection = connection.clone().ok();
        let reached = match connection {
            Ok(connection) => self.slot.knock(answers(&connection)).await.map(|identity| (connection, identity)),
            Err(reason) => Err(reason),
        };
        match reached {
            Ok((connection, identity)) => {
                // The namespaces are not the cluster, and must not be taken for it.
                let identity = identity.filter(|_| self.inventory.namespaces().is_empty());
                let (page_size, records) = (self.page_size, self.writer.is_some());
                let (discovery, registry) = (Discovery::default(), self.inventory.registry().clone());
                self.source = Some(Source { connection, discovery, page_size, records, registry });
                self.identity = identity;
            }
            Err(reason) => {
                self.inventory = Inventory::unreachable(reason.clone()).read_for(self.inventory.registry());
                self.secrets = Secrets::unreachable(reason.clone());
                self.lost = Some(reason);
            }
        }
        if let Some(writer) = &self.writer {
            writer.add_cluster(&self.cluster, self.identity.clone(), self.lost.clone(), self.inventory.namespaces());
        }
    }

    pub fn inventory(&self) -> &Inventory {
        &self.inventory
    }

    /// Fetches until `next` names nothing new.
    pub async fn gather(&mut self, pace: Pace, next: impl Fn(&Inventory) -> Vec<Fetch>) {
        while self.source.is_some() {
            let mut round = next(&self.inventory);
            round.retain(|request| self.asked.insert(request.clone()));
            if round.is_empty() {
                return;
            }
            // A log comes from a node, which may hang, so no log waits for another.
            let (together, alone): (Vec<_>, Vec<_>) =
                round.into_iter().partition(|request| pace == Pace::SideBySide || matches!(request, Fetch::Log(_)));
            self.fetch(alone, 1).await;
            self.fetch(together, REQUESTS_AT_ONCE).await;
        }
    }

    async fn fetch(&mut self, batch: Vec<Fetch>, at_once: usize) {
        let Some(source) = self.source.as_ref().filter(|_| !batch.is_empty()) else { return };
        if let Some(reason) = self.lost.clone() {
            return batch.into_iter().for_each(|request| self.keep(request, Err(reason.clone())));
        }
        let Round { outcomes, given_up, has_listed } =
            Round::run(source, &mut self.slot, batch, at_once, self.has_listed).await;
        self.has_listed = has_listed;

        let no_reply = |cause: &Cause| cause.is_timeout() || matches!(cause, Cause::Refused | Cause::Unreachable(_));
        if let Some(cause) = given_up.filter(|_| !has_listed) {
            self.lost = Some(cause.during("list anything").to_string());
        } else if outcomes.iter().any(|(_, outcome)| outcome.as_ref().is_err_and(no_reply)) {
            self.lost = self.slot.knock(answers(&source.connection)).await.err();
        }
        for (request, outcome) in outcomes {
            let outcome = outcome.map_err(|cause| cause.during(attempt(&request)).to_string());
            self.keep(request, outcome);
        }
    }

    /// `Ok(None)` is an API that the server does not have.
    fn keep(&mut self, request: Fetch, outcome: Result<Option<Listed>, String>) {
        let (coverage, listed) = match outcome {
            Ok(Some(listed)) => (Coverage::Complete, listed),
            Ok(None) => (Coverage::NotServed, Listed::new(false)),
            Err(reason) => (Coverage::Unseen(reason), Listed::new(false)),
        };
        if request.kind() == Some(&Kind::Secret.open()) {
            match (&coverage, &request) {
                (Coverage::Unseen(reason), Fetch::List(listing)) => {
                    self.secrets.miss(listing.namespace.clone(), reason)
                }
                _ => self.secrets.add(listed.kubeconfigs),
            }
        }
        if let Some(writer) = &self.writer {
            writer.add(&self.cluster, &request, &coverage, listed.recording, &listed.inventory);
        }
        self.inventory.absorb(listed.inventory);
        self.inventory.graph_mut().record(request, coverage);
    }

    pub fn take_secrets(&mut self) -> Secrets {
        std::mem::take(&mut self.secrets)
    }

    /// Without `management`, the cluster is its own.
    pub fn finish(self, management: Option<Arc<Inventory>>) -> Observation {
        let workload = Arc::new(self.inventory.identified_as(self.identity.clone()));
        let management = management.unwrap_or_else(|| workload.clone());
        Observation {
            snapshot: Snapshot { cluster: self.cluster, management, workload },
            identity: self.identity,
            unreachable: self.lost.filter(|_| self.source.is_none()),
            skips_tls_verification: self.connection.as_ref().is_some_and(Connection::skips_tls_verification),
            connection: self.connection,
        }
    }
}

/// The server's identity, if these credentials may read it.
async fn answers(connection: &Connection) -> Result<Option<String>, String> {
    match connection.identity().await {
        Ok(identity) => Ok(Some(identity)),
        Err(error) if error.cause.code() == Some(403) => Ok(None),
        Err(error) => Err(error.to_string()),
    }
}

fn attempt(request: &Fetch) -> String {
    match request {
        Fetch::List(listing) => {
            let kind = Kind::matching(&listing.kind);
            let what = kind.map_or_else(|| format!("{} objects", listing.kind), |kind| kind.info().plural.to_owned());
            listing
                .namespace
                .as_ref()
                .map_or_else(|| format!("list {what}"), |inside| format!("list {what} in {inside}"))
        }
        Fetch::Kinds(group) => format!("discover the kinds of {group}"),
        Fetch::Log(log) => format!("read the log of Pod {}/{}", log.namespace, log.pod),
    }
}
