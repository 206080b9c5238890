//! Packs of users' rules, and which revision of each rule is in force.

use std::collections::BTreeMap;

use crate::domain::{Error, Result, RulePack, RulePackId};
use crate::store::Db;

/// By name.
pub async fn all(db: &mut Db) -> Result<Vec<RulePack>> {
    let query = sqlx::query_as!(
        RulePack,
        "SELECT id, name, text, enabled, updated_by, updated_at FROM rule_packs ORDER BY name"
    );
    Ok(query.fetch_all(db.connection()).await?)
}

pub async fn get(db: &mut Db, id: RulePackId) -> Result<RulePack> {
    sqlx::query_as!(RulePack, "SELECT id, name, text, enabled, updated_by, updated_at FROM rule_packs WHERE id = ?", id)
        .fetch_optional(db.connection())
        .await?
        .ok_or(Error::NotFound("rule pack"))
}

pub async fn save(db: &mut Db, pack: &RulePack) -> Result<()> {
    sqlx::query!(
        "INSERT INTO rule_packs (id, name, text, enabled, updated_by, updated_at) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
         ON CONFLICT (id) DO UPDATE SET name = ?2, text = ?3, enabled = ?4, updated_by = ?5, updated_at = ?6",
        pack.id,
        pack.name,
        pack.text,
        pack.enabled,
        pack.updated_by,
        pack.updated_at
    )
    .execute(db.connection())
    .await?;
    Ok(())
}

pub async fn remove(db: &mut Db, id: RulePackId) -> Result<()> {
    sqlx::query!("DELETE FROM rule_packs WHERE id = ?", id).execute(db.connection()).await?;
    Ok(())
}

/// Every user's rule that there has ever been, with its revision if it is in force.
pub async fn revisions(db: &mut Db) -> Result<BTreeMap<String, Option<String>>> {
    let rows = sqlx::query!(r#"SELECT id AS "id!", revision FROM user_rules"#).fetch_all(db.connection()).await?;
    Ok(rows.into_iter().map(|row| (row.id, row.revision)).collect())
}

/// Notes that a rule has changed now.
pub async fn set_revision(db: &mut Db, rule: &str, revision: Option<&str>) -> Result<()> {
    sqlx::query!("REPLACE INTO user_rules (id, revision, changed_at) VALUES (?, ?, ?)", rule, revision, db.now())
        .execute(db.connection())
        .await?;
    Ok(())
}

/// Whether a rule is built in, or is or was a user's.
pub async fn is_known_rule(db: &mut Db, rule: &str) -> Result<bool> {
    Ok(unstick_rules::RuleInfo::find(rule).is_some() || revisions(db).await?.contains_key(rule))
}
