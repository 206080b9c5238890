//! How a cluster stands now: its health at the last scan, unless that is too old to trust.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use unstick_rules::Severity;

use crate::domain::{Cluster, Health};
use crate::http::pages::prelude::*;

/// The most urgent first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ClusterStatus {
    Faulty,
    Blind,
    Stale,
    Unscanned,
    Underway,
    Silenced,
    Healthy,
}

impl ClusterStatus {
    pub const ALL: [Self; 7] =
        [Self::Faulty, Self::Blind, Self::Stale, Self::Unscanned, Self::Underway, Self::Silenced, Self::Healthy];

    pub fn needs_attention(self) -> bool {
        self < Self::Underway
    }
}

impl Badged for ClusterStatus {
    fn badge(&self) -> Badge {
        match self {
            Self::Faulty => Badge::new(Tone::Bad, "critical", "Faulty"),
            Self::Blind => Badge::new(Tone::Blind, "blind", "Could not see"),
            Self::Stale => Badge::new(Tone::Warn, "clock", "Stale"),
            Self::Unscanned => Badge::new(Tone::Quiet, "circle", "Not scanned"),
            Self::Underway => Badge::new(Tone::Info, "clock", "Under way"),
            Self::Silenced => Badge::new(Tone::Quiet, "silenced", "Silenced"),
            Self::Healthy => Badge::new(Tone::Good, "check", "Healthy"),
        }
    }
}

pub struct ClusterSummary {
    pub cluster: Cluster,
    pub status: ClusterStatus,
}

impl ClusterSummary {
    pub fn new(cluster: Cluster) -> Self {
        let status = match cluster.health {
            Health::Faulty => ClusterStatus::Faulty,
            Health::Blind => ClusterStatus::Blind,
            Health::Stale => ClusterStatus::Stale,
            Health::Unscanned => ClusterStatus::Unscanned,
            _ if cluster.is_stale => ClusterStatus::Stale,
            Health::Underway => ClusterStatus::Underway,
            Health::Silenced => ClusterStatus::Silenced,
            Health::Healthy => ClusterStatus::Healthy,
        };
        Self { cluster, status }
    }

    /// The most urgent first. Equals keep their order.
    pub fn all(clusters: Vec<Cluster>) -> Vec<Self> {
        let mut summaries: Vec<_> = clusters.into_iter().map(Self::new).collect();
        summaries.sort_by_cached_key(|Self { cluster, status }| {
            (*status, Reverse((cluster.critical, cluster.warning, cluster.info)))
        });
        summaries
    }

    /// Its open findings by severity, the gravest first.
    pub fn counts(&self) -> Vec<(Severity, u32)> {
        let Cluster { critical, warning, info, .. } = self.cluster;
        let counts = [(Severity::Critical, critical), (Severity::Warning, warning), (Severity::Info, info)];
        counts.into_iter().filter(|(_, count)| *count > 0).collect()
    }

    /// A few words for a tile.
    pub fn brief(&self) -> String {
        let counts: Vec<_> = self.counts().iter().map(|(severity, count)| format!("{count} {severity}")).collect();
        if counts.is_empty() { self.status.badge().label.to_owned() } else { counts.join(", ") }
    }

    /// One sentence on what blocks it.
    pub fn verdict(&self) -> String {
        let cluster = &self.cluster;
        match self.status {
            ClusterStatus::Faulty => cluster.headline.clone().unwrap_or_default(),
            ClusterStatus::Blind => match cluster.blind_spots.first() {
                Some(spot) => format!("Not everything could be checked: {}", spot.reason).introduction(),
                None => "Not everything could be checked.".to_owned(),
            },
            ClusterStatus::Stale if cluster.removed_at.is_some() => {
                "It was removed, and is no longer scanned.".to_owned()
            }
            ClusterStatus::Stale if cluster.silenced > 0 || !cluster.underway.is_empty() => {
                "It was not settled when it was last seen, and that is out of date.".to_owned()
            }
            ClusterStatus::Stale => {
                "Nothing blocked this cluster when it was last seen, but that is out of date.".to_owned()
            }
            ClusterStatus::Unscanned => "This cluster has not been scanned yet.".to_owned(),
            ClusterStatus::Silenced => "This cluster has findings, and all of them are silenced.".to_owned(),
            ClusterStatus::Underway => {
                cluster.underway.first().map(|first| format!("Under way: {}", first.summary)).unwrap_or_default()
            }
            ClusterStatus::Healthy if !cluster.switched_off.is_empty() => {
                "No rule that is switched on finds a fault, but one that is switched off would.".to_owned()
            }
            ClusterStatus::Healthy if cluster.only_namespace.is_some() => cluster.headline.clone().unwrap_or_default(),
            ClusterStatus::Healthy => "Nothing blocks this cluster.".to_owned(),
        }
    }
}

impl Badged for ClusterSummary {
    fn badge(&self) -> Badge {
        if self.cluster.removed_at.is_some() {
            return Badge::new(Tone::Quiet, "dash", "Removed");
        }
        let gravest = self.counts().first().map(|(severity, _)| severity.badge());
        gravest.map_or(self.status.badge(), |badge| Badge { label: "Faulty", ..badge })
    }
}
