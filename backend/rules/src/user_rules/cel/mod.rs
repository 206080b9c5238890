//! CEL as users' rules have it: with Kubernetes' functions, and with a bound on all that an expression can do.

mod cost;
mod expression;
mod functions;
mod instrument;
mod paths;
mod scope;
mod stack;
mod values;

pub use cost::{MAX_COST_PER_CLUSTER, Meter};
pub use expression::{Expression, Failure};
pub use scope::Variables;
pub use stack::{ROOMY_STACK_BYTES, with_room_on_stack};
pub use values::JsonMap;
