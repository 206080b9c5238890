//! How every page names a cluster.

use askama::Template;
use askama::filters::HtmlSafe;

use super::field::{Choices, choices};
use crate::domain::{ClusterId, ClusterName};
use crate::http::pages::web::Visit;

const OUT_OF_REACH: &str = "a cluster that you cannot see";

#[derive(Template)]
#[template(path = "parts/cluster_link.html")]
pub struct ClusterLink<'a> {
    root: &'a str,
    cluster: Option<&'a ClusterName>,
    is_title: bool,
}
impl HtmlSafe for ClusterLink<'_> {}

impl ClusterLink<'_> {
    /// For a row whose subject is the cluster.
    pub fn title(self) -> Self {
        Self { is_title: true, ..self }
    }
}

impl Visit {
    /// Its name as a link, followed by its namespace and its management cluster.
    pub fn cluster(&self, id: &ClusterId) -> ClusterLink<'_> {
        ClusterLink { root: &self.root, cluster: self.cluster_names.get(id), is_title: false }
    }

    /// The same as plain text.
    pub fn cluster_name(&self, id: &ClusterId) -> String {
        self.cluster_names.get(id).map_or_else(|| OUT_OF_REACH.to_owned(), ToString::to_string)
    }

    /// The clusters to choose from. A removed one is offered only where it is `chosen` already.
    pub fn cluster_choices(&self, chosen: &[ClusterId]) -> Choices {
        sorted_choices(self.cluster_names.values().filter(|name| !name.is_removed || chosen.contains(&name.id)))
    }

    /// Removed clusters too, for a search of the past.
    pub fn all_cluster_choices(&self) -> Choices {
        sorted_choices(self.cluster_names.values())
    }

    pub fn has_removed_clusters(&self) -> bool {
        self.cluster_names.values().any(|name| name.is_removed)
    }
}

/// Management clusters come first: they are chosen most, and would be lost among a thousand others.
fn sorted_choices<'a>(names: impl Iterator<Item = &'a ClusterName>) -> Choices {
    let mut offered: Vec<_> =
        names.map(|name| ((name.is_removed, !name.is_management), name.to_string(), name.id)).collect();
    offered.sort();
    choices(offered.into_iter().map(|(_, name, id)| (id, name)))
}
