//! Revisions, by which a change that was based on an old reading is kept from overwriting a newer one.

use std::fmt;

use serde_json::{Value, json};

use super::secret;

/// Something that people edit, in a form or through the API.
pub trait Editable {
    /// What a message calls it.
    const NOUN: &'static str;

    /// All that people edit, and nothing that changes by itself, such as the time of a scan.
    fn editable(&self) -> Value;

    fn revision(&self) -> Revision {
        let digest = secret::digest(self.editable().to_string());
        Revision(format!("{}.{digest:.20}", Self::NOUN.replace(' ', "-")))
    }
}

impl<T: Editable> Editable for &T {
    const NOUN: &'static str = T::NOUN;

    fn editable(&self) -> Value {
        T::editable(self)
    }
}

impl Editable for unstick_rules::Settings {
    const NOUN: &'static str = "rule settings";

    fn editable(&self) -> Value {
        json!(self)
    }
}

/// Names one state of something [`Editable`]. The API sends it as the `ETag`, and a form holds it in a hidden field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Revision(pub String);

impl Revision {
    /// Whether both are of the same kind of thing.
    pub fn is_comparable_to(&self, other: &Self) -> bool {
        self.0.split('.').next() == other.0.split('.').next()
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
