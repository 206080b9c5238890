//! A cluster as the server knows it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use strum::{Display, EnumString, IntoStaticStr};
use unstick_rules::{BlindSpot, ClusterRef, Selector, Settings, SwitchedOff, Underway, UpgradeProgress};
use utoipa::ToSchema;

use super::{ClusterId, Editable, LabelSources, Schedule, Time, Window};

/// As for an object of Kubernetes.
pub const LONGEST_CLUSTER_NAME: usize = 253;

/// How the server reaches a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, Display, EnumString, IntoStaticStr)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase", const_into_str)]
pub enum Source {
    /// By a kubeconfig that was registered for it.
    Kubeconfig,
    /// By its Secret in its management cluster.
    Management,
    /// By the ServiceAccount of the server's pod.
    ServiceAccount,
    /// Not at all: it comes from an uploaded snapshot.
    Snapshot,
}

/// Ordered by how much attention it needs.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    ToSchema,
    Display,
    EnumString,
    IntoStaticStr,
)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase", const_into_str)]
pub enum Health {
    Faulty,
    /// No open finding, but some rules could not look.
    Blind,
    /// No open finding, but two scheduled scans in a row have not renewed its data, or it was removed.
    Stale,
    Unscanned,
    /// No open finding, but a rollout moves, or a fault is within its grace period.
    Underway,
    /// It has findings, and all are silenced.
    Silenced,
    Healthy,
}

#[derive(Clone, Debug)]
pub struct Cluster {
    pub id: ClusterId,
    pub name: String,
    pub source: Source,
    /// The UID of its `kube-system` namespace, once it has been reached.
    pub identity: Option<String>,
    /// The cluster that holds its Cluster API Cluster. A management cluster that manages itself names itself.
    pub management_id: Option<ClusterId>,
    /// The namespace of its Cluster API Cluster.
    pub namespace: Option<String>,
    /// The name of its Cluster API Cluster.
    pub capi_name: Option<String>,
    /// Set where it stands for one namespace of a management cluster.
    pub only_namespace: Option<String>,
    pub server: Option<String>,
    pub skips_tls_verification: bool,
    /// Whether it is reached by credentials of its own.
    pub has_credentials: bool,
    /// Null means the server's schedule, or without credentials of its own, that of its management cluster.
    pub schedule: Option<Schedule>,
    /// That of its management cluster, if that one has a schedule of its own.
    pub management_schedule: Option<Schedule>,
    /// On a management cluster it covers the workload clusters too.
    pub read_only: bool,
    /// When fixes may start. With none, those of its management cluster apply, and then the fleet's.
    pub windows: Vec<Window>,
    pub rules: Settings,
    pub label_sources: LabelSources,
    pub is_management: bool,
    /// The version that it asks for.
    pub version: Option<String>,
    /// The oldest version that any of its machines runs.
    pub running_version: Option<String>,
    /// Set while some of its machines have yet to reach `version`.
    pub upgrade: Option<UpgradeProgress>,
    /// One sentence that names what blocks it.
    pub headline: Option<String>,
    /// That of its last scan, until [`Self::note_age`] is called.
    pub health: Health,
    /// Whether its data is too old to trust. [`Self::note_age`] works it out.
    pub is_stale: bool,
    /// Open findings of this severity.
    pub critical: u32,
    pub warning: u32,
    pub info: u32,
    pub silenced: u32,
    pub underway: Vec<Underway>,
    pub switched_off: Vec<SwitchedOff>,
    pub blind_spots: Vec<BlindSpot>,
    /// Since when every scan has left blind spots.
    pub blind_since: Option<Time>,
    pub last_scan_at: Option<Time>,
    /// When its uploaded snapshot was taken.
    pub snapshot_at: Option<Time>,
    pub next_scan_at: Option<Time>,
    pub created_at: Time,
    pub removed_at: Option<Time>,
    /// It proved to be this other cluster.
    pub merged_into: Option<ClusterId>,
}

impl Cluster {
    /// How findings name it.
    pub fn reference(&self) -> ClusterRef {
        ClusterRef { namespace: self.namespace.clone(), name: self.capi_name.as_ref().unwrap_or(&self.name).clone() }
    }

    /// All of its labels, wherever they were set.
    pub fn labels(&self) -> BTreeMap<String, String> {
        self.label_sources.merged()
    }

    pub fn matches(&self, selector: &Selector) -> bool {
        selector.matches(&self.labels())
    }

    /// Takes in what a scan saw of its machines. Out of sight, it keeps what was last known.
    pub fn note_progress(&mut self, progress: UpgradeProgress) {
        if progress.running_version.is_some() {
            self.running_version.clone_from(&progress.running_version);
            // Only Cluster API says which version is wanted.
            let is_unfinished = self.namespace.is_some() && progress.running_version != progress.wanted_version;
            self.upgrade = is_unfinished.then_some(progress);
        }
    }

    /// Its management cluster, unless it manages itself.
    pub fn other_management(&self) -> Option<ClusterId> {
        self.management_id.filter(|management| *management != self.id)
    }
}

impl Editable for Cluster {
    const NOUN: &'static str = "cluster";

    fn editable(&self) -> Value {
        json!([
            self.name,
            self.server,
            self.schedule,
            self.read_only,
            self.windows,
            self.rules,
            self.label_sources.assigned
        ])
    }
}
