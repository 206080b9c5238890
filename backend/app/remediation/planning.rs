//! Making a plan from fresh data, and trying it. The server and `unstick fix` share this.

use unstick_plan::{Choice, ClosedGate, FindingKey, Gate, NoPlan, Plan};

use crate::domain::{DryRun, DryRunResult, Error, Result};
use crate::fleet::ObservedCluster;

/// What a plan is made from, apart from the cluster itself.
pub enum PlanSource {
    /// A finding, and the keys that a person picked.
    Finding(FindingKey, Option<Vec<String>>),
    /// The applied plan that is to be reverted.
    RollbackOf(Box<Plan>),
}

impl PlanSource {
    pub fn plan(&self, observed: &ObservedCluster) -> Result<Plan, NoPlan> {
        match self {
            Self::Finding(finding, keys) => {
                unstick_rules::propose(&observed.snapshot, &observed.context, finding, &Choice { keys: keys.clone() })
            }
            Self::RollbackOf(applied) => unstick_rules::rollback(&observed.snapshot, applied),
        }
    }
}

/// A dry run that was not made, and why.
pub fn skipped(detail: impl Into<String>) -> DryRun {
    DryRun { result: DryRunResult::Skipped, detail: detail.into() }
}

/// Has the API server try each step that can be tried yet.
pub async fn dry_run(observed: &ObservedCluster, plan: &Plan, closed: &[ClosedGate]) -> Result<DryRun> {
    // These words are stored, so they must stay true after the obstacle has gone.
    let obstacle = closed.iter().find_map(|closed| match closed.gate {
        Gate::ReadOnly => {
            Some("The cluster was read-only at the time of planning, and a dry run needs write permission.")
        }
        Gate::ClassUnreconciled => {
            Some("The class was not reconciled at the time of planning, so the webhook would have accepted anything.")
        }
        _ => None,
    });
    if let Some(why) = obstacle {
        return Ok(skipped(format!("{why} Each write gets its dry run just before it is sent.")));
    }
    let mut untried = Vec::new();
    for (step, number) in plan.steps.iter().zip(1..).filter(|(step, _)| step.is_write()) {
        if step.needs_earlier_steps {
            untried.push(format!(" Step {number} gets its dry run once the steps before it are done."));
        } else if let Err(error) = observed.connection(step.side)?.dry_run(step).await {
            return Err(match error.is_transient() {
                true => Error::Unavailable(format!("the dry run of step {number} could not be made: {error}")),
                false => Error::Conflict(format!("there is no fix: the dry run of step {number} was refused: {error}")),
            });
        }
    }
    let result = if untried.is_empty() { DryRunResult::Passed } else { DryRunResult::Partial };
    Ok(DryRun { result, detail: format!("The API server accepted the dry run.{}", untried.concat()) })
}
