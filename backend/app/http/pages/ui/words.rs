//! Times and numbers as people read them.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::fmt::Display;

use askama::Template;
use askama::filters::HtmlSafe;
use jiff::SignedDuration;
use serde::Serialize;

use crate::domain::Time;

/// The script shows it in the reader's time zone, and keeps an age up to date.
#[derive(Template)]
#[template(
    ext = "html",
    source = r#"<time datetime="{{ time }}" title="{{ utc }}"{% if age.is_some() %} data-age{% endif %}>{{ age.as_ref().unwrap_or(utc) }}</time>"#
)]
pub struct Moment {
    time: Time,
    utc: String,
    age: Option<String>,
}
impl HtmlSafe for Moment {}

pub trait Shown {
    /// As a date and a time of day.
    fn local(&self) -> Moment;
    /// As "5 min ago" or "in 2 h".
    fn age(&self, now: impl Borrow<Time>) -> Moment;
}

impl Shown for jiff::Timestamp {
    fn local(&self) -> Moment {
        Time(*self).local()
    }

    fn age(&self, now: impl Borrow<Time>) -> Moment {
        Time(*self).age(now)
    }
}

impl Shown for Time {
    fn local(&self) -> Moment {
        Moment { time: *self, utc: self.0.strftime("%Y-%m-%d %H:%M:%S UTC").to_string(), age: None }
    }

    fn age(&self, now: impl Borrow<Time>) -> Moment {
        let now = now.borrow();
        let age = match now.0.duration_since(self.0).as_secs() {
            ..=-60 => format!("in {}", duration(&self.0.duration_since(now.0).as_secs())),
            -59..0 => "in under a minute".to_owned(),
            0..60 => "just now".to_owned(),
            seconds => format!("{} ago", duration(&seconds)),
        };
        Moment { age: Some(age), ..self.local() }
    }
}

/// In its largest unit alone.
pub fn duration(seconds: &i64) -> String {
    match seconds {
        ..60 => format!("{seconds} s"),
        60..3600 => format!("{} min", seconds / 60),
        3600..172_800 => format!("{} h", seconds / 3600),
        _ => format!("{} days", seconds / 86_400),
    }
}

/// Exactly, as a field takes it back: `1h 30m`.
pub fn typed_duration(seconds: &u32) -> String {
    format!("{:#}", SignedDuration::from_secs((*seconds).into()))
}

/// "1 node", "2 nodes".
pub fn count(number: impl Display, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// What the API calls a variant.
pub fn name_of(variant: &impl Serialize) -> String {
    serde_json::json!(variant).as_str().unwrap_or_default().to_owned()
}

/// As a field takes them back.
pub fn labels(labels: &BTreeMap<String, String>) -> String {
    labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(", ")
}
