//! Performs the executor's effects on real API servers. The server and `unstick fix` share this.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use serde_json::{Value, json};
use unstick_cluster::Connection;
use unstick_plan::executor::{
    Clock, Execution, Host, Job, Pause, Policy, Saved, State, StepError, Survey, WriteOutcome, drive,
};
use unstick_plan::text::sentence;
use unstick_plan::{Plan, Progress, Side, Step, StepStatus};

use super::planning::PlanSource;
use crate::domain::{Error, Result, Time};
use crate::fleet::ObservedCluster;

/// What differs between the server and the command line: where a remediation is kept, who may stop it, and how its
/// cluster is reached.
#[allow(async_fn_in_trait, reason = "callers name their environment's type, so they see whether its futures are Send")]
pub trait Environment {
    fn now(&self) -> Time;
    async fn load(&mut self) -> Result<Execution>;
    async fn save(&mut self, before: &Execution, state: &State, notes: &Notes) -> Result<Saved>;
    /// Waits that long, or less if something happens that may let the remediation go on.
    async fn wait(&mut self, pause: Pause, longest: Duration);
    async fn policy(&mut self) -> Result<Policy>;
    /// The plan that was approved, with its credentials.
    async fn plan(&self) -> Result<Plan>;
    async fn plan_source(&self) -> Result<PlanSource>;
    async fn observe(&self) -> Result<ObservedCluster>;
    async fn connect(&self, side: Side) -> Result<Connection>;
    /// Its name for the Kubernetes Event, and a sentence that says who approved it. It fails if none may be left.
    async fn signature(&self) -> Result<(String, String)>;
}

/// What the effects have learned that belongs in the next save.
#[derive(Default)]
pub struct Notes {
    /// When the last survey began.
    pub surveyed_at: Option<Time>,
    /// The objects that the plan changes, as a Kubernetes `List`.
    pub backup: Option<Value>,
    /// Whether the last verification still saw the finding.
    pub is_still_found: bool,
}

/// Works on a remediation until there is no more to do, and gives it as last saved.
pub async fn execute(job: &Job, execution: Execution, poll: Duration, environment: impl Environment) -> Execution {
    let mut host =
        LiveHost { environment, poll, delays: delays(poll), started: Instant::now(), notes: Notes::default() };
    drive(job, &mut host, execution).await
}

fn delays(poll: Duration) -> ExponentialBackoff {
    ExponentialBuilder::new().with_min_delay(poll / 8).with_max_delay(poll * 6).without_max_times().build()
}

struct LiveHost<E> {
    environment: E,
    poll: Duration,
    /// They grow for as long as the remediation does not move on.
    delays: ExponentialBackoff,
    started: Instant,
    notes: Notes,
}

impl From<Error> for StepError {
    fn from(error: Error) -> Self {
        if matches!(error, Error::Internal(_)) {
            tracing::error!(cause = error.cause(), "cannot advance the remediation");
        }
        match error {
            Error::Conflict(reason) => Self::Refused(reason),
            other => Self::Retryable(other.to_string()),
        }
    }
}

impl<E: Environment> LiveHost<E> {
    async fn step(&self, index: usize) -> Result<(Step, Connection)> {
        let step = self.environment.plan().await?.steps.into_iter().nth(index).ok_or(Error::NotFound("step"))?;
        let connection = self.environment.connect(step.side).await?;
        Ok((step, connection))
    }
}

impl<E: Environment> Host for LiveHost<E> {
    fn now(&self) -> Clock {
        Clock { time: self.environment.now().0, uptime: self.started.elapsed() }
    }

    async fn load(&mut self) -> Result<Execution, StepError> {
        Ok(self.environment.load().await?)
    }

    async fn save(&mut self, before: &Execution, state: &State) -> Result<Saved, StepError> {
        Ok(self.environment.save(before, state, &self.notes).await?)
    }

    async fn pause(&mut self, pause: Pause) {
        let delay = self.delays.next().unwrap_or(self.poll);
        let longest = match pause {
            Pause::None => return self.delays = delays(self.poll),
            Pause::Poll => delay.min(self.poll),
            Pause::BackOff => delay.max(self.poll),
            Pause::UntilPolicyChanges => self.poll,
        };
        self.environment.wait(pause, longest).await;
    }

    async fn check_policy(&mut self) -> Result<Policy, StepError> {
        Ok(self.environment.policy().await?)
    }

    async fn survey(&mut self, execution: &Execution) -> Result<Survey, StepError> {
        self.notes.surveyed_at = Some(self.environment.now());
        let (approved, source) = (self.environment.plan().await?, self.environment.plan_source().await?);
        let observed = self.environment.observe().await?;
        let (next_step, has_moved_cluster) = (execution.next_step(), execution.has_moved_cluster(&approved));
        let difference = source.plan(&observed).map(|fresh| {
            let is_covered = approved.covers(&fresh, next_step, has_moved_cluster);
            (!is_covered).then(|| approved.describe_difference(&fresh, next_step))
        });
        let closed = unstick_rules::closed_gates(&observed.snapshot, &approved);
        Ok(Survey { difference, closed })
    }

    async fn dry_run(&mut self, step: usize) -> Result<(), StepError> {
        let (step, connection) = self.step(step).await?;
        Ok(connection.dry_run(&step).await?)
    }

    async fn back_up(&mut self) -> Result<(), StepError> {
        let mut objects = BTreeMap::new();
        for step in self.environment.plan().await?.steps {
            if let Some(object) = self.environment.connect(step.side).await?.get(&step.object).await? {
                objects.insert((step.side, step.object), object);
            }
        }
        let items: Vec<Value> = objects.into_values().collect();
        self.notes.backup = Some(json!({ "apiVersion": "v1", "kind": "List", "items": items }));
        Ok(())
    }

    async fn inspect(&mut self, step: usize) -> Result<StepStatus, StepError> {
        let (step, connection) = self.step(step).await?;
        Ok(connection.status_of(&step).await?)
    }

    async fn write(&mut self, step: usize) -> Result<WriteOutcome, StepError> {
        let (step, connection) = self.step(step).await?;
        Ok(connection.perform(&step).await?.into())
    }

    async fn leave_event(&mut self, step: usize) -> Result<(), StepError> {
        let (plan, (name, approval)) = (self.environment.plan().await?, self.environment.signature().await?);
        let (step, connection) = self.step(step).await?;
        let reason = if plan.reverts { "FixRolledBack" } else { "FixApplied" };
        let message = format!("{} {approval}", sentence(&plan.title));
        Ok(connection.leave_event(&step.object, &format!("unstick-{name}"), reason, &message).await?)
    }

    async fn verify(&mut self) -> Result<(Progress, bool), StepError> {
        let (plan, observed) = (self.environment.plan().await?, self.environment.observe().await?);
        let progress = progress(&observed, &plan).await?;
        self.notes.is_still_found = progress == Progress::Cured && {
            let findings = unstick_rules::evaluate(&observed.snapshot, &observed.context).findings;
            findings.iter().any(|finding| finding.key() == plan.finding)
        };
        Ok((progress, self.notes.is_still_found))
    }
}

/// What the rule sees, and then what only a request can show.
async fn progress(observed: &ObservedCluster, plan: &Plan) -> Result<Progress> {
    let progress = unstick_rules::verify(&observed.snapshot, &observed.context, plan);
    for object in plan.must_accept_updates.iter().filter(|_| progress == Progress::Cured) {
        match observed.connection(Side::Management)?.accepts_update(object).await {
            Ok(()) => {}
            Err(error) if error.is_transient() => return Ok(Progress::Blind(error.to_string())),
            Err(error) => return Ok(Progress::Underway { done: 0, total: 1, detail: error.to_string() }),
        }
    }
    Ok(progress)
}
