//! Reading the audit log. Entries are written by `store::access::audit::record`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Access;
use crate::domain::{Actor, AuditEntry, AuditFilter, Error, Page, Paging, Result, Role};
use crate::store::access::audit;

const LONGEST_SEARCH: usize = 1000;

/// Newest first. An admin who is limited to some clusters sees the entries about those, and their own changes.
pub async fn list(access: &Access, actor: &Actor, filter: &AuditFilter, paging: &Paging) -> Result<Page<AuditEntry>> {
    actor.require(Role::Admin)?;
    check(filter)?;
    let entries = audit::list(&mut access.store.read().await?, actor, filter, paging.after()?, paging.rows()?).await?;
    Ok(paging.page(entries, |entry| entry.sequence))
}

pub fn check(filter: &AuditFilter) -> Result<()> {
    for (field, text) in [("actor", &filter.actor), ("action", &filter.action), ("target", &filter.target)] {
        if text.as_ref().is_some_and(|text| text.chars().count() > LONGEST_SEARCH) {
            return Err(Error::invalid(field, format!("{field} must be at most {LONGEST_SEARCH} characters")));
        }
    }
    Ok(())
}

/// By id, the names of the clusters and destinations that the details of these entries mention.
pub async fn names_in(access: &Access, actor: &Actor, entries: &[AuditEntry]) -> Result<BTreeMap<String, String>> {
    actor.require(Role::Admin)?;
    let ids: BTreeSet<_> = entries.iter().flat_map(|entry| ids_in(&entry.detail)).collect();
    audit::names(&mut access.store.read().await?, actor, &ids).await
}

fn ids_in(detail: &Value) -> Vec<&str> {
    match detail {
        Value::String(text) if uuid::Uuid::try_parse(text).is_ok() => vec![text],
        Value::Array(items) => items.iter().flat_map(ids_in).collect(),
        Value::Object(fields) => fields.values().flat_map(ids_in).collect(),
        _ => Vec::new(),
    }
}

/// Call it before the log is handed out whole.
pub async fn record_export(access: &Access, actor: &Actor, detail: Value) -> Result<()> {
    actor.require(Role::Admin)?;
    let mut db = access.store.write().await?;
    audit::record(&mut db, actor, "audit.export", None, "audit log", detail).await?;
    db.commit().await
}
