//! Which syntax a text has, and how the YAML parser is set up.

use serde_saphyr::{NonFiniteFloatPolicy, Options};

use super::error::{Cause, DecodeError, MAX_DEPTH};

/// At the greatest depth the YAML parser needs more stack than a thread has.
const YAML_STACK_BYTES: usize = 16 << 20;
/// How far aliases may grow a file beyond what its own length could hold.
pub(super) const ALIAS_NODES: usize = 250_000;
pub(super) const ALIAS_BYTES: usize = 16 << 20;

pub(super) fn require_plain_text(text: &str) -> Result<(), DecodeError> {
    if text.contains('\0') {
        return Err(Cause::NotText.into());
    }
    if text.trim_start().starts_with("```") {
        return Err(Cause::Fenced.into());
    }
    Ok(())
}

/// YAML in flow style begins so too.
pub(super) fn begins_as_json(text: &str) -> bool {
    text.trim_start().starts_with(['{', '['])
}

/// For a text of at most `length` bytes.
pub(super) fn yaml_options(length: usize) -> Options {
    serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_reader_input_bytes: None,
            max_depth: MAX_DEPTH,
            max_documents: usize::MAX,
            max_events: usize::MAX,
            max_merge_keys: usize::MAX,
            max_nodes: length.saturating_add(ALIAS_NODES),
            max_total_scalar_bytes: length.saturating_mul(2).saturating_add(ALIAS_BYTES),
            enforce_alias_anchor_ratio: false,
        },
        emit_comments: false,
        with_snippet: false,
        strict_booleans: true,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
    }
}

pub(super) fn on_a_deep_stack<T>(parse: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(YAML_STACK_BYTES, YAML_STACK_BYTES, parse)
}
