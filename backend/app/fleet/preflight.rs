//! What would block an upgrade, from fresh data.

use futures::StreamExt;
use serde::{Deserialize, Serialize};
use unstick_rules::{Preflight, Target};
use utoipa::ToSchema;

use super::{Fleet, observation};
use crate::domain::{Actor, ClusterId, Error, Result, Role};
use crate::store::fleet::clusters;

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PreflightRequest {
    /// The Kubernetes version to upgrade to.
    #[schema(example = "v1.31.4")]
    pub version: Option<String>,
    /// The YAML or JSON of a coming ClusterClass, to check the variables against.
    pub target_class: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterPreflight {
    /// Null for a Cluster that no scan has recorded yet.
    pub cluster_id: Option<ClusterId>,
    #[serde(flatten)]
    pub preflight: Preflight,
}

/// A verdict on the cluster, or for a management cluster, on each of its workload clusters.
pub async fn run(
    fleet: &Fleet,
    actor: &Actor,
    cluster: ClusterId,
    request: PreflightRequest,
) -> Result<Vec<ClusterPreflight>> {
    let cluster = super::clusters::permitted(&mut fleet.store.read().await?, actor, Role::Operator, cluster).await?;
    observation::require_reachable(&cluster)?;
    let target = target(&request)?;
    let mut verdicts = Vec::new();
    if cluster.is_management {
        let mut observations = observation::observe_all(fleet, &cluster, None).await?;
        while let Some(observation) = observations.next().await {
            let snapshot = observation.snapshot;
            // The management cluster itself gets a verdict only to say that its Clusters could not be listed.
            if snapshot.cluster.namespace.is_none() && snapshot.management.lists_all_clusters() {
                continue;
            }
            let mut db = fleet.store.read().await?;
            let cluster_id = match snapshot.cluster.namespace {
                Some(_) => clusters::of_capi(&mut db, cluster.id, &snapshot.cluster).await?.map(|known| known.id),
                None => Some(cluster.id),
            };
            let context = observation::context(&mut db, cluster_id.unwrap_or(cluster.id)).await?;
            verdicts.push(ClusterPreflight {
                cluster_id,
                preflight: unstick_rules::preflight(&snapshot, &context, &target),
            });
        }
        verdicts.sort_by(|left, right| left.preflight.cluster.cmp(&right.preflight.cluster));
    } else {
        let observed = observation::observe(fleet, cluster.id).await?;
        let preflight = unstick_rules::preflight(&observed.snapshot, &observed.context, &target);
        verdicts.push(ClusterPreflight { cluster_id: Some(cluster.id), preflight });
    }
    Ok(verdicts)
}

fn target(request: &PreflightRequest) -> Result<Target> {
    let version = request.version.as_deref().map(str::trim);
    let Some(text) = request.target_class.as_deref().filter(|text| !text.trim().is_empty()) else {
        return Target::new(version, None).map_err(|error| Error::invalid("version", error));
    };
    let class = unstick_cluster::cluster_class("targetClass", text.as_bytes())
        .map_err(|error| Error::invalid("targetClass", error))?;
    // With a class to check, the version may be left empty.
    let version = version.filter(|version| !version.is_empty());
    Target::new(version, Some(&class)).map_err(|error| Error::Invalid { field: None, message: error.to_string() })
}
