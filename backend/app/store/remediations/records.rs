//! Reading and writing remediations.

use sqlx::types::Json;

use super::rows::{self, RemediationRow};
use crate::domain::{Error, FindingId, Remediation, RemediationFilter, RemediationId, RemediationState, Result, Time};
use crate::store::Db;

/// Remediations as `r`, by the rest of a query and its arguments.
macro_rules! select {
    ($rest:literal $(, $argument:expr)* $(,)?) => {
        sqlx::query_as!(
            RemediationRow,
            r#"SELECT r.id AS "id!", r.finding_id, r.cluster_id, c.name AS cluster_name,
                    c.source = 'snapshot' AS "is_export_only!: bool", r.state, r.plan, r.plan_hash, r.rollback_of,
                    r.batch_id, r.wave, r.chosen_keys, r.recurrences, r.proposed_by, r.proposer, r.proposed_at,
                    r.expires_at, r.dry_run, r.expected_holds, r.approved_by, r.approved_at, r.comment,
                    r.change_request, r.person, r.overrides_git_ops, r.rejected_by, r.waivers,
                    r.sealed_backup IS NOT NULL AS "has_backup!: bool", r.started_at, r.journal, r.waiting_for,
                    r.progress, r.deadline, r.finished_at, r.outcome, r.not_before, r.not_after,
                    r.id IN (SELECT remediation_id FROM change_request_members) AS "has_change_request!: bool",
                    (SELECT finished_at FROM remediations
                     WHERE finding_id = r.finding_id AND rollback_of = r.id AND state = 'verified'
                    ) AS "rolled_back_at?: Time"
             FROM remediations r JOIN clusters c ON c.id = r.cluster_id "# + $rest
            $(, $argument)*
        )
    };
}

pub async fn get(db: &mut Db, id: RemediationId) -> Result<Remediation> {
    let found = select!("WHERE r.id = ?", id).fetch_optional(db.connection()).await?;
    found.ok_or(Error::NotFound("remediation"))?.try_into()
}

/// Newest first.
pub async fn list(
    db: &mut Db,
    filter: &RemediationFilter,
    scope: Option<String>,
    before: Option<RemediationId>,
    rows: u32,
) -> Result<Vec<Remediation>> {
    let query = select!(
        "WHERE (?1 IS NULL OR r.state = ?1) AND (?2 IS NULL OR r.rule = ?2) AND (?3 IS NULL OR r.cluster_id = ?3)
           AND (?4 IS NULL OR r.finding_id = ?4) AND (?5 IS NULL OR r.batch_id = ?5)
           AND (?6 IS NULL OR r.rollback_of = ?6) AND (?7 IS NULL OR r.id < ?7)
           AND (?8 IS NULL OR r.cluster_id IN (SELECT value FROM json_each(?8)))
         ORDER BY r.id DESC LIMIT ?9",
        filter.state.map(|state| state.into_str()),
        filter.rule,
        filter.cluster_id,
        filter.finding_id,
        filter.batch_id,
        filter.rollback_of,
        before,
        scope,
        rows
    );
    query.fetch_all(db.connection()).await?.into_iter().map(Remediation::try_from).collect()
}

/// The unfinished fix of a finding, or the unfinished rollback of one of its fixes.
pub async fn live(db: &mut Db, finding: FindingId, rollback_of: Option<RemediationId>) -> Result<Option<Remediation>> {
    let query = select!(
        "WHERE r.finding_id = ? AND r.rollback_of IS ? AND r.state IN ('proposed', 'approved', 'applying', 'verifying')",
        finding,
        rollback_of
    );
    query.fetch_optional(db.connection()).await?.map(Remediation::try_from).transpose()
}

pub async fn insert(db: &mut Db, new: &Remediation, sealed_plan: &[u8]) -> Result<()> {
    let proposal = &new.proposal;
    sqlx::query!(
        "INSERT INTO remediations (id, finding_id, cluster_id, state, rule, plan_hash, rolls, rollback_of, chosen_keys,
                                   recurrences, proposed_by, proposer, proposed_at, expires_at, plan, sealed_plan)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        new.id,
        new.finding_id,
        new.cluster_id,
        new.state().into_str(),
        new.rule(),
        new.plan_hash,
        new.plan.effects.may_roll_nodes(),
        new.rollback_of,
        Json(&proposal.keys),
        proposal.recurrences,
        proposal.by,
        proposal.person,
        proposal.at,
        proposal.expires_at,
        Json(&new.plan),
        sealed_plan
    )
    .execute(db.connection())
    .await?;
    save(db, new).await
}

/// Writes all that can change. The plan cannot.
pub async fn save(db: &mut Db, changed: &Remediation) -> Result<()> {
    let (proposal, approval, execution) = (&changed.proposal, changed.approval.as_ref(), &changed.execution);
    sqlx::query!(
        "UPDATE remediations
         SET batch_id = ?, wave = ?, expires_at = ?, expected_holds = ?, dry_run = ?, approved_by = ?, approved_at = ?,
             comment = ?, change_request = ?, person = ?, overrides_git_ops = ?, rejected_by = ?, waivers = ?,
             state = ?, started_at = ?, journal = ?, waiting_for = ?, progress = ?, deadline = ?, finished_at = ?,
             outcome = ?, not_before = ?, not_after = ?
         WHERE id = ?",
        changed.batch_id(),
        changed.batch.map(|place| place.wave),
        proposal.expires_at,
        Json(&proposal.closed_gates),
        Json(&proposal.dry_run),
        approval.map(|approval| &approval.by),
        approval.map(|approval| approval.at),
        approval.and_then(|approval| approval.comment.as_ref()),
        approval.and_then(|approval| approval.change_request.as_ref()),
        approval.and_then(|approval| approval.person.as_ref()),
        approval.is_some_and(|approval| approval.overrides_git_ops),
        changed.rejected_by,
        Json(&changed.waivers),
        execution.state.into_str(),
        execution.started_at.map(Time),
        Json(&execution.journal),
        Json(&execution.waiting_for),
        Json(&execution.progress),
        execution.deadline.map(Time),
        execution.finished_at.map(Time),
        execution.outcome,
        approval.and_then(|approval| approval.not_before),
        approval.and_then(|approval| approval.not_after),
        changed.id
    )
    .execute(db.connection())
    .await?;
    Ok(())
}

pub async fn sealed_plan(db: &mut Db, id: RemediationId) -> Result<Vec<u8>> {
    let query = sqlx::query_scalar!("SELECT sealed_plan FROM remediations WHERE id = ?", id);
    Ok(query.fetch_one(db.connection()).await?)
}

pub async fn sealed_backup(db: &mut Db, id: RemediationId) -> Result<Option<Vec<u8>>> {
    let query = sqlx::query_scalar!("SELECT sealed_backup FROM remediations WHERE id = ?", id);
    Ok(query.fetch_one(db.connection()).await?)
}

pub async fn set_sealed_backup(db: &mut Db, id: RemediationId, backup: &[u8]) -> Result<()> {
    sqlx::query!("UPDATE remediations SET sealed_backup = ? WHERE id = ?", backup, id).execute(db.connection()).await?;
    Ok(())
}

/// How many fixes of a finding were verified since `time`, and not rolled back.
pub async fn cures_since(db: &mut Db, finding: FindingId, time: Time) -> Result<u32> {
    let query = sqlx::query_scalar!(
        r#"SELECT count(*) AS "count: u32" FROM remediations
         WHERE finding_id = ? AND rollback_of IS NULL AND state = 'verified' AND finished_at >= ?"#,
        finding,
        time
    );
    Ok(query.fetch_one(db.connection()).await?)
}

pub async fn counts_by_state(db: &mut Db) -> Result<Vec<(RemediationState, i64)>> {
    let query = sqlx::query!("SELECT state, count(*) AS count FROM remediations GROUP BY state");
    query.fetch_all(db.connection()).await?.into_iter().map(|row| Ok((rows::state(&row.state)?, row.count))).collect()
}
