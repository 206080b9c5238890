use crate::domain::{Result, SessionId, Time, UserId};
use crate::store::Db;

pub async fn insert(db: &mut Db, id: SessionId, digest: &str, user: UserId, expires_at: Time) -> Result<()> {
    sqlx::query!(
        "INSERT INTO sessions (id, digest, user_id, expires_at) VALUES (?, ?, ?, ?)",
        id,
        digest,
        user,
        expires_at
    )
    .execute(db.connection())
    .await?;
    Ok(())
}

/// The ids of a live session and of its user.
pub async fn find(db: &mut Db, digest: &str) -> Result<Option<(SessionId, UserId)>> {
    Ok(sqlx::query!("SELECT id, user_id FROM sessions WHERE digest = ? AND expires_at > ?", digest, db.now())
        .map(|row| (row.id, row.user_id))
        .fetch_optional(db.connection())
        .await?)
}

pub async fn remove(db: &mut Db, id: SessionId) -> Result<()> {
    sqlx::query!("DELETE FROM sessions WHERE id = ?", id).execute(db.connection()).await?;
    Ok(())
}

pub async fn remove_all(db: &mut Db, user: UserId, except: Option<SessionId>) -> Result<()> {
    sqlx::query!("DELETE FROM sessions WHERE user_id = ? AND id IS NOT ?", user, except)
        .execute(db.connection())
        .await?;
    Ok(())
}

pub async fn prune(db: &mut Db) -> Result<()> {
    sqlx::query!("DELETE FROM sessions WHERE expires_at <= ?", db.now()).execute(db.connection()).await?;
    Ok(())
}
