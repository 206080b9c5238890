//! Plans, the gates that hold them, and the executor that carries them out. Nothing here does I/O or reads a clock.

mod approval;
mod difference;
mod edit;
pub mod escapes;
pub mod executor;
mod gate;
mod goal;
mod kustomize;
mod plan;
pub mod redact;
mod script;
mod step;
mod subject;
pub mod text;

pub use edit::{Change, Edit, EditState, Guard, Path, Segment};
pub use gate::{ClosedGate, Gate};
pub use goal::{ArgsChange, Consequence, Cure, Goal};
pub use plan::{Action, Choice, Effects, Hold, NoPlan, ObjectRef, Plan, Progress, Side, Step, WayBack};
pub use step::{StepStatus, Write};
pub use subject::{FindingKey, Subject};
