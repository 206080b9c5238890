//! Which remediations may run: the clusters' locks, the cap on rollouts, and those that have lapsed.

use unstick_plan::Gate;

use super::rows;
use crate::domain::{ClusterId, Remediation, RemediationId, RemediationState, Result, Time};
use crate::store::Db;

/// Those that the executor has work on. Someone may have applied a proposal whose finding is resolved.
pub async fn runnable(db: &mut Db) -> Result<Vec<RemediationId>> {
    let query = sqlx::query_scalar!(
        r#"SELECT r.id AS "id!" FROM remediations r JOIN findings f ON f.id = r.finding_id
         WHERE r.state IN ('proposed', 'approved', 'applying', 'verifying')
           AND (r.state != 'proposed' OR r.rollback_of IS NULL AND f.state = 'resolved')"#
    );
    Ok(query.fetch_all(db.connection()).await?)
}

/// Why a remediation that has not started no longer should.
#[derive(Clone, Copy, Debug, sqlx::Type)]
#[sqlx(rename_all = "camelCase")]
pub enum Lapse {
    Removed,
    RuleChanged,
    Archived,
    Expired,
    ApprovalExpired,
}

/// A rollback outlives its finding, and a proposal waits for its change request however long that takes.
pub async fn lapsed(db: &mut Db, now: Time) -> Result<Vec<(RemediationId, Lapse)>> {
    let query = sqlx::query!(
        r#"SELECT r.id AS "id!", CASE
                  WHEN c.removed_at IS NOT NULL THEN 'removed'
                  WHEN r.rollback_of IS NULL
                        AND r.proposed_at <= (SELECT changed_at FROM user_rules WHERE id = r.rule) THEN 'ruleChanged'
                  WHEN r.rollback_of IS NULL AND f.archived THEN 'archived'
                  WHEN r.state = 'proposed' AND r.expires_at <= ?1
                        AND r.id NOT IN (SELECT remediation_id FROM change_request_members) THEN 'expired'
                    WHEN r.state = 'approved' AND r.not_after <= ?1 THEN 'approvalExpired'
              END AS "lapse?: Lapse"
         FROM remediations r JOIN findings f ON f.id = r.finding_id JOIN clusters c ON c.id = r.cluster_id
         WHERE r.state IN ('proposed', 'approved')"#,
        now
    );
    Ok(query.fetch_all(db.connection()).await?.into_iter().filter_map(|row| Some((row.id, row.lapse?))).collect())
}

/// The one that holds a cluster's lock.
pub async fn lock_holder(db: &mut Db, cluster: ClusterId) -> Result<Option<(RemediationId, RemediationState)>> {
    let query = sqlx::query!(
        r#"SELECT id AS "id!", state FROM remediations
         WHERE cluster_id = ? AND state IN ('applying', 'verifying') AND NOT has_lent_lock"#,
        cluster
    );
    query.fetch_optional(db.connection()).await?.map(|row| Ok((row.id, rows::state(&row.state)?))).transpose()
}

/// Whether a fix has lent its cluster's lock to its rollback.
pub async fn set_lock_lent(db: &mut Db, fix: RemediationId, is_lent: bool) -> Result<()> {
    sqlx::query!("UPDATE remediations SET has_lent_lock = ? WHERE id = ?", is_lent, fix)
        .execute(db.connection())
        .await?;
    Ok(())
}

/// Whether one that ran on the cluster has ended since `time`.
pub async fn ran_since(db: &mut Db, cluster: ClusterId, time: Time) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"SELECT count(*) > 0 AS "ran!: bool" FROM remediations
         WHERE cluster_id = ? AND started_at IS NOT NULL AND finished_at >= ?"#,
        cluster,
        time
    );
    Ok(query.fetch_one(db.connection()).await?)
}

/// Rollouts that run on other clusters, and those that wait for the cap alone and were approved before this one.
pub async fn rollouts_ahead(db: &mut Db, of: &Remediation) -> Result<u32> {
    let query = sqlx::query_scalar!(
        r#"SELECT count(*) AS "count: u32" FROM remediations
         WHERE rolls AND cluster_id != ? AND (
             state IN ('applying', 'verifying') AND NOT has_lent_lock
             OR state = 'approved' AND (approved_at, id) < (?, ?)
                 AND json_array_length(waiting_for) = 1 AND waiting_for ->> '$[0].gate' = ?)"#,
        of.cluster_id,
        of.approval.as_ref().map(|approval| approval.at),
        of.id,
        Gate::RolloutCap.to_string()
    );
    Ok(query.fetch_one(db.connection()).await?)
}
