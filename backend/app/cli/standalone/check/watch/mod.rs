//! `check --watch`: follows the clusters that a check has selected, until all of them are settled.

mod followed;
mod output;
mod rescan;

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::mpsc::{self, Receiver};
use tokio::time::sleep_until;
use tokio_util::task::AbortOnDropHandle;
use unstick_cluster::watch::{Coalescer, Notice, Outage, Watch};
use unstick_cluster::{Observation, Scan};
use unstick_rules::ClusterRef;

use self::followed::Followed;
use self::output::Output;
use super::judge::Judge;
use super::options::Options;
use super::report::{Checked, Report};

const QUEUED_NOTICES: usize = 1024;
/// How often unsettled clusters are checked besides, since what happens inside a workload cluster is not watched.
const POLL_WHILE_WATCHING: Duration = Duration::from_secs(30);
const POLL_WITHOUT_WATCH: Duration = Duration::from_secs(10);

struct Follower<'a> {
    options: &'a Options,
    judge: &'a Judge,
    clusters: BTreeMap<ClusterRef, Followed>,
    coalescer: Coalescer<ClusterRef>,
    outage: Option<Outage>,
    output: Output,
}

/// Prints the first check's result, then what changes. The exit code is that of a check at the end.
pub async fn run(options: &Options, judge: &Judge, time: Timestamp, first: Vec<Checked>) -> anyhow::Result<ExitCode> {
    let follow = |checked: Checked| (checked.cluster.clone(), Followed::new(checked, options.fail_on));
    let clusters = first.into_iter().map(follow).collect();
    let output = Output::new(options.output);
    let mut follower = Follower { options, judge, clusters, coalescer: Coalescer::default(), outage: None, output };
    let mut report = follower.report(time);
    follower.output.begin(&report)?;
    let has_to_wait = !follower.is_settled();
    if has_to_wait {
        follower.follow().await?;
        report = follower.report(Timestamp::now());
    }
    follower.output.end(&report, has_to_wait)?;
    Ok(report.exit_code().into())
}

impl Follower<'_> {
    async fn follow(&mut self) -> anyhow::Result<()> {
        let scan = self.options.live.scan(self.judge.to_fetch())?;
        let (mut notices, _watching) = start_watch(&scan, self.options.selection.namespaces.clone());
        let mut polled = Instant::now();
        while !self.is_settled() {
            self.output.show_progress(self.clusters.values());
            let poll = polled + if self.outage.is_some() { POLL_WITHOUT_WATCH } else { POLL_WHILE_WATCHING };
            let wake = [self.coalescer.next_due(), self.next_end_of_grace()].into_iter().flatten().fold(poll, Ord::min);
            tokio::select! {
                Some(notice) = notices.recv() => self.heed(notice),
                () = sleep_until(wake.into()) => {}
            }
            while let Ok(notice) = notices.try_recv() {
                self.heed(notice);
            }
            if Instant::now() >= poll {
                self.note(|followed| !followed.is_settled());
                polled = Instant::now();
            }
            let now = Timestamp::now();
            self.note(|followed| followed.end_of_grace().is_some_and(|end| end <= now));
            self.check_due(&scan).await?;
        }
        Ok(())
    }

    fn heed(&mut self, notice: Notice) {
        match notice {
            Notice::Changed(cluster) if self.clusters.contains_key(&cluster) => {
                self.coalescer.note(cluster, Instant::now());
            }
            Notice::Changed(_) => {}
            Notice::ClassChanged { namespace, .. } => {
                self.note(|followed| followed.checked.cluster.namespace.as_ref() == Some(&namespace));
            }
            Notice::Gap => self.note(|_| true),
            Notice::Watching => self.outage = None,
            Notice::Interrupted(outage) => {
                if outage != Outage::NoClusterApi && self.outage.as_ref() != Some(&outage) {
                    let pause = POLL_WITHOUT_WATCH;
                    self.output.note(&format!("The cluster is not fully watched: {outage}. Checking every {pause:?}."));
                }
                self.outage = Some(outage);
            }
        }
    }

    /// Has these clusters checked again.
    fn note(&mut self, is_due: impl Fn(&Followed) -> bool) {
        let now = Instant::now();
        for (cluster, _) in self.clusters.iter().filter(|(_, followed)| is_due(followed)) {
            self.coalescer.note(cluster.clone(), now);
        }
    }

    /// Among the clusters that are not about to be checked anyway.
    fn next_end_of_grace(&self) -> Option<Instant> {
        let waiting = self.clusters.iter().filter(|(cluster, _)| !self.coalescer.is_pending(cluster));
        let end = waiting.filter_map(|(_, followed)| followed.end_of_grace()).min()?;
        Instant::now().checked_add(end.duration_since(Timestamp::now()).try_into().unwrap_or_default())
    }

    async fn check_due(&mut self, scan: &Scan) -> anyhow::Result<()> {
        let due = BTreeSet::from_iter(self.coalescer.start_due(Instant::now()));
        let mut has_changed = false;
        let judge = |seen: Observation| {
            let Some(followed) = self.clusters.get_mut(&seen.snapshot.cluster) else { return Ok(()) };
            let now = Timestamp::now();
            for change in followed.update(self.judge.check(&seen.snapshot, seen.identity, now)) {
                self.output.change(now, &seen.snapshot.cluster, &change)?;
                has_changed = true;
            }
            Ok(())
        };
        rescan::each(scan, &due, |scan| self.judge.scope(scan, &self.options.selection), judge).await?;
        due.iter().for_each(|cluster| self.coalescer.finish(cluster, Instant::now()));
        if has_changed { self.output.after_changes(|| self.report(Timestamp::now())) } else { Ok(()) }
    }

    fn is_settled(&self) -> bool {
        self.clusters.values().all(Followed::is_settled)
    }

    fn report(&self, time: Timestamp) -> Report {
        let clusters = self.clusters.values().map(|followed| followed.checked.clone());
        Report::new(time, clusters.collect(), self.options.fail_on)
    }
}

/// The watch runs until the handle is dropped.
fn start_watch(scan: &Scan, namespaces: Vec<String>) -> (Receiver<Notice>, AbortOnDropHandle<()>) {
    let (sender, notices) = mpsc::channel(QUEUED_NOTICES);
    let (mut watch, connection) = (Watch::new(namespaces, &scan.limits), scan.connection.clone());
    let rounds = async move {
        loop {
            watch.round(&connection, &sender).await;
        }
    };
    (notices, AbortOnDropHandle::new(tokio::spawn(rounds)))
}
