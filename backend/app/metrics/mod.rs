//! Prometheus metrics. Every label takes one of a few values, and none names a cluster, a person or a destination.

mod campaigns;

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use strum::IntoEnumIterator;

use crate::domain::{DestinationKind, RemediationState, Result, Time};
use crate::fleet::Fleet;
use crate::fleet::watch_status::WatchState;
use crate::notify::Notifier;
use crate::store::notify::metrics as counts;
use crate::store::{Db, Store, remediations};

pub const TEXT_FORMAT: &str = "text/plain; version=0.0.4; charset=utf-8";

type Labels = Vec<(&'static str, String)>;
type Gauges = Family<Labels, Gauge>;

fn labels(pairs: &[(&'static str, &str)]) -> Labels {
    pairs.iter().map(|(name, value)| (*name, (*value).to_owned())).collect()
}

/// What a scrape gets.
pub async fn render(store: &Store, fleet: &Fleet, notifier: &Notifier) -> Result<String> {
    let mut registry = Registry::with_prefix("unstick");
    registry.register("scans", "Scans that finished", fleet.counters.by_outcome.clone());
    registry.register("scan_duration_seconds", "How long scans took", fleet.counters.seconds.clone());
    registry.register(
        "triggered_scans",
        "Scans that a watch or a grace period started",
        fleet.counters.triggered.clone(),
    );
    add_watches(fleet, &mut registry);
    registry.register("delivery_attempts", "Attempts to reach a destination", notifier.counters.attempts.clone());
    let is_recording = ConstGauge::new(i64::from(store.outage().is_none()));
    registry.register("recording", "0 while the disk takes no writes, and other metrics show the past", is_recording);
    campaigns::add(fleet, &mut registry).await?;
    let mut db = store.read().await?;
    add_fleet(&mut db, &mut registry).await?;
    add_findings(&mut db, fleet, &mut registry).await?;
    add_remediations(&mut db, &mut registry).await?;
    add_deliveries(&mut db, &mut registry).await?;
    let mut text = String::new();
    encode(&mut text, &registry).map_err(anyhow::Error::from)?;
    // The encoder writes OpenMetrics. Prometheus's own format, which all scrapers read, differs in how it names counters.
    for counter in ["scans", "triggered_scans", "delivery_attempts"] {
        text = text.replace(&format!(" unstick_{counter} "), &format!(" unstick_{counter}_total "));
    }
    Ok(text)
}

fn add_watches(fleet: &Fleet, registry: &mut Registry) {
    let watches = Gauges::default();
    for state in WatchState::iter().filter(|state| *state != WatchState::Off) {
        let count = i64::try_from(fleet.watches.count(state)).unwrap_or(i64::MAX);
        watches.get_or_create(&labels(&[("state", state.into_str())])).set(count);
    }
    registry.register("watches", "Management clusters by the state of their watch", watches);
}

async fn add_fleet(db: &mut Db, registry: &mut Registry) -> Result<()> {
    let fleet = counts::fleet(db).await?;
    let last_scan = fleet.last_scan_at.map_or(0, |time| time.0.as_second());
    for (name, help, value) in [
        ("clusters", "Clusters that are watched", fleet.clusters),
        ("blind_clusters", "Clusters whose last scan left blind spots", fleet.blind_clusters),
        ("blind_spots", "Blind spots in the last scans of all clusters", fleet.blind_spots),
        ("last_scan_timestamp_seconds", "When the latest scan began", last_scan),
        ("scan_overdue_seconds", "How far the schedule is behind", seconds_since(fleet.next_scan_at, db.now())),
    ] {
        registry.register(name, help, ConstGauge::new(value));
    }
    Ok(())
}

async fn add_findings(db: &mut Db, fleet: &Fleet, registry: &mut Registry) -> Result<()> {
    let findings = Gauges::default();
    let set = |rule: &str, severity: &str, state: &str, count| {
        findings.get_or_create(&labels(&[("rule", rule), ("severity", severity), ("state", state)])).set(count);
    };
    for rule in fleet.rules.registry().rules() {
        set(rule.id(), rule.severity().as_str(), "open", 0);
    }
    for (rule, severity, state, count) in counts::findings(db).await? {
        set(&rule, &severity, &state, count);
    }
    registry.register("findings", "Findings that are open or silenced", findings);
    Ok(())
}

async fn add_remediations(db: &mut Db, registry: &mut Registry) -> Result<()> {
    let gauges = Gauges::default();
    let none = RemediationState::iter().map(|state| (state, 0));
    for (state, count) in none.chain(remediations::counts_by_state(db).await?) {
        gauges.get_or_create(&labels(&[("state", state.into_str())])).set(count);
    }
    registry.register("remediations", "Remediations by their state", gauges);
    Ok(())
}

async fn add_deliveries(db: &mut Db, registry: &mut Registry) -> Result<()> {
    let (deliveries, ages) = (Gauges::default(), Gauges::default());
    let none = DestinationKind::iter().map(|kind| counts::Backlog { kind, pending: 0, failed: 0, oldest: None });
    for backlog in none.chain(counts::backlogs(db).await?) {
        let kind = ("kind", backlog.kind.into_str());
        deliveries.get_or_create(&labels(&[kind, ("state", "pending")])).set(backlog.pending);
        deliveries.get_or_create(&labels(&[kind, ("state", "failed")])).set(backlog.failed);
        ages.get_or_create(&labels(&[kind])).set(seconds_since(backlog.oldest, db.now()));
    }
    registry.register("deliveries", "Deliveries that wait or were given up", deliveries);
    registry.register("delivery_wait_seconds", "How long the oldest pending delivery has waited", ages);
    Ok(())
}

fn seconds_since(time: Option<Time>, now: Time) -> i64 {
    time.map_or(0, |time| now.0.duration_since(time.0).as_secs().max(0))
}
