//! All of an object, for a reader that needs fields which are not known beforehand.

use serde_json::Value;

/// An object's top fields, each as JSON. Reading one needs no pass over the others.
pub struct Whole(Box<[(Box<str>, Box<str>)]>);

impl Whole {
    pub(crate) fn new<'a>(fields: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        Self(fields.map(|(name, json)| (name.into(), json.into())).collect())
    }

    /// The name and the JSON of each field.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, json)| (&**name, &**json))
    }

    /// Fails if it is nested too deeply.
    pub fn to_value(&self) -> serde_json::Result<Value> {
        self.fields().map(|(name, json)| Ok((name, serde_json::from_str::<Value>(json)?))).collect()
    }
}
