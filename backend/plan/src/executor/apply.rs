//! From approved to applied. Each write is journaled before it is sent, and a write in doubt is settled by reading.

use std::time::Duration;

use super::obstacle::Obstacle;
use super::state::{Awaiting, Transition};
use super::{Effect, JournalEntry, Pause, Policy, RemediationState, StepError, StepState, Survey, WriteOutcome};
use crate::text::sentence;
use crate::{Action, ClosedGate, Gate, NoPlan, StepStatus};

/// How long a write that got no answer may still land. An API server gives up on a request after a minute.
const LANDING_TIME: Duration = Duration::from_secs(5 * 60);
const EVENT_ATTEMPTS: u32 = 8;

impl Transition<'_> {
    /// The way is clear if the plan is still the plan, the gates are open, and the dry runs pass.
    pub(super) fn on_survey(&mut self, survey: Survey) -> Effect {
        let mut closed = survey.closed;
        closed.retain(|closed| !(closed.gate.is_waivable() && self.state.waived.contains(&closed.gate)));
        let is_partly_blind = closed.iter().any(|closed| closed.gate == Gate::BlindSpot);
        let changed = match survey.difference {
            Ok(None) => None,
            // A plan that was made from a part of the data differs for that reason alone.
            Ok(Some(_)) if is_partly_blind => return self.handle(Obstacle::Held(closed)),
            Ok(Some(how)) => Some(format!("the cluster has changed, and the plan would now be another: {how}")),
            Err(blind @ NoPlan::Blind(_)) => return self.handle(Obstacle::Retryable(blind.to_string())),
            Err(refusal) => Some(refusal.to_string()),
        };
        if let Some(reason) = changed {
            return self.stale_unless_applied_outside(reason);
        }
        // Once it has set the cluster moving, these gates would hold it for its own rollout.
        if !closed.is_empty() && !self.state.execution.has_moved_cluster(self.plan) {
            return self.handle(Obstacle::Held(closed));
        }
        let step = self.state.execution.next_step();
        self.ask(Awaiting::DryRun(step), Effect::DryRun(step))
    }

    /// Tries the next step that can be tried yet. After the last, the way is clear.
    pub(super) fn dry_run_after(&mut self, tried: usize) -> Effect {
        let mut later = self.plan.steps.iter().enumerate().skip(tried + 1);
        match later.find(|(_, step)| !step.needs_earlier_steps) {
            Some((step, _)) => self.ask(Awaiting::DryRun(step), Effect::DryRun(step)),
            None if self.state.execution.state == RemediationState::Approved => {
                self.ask(Awaiting::Backup, Effect::BackUp)
            }
            None => self.prepare_write(),
        }
    }

    /// Saving this state takes the cluster's lock.
    pub(super) fn start(&mut self) -> Effect {
        self.state.execution.enter(RemediationState::Applying);
        self.state.execution.started_at = Some(self.now.time);
        self.state.is_cleared = true;
        self.moved_on()
    }

    pub(super) fn take_next_step(&mut self, closed: Vec<ClosedGate>) -> Effect {
        let step = self.state.execution.next_step();
        if step == self.plan.steps.len() {
            return self.leave_event();
        }
        // A write in doubt is settled whatever the policy, since that takes only a read.
        if !closed.is_empty() && !self.state.execution.has_write_in_doubt() {
            return self.handle(Obstacle::Held(closed));
        }
        self.ask(Awaiting::Inspection, Effect::Inspect(step))
    }

    pub(super) fn on_inspection(&mut self, status: StepStatus) -> Effect {
        let is_in_doubt = self.state.execution.has_write_in_doubt();
        let is_cleared = std::mem::take(&mut self.state.is_cleared);
        match status {
            StepStatus::Done => self.finish_step(is_in_doubt),
            StepStatus::Waiting(reason) => self.handle(Obstacle::Retryable(reason)),
            // The object has changed, so a write in doubt can no longer land. It may have landed before.
            StepStatus::Stale { reason, is_untouched: false } if is_in_doubt => {
                self.fail_step(&format!("its write got no answer, and someone has changed the object since: {reason}"))
            }
            StepStatus::Stale { reason, .. } => {
                self.journal(JournalEntry::default());
                self.handle(Obstacle::Stale(reason))
            }
            StepStatus::Ready(_) if self.can_no_longer_land() => {
                self.journal(JournalEntry::default());
                self.ask(Awaiting::Survey, Effect::Survey)
            }
            StepStatus::Ready(_) if is_cleared => self.prepare_write(),
            // Also when it is out of time: a plan that has changed is stale, and only a failure stops a batch.
            StepStatus::Ready(_) => self.ask(Awaiting::Survey, Effect::Survey),
        }
    }

    fn can_no_longer_land(&self) -> bool {
        let landing_time = LANDING_TIME.min(self.timeout);
        self.state.in_doubt_since.is_some_and(|since| self.now.uptime.saturating_sub(since) > landing_time)
    }

    fn prepare_write(&mut self) -> Effect {
        self.ask(Awaiting::LastPolicy, Effect::CheckPolicy)
    }

    pub(super) fn write_if_allowed(&mut self, policy: Policy) -> Effect {
        if let Some(effect) = policy.withdrawal.and_then(|withdrawal| self.withdraw(withdrawal)) {
            return effect;
        }
        if !policy.closed.is_empty() {
            return self.handle(Obstacle::Held(policy.closed));
        }
        // Nothing more is sent, so that the last write can be settled.
        if self.is_out_of_time() {
            let last_error = self.state.execution.waiting_for.first().map(|closed| closed.reason.clone());
            return self.handle(Obstacle::Retryable(last_error.unwrap_or_else(|| "it took too long".to_owned())));
        }
        let before = self.journal_now(StepState::Sent);
        self.state.in_doubt_since = Some(self.now.uptime);
        self.ask(Awaiting::Write(before), Effect::Write(self.state.execution.next_step()))
    }

    pub(super) fn on_write(&mut self, before: JournalEntry, outcome: WriteOutcome) -> Effect {
        let obstacle = match outcome {
            WriteOutcome::Applied => return self.finish_step(true),
            WriteOutcome::AlreadyDone => return self.finish_step(before.state == StepState::Sent),
            WriteOutcome::Stale(reason) => Obstacle::Stale(reason),
            WriteOutcome::Waiting(reason) => Obstacle::Retryable(reason),
        };
        self.journal(before);
        self.handle(obstacle)
    }

    pub(super) fn on_write_error(&mut self, before: JournalEntry, error: StepError) -> Effect {
        self.state.in_doubt_since = Some(self.now.uptime);
        match error {
            StepError::Retryable(reason) => self.handle(Obstacle::Retryable(reason)),
            // A refusal can come from a proxy as well, so the object has the last word.
            StepError::Refused(refusal) => self.ask(
                Awaiting::InspectionAfterRefusal { before, refusal },
                Effect::Inspect(self.state.execution.next_step()),
            ),
        }
    }

    pub(super) fn on_inspection_after_refusal(
        &mut self,
        before: JournalEntry,
        refusal: String,
        status: &StepStatus,
    ) -> Effect {
        match status {
            StepStatus::Done => return self.finish_step(true),
            // It may have landed and been overwritten. The next round says so.
            StepStatus::Stale { is_untouched: false, .. } => {}
            _ => drop(self.journal(before)),
        }
        self.handle(Obstacle::Refused(refusal))
    }

    fn finish_step(&mut self, is_our_write: bool) -> Effect {
        self.journal_now(if is_our_write { StepState::Written } else { StepState::Met });
        self.state.execution.waiting_for.clear();
        self.moved_on()
    }

    fn journal_now(&mut self, state: StepState) -> JournalEntry {
        self.journal(JournalEntry { state, at: Some(self.now.time) })
    }

    /// Sets the entry of the next step, and gives the one that it had.
    fn journal(&mut self, entry: JournalEntry) -> JournalEntry {
        let step = self.state.execution.next_step();
        self.state.execution.journal.get_mut(step).map(|slot| std::mem::replace(slot, entry)).unwrap_or_default()
    }

    /// On the last object that it changed, or else on the last that it made or deleted.
    fn leave_event(&mut self) -> Effect {
        let written = self.state.execution.written_steps(self.plan);
        match written.max_by_key(|(_, step)| matches!(step.action, Action::Patch(_))) {
            Some((step, _)) => self.ask(Awaiting::Event, Effect::LeaveEvent(step)),
            None => self.begin_verifying(),
        }
    }

    /// The fix stands even if its Event cannot be left.
    pub(super) fn on_event_error(&mut self, error: StepError) -> Effect {
        self.state.event_attempts += 1;
        if matches!(error, StepError::Retryable(_)) && self.state.event_attempts < EVENT_ATTEMPTS {
            return self.wait(vec![Gate::Retry.closed(error.to_string())], Pause::Poll);
        }
        self.state.remark = Some(sentence(&error.to_string()));
        self.begin_verifying()
    }
}
