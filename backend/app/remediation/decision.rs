//! Approving and rejecting.

use jiff::SignedDuration;
use serde::Deserialize;
use unstick_rules::sentence;
use utoipa::ToSchema;

use super::transition::{self, end_lapsed};
use super::{Remediator, change_requests, cluster_gates, gates, history, settings};
use crate::domain::{
    Actor, ApprovalRecord, Error, Remediation, RemediationId, RemediationState as State, Result, Role, Time, input,
};
use crate::store::{Db, remediations};

pub(super) const LONGEST_COMMENT: usize = 2000;

#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Approval {
    /// The `planHash` of what was reviewed.
    pub plan_hash: String,
    #[schema(max_length = 2000)]
    pub comment: Option<String>,
    /// For a ticketing system: the change request that allows it.
    #[schema(max_length = 200)]
    pub change_request: Option<String>,
    /// For a ticketing system: who approved it there.
    #[schema(max_length = 200)]
    pub person: Option<String>,
    /// Applies it although a GitOps tool owns the object. Only an admin may.
    #[serde(default)]
    pub override_git_ops: bool,
    /// It does not start before this time.
    pub not_before: Option<Time>,
    /// It goes stale unless it has started by this time.
    pub not_after: Option<Time>,
}

#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rejection {
    #[schema(max_length = 2000)]
    pub comment: Option<String>,
}

/// Checks text that may be absent. A blank is absent.
fn optional(
    check: fn(&str, &str, usize) -> Result<String>,
    field: &str,
    text: Option<&str>,
    most: usize,
) -> Result<Option<String>> {
    text.filter(|text| !text.trim().is_empty()).map(|text| check(field, text, most)).transpose()
}

impl Approval {
    /// Tidies its text, and demands that it names `plan_hash`.
    pub(super) fn checked(self, actor: &Actor, plan_hash: &str) -> Result<Self> {
        if self.override_git_ops {
            actor.require(Role::Admin)?;
        }
        let approval = Self {
            comment: optional(input::paragraph, "comment", self.comment.as_deref(), LONGEST_COMMENT)?,
            change_request: optional(input::line, "changeRequest", self.change_request.as_deref(), 200)?,
            person: optional(input::line, "person", self.person.as_deref(), 200)?,
            ..self
        };
        if approval.plan_hash != plan_hash {
            return Err(Error::Conflict("planHash is not the hash of this plan: review it again".to_owned()));
        }
        Ok(approval)
    }

    /// Refuses the proposer, where the settings demand a second person.
    pub(super) async fn require_other_than(&self, db: &mut Db, actor: &Actor, proposer: [&str; 2]) -> Result<()> {
        let approvers = [Some(&actor.person), self.person.as_ref()].into_iter().flatten();
        require_second_person(db, "a fix must be approved", approvers.collect(), proposer).await
    }

    /// The earlier of `not_after` and the end of the lifetime that the settings give an approval.
    async fn expiry(&self, db: &mut Db) -> Result<Option<Time>> {
        let start = self.not_before.map_or(db.now(), |start| start.max(db.now()));
        if self.not_after.is_some_and(|end| end <= start) {
            return Err(Error::invalid("notAfter", "notAfter must be in the future, and after notBefore"));
        }
        let lifetime = settings::load(db).await?.approval_lifetime_seconds;
        let expiry = lifetime.map(|seconds| start.plus(SignedDuration::from_secs(seconds.into())));
        Ok(expiry.into_iter().chain(self.not_after).min())
    }

    pub(super) async fn grant(&self, db: &mut Db, actor: &Actor, remediation: &mut Remediation) -> Result<()> {
        if remediation.state() != State::Proposed {
            return Err(too_late("approved", remediation));
        }
        if remediation.is_export_only {
            return Err(Error::Conflict(format!(
                "{} comes from an uploaded snapshot, and cannot be reached. Run the script of this fix's export there",
                remediation.cluster_name
            )));
        }
        self.require_other_than(db, actor, [&remediation.proposal.person, &remediation.proposal.by]).await?;
        if let (Some(owner), false) = (&remediation.plan.managed_by, self.override_git_ops) {
            return Err(Error::Conflict(format!(
                "{owner} manages what this fix changes on {}, and would revert it. Commit the files of its export \
                 instead, or have an admin approve it with overrideGitOps",
                remediation.cluster_name
            )));
        }
        let not_after = self.expiry(db).await?;
        cluster_gates::update_expected_holds(db, remediation).await?;
        let change_request =
            change_requests::for_approval(db, actor, remediation, self.change_request.as_deref()).await?;
        remediation.approval = Some(ApprovalRecord {
            not_before: self.not_before,
            not_after,
            by: actor.name.clone(),
            at: db.now(),
            comment: self.comment.clone(),
            change_request,
            person: self.person.clone(),
            overrides_git_ops: remediation.plan.managed_by.is_some(),
        });
        let before = remediation.execution.clone();
        remediation.execution.enter(State::Approved);
        transition::save(db, Some(actor), remediation, &before, self.comment.clone()).await
    }
}

/// Refuses where the settings demand a second person, and one of those who decide is the proposer.
pub(super) async fn require_second_person(
    db: &mut Db,
    demand: &str,
    deciders: Vec<&String>,
    proposer: [&str; 2],
) -> Result<()> {
    let is_proposer = deciders.iter().any(|decider| proposer.iter().any(|name| name.eq_ignore_ascii_case(decider)));
    if is_proposer && settings::load(db).await?.approver_is_not_proposer {
        return Err(Error::Forbidden(format!("{demand} by someone other than its proposer")));
    }
    Ok(())
}

impl Rejection {
    pub(super) async fn decline(&self, db: &mut Db, actor: &Actor, remediation: &mut Remediation) -> Result<()> {
        self.decline_as("rejected", db, actor, remediation).await
    }

    /// `verb` says in the outcome what was done to it.
    pub(super) async fn decline_as(
        &self,
        verb: &str,
        db: &mut Db,
        actor: &Actor,
        remediation: &mut Remediation,
    ) -> Result<()> {
        let comment = optional(input::paragraph, "comment", self.comment.as_deref(), LONGEST_COMMENT)?;
        if !remediation.execution.can_be_rejected() {
            return Err(too_late(verb, remediation));
        }
        remediation.rejected_by = Some(actor.name.clone());
        let why = comment.map(|comment| format!(": {comment}")).unwrap_or_default();
        let reason = sentence(&format!("{verb} by {}{why}", actor.name));
        if remediation.execution.may_have_written() {
            let reason = format!("{reason} {}", remediation.execution.describe_writes(&remediation.plan));
            return transition::end(db, Some(actor), remediation, State::Failed, reason).await;
        }
        transition::end(db, Some(actor), remediation, State::Rejected, reason).await
    }
}

pub(super) fn too_late(verb: &str, remediation: &Remediation) -> Error {
    let outcome = remediation.execution.outcome.as_ref().map(|outcome| format!(". {outcome}")).unwrap_or_default();
    Error::Conflict(format!("the remediation cannot be {verb} now: it is {}{outcome}", remediation.state()))
}

pub async fn approve(
    remediator: &Remediator,
    actor: &Actor,
    id: RemediationId,
    approval: Approval,
) -> Result<Remediation> {
    let reviewed = history::get_as(remediator, actor, Role::Approver, id).await?;
    let approval = approval.checked(actor, &reviewed.plan_hash)?;
    end_lapsed(remediator).await?;
    let mut db = remediator.store.write().await?;
    let mut remediation = remediations::get(&mut db, id).await?;
    if let (Some(batch), State::Proposed) = (remediation.batch_id(), remediation.state()) {
        return Err(Error::Conflict(format!("it is part of batch {batch}: approve or reject that")));
    }
    let is_open_fix = remediation.state() == State::Proposed && remediation.rollback_of.is_none();
    if is_open_fix && gates::is_fault_gone(&mut db, &remediation).await? {
        return Err(Error::Conflict("the remediation cannot be approved now: its fault is gone".to_owned()));
    }
    approval.grant(&mut db, actor, &mut remediation).await?;
    db.commit().await?;
    remediator.wake();
    Ok(remediation)
}

pub async fn reject(
    remediator: &Remediator,
    actor: &Actor,
    id: RemediationId,
    rejection: Rejection,
) -> Result<Remediation> {
    history::get_as(remediator, actor, Role::Approver, id).await?;
    let mut db = remediator.store.write().await?;
    let mut remediation = remediations::get(&mut db, id).await?;
    rejection.decline(&mut db, actor, &mut remediation).await?;
    db.commit().await?;
    remediator.wake();
    Ok(remediation)
}
