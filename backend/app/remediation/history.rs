//! Reading remediations and their backups.

use serde_json::{Value, json};

use super::{Remediator, cluster_gates, sealed};
use crate::domain::{Actor, Error, Page, Paging, Remediation, RemediationFilter, RemediationId, Result, Role};
use crate::store::access::audit;
use crate::store::fleet::labels;
use crate::store::remediations;

pub(super) async fn get_as(
    remediator: &Remediator,
    actor: &Actor,
    role: Role,
    id: RemediationId,
) -> Result<Remediation> {
    actor.require(role)?;
    let remediation = remediations::get(&mut remediator.store.read().await?, id).await?;
    actor.require_on(role, remediation.cluster_id)?;
    Ok(remediation)
}

pub async fn get(remediator: &Remediator, actor: &Actor, id: RemediationId) -> Result<Remediation> {
    let mut remediation = get_as(remediator, actor, Role::Viewer, id).await?;
    cluster_gates::update_expected_holds(&mut remediator.store.read().await?, &mut remediation).await?;
    Ok(remediation)
}

/// Newest first.
pub async fn list(
    remediator: &Remediator,
    actor: &Actor,
    filter: &RemediationFilter,
    paging: &Paging,
) -> Result<Page<Remediation>> {
    actor.require(Role::Viewer)?;
    let (before, rows) = (paging.after()?, paging.rows()?);
    let mut db = remediator.store.read().await?;
    let scope = labels::scope(&mut db, actor, filter.label_selector.as_ref()).await?;
    let mut found = remediations::list(&mut db, filter, scope, before, rows).await?;
    for remediation in &mut found {
        cluster_gates::update_expected_holds(&mut db, remediation).await?;
    }
    Ok(paging.page(found, |remediation| remediation.id))
}

/// The objects as they stood before the first write, credentials included, as a Kubernetes `List`.
pub async fn backup(remediator: &Remediator, actor: &Actor, id: RemediationId) -> Result<Value> {
    let remediation = get_as(remediator, actor, Role::Admin, id).await?;
    let backup =
        sealed::backup(remediator, id).await?.ok_or(Error::NotFound("backup: one is taken when a fix starts"))?;
    let mut db = remediator.store.write().await?;
    let detail = json!({ "title": remediation.plan.title });
    audit::record(&mut db, actor, "remediation.backup", Some(remediation.cluster_id), &id.to_string(), detail).await?;
    db.commit().await?;
    Ok(backup)
}
