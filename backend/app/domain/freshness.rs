//! Which schedules renew a cluster's data, and when that data is too old to trust.

use jiff::SignedDuration;

use super::{Cluster, ClusterId, Health, Origin, Schedule, Source, Time};

/// Time for a scan that is due to run to its end.
const SCAN_ALLOWANCE: SignedDuration = SignedDuration::from_mins(5);
/// How long data that no schedule renews counts as current.
const UNSCHEDULED_LIFE: SignedDuration = SignedDuration::from_hours(1);

/// A schedule whose scans cover a cluster.
pub struct CoveringSchedule<'a> {
    pub schedule: &'a Schedule,
    pub origin: Origin,
    /// The cluster that it scans: this one, or its management cluster.
    scanned: ClusterId,
}

impl CoveringSchedule<'_> {
    pub fn next(&self, after: Time) -> Option<Time> {
        self.schedule.next(self.scanned, after)
    }
}

impl Cluster {
    /// Its own schedule, and that of its management cluster, whose scans cover it too. `default` is the server's.
    pub fn schedules<'a>(&'a self, default: &'a Schedule) -> Vec<CoveringSchedule<'a>> {
        if self.source == Source::Snapshot || self.snapshot_at.is_some() || self.removed_at.is_some() {
            return Vec::new();
        }
        let covering = |schedule, origin, scanned| CoveringSchedule { schedule, origin, scanned };
        let management_schedule = self.management_schedule.as_ref().unwrap_or(default);
        let inherited = self.other_management().map(|id| covering(management_schedule, Origin::Management, id));
        let own = match &self.schedule {
            Some(schedule) => Some(covering(schedule, Origin::Own, self.id)),
            None => (self.has_credentials || inherited.is_none()).then(|| covering(default, Origin::Fleet, self.id)),
        };
        own.into_iter().chain(inherited).collect()
    }

    /// When its data was collected.
    pub fn seen_at(&self) -> Option<Time> {
        self.snapshot_at.or(self.last_scan_at)
    }

    /// Brings `is_stale` and `health` in line with the age of its data.
    ///
    /// Where no scan is scheduled none can be late, and programs rely on `health` being that of the last one.
    pub fn note_age(&mut self, default: &Schedule, now: Time) {
        if self.removed_at.is_some() {
            self.health = Health::Stale;
            return self.mark_stale();
        }
        let Some(seen) = self.seen_at() else { return };
        let second_due = self.schedules(default).iter().filter_map(|it| it.next(it.next(seen)?)).min();
        self.is_stale = second_due.map_or(seen.plus(UNSCHEDULED_LIFE), |due| due.plus(SCAN_ALLOWANCE)) < now;
        if self.is_stale && second_due.is_some() {
            self.mark_stale();
        }
    }

    /// A cluster that is faulty or blind stays so, since that needs more attention.
    pub fn mark_stale(&mut self) {
        (self.is_stale, self.health) = (true, self.health.min(Health::Stale));
    }
}
