//! Turns many changes of a cluster into few scans of it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// One write sets off others, and the scan should see those too.
const GATHERING: Duration = Duration::from_millis(250);
const SHORTEST_REST: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_secs(10);

/// Decides when each key is scanned: soon after its first change, never twice at once, and after a rest that grows
/// for as long as it keeps changing. No change goes without a scan that starts after it.
pub struct Coalescer<K>(BTreeMap<K, Entry>);

struct Entry {
    /// The first change that no scan has started after.
    changed_at: Option<Instant>,
    /// `None` while it is being scanned.
    rests_until: Option<Instant>,
    rest: Duration,
}

impl Entry {
    fn due_at(&self) -> Option<Instant> {
        Some((self.changed_at? + GATHERING).max(self.rests_until?))
    }
}

impl<K> Default for Coalescer<K> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord + Clone> Coalescer<K> {
    /// Notes a change.
    pub fn note(&mut self, key: K, now: Instant) {
        let rested = Entry { changed_at: None, rests_until: Some(now), rest: SHORTEST_REST };
        self.0.entry(key).or_insert(rested).changed_at.get_or_insert(now);
    }

    /// Whether a scan of it is running or still to come.
    pub fn is_pending(&self, key: &K) -> bool {
        self.0.get(key).is_some_and(|entry| entry.changed_at.is_some() || entry.rests_until.is_none())
    }

    /// When `start_due` next has something to give.
    pub fn next_due(&self) -> Option<Instant> {
        self.0.values().filter_map(Entry::due_at).min()
    }

    /// The keys to scan now. Call `finish` for each when its scan has ended.
    pub fn start_due(&mut self, now: Instant) -> Vec<K> {
        self.0.retain(|_, entry| entry.changed_at.is_some() || entry.rests_until.is_none_or(|until| until > now));
        let mut due = Vec::new();
        for (key, entry) in self.0.iter_mut().filter(|(_, entry)| entry.due_at().is_some_and(|at| at <= now)) {
            let is_restless = entry.changed_at.take() < entry.rests_until.take();
            entry.rest = if is_restless { (2 * entry.rest).min(LONGEST_REST) } else { SHORTEST_REST };
            due.push(key.clone());
        }
        due
    }

    /// Notes that its scan has ended.
    pub fn finish(&mut self, key: &K, now: Instant) {
        if let Some(entry) = self.0.get_mut(key) {
            entry.rests_until = Some(now + entry.rest);
        }
    }
}
