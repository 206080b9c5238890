//! Starts and stops watches as clusters and their schedules come and go.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::sync::mpsc::{self, Sender};
use tokio::task::{AbortHandle, JoinSet};

use super::subject::Subject;
use super::triggers::Triggers;
use super::watcher::Watcher;
use crate::domain::{ClusterId, Result};
use crate::fleet::Fleet;
use crate::fleet::watch_status::WatchState;
use crate::store::fleet::watches::{self, Watched};

const QUEUED_CHANGES: usize = 1024;
/// How long a scan waits for its cluster's watch to start.
const HEAD_START: Duration = Duration::from_secs(3);

pub struct Watchers {
    fleet: Fleet,
    thread: Handle,
    changes: Sender<Subject>,
    running: HashMap<ClusterId, Running>,
    watchers: JoinSet<()>,
    triggers: JoinSet<()>,
}

struct Running {
    watched: Watched,
    task: AbortHandle,
    started: Instant,
}

impl Watchers {
    /// The watches, and the scans that they trigger, run on `thread`.
    pub fn start(fleet: Fleet, thread: Handle) -> Self {
        let ((changes, receiver), mut triggers) = (mpsc::channel(QUEUED_CHANGES), JoinSet::new());
        if !fleet.options.no_watch {
            triggers.spawn_on(Triggers::new(fleet.clone()).run(receiver), &thread);
        }
        Self { fleet, thread, changes, running: HashMap::new(), watchers: JoinSet::new(), triggers }
    }

    /// Brings the watches in line with the stored clusters.
    pub async fn update(&mut self) -> Result<()> {
        if self.fleet.options.no_watch {
            return Ok(());
        }
        // A server that says it watches and does not would look healthy, so a panic there stops it.
        while let Some(ended) = self.watchers.try_join_next().or_else(|| self.triggers.try_join_next()) {
            if let Err(Ok(panic)) = ended.map_err(|failure| failure.try_into_panic()) {
                std::panic::resume_unwind(panic);
            }
        }
        let wanted = watches::watched(&mut self.fleet.store.read().await?).await?;
        for (cluster, outdated) in self.running.extract_if(|_, running| !wanted.contains(&running.watched)) {
            outdated.task.abort();
            self.fleet.watches.remove(cluster);
        }
        for watched in wanted {
            if !self.running.contains_key(&watched.id) {
                self.fleet.watches.insert(watched.id);
                let (fleet, changes) = (self.fleet.clone(), self.changes.clone());
                let watcher = Watcher { fleet, management: watched.id, changes }.run(watched.only_namespace.clone());
                let task = self.watchers.spawn_on(watcher, &self.thread);
                self.running.insert(watched.id, Running { watched, task, started: Instant::now() });
            }
        }
        Ok(())
    }

    /// Whether a scan of this cluster should wait a moment. A watch needs a scan that starts after it, or changes in
    /// between would be missed, and one that is already queued can be that scan.
    pub fn is_starting(&self, cluster: ClusterId) -> bool {
        self.running.get(&cluster).is_some_and(|running| running.started.elapsed() < HEAD_START)
            && self.fleet.watches.get(cluster).is_some_and(|status| status.state == WatchState::Starting)
    }

    /// Returns once the triggered scans have given their database connections back.
    pub async fn stop(mut self) {
        self.watchers.shutdown().await;
        drop(self.changes);
        while self.triggers.join_next().await.is_some() {}
    }
}
