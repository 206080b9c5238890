//! Reads the settings in force for a cluster.

use super::{rule_settings, windows};
use crate::domain::{Cluster, ClusterId, Policy, Result};
use crate::store::Db;
use crate::store::fleet::clusters;

pub async fn policy(db: &mut Db, cluster: ClusterId) -> Result<Policy> {
    let cluster = clusters::get(db, cluster).await?;
    let management = management_of(db, &cluster).await?;
    let (_, windows) = Policy::nearest_windows(&windows::of_fleet(db).await?.windows, management.as_ref(), &cluster);
    Ok(Policy { windows, ..Policy::of(&rule_settings::of_fleet(db).await?, management.as_ref(), &cluster) })
}

pub(super) async fn management_of(db: &mut Db, cluster: &Cluster) -> Result<Option<Cluster>> {
    match cluster.other_management() {
        Some(management) => clusters::get(db, management).await.map(Some),
        None => Ok(None),
    }
}
