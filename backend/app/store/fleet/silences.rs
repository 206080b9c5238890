use sqlx::types::Json;

use crate::domain::{Error, Result, Silence, SilenceFilter, SilenceId, Time};
use crate::store::Db;

/// Silences, by the rest of a query and its arguments.
macro_rules! select {
    ($rest:literal $(, $argument:expr)* $(,)?) => {
        sqlx::query!(
            r#"SELECT id, rule, cluster_id, label_selector, subject, reason, created_by, created_at, expires_at, ended_at
             FROM silences "# + $rest
            $(, $argument)*
        )
        .map(|row| Silence {
            id: row.id,
            rule: row.rule,
            cluster_id: row.cluster_id,
            label_selector: row.label_selector.map(|json| json.0),
            subject: row.subject.map(|json| json.0),
            reason: row.reason,
            created_by: row.created_by,
            created_at: row.created_at,
            expires_at: row.expires_at,
            ended_at: row.ended_at,
        })
    };
}

pub async fn get(db: &mut Db, id: SilenceId) -> Result<Silence> {
    select!("WHERE id = ?", id).fetch_optional(db.connection()).await?.ok_or(Error::NotFound("silence"))
}

pub async fn active(db: &mut Db) -> Result<Vec<Silence>> {
    Ok(select!("WHERE ended_at IS NULL").fetch_all(db.connection()).await?)
}

pub async fn expired(db: &mut Db, now: Time) -> Result<Vec<Silence>> {
    Ok(select!("WHERE ended_at IS NULL AND expires_at <= ?", now).fetch_all(db.connection()).await?)
}

/// A scope also has the silences that reach into it: those of the fleet, and of its clusters' management clusters.
pub async fn list(
    db: &mut Db,
    scope: Option<String>,
    filter: &SilenceFilter,
    before: Option<SilenceId>,
    rows: u32,
) -> Result<Vec<Silence>> {
    Ok(select!(
        "WHERE (?1 IS NULL OR cluster_id IS NULL OR cluster_id IN (SELECT value FROM json_each(?1))
                OR subject IS NULL AND cluster_id IN (
                    SELECT management_id FROM clusters WHERE clusters.id IN (SELECT value FROM json_each(?1))))
           AND (?2 IS NULL OR (ended_at IS NULL) = ?2) AND (?3 IS NULL OR rule = ?3)
           AND (?4 IS NULL OR cluster_id = ?4) AND (?5 IS NULL OR id < ?5)
         ORDER BY id DESC LIMIT ?6",
        scope,
        filter.active,
        filter.rule,
        filter.cluster_id,
        before,
        rows
    )
    .fetch_all(db.connection())
    .await?)
}

pub async fn insert(db: &mut Db, silence: &Silence) -> Result<()> {
    sqlx::query!(
        "INSERT INTO silences (id, rule, cluster_id, label_selector, subject, reason, created_by, created_at, expires_at)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        silence.id,
        silence.rule,
        silence.cluster_id,
        silence.label_selector.as_ref().map(Json),
        silence.subject.as_ref().map(Json),
        silence.reason,
        silence.created_by,
        silence.created_at,
        silence.expires_at
    )
    .execute(db.connection())
    .await?;
    Ok(())
}

pub async fn end(db: &mut Db, id: SilenceId) -> Result<()> {
    sqlx::query!("UPDATE silences SET ended_at = min(?, expires_at) WHERE id = ? AND ended_at IS NULL", db.now(), id)
        .execute(db.connection())
        .await?;
    Ok(())
}
