//! A cluster's labels, which selectors match.

use std::collections::BTreeMap;

use serde::Serialize;
use unstick_rules::validate_label;
use utoipa::ToSchema;

use super::{Error, Result};

const MOST_ASSIGNED: usize = 64;

/// Where a cluster's labels come from. Of two values for one key, `assigned` wins, and then `capi`.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct LabelSources {
    /// Set on it in Unstick.
    pub assigned: BTreeMap<String, String>,
    /// Those of its Cluster API Cluster, as last seen.
    pub capi: BTreeMap<String, String>,
    /// Set on its management cluster in Unstick.
    pub management: BTreeMap<String, String>,
}

impl LabelSources {
    pub fn merged(&self) -> BTreeMap<String, String> {
        let layers = [&self.management, &self.capi, &self.assigned];
        layers.into_iter().flatten().map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    /// Sets each label that has a value, and removes each that has none.
    pub fn assign(&mut self, changes: impl IntoIterator<Item = (String, Option<String>)>) -> Result<()> {
        for (key, value) in changes {
            let Some(value) = value else {
                self.assigned.remove(&key);
                continue;
            };
            validate_label(&key, &value).map_err(|error| Error::invalid("labels", error))?;
            self.assigned.insert(key, value);
        }
        if self.assigned.len() > MOST_ASSIGNED {
            return Err(Error::invalid("labels", format!("a cluster can be given at most {MOST_ASSIGNED} labels")));
        }
        Ok(())
    }
}
