//! Scans a cluster as soon as it changes, and when one of its grace periods ends.
//!
//! Such a scan updates the cluster and its findings as any other does, but leaves no record of itself.

mod subject;
mod triggers;
mod watcher;
mod watchers;

pub(super) use watchers::Watchers;
