//! One cluster's line in a campaign, or in the table of a check.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Stage, UpgradeProgress};
use crate::preflight::preflight_after;
use crate::{
    Advice, BlindSpot, Context, Diagnosis, Finding, Preflight, Severity, Snapshot, Subject, Target, Verdict, hops,
    next_hop,
};

/// Where a cluster stands on the way to a target version, and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct UpgradeStatus {
    pub stage: Stage,
    /// The versions that it has yet to reach, the next one first. Empty once it is done, or if its version is unknown.
    pub hops: Vec<String>,
    /// On the next hop. Null once it is done.
    pub verdict: Option<Verdict>,
    /// What blocks it comes first, and cautions after.
    pub reasons: Vec<UpgradeReason>,
    pub blind_spots: Vec<BlindSpot>,
    pub progress: UpgradeProgress,
}

/// Something that stands against a cluster's next hop, or has stopped it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct UpgradeReason {
    pub rule: String,
    pub severity: Severity,
    pub subject: Subject,
    pub summary: String,
    pub advice: Option<Advice>,
    /// Whether it is a cause of the cluster being blocked or stuck, as against a symptom or a caution.
    pub is_blocker: bool,
    /// Whether it is also a finding for which a fix can be proposed.
    pub has_fix: bool,
}

impl UpgradeStatus {
    /// `diagnosis` is that of the same snapshot.
    pub fn of(snapshot: &Snapshot, context: &Context, diagnosis: &Diagnosis, target: &Target) -> Self {
        let progress = UpgradeProgress::of(snapshot);
        let obstacles = UpgradeProgress::obstacles(diagnosis);
        if Stage::is_done(&progress, target) {
            let (hops, reasons, blind_spots) = (Vec::new(), Vec::new(), diagnosis.blind_spots.clone());
            return Self { stage: Stage::Done, hops, verdict: None, reasons, blind_spots, progress };
        }
        let next = next_hop(snapshot, target);
        let preflight = preflight_after(diagnosis.clone(), snapshot, context, next.as_ref().unwrap_or(target));
        let stage = Stage::of(&progress, target, preflight.verdict, !obstacles.is_empty());
        let (verdict, blockers) = match (stage, preflight.verdict) {
            (Stage::Stuck, _) => (Verdict::NoGo, obstacles.into_iter().map(|traced| &traced.finding).collect()),
            (Stage::Blocked, Verdict::NoGo) => (Verdict::NoGo, causes_of_no_go(&preflight, diagnosis)),
            // No machine of it has joined yet.
            (Stage::Blocked, _) => (Verdict::Unknown, Vec::new()),
            (_, verdict) => (verdict, Vec::new()),
        };
        let mut reasons: Vec<UpgradeReason> = Vec::new();
        let others = preflight.reasons.iter().map(|reason| (reason, false));
        for (finding, is_blocker) in blockers.into_iter().map(|blocker| (blocker, true)).chain(others) {
            let reason = UpgradeReason::new(finding, is_blocker, diagnosis);
            if reasons.iter().all(|known| !known.says_the_same_as(&reason)) {
                reasons.push(reason);
            }
        }
        let hops = hops(snapshot, target).unwrap_or_default();
        Self { stage, hops, verdict: Some(verdict), reasons, blind_spots: preflight.blind_spots, progress }
    }

    /// That of a cluster on which there is no verdict.
    pub fn unknown(why: BlindSpot) -> Self {
        Self {
            stage: Stage::Blocked,
            hops: Vec::new(),
            verdict: Some(Verdict::Unknown),
            reasons: Vec::new(),
            blind_spots: vec![why],
            progress: UpgradeProgress::default(),
        }
    }

    /// Adds that something was not seen, or not lately. It is then neither go nor ready.
    pub fn doubt(&mut self, why: BlindSpot) {
        self.stage = self.stage.in_doubt();
        self.verdict = self.verdict.map(|verdict| if verdict == Verdict::Go { Verdict::Unknown } else { verdict });
        if self.blind_spots.iter().all(|known| known.reason != why.reason) {
            self.blind_spots.push(why);
        }
    }

    /// Corrects it by what an earlier scan saw.
    pub fn after(self, earlier: &Self) -> Self {
        let has_begun = matches!(earlier.stage, Stage::Upgrading | Stage::Stuck | Stage::Done);
        if has_begun && self.progress.running_version.is_none() {
            // Out of sight, it stays where it was last seen.
            let verdict = earlier.verdict.map(|_| Verdict::Unknown);
            return Self { verdict, blind_spots: self.blind_spots, ..earlier.clone() };
        }
        let has_no_old_machine = self.progress.running_version == earlier.progress.running_version
            && self.progress.pools.iter().all(|pool| pool.outdated == 0);
        if earlier.stage == Stage::Done && has_no_old_machine {
            // A machine that is added later is no part of the upgrade.
            return Self { stage: Stage::Done, hops: Vec::new(), verdict: None, reasons: Vec::new(), ..self };
        }
        self
    }

    /// The causes of its being blocked or stuck.
    pub fn blockers(&self) -> impl Iterator<Item = &UpgradeReason> {
        self.reasons.iter().filter(|reason| reason.is_blocker)
    }

    /// In words: how far it is, and what holds it.
    pub fn summary(&self) -> String {
        let is_rolling = matches!(self.stage, Stage::Upgrading | Stage::Stuck);
        let pool = self.progress.current_pool().filter(|_| is_rolling).map(|pool| crate::sentence(&pool.to_string()));
        let blockers = self.blockers().map(|blocker| format!("{}: {}", blocker.rule, blocker.summary));
        let unseen = self.blind_spots.first().map(|spot| format!("Not checked: {}", spot.reason));
        pool.into_iter().chain(blockers).chain(unseen).collect::<Vec<_>>().join(" ")
    }
}

impl UpgradeReason {
    fn new(finding: &Finding, is_blocker: bool, diagnosis: &Diagnosis) -> Self {
        Self {
            rule: finding.rule.clone(),
            severity: finding.severity,
            subject: finding.subject.clone(),
            summary: finding.summary.clone(),
            advice: finding.advice.clone(),
            is_blocker,
            has_fix: diagnosis.findings.iter().any(|found| found.fix.is_some() && found.key() == finding.key()),
        }
    }

    fn says_the_same_as(&self, other: &Self) -> bool {
        (&self.rule, &self.subject, &self.summary) == (&other.rule, &other.subject, &other.summary)
    }
}

/// The critical reasons, with a symptom replaced by the finding that explains it.
fn causes_of_no_go<'a>(preflight: &'a Preflight, diagnosis: &'a Diagnosis) -> Vec<&'a Finding> {
    let known = || preflight.reasons.iter().chain(diagnosis.findings.iter().map(|traced| &traced.finding));
    let cause_of = |reason: &'a Finding| known().find(|cause| reason.caused_by == Some(cause.key())).unwrap_or(reason);
    preflight.reasons.iter().filter(|reason| reason.severity == Severity::Critical).map(cause_of).collect()
}
