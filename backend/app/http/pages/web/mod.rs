//! A request for a page, and what it carries.

pub mod assets;
mod fields;
mod notice;
mod stash;
pub mod unsent;
mod visit;

pub use fields::Fields;
pub use notice::Notice;
pub use stash::Stash;
pub use visit::{Guest, Reply, Visit, html};
