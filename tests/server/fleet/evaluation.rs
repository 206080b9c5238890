//! Where and when the rules run, seen from inside the process.

use std::sync::{Arc, Condvar, Mutex};

use clap::Parser;
use tempfile::TempDir;
use unstick::cli::serve::Options;
use unstick::domain::{Actor, Clock, FindingFilter, Paging, Scan, Time};
use unstick::fleet::{Evaluator, Fleet, findings, uploads};
use unstick::store::Store;
use unstick::store::vault::keys;

use super::dump;
use crate::harness::PATIENCE;

async fn fleet(folder: &TempDir, clock: Clock, evaluator: impl FnOnce(Store) -> Evaluator) -> Fleet {
    let (store, vault) = keys::open(folder.path(), &folder.path().join("key"), clock).await.unwrap();
    Fleet::new(Options::parse_from(["serve"]).fleet, store.clone(), vault, evaluator(store))
}

async fn upload(fleet: &Fleet, dump: String) -> Scan {
    let file = fleet.uploads.receive(futures::stream::iter([anyhow::Ok(dump.into())])).await.unwrap();
    uploads::upload(fleet, &Actor::system(), "site", file, false).await.unwrap().scan
}

#[tokio::test(flavor = "multi_thread")]
async fn rules_run_side_by_side_and_leave_the_database_free() {
    let (folder, runtime) = (TempDir::new().unwrap(), tokio::runtime::Handle::current());
    let arrivals = Arc::new((Mutex::new(0), Condvar::new()));
    let rules = |store: Store| {
        let arrivals = arrivals.clone();
        let rules = move |snapshot: &unstick_rules::Snapshot, context: &_| {
            // There is one write transaction, so this would wait in vain if the scan held it.
            runtime.block_on(async { store.write().await.unwrap().commit().await.unwrap() });
            if snapshot.cluster.namespace.is_some() {
                let (count, arrived) = &*arrivals;
                *count.lock().unwrap() += 1;
                arrived.notify_all();
                let waited = arrived.wait_timeout_while(count.lock().unwrap(), PATIENCE, |count| *count < 2);
                assert!(!waited.unwrap().1.timed_out(), "no other cluster was evaluated meanwhile");
            }
            unstick_rules::diagnose(snapshot, context)
        };
        Evaluator::new(rules, 2)
    };
    let fleet = fleet(&folder, Clock::system(), rules).await;
    let scan = upload(&fleet, dump(&["a"], &["b"])).await;
    assert_eq!((scan.clusters, scan.findings, *arrivals.0.lock().unwrap()), (3, 1, 2));
}

#[tokio::test]
async fn records_carry_the_time_of_the_clock_that_was_passed_in() {
    let (folder, then) = (TempDir::new().unwrap(), Time("2031-05-06T07:08:09Z".parse().unwrap()));
    let (fleet, actor) = (fleet(&folder, Clock::new(move || then.0), |_| Evaluator::default()).await, Actor::system());
    let scan = upload(&fleet, dump(&[], &["shop"])).await;
    let found = findings::list(&fleet, &actor, &FindingFilter::default(), &Paging::first(1)).await.unwrap();
    let events = findings::timeline(&fleet, &actor, found.items[0].id, &Paging::first(1)).await.unwrap();
    assert_eq!((scan.finished_at, found.items[0].first_seen, events.items[0].at), (Some(then), then, then));
}
