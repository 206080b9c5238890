//! How the changes that a watch tells are coalesced.

use std::time::{Duration, Instant};

use unstick_cluster::watch::Coalescer;

const STEP: Duration = Duration::from_millis(50);

/// The steps at which scans start, if each takes ten steps and the key changes at the steps that `changes` picks.
fn scans(steps: u32, changes: impl Fn(u32) -> bool) -> Vec<u32> {
    let (start, mut coalescer, mut started) = (Instant::now(), Coalescer::default(), Vec::<u32>::new());
    for step in 0..steps {
        let now = start + STEP * step;
        if started.last().is_some_and(|last| last + 10 == step) {
            coalescer.finish(&"shop", now);
        }
        if changes(step) {
            coalescer.note("shop", now);
        }
        let is_due = coalescer.next_due().is_some_and(|due| due <= now);
        assert_eq!(coalescer.start_due(now), Vec::from_iter(is_due.then_some("shop")));
        started.extend(is_due.then_some(step));
    }
    assert!(!coalescer.is_pending(&"shop"));
    started
}

#[test]
fn a_burst_of_changes_is_one_scan() {
    assert_eq!(scans(100, |step| step < 5), [5]);
}

#[test]
fn a_change_during_a_scan_gets_a_scan_of_its_own() {
    assert_eq!(scans(100, |step| step == 0 || step == 8), [5, 35]);
}

#[test]
fn a_cluster_that_never_rests_is_scanned_ever_more_rarely_until_it_does() {
    let started = scans(2100, |step| step < 600 || step == 2000);
    assert_eq!(started, [5, 35, 85, 175, 345, 555, 765, 2005]);
}

#[test]
fn clusters_do_not_wait_for_each_other() {
    let (now, mut coalescer) = (Instant::now(), Coalescer::default());
    coalescer.note("shop", now);
    assert_eq!(coalescer.start_due(now + STEP * 5), ["shop"]);
    ["shop", "lake"].into_iter().for_each(|cluster| coalescer.note(cluster, now + STEP * 6));
    assert_eq!(coalescer.start_due(now + STEP * 1000), ["lake"]);
}
