//! The one way in which people are told which cluster is meant.

use std::fmt;

use super::ClusterId;

/// A cluster's name, with what tells it from others of that name. Displayed, it reads `shop (retail on north)`.
#[derive(Clone, Debug)]
pub struct ClusterName {
    pub id: ClusterId,
    pub name: String,
    /// The namespace of its Cluster API Cluster.
    pub namespace: Option<String>,
    /// The id and the name of its management cluster, unless it manages itself.
    pub management: Option<(ClusterId, String)>,
    pub is_management: bool,
    pub is_removed: bool,
}

impl ClusterName {
    /// All but the name itself, such as `retail on north`. It is empty for a cluster that stands alone.
    pub fn place(&self) -> String {
        let management = self.management.as_ref().map(|(_, name)| format!("on {name}"));
        let place = self.namespace.iter().cloned().chain(management).collect::<Vec<_>>().join(" ");
        match self.is_removed {
            true if place.is_empty() => "removed".to_owned(),
            true => format!("{place}, removed"),
            false => place,
        }
    }
}

impl fmt::Display for ClusterName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.place() {
            place if place.is_empty() => f.write_str(&self.name),
            place => write!(f, "{} ({place})", self.name),
        }
    }
}
