use sqlx::types::Json;
use unstick_rules::Selector;

use super::reach::stored_limit;
use crate::domain::{Error, Limited, Result, Token, TokenFilter, TokenId, TokenState, UserId};
use crate::store::Db;

/// Tokens, by the rest of a query and its arguments. The first of those is the time now.
macro_rules! select {
    ($rest:literal $(, $argument:expr)* $(,)?) => {
        sqlx::query!(
            r#"SELECT id, name, hint, user_id, person, role, clusters, created_at, expires_at, last_used_at,
                    revoked_at, label_selectors AS "label_selectors!: Json<Vec<Selector>>",
                    state AS "state!: TokenState"
             FROM (SELECT *, CASE WHEN revoked_at IS NOT NULL THEN 'revoked' WHEN expires_at <= ?1 THEN 'expired'
                             ELSE 'active' END AS state FROM tokens) "# + $rest
            $(, $argument)*
        )
        .map(|row| Token {
            id: row.id,
            name: row.name,
            hint: row.hint,
            user_id: row.user_id,
            person: row.person,
            role: row.role,
            limit: stored_limit(row.clusters, row.label_selectors),
            state: row.state,
            created_at: row.created_at,
            expires_at: row.expires_at,
            last_used_at: row.last_used_at,
            revoked_at: row.revoked_at,
        })
    };
}

pub async fn insert(db: &mut Db, token: &Token, digest: &str) -> Result<()> {
    sqlx::query!(
        "INSERT INTO tokens (id, name, digest, hint, user_id, person, role, clusters, label_selectors, created_at,
                             expires_at)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        token.id,
        token.name,
        digest,
        token.hint,
        token.user_id,
        token.person,
        token.role,
        token.clusters().map(Json),
        Json(token.selectors()),
        token.created_at,
        token.expires_at
    )
    .execute(db.connection())
    .await?;
    Ok(())
}

pub async fn get(db: &mut Db, id: TokenId) -> Result<Token> {
    select!("WHERE id = ?2", db.now(), id).fetch_optional(db.connection()).await?.ok_or(Error::NotFound("token"))
}

pub async fn find(db: &mut Db, digest: &str) -> Result<Option<Token>> {
    Ok(select!("WHERE digest = ?2", db.now(), digest).fetch_optional(db.connection()).await?)
}

/// Newest first.
pub async fn list(db: &mut Db, filter: &TokenFilter, before: Option<TokenId>) -> Result<Vec<Token>> {
    let query = select!(
        "WHERE (?2 IS NULL OR state = ?2) AND (?3 IS NULL OR id < ?3) ORDER BY id DESC",
        db.now(),
        filter.state,
        before
    );
    Ok(query.fetch_all(db.connection()).await?)
}

pub async fn note_use(db: &mut Db, id: TokenId) -> Result<()> {
    sqlx::query!("UPDATE tokens SET last_used_at = ? WHERE id = ?", db.now(), id).execute(db.connection()).await?;
    Ok(())
}

pub async fn revoke(db: &mut Db, id: TokenId) -> Result<()> {
    sqlx::query!("UPDATE tokens SET revoked_at = ? WHERE id = ?", db.now(), id).execute(db.connection()).await?;
    Ok(())
}

/// Says how many it revoked.
pub async fn revoke_all(db: &mut Db, user: UserId) -> Result<u64> {
    Ok(sqlx::query!("UPDATE tokens SET revoked_at = ? WHERE user_id = ? AND revoked_at IS NULL", db.now(), user)
        .execute(db.connection())
        .await?
        .rows_affected())
}
