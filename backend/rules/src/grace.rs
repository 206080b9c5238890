//! Whether a fault has lasted long enough to be a finding.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::check::{Fault, Since};
use crate::{Context, Evidence, Rule};

pub(crate) enum Age {
    /// It has outlasted its grace period, or nothing can tell that it has not.
    Ripe,
    Young {
        since: Option<Timestamp>,
        ripe_at: Option<Timestamp>,
    },
}

/// Adds to `marks` what the server must remember, and to the fault's evidence a duration that no object records.
pub(crate) fn age(rule: Rule, fault: &mut Fault, context: &Context, marks: &mut BTreeSet<String>) -> Age {
    let grace = context.settings.grace(rule.id()).unwrap_or(rule.grace()).saturating_mul(fault.grace_periods);
    let from = |since: Timestamp| match context.now.duration_since(since) >= grace {
        true => Age::Ripe,
        false => Age::Young { since: Some(since), ripe_at: since.checked_add(grace).ok() },
    };
    let mut first_seen = |state: &str| {
        let mark = format!("{} {} {state}", rule.id(), fault.subject).trim_end().to_owned();
        let since = context.first_seen.as_ref()?.get(&mark).copied().unwrap_or(context.now);
        marks.insert(mark);
        Some(since)
    };
    let since = match &fault.since {
        Since::NotYet => return Age::Young { since: None, ripe_at: None },
        _ if grace.is_zero() => return Age::Ripe,
        Since::Regardless => return Age::Ripe,
        Since::Time(since) => return from(*since),
        Since::AtLatest(since) => return from(first_seen("").map_or(*since, |seen| seen.min(*since))),
        Since::Remembered(_) if context.first_seen.is_none() => return Age::Young { since: None, ripe_at: None },
        Since::Remembered(state) => first_seen(state),
        Since::FirstSeen => first_seen(""),
    };
    let unknown = || "unknown: no object records when this began".to_owned();
    let value = since.map_or_else(unknown, |since| format!("first seen at {since:.0}"));
    fault.evidence.push(Evidence { source: "Duration".to_owned(), value, highlight: None });
    since.map_or(Age::Ripe, from)
}
