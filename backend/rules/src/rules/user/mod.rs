//! Runs users' rules on a cluster: which objects each is asked about, what it finds, and its fix.

mod check;
mod fix;
mod manifests;
mod objects;
mod plan;
mod requests;

pub(crate) use check::check_all;
pub use check::rules_with_subjects;
pub(crate) use fix::{propose, require_subjects, verify};
pub use manifests::Linted;
pub(crate) use requests::{management_lists, workload_lists};
