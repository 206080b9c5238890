//! Reading findings, and what people add to them.

use serde::Deserialize;
use serde_json::json;
use utoipa::ToSchema;

use super::{Fleet, transitions};
use crate::domain::input::{line, paragraph};
use crate::domain::{
    Actor, ClusterId, Error, Event, EventKind, FindingFilter, FindingId, FindingRecord, FindingState, NewEvent, Page,
    Paging, RemediationId, Result, Role, Ticket,
};
use crate::store::access::audit;
use crate::store::fleet::{clusters, findings, labels};
use crate::store::{Db, events};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct FindingChange {
    /// Null removes the link.
    #[serde(default, with = "serde_with::rust::double_option")]
    #[schema(value_type = Option<Ticket>)]
    pub ticket: Option<Option<Ticket>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Comment {
    pub text: String,
}

/// Without their fixes.
pub async fn list(
    fleet: &Fleet,
    actor: &Actor,
    filter: &FindingFilter,
    paging: &Paging,
) -> Result<Page<FindingRecord>> {
    actor.require(Role::Viewer)?;
    let mut db = fleet.store.read().await?;
    let scope = labels::scope(&mut db, actor, filter.label_selector.as_ref()).await?;
    let rows = findings::list(&mut db, scope, filter, paging.after()?, paging.rows()?).await?;
    Ok(paging.page(rows, |record| findings::sort_key(filter.sort.unwrap_or_default(), record)))
}

pub async fn list_with_fixes(
    fleet: &Fleet,
    actor: &Actor,
    filter: &FindingFilter,
    paging: &Paging,
) -> Result<Page<FindingRecord>> {
    let mut page = list(fleet, actor, filter, paging).await?;
    findings::add_fixes(&mut fleet.store.read().await?, &mut page).await?;
    Ok(page)
}

/// One cluster's open and silenced findings: causes first, and fixes in the order to apply them.
pub async fn of_cluster(fleet: &Fleet, actor: &Actor, cluster: ClusterId) -> Result<Vec<FindingRecord>> {
    let mut db = fleet.store.read().await?;
    let cluster = super::clusters::permitted(&mut db, actor, Role::Viewer, cluster).await?;
    findings::live(&mut db, cluster.id).await
}

pub async fn get(fleet: &Fleet, actor: &Actor, id: FindingId) -> Result<FindingRecord> {
    permitted(&mut fleet.store.read().await?, actor, Role::Viewer, id).await
}

async fn permitted(db: &mut Db, actor: &Actor, role: Role, id: FindingId) -> Result<FindingRecord> {
    actor.require(role)?;
    let record = findings::get(db, id).await?;
    actor.require_on(role, record.cluster_id)?;
    Ok(record)
}

/// Its changes, comments and remediations, newest first.
pub async fn timeline(fleet: &Fleet, actor: &Actor, id: FindingId, paging: &Paging) -> Result<Page<Event>> {
    let mut db = fleet.store.read().await?;
    permitted(&mut db, actor, Role::Viewer, id).await?;
    let rows = events::of_finding(&mut db, id, paging.after()?, paging.rows()?).await?;
    Ok(paging.page(rows, |event| event.sequence))
}

pub async fn comment(fleet: &Fleet, actor: &Actor, id: FindingId, comment: Comment) -> Result<()> {
    let mut db = fleet.store.write().await?;
    let record = permitted(&mut db, actor, Role::Operator, id).await?;
    let data = json!({ "text": paragraph("text", &comment.text, 10_000)? });
    note(&mut db, EventKind::FindingCommented, &record, Some(&actor.name), data).await?;
    audit::record(&mut db, actor, "finding.comment", Some(record.cluster_id), &id.to_string(), json!({})).await?;
    db.commit().await
}

pub async fn change(fleet: &Fleet, actor: &Actor, id: FindingId, change: FindingChange) -> Result<FindingRecord> {
    let mut db = fleet.store.write().await?;
    let record = permitted(&mut db, actor, Role::Operator, id).await?;
    actor.require_unchanged(&record)?;
    let Some(ticket) = change.ticket else { return Ok(record) };
    let ticket = ticket.map(checked_ticket).transpose()?;
    link_ticket(&mut db, id, ticket.clone(), Some(&actor.name)).await?;
    let detail = json!({ "ticket": ticket });
    audit::record(&mut db, actor, "finding.link", Some(record.cluster_id), &id.to_string(), detail).await?;
    db.commit().await?;
    Ok(FindingRecord { ticket, ..record })
}

fn checked_ticket(ticket: Ticket) -> Result<Ticket> {
    let key = line("ticket.key", &ticket.key, 200)?;
    let Some(url) = ticket.url else { return Ok(Ticket { key, url: None }) };
    // Pages show it as a link, so it must not be a script.
    match url::Url::parse(&line("ticket.url", &url, 2000)?) {
        Ok(url) if matches!(url.scheme(), "http" | "https") && url.password().is_none() => {
            Ok(Ticket { key, url: Some(url.into()) })
        }
        _ => Err(Error::invalid("ticket.url", "ticket.url must be an http or https address without a password")),
    }
}

pub async fn link_ticket(db: &mut Db, finding: FindingId, ticket: Option<Ticket>, actor: Option<&str>) -> Result<()> {
    let record = findings::get(db, finding).await?;
    if record.ticket == ticket {
        return Ok(());
    }
    note(db, EventKind::FindingLinked, &record, actor, json!({ "ticket": ticket })).await?;
    findings::save(db, &FindingRecord { ticket, ..record }).await
}

/// Call it in the transaction that marks the remediation verified.
pub async fn resolve_by_fix(db: &mut Db, finding: FindingId, remediation: RemediationId) -> Result<()> {
    let record = findings::get(db, finding).await?;
    if record.state == FindingState::Resolved {
        return Ok(());
    }
    let cluster = record.cluster_id;
    transitions::resolve(db, record, Some(remediation)).await?;
    clusters::recount(db, cluster).await
}

async fn note(
    db: &mut Db,
    kind: EventKind,
    record: &FindingRecord,
    actor: Option<&str>,
    data: serde_json::Value,
) -> Result<()> {
    let (cluster_id, finding_id) = (record.cluster_id, Some(record.id));
    events::record(db, NewEvent { kind, cluster_id, finding_id, remediation_id: None, actor, data }).await
}
