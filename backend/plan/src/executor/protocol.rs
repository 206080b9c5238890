//! What the executor asks for, and what it is told. A step is named by its index in the plan.

use crate::{ClosedGate, Gate, NoPlan, Progress, StepStatus};

/// The one thing to do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Asks what people and settings allow now. Gives [`Observation::Policy`].
    CheckPolicy,
    /// Reads the cluster, and makes the plan again. Gives [`Observation::Survey`].
    Survey,
    /// Asks the API server whether it would accept a step. Gives [`Observation::Done`].
    DryRun(usize),
    /// Keeps a copy of the objects that the plan changes. Gives [`Observation::Done`].
    BackUp,
    /// Reads a step's object. Gives [`Observation::Step`].
    Inspect(usize),
    /// Sends a step's write, once. Gives [`Observation::Write`].
    Write(usize),
    /// Leaves a Kubernetes Event on a step's object. Gives [`Observation::Done`].
    LeaveEvent(usize),
    /// Reads the cluster, and compares it with the goal. Gives [`Observation::Progress`].
    Verify,
    /// Ends the round.
    Pause(Pause),
    /// There is no more to do.
    Stop,
}

/// How long to wait before the next round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// Not at all: it has moved on.
    None,
    /// Briefly at first, then for the poll interval.
    Poll,
    /// Ever longer: the cluster's own state holds it, and may for days.
    BackOff,
    /// Until a setting or another remediation changes, or else for the poll interval.
    UntilPolicyChanges,
}

/// The result of an effect.
#[derive(Clone, Debug, PartialEq)]
pub enum Observation {
    Policy(Policy),
    Survey(Survey),
    Step(StepStatus),
    Write(WriteOutcome),
    Progress {
        progress: Progress,
        /// A fix of some of a finding's keys leaves the finding open for the others.
        is_still_found: bool,
    },
    /// The effect succeeded, and has nothing to report.
    Done,
    /// Any effect can fail, and so can the saving of a state.
    Error(StepError),
}

/// What people and settings allow.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Policy {
    pub closed: Vec<ClosedGate>,
    /// The gates that a person has let this remediation pass.
    pub waived: Vec<Gate>,
    pub withdrawal: Option<Withdrawal>,
}

/// Why a remediation is no longer wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Withdrawal {
    ClusterRemoved,
    BatchStopped,
    /// A scan no longer finds the fault.
    FaultGone,
}

/// What a fresh reading of the cluster shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Survey {
    /// How the plan that would be made now differs, unless the approved one [covers](crate::Plan::covers) it. The error
    /// says why none would be made.
    pub difference: Result<Option<String>, NoPlan>,
    /// The gates that the cluster's state has closed.
    pub closed: Vec<ClosedGate>,
}

/// What became of a write that got an answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WriteOutcome {
    Applied,
    /// The object was already as the step would leave it, and nothing was sent.
    AlreadyDone,
    Stale(String),
    Waiting(String),
}

/// Why an effect failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StepError {
    /// Trying again may help. A write that fails so may have landed, or may still land.
    #[error("{0}")]
    Retryable(String),
    /// It would fail in the same way again.
    #[error("{0}")]
    Refused(String),
}
