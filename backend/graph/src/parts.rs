//! An object's JSON, split in one pass into its fields and those of its metadata.

use std::borrow::{Borrow, Cow};
use std::collections::BTreeMap;
use std::fmt;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

type Entries<'a> = BTreeMap<Key<'a>, &'a RawValue>;

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl Borrow<str> for Key<'_> {
    fn borrow(&self) -> &str {
        &self.0
    }
}

#[derive(Default)]
pub(crate) struct Parts<'a> {
    /// Without `apiVersion`, `kind` and `metadata`.
    fields: Entries<'a>,
    /// Without `managedFields`.
    metadata: Entries<'a>,
    /// It can be half of an object, and is seldom needed.
    pub managed_fields: Option<&'a RawValue>,
}

impl<'a> Parts<'a> {
    /// A null counts as absent.
    pub fn get(&self, field: &str) -> Option<&'a RawValue> {
        self.fields.get(field).copied().filter(|json| json.get() != "null")
    }

    pub fn metadata(&self) -> serde_json::Result<String> {
        serde_json::to_string(&self.metadata)
    }

    /// The name and the JSON of each field but `apiVersion`, `kind` and `metadata`.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        self.fields.iter().map(|(name, json)| (name.borrow(), json.get()))
    }

    pub fn names_namespace(&self) -> bool {
        self.metadata.contains_key("namespace")
    }
}

impl<'de> Deserialize<'de> for Parts<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Parts::default())
    }
}

impl<'de> Visitor<'de> for Parts<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key::<Key>()? {
            match key.0.as_ref() {
                "apiVersion" | "kind" => _ = map.next_value::<IgnoredAny>()?,
                "metadata" => self.metadata = map.next_value::<Option<Entries>>()?.unwrap_or_default(),
                _ => _ = self.fields.insert(key, map.next_value()?),
            }
        }
        self.managed_fields = self.metadata.remove("managedFields");
        if self.metadata.get("namespace").is_some_and(|json| ["null", r#""""#].contains(&json.get())) {
            self.metadata.remove("namespace");
        }
        Ok(self)
    }
}
