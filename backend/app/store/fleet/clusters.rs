use std::collections::BTreeMap;

use jiff::Timestamp;
use sqlx::types::Json;
use unstick_rules::{ClusterRef, Overview, TreeRow};

use crate::domain::{Cluster, ClusterId, Error, Health, LabelSources, Result, Schedule, Source, Time};
use crate::store::Db;

/// Clusters, by a condition and its arguments.
macro_rules! select {
    ($rest:literal $(, $argument:expr)* $(,)?) => {
        sqlx::query!(
            r#"SELECT id, name, source, identity, management_id, capi_namespace, capi_name, server,
                    skips_tls_verification, schedule, read_only, windows, rules, labels, is_management, version,
                    headline, critical, warning, info, silenced, blind_spots, blind_since, last_scan_at,
                    snapshot_at, next_scan_at, created_at, removed_at, merged_into,
                    only_namespace, underway, switched_off, running_version, upgrade, assigned_labels,
                    (SELECT assigned_labels FROM clusters AS management
                     WHERE management.id = clusters.management_id AND management.id != clusters.id)
                        AS "management_labels?: Json<BTreeMap<String, String>>",
                    (SELECT schedule FROM clusters AS management WHERE management.id = clusters.management_id)
                        AS "management_schedule?: Json<Schedule>",
                    source IN ('kubeconfig', 'serviceAccount') AND removed_at IS NULL AS "has_credentials!: bool",
                    CASE WHEN critical + warning + info > 0 THEN 'faulty'
                         WHEN blind_since IS NOT NULL THEN 'blind'
                         WHEN last_scan_at IS NULL THEN 'unscanned'
                         WHEN underway != '[]' THEN 'underway'
                         WHEN silenced > 0 THEN 'silenced'
                         ELSE 'healthy' END AS "health!: Health"
             FROM clusters WHERE "# + $rest
            $(, $argument)*
        )
        .map(|row| Cluster {
            id: row.id,
            name: row.name,
            source: row.source,
            identity: row.identity,
            management_id: row.management_id,
            namespace: row.capi_namespace,
            capi_name: row.capi_name,
            only_namespace: row.only_namespace,
            server: row.server,
            skips_tls_verification: row.skips_tls_verification,
            has_credentials: row.has_credentials,
            schedule: row.schedule.map(|json| json.0),
            management_schedule: row.management_schedule.map(|json| json.0),
            read_only: row.read_only,
            windows: row.windows.0,
            rules: row.rules.0,
            label_sources: LabelSources {
                assigned: row.assigned_labels.0,
                capi: row.labels.0,
                management: row.management_labels.unwrap_or_default().0,
            },
            is_management: row.is_management,
            version: row.version,
            running_version: row.running_version,
            upgrade: row.upgrade.map(|json| json.0),
            headline: row.headline,
            health: row.health,
            is_stale: false,
            critical: row.critical,
            warning: row.warning,
            info: row.info,
            silenced: row.silenced,
            underway: row.underway.0,
            switched_off: row.switched_off.0,
            blind_spots: row.blind_spots.0,
            blind_since: row.blind_since,
            last_scan_at: row.last_scan_at,
            snapshot_at: row.snapshot_at,
            next_scan_at: row.next_scan_at,
            created_at: row.created_at,
            removed_at: row.removed_at,
            merged_into: row.merged_into,
        })
    };
}

/// What the last scan saw, beyond the cluster's row.
#[derive(Default)]
pub struct View {
    pub overview: Overview,
    pub first_seen: BTreeMap<String, Timestamp>,
}

/// Also one that was removed.
pub async fn get(db: &mut Db, id: ClusterId) -> Result<Cluster> {
    select!("id = ?", id).fetch_optional(db.connection()).await?.ok_or(Error::NotFound("cluster"))
}

/// All that are not removed, by name.
pub async fn all(db: &mut Db) -> Result<Vec<Cluster>> {
    Ok(select!("removed_at IS NULL ORDER BY name, id").fetch_all(db.connection()).await?)
}

/// Those that were removed, by name. One that proved to be another cluster is not among them.
pub async fn removed(db: &mut Db) -> Result<Vec<Cluster>> {
    Ok(select!("removed_at IS NOT NULL AND merged_into IS NULL ORDER BY name, id").fetch_all(db.connection()).await?)
}

pub async fn of_management(db: &mut Db, management: ClusterId) -> Result<Vec<Cluster>> {
    Ok(select!("removed_at IS NULL AND management_id = ?", management).fetch_all(db.connection()).await?)
}

pub async fn of_capi(db: &mut Db, management: ClusterId, cluster: &ClusterRef) -> Result<Option<Cluster>> {
    Ok(select!(
        "removed_at IS NULL AND management_id = ? AND capi_namespace = ? AND capi_name = ?",
        management,
        cluster.namespace,
        cluster.name
    )
    .fetch_optional(db.connection())
    .await?)
}

pub async fn with_identity(db: &mut Db, identity: &str) -> Result<Option<Cluster>> {
    Ok(select!("removed_at IS NULL AND identity = ?", identity).fetch_optional(db.connection()).await?)
}

/// The oldest cluster with this `kube-system` UID, whether it is reached or was uploaded.
pub async fn with_uid(db: &mut Db, uid: &str) -> Result<Option<Cluster>> {
    Ok(select!("removed_at IS NULL AND instr(identity || ' ', ? || ' ') = 1 ORDER BY id", uid)
        .fetch_optional(db.connection())
        .await?)
}

/// The oldest cluster to which a person gave this name.
pub async fn registered_as(db: &mut Db, name: &str) -> Result<Option<Cluster>> {
    Ok(select!("removed_at IS NULL AND name = ? AND (management_id IS NULL OR source IN ('kubeconfig', 'serviceAccount')) ORDER BY id", name).fetch_optional(db.connection()).await?)
}

pub async fn due(db: &mut Db, now: Time) -> Result<Vec<Cluster>> {
    Ok(select!("next_scan_at <= ? AND +removed_at IS NULL", now).fetch_all(db.connection()).await?)
}

pub async fn insert(
    db: &mut Db,
    name: &str,
    source: Source,
    link: Option<(ClusterId, &ClusterRef)>,
) -> Result<Cluster> {
    let id = ClusterId::generate();
    sqlx::query!(
        "INSERT INTO clusters (id, name, source, management_id, capi_namespace, capi_name, created_at)
         VALUES (?, ?, ?, ?, ?, ?, ?)",
        id,
        name,
        source,
        link.map(|(management, _)| management),
        link.and_then(|(_, cluster)| cluster.namespace.as_ref()),
        link.map(|(_, cluster)| &cluster.name),
        db.now()
    )
    .execute(db.connection())
    .await?;
    get(db, id).await
}

pub async fn mark_management(db: &mut Db, id: ClusterId) -> Result<()> {
    sqlx::query!("UPDATE clusters SET is_management = 1 WHERE id = ?", id).execute(db.connection()).await?;
    Ok(())
}

/// Stores who the cluster is and how it is set up, but nothing that a scan saw.
pub async fn save(db: &mut Db, cluster: &Cluster) -> Result<()> {
    sqlx::query!(
        "UPDATE clusters SET name = ?, source = ?, identity = ?, management_id = ?, capi_namespace = ?, capi_name = ?,
            server = ?, skips_tls_verification = ?, is_management = ?, schedule = ?, read_only = ?, windows = ?,
            rules = ?, next_scan_at = ?, removed_at = ?, merged_into = ?, only_namespace = ?, assigned_labels = ?
         WHERE id = ?",
        cluster.name,
        cluster.source,
        cluster.identity,
        cluster.management_id,
        cluster.namespace,
        cluster.capi_name,
        cluster.server,
        cluster.skips_tls_verification,
        cluster.is_management,
        cluster.schedule.as_ref().map(Json),
        cluster.read_only,
        Json(&cluster.windows),
        Json(&cluster.rules),
        cluster.next_scan_at,
        cluster.removed_at,
        cluster.merged_into,
        cluster.only_namespace,
        Json(&cluster.label_sources.assigned),
        cluster.id
    )
    .execute(db.connection())
    .await?;
    Ok(())
}

pub async fn save_scan(db: &mut Db, cluster: &Cluster, view: &View) -> Result<()> {
    sqlx::query!(
        "UPDATE clusters SET labels = ?, is_management = ?, version = ?, headline = ?, underway = ?, switched_off = ?,
            blind_spots = ?, blind_since = ?, last_scan_at = ?, snapshot_at = ?, skips_tls_verification = ?,
            running_version = ?, upgrade = ?
         WHERE id = ?",
        Json(&cluster.label_sources.capi),
        cluster.is_management,
        cluster.version,
        cluster.headline,
        Json(&cluster.underway),
        Json(&cluster.switched_off),
        Json(&cluster.blind_spots),
        cluster.blind_since,
        cluster.last_scan_at,
        cluster.snapshot_at,
        cluster.skips_tls_verification,
        cluster.running_version,
        cluster.upgrade.as_ref().map(Json),
        cluster.id
    )
    .execute(db.connection())
    .await?;
    sqlx::query!(
        "INSERT INTO cluster_views (cluster_id, overview, first_seen) VALUES (?1, ?2, ?3)
         ON CONFLICT DO UPDATE SET overview = ?2, first_seen = ?3 WHERE overview != ?2 OR first_seen != ?3",
        cluster.id,
        Json(&view.overview),
        Json(&view.first_seen)
    )
    .execute(db.connection())
    .await?;
    recount(db, cluster.id).await
}

/// Call it after `save_scan`.
pub async fn save_tree(db: &mut Db, id: ClusterId, tree: &[TreeRow]) -> Result<()> {
    let query = sqlx::query!("UPDATE cluster_views SET tree = ?2 WHERE cluster_id = ?1 AND tree != ?2", id, Json(tree));
    query.execute(db.connection()).await?;
    Ok(())
}

pub async fn tree(db: &mut Db, id: ClusterId) -> Result<Vec<TreeRow>> {
    let query = sqlx::query_scalar!("SELECT tree FROM cluster_views WHERE cluster_id = ?", id);
    Ok(query.fetch_optional(db.connection()).await?.map(|Json(tree)| tree).unwrap_or_default())
}

/// Makes a cluster unscanned again.
pub async fn forget_scan(db: &mut Db, id: ClusterId) -> Result<()> {
    sqlx::query!("UPDATE clusters SET last_scan_at = NULL, headline = NULL WHERE id = ?", id)
        .execute(db.connection())
        .await?;
    Ok(())
}

/// Brings a cluster's counts and headline in line with its findings. Call it after changing them.
pub async fn recount(db: &mut Db, id: ClusterId) -> Result<()> {
    sqlx::query!("UPDATE clusters SET (critical, warning, info, silenced) = (
            SELECT count(*) FILTER (WHERE state = 'open' AND urgency = 0), count(*) FILTER (WHERE state = 'open' AND urgency = 1),
                   count(*) FILTER (WHERE state = 'open' AND urgency = 2), count(*) FILTER (WHERE state = 'silenced')
            FROM findings INDEXED BY findings_cluster
            WHERE cluster_id = ?1 AND state IN ('open', 'silenced') AND archived = 0),
            headline = coalesce((
                SELECT iif(state = 'open', summary, 'Every finding of this cluster is silenced.')
                FROM findings INDEXED BY findings_cluster
                WHERE cluster_id = ?1 AND state IN ('open', 'silenced') AND archived = 0
                ORDER BY state, position LIMIT 1), headline)
         WHERE id = ?1", id)
    .execute(db.connection())
    .await?;
    Ok(())
}

pub async fn view(db: &mut Db, id: ClusterId) -> Result<View> {
    let query = sqlx::query!("SELECT overview, first_seen FROM cluster_views WHERE cluster_id = ?", id);
    let row = query.fetch_optional(db.connection()).await?;
    Ok(row.map(|row| View { overview: row.overview.0, first_seen: row.first_seen.0 }).unwrap_or_default())
}

pub async fn first_seen(db: &mut Db, id: ClusterId) -> Result<BTreeMap<String, Timestamp>> {
    Ok(sqlx::query_scalar!("SELECT first_seen FROM cluster_views WHERE cluster_id = ?", id)
        .fetch_optional(db.connection())
        .await?
        .map(|Json(marks)| marks)
        .unwrap_or_default())
}

pub async fn kubeconfig(db: &mut Db, id: ClusterId) -> Result<Option<Vec<u8>>> {
    Ok(sqlx::query_scalar!("SELECT kubeconfig FROM clusters WHERE id = ?", id).fetch_one(db.connection()).await?)
}

pub async fn set_kubeconfig(db: &mut Db, id: ClusterId, sealed: Option<Vec<u8>>) -> Result<()> {
    sqlx::query!("UPDATE clusters SET kubeconfig = ? WHERE id = ?", sealed, id).execute(db.connection()).await?;
    Ok(())
}

pub async fn is_being_fixed(db: &mut Db, id: ClusterId) -> Result<bool> {
    Ok(sqlx::query_scalar!(r#"SELECT EXISTS (SELECT 1 FROM remediations WHERE cluster_id = ? AND state IN ('applying', 'verifying')) AS "exists!: bool""#, id).fetch_one(db.connection()).await?)
}

/// Moves findings with their remediations, silences, and removed workload clusters. A finding that both have stays behind.
pub async fn move_history(db: &mut Db, from: ClusterId, to: ClusterId) -> Result<()> {
    sqlx::query!("UPDATE OR IGNORE findings SET cluster_id = ?2 WHERE cluster_id = ?1", from, to)
        .execute(db.connection())
        .await?;
    sqlx::query!(
        "UPDATE remediations SET cluster_id = ?2
         WHERE cluster_id = ?1 AND finding_id IN (SELECT id FROM findings WHERE cluster_id = ?2)",
        from,
        to
    )
    .execute(db.connection())
    .await?;
    sqlx::query!("UPDATE silences SET cluster_id = ?2 WHERE cluster_id = ?1", from, to)
        .execute(db.connection())
        .await?;
    sqlx::query!(
        "UPDATE clusters SET management_id = ?2 WHERE management_id = ?1 AND removed_at IS NOT NULL",
        from,
        to
    )
    .execute(db.connection())
    .await?;
    Ok(())
}

/// Makes the limits of users and tokens, and the routes of destinations, name one cluster in place of another.
pub async fn move_references(db: &mut Db, from: ClusterId, to: ClusterId) -> Result<()> {
    sqlx::query!("UPDATE users SET clusters = replace(clusters, ?1, ?2) WHERE instr(clusters, ?1)", from, to)
        .execute(db.connection())
        .await?;
    sqlx::query!("UPDATE tokens SET clusters = replace(clusters, ?1, ?2) WHERE instr(clusters, ?1)", from, to)
        .execute(db.connection())
        .await?;
    sqlx::query!("UPDATE destinations SET routes = replace(routes, ?1, ?2) WHERE instr(routes, ?1)", from, to)
        .execute(db.connection())
        .await?;
    Ok(())
}
