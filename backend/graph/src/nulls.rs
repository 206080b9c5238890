//! Fields that are null.

use serde::de::DeserializeOwned;
use serde_json::Value;

/// Kubernetes takes a null for an absent field. Few objects have one, so only those pay for dropping it.
pub fn parse_ignoring_nulls<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    serde_json::from_str(json).or_else(|_| {
        let mut value = serde_json::from_str(json)?;
        drop_nulls(&mut value);
        serde_json::from_str(&value.to_string())
    })
}

pub(crate) fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            // A variable's value is the user's own, nulls included.
            fields.iter_mut().filter(|(name, _)| *name != "value").for_each(|(_, field)| drop_nulls(field));
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
