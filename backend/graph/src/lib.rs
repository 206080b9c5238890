//! Kubernetes objects of any kind, the references between them, and what could not be seen. Nothing here does I/O.
//!
//! Of each object a [`Graph`] keeps what all kinds share: its metadata, its references and the common part of its
//! status. Whoever needs more of a kind attaches a typed view to its objects.

#![deny(missing_docs)]

mod condition;
mod coverage;
mod gitops;
mod graph;
mod kind;
mod log;
mod meta;
mod nulls;
mod object;
mod parts;
mod reference;
mod request;
mod selector;
mod status;
mod text;
mod whole;

pub use condition::{Condition, Conditions, failed_webhook};
pub use coverage::{Origin, Visibility};
pub use gitops::FieldChange;
pub use graph::{Graph, Lookup};
pub use kind::GroupKind;
pub use log::{ErrorLine, Log};
pub use meta::{CLUSTER_NAME, LabelPool, Labels, Meta, Owner, Subject, holds_a_copy};
pub use nulls::parse_ignoring_nulls;
pub use object::{Body, Object};
pub use reference::Reference;
pub use request::{Coverage, Fetch, Listing, LogQuery};
pub use selector::{LabelError, Selector, validate_label};
pub use status::{Replicas, Status};
pub use text::{mentions, quotable, redact_text, shortened};
pub use whole::Whole;
