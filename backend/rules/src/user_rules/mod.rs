//! Rules that users write in YAML and CEL: their format, and what one says of one object.
//!
//! Nothing here knows a cluster. `rules::user` finds the objects that these rules are asked about.

mod cel;
mod compile;
mod document;
mod examples;
mod format;
mod judgement;
mod patch;
mod rule;

pub(crate) use self::cel::{JsonMap, MAX_COST_PER_CLUSTER, Meter, Variables};
pub use self::cel::{ROOMY_STACK_BYTES, with_room_on_stack};
pub(crate) use compile::compile;
pub use compile::{MAX_PACK_BYTES, RuleError};
pub(crate) use document::{NO_CLUSTER, OUTLINE, for_snapshot, whole};
pub use examples::ExampleResult;
pub(crate) use format::Via;
pub use format::{ManualPage, rule_schema};
pub use rule::UserRule;
pub(crate) use rule::{Relation, Selection, UserFix};
