//! Watches a management cluster, to learn which of its Clusters need another look.
//!
//! A watch only says where to look, so it keeps no objects and asks for metadata alone. kube's `watcher` is not used,
//! since it begins by listing every object, which costs nearly as much as a scan.

mod coalescer;
mod collection;
mod kinds;
mod notice;

use std::time::{Duration, Instant};

use futures::future::{join_all, try_join_all};
use tokio::sync::mpsc::Sender;

use self::collection::Collection;
use self::kinds::WATCHED;
use crate::connection::Discovery;
use crate::{ClusterError, Connection, Limits};

pub use self::coalescer::Coalescer;
pub use self::kinds::permissions;
pub use self::notice::{Notice, Outage};

/// The server is asked to end each watch after this many deadlines, so one that lasts longer has lost its connection.
const DEADLINES_IN_A_RENEWAL: u32 = 6;
/// A new round finds kinds that were installed and permissions that were granted, and may bring a newer token.
const RENEWALS_IN_A_ROUND: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// The watches of one management cluster, and how far each has come.
pub struct Watch {
    namespaces: Vec<String>,
    renewal: Duration,
    collections: Vec<Collection>,
    /// Before the next try, after a failure.
    pause: Duration,
}

impl Watch {
    /// Watches only these namespaces, for which rights in them are enough. None means all.
    pub fn new(namespaces: Vec<String>, limits: &Limits) -> Self {
        let renewal = limits.deadline.saturating_mul(DEADLINES_IN_A_RENEWAL);
        let renewal = renewal.clamp(Duration::from_secs(1), Duration::from_secs(600));
        Self { namespaces, renewal, collections: Vec::new(), pause: FIRST_PAUSE }
    }

    /// How long a watch lasts before it is asked for again.
    pub fn renewal(&self) -> Duration {
        self.renewal
    }

    /// How long a call of `round` lasts if nothing fails.
    pub fn round_length(&self) -> Duration {
        self.renewal * RENEWALS_IN_A_ROUND
    }

    /// Watches for some minutes, or until a failure and the pause after it. Call it in a loop: each round goes on
    /// where the last one stopped.
    pub async fn round(&mut self, connection: &Connection, notices: &Sender<Notice>) {
        let started = Instant::now();
        let outcome = self.try_round(connection, notices).await;
        // Only failures that follow each other closely lengthen the pause.
        if started.elapsed() >= self.round_length().min(2 * LONGEST_PAUSE) {
            self.pause = FIRST_PAUSE;
        }
        if let Err(error) = outcome {
            if !collection::is_expired(&error.cause) {
                Notice::Interrupted(Outage::Failed(error)).send(notices).await;
            }
            tokio::time::sleep(self.next_pause()).await;
        }
    }

    async fn try_round(&mut self, connection: &Connection, notices: &Sender<Notice>) -> Result<(), ClusterError> {
        self.discover(connection).await?;
        let renewal = self.renewal;
        let opened = join_all(self.collections.iter_mut().map(|collection| collection.start(connection, renewal)));
        let opened = opened.await;
        let outage = Outage::of(&opened);
        // The kinds that can be watched are, while one that failed waits for its next try.
        let length = match outage {
            Some(Outage::Failed(_)) => self.next_pause(),
            _ => self.round_length(),
        };
        let open = self.collections.iter_mut().zip(opened).filter_map(|(it, lines)| Some((it, lines.ok()?)));
        let mut open: Vec<_> = open.collect();
        let mut has_gap = false;
        for (collection, _) in &mut open {
            has_gap |= collection.take_gap();
        }
        if has_gap {
            Notice::Gap.send(notices).await;
        }
        outage.map_or(Notice::Watching, Notice::Interrupted).send(notices).await;

        let mut follows = Vec::new();
        for (collection, lines) in open {
            follows.push(collection.follow(lines, connection, renewal, notices));
        }
        tokio::select! {
            Err(error) = try_join_all(follows) => Err(error),
            () = tokio::time::sleep(length) => Ok(()),
        }
    }

    /// Brings the collections in line with the kinds that the server has now.
    async fn discover(&mut self, connection: &Connection) -> Result<(), ClusterError> {
        let mut namespaces: Vec<Option<String>> = self.namespaces.iter().cloned().map(Some).collect();
        if namespaces.is_empty() {
            namespaces.push(None);
        }
        let (discovery, mut served) = (Discovery::default(), Vec::new());
        for (kind, _) in WATCHED {
            let resource = discovery.resource(connection, kind).await;
            let resource = resource.map_err(|cause| cause.during(format!("watch {}", connection.server())))?;
            let Some(resource) = resource else { continue };
            for namespace in &namespaces {
                let collection = Collection::new(kind, &resource.api_version, &resource.name, namespace.clone());
                served.push(collection.continuing(&self.collections));
            }
        }
        self.collections = served;
        Ok(())
    }

    fn next_pause(&mut self) -> Duration {
        let pause = self.pause;
        self.pause = (2 * pause).min(LONGEST_PAUSE);
        pause
    }
}
