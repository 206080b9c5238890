//! The one reader of YAML and JSON files. Its errors never quote the input, which may be a credential.

mod error;
mod gauge;
mod stream;
mod syntax;
mod tree;
mod utf8;
mod yaml_documents;

use std::borrow::Cow;

use serde_json::Value;

use self::syntax::{begins_as_json, on_a_deep_stack, require_plain_text, yaml_options};

pub use self::error::DecodeError;
pub(crate) use self::gauge::Gauge;
pub(crate) use self::stream::{Documents, Text};
pub(crate) use self::tree::{Room, TOO_LARGE, Tree, fits};

/// Every document of a YAML or JSON file, except the empty ones.
pub fn documents(bytes: &[u8]) -> Result<Vec<Value>, DecodeError> {
    let mut documents = parse(&text(bytes))?;
    documents.retain(|document| !document.is_null());
    Ok(documents)
}

pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

fn parse(text: &str) -> Result<Vec<Value>, DecodeError> {
    require_plain_text(text)?;
    let yaml = || {
        on_a_deep_stack(|| serde_saphyr::from_str_multiple_with_options(text, yaml_options(text.len())))
            .map_err(|error| DecodeError::of_yaml(&error, 0))
    };
    if !begins_as_json(text) {
        return yaml();
    }
    let json = serde_json::Deserializer::from_str(text).into_iter().collect::<Result<_, _>>();
    json.or_else(|not_json| yaml().map_err(|error| error.or_as_json(&not_json)))
}
