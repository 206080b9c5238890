//! The audit log.

use std::collections::BTreeMap;

use jiff::ToSpan;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde_json::Value;

use super::prelude::*;
use crate::access::audit;
use crate::domain::{AuditEntry, AuditFilter};
use crate::http::api::audit_export;

#[derive(Template)]
#[template(path = "audit.html")]
struct AuditPage<'a> {
    visit: &'a Visit,
    entries: Page<AuditEntry>,
    /// Of what the details name by id.
    names: BTreeMap<String, String>,
}

fn filter(visit: &Visit) -> Result<AuditFilter> {
    let query = &visit.query;
    let midnight = |day: Date| day.to_zoned(TimeZone::UTC).ok().map(|start| Time(start.timestamp()));
    Ok(AuditFilter {
        actor: query.optional("actor"),
        action: query.optional("action"),
        cluster_id: query.parse("clusterId")?,
        target: query.optional("target"),
        since: query.parse("from")?.and_then(midnight),
        until: query.parse::<Date>("to")?.and_then(|last| midnight(last.saturating_add(1.day()))),
    })
}

pub async fn list(visit: &Visit) -> Reply {
    let entries = audit::list(&visit.app.access, &visit.actor, &filter(visit)?, &visit.paging()?).await?;
    let names = audit::names_in(&visit.app.access, &visit.actor, &entries.items).await?;
    visit.show(&AuditPage { visit, entries, names })
}

pub async fn export(visit: &Visit) -> Reply {
    audit_export::export(&visit.app, &visit.actor, filter(visit)?, visit.query.parse("format")?.unwrap_or_default())
        .await
}

/// The page of its target.
fn link(entry: &AuditEntry) -> Option<String> {
    let section = match entry.action.split_once('.')?.0 {
        "remediation" => "remediations",
        "finding" => "findings",
        "batch" => "batches",
        _ => return None,
    };
    Some(format!("/{section}/{}", entry.target.parse::<uuid::Uuid>().ok()?))
}

impl AuditPage<'_> {
    /// Without the entry's own ids, which tell a reader nothing. An export has them.
    fn details<'a>(&self, entry: &'a AuditEntry) -> Vec<(&'a str, String)> {
        let is_own_id = |name: &str, value: &Value| {
            value.as_str().is_some_and(|id| is_id(id) && (name == "id" || !self.names.contains_key(id)))
        };
        let details = entry.detail.as_object().into_iter().flatten();
        let shown = details.filter(|(name, value)| !value.is_null() && !is_own_id(name, value));
        shown.map(|(name, value)| (name.as_str(), self.in_words(value))).collect()
    }

    fn in_words(&self, value: &Value) -> String {
        let part = |value: &Value| match self.in_words(value) {
            words if value.as_object().is_some_and(|fields| !fields.is_empty()) => format!("({words})"),
            words => words,
        };
        let list = |parts: Vec<String>, joint| if parts.is_empty() { "none".to_owned() } else { parts.join(joint) };
        match value {
            Value::String(id) if is_id(id) => self.names.get(id).map_or("no longer known", String::as_str).to_owned(),
            // To the second, which is the form that a page shows in local time.
            Value::String(text) => text.parse().map_or_else(|_| text.clone(), |time| Time(time).to_string()),
            Value::Null => "none".to_owned(),
            Value::Array(items) => list(items.iter().map(part).collect(), ", "),
            Value::Object(fields) => {
                list(fields.iter().map(|(name, value)| format!("{name}: {}", part(value))).collect(), "; ")
            }
            other => other.to_string(),
        }
    }
}

fn is_id(text: &str) -> bool {
    text.len() == uuid::fmt::Hyphenated::LENGTH && uuid::Uuid::try_parse(text).is_ok()
}
