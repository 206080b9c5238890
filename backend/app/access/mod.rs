//! Who may do what: users, roles, tokens, sessions and the audit log.

mod attempts;
pub mod audit;
mod first_password;
pub mod housekeeping;
mod oidc;
mod passwords;
mod reach;
pub mod recovery;
mod refusal_budget;
pub mod refusals;
mod service;
pub mod sessions;
pub mod single_sign_on;
pub mod tokens;
mod unrecorded;
pub mod users;

pub use first_password::FIRST_ADMIN;
pub use service::{Access, Options};
