//! The commands that need no server, run as the real binary.
#![allow(clippy::unwrap_used)]

mod dumps;
mod fix;
mod formats;
mod groups;
mod kubeconfigs;
mod limits;
mod lint;
mod live;
mod own_rules;
mod policy;
mod preflight;
mod rbac;
mod rules;
mod shared_data;
mod snapshot;
mod stuck_upgrade;
mod support;
mod trails;
mod watch;
