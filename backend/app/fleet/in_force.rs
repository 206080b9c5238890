//! The settings that apply to a cluster, and where each was set.
//!
//! Whoever may see a cluster may see what it inherits, even from a management cluster beyond their reach.

use serde::Serialize;
use unstick_rules::Settings;
use utoipa::ToSchema;

use super::clusters::get_even_if_removed;
use super::policy::management_of;
use super::{Fleet, rule_settings, windows};
use crate::domain::{Actor, ClusterId, Origin, Policy, Result, Schedule, Time, Window};

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SettingsInForce {
    /// Each schedule whose scans cover it. A snapshot has none.
    pub schedules: Vec<ScheduleInForce>,
    /// Where it was made read-only, or null if fixes may run.
    pub read_only_origin: Option<Origin>,
    /// When fixes may start. With none, at any time.
    pub windows: Vec<Window>,
    pub windows_origin: Option<Origin>,
    pub rules: Settings,
    /// The settings of the rules that it would have without its own.
    pub inherited_rules: Settings,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScheduleInForce {
    #[schema(value_type = String)]
    pub schedule: Schedule,
    pub origin: Origin,
    pub next_scan_at: Option<Time>,
}

pub async fn get(fleet: &Fleet, actor: &Actor, id: ClusterId) -> Result<SettingsInForce> {
    let cluster = get_even_if_removed(fleet, actor, id).await?;
    let mut db = fleet.store.read().await?;
    let management = management_of(&mut db, &cluster).await?;
    let fleet_windows = windows::of_fleet(&mut db).await?.windows;
    let (windows_origin, windows) = Policy::nearest_windows(&fleet_windows, management.as_ref(), &cluster);
    let mut inherited_rules = rule_settings::of_fleet(&mut db).await?;
    if let Some(management) = &management {
        inherited_rules = inherited_rules.overlaid(&management.rules);
    }
    let schedules = cluster.schedules(&fleet.options.schedule).into_iter().map(|covering| ScheduleInForce {
        schedule: covering.schedule.clone(),
        origin: covering.origin,
        next_scan_at: covering.next(fleet.clock.now()),
    });
    Ok(SettingsInForce {
        schedules: schedules.collect(),
        read_only_origin: Policy::read_only_origin(management.as_ref(), &cluster),
        windows,
        windows_origin,
        rules: inherited_rules.overlaid(&cluster.rules),
        inherited_rules,
    })
}
