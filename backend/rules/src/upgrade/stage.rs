//! Where a cluster stands on the way to a target version.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::UpgradeProgress;
use crate::version::Version;
use crate::{Target, Verdict};

/// Where a cluster stands on the way to a target version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    /// Its next hop has not begun, and the verdict on it is not go.
    Blocked,
    /// Its next hop may be started.
    Ready,
    /// Its machines are being replaced.
    Upgrading,
    /// Its upgrade has begun, and a fault keeps it from going on.
    Stuck,
    /// Every machine runs the target version, or a later one.
    Done,
}

impl Stage {
    /// In the order in which a cluster goes through them.
    pub const ALL: [Self; 5] = [Self::Blocked, Self::Ready, Self::Upgrading, Self::Stuck, Self::Done];

    pub(super) fn is_done(progress: &UpgradeProgress, target: &Target) -> bool {
        let Some(running) = &progress.running_version else { return false };
        let minor = |version: &str| Version::parse(version).map(|version| (version.major, version.minor));
        // The last old machine may go before the last new one has joined.
        let awaits_machines = !progress.is_complete()
            && progress.running_version == progress.wanted_version
            && minor(running) == target.version().and_then(minor);
        target.is_reached_by(running) && !awaits_machines
    }

    /// That of a cluster that is not done. `verdict` is on its next hop.
    pub(super) fn of(progress: &UpgradeProgress, target: &Target, verdict: Verdict, has_obstacles: bool) -> Self {
        let is_last_hop = progress.wanted_version.as_ref().is_some_and(|wanted| target.is_reached_by(wanted));
        match progress.is_underway || is_last_hop {
            _ if progress.running_version.is_none() => Self::Blocked,
            true if has_obstacles => Self::Stuck,
            true => Self::Upgrading,
            false if verdict == Verdict::Go => Self::Ready,
            false => Self::Blocked,
        }
    }

    /// What it becomes when its verdict can no longer be trusted.
    pub fn in_doubt(self) -> Self {
        if self == Self::Ready { Self::Blocked } else { self }
    }

    /// Its name in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Blocked => "blocked",
            Self::Ready => "ready",
            Self::Upgrading => "upgrading",
            Self::Stuck => "stuck",
            Self::Done => "done",
        }
    }
}
