//! Sends one destination's deliveries, one at a time, so that a slow destination delays no other.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use jiff::SignedDuration;
use serde_json::json;

use super::Notifier;
use crate::domain::{Actor, DestinationId, GIVE_UP_AFTER, Result, Time};
use crate::integrations::{Config, DIGEST_LINES, Failure, FailureKind, Pace, Sender};
use crate::store::Db;
use crate::store::access::audit;
use crate::store::notify::{deliveries, destinations};

const MOST_DOUBLINGS: u32 = 8;
/// Of the destination as a whole. It is short, so that one message that keeps failing holds up no others for long.
const LONGEST_REST: SignedDuration = SignedDuration::from_secs(30);
const LONGEST_RETRY_AFTER: SignedDuration = SignedDuration::from_hours(24);
/// Saving a destination ends its rest.
pub(super) const UNTIL_CHANGED: SignedDuration = SignedDuration::from_hours(100 * 365 * 24);
const IDLE: SignedDuration = SignedDuration::from_secs(60);
const AFTER_OWN_ERROR: SignedDuration = SignedDuration::from_secs(5);
/// How long an attempt may go on once the server is asked to stop.
const GRACE: Duration = Duration::from_secs(3);

struct Worker {
    notifier: Notifier,
    id: DestinationId,
    /// Kept with the sealed settings that it was made of, for its open connections.
    sender: Option<(Vec<u8>, Sender)>,
    resend_at: Time,
}

/// Until the destination is removed or the server stops.
pub async fn run(notifier: Notifier, id: DestinationId) {
    let mut work = notifier.work.subscribe();
    let mut worker = Worker { notifier: notifier.clone(), id, sender: None, resend_at: notifier.clock.now() };
    while !notifier.stopping.is_cancelled() {
        work.mark_unchanged();
        let grace_is_over = async {
            notifier.stopping.cancelled().await;
            tokio::time::sleep(GRACE).await;
        };
        let outcome = tokio::select! {
            outcome = worker.step() => outcome,
            () = grace_is_over => return,
        };
        let next = outcome.unwrap_or_else(|error| {
            tracing::error!(destination = %id, error = error.cause(), "cannot work on deliveries");
            Some(notifier.clock.now().plus(AFTER_OWN_ERROR))
        });
        let Some(next) = next else { return };
        let wait = next.0.duration_since(notifier.clock.now().0).clamp(SignedDuration::ZERO, IDLE);
        tokio::select! {
            () = tokio::time::sleep(wait.unsigned_abs()) => {}
            () = notifier.stopping.cancelled() => {}
            _ = work.changed() => {}
        }
    }
}

impl Worker {
    /// Does at most one thing, and says when to look again; never, if the destination is gone.
    async fn step(&mut self) -> Result<Option<Time>> {
        let (notifier, now) = (&self.notifier, self.notifier.clock.now());
        let mut db = notifier.store.read().await?;
        let Some(destination) = destinations::find(&mut db, self.id).await? else { return Ok(None) };
        if destination.paused {
            return Ok(Some(now.plus(IDLE)));
        }
        if destination.retry_at > Some(now) {
            return Ok(destination.retry_at);
        }
        let turn = next_turn(&mut db, &destination).await?;
        drop(db);
        let (_, sender) = match self.sender.take() {
            Some(kept) if kept.0 == destination.sealed_config => self.sender.insert(kept),
            _ => {
                let config = Config::unseal(&notifier.vault, destination.kind, &destination.sealed_config)?;
                self.sender
                    .insert((destination.sealed_config.clone(), Sender::new(&notifier.integrations, self.id, &config)?))
            }
        };
        if self.resend_at <= now {
            let outcome = sender.resend().await;
            self.resend_at = self.notifier.clock.now().plus(notifier.integrations.options.alert_resend_interval);
            if let Some(outcome) = outcome {
                record(notifier, &destination, &[], outcome).await?;
            }
            return Ok(Some(now));
        }
        let batch = match turn {
            Turn::Send(batch) => batch,
            Turn::WaitUntil(due) => return Ok(Some(due.map_or(self.resend_at, |due| due.min(self.resend_at)))),
        };
        let mut db = notifier.store.write().await?;
        for delivery in &batch {
            deliveries::begin_attempt(&mut db, delivery.id, now.plus(backoff(notifier, delivery.attempts))).await?;
        }
        db.commit().await?;
        let outcome = match batch.as_slice() {
            [delivery] => sender.send(&delivery.message).await,
            many => sender.send_digest(&many.iter().map(|delivery| &delivery.message).collect::<Vec<_>>()).await,
        };
        record(notifier, &destination, &batch, outcome).await?;
        Ok(Some(now))
    }
}

enum Turn {
    /// One delivery, or several as a digest.
    Send(Vec<deliveries::Row>),
    WaitUntil(Option<Time>),
}

/// A chat destination is paced, and gets a digest when more is waiting than may go at once.
async fn next_turn(db: &mut Db, destination: &destinations::Row) -> Result<Turn> {
    let now = db.now();
    let next = match deliveries::next(db, destination.id).await? {
        Some(due) if due.next_attempt_at <= Some(now) => due,
        waiting => return Ok(Turn::WaitUntil(waiting.and_then(|delivery| delivery.next_attempt_at))),
    };
    let Some(pace) = Pace::of(destination.kind) else { return Ok(Turn::Send(vec![next])) };
    let (posts, last) = deliveries::posts_since(db, destination.id, now.plus(-pace.window)).await?;
    let room = pace.burst.saturating_sub(posts);
    let allowed = last.filter(|_| room == 0).map(|last| last.plus(pace.spacing));
    if allowed > Some(now) {
        return Ok(Turn::WaitUntil(allowed));
    }
    let pending = deliveries::pending(db, destination.id, DIGEST_LINES).await?;
    Ok(Turn::Send(if pending.len() > room as usize { pending } else { vec![next] }))
}

async fn record(
    notifier: &Notifier,
    destination: &destinations::Row,
    batch: &[deliveries::Row],
    outcome: Result<(), Failure>,
) -> Result<()> {
    notifier.counters.count(destination.kind, outcome.is_ok());
    let mut db = notifier.store.write().await?;
    let now = notifier.clock.now();
    let Err(Failure { reason, kind, .. }) = outcome else {
        destinations::succeeded(&mut db, destination.id).await?;
        for delivery in batch {
            deliveries::finish(&mut db, delivery.id, None, now).await?;
        }
        return db.commit().await;
    };
    tracing::warn!(destination = destination.name, error = reason, "a delivery failed");
    let asked = match kind {
        FailureKind::RetryAfter(wait) => wait,
        FailureKind::RetryAt(time) => time.0.duration_since(now.0),
        _ => SignedDuration::ZERO,
    };
    let asked = asked.clamp(SignedDuration::ZERO, LONGEST_RETRY_AFTER);
    for delivery in batch {
        if kind == FailureKind::Partly {
            deliveries::finish(&mut db, delivery.id, None, now).await?;
        } else if matches!(kind, FailureKind::Refused | FailureKind::Gone)
            || delivery.queued_at.plus(GIVE_UP_AFTER) < now
        {
            deliveries::finish(&mut db, delivery.id, Some(&reason), now).await?;
        } else {
            let retry_at = now.plus(backoff(notifier, delivery.attempts).max(asked));
            deliveries::postpone(&mut db, delivery.id, &reason, retry_at).await?;
        }
    }
    let rest = match kind {
        FailureKind::Retry | FailureKind::RetryAfter(_) | FailureKind::RetryAt(_) => {
            Some(backoff(notifier, destination.failures).min(LONGEST_REST).max(asked))
        }
        FailureKind::WrongPassword => Some(UNTIL_CHANGED),
        FailureKind::Later | FailureKind::Partly | FailureKind::Refused | FailureKind::Gone => None,
    };
    let rest = rest.map(|rest| now.plus(rest));
    destinations::failed(&mut db, destination.id, &reason, rest).await?;
    if kind == FailureKind::Gone {
        destinations::pause(&mut db, destination.id).await?;
    }
    if matches!(kind, FailureKind::Gone | FailureKind::WrongPassword) {
        audit_pause(&mut db, destination.id, &reason).await?;
    }
    db.commit().await
}

/// Records that the server has stopped sending to a destination until an admin acts.
pub(super) async fn audit_pause(db: &mut Db, id: DestinationId, reason: &str) -> Result<()> {
    let Some(destination) = destinations::find(db, id).await? else { return Ok(()) };
    let detail = json!({ "id": id, "reason": reason });
    audit::record(db, &Actor::system(), "destination.pause", None, &destination.name, detail).await
}

/// Doubles with each earlier failure. It lies at random between the full wait and half of it, so that retries spread out.
fn backoff(notifier: &Notifier, failures: u32) -> SignedDuration {
    let first = notifier.options.delivery_backoff.unsigned_abs();
    let waits =
        ExponentialBuilder::new().with_min_delay(first / 2).with_jitter().without_max_delay().without_max_times();
    let wait = waits.build().nth(failures.min(MOST_DOUBLINGS) as usize).unwrap_or(first);
    SignedDuration::try_from(wait).unwrap_or(SignedDuration::MAX)
}
