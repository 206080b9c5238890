//! Maintenance windows: when a fix may start.

use std::fmt;

use jiff::civil::{self, Weekday};
use jiff::{Timestamp, ToSpan};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use unstick_rules::Selector;
use utoipa::ToSchema;

use super::{Editable, Time, time_zone};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Day {
    Mon,
    Tue,
    Wed,
    Thu,
    Fri,
    Sat,
    Sun,
}

impl From<Weekday> for Day {
    fn from(weekday: Weekday) -> Self {
        match weekday {
            Weekday::Monday => Self::Mon,
            Weekday::Tuesday => Self::Tue,
            Weekday::Wednesday => Self::Wed,
            Weekday::Thursday => Self::Thu,
            Weekday::Friday => Self::Fri,
            Weekday::Saturday => Self::Sat,
            Weekday::Sunday => Self::Sun,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Window {
    /// The days on which it opens; every day if empty.
    #[serde(default)]
    pub days: Vec<Day>,
    #[schema(example = "22:00")]
    pub start: String,
    /// If it is not after `start`, the window closes on the next day.
    #[schema(example = "04:00")]
    pub end: String,
    #[schema(example = "Europe/Berlin")]
    pub time_zone: String,
    /// The first day on which it opens.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = Date)]
    pub first_day: Option<civil::Date>,
    /// The last day on which it opens.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>, format = Date)]
    pub last_day: Option<civil::Date>,
    /// Limits it to the clusters whose labels match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label_selector: Option<Selector>,
}

impl Window {
    /// `now` if the window is open, or else when it next opens.
    pub fn opening(&self, now: Time) -> Result<Time, String> {
        let (start, end, zone) = (clock_time(&self.start)?, clock_time(&self.end)?, time_zone(&self.time_zone)?);
        let today = now.0.to_zoned(zone.clone()).date();
        let first = self.first_day.map_or(today, |first| first.max(today));
        let span_from = |day: civil::Date| -> Option<(Timestamp, Timestamp)> {
            let last_day = if end > start { day } else { day.tomorrow().ok()? };
            let opens = zone.to_timestamp(day.to_datetime(start)).ok()?;
            Some((opens, zone.to_timestamp(last_day.to_datetime(end)).ok()?))
        };
        // Two weeks, since a change of the clocks can swallow one opening.
        (-1..=14)
            .filter_map(|days: i32| first.checked_add(days.days()).ok())
            .filter(|day| self.days.is_empty() || self.days.contains(&day.weekday().into()))
            .filter(|day| {
                self.first_day.is_none_or(|first| *day >= first) && self.last_day.is_none_or(|last| *day <= last)
            })
            .filter_map(span_from)
            .find(|(opens, closes)| opens < closes && now.0 < *closes)
            .map(|(opens, _)| Time(opens.max(now.0)))
            .ok_or_else(|| "the window never opens".to_owned())
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let days: Vec<_> = self.days.iter().map(|day| format!("{day:?}")).collect();
        let days = if days.is_empty() { "Daily".to_owned() } else { days.join(", ") };
        write!(f, "{days} {}–{} {}", self.start, self.end, self.time_zone)?;
        for (word, day) in [("from", self.first_day), ("until", self.last_day)] {
            if let Some(day) = day {
                write!(f, " {word} {day}")?;
            }
        }
        Ok(())
    }
}

/// They apply to each cluster that has no windows of its own or from its management cluster.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct FleetWindows {
    pub windows: Vec<Window>,
}

impl Editable for FleetWindows {
    const NOUN: &'static str = "list of windows";

    fn editable(&self) -> Value {
        json!(self)
    }
}

fn clock_time(text: &str) -> Result<civil::Time, String> {
    civil::Time::strptime("%H:%M", text).map_err(|_| format!("`{text}` is not a time of day from 00:00 to 23:59"))
}
