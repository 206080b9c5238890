//! Proposing a fix or its rollback, from fresh data.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::SignedDuration;
use serde::Deserialize;
use unstick_plan::executor::Execution;
use unstick_plan::{ClosedGate, NoPlan, Plan};
use utoipa::ToSchema;

use super::transition::{self, end_lapsed};
use super::{MOST_AT_ONCE, Remediator, cluster_gates, history, planning, sealed, settings};
use crate::domain::{
    Actor, ClusterId, DryRun, Error, FindingId, FindingRecord, FindingState, ProposalRecord, Remediation,
    RemediationId, RemediationState as State, Result, Role, Source,
};
use crate::fleet;
use crate::store::{self, remediations, vault};

const RECURRENCE_PERIOD: SignedDuration = SignedDuration::from_hours(30 * 24);
const SIDE_BY_SIDE: usize = 8;

#[derive(Clone, Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Proposal {
    /// For the label fix: some of the finding's `keys`. By default, all that are safe.
    pub keys: Option<Vec<String>>,
}

#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BulkProposal {
    #[schema(min_items = 1, max_items = 1000)]
    pub finding_ids: Vec<FindingId>,
}

/// A remediation, or why the finding got none.
#[derive(Debug)]
pub struct ProposalResult {
    pub finding_id: FindingId,
    pub remediation: Option<Remediation>,
    pub refusal: Option<String>,
}

pub async fn propose(
    remediator: &Remediator,
    actor: &Actor,
    finding: FindingId,
    proposal: Proposal,
) -> Result<Remediation> {
    actor.require(Role::Operator)?;
    let finding = store::fleet::findings::get(&mut remediator.store.read().await?, finding).await?;
    actor.require_on(Role::Operator, finding.cluster_id)?;
    if finding.archived || finding.state == FindingState::Resolved {
        return Err(Error::Conflict("the finding is no longer open".to_owned()));
    }
    file(remediator, actor, Request { finding, keys: proposal.keys, rollback_of: None }).await
}

/// Proposes the way back as a remediation of its own.
pub async fn rollback(remediator: &Remediator, actor: &Actor, id: RemediationId) -> Result<Remediation> {
    let original = history::get_as(remediator, actor, Role::Operator, id).await?;
    if let Some(reason) = original.execution.why_no_rollback(&original.plan) {
        return Err(Error::Conflict(format!("the remediation cannot be rolled back: {reason}")));
    }
    let finding = store::fleet::findings::get(&mut remediator.store.read().await?, original.finding_id).await?;
    let finding = FindingRecord { cluster_id: original.cluster_id, ..finding };
    file(remediator, actor, Request { finding, keys: None, rollback_of: Some(id) }).await
}

/// Proposes the default fix of each finding. One that is refused does not stop the others.
pub async fn propose_many(remediator: &Remediator, actor: &Actor, bulk: BulkProposal) -> Result<Vec<ProposalResult>> {
    actor.require(Role::Operator)?;
    if !(1..=MOST_AT_ONCE).contains(&bulk.finding_ids.len()) {
        return Err(Error::invalid("findingIds", format!("name from 1 to {MOST_AT_ONCE} findings")));
    }
    let proposals = stream::iter(bulk.finding_ids).map(|finding_id| async move {
        let (remediation, refusal) = match propose(remediator, actor, finding_id, Proposal::default()).await {
            Ok(remediation) => (Some(remediation), None),
            Err(error @ Error::Internal(_)) => return Err(error),
            Err(refusal) => (None, Some(refusal.to_string())),
        };
        Ok(ProposalResult { finding_id, remediation, refusal })
    });
    proposals.buffered(SIDE_BY_SIDE).try_collect().await
}

struct Request {
    finding: FindingRecord,
    keys: Option<Vec<String>>,
    rollback_of: Option<RemediationId>,
}

/// The proposal that a new one would replace. One that is already approved is not replaced.
async fn open_proposal(db: &mut store::Db, request: &Request) -> Result<Option<Remediation>> {
    match remediations::live(db, request.finding.id, request.rollback_of).await? {
        Some(live) if live.state() != State::Proposed => {
            Err(Error::Conflict(format!("this fix is already {} (remediation {})", live.state(), live.id)))
        }
        live => Ok(live),
    }
}

/// A plan, and what is known of its chances.
struct Planned {
    plan: Plan,
    dry_run: DryRun,
    closed_gates: Vec<ClosedGate>,
}

async fn plan_afresh(remediator: &Remediator, request: &Request) -> Result<Planned> {
    let (cluster, key) = (request.finding.cluster_id, request.finding.finding.key());
    let observed = fleet::observe(&remediator.fleet, cluster).await?;
    let source = sealed::plan_source(remediator, &key, request.keys.clone(), request.rollback_of).await?;
    let plan = match source.plan(&observed) {
        Ok(plan) => plan,
        Err(refusal) => return Err(explain(remediator, cluster, refusal).await?),
    };
    let mut closed_gates = cluster_gates::closed(&mut remediator.store.read().await?, cluster).await?;
    closed_gates.extend(unstick_rules::closed_gates(&observed.snapshot, &plan));
    Ok(Planned { dry_run: planning::dry_run(&observed, &plan, &closed_gates).await?, plan, closed_gates })
}

/// An upload is not kept, so its plan is the one that was made with its finding.
fn plan_of_snapshot(request: &Request) -> Result<Planned> {
    let finding = &request.finding.finding;
    if let Some(first) = &finding.goes_after {
        return Err(Error::Conflict(NoPlan::GoesAfter(first.clone()).to_string()));
    }
    let is_default = |keys: &Vec<String>| BTreeSet::from_iter(keys) == BTreeSet::from_iter(&finding.keys);
    if request.rollback_of.is_some() || !request.keys.as_ref().is_none_or(is_default) {
        return Err(Error::Conflict(
            "an uploaded snapshot has only its finding's default fix: for another, run `unstick fix --from` on it"
                .to_owned(),
        ));
    }
    let plan =
        finding.fix.clone().ok_or_else(|| Error::Conflict("no fix is safe: follow the finding's advice".to_owned()))?;
    let why = "The cluster is known from an uploaded snapshot, so neither a dry run nor the gates were checked.";
    Ok(Planned { plan, dry_run: planning::skipped(why), closed_gates: Vec::new() })
}

async fn file(remediator: &Remediator, actor: &Actor, request: Request) -> Result<Remediation> {
    end_lapsed(remediator).await?;
    open_proposal(&mut remediator.store.read().await?, &request).await?;
    let cluster = store::fleet::clusters::get(&mut remediator.store.read().await?, request.finding.cluster_id).await?;
    let is_export_only = cluster.source == Source::Snapshot;
    let Planned { plan, dry_run, closed_gates } =
        if is_export_only { plan_of_snapshot(&request)? } else { plan_afresh(remediator, &request).await? };

    let mut db = remediator.store.write().await?;
    let now = remediator.clock.now();
    let lifetime = settings::load(&mut db).await?.proposal_lifetime_seconds;
    let expires_at = now.plus(SignedDuration::from_secs(lifetime.into()));
    let (id, plan_hash) = (RemediationId::generate(), plan.hash());
    if let Some(mut earlier) = open_proposal(&mut db, &request).await? {
        if earlier.plan_hash == plan_hash {
            earlier.proposal = ProposalRecord { dry_run, closed_gates, expires_at, ..earlier.proposal };
            remediations::save(&mut db, &earlier).await?;
            db.commit().await?;
            return Ok(earlier);
        }
        let difference = earlier.plan.describe_difference(&plan, 0);
        let outcome = format!("A newer proposal by {} (remediation {id}) replaced it: {difference}.", actor.name);
        transition::end(&mut db, Some(actor), &mut earlier, State::Stale, outcome).await?;
    }
    let cures = remediations::cures_since(&mut db, request.finding.id, now.plus(-RECURRENCE_PERIOD)).await?;
    let remediation = Remediation {
        id,
        finding_id: request.finding.id,
        cluster_id: cluster.id,
        cluster_name: cluster.name,
        is_export_only,
        rollback_of: request.rollback_of,
        plan: plan.redacted(),
        plan_hash,
        proposal: ProposalRecord {
            by: actor.name.clone(),
            person: actor.person.clone(),
            at: now,
            expires_at,
            keys: request.keys,
            dry_run,
            closed_gates,
            recurrences: if request.rollback_of.is_some() { 0 } else { cures.min(request.finding.reopened) },
        },
        approval: None,
        rejected_by: None,
        waivers: Vec::new(),
        batch: None,
        has_backup: false,
        has_change_request: false,
        rolled_back_at: None,
        execution: Execution::proposed(&plan),
    };
    remediations::insert(&mut db, &remediation, &sealed::seal(remediator, vault::PLAN, &plan)?).await?;
    transition::report_state(&mut db, Some(actor), &remediation, None).await?;
    db.commit().await?;
    Ok(remediation)
}

/// The reply for a plan that cannot be made. A fault that is gone gets a scan, which closes its finding.
async fn explain(remediator: &Remediator, cluster: ClusterId, refusal: NoPlan) -> Result<Error> {
    if refusal == NoPlan::Gone {
        let mut db = remediator.store.write().await?;
        store::fleet::scans::enqueue(&mut db, cluster, None).await?;
        db.commit().await?;
    }
    Ok(match refusal {
        NoPlan::Blind(_) => Error::Unavailable(refusal.to_string()),
        NoPlan::BadChoice(_) => Error::invalid("keys", refusal),
        NoPlan::Gone | NoPlan::Unsafe(_) | NoPlan::GoesAfter(_) => Error::Conflict(refusal.to_string()),
    })
}
