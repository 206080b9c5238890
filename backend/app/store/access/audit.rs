use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use sqlx::types::Json;

use crate::domain::{Actor, AuditEntry, AuditFilter, ClusterId, Result};
use crate::store::Db;

/// Call it in the transaction that makes the change. `action` reads like `cluster.register`.
pub async fn record(
    db: &mut Db,
    actor: &Actor,
    action: &str,
    cluster: Option<ClusterId>,
    target: &str,
    detail: Value,
) -> Result<()> {
    sqlx::query!(
        "INSERT INTO audit (at, actor, address, action, cluster_id, target, detail, user_id, token_id)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        db.now(),
        actor.name,
        actor.address.map(|address| address.to_string()),
        action,
        cluster,
        target,
        Json(detail),
        actor.credential.user(),
        actor.credential.token()
    )
    .execute(db.connection())
    .await?;
    Ok(())
}

/// Newest first. An actor who is limited gets the entries about their clusters, and their own changes.
pub async fn list(
    db: &mut Db,
    actor: &Actor,
    filter: &AuditFilter,
    before: Option<i64>,
    rows: u32,
) -> Result<Vec<AuditEntry>> {
    let who = filter.actor.as_deref().map(in_any_case);
    Ok(sqlx::query_as!(
        AuditEntry,
        r#"SELECT sequence AS "sequence!", at, actor, address, action, cluster_id, target, detail,
                  title AS "title!: String",
                  (SELECT name FROM clusters WHERE id = entries.cluster_id) AS "cluster_name?: String"
           FROM (SELECT *, coalesce(detail ->> 'title', CASE substr(action, 1, instr(action, '.') - 1)
                   WHEN 'remediation' THEN (SELECT plan ->> 'title' FROM remediations WHERE id = audit.target)
                   WHEN 'finding' THEN (SELECT summary FROM findings WHERE id = audit.target)
                   WHEN 'batch' THEN (SELECT 'Batch of fixes for ' || rule FROM batches WHERE id = audit.target)
                   WHEN 'silence' THEN (SELECT 'Silence of ' || coalesce(rule, 'every rule') || ': ' || reason
                                        FROM silences WHERE id = audit.target)
                   END, target) AS title FROM audit) AS entries
           WHERE (?1 IS NULL OR cluster_id IN (SELECT value FROM json_each(?1))
                  OR cluster_id IS NULL AND (user_id = ?2 OR token_id = ?3)
                     AND action NOT GLOB 'refusal.*' AND action != 'audit.export')
             AND (?4 IS NULL OR actor GLOB ?4 OR actor GLOB 'token:* (' || ?4 || ')')
             AND (?5 IS NULL OR action GLOB ?5 OR action GLOB ?5 || '.*')
             AND (?6 IS NULL OR cluster_id = ?6)
             AND (?7 IS NULL OR target GLOB ?7 OR replace(title, '`', '') GLOB ?7)
             AND (?8 IS NULL OR at >= ?8)
             AND (?9 IS NULL OR at < ?9)
             AND sequence < ?10
           ORDER BY sequence DESC LIMIT ?11"#,
        actor.scope(),
        actor.credential.signed_in_user(),
        actor.credential.token(),
        who,
        filter.action.as_deref().map(in_any_case),
        filter.cluster_id,
        filter.target.as_ref().map(|text| format!("*{}*", in_any_case(&text.replace('`', "")))),
        filter.since,
        filter.until,
        before.unwrap_or(i64::MAX),
        rows
    )
    .fetch_all(db.connection())
    .await?)
}

/// A GLOB pattern for this text alone. LIKE would ignore the case of ASCII letters only.
fn in_any_case(text: &str) -> String {
    let pattern = |letter: char| match letter {
        _ if letter.is_alphabetic() => format!("[{letter}{}{}]", letter.to_lowercase(), letter.to_uppercase()),
        '*' | '?' | '[' => format!("[{letter}]"),
        _ => letter.to_string(),
    };
    text.chars().map(pattern).collect()
}

/// The names of the clusters and destinations that have these ids, as far as the actor may know them.
pub async fn names(db: &mut Db, actor: &Actor, ids: &BTreeSet<&str>) -> Result<BTreeMap<String, String>> {
    let query = sqlx::query!(
        r#"SELECT id AS "id!: String", name AS "name!: String" FROM clusters
           WHERE id IN (SELECT value FROM json_each(?1)) AND (?2 IS NULL OR id IN (SELECT value FROM json_each(?2)))
           UNION ALL SELECT id, name FROM destinations WHERE id IN (SELECT value FROM json_each(?1)) AND ?2 IS NULL"#,
        Json(ids),
        actor.scope()
    );
    Ok(query.map(|row| (row.id, row.name)).fetch_all(db.connection()).await?.into_iter().collect())
}
