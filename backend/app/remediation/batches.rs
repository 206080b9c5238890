//! One approval for the same fix on many clusters: one goes first, then waves, until one fails.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};
use unstick_plan::Hold;
use utoipa::{IntoParams, ToSchema};

use super::transition::end_lapsed;
use super::{Approval, MOST_AT_ONCE, Rejection, Remediator, settings};
use crate::domain::{
    Actor, BatchApproval, BatchHead, BatchId, BatchMember, BatchPlace, Error, Page, Paging, Remediation, RemediationId,
    RemediationState as State, Result, Role,
};
use crate::store::access::audit;
use crate::store::remediations::{self, batches};
use crate::store::{Db, Write};

pub const DEFAULT_WAVE_SIZE: u32 = 5;

#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewBatch {
    /// Proposals of one rule, each on another cluster. The first runs alone.
    #[schema(min_items = 2, max_items = 1000)]
    pub remediation_ids: Vec<RemediationId>,
    /// Clusters in each later wave, 5 by default.
    #[schema(minimum = 1, maximum = 1000)]
    pub wave_size: Option<u32>,
}

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct BatchFilter {
    pub rule: Option<String>,
}

/// A member to take out of its batch.
#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DroppedMember {
    pub remediation_id: RemediationId,
    #[schema(max_length = 2000)]
    pub comment: Option<String>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Batch {
    #[serde(flatten)]
    pub head: BatchHead,
    #[serde(flatten)]
    pub approval: BatchApproval,
    pub state: BatchState,
    /// What holds the members whose turn it is, or null. Each member has its own too.
    pub waiting_for: Option<Vec<Hold>>,
    /// In the order that they run.
    pub members: Vec<BatchMember>,
}

impl Batch {
    /// The members that run, or are still to.
    pub fn remaining(&self) -> impl Iterator<Item = &BatchMember> {
        self.members.iter().filter(|member| !member.state.has_ended())
    }

    /// Whether something holds it, and none of its members moves.
    pub fn is_held(&self) -> bool {
        self.waiting_for.is_some() && self.remaining().all(|member| member.waiting_for.is_some())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema, strum::Display)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub enum BatchState {
    Proposed,
    Running,
    /// A member failed or was rolled back, so no other starts.
    Stopped,
    /// No member is left to run, and none failed.
    Finished,
    Rejected,
}

impl BatchState {
    fn of(members: &[BatchMember]) -> Self {
        let any = |states: &[State]| members.iter().any(|member| states.contains(&member.state));
        if any(&[State::Failed, State::RolledBack]) {
            Self::Stopped
        } else if any(&[State::Proposed]) {
            Self::Proposed
        } else if members.iter().any(|member| member.state.is_underway()) {
            Self::Running
        } else if any(&[State::Rejected]) && !any(&[State::Verified]) {
            Self::Rejected
        } else {
            Self::Finished
        }
    }
}

async fn with_members(db: &mut Db, head: BatchHead) -> Result<Batch> {
    let members = batches::members(db, head.id).await?;
    let approval = batches::approval(db, head.id).await?;
    let mut told = BTreeSet::new();
    let obstacles = members.iter().flat_map(BatchMember::obstacles).filter(|hold| told.insert(&hold.reason));
    let waiting_for = Some(obstacles.cloned().collect::<Vec<_>>()).filter(|holds| !holds.is_empty());
    Ok(Batch { head, approval, state: BatchState::of(&members), waiting_for, members })
}

/// Demands the role on every member's cluster.
async fn load(db: &mut Db, actor: &Actor, role: Role, id: BatchId) -> Result<Batch> {
    actor.require(role)?;
    let head = batches::get(db, id).await?;
    let batch = with_members(db, head).await?;
    batch.members.iter().try_for_each(|member| actor.require_on(role, member.cluster_id))?;
    Ok(batch)
}

pub async fn get(remediator: &Remediator, actor: &Actor, id: BatchId) -> Result<Batch> {
    load(&mut remediator.store.read().await?, actor, Role::Viewer, id).await
}

/// Whether the actor has access to every member's cluster, as `get` demands.
pub async fn is_visible(remediator: &Remediator, actor: &Actor, id: BatchId) -> Result<bool> {
    if actor.clusters.is_none() {
        return Ok(true);
    }
    let members = batches::members(&mut remediator.store.read().await?, id).await?;
    Ok(members.iter().all(|member| actor.sees(member.cluster_id)))
}

/// Newest first.
pub async fn list(
    remediator: &Remediator,
    actor: &Actor,
    filter: &BatchFilter,
    paging: &Paging,
) -> Result<Page<Batch>> {
    actor.require(Role::Viewer)?;
    let mut db = remediator.store.read().await?;
    let mut found = Vec::new();
    for head in batches::list(&mut db, filter.rule.as_deref(), actor.scope(), paging.after()?, paging.rows()?).await? {
        found.push(with_members(&mut db, head).await?);
    }
    Ok(paging.page(found, |batch| batch.head.id))
}

pub async fn create(remediator: &Remediator, actor: &Actor, new: NewBatch) -> Result<Batch> {
    actor.require(Role::Operator)?;
    let wave_size = settings::within("waveSize", new.wave_size.unwrap_or(DEFAULT_WAVE_SIZE), 1..=1000)?;
    if !(2..=MOST_AT_ONCE).contains(&new.remediation_ids.len()) {
        return Err(Error::invalid("remediationIds", format!("name from 2 to {MOST_AT_ONCE} remediations")));
    }
    end_lapsed(remediator).await?;
    let mut db = remediator.store.write().await?;
    let mut members = Vec::new();
    for id in new.remediation_ids {
        let member = remediations::get(&mut db, id).await?;
        actor.require_on(Role::Operator, member.cluster_id)?;
        members.push(member);
    }
    let (id, rule) = (BatchId::generate(), common_rule(&members)?);
    let mut hash = Sha256::new();
    for (member, position) in members.iter_mut().zip(0_u32..) {
        let wave = 1 + position.div_ceil(wave_size);
        member.batch = Some(BatchPlace { batch_id: id, wave });
        hash.update(format!("{} {} {wave}\n", member.id, member.plan_hash));
    }
    let head = BatchHead {
        id,
        rule,
        plan_hash: hex::encode(hash.finalize()),
        wave_size,
        proposed_by: actor.name.clone(),
        proposer: actor.person.clone(),
        proposed_at: remediator.clock.now(),
    };
    batches::insert(&mut db, &head).await?;
    for member in &members {
        remediations::save(&mut db, member).await?;
    }
    let detail =
        json!({ "title": title(&head), "rule": head.rule, "planHash": head.plan_hash, "members": members.len() });
    audit::record(&mut db, actor, "batch.propose", None, &id.to_string(), detail).await?;
    let batch = with_members(&mut db, head).await?;
    db.commit().await?;
    Ok(batch)
}

/// The rule whose fix they all are, or why they make no batch.
fn common_rule(members: &[Remediation]) -> Result<String> {
    let rule = members.first().map(|first| first.rule().to_owned()).unwrap_or_default();
    let mut clusters = BTreeSet::new();
    for member in members {
        let flaw = if member.state() != State::Proposed {
            format!("is {}", member.state())
        } else if let Some(batch) = member.batch_id() {
            format!("is in another batch already (batch {batch})")
        } else if member.rollback_of.is_some() {
            "is a rollback".to_owned()
        } else if member.rule() != rule {
            format!("fixes {}, and the first fixes {rule}", member.rule())
        } else if !clusters.insert(member.cluster_id) {
            "is the second on that cluster".to_owned()
        } else {
            continue;
        };
        let (name, id) = (&member.cluster_name, member.id);
        return Err(Error::Conflict(format!("the fix on {name} (remediation {id}) cannot join the batch: it {flaw}")));
    }
    Ok(rule)
}

/// Approves every member that is still proposed, or none.
pub async fn approve(remediator: &Remediator, actor: &Actor, id: BatchId, approval: Approval) -> Result<Batch> {
    actor.require(Role::Approver)?;
    end_lapsed(remediator).await?;
    let mut db = remediator.store.write().await?;
    let Batch { head, state, members, .. } = load(&mut db, actor, Role::Approver, id).await?;
    let approval = approval.checked(actor, &head.plan_hash)?;
    if state != BatchState::Proposed {
        return Err(Error::Conflict(format!("the batch cannot be approved now: it is {state}")));
    }
    approval.require_other_than(&mut db, actor, [&head.proposer, &head.proposed_by]).await?;
    for member in members.iter().filter(|member| member.state == State::Proposed) {
        let mut member = remediations::get(&mut db, member.id).await?;
        approval.grant(&mut db, actor, &mut member).await?;
    }
    conclude(remediator, db, actor, "batch.approve", head).await
}

/// Rejects every member that has not started.
pub async fn reject(remediator: &Remediator, actor: &Actor, id: BatchId, rejection: Rejection) -> Result<Batch> {
    actor.require(Role::Approver)?;
    let mut db = remediator.store.write().await?;
    let head = load(&mut db, actor, Role::Approver, id).await?.head;
    let unstarted = batches::unstarted(&mut db, id).await?;
    if unstarted.is_empty() {
        return Err(Error::Conflict("the batch cannot be rejected now: no member is left to start".to_owned()));
    }
    for member in unstarted {
        let mut member = remediations::get(&mut db, member).await?;
        rejection.decline(&mut db, actor, &mut member).await?;
    }
    conclude(remediator, db, actor, "batch.reject", head).await
}

/// Rejects one member that has not started, and lets the others go on. The batch keeps its hash, since it now does less
/// than what was reviewed.
pub async fn drop_member(remediator: &Remediator, actor: &Actor, id: BatchId, dropped: DroppedMember) -> Result<Batch> {
    actor.require(Role::Approver)?;
    let mut db = remediator.store.write().await?;
    let Batch { head, members, .. } = load(&mut db, actor, Role::Approver, id).await?;
    let member = members.iter().find(|member| member.id == dropped.remediation_id);
    let member = member.ok_or_else(|| Error::invalid("remediationId", "that fix is not a member of this batch"))?;
    if !member.is_unstarted() {
        let (name, state) = (&member.cluster_name, member.state);
        return Err(Error::Conflict(format!("the fix on {name} cannot be dropped now: it is {state}")));
    }
    let mut member = remediations::get(&mut db, member.id).await?;
    Rejection { comment: dropped.comment }.decline_as("dropped from its batch", &mut db, actor, &mut member).await?;
    conclude(remediator, db, actor, "batch.drop", head).await
}

/// What the audit log calls it.
fn title(head: &BatchHead) -> String {
    format!("Batch of {}", head.rule)
}

async fn conclude(
    remediator: &Remediator,
    mut db: Write,
    actor: &Actor,
    action: &str,
    head: BatchHead,
) -> Result<Batch> {
    let detail = json!({ "title": title(&head), "rule": head.rule, "planHash": head.plan_hash });
    audit::record(&mut db, actor, action, None, &head.id.to_string(), detail).await?;
    let batch = with_members(&mut db, head).await?;
    db.commit().await?;
    remediator.wake();
    Ok(batch)
}
