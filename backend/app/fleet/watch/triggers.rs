//! Runs the scans that changes and the ends of grace periods call for.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use tokio::sync::mpsc::Receiver;
use tokio::task::{self, JoinSet};
use tokio::time::{MissedTickBehavior, interval, sleep_until};
use unstick_cluster::watch::Coalescer;

use super::subject::Subject;
use crate::domain::Result;
use crate::fleet::Fleet;
use crate::fleet::admission::Admission;
use crate::store::fleet::{clusters, watches};

const GRACE_CHECK_EVERY: Duration = Duration::from_secs(1);
const CHANGES_AT_ONCE: usize = 1024;

pub struct Triggers {
    fleet: Fleet,
    admission: Admission,
    coalescer: Coalescer<Subject>,
    tasks: JoinSet<Result<bool>>,
    running: HashMap<task::Id, Subject>,
}

impl Triggers {
    pub fn new(fleet: Fleet) -> Self {
        let admission = Admission::new(fleet.options.concurrency);
        Self { fleet, admission, coalescer: Coalescer::default(), tasks: JoinSet::new(), running: HashMap::new() }
    }

    /// Ends, with its scans, once nothing can send changes any more.
    pub async fn run(mut self, mut changes: Receiver<Subject>) {
        let (mut grace_checks, mut changed) = (interval(GRACE_CHECK_EVERY), Vec::new());
        grace_checks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let due = self.coalescer.next_due().unwrap_or_else(|| Instant::now() + GRACE_CHECK_EVERY);
            tokio::select! {
                count = changes.recv_many(&mut changed, CHANGES_AT_ONCE) => {
                    if count == 0 {
                        return self.tasks.shutdown().await;
                    }
                    changed.drain(..).for_each(|subject| self.coalescer.note(subject, Instant::now()));
                }
                _ = grace_checks.tick() => {
                    if let Err(error) = self.note_ended_graces().await {
                        tracing::error!(error = error.cause(), "cannot tell whether a grace period has ended");
                    }
                }
                Some(ended) = self.tasks.join_next_with_id() => self.note_end(ended),
                () = sleep_until(due.into()) => {}
            }
            self.start_due();
        }
    }

    /// The ends of grace periods are read from what the last scans stored, so a restart forgets none.
    async fn note_ended_graces(&mut self) -> Result<()> {
        let mut db = self.fleet.store.read().await?;
        for cluster in watches::past_grace(&mut db, self.fleet.clock.now()).await? {
            let subject = Subject::of(&clusters::get(&mut db, cluster).await?);
            if !self.coalescer.is_pending(&subject) {
                self.coalescer.note(subject, Instant::now());
            }
        }
        Ok(())
    }

    fn start_due(&mut self) {
        for subject in self.coalescer.start_due(Instant::now()) {
            let (fleet, admission, scanned) = (self.fleet.with_own_slots(), self.admission.clone(), subject.clone());
            let task = self.tasks.spawn(async move { admission.run(scanned.scan(&fleet)).await });
            self.running.insert(task.id(), subject);
        }
    }

    fn note_end(&mut self, ended: Result<(task::Id, Result<bool>), task::JoinError>) {
        let (task, outcome) = ended.unwrap_or_else(|panic| (panic.id(), Err(anyhow::Error::from(panic).into())));
        let Some(subject) = self.running.remove(&task) else { return };
        self.fleet.counters.triggered.inc();
        self.coalescer.finish(&subject, Instant::now());
        match outcome {
            Ok(false) => {}
            Ok(true) => self.coalescer.note(subject, Instant::now()),
            Err(error) => tracing::error!(?subject, error = error.cause(), "a triggered scan failed"),
        }
    }
}
