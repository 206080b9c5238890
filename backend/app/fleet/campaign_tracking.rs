//! What a scan adds for campaigns: it judges each cluster against their targets, and stores what has changed.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Context as _;
use serde_json::json;
use unstick_rules::{Context, Diagnosis, Snapshot, Stage, Target, UpgradeStatus};

use crate::domain::{Campaign, ClusterId, EventKind, NewEvent, Result, Standing, Time};
use crate::store::fleet::{campaigns, clusters};
use crate::store::{Db, events};

/// One cluster's status for each target version.
pub type Statuses = BTreeMap<String, UpgradeStatus>;

/// The versions of the campaigns that run. Campaigns with the same version share one verdict.
#[derive(Clone)]
pub struct Targets(Arc<BTreeMap<String, Target>>);

impl Targets {
    pub async fn load(db: &mut Db) -> Result<Self> {
        let mut targets = BTreeMap::new();
        for Campaign { id, version, .. } in campaigns::running(db).await? {
            let target = Target::new(Some(&version), None).with_context(|| format!("cannot follow campaign {id}"))?;
            targets.insert(version, target);
        }
        Ok(Self(Arc::new(targets)))
    }

    pub fn judge(&self, snapshot: &Snapshot, context: &Context, diagnosis: &Diagnosis) -> Statuses {
        let judge = |target| UpgradeStatus::of(snapshot, context, diagnosis, target);
        self.0.iter().map(|(version, target)| (version.clone(), judge(target))).collect()
    }
}

/// Call it in the transaction that records the scan, once the cluster's labels are stored.
pub async fn record(db: &mut Db, cluster: ClusterId, statuses: &Statuses, at: Time) -> Result<()> {
    if statuses.is_empty() {
        return Ok(());
    }
    for campaign in campaigns::running(db).await? {
        let Some(seen) = statuses.get(&campaign.version).cloned() else { continue };
        let earlier = campaigns::statuses(db, campaign.id, &[cluster]).await?.remove(&cluster);
        let status = match &earlier {
            Some((_, earlier)) => seen.after(earlier),
            None => seen,
        };
        if earlier.as_ref().is_some_and(|(_, earlier)| *earlier == status) {
            continue;
        }
        let standing = Standing::after(earlier.as_ref(), &status, at);
        campaigns::save_status(db, campaign.id, cluster, &standing, &status).await?;
        let previous = earlier.map(|(standing, _)| standing.stage);
        if previous != Some(status.stage) {
            announce(db, &campaign, cluster, previous, &status).await?;
        }
    }
    Ok(())
}

async fn announce(
    db: &mut Db,
    campaign: &Campaign,
    cluster_id: ClusterId,
    previous: Option<Stage>,
    status: &UpgradeStatus,
) -> Result<()> {
    let cluster = clusters::get(db, cluster_id).await?;
    if !campaign.covers(&cluster) {
        return Ok(());
    }
    let data = json!({
        "campaignId": campaign.id, "campaign": campaign.name, "version": campaign.version,
        "cluster": cluster.reference(), "stage": status.stage, "previousStage": previous,
        "nextHop": status.hops.first(), "summary": status.summary(),
    });
    let kind = EventKind::CampaignStageChanged;
    events::record(db, NewEvent { kind, cluster_id, finding_id: None, remediation_id: None, actor: None, data }).await
}
