//! One batch of fixes for what blocks a campaign.

use serde::Deserialize;
use utoipa::ToSchema;

use super::batches::{self, NewBatch};
use super::{BulkProposal, MOST_AT_ONCE, ProposalResult, Remediator, propose_many, settings};
use crate::domain::{Actor, BatchId, CampaignId, ClusterId, Error, FindingId, Remediation, Result, Role};
use crate::fleet::campaigns;
use crate::store::fleet::findings;

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BlockerFix {
    /// The `rule` of one of the campaign's `blockers`.
    pub rule: String,
    /// Clusters in each wave after the first, 5 by default.
    #[schema(minimum = 1, maximum = 1000)]
    pub wave_size: Option<u32>,
}

/// What came of it.
pub struct BlockerProposals {
    /// `None` where fewer than two fixes could be proposed.
    pub batch_id: Option<BatchId>,
    /// One for each cluster.
    pub results: Vec<(ClusterId, ProposalResult)>,
}

/// Proposes a rule's fix on each cluster that it blocks, and gathers the proposals for one approval.
pub async fn propose_for_blocker(
    remediator: &Remediator,
    actor: &Actor,
    campaign: CampaignId,
    BlockerFix { rule, wave_size }: BlockerFix,
) -> Result<BlockerProposals> {
    actor.require(Role::Operator)?;
    // Checked before anything is proposed.
    wave_size.map(|size| settings::within("waveSize", size, 1..=1000)).transpose()?;
    let board = campaigns::get(&remediator.fleet, actor, campaign).await?;
    board.require_running()?;
    let fixable = board.causes().into_iter().find(|cause| cause.rule == rule).map(|cause| cause.fixable);
    let (clusters, finding_ids): (Vec<_>, Vec<_>) =
        first_findings(remediator, fixable.unwrap_or_default(), &rule).await?.into_iter().unzip();
    if finding_ids.is_empty() {
        return Err(Error::Conflict(format!("no cluster of the campaign is blocked by a `{rule}` that has a fix")));
    }
    let results = propose_many(remediator, actor, BulkProposal { finding_ids }).await?;
    let proposed = || results.iter().filter_map(|result| result.remediation.as_ref());
    // Asked again, this finds the same proposals, which are in a batch already.
    let remediation_ids: Vec<_> = proposed().filter(|fix| fix.batch_id().is_none()).map(|fix| fix.id).collect();
    let batch_id = match remediation_ids.len() {
        0 => proposed().find_map(Remediation::batch_id),
        1 => None,
        _ => Some(batches::create(remediator, actor, NewBatch { remediation_ids, wave_size }).await?.head.id),
    };
    Ok(BlockerProposals { batch_id, results: clusters.into_iter().zip(results).collect() })
}

/// A batch takes one fix for each cluster: the first in the order to apply them.
async fn first_findings(
    remediator: &Remediator,
    clusters: Vec<ClusterId>,
    rule: &str,
) -> Result<Vec<(ClusterId, FindingId)>> {
    let mut db = remediator.store.read().await?;
    let mut found = Vec::new();
    for cluster in clusters.into_iter().take(MOST_AT_ONCE) {
        let live = findings::live(&mut db, cluster).await?;
        let fixable = live.iter().filter(|record| record.finding.rule == rule && record.has_fix);
        found.extend(fixable.min_by_key(|record| record.position).map(|record| (cluster, record.id)));
    }
    Ok(found)
}
