//! Campaigns.

use std::collections::BTreeMap;

use serde::Serialize;
use unstick_rules::{ClusterRef, Selector, UpgradeStatus};
use utoipa::ToSchema;

use super::remediation::ProposalResultReply;
use crate::domain::{BatchId, Campaign, CampaignId, ClusterId, Estimate, Time};
use crate::fleet::campaigns::{Board, MemberStatus};
use crate::remediation::BlockerProposals;

/// A campaign without its clusters. Its counts cover those that the caller may see.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = CampaignSummary)]
pub struct CampaignSummaryReply {
    id: CampaignId,
    name: String,
    version: String,
    /// Null for the whole fleet.
    label_selector: Option<Selector>,
    created_by: String,
    created_at: Time,
    ended_at: Option<Time>,
    /// How many clusters are at each stage.
    stages: BTreeMap<String, usize>,
    blockers: Vec<BlockerReply>,
    /// Null until a cluster has finished during the campaign.
    estimate: Option<Estimate>,
}

/// A rule that blocks clusters of a campaign, or has stopped their upgrade.
#[derive(Serialize, ToSchema)]
#[schema(as = CampaignBlocker)]
struct BlockerReply {
    rule: String,
    clusters: usize,
    /// In how many of them it has stopped an upgrade.
    stuck: usize,
    /// In how many of them it has a fix.
    fixable: usize,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Campaign)]
pub struct CampaignReply {
    #[serde(flatten)]
    summary: CampaignSummaryReply,
    /// Stuck ones first, then blocked, upgrading, ready and done.
    clusters: Vec<MemberReply>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = CampaignCluster)]
struct MemberReply {
    cluster_id: ClusterId,
    cluster: ClusterRef,
    #[serde(flatten)]
    status: UpgradeStatus,
    /// When a scan first saw it upgrading.
    started_at: Option<Time>,
    /// When a scan first saw it done. Null for one that was done from the start.
    done_at: Option<Time>,
    /// When its data was collected. Null once the campaign has ended.
    seen_at: Option<Time>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = BlockerProposals)]
pub struct BlockerProposalsReply {
    /// Null where fewer than two fixes could be proposed. Approve a single one by itself.
    batch_id: Option<BatchId>,
    /// One for each cluster.
    results: Vec<ProposalResultReply>,
}

impl From<&Board> for CampaignSummaryReply {
    fn from(board: &Board) -> Self {
        let Campaign { id, name, version, label_selector, created_by, created_at, ended_at } = board.campaign.clone();
        let stages = board.tallies().map(|(stage, count)| (stage.as_str().to_owned(), count)).into();
        let blockers = board.causes().into_iter().map(|cause| BlockerReply {
            rule: cause.rule.to_owned(),
            clusters: cause.members.len(),
            stuck: cause.stuck(),
            fixable: cause.fixable.len(),
        });
        let (blockers, estimate) = (blockers.collect(), board.estimate());
        Self { id, name, version, label_selector, created_by, created_at, ended_at, stages, blockers, estimate }
    }
}

impl CampaignReply {
    pub fn new(board: &Board, statuses: Vec<MemberStatus>) -> Self {
        let clusters = statuses.into_iter().map(|MemberStatus { member, status }| MemberReply {
            cluster_id: member.cluster_id,
            cluster: member.cluster.clone(),
            status,
            started_at: member.standing.started_at,
            done_at: member.standing.done_at,
            seen_at: member.seen_at,
        });
        Self { summary: board.into(), clusters: clusters.collect() }
    }
}

impl From<BlockerProposals> for BlockerProposalsReply {
    fn from(BlockerProposals { batch_id, results }: BlockerProposals) -> Self {
        Self { batch_id, results: results.into_iter().map(|(_, result)| result.into()).collect() }
    }
}
