//! What is counted of scans since the server started.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};

#[derive(Clone)]
pub struct ScanCounters {
    pub by_outcome: Family<[(&'static str, &'static str); 1], Counter>,
    pub seconds: Histogram,
    /// Those that a change or the end of a grace period started. The other two leave them out.
    pub triggered: Counter,
}

impl Default for ScanCounters {
    fn default() -> Self {
        let counters = Self {
            by_outcome: Family::default(),
            triggered: Counter::default(),
            seconds: Histogram::new(exponential_buckets(0.25, 2.0, 12)),
        };
        // Prometheus sees no increase in a series that is born at one.
        for outcome in ["done", "failed"] {
            counters.by_outcome.get_or_create_owned(&[("outcome", outcome)]);
        }
        counters
    }
}

impl ScanCounters {
    pub(super) fn count(&self, succeeded: bool, took: Duration) {
        self.by_outcome.get_or_create(&[("outcome", if succeeded { "done" } else { "failed" })]).inc();
        self.seconds.observe(took.as_secs_f64());
    }
}
