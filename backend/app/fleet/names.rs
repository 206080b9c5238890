//! The names of the clusters that someone may see.

use std::collections::{BTreeMap, HashMap};

use super::Fleet;
use crate::domain::{Actor, ClusterId, ClusterName, Result};
use crate::store::fleet::names;

/// Removed clusters included. A management cluster beyond the actor's reach is named only to tell namesakes apart.
pub async fn visible(fleet: &Fleet, actor: &Actor) -> Result<BTreeMap<ClusterId, ClusterName>> {
    let mut names = names::all(&mut fleet.store.read().await?).await?;
    names.retain(|name| actor.sees(name.id));
    let key = |name: &ClusterName| (name.name.clone(), name.namespace.clone(), name.is_removed);
    let mut namesakes = HashMap::new();
    for name in &names {
        *namesakes.entry(key(name)).or_insert(0) += 1;
    }
    for name in &mut names {
        if name.management.as_ref().is_some_and(|(id, _)| !actor.sees(*id)) && namesakes[&key(name)] == 1 {
            name.management = None;
        }
    }
    Ok(names.into_iter().map(|name| (name.id, name)).collect())
}
