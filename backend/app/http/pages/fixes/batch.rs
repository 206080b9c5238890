//! One approval for the same fix on many clusters.

use super::change_request::Card;
use super::{Decision, approval, rejection, second_person_rule};
use crate::domain::{BatchMember, Remediation, RemediationId, RemediationState};
use crate::http::pages::prelude::*;
use crate::remediation;
use crate::remediation::batches::{self, Batch, BatchFilter, BatchState, DroppedMember, NewBatch};

#[derive(Template)]
#[template(path = "fixes/batches.html")]
struct ListPage<'a> {
    visit: &'a Visit,
    batches: Page<Batch>,
}

pub async fn list(visit: &Visit) -> Reply {
    let batches = batches::list(&visit.app.remediator, &visit.actor, &BatchFilter::default(), &visit.paging()?).await?;
    visit.show(&ListPage { visit, batches })
}

#[derive(Template)]
#[template(path = "fixes/batch.html")]
struct BatchPage<'a> {
    change_request: Card<'a>,
    visit: &'a Visit,
    batch: Batch,
    /// The member that runs now or goes next, whose plan is shown. If all have ended, the first.
    next: Remediation,
    why_not_approve: Option<&'static str>,
}

pub async fn show(visit: &Visit) -> Reply {
    let batch = batches::get(&visit.app.remediator, &visit.actor, visit.id()?).await?;
    let next = batch.remaining().chain(&batch.members).next().ok_or(Error::NotFound("member of this batch"))?;
    let next = remediation::get(&visit.app.remediator, &visit.actor, next.id).await?;
    let why_not_approve = second_person_rule(visit, &batch.head.proposer).await?;
    let change_request = Card::load(visit, &next).await?;
    visit.show(&BatchPage { change_request, visit, batch, next, why_not_approve })
}

fn verified(batch: &Batch) -> usize {
    batch.members.iter().filter(|member| member.state == RemediationState::Verified).count()
}

/// That of the cluster that goes first. A batch reaches further than one fix, so it always asks.
fn name_to_type(batch: &Batch) -> Option<&str> {
    batch.remaining().next().map(|member| &*member.cluster_name)
}

impl BatchPage<'_> {
    fn path(&self, rest: &str) -> String {
        format!("/batches/{}{rest}", self.batch.head.id)
    }

    /// What is left of it, in a few words.
    fn outlook(&self) -> String {
        let nodes: u32 = self.batch.remaining().map(|member| member.replaces_nodes).sum();
        let clusters = ui::count(self.batch.remaining().count(), "cluster");
        match (self.batch.state, nodes) {
            (BatchState::Proposed, 0) => format!("Changes {clusters}"),
            (BatchState::Proposed, _) => format!("Replaces {} on {clusters}", ui::count(nodes, "node")),
            (_, 0) => format!("{clusters} to go"),
            _ => format!("{clusters} to go, with {} to replace", ui::count(nodes, "node")),
        }
    }

    /// Until one member is verified, each runs alone.
    fn order(&self) -> String {
        let (next, wave_size) = (self.visit.cluster_name(&self.next.cluster_id), self.batch.head.wave_size);
        match (self.batch.state, self.batch.remaining().count(), verified(&self.batch)) {
            (BatchState::Stopped, ..) => "The batch has stopped, so no other fix starts.".to_owned(),
            (_, 1, _) => format!("Only {next} is left."),
            (_, _, 0) => format!(
                "{next} goes first, alone. The others follow up to {wave_size} at a time, and the first failure stops the batch."
            ),
            _ => format!("They run up to {wave_size} at a time, and the first failure stops the batch."),
        }
    }

    /// Each reason that holds the batch, with the clusters that it holds.
    fn holds(&self) -> Vec<(String, &str)> {
        let holds = self.batch.waiting_for.iter().flatten().map(|hold| {
            let is_held = |member: &&BatchMember| member.obstacles().any(|own| own == hold);
            let held: Vec<_> = self.batch.members.iter().filter(is_held).collect();
            let clusters = match held[..] {
                [only] => self.visit.cluster_name(&only.cluster_id),
                _ => ui::count(held.len(), "cluster"),
            };
            (clusters, &*hold.reason)
        });
        holds.collect()
    }

    fn unstarted(&self) -> ui::Choices {
        let unstarted = self.batch.members.iter().filter(|member| member.is_unstarted());
        ui::choices(unstarted.map(|member| {
            (member.id, format!("{}, in wave {}", self.visit.cluster_name(&member.cluster_id), member.wave))
        }))
    }

    fn decision(&self) -> Decision<'_> {
        Decision {
            visit: self.visit,
            path: self.path(""),
            plan_hash: &self.batch.head.plan_hash,
            confirm: name_to_type(&self.batch),
            managed_by: self.batch.remaining().find_map(|member| member.managed_by.as_deref()),
            why_not: self.why_not_approve,
        }
    }
}

fn open(visit: &Visit, batch: &Batch) -> Reply {
    visit.go(format!("/batches/{}", batch.head.id))
}

pub async fn create(visit: &Visit) -> Reply {
    let remediation_ids: Vec<RemediationId> = visit.form.parse_all("remediationIds")?;
    if remediation_ids.len() < 2 {
        return Err(Error::invalid("remediationIds", "tick two or more proposals of the same rule first"));
    }
    let new = NewBatch { remediation_ids, wave_size: visit.form.number("waveSize")? };
    open(visit, &batches::create(&visit.app.remediator, &visit.actor, new).await?)
}

pub async fn approve(visit: &Visit) -> Reply {
    let batch = batches::get(&visit.app.remediator, &visit.actor, visit.id()?).await?;
    let approval = approval(visit, name_to_type(&batch))?;
    open(visit, &batches::approve(&visit.app.remediator, &visit.actor, batch.head.id, approval).await?)
}

pub async fn reject(visit: &Visit) -> Reply {
    open(visit, &batches::reject(&visit.app.remediator, &visit.actor, visit.id()?, rejection(visit)).await?)
}

pub async fn drop_member(visit: &Visit) -> Reply {
    let dropped =
        DroppedMember { remediation_id: visit.form.required("remediationId")?, comment: visit.form.optional("reason") };
    open(visit, &batches::drop_member(&visit.app.remediator, &visit.actor, visit.id()?, dropped).await?)
}
