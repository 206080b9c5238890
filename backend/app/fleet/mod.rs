//! Clusters, their scans and their findings.

mod cluster;
pub mod clusters;
mod finding;
pub mod findings;
mod identity;
mod policy;
pub mod preflight;
pub mod probe;
mod recorder;
pub mod rule_settings;
mod scan_thread;
mod scanner;
pub mod scans;
mod schedule;
mod scheduler;
mod sight;
pub mod silences;
mod transitions;
pub mod trends;
pub mod uploads;
mod windows;

use std::time::Duration;

pub use cluster::{Cluster, Health, Source};
pub use finding::{FindingRecord, FindingState, Resolution, Ticket};
pub use policy::{Policy, policy};
pub use schedule::Schedule;
pub use scheduler::run;
pub use sight::{Sight, connect, look};
use unstick_cluster::Limits;
pub use windows::{Day, Window};

#[derive(Clone, clap::Args)]
#[group(id = "fleet")]
pub struct Options {
    /// When to scan a cluster that has no schedule of its own: an interval, a cron expression, or `off`
    #[arg(long, env = "UNSTICK_SCHEDULE", default_value = "5m")]
    pub schedule: Schedule,
    /// How long a cluster has to answer one request [default: 20s]
    #[arg(long, env = "UNSTICK_TIMEOUT", value_name = "DURATION", value_parser = crate::flags::duration)]
    pub timeout: Option<Duration>,
    /// How many clusters are read at once
    #[arg(long, env = "UNSTICK_CONCURRENCY", default_value_t = Limits::DEFAULT_CONCURRENCY)]
    pub concurrency: usize,
    /// Days to keep the record of a scan
    #[arg(long, env = "UNSTICK_SCAN_RETENTION_DAYS", default_value_t = 30)]
    pub scan_retention_days: u16,
    /// Register, under this name, the cluster that the server's pod runs in, with the pod's ServiceAccount
    #[arg(long, env = "UNSTICK_REGISTER_SELF", value_name = "NAME")]
    #[arg(value_parser = |name: &str| crate::error::line("the name", name, clusters::LONGEST_NAME))]
    pub register_self: Option<String>,
    /// With --register-self: register it read-only
    #[arg(long, env = "UNSTICK_REGISTER_SELF_READ_ONLY", requires = "register_self")]
    pub register_self_read_only: bool,
}

pub struct State {
    limits: Limits,
}

impl State {
    pub fn new(options: &Options) -> Self {
        Self { limits: Limits::new(options.timeout.unwrap_or(Limits::DEFAULT_DEADLINE), options.concurrency) }
    }
}
