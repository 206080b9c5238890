//! Batches, and their members.

use unstick_plan::Hold;

use super::rows;
use crate::domain::{BatchApproval, BatchHead, BatchId, BatchMember, BatchPlace, Error, RemediationId, Result};
use crate::store::Db;

pub async fn insert(db: &mut Db, batch: &BatchHead) -> Result<()> {
    sqlx::query!(
        "INSERT INTO batches (id, rule, plan_hash, wave_size, proposed_by, proposer, proposed_at)
         VALUES (?, ?, ?, ?, ?, ?, ?)",
        batch.id,
        batch.rule,
        batch.plan_hash,
        batch.wave_size,
        batch.proposed_by,
        batch.proposer,
        batch.proposed_at
    )
    .execute(db.connection())
    .await?;
    Ok(())
}

pub async fn get(db: &mut Db, id: BatchId) -> Result<BatchHead> {
    let query = sqlx::query_as!(BatchHead, "SELECT * FROM batches WHERE id = ?", id);
    query.fetch_optional(db.connection()).await?.ok_or(Error::NotFound("batch"))
}

/// Newest first, and only those that lie wholly within `scope`.
pub async fn list(
    db: &mut Db,
    rule: Option<&str>,
    scope: Option<String>,
    before: Option<BatchId>,
    rows: u32,
) -> Result<Vec<BatchHead>> {
    let query = sqlx::query_as!(
        BatchHead,
        "SELECT * FROM batches
         WHERE (?1 IS NULL OR rule = ?1) AND (?3 IS NULL OR id < ?3) AND (?2 IS NULL OR NOT EXISTS (
             SELECT 1 FROM remediations
             WHERE batch_id = batches.id AND cluster_id NOT IN (SELECT value FROM json_each(?2))))
         ORDER BY id DESC LIMIT ?4",
        rule,
        scope,
        before,
        rows
    );
    Ok(query.fetch_all(db.connection()).await?)
}

/// In the order that they run.
pub async fn members(db: &mut Db, batch: BatchId) -> Result<Vec<BatchMember>> {
    let query = sqlx::query!(
        r#"SELECT r.id AS "id!", r.cluster_id, c.name AS cluster_name, r.wave AS "wave!", r.state, r.plan_hash, r.outcome,
                r.waiting_for, r.plan ->> 'title' AS "title!: String", r.plan ->> 'impact' AS "impact!: String",
                r.plan ->> '$.effects.replacesNodes' AS "replaces_nodes!: u32",
                r.plan ->> 'managedBy' AS "managed_by?: String"
         FROM remediations r JOIN clusters c ON c.id = r.cluster_id
         WHERE r.batch_id = ? ORDER BY r.wave, r.id"#,
        batch
    );
    let members = query.fetch_all(db.connection()).await?.into_iter().map(|row| {
        let waiting_for: Vec<Hold> = rows::json("waiting_for", &row.waiting_for)?;
        Ok(BatchMember {
            id: row.id,
            cluster_id: row.cluster_id,
            cluster_name: row.cluster_name,
            wave: row.wave,
            state: rows::state(&row.state)?,
            plan_hash: row.plan_hash,
            title: row.title,
            impact: row.impact,
            replaces_nodes: row.replaces_nodes,
            managed_by: row.managed_by,
            waiting_for: Some(waiting_for).filter(|holds| !holds.is_empty()),
            outcome: row.outcome,
        })
    });
    members.collect()
}

/// Each member that was approved has a copy of it.
pub async fn approval(db: &mut Db, batch: BatchId) -> Result<BatchApproval> {
    let query = sqlx::query_as!(
        BatchApproval,
        "SELECT approved_by, approved_at, comment, person, not_before, not_after FROM remediations
         WHERE batch_id = ? AND approved_by IS NOT NULL LIMIT 1",
        batch
    );
    Ok(query.fetch_optional(db.connection()).await?.unwrap_or_default())
}

/// The members that have not started.
pub async fn unstarted(db: &mut Db, batch: BatchId) -> Result<Vec<RemediationId>> {
    let query = sqlx::query_scalar!(
        r#"SELECT id AS "id!" FROM remediations WHERE batch_id = ? AND state IN ('proposed', 'approved')"#,
        batch
    );
    Ok(query.fetch_all(db.connection()).await?)
}

/// Whether a member has failed or was rolled back.
pub async fn has_stopped(db: &mut Db, batch: BatchId) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"SELECT count(*) > 0 AS "has_stopped!: bool" FROM remediations
         WHERE batch_id = ? AND state IN ('failed', 'rolledBack')"#,
        batch
    );
    Ok(query.fetch_one(db.connection()).await?)
}

/// Whether an earlier wave is unfinished. Until one member is verified, each counts as a wave of its own.
pub async fn has_members_ahead(db: &mut Db, member: RemediationId, place: BatchPlace) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"SELECT EXISTS (
             SELECT 1 FROM remediations
             WHERE batch_id = ?1 AND state IN ('approved', 'applying', 'verifying') AND (
                 wave < ?2 OR wave = ?2 AND id < ?3
                     AND NOT EXISTS (SELECT 1 FROM remediations WHERE batch_id = ?1 AND state = 'verified'))
         ) AS "has_members_ahead!: bool""#,
        place.batch_id,
        place.wave,
        member
    );
    Ok(query.fetch_one(db.connection()).await?)
}
