//! What a plan sets out to reach, and what follows from it.
//!
//! Stored plans hold these types as JSON, so a field can be added but never renamed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Plan;

/// What verification compares the cluster with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Goal {
    /// What the cluster must show.
    #[serde(flatten)]
    pub cure: Cure,
    /// For each pool that is rolled, its revision before the fix.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub revisions: BTreeMap<String, String>,
    /// When the pool's youngest machine was made, where nothing else tells old machines from new ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub youngest_old_machine: Option<Timestamp>,
    /// False where a rollback brings back a fault with which no rollout can end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machines_join_after_rollback: Option<bool>,
    /// The facts of the impact that the steps do not imply. `None` in a plan of release 0.1.0, which had only words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub consequences: Option<Vec<Consequence>>,
}

/// What the cluster shows once a fix has worked. The variants are told apart by their fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Cure {
    /// Every Node of the pool has these labels.
    NodeLabels { labels: BTreeMap<String, String>, entries_before: Vec<Value> },
    /// Every machine of the pool was made after this time.
    MachinesRenewed { after: Timestamp },
    /// The Machine with this UID is gone, and its pool is whole. `node` is empty if it had none.
    MachineReplaced { machine: String, node: String },
    /// The Machine with this UID is past its drain.
    DrainEnded { draining_machine: String },
    /// Another pod runs in place of the one with this UID.
    PodRestarted { old_pod: String },
    /// The Cluster is on this class, and these pools run with changed kubelet args.
    OnClass {
        class: String,
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        pools: BTreeMap<String, ArgsChange>,
    },
    /// These pools run with changed kubelet args.
    KubeletArgs { pools: BTreeMap<String, ArgsChange> },
    /// These pools run without these flags.
    FlagsRemoved { pools: BTreeMap<String, BTreeMap<String, bool>> },
    /// A user's rule no longer finds its fault. The digest ties the approval to the rule as it then was.
    RuleSatisfied { rule_digest: String },
    /// A rollback is in place and, if machines can join, rolled out.
    Reverted { machines_join: bool },
    /// The controllers have taken in the change.
    Reconciled {},
}

impl Default for Cure {
    fn default() -> Self {
        Self::Reconciled {}
    }
}

/// How one pool's kubelet args change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ArgsChange {
    /// The pool's Kubernetes version before the fix.
    pub version: Option<String>,
    pub before: BTreeMap<String, String>,
    /// The only keys that may differ afterwards.
    pub changed: BTreeSet<String>,
    pub wanted: BTreeMap<String, String>,
}

/// Something that an approver was told would happen. A pool is named as in messages: "pool md-0".
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Consequence {
    Upgrade {
        pool: String,
        from: String,
        to: String,
    },
    Scale {
        pool: String,
        from: u32,
        to: u32,
    },
    PoolCreated {
        pool: String,
    },
    PoolDeleted {
        pool: String,
    },
    /// What a halted controller has waiting could not be seen.
    UnknownChanges,
    /// The rollout takes several machines at a time.
    ParallelRollout {
        pool: String,
        at_once: u64,
    },
    /// The pod stops with its machine, without an eviction.
    PodKilled {
        pod: String,
    },
}

impl fmt::Display for Consequence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Upgrade { pool, from, to } => write!(f, "{pool} goes from {from} to {to}"),
            Self::Scale { pool, from, to: 1 } => write!(f, "{pool} goes from {from} to 1 replica"),
            Self::Scale { pool, from, to } => write!(f, "{pool} goes from {from} to {to} replicas"),
            Self::PoolCreated { pool } => write!(f, "{pool} is created"),
            Self::PoolDeleted { pool } => write!(f, "{pool} is deleted"),
            Self::UnknownChanges => f.write_str("changes of version or replicas may be waiting"),
            Self::ParallelRollout { at_once, .. } => write!(f, "up to {at_once} at a time"),
            Self::PodKilled { pod } => f.write_str(pod),
        }
    }
}

impl Plan {
    /// Its goal. It fails for a plan that Unstick did not make.
    pub fn goal(&self) -> serde_json::Result<Goal> {
        Goal::deserialize(&self.goal)
    }
}
