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

    /// The object without its `managedFields`, and with these fields, which the items of a list may lack.
    pub fn joined(&self, api_version: &str, kind: &str, namespace: &str) -> serde_json::Result<String> {
        let lacks_namespace = !namespace.is_empty() && !self.metadata.contains_key("namespace");
        let metadata = JoinedMetadata { namespace: lacks_namespace.then_some(namespace), rest: &self.metadata };
        serde_json::to_string(&Joined { api_version, kind, metadata, rest: &self.fields })
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Joined<'a> {
    api_version: &'a str,
    kind: &'a str,
    metadata: JoinedMetadata<'a>,
    #[serde(flatten)]
    rest: &'a Entries<'a>,
}

#[derive(Serialize)]
struct JoinedMetadata<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<&'a str>,
    #[serde(flatten)]
    rest: &'a Entries<'a>,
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
