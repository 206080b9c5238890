//! Creating and ending silences.

use serde::Deserialize;
use serde_json::json;
use unstick_rules::{Selector, Subject};
use utoipa::ToSchema;

use super::{Fleet, rule_settings, silencing};
use crate::domain::input::paragraph;
use crate::domain::{Actor, ClusterId, Error, Page, Paging, Result, Role, Silence, SilenceFilter, SilenceId, Time};
use crate::store::Db;
use crate::store::access::audit;
use crate::store::fleet::{clusters, findings, silences};

#[derive(Clone, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewSilence {
    pub rule: Option<String>,
    pub cluster_id: Option<ClusterId>,
    /// Covers the clusters whose labels match at the time, in Kubernetes' syntax.
    pub label_selector: Option<Selector>,
    /// Needs `clusterId`.
    pub subject: Option<Subject>,
    pub reason: String,
    pub expires_at: Time,
}

/// Newest first.
pub async fn list(fleet: &Fleet, actor: &Actor, filter: &SilenceFilter, paging: &Paging) -> Result<Page<Silence>> {
    actor.require(Role::Viewer)?;
    let mut db = fleet.store.read().await?;
    if let Some(finding) = filter.finding_id {
        let record = findings::get(&mut db, finding).await?;
        actor.require_on(Role::Viewer, record.cluster_id)?;
        let cluster = clusters::get(&mut db, record.cluster_id).await?;
        let mut covering = silences::active(&mut db).await?;
        covering.retain(|silence| silence.covers(&cluster, &record.finding));
        return Ok(Page::whole(covering));
    }
    let rows = silences::list(&mut db, actor.scope(), filter, paging.after()?, paging.rows()?).await?;
    Ok(paging.page(rows, |silence| silence.id))
}

pub async fn create(fleet: &Fleet, actor: &Actor, new: NewSilence) -> Result<Silence> {
    let mut db = fleet.store.write().await?;
    let cluster_id = match new.cluster_id {
        Some(id) => Some(super::clusters::permitted(&mut db, actor, Role::Operator, id).await?.id),
        None => actor.require_fleet_wide(Role::Operator).map(|()| None)?,
    };
    let label_selector = new.label_selector.filter(|selector| !selector.is_empty());
    match (&new.rule, cluster_id, &new.subject) {
        (_, None, Some(_)) => return Err(Error::invalid("clusterId", "a subject needs the clusterId that it is in")),
        (None, None, None) if label_selector.is_none() => {
            return Err(Error::invalid("rule", "name a rule, a cluster or a label selector"));
        }
        (Some(rule), ..) => rule_settings::require_known(&mut db, "rule", rule).await?,
        _ => {}
    }
    let (reason, now) = (paragraph("reason", &new.reason, 2000)?, fleet.clock.now());
    if new.expires_at <= now {
        return Err(Error::invalid("expiresAt", "expiresAt must be in the future"));
    }
    let silence = Silence {
        id: SilenceId::generate(),
        rule: new.rule,
        cluster_id,
        label_selector,
        subject: new.subject,
        reason,
        created_by: actor.name.clone(),
        created_at: now,
        expires_at: new.expires_at,
        ended_at: None,
    };
    silences::insert(&mut db, &silence).await?;
    apply(&mut db, &silence, Some(&actor.name)).await?;
    let detail = json!({
        "id": silence.id, "rule": silence.rule, "clusterId": cluster_id, "subject": silence.subject, "reason": silence.reason,
        "createdBy": silence.created_by, "createdAt": now, "expiresAt": silence.expires_at, "endedAt": silence.ended_at,
        "labelSelector": silence.label_selector,
    });
    audit::record(&mut db, actor, "silence.create", cluster_id, &silence.id.to_string(), detail).await?;
    db.commit().await?;
    Ok(silence)
}

pub async fn end(fleet: &Fleet, actor: &Actor, id: SilenceId) -> Result<()> {
    actor.require(Role::Operator)?;
    let mut db = fleet.store.write().await?;
    let silence = silences::get(&mut db, id).await?;
    silence.require_may_end(actor)?;
    if silence.ended_at.is_some() {
        return Ok(());
    }
    silences::end(&mut db, id).await?;
    apply(&mut db, &silence, Some(&actor.name)).await?;
    audit::record(&mut db, actor, "silence.end", silence.cluster_id, &id.to_string(), json!({})).await?;
    db.commit().await
}

pub(super) async fn expire(fleet: &Fleet) -> Result<()> {
    let expired = silences::expired(&mut fleet.store.read().await?, fleet.clock.now()).await?;
    for silence in expired {
        let mut db = fleet.store.write().await?;
        silences::end(&mut db, silence.id).await?;
        apply(&mut db, &silence, None).await?;
        db.commit().await?;
    }
    Ok(())
}

/// Works out again the state of the findings within reach of a silence that began or ended.
async fn apply(db: &mut Db, changed: &Silence, actor: Option<&str>) -> Result<()> {
    let mut reached = clusters::all(db).await?;
    reached.retain(|cluster| changed.reaches(cluster));
    silencing::apply_to(db, &reached, actor).await
}
