//! What a check found, kept small: a cluster's inventory is gone once it is judged.

use std::collections::BTreeMap;

use jiff::Timestamp;
use unstick_rules::{
    BlindSpot, ClusterRef, Diagnosis, Finding, FindingKey, Preflight, Registry, Severity, SwitchedOff, TracedFinding,
    Underway, UpgradeProgress, UpgradeStatus, Verdict,
};

use super::location::Location;

/// One cluster's result. What would block an upgrade is among its findings.
#[derive(Clone)]
pub struct Checked {
    pub cluster: ClusterRef,
    /// Only in a check of several contexts, where a cluster's name is not unique.
    pub context: Option<String>,
    pub headline: String,
    pub findings: Vec<TracedFinding>,
    pub underway: Vec<Underway>,
    pub switched_off: Vec<SwitchedOff>,
    pub blind_spots: Vec<BlindSpot>,
    pub preflight: Option<Preflight>,
    /// Where it stands on the way to the version of `--upgrade-to`.
    pub upgrade: Option<UpgradeStatus>,
    /// Only where it is asked for.
    pub progress: Option<UpgradeProgress>,
    /// Where each finding lies in the files, if that is known.
    pub locations: BTreeMap<FindingKey, Vec<Location>>,
    /// Whether it is the result of manifests, in which several objects can have one name.
    pub is_of_manifests: bool,
    /// What manifests alone cannot show. It is no blind spot, since nothing in them is suspect.
    pub not_checked: Vec<BlindSpot>,
    identity: Option<String>,
    /// The blind spots that no filter may drop, since a cluster that it would take may lie in them.
    hiding_clusters: Vec<BlindSpot>,
}

const UNREAD_FILES: &str = "Part of the dump could not be read.";
const UNLISTED_CLUSTERS: &str = "The Clusters of this context could not be listed.";

impl Checked {
    pub fn empty(cluster: ClusterRef, headline: &str) -> Self {
        Self {
            cluster,
            context: None,
            headline: headline.to_owned(),
            findings: Vec::new(),
            underway: Vec::new(),
            switched_off: Vec::new(),
            blind_spots: Vec::new(),
            preflight: None,
            upgrade: None,
            progress: None,
            locations: BTreeMap::new(),
            is_of_manifests: false,
            not_checked: Vec::new(),
            identity: None,
            hiding_clusters: Vec::new(),
        }
    }

    pub fn new(report: Diagnosis, preflight: Option<Preflight>, identity: Option<String>) -> Self {
        let mut checked = Self::empty(report.cluster, &report.headline);
        (checked.underway, checked.switched_off, checked.identity) = (report.underway, report.switched_off, identity);
        checked.add(report.findings, report.blind_spots);
        if let Some(preflight) = preflight {
            if let (None, Some(reason)) = (checked.worst(), preflight.reasons.first()) {
                checked.headline.clone_from(&reason.summary);
            }
            // What is only a warning today can be the reason for a no-go.
            for finding in &mut checked.findings {
                let reason = preflight.reasons.iter().find(|reason| reason.key() == finding.key());
                finding.severity = reason.map_or(finding.severity, |reason| reason.severity.max(finding.severity));
            }
            checked.add(preflight.reasons.iter().cloned().map(Into::into).collect(), preflight.blind_spots.clone());
            let is_reason =
                |off: &SwitchedOff| preflight.reasons.iter().any(|it| it.rule == off.rule && it.subject == off.subject);
            checked.switched_off.retain(|off| !is_reason(off));
            checked.preflight = Some(preflight);
        }
        checked
    }

    /// Adds what is not there yet.
    fn add(&mut self, findings: Vec<TracedFinding>, blind_spots: Vec<BlindSpot>) {
        for mut finding in findings {
            if !self.findings.iter().any(|known| known.rule == finding.rule && known.subject == finding.subject) {
                finding.cluster = self.cluster.clone();
                self.findings.push(finding);
            }
        }
        for spot in blind_spots {
            match self.blind_spots.iter_mut().find(|known| known.reason == spot.reason) {
                Some(known) => {
                    let new: Vec<String> = spot.rules.into_iter().filter(|rule| !known.rules.contains(rule)).collect();
                    known.rules.extend(new);
                }
                None => self.blind_spots.push(BlindSpot { cluster: self.cluster.clone(), ..spot }),
            }
        }
    }

    pub fn add_unread_files(&mut self, files: Vec<BlindSpot>) {
        if self.findings.is_empty() && !files.is_empty() {
            UNREAD_FILES.clone_into(&mut self.headline);
        }
        if let Some(upgrade) = &mut self.upgrade {
            files.iter().for_each(|file| upgrade.doubt(file.clone()));
        }
        self.add(Vec::new(), files.clone());
        self.hiding_clusters = files;
    }

    pub fn may_hide_clusters(&mut self) {
        self.hiding_clusters.clone_from(&self.blind_spots);
    }

    pub fn identity(&self) -> Option<&str> {
        self.identity.as_deref()
    }

    pub fn title(&self) -> String {
        match self.context.as_ref().filter(|_| self.cluster.namespace.is_some()) {
            Some(context) => format!("{} (context {context})", self.cluster),
            None => self.cluster.to_string(),
        }
    }

    pub fn only_what_may_hide_clusters(self) -> Option<Self> {
        let headline = if self.context.is_some() { UNLISTED_CLUSTERS } else { UNREAD_FILES }.to_owned();
        let blind_spots = self.hiding_clusters.clone();
        (!blind_spots.is_empty()).then(|| Self {
            headline,
            findings: Vec::new(),
            underway: Vec::new(),
            switched_off: Vec::new(),
            blind_spots,
            preflight: None,
            upgrade: None,
            ..self
        })
    }

    pub fn locations_of(&self, finding: &Finding) -> &[Location] {
        self.locations.get(&finding.key()).map_or(&[], Vec::as_slice)
    }

    pub fn verdict(&self) -> Option<Verdict> {
        self.preflight.as_ref().map(|preflight| preflight.verdict)
    }

    pub fn is_clean(&self) -> bool {
        self.findings.is_empty()
            && self.blind_spots.is_empty()
            && self.underway.is_empty()
            && self.switched_off.is_empty()
            && self.not_checked.is_empty()
    }

    /// The findings that are not shown under another.
    pub fn causes(&self) -> impl Iterator<Item = &TracedFinding> {
        self.findings.iter().filter(|finding| !self.findings.iter().any(|cause| folds_under(finding, cause)))
    }

    pub fn symptoms_of<'a>(&'a self, cause: &'a Finding) -> impl Iterator<Item = &'a TracedFinding> {
        self.findings.iter().filter(|finding| folds_under(finding, cause))
    }

    fn worst(&self) -> Option<Severity> {
        self.findings.iter().filter(|finding| finding.silenced_by.is_none()).map(|finding| finding.severity).max()
    }
}

fn folds_under(symptom: &Finding, cause: &Finding) -> bool {
    cause.caused_by.is_none() && symptom.caused_by == Some(cause.key())
}

pub struct Report {
    pub time: Timestamp,
    /// The worst first.
    pub clusters: Vec<Checked>,
    /// For the pages of the rules that it names.
    pub registry: Registry,
    fail_on: Severity,
}

impl Report {
    pub fn new(time: Timestamp, mut clusters: Vec<Checked>, fail_on: Severity) -> Self {
        clusters.sort_by(|a, b| a.cluster.cmp(&b.cluster));
        merge_own_clusters(&mut clusters);
        clusters.sort_by_key(|checked| (std::cmp::Reverse(checked.worst()), checked.is_clean()));
        Self { time, clusters, registry: Registry::default(), fail_on }
    }

    pub fn with_rules(self, registry: &Registry) -> Self {
        Self { registry: registry.clone(), ..self }
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.clusters.iter().flat_map(|checked| &checked.findings).map(|traced| &traced.finding)
    }

    pub fn blind_spots(&self) -> impl Iterator<Item = &BlindSpot> {
        self.clusters.iter().flat_map(|checked| &checked.blind_spots)
    }

    pub fn fails(&self, finding: &Finding) -> bool {
        finding.silenced_by.is_none() && finding.severity >= self.fail_on
    }

    pub fn exit_code(&self) -> u8 {
        let has = |verdict| self.clusters.iter().any(|checked| checked.verdict() == Some(verdict));
        if has(Verdict::NoGo) || self.findings().any(|finding| self.fails(finding)) {
            1
        } else if has(Verdict::Unknown) || self.blind_spots().next().is_some() {
            3
        } else {
            0
        }
    }
}

/// A management cluster that has a Cluster, of its own or in another context, is reported once, as that Cluster.
fn merge_own_clusters(clusters: &mut Vec<Checked>) {
    let owns: Vec<Checked> = clusters.extract_if(.., |checked| checked.cluster.namespace.is_none()).collect();
    let mut alone = Vec::new();
    for mut own in owns {
        let Some(twin) = clusters.iter_mut().find(|other| other.identity.is_some() && other.identity == own.identity)
        else {
            alone.push(own);
            continue;
        };
        if own.worst() > twin.worst() || (twin.is_clean() && !own.is_clean()) {
            twin.headline = std::mem::take(&mut own.headline);
        }
        twin.add(std::mem::take(&mut own.findings), std::mem::take(&mut own.blind_spots));
        own.underway.retain(|one| twin.underway.iter().all(|known| known.subject != one.subject));
        own.underway.iter_mut().for_each(|one| one.cluster = twin.cluster.clone());
        twin.underway.append(&mut own.underway);
        twin.switched_off.append(&mut own.switched_off);
    }
    clusters.splice(..0, alone);
}
