//! One finding: what is wrong and why, its evidence, its fix and its timeline.

use unstick_rules::Rule;

use crate::domain::{
    Event, EventKind, FindingId, FindingRecord, FindingState, Remediation, RemediationFilter, RemediationState,
    Silence, SilenceFilter, Ticket,
};
use crate::fleet;
use crate::fleet::findings::{self, Comment, FindingChange};
use crate::http::pages::keys::{chosen_keys, key_choices};
use crate::http::pages::prelude::*;
use crate::http::pages::settings::silences;
use crate::remediation::{self, Proposal};

#[derive(Template)]
#[template(path = "findings/finding.html")]
struct FindingPage<'a> {
    visit: &'a Visit,
    record: FindingRecord,
    /// `None` once a user's rule has been removed.
    rule: Option<Rule<'a>>,
    /// The live findings of its cluster.
    siblings: Vec<FindingRecord>,
    /// Its fix that is proposed or under way.
    pending: Option<Remediation>,
    /// The active silences that cover it.
    covering: Vec<Silence>,
    timeline: Page<Event>,
}

pub async fn show(visit: &Visit) -> Reply {
    let (app, actor) = (&visit.app, &visit.actor);
    let record = findings::get(&app.fleet, actor, visit.id()?).await?;
    let siblings = match findings::of_cluster(&app.fleet, actor, record.cluster_id).await {
        Err(Error::NotFound(_)) => Vec::new(),
        siblings => siblings?,
    };
    let filter = RemediationFilter { finding_id: Some(record.id), ..Default::default() };
    let latest = remediation::list(&app.remediator, actor, &filter, &Paging::first(1)).await?.items.pop();
    let pending = latest.filter(|fix| !fix.state().has_ended());
    let filter = SilenceFilter { finding_id: Some(record.id), ..SilenceFilter::default() };
    let covering = fleet::silences::list(&app.fleet, actor, &filter, &Paging::default()).await?.items;
    let timeline = findings::timeline(&app.fleet, actor, record.id, &visit.paging()?).await?;
    let registry = visit.registry();
    visit.show(&FindingPage {
        visit,
        rule: registry.find(&record.finding.rule),
        record,
        siblings,
        pending,
        covering,
        timeline,
    })
}

impl FindingPage<'_> {
    /// Why its fault happens, if the rule's page says.
    fn cause_in_manual(&self) -> Option<String> {
        self.rule.map(|rule| rule.manual().cause).filter(|cause| !cause.is_empty())
    }

    fn path(&self, rest: &str) -> String {
        format!("/findings/{}{rest}", self.record.id)
    }

    fn ending_path(&self, silence: &Silence) -> String {
        format!("/settings/silences/{}/end?findingId={}", silence.id, self.record.id)
    }

    fn ticket_key(&self) -> &str {
        self.record.ticket.as_ref().map_or("", |ticket| &ticket.key)
    }

    fn ticket_url(&self) -> &str {
        self.record.ticket.as_ref().and_then(|ticket| ticket.url.as_deref()).unwrap_or_default()
    }

    fn cause(&self) -> Option<&FindingRecord> {
        self.siblings.iter().find(|other| Some(other.id) == self.record.caused_by_id)
    }

    fn symptoms(&self) -> Vec<&FindingRecord> {
        self.siblings.iter().filter(|other| other.caused_by_id == Some(self.record.id)).collect()
    }

    fn goes_after(&self) -> Option<&FindingRecord> {
        self.siblings.iter().find(|other| Some(other.finding.key()) == self.record.finding.goes_after)
    }
}

/// How the timeline shows an event.
fn badge(event: &Event) -> Badge {
    let fix = |state: RemediationState, label| Badge { label, ..state.badge() };
    match event.kind {
        EventKind::FindingOpened => Badge::new(Tone::Bad, "critical", "Found"),
        EventKind::FindingReopened => Badge::new(Tone::Bad, "critical", "Came back"),
        EventKind::FindingResolved => Badge::new(Tone::Good, "check", "Resolved"),
        EventKind::FindingSilenced => Badge::new(Tone::Quiet, "silenced", "Silenced"),
        EventKind::FindingUnsilenced => Badge::new(Tone::Warn, "warning", "No longer silenced"),
        EventKind::FindingArchived => Badge::new(Tone::Quiet, "dash", "No longer watched"),
        EventKind::FindingCommented => Badge::new(Tone::Info, "comment", "Comment"),
        EventKind::FindingLinked => Badge::new(Tone::Quiet, "link", "Ticket changed"),
        EventKind::RemediationProposed => fix(RemediationState::Proposed, "Proposed"),
        EventKind::RemediationApproved => Badge::new(Tone::Info, "check", "Approved"),
        EventKind::RemediationWaiting => Badge::new(Tone::Warn, "pause", "Held"),
        EventKind::RemediationApplying => Badge::new(Tone::Info, "circle", "Started"),
        EventKind::RemediationVerifying => Badge::new(Tone::Info, "circle", "Applied"),
        EventKind::RemediationVerified => fix(RemediationState::Verified, "Verified"),
        EventKind::RemediationFailed => fix(RemediationState::Failed, "Failed"),
        EventKind::RemediationStale => fix(RemediationState::Stale, "Went stale"),
        EventKind::RemediationRejected => fix(RemediationState::Rejected, "Rejected"),
        EventKind::RemediationRolledBack => fix(RemediationState::RolledBack, "Rolled back"),
        _ => Badge::new(Tone::Quiet, "info", "Changed"),
    }
}

fn detail<'a>(event: &'a Event, pointer: &str) -> Option<&'a str> {
    event.data.pointer(pointer)?.as_str()
}

pub async fn propose(visit: &Visit) -> Reply {
    let proposal = Proposal { keys: chosen_keys(visit) };
    let fix = remediation::propose(&visit.app.remediator, &visit.actor, visit.id()?, proposal).await?;
    visit.go(format!("/remediations/{}", fix.id))
}

fn back(visit: &Visit, notice: Notice) -> Reply {
    visit.done(format!("/findings/{}", visit.id::<FindingId>()?), notice)
}

pub async fn silence(visit: &Visit) -> Reply {
    silences::of_finding(visit, findings::get(&visit.app.fleet, &visit.actor, visit.id()?).await?).await?;
    back(visit, Notice::Silenced)
}

pub async fn comment(visit: &Visit) -> Reply {
    let comment = Comment { text: visit.form.text("text").to_owned() };
    findings::comment(&visit.app.fleet, &visit.actor, visit.id()?, comment).await?;
    back(visit, Notice::Commented)
}

pub async fn link_ticket(visit: &Visit) -> Reply {
    let (key, url) = (visit.form.text("ticket.key").to_owned(), visit.form.optional("ticket.url"));
    let ticket = Some(Ticket { key, url }).filter(|ticket| !ticket.key.is_empty() || ticket.url.is_some());
    findings::change(&visit.app.fleet, &visit.actor, visit.id()?, FindingChange { ticket: Some(ticket) }).await?;
    back(visit, Notice::Saved)
}
