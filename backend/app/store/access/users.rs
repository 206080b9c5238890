use sqlx::types::Json;
use unstick_rules::Selector;

use super::reach::stored_limit;
use crate::domain::{Error, Limited, Result, User, UserFilter, UserId, UserSource};
use crate::store::Db;

/// Users, by the rest of a query and its arguments.
macro_rules! select {
    ($rest:literal $(, $argument:expr)* $(,)?) => {
        sqlx::query!(
            r#"SELECT id, name, role, clusters, created_at, last_sign_in_at,
                    label_selectors AS "label_selectors: Json<Vec<Selector>>",
                    iif(oidc_subject IS NULL, 'local', 'oidc') AS "source!: UserSource"
             FROM users "# + $rest
            $(, $argument)*
        )
        .map(|row| User {
            id: row.id,
            name: row.name,
            source: row.source,
            role: row.role,
            limit: stored_limit(row.clusters, row.label_selectors),
            created_at: row.created_at,
            last_sign_in_at: row.last_sign_in_at,
        })
    };
}

pub enum Proof<'a> {
    PasswordHash(&'a str),
    OidcSubject(&'a str),
}

pub async fn insert(db: &mut Db, user: &User, proof: Proof<'_>) -> Result<()> {
    let (hash, subject) = match proof {
        Proof::PasswordHash(hash) => (Some(hash), None),
        Proof::OidcSubject(subject) => (None, Some(subject)),
    };
    sqlx::query!(
        "INSERT INTO users (id, name, password_hash, oidc_subject, role, clusters, label_selectors, created_at)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        user.id,
        user.name,
        hash,
        subject,
        user.role,
        user.clusters().map(Json),
        Json(user.selectors()),
        user.created_at
    )
    .execute(db.connection())
    .await?;
    Ok(())
}

pub async fn get(db: &mut Db, id: UserId) -> Result<User> {
    select!("WHERE id = ?", id).fetch_optional(db.connection()).await?.ok_or(Error::NotFound("user"))
}

pub async fn named(db: &mut Db, name: &str) -> Result<Option<User>> {
    Ok(select!("WHERE name = ?", name).fetch_optional(db.connection()).await?)
}

pub async fn with_oidc_subject(db: &mut Db, subject: &str) -> Result<Option<User>> {
    Ok(select!("WHERE oidc_subject = ?", subject).fetch_optional(db.connection()).await?)
}

pub async fn password_hash(db: &mut Db, name: &str) -> Result<Option<String>> {
    Ok(sqlx::query_scalar!("SELECT password_hash FROM users WHERE name = ?", name)
        .fetch_optional(db.connection())
        .await?
        .flatten())
}

/// By name.
pub async fn list(db: &mut Db, filter: &UserFilter, after: Option<String>) -> Result<Vec<User>> {
    let query =
        select!("WHERE (?1 IS NULL OR role = ?1) AND (?2 IS NULL OR name > ?2) ORDER BY name", filter.role, after);
    Ok(query.fetch_all(db.connection()).await?)
}

pub async fn any(db: &mut Db) -> Result<bool> {
    Ok(sqlx::query_scalar!(r#"SELECT EXISTS (SELECT 1 FROM users) AS "exists!: bool""#)
        .fetch_one(db.connection())
        .await?)
}

pub async fn any_fleet_admin(db: &mut Db) -> Result<bool> {
    Ok(sqlx::query_scalar!(
        r#"SELECT EXISTS (SELECT 1 FROM users WHERE role = 'admin' AND clusters IS NULL) AS "exists!: bool""#
    )
    .fetch_one(db.connection())
    .await?)
}

pub async fn set_rights(db: &mut Db, user: &User) -> Result<()> {
    sqlx::query!(
        "UPDATE users SET role = ?, clusters = ?, label_selectors = ? WHERE id = ?",
        user.role,
        user.clusters().map(Json),
        Json(user.selectors()),
        user.id
    )
    .execute(db.connection())
    .await?;
    Ok(())
}

pub async fn set_password_hash(db: &mut Db, id: UserId, hash: &str) -> Result<()> {
    sqlx::query!("UPDATE users SET password_hash = ? WHERE id = ?", hash, id).execute(db.connection()).await?;
    Ok(())
}

pub async fn note_sign_in(db: &mut Db, id: UserId) -> Result<()> {
    sqlx::query!("UPDATE users SET last_sign_in_at = ? WHERE id = ?", db.now(), id).execute(db.connection()).await?;
    Ok(())
}

/// Their sessions go with them.
pub async fn remove(db: &mut Db, id: UserId) -> Result<()> {
    sqlx::query!("DELETE FROM users WHERE id = ?", id).execute(db.connection()).await?;
    Ok(())
}
