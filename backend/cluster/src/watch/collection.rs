//! The watch of one kind, in one namespace or in all.

use std::convert::Infallible;
use std::time::Duration;

use kube::core::{ObjectMeta, PartialObjectMeta, WatchEvent};
use serde_json::Value;
use tokio::sync::mpsc::Sender;
use unstick_rules::graph::{CLUSTER_NAME, GroupKind};
use unstick_rules::{ClusterRef, Kind, redact_text};

use super::notice::{Notice, Refusal};
use crate::connection::lines::Lines;
use crate::connection::{Call, Target};
use crate::error::Cause;
use crate::{ClusterError, Connection};

const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
/// Between two requests, however soon the server ends each.
const SHORTEST_RENEWAL: Duration = Duration::from_secs(1);
/// With a tenth of its length, how late the end of a watch may arrive.
const LATENESS: Duration = Duration::from_secs(2);

pub(super) struct Collection {
    kind: &'static GroupKind,
    namespace: Option<String>,
    plural: String,
    target: Target,
    /// The resourceVersion up to which every change has been told.
    position: Option<String>,
    /// Whether the position has jumped, and that has not been told yet.
    has_gap: bool,
}

impl Collection {
    pub fn new(kind: &'static GroupKind, api_version: &str, plural: &str, namespace: Option<String>) -> Self {
        let target = Target::collection(api_version, namespace.as_deref(), plural);
        Self { kind, namespace, plural: plural.to_owned(), target, position: None, has_gap: false }
    }

    /// Goes on from where the same collection among `earlier` stopped.
    pub fn continuing(self, earlier: &[Self]) -> Self {
        match earlier.iter().find(|other| other.kind == self.kind && other.namespace == self.namespace) {
            Some(same) => Self { position: same.position.clone(), has_gap: same.has_gap, ..self },
            None => self,
        }
    }

    pub fn take_gap(&mut self) -> bool {
        std::mem::take(&mut self.has_gap)
    }

    /// Opens the watch at its position, or at the present if it has none that can be used.
    pub async fn start(&mut self, connection: &Connection, renewal: Duration) -> Result<Lines, Refusal> {
        match self.open_anew(connection, renewal).await {
            Ok(lines) => Ok(lines),
            Err(cause) if cause.code() == Some(403) => {
                self.position = None;
                Err(Refusal::Forbidden { plural: self.plural.clone() })
            }
            Err(cause) => Err(Refusal::Failed(self.failure(cause))),
        }
    }

    async fn open_anew(&mut self, connection: &Connection, renewal: Duration) -> Result<Lines, Cause> {
        // A list of one object tells the present resourceVersion as well as a list of all.
        let call = Call { accept: METADATA_LIST, ..Call::get(self.target.clone().with("limit", Some(1))) };
        let list: Value = connection.json(&call).await?;
        let present = list["metadata"]["resourceVersion"].as_str().filter(|version| !version.is_empty());
        let present = present.ok_or(Cause::Garbled("its list has no resourceVersion"))?;
        if self.position.as_deref().is_none_or(|position| is_later(position, present)) {
            (self.position, self.has_gap) = (Some(present.to_owned()), true);
        }
        self.open(connection, renewal).await
    }

    async fn open(&self, connection: &Connection, renewal: Duration) -> Result<Lines, Cause> {
        let target = self.target.clone().with("watch", Some(true)).with("allowWatchBookmarks", Some(true));
        let target =
            target.with("resourceVersion", self.position.as_ref()).with("timeoutSeconds", Some(renewal.as_secs()));
        connection.lines(&Call { accept: METADATA, ..Call::get(target) }, renewal + renewal / 10 + LATENESS).await
    }

    /// Tells each change, and renews the watch whenever it ends, until that fails.
    pub async fn follow(
        &mut self,
        mut lines: Lines,
        connection: &Connection,
        renewal: Duration,
        notices: &Sender<Notice>,
    ) -> Result<Infallible, ClusterError> {
        loop {
            let earliest_renewal = tokio::time::sleep(SHORTEST_RENEWAL);
            match self.read(lines, notices).await {
                // Load balancers cut connections that are idle.
                Ok(()) | Err(Cause::Broken(_)) => earliest_renewal.await,
                Err(cause) => return Err(self.failure(cause)),
            }
            let renewed = self.open(connection, renewal).await;
            lines = renewed.map_err(|cause| self.failure(cause))?;
        }
    }

    async fn read(&mut self, mut lines: Lines, notices: &Sender<Notice>) -> Result<(), Cause> {
        while let Some(line) = lines.next().await? {
            let event: WatchEvent<PartialObjectMeta> =
                serde_json::from_slice(&line).map_err(|_| Cause::Garbled("it is not an event of a watch"))?;
            match event {
                WatchEvent::Added(object) | WatchEvent::Modified(object) | WatchEvent::Deleted(object) => {
                    if let Some(notice) = notice_of(self.kind, &object.metadata) {
                        notice.send(notices).await;
                    }
                    self.position = object.metadata.resource_version.or(self.position.take());
                }
                WatchEvent::Bookmark(bookmark) => self.position = Some(bookmark.metadata.resource_version),
                WatchEvent::Error(status) => {
                    let message = redact_text(&status.message);
                    return Err(Cause::Status { code: status.code, message, names_object: false, retry_after: None });
                }
            }
        }
        Ok(())
    }

    /// Also gives up a position that the server can no longer serve.
    fn failure(&mut self, cause: Cause) -> ClusterError {
        if is_expired(&cause) {
            self.position = None;
        }
        cause.during(format!("watch {}", self.plural))
    }
}

/// 410 Gone: the server has forgotten the changes since the watch's position.
pub(super) fn is_expired(cause: &Cause) -> bool {
    cause.code() == Some(410)
}

/// A position lies in the future once etcd has been restored from a backup. A watch from there would stay silent.
fn is_later(position: &str, present: &str) -> bool {
    matches!((position.parse::<u64>(), present.parse::<u64>()), (Ok(position), Ok(present)) if position > present)
}

/// `None` for an object of no Cluster, such as a class's template.
fn notice_of(kind: &GroupKind, object: &ObjectMeta) -> Option<Notice> {
    let (namespace, name) = (object.namespace.clone()?, object.name.as_ref()?);
    let owner = || Some(&object.owner_references.as_ref()?.iter().find(|owner| owner.kind == "Cluster")?.name);
    let cluster = match Kind::matching(kind) {
        Some(Kind::ClusterClass) => return Some(Notice::ClassChanged { namespace, name: name.clone() }),
        Some(Kind::Cluster) => name,
        _ => object.labels.as_ref().and_then(|labels| labels.get(CLUSTER_NAME)).or_else(owner)?,
    };
    Some(Notice::Changed(ClusterRef { namespace: Some(namespace), name: cluster.clone() }))
}
