//! Fixes: proposing, approving, applying and verifying them.

pub mod batches;
mod blockers;
pub mod change_requests;
mod cluster_gates;
mod decision;
mod export;
mod gates;
mod history;
pub mod host;
mod intervention;
pub mod planning;
mod proposal;
mod sealed;
mod service;
pub mod settings;
mod transition;
mod worker;

pub use blockers::{BlockerFix, BlockerProposals, propose_for_blocker};
pub use decision::{Approval, Rejection, approve, reject};
pub use export::{Export, ExportedFile, export};
pub use history::{backup, get, list};
pub use intervention::{Abandonment, NewWaiver, abandon, waive};
pub use proposal::{BulkProposal, Proposal, ProposalResult, propose, propose_many, rollback};
pub use service::{MOST_AT_ONCE, Options, Remediator};
pub use settings::freeze_if_approved;
pub use transition::end_lapsed;
pub use worker::run;
