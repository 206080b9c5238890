//! What all the tabs of a cluster share.

use super::status::ClusterSummary;
use crate::domain::Origin;
use crate::fleet::clusters;
use crate::fleet::in_force::{self, SettingsInForce};
use crate::http::pages::prelude::*;

/// What stands above each tab.
pub struct Head {
    pub summary: ClusterSummary,
    pub in_force: SettingsInForce,
    /// The name of its management cluster, if the viewer may know it.
    pub management: Option<String>,
    pub tab: &'static str,
}

impl Head {
    pub async fn load(visit: &Visit, tab: &'static str) -> Result<Self> {
        let cluster = clusters::get_even_if_removed(&visit.app.fleet, &visit.actor, visit.id()?).await?;
        let in_force = in_force::get(&visit.app.fleet, &visit.actor, cluster.id).await?;
        let management = visit.cluster_names.get(&cluster.id).and_then(|name| Some(name.management.clone()?.1));
        Ok(Self { summary: ClusterSummary::new(cluster), in_force, management, tab })
    }

    pub fn path(&self, tab: &str) -> String {
        format!("/clusters/{}{tab}", self.summary.cluster.id)
    }

    pub fn is_removed(&self) -> bool {
        self.summary.cluster.removed_at.is_some()
    }

    pub fn why_not_live(&self) -> Option<&'static str> {
        if self.is_removed() {
            return Some("this cluster was removed");
        }
        self.in_force.schedules.is_empty().then_some("this cluster comes from a snapshot: upload a newer one instead")
    }

    pub fn its_management(&self) -> String {
        match &self.management {
            Some(name) => format!("its management cluster {name}"),
            None => "its management cluster".to_owned(),
        }
    }

    /// Where a setting was made, in words that follow it.
    pub fn origin(&self, origin: &Origin) -> String {
        match origin {
            Origin::Own => String::new(),
            Origin::Management => format!("(from {})", self.its_management()),
            Origin::Fleet => "(the fleet's default)".to_owned(),
        }
    }
}
