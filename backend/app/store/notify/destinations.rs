use sqlx::types::Json;

use crate::domain::{ClusterId, DestinationId, DestinationKind, Error, Result, Route, Time};
use crate::store::Db;

/// Destinations, by the rest of a query and its arguments.
macro_rules! select {
    ($rest:literal $(, $argument:expr)* $(,)?) => {
        sqlx::query!(
            r#"SELECT id, name, kind, sealed_config, routes, paused, failures, retry_at, last_error, created_at
             FROM destinations "# + $rest
            $(, $argument)*
        )
        .map(|row| Row {
            id: row.id,
            name: row.name,
            kind: row.kind,
            sealed_config: row.sealed_config,
            routes: row.routes.0,
            paused: row.paused,
            failures: row.failures,
            retry_at: row.retry_at,
            last_error: row.last_error,
            created_at: row.created_at,
        })
    };
}

pub struct Row {
    pub id: DestinationId,
    pub name: String,
    pub kind: DestinationKind,
    pub sealed_config: Vec<u8>,
    pub routes: Vec<Route>,
    pub paused: bool,
    pub failures: u32,
    pub retry_at: Option<Time>,
    pub last_error: Option<String>,
    pub created_at: Time,
}

pub async fn all(db: &mut Db) -> Result<Vec<Row>> {
    Ok(select!("ORDER BY name").fetch_all(db.connection()).await?)
}

pub async fn find(db: &mut Db, id: DestinationId) -> Result<Option<Row>> {
    Ok(select!("WHERE id = ?", id).fetch_optional(db.connection()).await?)
}

pub async fn get(db: &mut Db, id: DestinationId) -> Result<Row> {
    find(db, id).await?.ok_or(Error::NotFound("destination"))
}

/// Adds it or changes it. A change ends the wait after earlier failures.
pub async fn save(db: &mut Db, row: &Row) -> Result<()> {
    match sqlx::query!(
        "INSERT INTO destinations (id, name, kind, sealed_config, routes, paused, created_at)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
         ON CONFLICT (id) DO UPDATE SET name = ?2, sealed_config = ?4, routes = ?5, paused = ?6, retry_at = NULL",
        row.id,
        row.name,
        row.kind,
        row.sealed_config,
        Json(&row.routes),
        row.paused,
        row.created_at
    )
    .execute(db.connection())
    .await
    {
        Err(sqlx::Error::Database(error)) if error.is_unique_violation() => {
            Err(Error::Conflict(format!("a destination named {} exists already", row.name)))
        }
        other => Ok(other.map(drop)?),
    }
}

pub async fn delete(db: &mut Db, id: DestinationId) -> Result<()> {
    sqlx::query!("DELETE FROM destinations WHERE id = ?", id).execute(db.connection()).await?;
    Ok(())
}

pub async fn pause(db: &mut Db, id: DestinationId) -> Result<()> {
    sqlx::query!("UPDATE destinations SET paused = 1 WHERE id = ?", id).execute(db.connection()).await?;
    Ok(())
}

pub async fn succeeded(db: &mut Db, id: DestinationId) -> Result<()> {
    sqlx::query!(
        "UPDATE destinations SET failures = 0, retry_at = NULL, last_error = NULL WHERE id = ? AND last_error IS NOT NULL",
        id
    )
    .execute(db.connection())
    .await?;
    Ok(())
}

pub async fn failed(db: &mut Db, id: DestinationId, error: &str, retry_at: Option<Time>) -> Result<()> {
    sqlx::query!(
        "UPDATE destinations SET failures = failures + 1, last_error = ?, retry_at = ? WHERE id = ?",
        error,
        retry_at,
        id
    )
    .execute(db.connection())
    .await?;
    Ok(())
}

/// A test that failed. It starts no rest, and ends none.
pub async fn failed_test(db: &mut Db, id: DestinationId, error: &str) -> Result<()> {
    sqlx::query!("UPDATE destinations SET last_error = ? WHERE id = ?", error, id).execute(db.connection()).await?;
    Ok(())
}

/// Each cluster that proved to be another, with that other.
pub async fn merged_clusters(db: &mut Db) -> Result<Vec<(ClusterId, ClusterId)>> {
    Ok(sqlx::query!(
        r#"SELECT id, merged_into AS "survivor!" FROM clusters WHERE merged_into IS NOT NULL ORDER BY removed_at"#
    )
    .map(|row| (row.id, row.survivor))
    .fetch_all(db.connection())
    .await?)
}
