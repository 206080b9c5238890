//! The limit on wrong passwords.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use crate::domain::{Error, Result};

const WINDOW: Duration = Duration::from_secs(15 * 60);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    /// The tightest, so that one stranger locks nobody else out.
    AccountFromNetwork(String, Option<IpAddr>),
    Account(String),
    Network(Option<IpAddr>),
}

impl Key {
    fn all(account: &str, address: Option<IpAddr>) -> [Self; 3] {
        let network = address.map(network);
        [
            Self::AccountFromNetwork(account.to_owned(), network),
            Self::Account(account.to_owned()),
            Self::Network(network),
        ]
    }

    fn limit(&self) -> u32 {
        match self {
            Self::AccountFromNetwork(..) => 5,
            Self::Account(_) | Self::Network(_) => 50,
        }
    }

    fn refusal(&self, wait: Duration) -> Error {
        let source = match self {
            Self::AccountFromNetwork(..) | Self::Account(_) => "for this name",
            Self::Network(_) => "from your address",
        };
        let minutes = wait.as_secs() / 60 + 1;
        Error::TooManyAttempts(format!("too many wrong passwords {source}: try again in {minutes} min"))
    }
}

/// One IPv6 client has a whole /64.
pub fn network(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V4(_) => address,
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
    }
}

#[derive(Default)]
struct Count {
    wrong: u32,
    /// When the wrong ones are forgotten.
    until: Option<Instant>,
    /// Attempts that are being judged.
    pending: u32,
}

impl Count {
    fn expire(&mut self, now: Instant) {
        if self.until.is_some_and(|until| until <= now) {
            (self.wrong, self.until) = (0, None);
        }
    }
}

#[derive(Default)]
pub struct Attempts {
    counts: Mutex<HashMap<Key, Count>>,
    judged: Notify,
}

impl Attempts {
    /// Waits while the attempts that are being judged could use up a limit. So many guesses at once get no more
    /// tries than they would in a row, and many right passwords at once only queue.
    pub async fn begin(&self, account: &str, address: Option<IpAddr>) -> Result<Attempt<'_>> {
        let keys = Key::all(account, address);
        loop {
            let judged = self.judged.notified();
            if self.admit(&keys)? {
                return Ok(Attempt { attempts: self, keys });
            }
            judged.await;
        }
    }

    fn admit(&self, keys: &[Key; 3]) -> Result<bool> {
        let (mut counts, now) = (self.counts(), Instant::now());
        for key in keys {
            counts.entry(key.clone()).and_modify(|count| count.expire(now));
        }
        let known = keys.iter().filter_map(|key| Some((key, counts.get(key)?)));
        let spent = known.clone().filter(|(key, count)| count.wrong >= key.limit());
        if let Some((key, count)) = spent.max_by_key(|(_, count)| count.until) {
            return Err(key.refusal(count.until.unwrap_or(now) - now));
        }
        if known.clone().any(|(key, count)| count.wrong + count.pending >= key.limit()) {
            return Ok(false);
        }
        for key in keys {
            counts.entry(key.clone()).or_default().pending += 1;
        }
        Ok(true)
    }

    pub fn prune(&self) {
        self.counts().retain(|_, count| {
            count.expire(Instant::now());
            count.wrong + count.pending > 0
        });
    }

    fn counts(&self) -> MutexGuard<'_, HashMap<Key, Count>> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A password that is being judged. One that is dropped without a verdict told nobody anything, and does not count.
pub struct Attempt<'a> {
    attempts: &'a Attempts,
    keys: [Key; 3],
}

impl Attempt<'_> {
    pub fn failed(self) {
        let mut counts = self.attempts.counts();
        for key in &self.keys {
            let count = counts.entry(key.clone()).or_default();
            count.wrong += 1;
            count.until.get_or_insert_with(|| Instant::now() + WINDOW);
        }
    }

    pub fn succeeded(self) {
        let [own, ..] = &self.keys;
        self.attempts.counts().entry(own.clone()).and_modify(|count| (count.wrong, count.until) = (0, None));
    }
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        let mut counts = self.attempts.counts();
        for key in &self.keys {
            counts.entry(key.clone()).and_modify(|count| count.pending -= 1);
        }
        self.attempts.judged.notify_waiters();
    }
}
