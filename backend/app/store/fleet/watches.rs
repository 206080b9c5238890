//! Which clusters are watched, and which are due for another look.

use unstick_rules::ClusterRef;

use crate::domain::{ClusterId, Result, Time};
use crate::store::Db;

/// A cluster to watch. If any of this changes, its watch starts anew.
#[derive(Clone, PartialEq, Eq)]
pub struct Watched {
    pub id: ClusterId,
    pub only_namespace: Option<String>,
    pub sealed_kubeconfig: Option<Vec<u8>>,
}

/// The management clusters that have a schedule, and the clusters whose first scan may show them to be one. Among
/// those, one that did not answer when it was registered is left to its scan.
pub async fn watched(db: &mut Db) -> Result<Vec<Watched>> {
    let query = sqlx::query_as!(
        Watched,
        r#"SELECT id AS "id!: ClusterId", only_namespace, kubeconfig AS sealed_kubeconfig FROM clusters
           WHERE next_scan_at IS NOT NULL AND +removed_at IS NULL AND source IN ('kubeconfig', 'serviceAccount')
             AND (is_management OR last_scan_at IS NULL
                  AND (identity IS NOT NULL OR only_namespace IS NOT NULL OR source = 'serviceAccount'))"#
    );
    Ok(query.fetch_all(db.connection()).await?)
}

/// The clusters that a schedule covers, and in which a grace period has ended since their last scan.
pub async fn past_grace(db: &mut Db, now: Time) -> Result<Vec<ClusterId>> {
    let query = sqlx::query_scalar!(
        r#"SELECT own.id AS "id!: ClusterId" FROM clusters AS own
           WHERE own.underway != '[]' AND own.removed_at IS NULL
             AND (own.next_scan_at IS NOT NULL OR own.schedule IS NULL AND EXISTS (
                 SELECT 1 FROM clusters WHERE id = own.management_id AND next_scan_at IS NOT NULL))
             AND EXISTS (
                 SELECT 1 FROM json_each(own.underway)
                 WHERE unixepoch(value ->> 'findingAt', 'subsec') * 1000 BETWEEN own.last_scan_at AND ?)"#,
        now
    );
    Ok(query.fetch_all(db.connection()).await?)
}

/// The Clusters of a namespace that had this class at their last scan.
pub async fn of_class(db: &mut Db, management: ClusterId, namespace: &str, class: &str) -> Result<Vec<ClusterRef>> {
    let query = sqlx::query_scalar!(
        r#"SELECT capi_name AS "capi_name!" FROM clusters JOIN cluster_views ON cluster_id = id
           WHERE removed_at IS NULL AND management_id = ? AND capi_namespace = ? AND overview ->> 'class' = ?"#,
        management,
        namespace,
        class
    );
    let names = query.fetch_all(db.connection()).await?;
    Ok(names.into_iter().map(|name| ClusterRef { namespace: Some(namespace.to_owned()), name }).collect())
}
