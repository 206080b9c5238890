//! Findings over time, and how long they stay open.

use std::collections::BTreeMap;

use jiff::ToSpan;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use unstick_rules::{Selector, validate_label};
use utoipa::{IntoParams, ToSchema};

use super::Fleet;
use crate::domain::{Actor, Error, Result, Role};
use crate::store::Db;
use crate::store::fleet::{days, labels};

#[derive(Clone, Default, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct TrendQuery {
    /// How many days up to today; 30 by default.
    #[param(minimum = 1, maximum = 366)]
    pub days: Option<u16>,
    /// Only the findings of the clusters whose labels match, in Kubernetes' syntax.
    #[param(value_type = Option<String>, example = "env=prod")]
    pub label_selector: Option<Selector>,
    /// A label key, by whose values `groups` splits the time to fix.
    pub group_by: Option<String>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Trend {
    /// Oldest first.
    pub days: Vec<TrendDay>,
    /// From opening to resolution, over the findings resolved in these days.
    pub mean_seconds_to_fix: Option<i64>,
    /// One for each value of the `groupBy` label. Empty without that parameter.
    pub groups: Vec<TrendGroup>,
}

/// The clusters that now share a value of a label.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TrendGroup {
    /// Null for the clusters without the label, which come last.
    pub value: Option<String>,
    pub resolved: i64,
    pub mean_seconds_to_fix: Option<i64>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct TrendDay {
    /// In UTC.
    #[schema(value_type = String, format = Date)]
    pub day: Date,
    /// Open or silenced at the end of the day.
    pub open: i64,
    pub opened: i64,
    pub resolved: i64,
}

pub async fn get(fleet: &Fleet, actor: &Actor, query: &TrendQuery) -> Result<Trend> {
    actor.require(Role::Viewer)?;
    let length @ 1..=366 = query.days.unwrap_or(30) else {
        return Err(Error::invalid("days", "days must be from 1 to 366"));
    };
    let mut db = fleet.store.read().await?;
    let scope = labels::scope(&mut db, actor, query.label_selector.as_ref()).await?;
    let changes = days::changes(&mut db, scope).await?;
    let first = fleet.clock.now().date().saturating_sub((i32::from(length) - 1).days());
    let mut open: i64 = changes.range(..first.to_string()).map(|(_, change)| change.opened - change.closed).sum();
    let (mut resolved, mut seconds_open) = (0, 0);
    let days = first.series(1.day()).take(length.into()).map(|day| {
        let change = changes.get(&day.to_string()).copied().unwrap_or_default();
        open += change.opened - change.closed;
        resolved += change.resolved;
        seconds_open += change.seconds_open;
        TrendDay { day, open, opened: change.opened, resolved: change.resolved }
    });
    let days = days.collect();
    let groups = groups(&mut db, actor, query, first).await?;
    Ok(Trend { days, mean_seconds_to_fix: seconds_open.checked_div(resolved), groups })
}

async fn groups(db: &mut Db, actor: &Actor, query: &TrendQuery, first: Date) -> Result<Vec<TrendGroup>> {
    let Some(key) = &query.group_by else { return Ok(Vec::new()) };
    validate_label(key, "").map_err(|error| Error::invalid("groupBy", error))?;
    let resolutions = days::resolutions(db, first).await?;
    let mut totals: BTreeMap<Option<String>, (i64, i64)> = BTreeMap::new();
    for (cluster, mut labels) in labels::of_all(db).await? {
        if actor.sees(cluster) && query.label_selector.as_ref().is_none_or(|selector| selector.matches(&labels)) {
            let (resolved, seconds_open) = resolutions.get(&cluster).copied().unwrap_or_default();
            let total = totals.entry(labels.remove(key)).or_default();
            *total = (total.0 + resolved, total.1 + seconds_open);
        }
    }
    let groups = totals.into_iter().map(|(value, (resolved, seconds_open))| TrendGroup {
        value,
        resolved,
        mean_seconds_to_fix: seconds_open.checked_div(resolved),
    });
    let mut groups: Vec<_> = groups.collect();
    groups.sort_by_key(|group| group.value.is_none());
    Ok(groups)
}
