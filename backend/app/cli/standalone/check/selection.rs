//! The filters. One that matches nothing is an error: a typing mistake must not read as "healthy".

use anyhow::bail;
use unstick_cluster::ScopedScan;
use unstick_rules::{ClusterRef, Inventory, Selector};

use super::report::Checked;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Selection {
    /// Only these rules; `unstick rules` lists them
    #[arg(long = "rule", value_name = "ID", value_delimiter = ',')]
    pub rules: Vec<String>,
    /// Only the Clusters in these namespaces. Rights in them are then enough
    #[arg(short, long = "namespace", value_name = "NAME", value_delimiter = ',')]
    pub namespaces: Vec<String>,
    /// Only these clusters, as NAME or NAMESPACE/NAME
    #[arg(long = "cluster", value_name = "NAME", value_delimiter = ',')]
    clusters: Vec<String>,
    /// Only the Clusters with these labels, such as region=west,tier!=edge
    #[arg(short = 'l', long, value_name = "SELECTOR", default_value = "", hide_default_value = true)]
    selector: Selector,
}

fn is_in(cluster: &ClusterRef, namespace: &str) -> bool {
    cluster.namespace.as_deref() == Some(namespace)
}

fn is_called(cluster: &ClusterRef, name: &str) -> bool {
    cluster.name == name || cluster.to_string() == name
}

impl Selection {
    pub fn takes_every_cluster(&self) -> bool {
        self.namespaces.is_empty() && self.clusters.is_empty() && self.selector.is_empty()
    }

    /// Keeps a scan from contacting the workload clusters that are filtered out.
    pub fn narrow(&self, scan: ScopedScan) -> ScopedScan {
        let selection = self.clone();
        scan.labelled(self.selector.clone()).wanting(move |cluster| selection.takes(cluster))
    }

    pub fn takes_from(&self, management: &Inventory, cluster: &ClusterRef) -> bool {
        self.takes(cluster) && management.is_selected(cluster, &self.selector)
    }

    /// By its name alone.
    fn takes(&self, cluster: &ClusterRef) -> bool {
        (self.namespaces.is_empty() || self.namespaces.iter().any(|namespace| is_in(cluster, namespace)))
            && (self.clusters.is_empty() || self.clusters.iter().any(|name| is_called(cluster, name)))
    }

    /// A TanzuKubernetesCluster that has made no Cluster yet is reported on the cluster that holds it.
    fn has_cluster_in_the_making(&self, checked: &Checked) -> bool {
        let subjects =
            checked.findings.iter().map(|it| &it.subject).chain(checked.underway.iter().map(|it| &it.subject));
        let mut makers = subjects.filter(|subject| subject.kind == "TanzuKubernetesCluster");
        makers.any(|maker| self.takes(&ClusterRef { namespace: maker.namespace.clone(), name: maker.name.clone() }))
    }

    /// The selector has chosen the workload clusters already. A context's own cluster has no Cluster, and so no labels.
    pub fn apply(&self, clusters: &mut Vec<Checked>) -> anyhow::Result<()> {
        let is_selected = |checked: &Checked| {
            (self.selector.is_empty() || checked.cluster.namespace.is_some())
                && (self.takes(&checked.cluster) || self.has_cluster_in_the_making(checked))
        };
        let left_out: Vec<Checked> = clusters.extract_if(.., |checked| !is_selected(checked)).collect();
        let unseen = || -> String {
            let spots = left_out.iter().flat_map(|checked| &checked.blind_spots);
            spots.map(|spot| format!("\nNot seen in {}: {}", spot.cluster, spot.reason)).collect()
        };
        if !self.selector.is_empty() && clusters.is_empty() {
            bail!("--selector {} matches no cluster{}", self.selector, unseen());
        }
        let flags =
            [("--cluster", &self.clusters, is_called as fn(&_, &_) -> _), ("--namespace", &self.namespaces, is_in)];
        for (flag, values, matches) in flags {
            if let Some(value) = values.iter().find(|value| {
                !clusters.iter().any(|it| matches(&it.cluster, value) || self.has_cluster_in_the_making(it))
            }) {
                bail!("{flag} {value} matches no cluster{}", unseen());
            }
        }
        clusters.extend(left_out.into_iter().filter_map(Checked::only_what_may_hide_clusters));
        Ok(())
    }
}
