//! Whether each management cluster is being watched, for people to read.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::Serialize;
use strum::{EnumIter, IntoStaticStr};
use unstick_cluster::watch::Outage;
use utoipa::ToSchema;

use crate::domain::{Cluster, ClusterId, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema, EnumIter, IntoStaticStr)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase", const_into_str)]
pub enum WatchState {
    /// There is nothing to watch, or watching is not wanted.
    Off,
    Starting,
    Watching,
    /// The credentials lack the verb `watch` for some kinds or for all.
    Forbidden,
    /// It is tried again within a minute.
    Failing,
}

/// Whether a cluster is scanned as soon as it changes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
pub struct WatchStatus {
    pub state: WatchState,
    /// The same in a sentence, with the cause.
    pub note: String,
}

impl WatchStatus {
    pub(super) fn starting() -> Self {
        Self { state: WatchState::Starting, note: "The watch for changes is starting.".to_owned() }
    }

    pub(super) fn watching() -> Self {
        let note = "Changes on the management cluster are watched, and a cluster is scanned within seconds of one.";
        Self { state: WatchState::Watching, note: note.to_owned() }
    }

    pub(super) fn of_outage(outage: &Outage) -> Self {
        match outage {
            Outage::NoClusterApi => Self::off(),
            Outage::Forbidden(_) => Self::falling_back(WatchState::Forbidden, outage),
            Outage::Failed(_) => Self::falling_back(WatchState::Failing, outage),
        }
    }

    pub(super) fn falling_back(state: WatchState, cause: impl std::fmt::Display) -> Self {
        Self {
            state,
            note: format!("Changes on the management cluster may wait for the next scheduled scan: {cause}."),
        }
    }

    fn off() -> Self {
        let note = "Changes are not watched. That takes a management cluster, a schedule other than `off`, \
                    and a server without `--no-watch`.";
        Self { state: WatchState::Off, note: note.to_owned() }
    }

    /// Whether it should be watched, and is not.
    pub fn is_amiss(&self) -> bool {
        matches!(self.state, WatchState::Forbidden | WatchState::Failing)
    }
}

/// The status of each running watch. Clones share it.
#[derive(Clone, Default)]
pub struct WatchStatuses(Arc<Mutex<HashMap<ClusterId, WatchStatus>>>);

impl WatchStatuses {
    /// That of its management cluster, or else its own.
    pub fn of(&self, cluster: &Cluster, now: Time) -> WatchStatus {
        let watched = [cluster.management_id, Some(cluster.id)].into_iter().flatten().find_map(|id| self.get(id));
        watched.filter(|_| !is_switched_off(cluster, now)).unwrap_or_else(WatchStatus::off)
    }

    /// How many watches are in this state.
    pub fn count(&self, state: WatchState) -> usize {
        self.all().values().filter(|status| status.state == state).count()
    }

    pub(super) fn get(&self, management: ClusterId) -> Option<WatchStatus> {
        self.all().get(&management).cloned()
    }

    pub(super) fn insert(&self, management: ClusterId) {
        self.all().insert(management, WatchStatus::starting());
    }

    /// Gives whether it changed. A watch that has been removed stays so.
    pub(super) fn update(&self, management: ClusterId, status: &WatchStatus) -> bool {
        self.all().get_mut(&management).is_some_and(|known| std::mem::replace(known, status.clone()) != *status)
    }

    pub(super) fn remove(&self, management: ClusterId) {
        self.all().remove(&management);
    }

    fn all(&self) -> MutexGuard<'_, HashMap<ClusterId, WatchStatus>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Whether the cluster's own schedule asks for no more scans.
pub(super) fn is_switched_off(cluster: &Cluster, now: Time) -> bool {
    cluster.schedule.as_ref().is_some_and(|schedule| schedule.next(cluster.id, now).is_none())
}
