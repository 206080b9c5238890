//! Campaigns, and where each cluster stands in them.

use std::collections::HashMap;

use sqlx::types::Json;
use unstick_rules::UpgradeStatus;

use crate::domain::{Campaign, CampaignId, ClusterId, Error, Result, Standing, Time};
use crate::store::Db;

/// Campaigns, by a condition and its arguments.
macro_rules! select {
    ($rest:literal $(, $argument:expr)* $(,)?) => {
        sqlx::query!(
            "SELECT id, name, version, label_selector, created_by, created_at, ended_at FROM campaigns WHERE " + $rest
            $(, $argument)*
        )
        .map(|row| Campaign {
            id: row.id,
            name: row.name,
            version: row.version,
            label_selector: row.label_selector.map(|json| json.0),
            created_by: row.created_by,
            created_at: row.created_at,
            ended_at: row.ended_at,
        })
    };
}

pub async fn get(db: &mut Db, id: CampaignId) -> Result<Campaign> {
    select!("id = ?", id).fetch_optional(db.connection()).await?.ok_or(Error::NotFound("campaign"))
}

/// Those that have not ended.
pub async fn running(db: &mut Db) -> Result<Vec<Campaign>> {
    Ok(select!("ended_at IS NULL ORDER BY id").fetch_all(db.connection()).await?)
}

/// Newest first.
pub async fn older_than(db: &mut Db, before: Option<CampaignId>) -> Result<Vec<Campaign>> {
    Ok(select!("?1 IS NULL OR id < ?1 ORDER BY id DESC", before).fetch_all(db.connection()).await?)
}

pub async fn insert(db: &mut Db, campaign: &Campaign) -> Result<()> {
    sqlx::query!(
        "INSERT INTO campaigns (id, name, version, label_selector, created_by, created_at) VALUES (?, ?, ?, ?, ?, ?)",
        campaign.id,
        campaign.name,
        campaign.version,
        campaign.label_selector.as_ref().map(Json),
        campaign.created_by,
        campaign.created_at
    )
    .execute(db.connection())
    .await?;
    Ok(())
}

/// Also forgets every cluster's standing. Save those of its members afterwards.
pub async fn end(db: &mut Db, id: CampaignId, at: Time) -> Result<()> {
    sqlx::query!("UPDATE campaigns SET ended_at = ? WHERE id = ?", at, id).execute(db.connection()).await?;
    sqlx::query!("DELETE FROM campaign_clusters WHERE campaign_id = ?", id).execute(db.connection()).await?;
    Ok(())
}

pub async fn standings(db: &mut Db, campaign: CampaignId) -> Result<HashMap<ClusterId, Standing>> {
    let query = sqlx::query!(
        "SELECT cluster_id, stage, blockers, started_at, done_at FROM campaign_clusters WHERE campaign_id = ?",
        campaign
    );
    let query = query.map(|row| {
        let (started_at, done_at) = (row.started_at, row.done_at);
        (row.cluster_id, Standing { stage: row.stage.0, blockers: row.blockers.0, started_at, done_at })
    });
    Ok(query.fetch_all(db.connection()).await?.into_iter().collect())
}

/// The standing and the whole status of each of these clusters that has them.
pub async fn statuses(
    db: &mut Db,
    campaign: CampaignId,
    clusters: &[ClusterId],
) -> Result<HashMap<ClusterId, (Standing, UpgradeStatus)>> {
    let query = sqlx::query!(
        "SELECT cluster_id, stage, blockers, started_at, done_at, status FROM campaign_clusters
         WHERE campaign_id = ? AND cluster_id IN (SELECT value FROM json_each(?))",
        campaign,
        Json(clusters)
    );
    let query = query.map(|row| {
        let (started_at, done_at) = (row.started_at, row.done_at);
        (row.cluster_id, (Standing { stage: row.stage.0, blockers: row.blockers.0, started_at, done_at }, row.status.0))
    });
    Ok(query.fetch_all(db.connection()).await?.into_iter().collect())
}

pub async fn save_status(
    db: &mut Db,
    campaign: CampaignId,
    cluster: ClusterId,
    standing: &Standing,
    status: &UpgradeStatus,
) -> Result<()> {
    sqlx::query!(
        "INSERT INTO campaign_clusters (campaign_id, cluster_id, stage, blockers, started_at, done_at, status)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
         ON CONFLICT DO UPDATE SET stage = ?3, blockers = ?4, started_at = ?5, done_at = ?6, status = ?7",
        campaign,
        cluster,
        Json(standing.stage),
        Json(&standing.blockers),
        standing.started_at,
        standing.done_at,
        Json(status)
    )
    .execute(db.connection())
    .await?;
    Ok(())
}
