//! Starting a campaign, scanning its clusters, and ending it.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use unstick_rules::{Selector, Target};
use utoipa::ToSchema;

use super::board::{self, Board};
use crate::domain::input::line;
use crate::domain::{Actor, Campaign, CampaignId, Error, Result, Role, ScanId, Source};
use crate::fleet::Fleet;
use crate::fleet::clusters::visible;
use crate::store::Db;
use crate::store::access::audit;
use crate::store::fleet::{campaigns, clusters, scans};

const LONGEST_NAME: usize = 200;
/// Each adds to the work of every scan.
const MOST_RUNNING: usize = 50;
/// How long the reply to a new campaign waits for its first verdicts. Those of slower scans follow by themselves.
const FIRST_VERDICTS_WAIT: Duration = Duration::from_secs(15);

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewCampaign {
    pub name: String,
    /// The Kubernetes version to reach. `v1.31` stands for any of its patches.
    #[schema(example = "v1.31.4")]
    pub version: String,
    /// The clusters that it covers, now and later. Without it, the whole fleet.
    pub label_selector: Option<Selector>,
}

/// Starts following an upgrade, and scans its clusters whatever their schedules.
pub async fn create(fleet: &Fleet, actor: &Actor, new: NewCampaign) -> Result<Board> {
    actor.require_fleet_wide(Role::Operator)?;
    let name = line("name", &new.name, LONGEST_NAME)?;
    let target = Target::new(Some(&line("version", &new.version, LONGEST_NAME)?), None)
        .map_err(|error| Error::invalid("version", error))?;
    let campaign = Campaign {
        id: CampaignId::generate(),
        name,
        version: target.version().unwrap_or_default().to_owned(),
        label_selector: new.label_selector.filter(|selector| !selector.is_empty()),
        created_by: actor.name.clone(),
        created_at: fleet.clock.now(),
        ended_at: None,
    };

    let mut db = fleet.store.write().await?;
    if campaigns::running(&mut db).await?.len() >= MOST_RUNNING {
        return Err(Error::Conflict(format!(
            "{MOST_RUNNING} campaigns are running, which is the limit; end one first"
        )));
    }
    campaigns::insert(&mut db, &campaign).await?;
    let detail = json!({ "id": campaign.id, "version": campaign.version, "labelSelector": campaign.label_selector });
    audit::record(&mut db, actor, "campaign.create", None, &campaign.name, detail).await?;
    let queued = enqueue_scans(&mut db, actor, &campaign).await?;
    db.commit().await?;

    tokio::time::timeout(FIRST_VERDICTS_WAIT, wait_for(fleet, queued)).await.unwrap_or(Ok(()))?;
    board::get(fleet, actor, campaign.id).await
}

/// Queues the scans that renew its verdicts.
pub async fn scan(fleet: &Fleet, actor: &Actor, id: CampaignId) -> Result<Vec<ScanId>> {
    actor.require_fleet_wide(Role::Operator)?;
    let mut db = fleet.store.write().await?;
    let campaign = campaigns::get(&mut db, id).await?;
    board::require_running(&campaign)?;
    let queued = enqueue_scans(&mut db, actor, &campaign).await?;
    audit::record(&mut db, actor, "campaign.scan", None, &campaign.name, json!({ "id": id })).await?;
    db.commit().await?;
    Ok(queued)
}

/// Stops following it. Its board stays as it is now.
pub async fn end(fleet: &Fleet, actor: &Actor, id: CampaignId) -> Result<()> {
    actor.require_fleet_wide(Role::Operator)?;
    let present = visible(fleet, actor).await?;
    let mut db = fleet.store.write().await?;
    let campaign = campaigns::get(&mut db, id).await?;
    board::require_running(&campaign)?;
    let board = Board::read(&mut db, actor, campaign, &present).await?;
    let statuses = board.read_statuses(&mut db, board.members.iter().collect()).await?;
    campaigns::end(&mut db, id, fleet.clock.now()).await?;
    for one in statuses {
        campaigns::save_status(&mut db, id, one.member.cluster_id, &one.member.standing, &one.status).await?;
    }
    audit::record(&mut db, actor, "campaign.end", None, &board.campaign.name, json!({ "id": id })).await?;
    db.commit().await
}

/// One scan for each cluster through which a member is read.
async fn enqueue_scans(db: &mut Db, actor: &Actor, campaign: &Campaign) -> Result<Vec<ScanId>> {
    let mut all = clusters::all(db).await?;
    // One that has never been scanned may yet prove to be a member, or to manage some.
    all.retain(|cluster| {
        cluster.source != Source::Snapshot && (campaign.covers(cluster) || cluster.last_scan_at.is_none())
    });
    let entries: BTreeSet<_> = all.iter().map(|cluster| cluster.management_id.unwrap_or(cluster.id)).collect();
    let mut queued = Vec::new();
    for entry in entries {
        queued.push(scans::enqueue(db, entry, Some(&actor.name)).await?);
    }
    Ok(queued)
}

async fn wait_for(fleet: &Fleet, queued: Vec<ScanId>) -> Result<()> {
    let mut commits = fleet.store.commits();
    for scan in queued {
        while scans::get(&mut fleet.store.read().await?, scan).await?.finished_at.is_none() {
            commits.changed().await.map_err(anyhow::Error::from)?;
        }
    }
    Ok(())
}
