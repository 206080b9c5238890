//! What a watch tells its owner.

use tokio::sync::mpsc::Sender;
use unstick_rules::ClusterRef;

use crate::ClusterError;

/// What a watch tells its owner.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    /// This Cluster, or one of its objects, was created, changed or deleted.
    Changed(ClusterRef),
    /// A ClusterClass was created, changed or deleted.
    ClassChanged { namespace: String, name: String },
    /// Changes until now may have been missed, so only a scan of every cluster can tell. A watch begins with this.
    Gap,
    /// Every kind is being watched.
    Watching,
    /// Some kinds, or all, are not being watched.
    Interrupted(Outage),
}

/// Why a management cluster is not being watched in full.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Outage {
    #[error("it does not serve Cluster API")]
    NoClusterApi,
    /// The credentials lack the verb `watch` for these resources.
    #[error("its credentials may not watch {}; `unstick rbac` prints a role that may", .0.join(", "))]
    Forbidden(Vec<String>),
    /// It is tried again soon.
    #[error(transparent)]
    Failed(ClusterError),
}

/// Why the watch of one collection could not start.
pub(super) enum Refusal {
    Forbidden { plural: String },
    Failed(ClusterError),
}

impl Notice {
    pub(super) async fn send(self, notices: &Sender<Self>) {
        let _nobody_listens = notices.send(self).await;
    }
}

impl Outage {
    /// The gravest that these attempts to start a watch show.
    pub(super) fn of<T>(attempts: &[Result<T, Refusal>]) -> Option<Self> {
        let mut forbidden = Vec::new();
        for refusal in attempts.iter().filter_map(|attempt| attempt.as_ref().err()) {
            match refusal {
                Refusal::Failed(error) => return Some(Self::Failed(error.clone())),
                Refusal::Forbidden { plural } => forbidden.push(plural.clone()),
            }
        }
        forbidden.dedup();
        match attempts {
            [] => Some(Self::NoClusterApi),
            _ => (!forbidden.is_empty()).then_some(Self::Forbidden(forbidden)),
        }
    }
}
