//! Starts the scans that are due or asked for, ends silences, and prunes old scan records.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use jiff::SignedDuration;
use tokio::task::{self, JoinSet};
use tokio_util::sync::CancellationToken;

use super::admission::Admission;
use super::background::Background;
use super::recorder::{ScanTotals, record_failure};
use super::watch::Watchers;
use super::{Fleet, scanner, silences};
use crate::domain::{Result, ScanId};
use crate::store::Db;
use crate::store::fleet::clusters;
use crate::store::fleet::scans::{self, ReadyScan, enqueue};

const TICK: Duration = Duration::from_millis(500);
const PRUNE_EVERY: Duration = Duration::from_secs(3600);

pub fn run(fleet: Fleet, stopping: CancellationToken) -> std::io::Result<impl Future<Output = ()>> {
    Ok(keep_scheduling(Scheduler::new(fleet, Background::for_scans()?), stopping))
}

async fn keep_scheduling(mut scheduler: Scheduler, stopping: CancellationToken) {
    let fleet = scheduler.fleet.clone();
    let mut commits = fleet.store.commits();
    loop {
        if let Err(error) = scheduler.step().await {
            tracing::error!(error = error.cause(), "cannot schedule scans");
            // Commits of others must not turn a full disk into a busy loop.
            tokio::time::sleep(TICK).await;
        }
        tokio::select! {
            // Scans give their database connections back before their thread ends.
            () = stopping.cancelled() => return scheduler.stop().await,
            () = tokio::time::sleep(TICK) => {}
            _ = commits.changed() => {}
            Some(ended) = scheduler.tasks.join_next_with_id() => scheduler.note_end(ended),
        }
    }
}

struct Scheduler {
    fleet: Fleet,
    has_started: bool,
    pruned: Option<Instant>,
    tasks: JoinSet<Result<ScanTotals>>,
    thread: Background,
    watchers: Watchers,
    /// For scans that a person asked for.
    admission: Admission,
    running: HashMap<task::Id, (ScanId, Instant)>,
    /// Ends that are not stored yet.
    ended: Vec<(ScanId, Result<ScanTotals, String>)>,
}

impl Scheduler {
    fn new(fleet: Fleet, thread: Background) -> Self {
        Self {
            watchers: Watchers::start(fleet.clone(), thread.handle().clone()),
            admission: Admission::new(fleet.options.concurrency),
            fleet,
            has_started: false,
            pruned: None,
            tasks: JoinSet::new(),
            thread,
            running: HashMap::new(),
            ended: Vec::new(),
        }
    }

    async fn stop(mut self) {
        self.tasks.shutdown().await;
        self.watchers.stop().await;
    }

    async fn step(&mut self) -> Result<()> {
        if !self.has_started {
            self.start().await?;
            self.has_started = true;
        }
        while let Some((scan, outcome)) = self.ended.last() {
            let mut db = self.fleet.store.write().await?;
            store_end(&mut db, *scan, outcome).await?;
            db.commit().await?;
            self.ended.pop();
        }
        silences::expire(&self.fleet).await?;
        self.enqueue_due().await?;
        self.start_queued().await?;
        if self.pruned.is_none_or(|pruned| pruned.elapsed() > PRUNE_EVERY) {
            let kept = SignedDuration::from_hours(24 * i64::from(self.fleet.options.scan_retention_days));
            let mut db = self.fleet.store.write().await?;
            scans::prune(&mut db, self.fleet.clock.now().plus(-kept)).await?;
            db.commit().await?;
            self.pruned = Some(Instant::now());
        }
        Ok(())
    }

    async fn start(&self) -> Result<()> {
        if let Some(name) = &self.fleet.options.register_self {
            super::clusters::register_self(&self.fleet, name).await?;
        }
        let mut db = self.fleet.store.write().await?;
        scans::requeue_running(&mut db).await?;
        for mut cluster in clusters::all(&mut db).await? {
            let was_missed = cluster.next_scan_at.is_some_and(|due| due <= self.fleet.clock.now());
            // The default schedule is a flag, and may differ from the last start's.
            super::clusters::save(&self.fleet, &mut db, &mut cluster).await?;
            if was_missed && cluster.next_scan_at.is_some() {
                enqueue(&mut db, cluster.id, None).await?;
            }
        }
        db.commit().await
    }

    async fn enqueue_due(&self) -> Result<()> {
        if clusters::due(&mut self.fleet.store.read().await?, self.fleet.clock.now()).await?.is_empty() {
            return Ok(());
        }
        let mut db = self.fleet.store.write().await?;
        for mut cluster in clusters::due(&mut db, self.fleet.clock.now()).await? {
            enqueue(&mut db, cluster.id, None).await?;
            super::clusters::save(&self.fleet, &mut db, &mut cluster).await?;
        }
        db.commit().await
    }

    /// Every scan that can start does. The bound is on the reading itself, so that silent clusters delay no other.
    async fn start_queued(&mut self) -> Result<()> {
        let mut ready = scans::ready(&mut self.fleet.store.read().await?).await?;
        // In this order, a cluster that was just registered has its watch before it has its first scan.
        self.watchers.update().await?;
        ready.retain(|scan| !self.watchers.is_starting(scan.cluster));
        if ready.is_empty() {
            return Ok(());
        }
        let mut db = self.fleet.store.write().await?;
        for scan in &ready {
            scans::start(&mut db, scan.id).await?;
        }
        db.commit().await?;
        for ReadyScan { id, cluster, is_requested } in ready {
            let (fleet, admission) = (self.fleet.clone(), self.admission.clone());
            let scan = async move {
                match is_requested {
                    true => admission.run(scanner::scan(&fleet.with_own_slots(), cluster)).await,
                    false => scanner::scan(&fleet, cluster).await,
                }
            };
            let task = self.tasks.spawn_on(scan, self.thread.handle());
            self.running.insert(task.id(), (id, Instant::now()));
        }
        Ok(())
    }

    fn note_end(&mut self, ended: Result<(task::Id, Result<ScanTotals>), task::JoinError>) {
        let (task, outcome) = ended.unwrap_or_else(|panic| (panic.id(), Err(anyhow::Error::from(panic).into())));
        let Some((scan, started)) = self.running.remove(&task) else { return };
        if let Err(error) = &outcome {
            tracing::error!(%scan, error = error.cause(), "a scan failed");
        }
        self.fleet.counters.count(outcome.is_ok(), started.elapsed());
        self.ended.push((scan, outcome.map_err(|error| error.to_string())));
    }
}

async fn store_end(db: &mut Db, scan: ScanId, outcome: &Result<ScanTotals, String>) -> Result<()> {
    match outcome {
        Ok(totals) => scans::finish(db, scan, totals.clusters.len(), totals.findings, &totals.blind_spots).await,
        Err(error) => {
            scans::fail(db, scan, error).await?;
            let scan = scans::get(db, scan).await?;
            record_failure(db, &scan, error).await
        }
    }
}
