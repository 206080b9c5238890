//! A campaign as one actor may see it now.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use unstick_rules::{BlindSpot, ClusterRef, Stage, UpgradeStatus};

use crate::domain::upgrade_table::urgency;
use crate::domain::{
    Actor, Campaign, CampaignId, Cluster, ClusterId, Error, Estimate, Page, Paging, Result, Role, Source, Standing,
    Time,
};
use crate::fleet::Fleet;
use crate::fleet::clusters::visible;
use crate::store::Db;
use crate::store::fleet::{campaigns, clusters};

/// A campaign with those of its clusters that the actor may see.
pub struct Board {
    pub campaign: Campaign,
    /// What needs a person comes first, and then by name.
    pub members: Vec<Member>,
    /// Now, or when it ended.
    pub as_of: Time,
}

/// One cluster of a campaign.
pub struct Member {
    pub cluster_id: ClusterId,
    pub cluster: ClusterRef,
    pub standing: Standing,
    /// When the data behind its verdict was collected. `None` once the campaign has ended.
    pub seen_at: Option<Time>,
    /// Why its stored verdict, if it has one, is not to be relied on.
    doubt: Option<String>,
}

/// A member with its hops, verdict and reasons.
pub struct MemberStatus<'a> {
    pub member: &'a Member,
    pub status: UpgradeStatus,
}

/// A rule, with the clusters that it blocks or has stopped.
pub struct Cause<'a> {
    pub rule: &'a str,
    pub members: Vec<&'a Member>,
    /// Those of them where it has a fix.
    pub fixable: Vec<ClusterId>,
}

pub async fn get(fleet: &Fleet, actor: &Actor, id: CampaignId) -> Result<Board> {
    let present = visible(fleet, actor).await?;
    let mut db = fleet.store.read().await?;
    let campaign = campaigns::get(&mut db, id).await?;
    let board = Board::read(&mut db, actor, campaign, &present).await?;
    if board.is_open_to(actor) {
        return Ok(board);
    }
    Err(Error::Forbidden("your access is limited to clusters outside this campaign".to_owned()))
}

/// Newest first.
pub async fn list(fleet: &Fleet, actor: &Actor, paging: &Paging) -> Result<Page<Board>> {
    actor.require(Role::Viewer)?;
    let found = campaigns::older_than(&mut fleet.store.read().await?, paging.after()?).await?;
    Ok(paging.page(read_all(fleet, actor, found, paging.rows()? as usize).await?, |board| board.campaign.id))
}

/// Those that have not ended, with all of their clusters.
pub async fn running(fleet: &Fleet) -> Result<Vec<Board>> {
    let found = campaigns::running(&mut fleet.store.read().await?).await?;
    read_all(fleet, &Actor::system(), found, usize::MAX).await
}

async fn read_all(fleet: &Fleet, actor: &Actor, found: Vec<Campaign>, most: usize) -> Result<Vec<Board>> {
    let present = if found.is_empty() { Vec::new() } else { visible(fleet, actor).await? };
    let (mut db, mut boards) = (fleet.store.read().await?, Vec::new());
    for campaign in found {
        let board = Board::read(&mut db, actor, campaign, &present).await?;
        boards.extend(board.is_open_to(actor).then_some(board));
        if boards.len() == most {
            break;
        }
    }
    Ok(boards)
}

pub(super) fn require_running(campaign: &Campaign) -> Result<()> {
    campaign.ended_at.map_or(Ok(()), |ended| Err(Error::Conflict(format!("the campaign ended at {ended}"))))
}

impl Board {
    /// `present` are the clusters that the actor may see, without those that were removed.
    pub(super) async fn read(db: &mut Db, actor: &Actor, campaign: Campaign, present: &[Cluster]) -> Result<Self> {
        let mut standings = campaigns::standings(db, campaign.id).await?;
        let mut members = Vec::new();
        if campaign.ended_at.is_none() {
            let covered = present.iter().filter(|cluster| campaign.covers(cluster));
            members.extend(covered.map(|cluster| Member::now(cluster, standings.remove(&cluster.id))));
        } else {
            let kept =
                present.iter().filter_map(|cluster| Some(Member::as_ended(cluster, standings.remove(&cluster.id)?)));
            members.extend(kept);
            for (removed, standing) in standings.into_iter().filter(|(cluster, _)| actor.sees(*cluster)) {
                members.push(Member::as_ended(&clusters::get(db, removed).await?, standing));
            }
        }
        members.sort_by(|left, right| left.order().cmp(&right.order()));
        Ok(Self { as_of: campaign.ended_at.unwrap_or(db.now()), campaign, members })
    }

    /// Its name and selector are not for someone who may see none of its clusters.
    fn is_open_to(&self, actor: &Actor) -> bool {
        !self.members.is_empty() || actor.require_fleet_wide(Role::Viewer).is_ok()
    }

    /// Refuses one that has ended.
    pub fn require_running(&self) -> Result<()> {
        require_running(&self.campaign)
    }

    /// How many of its clusters are at that stage.
    pub fn count(&self, stage: Stage) -> usize {
        self.members.iter().filter(|member| member.standing.stage == stage).count()
    }

    /// Each stage with its count, in the order in which clusters go through them.
    pub fn tallies(&self) -> [(Stage, usize); Stage::ALL.len()] {
        Stage::ALL.map(|stage| (stage, self.count(stage)))
    }

    /// Whether it has clusters, and all are done.
    pub fn is_done(&self) -> bool {
        !self.members.is_empty() && self.count(Stage::Done) == self.members.len()
    }

    pub fn estimate(&self) -> Option<Estimate> {
        let standings: Vec<_> = self.members.iter().map(|member| &member.standing).collect();
        Estimate::of(&self.campaign, &standings, self.as_of)
    }

    /// Those that have stopped an upgrade first, and then those that block the most clusters.
    pub fn causes(&self) -> Vec<Cause<'_>> {
        let mut causes: BTreeMap<&str, Cause> = BTreeMap::new();
        for member in &self.members {
            for blocker in &member.standing.blockers {
                let rule = blocker.rule.as_str();
                let cause = causes.entry(rule).or_insert(Cause { rule, members: Vec::new(), fixable: Vec::new() });
                cause.members.push(member);
                cause.fixable.extend(blocker.has_fix.then_some(member.cluster_id));
            }
        }
        let mut causes: Vec<_> = causes.into_values().collect();
        causes.sort_by_key(|cause| Reverse((cause.stuck() > 0, cause.members.len(), cause.fixable.len())));
        causes
    }

    /// Reads the rest of what is stored on some of its members.
    pub async fn statuses<'a>(&self, fleet: &Fleet, members: Vec<&'a Member>) -> Result<Vec<MemberStatus<'a>>> {
        self.read_statuses(&mut fleet.store.read().await?, members).await
    }

    pub(super) async fn read_statuses<'a>(
        &self,
        db: &mut Db,
        members: Vec<&'a Member>,
    ) -> Result<Vec<MemberStatus<'a>>> {
        let ids: Vec<_> = members.iter().map(|member| member.cluster_id).collect();
        let stored = campaigns::statuses(db, self.campaign.id, &ids).await?;
        let with_status = |member: &'a Member| {
            let status = stored.get(&member.cluster_id).map(|(_, status)| status.clone());
            MemberStatus { member, status: member.status(status) }
        };
        Ok(members.into_iter().map(with_status).collect())
    }
}

impl Member {
    fn now(cluster: &Cluster, stored: Option<Standing>) -> Self {
        let doubt = match &stored {
            None if cluster.source == Source::Snapshot => {
                Some("No snapshot of it has been uploaded since the campaign began.".to_owned())
            }
            None => Some("It has not been scanned since the campaign began.".to_owned()),
            Some(_) if cluster.is_stale || cluster.last_scan_at.is_none() => {
                Some("Its data is too old to rely on.".to_owned())
            }
            // A scan that fails leaves blind spots on the cluster, and the old verdict in the campaign.
            Some(_) => cluster.blind_spots.first().map(|spot| spot.reason.clone()),
        };
        let mut standing = stored.unwrap_or(Standing::UNKNOWN);
        if doubt.is_some() {
            standing.stage = standing.stage.in_doubt();
        }
        Self { seen_at: cluster.seen_at(), doubt, ..Self::as_ended(cluster, standing) }
    }

    fn as_ended(cluster: &Cluster, standing: Standing) -> Self {
        Self { cluster_id: cluster.id, cluster: cluster.reference(), standing, seen_at: None, doubt: None }
    }

    fn order(&self) -> impl Ord + use<'_> {
        (urgency(self.standing.stage), self.lacks_verdict(), &self.cluster, self.cluster_id)
    }

    /// Whether it is blocked only because it could not be seen, or not lately.
    pub fn lacks_verdict(&self) -> bool {
        self.standing.stage == Stage::Blocked && self.standing.blockers.is_empty()
    }

    fn status(&self, stored: Option<UpgradeStatus>) -> UpgradeStatus {
        let spot =
            |reason: &str| BlindSpot { cluster: self.cluster.clone(), reason: reason.to_owned(), rules: Vec::new() };
        match (stored, &self.doubt) {
            (Some(status), None) => status,
            (Some(mut status), Some(reason)) => {
                status.doubt(spot(reason));
                status
            }
            // Between the two reads, the campaign may have ended without this cluster.
            (None, reason) => UpgradeStatus::unknown(spot(reason.as_deref().unwrap_or("It has left the campaign."))),
        }
    }
}

impl Cause<'_> {
    /// How many upgrades it has stopped.
    pub fn stuck(&self) -> usize {
        self.members.iter().filter(|member| member.standing.stage == Stage::Stuck).count()
    }
}
