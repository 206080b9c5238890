//! Reads clusters' names, without the rest of their rows.

use crate::domain::{ClusterId, ClusterName, Result};
use crate::store::Db;

/// Removed clusters included.
pub async fn all(db: &mut Db) -> Result<Vec<ClusterName>> {
    let query = sqlx::query!(
        r#"SELECT own.id AS "id!: ClusterId", own.name, own.capi_namespace, own.is_management, own.removed_at,
                  management.id AS "management_id?: ClusterId", management.name AS "management_name?: String"
           FROM clusters AS own
           LEFT JOIN clusters AS management ON management.id = own.management_id AND management.id != own.id"#
    );
    let query = query.map(|row| ClusterName {
        id: row.id,
        name: row.name,
        namespace: row.capi_namespace,
        management: row.management_id.zip(row.management_name),
        is_management: row.is_management,
        is_removed: row.removed_at.is_some(),
    });
    Ok(query.fetch_all(db.connection()).await?)
}
