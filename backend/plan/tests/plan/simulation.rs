//! A host in which anything can go wrong, as a seed decides. It checks each write and each save as it happens.

use std::collections::BTreeSet;
use std::future::pending;
use std::time::Duration;

use futures::FutureExt;
use jiff::{SignedDuration, Timestamp};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::json;
use unstick_plan::executor::{
    Clock, Execution, Host, Job, JournalEntry, Pause, Policy, RemediationState, Saved, State, StepError, StepState,
    Survey, Withdrawal, WriteOutcome, drive,
};
use unstick_plan::{Gate, NoPlan, Progress, StepStatus, Write};

use crate::cluster::Cluster;

/// Enough for every deadline to pass, at a minute or more for each.
const CALM_ROUNDS: u32 = 60;

/// What can befall a remediation, and last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Adversity {
    Frozen,
    Unhealthy,
    Unreachable,
    Panicking,
    ControllersDown,
    PlanChanged,
    BatchStopped,
}

pub struct Simulation<'a> {
    job: &'a Job,
    random: TestRng,
    /// How many more calls of the host may go wrong.
    turmoil: u32,
    rounds_left: u32,
    time: Timestamp,
    /// The true time, and the true time at which the process started.
    elapsed: Duration,
    started: Duration,
    /// Writes that are on their way, each with its step and the time at which it arrives.
    in_flight: Vec<(usize, Write, Duration)>,
    is_waived: bool,
    has_backup: bool,
    /// What this process has been told since its last write.
    was_told_of_open_gates: bool,
    was_told_of_same_plan: bool,
    pub cluster: Cluster,
    pub saved: Execution,
    pub adversities: BTreeSet<Adversity>,
    /// How often each step's write has landed.
    pub landed: Vec<u32>,
    pub done_by_another: bool,
    /// A failed `assert!` would pass for one of the host's panics, so faults are collected.
    pub violations: Vec<String>,
    /// The kinds of event that this history had.
    pub met: BTreeSet<&'static str>,
}

impl<'a> Simulation<'a> {
    /// Runs one history, through as many processes as it takes, until it has ended or has long been calm.
    pub fn run(job: &'a Job, seed: u64) -> Self {
        let seed_bytes = [seed.wrapping_mul(0x9e37_79b9_7f4a_7c15).to_le_bytes(), (!seed).to_le_bytes()].concat();
        let mut simulation = Self {
            job,
            random: TestRng::from_seed(RngAlgorithm::XorShift, &seed_bytes),
            turmoil: 0,
            rounds_left: CALM_ROUNDS,
            time: Timestamp::UNIX_EPOCH + SignedDuration::from_hours(500_000),
            elapsed: Duration::ZERO,
            started: Duration::ZERO,
            in_flight: Vec::new(),
            is_waived: false,
            has_backup: false,
            was_told_of_open_gates: false,
            was_told_of_same_plan: false,
            cluster: Cluster::new(),
            saved: Execution::proposed(&job.plan),
            adversities: BTreeSet::new(),
            landed: vec![0; job.plan.steps.len()],
            done_by_another: false,
            violations: Vec::new(),
            met: BTreeSet::new(),
        };
        simulation.turmoil = simulation.below(120) as u32;
        if simulation.below(20) > 0 {
            simulation.saved.state = RemediationState::Approved;
        }
        while simulation.rounds_left > 0 {
            let execution = simulation.saved.clone();
            if drive(job, &mut simulation, execution).now_or_never().is_some() {
                break;
            }
            (simulation.was_told_of_open_gates, simulation.was_told_of_same_plan) = (false, false);
            simulation.started = simulation.elapsed;
        }
        simulation.pass(Duration::from_secs(3600));
        simulation
    }

    fn below(&mut self, bound: u64) -> u64 {
        self.random.next_u64() % bound
    }

    /// Whether this misfortune strikes, as it does once in so many chances.
    fn strikes(&mut self, name: &'static str, once_in: u64) -> bool {
        let strikes = self.turmoil > 0 && self.below(once_in) == 0;
        if strikes {
            self.met.insert(name);
        }
        strikes
    }

    fn require(&mut self, holds: bool, otherwise: &str) {
        if !holds {
            self.violations.push(format!("{otherwise}, with {:?}", self.saved));
        }
    }

    fn has(&self, adversity: Adversity) -> bool {
        self.adversities.contains(&adversity)
    }

    fn pass(&mut self, time: Duration) {
        (self.elapsed, self.time) = (self.elapsed + time, self.time + time);
        let now = self.elapsed;
        for (step, write, _) in self.in_flight.extract_if(.., |(.., arrives)| *arrives <= now).collect::<Vec<_>>() {
            if self.deliver(step, &write) {
                self.met.insert("late landing");
            }
        }
    }

    fn deliver(&mut self, step: usize, write: &Write) -> bool {
        let has_landed = self.cluster.receive(&self.job.plan.steps[step], write);
        self.landed[step] += u32::from(has_landed);
        has_landed
    }

    /// What others do between any two calls.
    fn meanwhile(&mut self) {
        use Adversity::*;
        self.turmoil = self.turmoil.saturating_sub(1);
        self.pass(Duration::from_millis(200));
        for adversity in [Frozen, Unhealthy, Unreachable, Panicking, ControllersDown, PlanChanged, BatchStopped] {
            let once_in = if self.has(adversity) { 12 } else { 150 };
            if self.strikes("adversity", once_in) && !self.adversities.remove(&adversity) {
                self.adversities.insert(adversity);
            }
        }
        let kind = ["Cluster", "Machine", "ClusterClass"][self.below(3) as usize];
        for (field, once_in) in [("unrelated", 15), ("relied", 120), ("value", 120)] {
            if self.strikes("concurrent edit", once_in) {
                self.cluster.edit(kind, |object| object["spec"][field] = json!("theirs"));
            }
        }
        if self.strikes("script", 200) {
            for step in &self.job.plan.steps {
                if let StepStatus::Ready(write) = self.cluster.status(step) {
                    self.done_by_another |= self.cluster.receive(step, &write);
                }
            }
        }
        if self.strikes("clock jump", 40) {
            let minutes = self.below(2000) as i64 - 30;
            self.time += SignedDuration::from_mins(minutes);
        }
        self.is_waived |= self.strikes("waiver", 100);
        if self.saved.can_be_rejected() && !self.saved.may_have_written() && self.strikes("rejection", 300) {
            self.saved.end(RemediationState::Rejected, "Rejected.".to_owned(), self.time);
        }
        if self.saved.state.holds_lock() && self.strikes("abandonment", 400) {
            self.saved.fail(&self.job.plan, "Abandoned.", self.time);
        }
    }

    async fn may_crash(&mut self, once_in: u64) {
        if self.strikes("crash", once_in) {
            pending::<()>().await;
        }
    }

    /// The start of every call of the database.
    async fn query(&mut self) -> Result<(), StepError> {
        self.meanwhile();
        self.may_crash(40).await;
        if self.strikes("database error", 50) { Err(StepError::Retryable("disk I/O".to_owned())) } else { Ok(()) }
    }

    /// The start of every request to the cluster.
    async fn request(&mut self) -> Result<(), StepError> {
        self.meanwhile();
        self.may_crash(40).await;
        if self.has(Adversity::Panicking) {
            self.met.insert("panic");
            // As `panic!`, but without a message for each on standard error.
            std::panic::resume_unwind(Box::new(()));
        }
        if self.has(Adversity::Unreachable) || self.strikes("timeout", 25) {
            return Err(StepError::Retryable("no answer".to_owned()));
        }
        if self.strikes("refusal", 150) { Err(StepError::Refused("forbidden".to_owned())) } else { Ok(()) }
    }

    fn is_applied(&self) -> bool {
        self.job.plan.steps.iter().all(|step| self.cluster.status(step) == StepStatus::Done)
    }
}

impl Host for Simulation<'_> {
    fn now(&self) -> Clock {
        Clock { time: self.time, uptime: self.elapsed - self.started }
    }

    async fn load(&mut self) -> Result<Execution, StepError> {
        self.query().await.map(|()| self.saved.clone())
    }

    async fn save(&mut self, before: &Execution, state: &State) -> Result<Saved, StepError> {
        self.query().await?;
        if before.state != self.saved.state {
            return Ok(Saved::Overtaken);
        }
        self.saved = state.execution.clone();
        let is_unrecorded = |(entry, landed): (&_, &u32)| *landed > 0 && !says_written(entry);
        let forgets = self.saved.journal.iter().zip(&self.landed).any(is_unrecorded);
        self.require(!forgets, "the journal denies a write");
        self.may_crash(40).await;
        Ok(Saved::Yes)
    }

    async fn pause(&mut self, pause: Pause) {
        if pause != Pause::None {
            let seconds = if self.turmoil > 0 { 1 + self.below(90) } else { 120 };
            self.pass(Duration::from_secs(seconds));
        }
        if !self.has(Adversity::ControllersDown) {
            self.cluster.edit("ClusterClass", |class| class["status"]["observedGeneration"] = json!(1));
        }
        self.rounds_left -= u32::from(self.turmoil == 0);
        if self.rounds_left == 0 {
            pending::<()>().await;
        }
    }

    async fn check_policy(&mut self) -> Result<Policy, StepError> {
        self.query().await?;
        self.was_told_of_open_gates = !self.has(Adversity::Frozen);
        Ok(Policy {
            closed: self.has(Adversity::Frozen).then(|| Gate::Freeze.closed("frozen")).into_iter().collect(),
            // A waiver of a freeze must count for nothing.
            waived: if self.is_waived { vec![Gate::Etcd, Gate::Freeze] } else { Vec::new() },
            withdrawal: self.has(Adversity::BatchStopped).then_some(Withdrawal::BatchStopped),
        })
    }

    async fn survey(&mut self, execution: &Execution) -> Result<Survey, StepError> {
        self.request().await?;
        let change = self.has(Adversity::PlanChanged).then(|| "it would replace more nodes".to_owned());
        let difference = if self.is_applied() { Err(NoPlan::Gone) } else { Ok(change) };
        let may_pass = !self.has(Adversity::Unhealthy) || self.is_waived || execution.has_moved_cluster(&self.job.plan);
        self.was_told_of_same_plan = difference == Ok(None) && may_pass;
        let closed = self.has(Adversity::Unhealthy).then(|| Gate::Etcd.closed("no quorum"));
        Ok(Survey { difference, closed: closed.into_iter().collect() })
    }

    async fn dry_run(&mut self, _: usize) -> Result<(), StepError> {
        self.request().await
    }

    async fn back_up(&mut self) -> Result<(), StepError> {
        self.request().await.map(|()| self.has_backup = true)
    }

    async fn inspect(&mut self, step: usize) -> Result<StepStatus, StepError> {
        self.request().await.map(|()| self.cluster.status(&self.job.plan.steps[step]))
    }

    async fn write(&mut self, step: usize) -> Result<WriteOutcome, StepError> {
        let is_journaled = self.saved.journal[step].state == StepState::Sent;
        let is_in_order = self.saved.next_step() == step;
        self.require(is_journaled && is_in_order, "a write is not the journal's next");
        // It can be abandoned between the saving of its journal and this call.
        let is_running = matches!(self.saved.state, RemediationState::Applying | RemediationState::Failed);
        self.require(is_running && self.has_backup, "a write is sent unapproved, or without a backup");
        let is_cleared =
            std::mem::take(&mut self.was_told_of_same_plan) & std::mem::take(&mut self.was_told_of_open_gates);
        self.require(is_cleared, "a write is sent without a fresh word on the plan and the gates");
        self.request().await?;
        let write = match self.cluster.status(&self.job.plan.steps[step]) {
            StepStatus::Ready(write) => write,
            StepStatus::Done => return Ok(WriteOutcome::AlreadyDone),
            StepStatus::Stale { reason, .. } => return Ok(WriteOutcome::Stale(reason)),
            StepStatus::Waiting(reason) => return Ok(WriteOutcome::Waiting(reason)),
        };
        let no_answer = Err(StepError::Retryable("no answer".to_owned()));
        if self.strikes("lost request", 6) {
            return no_answer;
        }
        if self.strikes("delayed request", 4) {
            let arrives = self.elapsed + Duration::from_secs(self.below(240));
            self.in_flight.push((step, write, arrives));
            self.may_crash(4).await;
            return no_answer;
        }
        self.deliver(step, &write);
        self.may_crash(6).await;
        if self.strikes("refusal by a proxy", 10) {
            return Err(StepError::Refused("forbidden".to_owned()));
        }
        if self.strikes("lost reply", 4) { no_answer } else { Ok(WriteOutcome::Applied) }
    }

    async fn leave_event(&mut self, _: usize) -> Result<(), StepError> {
        self.request().await
    }

    async fn verify(&mut self) -> Result<(Progress, bool), StepError> {
        self.request().await?;
        if self.is_applied() && !self.has(Adversity::ControllersDown) {
            self.met.insert("cure");
            return Ok((Progress::Cured, false));
        }
        Ok((Progress::Underway { done: 0, total: 1, detail: "0 of 1 node replaced".to_owned() }, true))
    }
}

/// Whether the journal owns up to a write of this step.
pub fn says_written(entry: &JournalEntry) -> bool {
    matches!(entry.state, StepState::Sent | StepState::Written)
}
