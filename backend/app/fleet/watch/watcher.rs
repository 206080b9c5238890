//! Keeps one management cluster watched, and passes on what its watch tells.

use std::time::Duration;

use tokio::sync::mpsc::{self, Sender};
use unstick_cluster::watch::{Notice, Watch};
use unstick_rules::Side;

use super::subject::Subject;
use crate::domain::{ClusterId, Result};
use crate::fleet::watch_status::{WatchState, WatchStatus};
use crate::fleet::{Fleet, observation};
use crate::store::fleet::{scans, watches};

const QUEUED_NOTICES: usize = 256;
/// After the stored credentials could not be used.
const PAUSE: Duration = Duration::from_secs(60);
/// If a class has more clusters, one scan of the whole fleet costs less than a scan of each.
const MOST_SINGLE_SCANS: usize = 50;

pub struct Watcher {
    pub fleet: Fleet,
    pub management: ClusterId,
    pub changes: Sender<Subject>,
}

impl Watcher {
    /// Runs until it is dropped.
    pub async fn run(self, only_namespace: Option<String>) {
        let (sender, mut notices) = mpsc::channel(QUEUED_NOTICES);
        let listening = async {
            while let Some(notice) = notices.recv().await {
                if let Err(error) = self.act_on(notice).await {
                    tracing::error!(cluster = %self.management, error = error.cause(), "cannot act on a change");
                }
            }
        };
        tokio::join!(self.keep_watching(only_namespace, &sender), listening);
    }

    async fn keep_watching(&self, only_namespace: Option<String>, notices: &Sender<Notice>) {
        let mut watch = Watch::new(Vec::from_iter(only_namespace), &self.fleet.limits);
        loop {
            // A new connection for each round, since a pod's token is replaced every hour.
            match observation::connect(&self.fleet, self.management, Side::Workload).await {
                Ok(connection) => watch.round(&connection, notices).await,
                Err(error) => {
                    self.report(&WatchStatus::falling_back(WatchState::Failing, error));
                    tokio::time::sleep(PAUSE).await;
                }
            }
        }
    }

    async fn act_on(&self, notice: Notice) -> Result<()> {
        let management = self.management;
        match notice {
            Notice::Changed(cluster) => self.trigger(Subject::Workload { management, cluster }).await,
            Notice::ClassChanged { namespace, name } => {
                let users =
                    watches::of_class(&mut self.fleet.store.read().await?, management, &namespace, &name).await?;
                if users.len() > MOST_SINGLE_SCANS {
                    self.trigger(Subject::Registered(management)).await;
                } else {
                    for cluster in users {
                        self.trigger(Subject::Workload { management, cluster }).await;
                    }
                }
            }
            Notice::Gap => {
                let mut db = self.fleet.store.write().await?;
                scans::enqueue(&mut db, management, None).await?;
                db.commit().await?;
            }
            Notice::Watching => self.report(&WatchStatus::watching()),
            Notice::Interrupted(outage) => self.report(&WatchStatus::of_outage(&outage)),
        }
        Ok(())
    }

    async fn trigger(&self, subject: Subject) {
        let _the_server_stops = self.changes.send(subject).await;
    }

    fn report(&self, status: &WatchStatus) {
        if self.fleet.watches.update(self.management, status) && status.is_amiss() {
            tracing::warn!(cluster = %self.management, note = status.note, "a management cluster is not fully watched");
        }
    }
}
