//! Finds clusters by their labels, without reading the rest of their rows.

use std::collections::{BTreeMap, BTreeSet};

use sqlx::types::Json;
use unstick_rules::Selector;

use crate::domain::{Actor, ClusterId, LabelSources, Result};
use crate::store::Db;

/// The labels of every cluster. A removed one keeps its last, so that its history stays in its groups.
pub async fn of_all(db: &mut Db) -> Result<BTreeMap<ClusterId, BTreeMap<String, String>>> {
    let query = sqlx::query!(
        r#"SELECT own.id AS "id!: ClusterId", own.assigned_labels, own.labels,
                  management.assigned_labels AS "management_labels?: Json<BTreeMap<String, String>>"
           FROM clusters AS own LEFT JOIN clusters AS management ON management.id = own.management_id
           WHERE own.merged_into IS NULL"#
    );
    let query = query.map(|row| {
        let management = row.management_labels.unwrap_or_default().0;
        (row.id, LabelSources { assigned: row.assigned_labels.0, capi: row.labels.0, management }.merged())
    });
    Ok(query.fetch_all(db.connection()).await?.into_iter().collect())
}

/// The clusters that a selector matches, removed ones included.
pub async fn selected(db: &mut Db, selector: &Selector) -> Result<BTreeSet<ClusterId>> {
    Ok(of_all(db).await?.into_iter().filter(|(_, labels)| selector.matches(labels)).map(|(id, _)| id).collect())
}

/// Like [`Actor::scope`], narrowed to the clusters that a selector matches.
pub async fn scope(db: &mut Db, actor: &Actor, selector: Option<&Selector>) -> Result<Option<String>> {
    let Some(selector) = selector.filter(|selector| !selector.is_empty()) else { return Ok(actor.scope()) };
    let mut clusters = selected(db, selector).await?;
    clusters.retain(|cluster| actor.sees(*cluster));
    Ok(Some(serde_json::json!(clusters).to_string()))
}
