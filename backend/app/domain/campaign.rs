//! A campaign: a target version, and the clusters that are to reach it.

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use unstick_rules::{Selector, Stage, UpgradeStatus};
use utoipa::ToSchema;

use super::{CampaignId, Cluster, Time};

/// The upgrade of some clusters to one Kubernetes version, which Unstick follows and does not drive.
#[derive(Clone, Debug)]
pub struct Campaign {
    pub id: CampaignId,
    pub name: String,
    pub version: String,
    /// `None` for the whole fleet.
    pub label_selector: Option<Selector>,
    pub created_by: String,
    pub created_at: Time,
    pub ended_at: Option<Time>,
}

impl Campaign {
    /// Whether the cluster is one of its members now.
    pub fn covers(&self, cluster: &Cluster) -> bool {
        // A management cluster is upgraded through its own Cluster, if it has one.
        let is_upgradable = cluster.namespace.is_some() || !cluster.is_management;
        is_upgradable && self.label_selector.as_ref().is_none_or(|selector| cluster.matches(selector))
    }
}

/// The part of a cluster's status that a board counts and charts.
#[derive(Clone, Debug, PartialEq)]
pub struct Standing {
    pub stage: Stage,
    /// One for each rule.
    pub blockers: Vec<Blocker>,
    /// When a scan first saw it upgrading.
    pub started_at: Option<Time>,
    /// When a scan first saw it done. `None` for one that was done from the start.
    pub done_at: Option<Time>,
}

/// A rule that blocks a cluster, or has stopped its upgrade.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Blocker {
    pub rule: String,
    pub has_fix: bool,
}

impl Standing {
    /// That of a cluster that no scan has judged for the campaign.
    pub const UNKNOWN: Self = Self { stage: Stage::Blocked, blockers: Vec::new(), started_at: None, done_at: None };

    /// What `status`, seen `at` that time, makes of the standing and the status that were stored before.
    pub fn after(earlier: Option<&(Self, UpgradeStatus)>, status: &UpgradeStatus, at: Time) -> Self {
        let mut blockers: Vec<Blocker> = Vec::new();
        for reason in status.blockers() {
            match blockers.iter_mut().find(|known| known.rule == reason.rule) {
                Some(known) => known.has_fix |= reason.has_fix,
                None => blockers.push(Blocker { rule: reason.rule.clone(), has_fix: reason.has_fix }),
            }
        }
        let is_rolling = matches!(status.stage, Stage::Upgrading | Stage::Stuck);
        let started_at = earlier.and_then(|(standing, _)| standing.started_at).or(is_rolling.then_some(at));
        let done_at = earlier.filter(|_| status.stage == Stage::Done).and_then(|(standing, status)| {
            let was_seen_unfinished = standing.stage != Stage::Done && status.progress.running_version.is_some();
            standing.done_at.or(was_seen_unfinished.then_some(at))
        });
        Self { stage: status.stage, blockers, started_at, done_at }
    }

    /// Whether it was done by then.
    pub fn was_done_by(&self, time: Time) -> bool {
        self.stage == Stage::Done && self.done_at.is_none_or(|done| done <= time)
    }
}

/// When a campaign will be done, if its clusters go on finishing at the pace that they have so far.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Estimate {
    /// The clusters that it rests on: those that finished during the campaign.
    pub finished: usize,
    /// From the first scan that saw a cluster upgrading to the first that saw it done. Null if no scan saw both.
    pub median_seconds: Option<i64>,
    /// Null when no cluster is left.
    pub finish_at: Option<Time>,
}

impl Estimate {
    /// `None` until a cluster has finished during the campaign.
    pub fn of(campaign: &Campaign, standings: &[&Standing], now: Time) -> Option<Self> {
        let finished: Vec<_> = standings.iter().filter(|standing| standing.done_at.is_some()).collect();
        // One that was upgraded between two scans began at a time that nobody saw.
        let starts = finished.iter().map(|standing| standing.started_at.unwrap_or(campaign.created_at));
        let elapsed = now.0.duration_since(starts.min()?.0).as_secs_f64().max(0.0);
        let left = standings.iter().filter(|standing| standing.stage != Stage::Done).count();
        let to_go = SignedDuration::try_from_secs_f64((elapsed * left as f64 / finished.len() as f64).ceil()).ok();
        let took = |standing: &Standing| Some(standing.done_at?.0.duration_since(standing.started_at?.0).as_secs());
        let mut seconds: Vec<i64> = finished.iter().filter_map(|standing| took(standing)).collect();
        seconds.sort_unstable();
        Some(Self {
            finished: finished.len(),
            median_seconds: seconds.get(seconds.len() / 2).copied(),
            finish_at: to_go.filter(|_| left > 0 && campaign.ended_at.is_none()).map(|to_go| now.plus(to_go)),
        })
    }
}
