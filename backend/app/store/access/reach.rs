//! What limits are made of.

use std::collections::BTreeSet;

use sqlx::types::Json;
use unstick_rules::Selector;

use crate::domain::{ClusterId, Limit, Result};
use crate::store::Db;

/// The clusters that exist of those named, and all that they manage.
pub async fn covered(db: &mut Db, named: &BTreeSet<ClusterId>) -> Result<BTreeSet<ClusterId>> {
    let covered: Vec<ClusterId> = sqlx::query_scalar!(
        r#"WITH RECURSIVE covered (id) AS (
             SELECT id FROM clusters WHERE id IN (SELECT value FROM json_each(?))
             UNION SELECT clusters.id FROM clusters JOIN covered ON clusters.management_id = covered.id
         ) SELECT id AS "id!: ClusterId" FROM covered"#,
        Json(named)
    )
    .fetch_all(db.connection())
    .await?;
    Ok(covered.into_iter().collect())
}

/// Each management cluster with each cluster that it manages.
pub async fn management_links(db: &mut Db) -> Result<Vec<(ClusterId, ClusterId)>> {
    let query = sqlx::query!(
        r#"SELECT management_id AS "management!: ClusterId", id AS "workload!: ClusterId" FROM clusters
           WHERE management_id IS NOT NULL AND removed_at IS NULL"#
    );
    Ok(query.map(|row| (row.management, row.workload)).fetch_all(db.connection()).await?)
}

/// From the columns `clusters` and `label_selectors`.
pub(super) fn stored_limit(
    clusters: Option<Json<BTreeSet<ClusterId>>>,
    selectors: Json<Vec<Selector>>,
) -> Option<Limit> {
    clusters.map(|clusters| Limit { clusters: clusters.0, selectors: selectors.0 })
}
