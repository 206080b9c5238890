//! Evaluates what a scan saw, and brings the stored clusters and findings in line with it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use unstick_cluster::{Dump, Observation};
use unstick_rules::{BlindSpot, Diagnosis, Overview, Settings, Snapshot};

use super::campaign_tracking::{self, Targets};
use super::evaluator::Evaluation;
use super::silencing::{self, Silences};
use super::transitions::{self, Detection};
use super::{Fleet, identity, observation, proposals};
use crate::domain::{Cluster, ClusterId, EventKind, FindingId, Result, Scan, Time};
use crate::store::Db;
use crate::store::fleet::clusters::{self, View};
use crate::store::fleet::{findings, rule_packs};

/// What one scan came to.
#[derive(Default)]
pub struct ScanTotals {
    pub clusters: BTreeSet<ClusterId>,
    pub findings: usize,
    pub blind_spots: Vec<BlindSpot>,
}

pub struct Recorder<'a> {
    fleet: &'a Fleet,
    /// Nothing that it records was read before this.
    started: Time,
    /// What it records, if that was uploaded.
    upload: Option<&'a Dump>,
    pub totals: ScanTotals,
}

impl<'a> Recorder<'a> {
    pub fn new(fleet: &'a Fleet, upload: Option<&'a Dump>) -> Self {
        Self { fleet, started: fleet.clock.now(), upload, totals: ScanTotals::default() }
    }

    pub fn has_read_everything(&self) -> bool {
        self.upload.is_none_or(|dump| dump.problems().is_empty())
    }

    /// Records a cluster whose row is known.
    pub async fn known(&mut self, cluster: ClusterId, snapshot: &Snapshot) -> Result<()> {
        self.evaluate_and_record(vec![(cluster, snapshot.clone())]).await
    }

    /// Records Cluster API Clusters of one management cluster.
    pub async fn workloads(&mut self, management: ClusterId, observations: Vec<Observation>) -> Result<()> {
        let mut db = self.fleet.store.write().await?;
        let management = clusters::get(&mut db, management).await?;
        if management.removed_at.is_some() {
            return Ok(());
        }
        let mut placed = Vec::new();
        for mut observation in observations {
            let (reference, identity) = (&observation.snapshot.cluster, observation.identity.as_deref());
            let cluster = identity::place(&mut db, &management, reference, identity).await?;
            observation::discard_if_anothers(&mut db, &cluster, &mut observation).await?;
            let skips_tls_verification = observation.skips_tls_verification;
            placed.push((cluster.id, observation.snapshot));
            if !cluster.has_credentials && cluster.skips_tls_verification != skips_tls_verification {
                clusters::save(&mut db, &Cluster { skips_tls_verification, ..cluster }).await?;
            }
        }
        db.commit().await?;
        self.evaluate_and_record(placed).await
    }

    /// Runs the rules with no connection in hand, then stores all of their reports in one transaction.
    async fn evaluate_and_record(&mut self, seen: Vec<(ClusterId, Snapshot)>) -> Result<()> {
        let holds = proposals::closed_gates(&self.fleet.store, &seen).await?;
        let (mut ids, mut inputs) = (Vec::new(), Vec::new());
        for (id, snapshot) in seen {
            let mut context = observation::context(&mut self.fleet.store.read().await?, id).await?;
            context.now = self.upload.and_then(Dump::time).unwrap_or(context.now);
            ids.push(id);
            inputs.push((snapshot, context));
        }
        let targets = Targets::load(&mut self.fleet.store.read().await?).await?;
        let reports = self.fleet.evaluator.evaluate(inputs, targets).await?;
        let mut db = self.fleet.store.write().await?;
        for (id, evaluation) in ids.into_iter().zip(reports) {
            let cluster = clusters::get(&mut db, id).await?;
            self.record(&mut db, cluster, evaluation).await?;
        }
        proposals::record(&mut db, holds).await?;
        db.commit().await
    }

    /// Records that a cluster's Cluster API Cluster has been deleted.
    pub async fn gone(&mut self, cluster: &Cluster) -> Result<()> {
        let mut db = self.fleet.store.write().await?;
        let current = clusters::get(&mut db, cluster.id).await?;
        if current.removed_at.is_some() || current.management_id != cluster.management_id {
            return Ok(());
        }
        if !current.has_credentials {
            for record in findings::live(&mut db, current.id).await? {
                transitions::resolve(&mut db, record, None).await?;
            }
        }
        identity::release(&mut db, current, None).await?;
        db.commit().await
    }

    async fn record(&mut self, db: &mut Db, mut cluster: Cluster, evaluation: Evaluation) -> Result<()> {
        let Evaluation { diagnosis: mut report, tree, progress, campaigns, context } = evaluation;
        // A rule may have been removed since the scan began.
        let registry = self.fleet.rules.registry();
        report.findings.retain(|finding| registry.find(&finding.rule).is_some());
        for problem in self.upload.iter().flat_map(|dump| dump.problems()) {
            // A file of the management cluster may have held objects of any of its Clusters.
            if problem.cluster == report.cluster || problem.cluster.namespace.is_none() {
                report.checked.clear();
                report.blind_spots.push(BlindSpot {
                    cluster: report.cluster.clone(),
                    rules: registry.ids(),
                    ..problem.blind_spot()
                });
            }
        }
        self.totals.clusters.insert(cluster.id);
        self.totals.findings += report.findings.len();
        self.totals.blind_spots.extend(report.blind_spots.iter().cloned());
        let is_outdated = cluster.last_scan_at > Some(self.started) || cluster.namespace != report.cluster.namespace;
        if is_outdated || cluster.removed_at.is_some() {
            return Ok(());
        }
        let is_relabelled = take_labels(&mut cluster, &report);
        self.record_findings(db, &cluster, &report, &context.settings).await?;
        if is_relabelled && cluster.last_scan_at.is_some() {
            // A finding that this scan could not see is still there, and silences follow the labels.
            silencing::apply_to(db, std::slice::from_ref(&cluster), None).await?;
        }
        let remembered = context.first_seen.unwrap_or_default();
        let first_seen = |mark: &String| (mark.clone(), remembered.get(mark).copied().unwrap_or(context.now));
        let mut marks: BTreeMap<_, _> = report.marks.iter().map(first_seen).collect();
        if !report.blind_spots.is_empty() {
            // A state that could not be seen has not been seen to end.
            marks.extend(remembered);
        }
        let id = cluster.id;
        cluster.note_progress(progress);
        self.record_cluster(db, cluster, report, marks).await?;
        campaign_tracking::record(db, id, &campaigns, self.started).await?;
        clusters::save_tree(db, id, &tree).await
    }

    async fn record_findings(
        &self,
        db: &mut Db,
        cluster: &Cluster,
        report: &Diagnosis,
        rules: &Settings,
    ) -> Result<()> {
        let mut unseen: BTreeMap<_, _> =
            findings::live(db, cluster.id).await?.into_iter().map(|record| (record.finding.key(), record)).collect();
        let mut stored = BTreeMap::new();
        let mut ids = BTreeMap::new();
        for finding in &report.findings {
            let key = finding.key();
            let record = match unseen.remove(&key) {
                Some(record) => Some(record),
                None => findings::with_key(db, cluster.id, &key).await?,
            };
            ids.insert(key.clone(), record.as_ref().map_or_else(FindingId::generate, |record| record.id));
            stored.insert(key, record);
        }
        if !report.findings.is_empty() {
            let silences = Silences::active(db).await?;
            for (position, finding) in (0..).zip(&report.findings) {
                let key = finding.key();
                let Some((record, &id)) = stored.remove(&key).zip(ids.get(&key)) else { continue };
                let detection = Detection {
                    id,
                    cluster_id: cluster.id,
                    state: silences.state_of(cluster, finding),
                    position,
                    caused_by_id: finding.caused_by.as_ref().and_then(|cause| ids.get(cause)).copied(),
                    finding: finding.clone(),
                    at: self.started,
                };
                transitions::record_detection(db, record, detection).await?;
            }
        }
        for (key, record) in unseen {
            if !rules.is_enabled(&key.rule) || self.fleet.rules.registry().find(&key.rule).is_none() {
                transitions::archive(db, record, None).await?;
            } else if report.checked.contains(&key.rule)
                && !report.undecided.contains(&key)
                && !findings::is_being_fixed(db, record.id).await?
            {
                transitions::resolve(db, record, None).await?;
            }
        }
        Ok(())
    }

    async fn record_cluster(
        &self,
        db: &mut Db,
        mut cluster: Cluster,
        report: Diagnosis,
        first_seen: BTreeMap<String, Timestamp>,
    ) -> Result<()> {
        let (was_blind, is_blind) = (cluster.blind_since.is_some(), !report.blind_spots.is_empty());
        let mut overview = report.overview;
        if is_blind && overview == (Overview { is_management: overview.is_management, ..Overview::default() }) {
            // A cluster out of sight is shown as it was last seen.
            overview = clusters::view(db, cluster.id).await?.overview;
        }
        cluster.version.clone_from(&overview.version);
        cluster.is_management |= overview.is_management && cluster.namespace.is_none();
        cluster.headline = Some(report.headline);
        (cluster.underway, cluster.switched_off) = (report.underway, report.switched_off);
        cluster.blind_spots = report.blind_spots;
        cluster.blind_since = is_blind.then(|| cluster.blind_since.unwrap_or(self.started));
        cluster.last_scan_at = Some(self.started);
        cluster.snapshot_at = self.upload.and_then(Dump::time).map(Time);
        clusters::save_scan(db, &cluster, &View { overview, first_seen }).await?;
        match (was_blind, is_blind) {
            (false, true) => identity::announce(db, EventKind::ClusterBlind, &cluster, None).await,
            (true, false) => identity::announce(db, EventKind::ClusterSeen, &cluster, None).await,
            _ => Ok(()),
        }
    }
}

/// Gives a cluster the labels that a scan saw, and says whether they changed.
///
/// Routes, silences, windows and users' limits match on labels, so a Cluster that was not seen keeps its last ones.
fn take_labels(cluster: &mut Cluster, report: &Diagnosis) -> bool {
    let seen = &report.overview.labels;
    let was_seen = report.blind_spots.is_empty() || !seen.is_empty();
    was_seen && std::mem::replace(&mut cluster.label_sources.capi, seen.clone()) != *seen
}

/// A scan that failed saw nothing, so the clusters that it missed must not go on looking healthy.
pub async fn record_failure(db: &mut Db, scan: &Scan, error: &str) -> Result<()> {
    let mut covered = clusters::of_management(db, scan.cluster_id).await?;
    covered.retain(|workload| workload.id != scan.cluster_id);
    covered.push(clusters::get(db, scan.cluster_id).await?);
    for mut cluster in covered {
        if cluster.removed_at.is_some() || cluster.blind_since.is_some() || cluster.last_scan_at >= scan.started_at {
            continue;
        }
        let reason = format!("its last scan failed: {error}");
        let of_users = rule_packs::revisions(db).await?.into_iter().filter_map(|(id, revision)| revision.and(Some(id)));
        let rules = unstick_rules::catalog().iter().map(|rule| rule.id.to_owned()).chain(of_users).collect();
        cluster.headline = Some(format!("Could not see it: {reason}."));
        cluster.blind_spots = vec![BlindSpot { cluster: cluster.reference(), reason, rules }];
        cluster.blind_since = Some(db.now());
        let view = clusters::view(db, cluster.id).await?;
        clusters::save_scan(db, &cluster, &view).await?;
        identity::announce(db, EventKind::ClusterBlind, &cluster, None).await?;
    }
    Ok(())
}
