//! What a destination is told, in a form that every sender can render.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use unstick_rules::{ClusterRef, Evidence, Severity, Subject, TrailStep};

use super::text::{clip, one_line, quote_diff};
use super::{
    Cluster, ClusterId, Event, EventKind, FindingId, FindingRecord, MessageId, NotifiedState, OUT_OF_SIGHT,
    RemediationId, Time, TopicId,
};

// Together these keep a message under the smallest limit of all destinations: the 28 KB of a Teams card.
const LONGEST_TEXT: usize = 1000;
const LONGEST_NAME: usize = 150;
const LONGEST_QUOTE: usize = 400;
const LONGEST_TRAIL: usize = 2000;
const MOST_QUOTES: usize = 5;

pub const BLIND_SEVERITY: Severity = Severity::Warning;

/// Stored with its delivery, so that each attempt says the same.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    pub id: MessageId,
    /// A test has none.
    pub kind: Option<EventKind>,
    pub at: Time,
    /// How the destination should see the topic after this message.
    #[serde(rename = "told")]
    pub notified: NotifiedState,
    /// When the fault began.
    pub since: Time,
    pub cluster_id: Option<ClusterId>,
    pub finding_id: Option<FindingId>,
    pub remediation_id: Option<RemediationId>,
    pub cluster: Option<ClusterRef>,
    pub subject: Option<Subject>,
    pub rule: String,
    pub severity: Severity,
    pub summary: String,
    pub evidence: Vec<Evidence>,
    /// From the Cluster to the cause. A message that an earlier release queued has none.
    #[serde(default)]
    pub trail: Vec<TrailStep>,
    /// What the fix would do, or what a person should.
    pub remedy: Option<String>,
    pub actor: Option<String>,
    /// The event's `data`.
    pub details: Value,
}

impl Message {
    pub fn test(actor: &str, now: Time) -> Self {
        let summary = "Unstick can reach this destination.".to_owned();
        Self { actor: Some(actor.to_owned()), ..Self::new(None, "unstick-test", Severity::Info, summary, now) }
    }

    fn new(kind: Option<EventKind>, rule: &str, severity: Severity, summary: String, now: Time) -> Self {
        Self {
            id: MessageId::generate(),
            kind,
            at: now,
            notified: NotifiedState::Open,
            since: now,
            cluster_id: None,
            finding_id: None,
            remediation_id: None,
            cluster: None,
            subject: None,
            rule: rule.to_owned(),
            severity,
            summary,
            evidence: Vec::new(),
            trail: Vec::new(),
            remedy: None,
            actor: None,
            details: json!({}),
        }
    }

    /// Announces a finding as it is now. It leaves out the fix's steps, which can hold credentials.
    pub fn of_finding(record: &FindingRecord, now: Time) -> Self {
        let finding = &record.finding;
        let fix = finding.fix.as_ref().map(|plan| format!("Unstick can fix this once approved: {}", plan.title));
        let remedy = fix.or_else(|| Some(finding.advice.as_ref()?.text.clone()));
        let summary = one_line(&finding.summary, LONGEST_TEXT);
        Self {
            since: record.opened_at,
            cluster_id: Some(record.cluster_id),
            finding_id: Some(record.id),
            cluster: Some(finding.cluster.clone()),
            subject: Some(finding.subject.clone()),
            evidence: quotes(finding.evidence.iter().map(|seen| (seen.source.as_str(), seen.value.as_str()))),
            trail: finding.trail.clone(),
            remedy: remedy.map(|remedy| one_line(&remedy, LONGEST_TEXT)),
            ..Self::new(Some(EventKind::FindingOpened), &finding.rule, finding.severity, summary, now)
        }
    }

    /// The finding may have changed since the event, so what the event says of it goes first.
    pub fn of_event(event: &Event, record: &FindingRecord) -> Self {
        let now = Self::of_finding(record, event.at);
        Self {
            id: event.id.into(),
            kind: Some(event.kind),
            at: event.at,
            since: now.since.min(event.at),
            remediation_id: event.remediation_id,
            severity: Severity::deserialize(&event.data["severity"]).unwrap_or(now.severity),
            summary: event.data["summary"].as_str().map_or(now.summary, |summary| one_line(summary, LONGEST_TEXT)),
            actor: event.actor.clone(),
            details: event.data.clone(),
            ..now
        }
    }

    /// `kind` says whether it went out of sight, is seen again, or was removed.
    pub fn of_cluster(kind: EventKind, cluster: &Cluster, now: Time) -> Self {
        let (notified, summary) = match (kind, cluster.blind_since) {
            (EventKind::ClusterBlind, Some(since)) => (
                NotifiedState::Open,
                format!("Unstick has not seen all of this cluster since {since}, and may miss faults."),
            ),
            (EventKind::ClusterRemoved, _) => (NotifiedState::Closed, "The cluster is no longer watched.".to_owned()),
            _ => (NotifiedState::Closed, "Unstick sees all of this cluster again.".to_owned()),
        };
        Self {
            notified,
            since: cluster.blind_since.unwrap_or(now),
            cluster_id: Some(cluster.id),
            cluster: Some(cluster.reference()),
            evidence: quotes(cluster.blind_spots.iter().map(|spot| ("Blind spot", spot.reason.as_str()))),
            ..Self::new(Some(kind), OUT_OF_SIGHT, BLIND_SEVERITY, summary, now)
        }
    }

    /// The finding or the cluster that it is about.
    pub fn topic(&self) -> TopicId {
        self.finding_id.map(TopicId::from).or(self.cluster_id.map(TopicId::from)).unwrap_or(self.id.into())
    }

    pub fn type_name(&self) -> String {
        self.kind.map_or("destination.test", |kind| kind.into_str()).to_owned()
    }

    pub fn begins_topic(&self) -> bool {
        matches!(self.kind, Some(EventKind::FindingOpened | EventKind::FindingReopened | EventKind::ClusterBlind))
    }

    pub fn ends_topic(&self) -> bool {
        use EventKind::*;
        matches!(self.kind, Some(FindingResolved | FindingArchived | ClusterSeen | ClusterRemoved))
    }

    /// What happened, in Unstick's own words.
    pub fn news(&self) -> String {
        use EventKind::*;
        let Some(kind) = self.kind else { return "Test".to_owned() };
        let plan = if self.details["rollbackOf"].is_null() { "Fix" } else { "Rollback" };
        match kind {
            FindingOpened => "Found".to_owned(),
            FindingReopened => "Back again".to_owned(),
            FindingChanged => format!("Now {}", self.severity),
            FindingResolved => "Resolved".to_owned(),
            FindingSilenced => "Silenced".to_owned(),
            FindingUnsilenced => "No longer silenced".to_owned(),
            FindingArchived => "No longer watched".to_owned(),
            FindingCommented => "Comment".to_owned(),
            FindingLinked => "Ticket changed".to_owned(),
            RemediationProposed => format!("{plan} waits for approval"),
            RemediationApproved => format!("{plan} approved"),
            RemediationWaiting => format!("{plan} is held"),
            RemediationApplying => format!("{plan} is being applied"),
            RemediationVerifying => format!("{plan} is being verified"),
            RemediationVerified => format!("{plan} verified"),
            RemediationFailed => format!("{plan} failed"),
            RemediationStale => format!("{plan} is stale"),
            RemediationRejected => format!("{plan} rejected"),
            RemediationRolledBack => format!("{plan} rolled back"),
            ClusterAdded => "Added".to_owned(),
            ClusterRemoved => "Removed".to_owned(),
            ClusterBlind => "Out of sight".to_owned(),
            ClusterSeen => "In sight again".to_owned(),
            CampaignStageChanged => "At another stage of its upgrade".to_owned(),
        }
    }

    /// The fault alone, for a ticket's summary.
    pub fn fault(&self) -> String {
        match &self.cluster {
            Some(cluster) => format!("{}: {}", one_line(&cluster.to_string(), LONGEST_NAME), self.summary),
            None => self.summary.clone(),
        }
    }

    pub fn title(&self) -> String {
        match (&self.cluster, self.finding_id) {
            (Some(cluster), Some(_)) => one_line(&format!("{}: {} in {cluster}", self.news(), self.rule), LONGEST_NAME),
            (Some(cluster), None) => one_line(&format!("{}: {cluster}", self.news()), LONGEST_NAME),
            (None, _) => "A test from Unstick".to_owned(),
        }
    }

    /// The dashboard's page about it.
    pub fn page(&self) -> String {
        match (self.finding_id, self.cluster_id) {
            (Some(finding), _) => format!("/findings/{finding}"),
            (None, Some(cluster)) => format!("/clusters/{cluster}"),
            (None, None) => "/".to_owned(),
        }
    }

    /// The fault in full.
    pub fn description(&self) -> Body {
        let facts = [
            ("Summary", Some(self.summary.clone())),
            ("Cluster", self.cluster.as_ref().map(|cluster| one_line(&cluster.to_string(), LONGEST_NAME))),
            ("Object", self.subject.as_ref().map(|subject| one_line(&subject.to_string(), LONGEST_QUOTE))),
            ("Rule", Some(self.rule.clone())),
            ("Severity", Some(self.severity.to_string())),
            ("Next step", self.remedy.clone()),
        ];
        let step = |step: &TrailStep| {
            one_line(&format!("{} {}: {}", step.object.kind, step.object.name, step.says), LONGEST_NAME)
        };
        let trail = self.trail.iter().map(step).collect::<Vec<_>>().join("\n");
        let trail = (self.trail.len() > 1).then(|| Evidence {
            source: "Trail".to_owned(),
            value: clip(&trail, LONGEST_TRAIL),
            highlight: None,
        });
        Body {
            facts: facts.into_iter().filter_map(present).collect(),
            quotes: self.evidence.iter().cloned().chain(trail).collect(),
        }
    }

    /// As much as the news needs: the whole fault when it begins, and then what has changed.
    pub fn body(&self) -> Body {
        if self.begins_topic() {
            return self.description();
        }
        let detail = |key: &str, most| self.details[key].as_str().map(|text| one_line(text, most));
        let facts = [
            ("Summary", Some(self.summary.clone())),
            ("Plan", detail("title", LONGEST_QUOTE)),
            ("Plan hash", detail("impact", LONGEST_TEXT).and(detail("planHash", LONGEST_NAME))),
            (
                "Cluster",
                detail("impact", LONGEST_TEXT)
                    .and(self.cluster.as_ref())
                    .map(|cluster| one_line(&cluster.to_string(), LONGEST_NAME)),
            ),
            ("Impact", detail("impact", LONGEST_TEXT)),
            ("Way back", detail("wayBack", LONGEST_TEXT)),
            ("Detail", detail("reason", LONGEST_TEXT)),
            ("Comment", detail("text", LONGEST_TEXT)),
            ("By", self.actor.as_deref().map(|actor| one_line(actor, LONGEST_NAME))),
            ("Person", detail("person", LONGEST_NAME)),
            ("Change request", detail("changeRequest", LONGEST_NAME)),
        ];
        Body {
            facts: facts.into_iter().filter_map(present).collect(),
            quotes: Vec::from_iter(self.details["diff"].as_str().and_then(quote_diff)),
        }
    }
}

/// Labels are Unstick's own. Values, sources and quotes come from outside; only quotes span lines.
pub struct Body {
    pub facts: Vec<(&'static str, String)>,
    pub quotes: Vec<Evidence>,
}

impl Body {
    pub fn plain(&self) -> String {
        let facts = self.facts.iter().map(|(label, value)| format!("{label}: {value}"));
        let quotes =
            self.quotes.iter().map(|seen| format!("\n{}:\n    {}", seen.source, seen.value.replace('\n', "\n    ")));
        facts.chain(quotes).collect::<Vec<_>>().join("\n")
    }
}

fn present((label, value): (&'static str, Option<String>)) -> Option<(&'static str, String)> {
    Some((label, value.filter(|value| !value.is_empty())?))
}

/// None is empty: Slack and Jira refuse an empty text.
fn quotes<'a>(seen: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<Evidence> {
    let quote = |(source, value): (&str, &str)| Evidence {
        source: one_line(source, LONGEST_NAME),
        value: clip(value, LONGEST_QUOTE),
        highlight: None,
    };
    let is_full = |seen: &Evidence| !seen.source.is_empty() && !seen.value.trim().is_empty();
    seen.map(quote).filter(is_full).take(MOST_QUOTES).collect()
}
