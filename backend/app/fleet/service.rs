//! The flags and the state that scans need.

use std::path::PathBuf;
use std::time::Duration;

use unstick_cluster::Limits;

use super::counters::ScanCounters;
use super::evaluator::Evaluator;
use super::rules_in_force::RulesInForce;
use super::upload_queue::UploadQueue;
use super::watch_status::WatchStatuses;
use crate::domain::{Clock, LONGEST_CLUSTER_NAME, Schedule, duration, input};
use crate::store::Store;
use crate::store::vault::Vault;

#[derive(Clone, clap::Args)]
#[group(id = "fleet")]
pub struct Options {
    /// When to scan a cluster that has no schedule of its own: an interval, a cron expression, or `off`
    #[arg(long, env = "UNSTICK_SCHEDULE", default_value = "5m")]
    pub schedule: Schedule,
    /// Do not watch management clusters: scan only on the schedule and on request
    #[arg(long, env = "UNSTICK_NO_WATCH")]
    pub no_watch: bool,
    /// How long a cluster may be silent before or during a reply [default: 20s]
    #[arg(long, env = "UNSTICK_TIMEOUT", value_name = "DURATION", value_parser = duration::duration)]
    pub timeout: Option<Duration>,
    /// How many clusters are read at once
    #[arg(long, env = "UNSTICK_CONCURRENCY", default_value_t = Limits::DEFAULT_CONCURRENCY)]
    pub concurrency: usize,
    /// How much memory the objects of one uploaded snapshot may take, in MiB
    #[arg(long, env = "UNSTICK_UPLOAD_MEMORY_MIB", value_name = "MIB")]
    #[arg(default_value_t = UploadQueue::DEFAULT_MEMORY_MIB)]
    pub upload_memory_mib: u32,
    /// Also use your own rules, from these files or folders. They are read when the server starts
    #[arg(long, env = "UNSTICK_RULES", value_name = "PATH", num_args = 1.., value_delimiter = ',')]
    pub rules: Vec<PathBuf>,
    /// Days to keep the record of a scan
    #[arg(long, env = "UNSTICK_SCAN_RETENTION_DAYS", default_value_t = 30)]
    pub scan_retention_days: u16,
    /// Register, under this name, the cluster that the server's pod runs in, with the pod's ServiceAccount
    #[arg(long, env = "UNSTICK_REGISTER_SELF", value_name = "NAME")]
    #[arg(value_parser = |name: &str| input::line("the name", name, LONGEST_CLUSTER_NAME))]
    pub register_self: Option<String>,
    /// With --register-self: register it read-only
    #[arg(long, env = "UNSTICK_REGISTER_SELF_READ_ONLY", requires = "register_self")]
    pub register_self_read_only: bool,
}

/// Clones share everything.
#[derive(Clone)]
pub struct Fleet {
    pub options: Options,
    pub counters: ScanCounters,
    pub watches: WatchStatuses,
    pub uploads: UploadQueue,
    pub rules: RulesInForce,
    pub(super) store: Store,
    pub(super) vault: Vault,
    pub(super) clock: Clock,
    pub(super) limits: Limits,
    pub(super) evaluator: Evaluator,
}

impl Fleet {
    pub fn new(options: Options, store: Store, vault: Vault, evaluator: Evaluator) -> Self {
        let limits = Limits::new(options.timeout.unwrap_or(Limits::DEFAULT_DEADLINE), options.concurrency);
        let uploads = UploadQueue::new(options.upload_memory_mib);
        let (counters, watches) = (ScanCounters::default(), WatchStatuses::default());
        Self {
            options,
            counters,
            watches,
            uploads,
            rules: RulesInForce::default(),
            clock: store.clock(),
            store,
            vault,
            limits,
            evaluator,
        }
    }

    /// The same fleet, for a scan that must not wait until other scans have read their clusters.
    pub(super) fn with_own_slots(&self) -> Self {
        Self { limits: Limits::new(self.limits.deadline, self.options.concurrency), ..self.clone() }
    }
}
