//! Opens change requests, reads them, and reports their outcome. It polls, since sites allow no calls inward.
//!
//! Each round reads the request afresh and does what is still missing, so the server can be killed at any point.

use std::collections::HashMap;

use super::worker::{UNTIL_CHANGED, audit_pause};
use super::{Notifier, change_texts};
use crate::domain::{ChangeRequest, ChangeRequestState as State, DestinationId, GIVE_UP_AFTER, Remediation, Result};
use crate::integrations::{Change, ChangeSystem, Config, Failure, FailureKind, Sender};
use crate::remediation::{self, Remediator};
use crate::store::notify::destinations;
use crate::store::remediations::{self, change_requests};

/// In poll intervals: how long a reading lets a fix go on.
const READING_LIFE: i32 = 3;

/// Until the server stops.
pub async fn run(notifier: Notifier, remediator: Remediator) {
    let mut senders = HashMap::new();
    let work = async {
        loop {
            if let Err(error) = read_all(&notifier, &remediator, &mut senders).await {
                tracing::error!(cause = error.cause(), "cannot work on change requests");
            }
            tokio::time::sleep(notifier.options.change_poll_interval.unsigned_abs()).await;
        }
    };
    notifier.stopping.run_until_cancelled(work).await;
}

/// Each is kept with the sealed settings that it was made of, for its connections and its token.
type Senders = HashMap<DestinationId, (Vec<u8>, Sender)>;

async fn read_all(notifier: &Notifier, remediator: &Remediator, senders: &mut Senders) -> Result<()> {
    let mut waiting = change_requests::unfinished(&mut notifier.store.read().await?).await?.into_iter();
    let mut unfinished: Vec<ChangeRequest> = Vec::new();
    while let Some(request) = waiting.next() {
        let is_twin = |other: &ChangeRequest| {
            other.key.is_some() && (other.destination_id, &other.key) == (request.destination_id, &request.key)
        };
        let is_shared = unfinished.iter().chain(waiting.as_slice()).any(is_twin);
        let mut round = Round { notifier, remediator, members: members(notifier, &request).await?, is_shared, request };
        round.request.error = round.play(senders).await.err().map(|failure| failure.reason);
        let last_end = round.members.iter().map(Remediation::changed_at).max();
        if round.has_ended() && last_end.is_none_or(|end| end.plus(GIVE_UP_AFTER) < notifier.clock.now()) {
            round.request.finished_at.get_or_insert(notifier.clock.now());
        }
        remediation::change_requests::record(remediator, &round.request).await?;
        unfinished.extend(Some(round.request).filter(|request| request.finished_at.is_none()));
    }
    Ok(())
}

async fn members(notifier: &Notifier, request: &ChangeRequest) -> Result<Vec<Remediation>> {
    let (mut db, mut members) = (notifier.store.read().await?, Vec::new());
    for id in change_requests::members(&mut db, request.id).await? {
        members.push(remediations::get(&mut db, id).await?);
    }
    Ok(members)
}

/// One turn of one change request.
struct Round<'a> {
    notifier: &'a Notifier,
    remediator: &'a Remediator,
    request: ChangeRequest,
    members: Vec<Remediation>,
    /// Other remediations still wait for a request of the same key.
    is_shared: bool,
}

impl Round<'_> {
    fn has_ended(&self) -> bool {
        self.members.iter().all(|member| member.state().has_ended())
    }

    async fn play(&mut self, senders: &mut Senders) -> Result<(), Failure> {
        let (notifier, id) = (self.notifier, self.request.destination_id);
        let unusable = |reason: &str| Failure::new(FailureKind::Retry, reason);
        let destination = destinations::find(&mut notifier.store.read().await?, id).await?;
        let destination = destination.ok_or_else(|| unusable("its destination was removed"))?;
        if destination.retry_at > Some(notifier.clock.now()) {
            return Err(unusable(destination.last_error.as_deref().unwrap_or("its destination asked for a pause")));
        }
        let kept = match senders.remove(&id).filter(|(sealed, _)| *sealed == destination.sealed_config) {
            Some(kept) => kept,
            None => {
                let config = Config::unseal(&notifier.vault, destination.kind, &destination.sealed_config)?;
                (destination.sealed_config, Sender::new(&notifier.integrations, id, &config)?)
            }
        };
        let (_, sender) = senders.entry(id).or_insert(kept);
        let system = sender.change_system().ok_or_else(|| unusable("its destination keeps no change requests"))?;
        let outcome = self.exchange(system).await.map_err(|failure| sender.redacted(failure));
        if let Err(Failure { kind: FailureKind::WrongPassword, reason, .. }) = &outcome {
            let mut db = notifier.store.write().await?;
            destinations::failed(&mut db, id, reason, Some(notifier.clock.now().plus(UNTIL_CHANGED))).await?;
            audit_pause(&mut db, id, reason).await?;
            db.commit().await?;
        }
        outcome
    }

    async fn exchange(&mut self, system: &dyn ChangeSystem) -> Result<(), Failure> {
        if self.request.key.is_none() {
            self.request.key = self.open(system).await?;
        }
        let asked_at = self.notifier.clock.now();
        let change = match &self.request.key {
            Some(key) => system.read_change(key).await?,
            None => None,
        };
        let own = change.as_ref().filter(|change| change.text.contains(&self.request.plan_hash));
        if let Some(change) = &change {
            (self.request.key, self.request.url) = (Some(change.key.clone()), Some(change.url.clone()));
            (self.request.starts_at, self.request.ends_at) = (change.starts_at, change.ends_at);
        }
        if self.has_ended() {
            return self.report(system, own).await;
        }
        self.request.state = match (&change, own) {
            (_, Some(own)) => own.state,
            (Some(_), None) => State::ForAnotherPlan,
            (None, None) => State::Missing,
        };
        self.request.current_until =
            Some(asked_at.plus(self.notifier.options.change_poll_interval.saturating_mul(READING_LIFE)));
        Ok(())
    }

    /// Gives its key, or none if it is no longer needed. As with a ticket, a creation that got no answer is searched for.
    async fn open(&mut self, system: &dyn ChangeSystem) -> Result<Option<String>, Failure> {
        let (tag, now) = (format!("unstick-change-{}", self.request.id), self.notifier.clock.now());
        if let Some(key) = system.find_change(&tag).await? {
            return Ok(Some(key));
        }
        if let Some(until) = self.request.search_until.filter(|until| *until > now) {
            return Err(Failure::new(
                FailureKind::Later,
                format!("it may have been opened without a reply; searching for it until {until}"),
            ));
        }
        let remaining: Vec<_> = self.members.iter().filter(|member| !member.state().has_ended()).cloned().collect();
        let Some(first) = remaining.first() else { return Ok(None) };
        let description = change_texts::proposal(&self.notifier.integrations.site, &self.request, first, &remaining);
        self.request.search_until = Some(now.plus(self.notifier.integrations.options.ticket_search_time));
        remediation::change_requests::record(self.remediator, &self.request).await?;
        let opened = system.open_change(&tag, &description).await;
        if opened.as_ref().is_err_and(|failure| !failure.may_have_taken_effect()) {
            self.request.search_until = None;
        }
        opened.map(Some)
    }

    /// A request that does not name the plan is someone else's, and is left alone.
    async fn report(&mut self, system: &dyn ChangeSystem, own: Option<&Change>) -> Result<(), Failure> {
        let mut outcome = Ok(());
        if let Some((change, first)) = own.zip(self.members.first()).filter(|_| self.request.state != State::Cancelled)
        {
            let note = change_texts::outcome(&self.notifier.integrations.site, &self.request, first, &self.members);
            let conclusion = change_texts::conclusion(&self.request, &self.members, self.is_shared);
            outcome = system.conclude_change(change, conclusion, &note).await;
            if outcome.is_ok() {
                self.request.state = State::Reported;
            }
        }
        if outcome.as_ref().err().is_none_or(|failure| failure.kind == FailureKind::Refused) {
            self.request.finished_at = Some(self.notifier.clock.now());
        }
        outcome
    }
}
