//! Remediations, their journals and their batches.

pub mod batches;
pub mod change_requests;
pub mod proposals;
pub mod queue;
mod records;
mod rows;

pub use records::{
    counts_by_state, cures_since, get, insert, list, live, save, sealed_backup, sealed_plan, set_sealed_backup,
};
