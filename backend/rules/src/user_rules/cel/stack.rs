//! Parsing and evaluating recurse as deep as an expression is, so both need a large stack.

/// Enough for the deepest expression in a build without optimisation. Only the part that is used takes memory.
const NEEDED_BYTES: usize = 32 << 20;
/// A thread with this much stack runs users' rules without a stack being mapped for each cluster.
pub const ROOMY_STACK_BYTES: usize = NEEDED_BYTES + (8 << 20);

/// Does work on a stack that has room for users' rules. Rules that run within it find that room already there.
pub fn with_room_on_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(NEEDED_BYTES, ROOMY_STACK_BYTES, work)
}
