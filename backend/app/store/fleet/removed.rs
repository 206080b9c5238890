//! Finds the row of a cluster that was removed, and brings it back.

use unstick_rules::ClusterRef;

use crate::domain::{ClusterId, Result, Source};
use crate::store::Db;

/// The last removed cluster that had this `kube-system` UID.
pub async fn with_identity(db: &mut Db, identity: &str) -> Result<Option<ClusterId>> {
    let query = sqlx::query_scalar!(
        r#"SELECT id AS "id!: ClusterId" FROM clusters
           WHERE removed_at IS NOT NULL AND merged_into IS NULL AND identity = ? ORDER BY removed_at DESC"#,
        identity
    );
    Ok(query.fetch_optional(db.connection()).await?)
}

/// The last removed cluster that stood for this Cluster of a management cluster.
pub async fn of_capi(db: &mut Db, management: ClusterId, cluster: &ClusterRef) -> Result<Option<ClusterId>> {
    let query = sqlx::query_scalar!(
        r#"SELECT id AS "id!: ClusterId" FROM clusters
           WHERE removed_at IS NOT NULL AND merged_into IS NULL
             AND management_id = ? AND capi_namespace = ? AND capi_name = ? ORDER BY removed_at DESC"#,
        management,
        cluster.namespace,
        cluster.name
    );
    Ok(query.fetch_optional(db.connection()).await?)
}

/// The last removed cluster that was registered at this address: for this namespace, or else under this name.
pub async fn at_server(db: &mut Db, server: &str, namespace: Option<&str>, name: &str) -> Result<Option<ClusterId>> {
    let query = sqlx::query_scalar!(
        r#"SELECT id AS "id!: ClusterId" FROM clusters
           WHERE removed_at IS NOT NULL AND merged_into IS NULL
             AND server = ?1 AND only_namespace IS ?2 AND (?2 IS NOT NULL OR name = ?3) ORDER BY removed_at DESC"#,
        server,
        namespace,
        name
    );
    Ok(query.fetch_optional(db.connection()).await?)
}

/// The last removed cluster that a person added in this way, under this name.
pub async fn named(db: &mut Db, name: &str, source: Source) -> Result<Option<ClusterId>> {
    let query = sqlx::query_scalar!(
        r#"SELECT id AS "id!: ClusterId" FROM clusters
           WHERE removed_at IS NOT NULL AND merged_into IS NULL AND name = ? AND source = ?
             AND coalesce(management_id, id) = id ORDER BY removed_at DESC"#,
        name,
        source
    );
    Ok(query.fetch_optional(db.connection()).await?)
}

/// Makes it a cluster that has just been added. It keeps its id, its history and its settings, but nothing that a
/// scan saw. A workload cluster with a schedule of its own is due at once, which starts that schedule again.
pub async fn restore(
    db: &mut Db,
    id: ClusterId,
    name: &str,
    source: Source,
    link: Option<(ClusterId, &ClusterRef)>,
) -> Result<()> {
    sqlx::query!(
        "UPDATE clusters SET name = ?1, source = ?2, management_id = ?3, capi_namespace = ?4, capi_name = ?5,
            removed_at = NULL, identity = NULL, server = NULL, only_namespace = NULL, skips_tls_verification = 0,
            is_management = 0, version = NULL, running_version = NULL, upgrade = NULL,
            headline = NULL, underway = '[]', switched_off = '[]',
            blind_spots = '[]', blind_since = NULL, last_scan_at = NULL, snapshot_at = NULL,
            next_scan_at = iif(schedule IS NULL OR ?2 != 'management' OR schedule = '\"off\"', NULL, ?6)
         WHERE id = ?7",
        name,
        source,
        link.map(|(management, _)| management),
        link.and_then(|(_, cluster)| cluster.namespace.as_ref()),
        link.map(|(_, cluster)| &cluster.name),
        db.now(),
        id
    )
    .execute(db.connection())
    .await?;
    sqlx::query!("DELETE FROM cluster_views WHERE cluster_id = ?", id).execute(db.connection()).await?;
    sqlx::query!("DELETE FROM campaign_clusters WHERE cluster_id = ?", id).execute(db.connection()).await?;
    Ok(())
}
