use sqlx::QueryBuilder;
use unstick_rules::BlindSpot;

use super::blind_spots;
use crate::domain::{ClusterId, Error, Result, Scan, ScanFilter, ScanId, ScanState, Time};
use crate::store::Db;

pub async fn get(db: &mut Db, id: ScanId) -> Result<Scan> {
    let query = sqlx::query_as!(
        Row,
        "SELECT id, cluster_id, state, requested_by, queued_at, started_at, finished_at, clusters, findings,
                blind_spot_count, error
         FROM scans WHERE id = ?",
        id
    );
    let row = query.fetch_optional(db.connection()).await?.ok_or(Error::NotFound("scan"))?;
    Ok(Scan { blind_spots: blind_spots::of_scan(db, id, u32::MAX).await?.0, ..row.into() })
}

/// Newest first, and without their blind spots.
pub async fn list(
    db: &mut Db,
    scope: Option<String>,
    filter: &ScanFilter,
    before: Option<ScanId>,
    rows: u32,
) -> Result<Vec<Scan>> {
    let mut query = QueryBuilder::new("SELECT * FROM scans WHERE TRUE");
    if let Some(scope) = scope {
        query.push(" AND cluster_id IN (SELECT value FROM json_each(").push_bind(scope).push("))");
    }
    if let Some(cluster) = filter.cluster_id {
        query.push(" AND cluster_id IN (").push_bind(cluster);
        query.push(", (SELECT management_id FROM clusters WHERE id = ").push_bind(cluster).push("))");
    }
    if let Some(state) = filter.state {
        query.push(" AND state = ").push_bind(state);
    }
    if let Some(before) = before {
        query.push(" AND id < ").push_bind(before);
    }
    query.push(" ORDER BY id DESC LIMIT ").push_bind(rows);
    Ok(query.build_query_as::<Row>().fetch_all(db.connection()).await?.into_iter().map(Scan::from).collect())
}

async fn queued(db: &mut Db, cluster: ClusterId) -> Result<Option<ScanId>> {
    Ok(sqlx::query_scalar!(
        "SELECT id FROM scans WHERE finished_at IS NULL AND state = 'queued' AND cluster_id = ?",
        cluster
    )
    .fetch_optional(db.connection())
    .await?)
}

/// A scan that can start.
pub struct ReadyScan {
    pub id: ScanId,
    pub cluster: ClusterId,
    /// Whether a person waits for it.
    pub is_requested: bool,
}

/// One queued scan for each cluster on which none is running.
pub async fn ready(db: &mut Db) -> Result<Vec<ReadyScan>> {
    let query = sqlx::query_as!(
        ReadyScan,
        r#"SELECT min(id) AS "id!: ScanId", cluster_id AS "cluster!: ClusterId",
                  count(requested_by) > 0 AS "is_requested!: bool"
           FROM scans INDEXED BY scans_active
           WHERE finished_at IS NULL GROUP BY cluster_id HAVING NOT max(state = 'running')"#
    );
    Ok(query.fetch_all(db.connection()).await?)
}

pub async fn insert(db: &mut Db, cluster: ClusterId, requested_by: Option<&str>) -> Result<ScanId> {
    let id = ScanId::generate();
    sqlx::query!(
        "INSERT INTO scans (id, cluster_id, state, requested_by, queued_at) VALUES (?, ?, 'queued', ?, ?)",
        id,
        cluster,
        requested_by,
        db.now()
    )
    .execute(db.connection())
    .await?;
    Ok(id)
}

pub async fn start(db: &mut Db, id: ScanId) -> Result<()> {
    sqlx::query!("UPDATE scans SET state = 'running', started_at = ? WHERE id = ?", db.now(), id)
        .execute(db.connection())
        .await?;
    Ok(())
}

pub async fn finish(
    db: &mut Db,
    id: ScanId,
    clusters: usize,
    findings: usize,
    blind_spots: &[BlindSpot],
) -> Result<()> {
    sqlx::query!(
        "UPDATE scans SET state = 'done', finished_at = ?, clusters = ?, findings = ? WHERE id = ?",
        db.now(),
        u32::try_from(clusters).unwrap_or(u32::MAX),
        u32::try_from(findings).unwrap_or(u32::MAX),
        id
    )
    .execute(db.connection())
    .await?;
    blind_spots::record(db, id, blind_spots).await
}

pub async fn fail(db: &mut Db, id: ScanId, error: &str) -> Result<()> {
    sqlx::query!("UPDATE scans SET state = 'failed', finished_at = ?, error = ? WHERE id = ?", db.now(), error, id)
        .execute(db.connection())
        .await?;
    Ok(())
}

/// A scan only reads, so one that a stop cut short can simply run again.
pub async fn requeue_running(db: &mut Db) -> Result<()> {
    sqlx::query!(
        "UPDATE scans SET state = 'queued', started_at = NULL WHERE finished_at IS NULL AND state = 'running'"
    )
    .execute(db.connection())
    .await?;
    Ok(())
}

/// Each cluster keeps its last scan, however old.
pub async fn prune(db: &mut Db, before: Time) -> Result<()> {
    sqlx::query!(
        "DELETE FROM scans WHERE finished_at < ? AND id NOT IN (SELECT max(id) FROM scans GROUP BY cluster_id)",
        before
    )
    .execute(db.connection())
    .await?;
    blind_spots::prune(db).await
}

/// A scan that has not started yet will see all that a new one would, so requests share it.
pub async fn enqueue(db: &mut Db, cluster: ClusterId, requested_by: Option<&str>) -> Result<ScanId> {
    let Some(id) = queued(db, cluster).await? else { return insert(db, cluster, requested_by).await };
    let query =
        sqlx::query!("UPDATE scans SET requested_by = ? WHERE id = ? AND requested_by IS NULL", requested_by, id);
    query.execute(db.connection()).await?;
    Ok(id)
}

/// A scan's own columns. Its blind spots are read apart.
#[derive(sqlx::FromRow)]
struct Row {
    id: ScanId,
    cluster_id: ClusterId,
    state: ScanState,
    requested_by: Option<String>,
    queued_at: Time,
    started_at: Option<Time>,
    finished_at: Option<Time>,
    clusters: u32,
    findings: u32,
    blind_spot_count: u32,
    error: Option<String>,
}

impl From<Row> for Scan {
    fn from(row: Row) -> Self {
        let Row {
            id,
            cluster_id,
            state,
            requested_by,
            queued_at,
            started_at,
            finished_at,
            clusters,
            findings,
            blind_spot_count,
            error,
        } = row;
        Self {
            id,
            cluster_id,
            state,
            requested_by,
            queued_at,
            started_at,
            finished_at,
            clusters,
            findings,
            blind_spot_count,
            error,
            blind_spots: Vec::new(),
        }
    }
}
