//! The settings in force for a cluster: its own, its management cluster's and the fleet's together.

use jiff::Timestamp;
use serde::Serialize;
use unstick_rules::Settings;
use utoipa::ToSchema;

use super::{Cluster, Source, Time, Window};

/// Where a setting that applies to a cluster was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum Origin {
    Own,
    Management,
    Fleet,
}

#[derive(Clone, Debug)]
pub struct Policy {
    pub read_only: bool,
    pub windows: Vec<Window>,
    pub rules: Settings,
}

impl Policy {
    pub fn of(fleet: &Settings, management: Option<&Cluster>, cluster: &Cluster) -> Self {
        let layers = management.into_iter().chain([cluster]);
        Self {
            read_only: Self::read_only_origin(management, cluster).is_some(),
            windows: Self::nearest_windows(&[], management, cluster).1,
            rules: layers.fold(fleet.clone(), |rules, layer| rules.overlaid(&layer.rules)),
        }
    }

    /// A management cluster that is read-only decides for its workload clusters, whatever they say.
    pub fn read_only_origin(management: Option<&Cluster>, cluster: &Cluster) -> Option<Origin> {
        let is_read_only = |layer: &Cluster| layer.read_only || layer.source == Source::Snapshot;
        match management.is_some_and(is_read_only) {
            true => Some(Origin::Management),
            false => is_read_only(cluster).then_some(Origin::Own),
        }
    }

    /// The windows that apply to a cluster, from the nearest place that has any.
    pub fn nearest_windows(
        fleet: &[Window],
        management: Option<&Cluster>,
        cluster: &Cluster,
    ) -> (Option<Origin>, Vec<Window>) {
        let inherited = management.map_or(&[][..], |management| &management.windows[..]);
        let applies = |window: &&Window| window.label_selector.as_ref().is_none_or(|it| cluster.matches(it));
        [(Origin::Own, &cluster.windows[..]), (Origin::Management, inherited), (Origin::Fleet, fleet)]
            .into_iter()
            .map(|(origin, windows)| (Some(origin), windows.iter().filter(applies).cloned().collect::<Vec<_>>()))
            .find(|(_, windows)| !windows.is_empty())
            .unwrap_or_default()
    }

    /// Outside every window, when the next one opens.
    pub fn closed_until(&self, now: Time) -> Option<Time> {
        // A window that cannot be worked out stays shut.
        let openings = self.windows.iter().map(|window| window.opening(now).unwrap_or(Time(Timestamp::MAX)));
        openings.min().filter(|opening| *opening > now)
    }
}
