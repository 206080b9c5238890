//! One remediation: its plan to approve, then its progress, then its outcome.

use super::change_request::Card;
use super::{Decision, approval, rejection, second_person_rule};
use crate::domain::{
    FindingRecord, JournalEntry, Remediation, RemediationFilter, RemediationState as State, StepState,
};
use crate::fleet::findings;
use crate::http::pages::keys::{chosen_keys, key_choices};
use crate::http::pages::prelude::*;
use crate::remediation::{self, Abandonment, NewWaiver, Proposal, batches};

#[derive(Template)]
#[template(path = "fixes/fix.html")]
struct FixPage<'a> {
    change_request: Card<'a>,
    visit: &'a Visit,
    fix: Remediation,
    record: FindingRecord,
    /// The latest proposal to revert it.
    rollback: Option<Remediation>,
    why_not_approve: Option<&'static str>,
    /// Whether it is in a batch, all of whose clusters the viewer has access to.
    sees_batch: bool,
}

async fn load(visit: &Visit) -> Result<Remediation> {
    remediation::get(&visit.app.remediator, &visit.actor, visit.id()?).await
}

pub async fn show(visit: &Visit) -> Reply {
    let (app, actor, fix) = (&visit.app, &visit.actor, load(visit).await?);
    let record = findings::get(&app.fleet, actor, fix.finding_id).await?;
    let filter = RemediationFilter { rollback_of: Some(fix.id), ..RemediationFilter::default() };
    let rollback = remediation::list(&app.remediator, actor, &filter, &Paging::first(1)).await?.items.pop();
    let why_not_approve = second_person_rule(visit, &fix.proposal.person).await?;
    let change_request = Card::load(visit, &fix).await?;
    let sees_batch = match fix.batch_id() {
        Some(batch) => batches::is_visible(&app.remediator, actor, batch).await?,
        None => false,
    };
    visit.show(&FixPage { change_request, visit, fix, record, rollback, why_not_approve, sees_batch })
}

fn name_to_type(fix: &Remediation) -> Option<&str> {
    fix.plan.effects.may_roll_nodes().then_some(&fix.cluster_name)
}

impl FixPage<'_> {
    fn path(&self, rest: &str) -> String {
        format!("/remediations/{}{rest}", self.fix.id)
    }

    fn seconds_between_polls(&self) -> u32 {
        if self.fix.state().is_underway() { 1 } else { 15 }
    }

    fn decision(&self) -> Decision<'_> {
        Decision {
            visit: self.visit,
            path: self.path(""),
            plan_hash: &self.fix.plan_hash,
            confirm: name_to_type(&self.fix),
            managed_by: self.fix.plan.managed_by.as_deref(),
            why_not: self.why_not_approve,
        }
    }

    /// The way from proposal to verification, cut short where it ended early.
    fn stages(&self) -> Vec<Badge> {
        let fix = &self.fix;
        let is_applied = fix.execution.journal.iter().all(JournalEntry::is_done);
        let way = match fix.execution.was_applied_outside() {
            true => vec![(true, "Proposed"), (true, "Applied outside")],
            false => vec![(true, "Proposed"), (fix.approval.is_some(), "Approved"), (is_applied, "Applied")],
        };
        let mut ahead = way.into_iter().chain([(fix.state() == State::Verified, "Verified")]).peekable();
        let mut stages = Vec::new();
        while let Some((_, label)) = ahead.next_if(|(is_reached, _)| *is_reached) {
            stages.push(Badge::new(Tone::Good, "check", label));
        }
        match fix.state() {
            State::Verified => {}
            state if state.has_ended() => stages.push(state.badge()),
            state => {
                ahead.next();
                let awaited = Badge::new(Tone::Warn, "clock", "Awaiting approval");
                let starting = Badge::new(Tone::Info, "busy", "Starting");
                stages.push(match state {
                    State::Proposed => awaited,
                    State::Approved if fix.execution.waiting_for.is_empty() => starting,
                    _ => fix.badge(),
                });
                stages.extend(ahead.map(|(_, label)| Badge::new(Tone::Quiet, "circle", label)));
            }
        }
        stages
    }

    fn impact(&self) -> (Badge, String) {
        let effects = &self.fix.plan.effects;
        let warning = Badge::new(Tone::Warn, "warning", "Warning");
        match effects.replaces_nodes {
            0 if effects.releases_changes => (warning, "Releases waiting changes, which may replace nodes".to_owned()),
            0 => (Badge::new(Tone::Info, "info", "Note"), "Replaces no node".to_owned()),
            nodes => (warning, format!("Replaces {}", ui::count(nodes, "node"))),
        }
    }

    /// The dry run and the way back no longer matter once it has ended with nothing in the cluster.
    fn shows_checks(&self) -> bool {
        let execution = &self.fix.execution;
        !execution.state.has_ended() || execution.has_written() && execution.state != State::RolledBack
    }

    fn step_badge(&self, index: &usize) -> Badge {
        match self.fix.execution.journal.get(*index).map(|entry| entry.state).unwrap_or_default() {
            StepState::Pending => Badge::new(Tone::Quiet, "circle", "Not done"),
            StepState::Sent if self.fix.state().has_ended() => Badge::new(Tone::Warn, "warning", "May have been done"),
            StepState::Sent => Badge::new(Tone::Info, "busy", "Sent"),
            StepState::Written | StepState::Met => Badge::new(Tone::Good, "check", "Done"),
        }
    }

    fn offers_keys(&self) -> bool {
        let fix = &self.fix;
        let is_open = fix.state() == State::Proposed && fix.rollback_of.is_none() && fix.batch_id().is_none();
        is_open && !fix.is_export_only && self.record.finding.keys.len() > 1
    }

    fn keys(&self) -> &[String] {
        self.fix.proposal.keys.as_ref().unwrap_or(&self.record.finding.keys)
    }

    fn can_be_proposed_again(&self) -> bool {
        let has_come_to_nothing = matches!(self.fix.state(), State::Stale | State::Rejected | State::Failed);
        has_come_to_nothing && self.fix.rollback_of.is_none() && self.record.is_live()
    }

    fn why_no_rollback(&self) -> Option<String> {
        self.fix.execution.why_no_rollback(&self.fix.plan).map(|reason| format!("not possible: {reason}"))
    }

    /// The gates that hold it and that an admin could still waive.
    fn waivable_gates(&self) -> ui::Choices {
        let closed = self.fix.execution.waiting_for.iter().map(|closed| closed.gate);
        let is_waived = |gate| self.fix.waivers.iter().any(|waiver| waiver.gate == gate);
        ui::choices(closed.filter(|gate| gate.is_waivable() && !is_waived(*gate)).map(|gate| (gate, gate)))
    }

    fn why_not_waive(&self) -> Option<&'static str> {
        self.why_not_approve.map(|_| "you proposed this, so someone else must waive its gates")
    }

    /// Whether it holds its cluster's lock, and a rejection cannot free that.
    fn is_stuck(&self) -> bool {
        let execution = &self.fix.execution;
        let is_waiting = !execution.waiting_for.is_empty() || execution.state == State::Verifying;
        execution.state.holds_lock() && is_waiting && !execution.can_be_rejected()
    }
}

fn open(visit: &Visit, fix: &Remediation) -> Reply {
    visit.go(format!("/remediations/{}", fix.id))
}

pub async fn approve(visit: &Visit) -> Reply {
    let fix = load(visit).await?;
    open(
        visit,
        &remediation::approve(&visit.app.remediator, &visit.actor, fix.id, approval(visit, name_to_type(&fix))?)
            .await?,
    )
}

pub async fn reject(visit: &Visit) -> Reply {
    open(visit, &remediation::reject(&visit.app.remediator, &visit.actor, visit.id()?, rejection(visit)).await?)
}

/// From fresh data, with the same keys unless others were ticked.
pub async fn propose_again(visit: &Visit) -> Reply {
    let fix = load(visit).await?;
    let proposal = Proposal { keys: chosen_keys(visit).or(fix.proposal.keys) };
    open(visit, &remediation::propose(&visit.app.remediator, &visit.actor, fix.finding_id, proposal).await?)
}

pub async fn roll_back(visit: &Visit) -> Reply {
    open(visit, &remediation::rollback(&visit.app.remediator, &visit.actor, visit.id()?).await?)
}

pub async fn waive(visit: &Visit) -> Reply {
    let waiver = NewWaiver { gate: visit.form.text("gate").to_owned(), reason: visit.form.text("reason").to_owned() };
    open(visit, &remediation::waive(&visit.app.remediator, &visit.actor, visit.id()?, waiver).await?)
}

pub async fn abandon(visit: &Visit) -> Reply {
    let abandonment = Abandonment { reason: visit.form.text("reason").to_owned() };
    open(visit, &remediation::abandon(&visit.app.remediator, &visit.actor, visit.id()?, abandonment).await?)
}
