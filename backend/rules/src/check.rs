//! What a rule's detection works with, and what it hands back.

use std::collections::BTreeSet;
use std::fmt::Display;

use jiff::Timestamp;
use unstick_graph::{Listing, Object};

use crate::data::Data;
use crate::inventory::unseen_reason;
use crate::model::{Condition, Machine, Meta, Pool};
use crate::text::kubectl;
use crate::view::View;
use crate::walk::Cause;
use crate::{Advice, Evidence, Finding, Kind, NoPlan, Plan, Severity, Subject};

/// One rule looking at one cluster.
pub(crate) struct Check<'a> {
    pub view: &'a View<'a>,
    pub now: Timestamp,
    /// What the walk has found. Empty where only a fix is planned.
    pub causes: &'a [Cause],
    pub faults: Vec<Fault>,
    pub undecided: Vec<Subject>,
    pub gaps: BTreeSet<String>,
}

impl<'a> Check<'a> {
    pub fn new(view: &'a View<'a>, now: Timestamp) -> Self {
        Self { view, now, causes: &[], faults: Vec::new(), undecided: Vec::new(), gaps: BTreeSet::new() }
    }

    pub fn report(&mut self, fault: Fault) {
        if self.faults.iter().all(|known| known.subject != fault.subject) {
            self.faults.push(fault);
        }
    }

    /// Whether the data is there. If it is not, the rule is blind.
    pub fn requires(&mut self, data: Data) -> bool {
        let gaps = data.gaps(self.view);
        let is_seen = gaps.is_empty();
        self.gaps.extend(gaps);
        is_seen
    }

    /// The rule is blind, since an object that another refers to is not among `data`.
    pub fn lacks(&mut self, data: Data, kind: Kind, namespace: &str, name: &str) {
        if self.requires(data) {
            let request = Listing::within(kind, namespace).into();
            self.gaps.insert(unseen_reason(&request, &format!("{name} is referred to, but is not there")));
        }
    }
}

/// Since when a fault has lasted.
pub(crate) enum Since {
    Time(Timestamp),
    /// Since then, or since it was first seen if that is earlier: a v1beta1 condition's time moves with its message.
    AtLatest(Timestamp),
    /// No object says. Only a server that remembers its scans can know; otherwise the duration is unknown.
    FirstSeen,
    /// As `FirstSeen`, but with no memory there is nothing to report. A change of the text starts the time anew.
    Remembered(String),
    /// It is a fault however young.
    Regardless,
    /// It may be the start of a fault, and no time that passes would show that.
    NotYet,
}

/// How much of its own cause a fault's rule knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Cause,
    /// The rule sees a state that many causes share. The walk adds the cause, where it finds one.
    Symptom,
    /// It follows from any stall in its cluster, and folds under that.
    Consequence,
}

/// A finding as its rule sees it, before settings, grace, causes and fixes.
pub(crate) struct Fault {
    pub subject: Subject,
    pub summary: String,
    pub evidence: Vec<Evidence>,
    pub advice: String,
    pub commands: Vec<String>,
    pub keys: Vec<String>,
    pub severity: Option<Severity>,
    pub since: Since,
    /// The subject's own `unstick.io/silence`.
    pub silences: Vec<String>,
    pub pool: Option<String>,
    pub machines: Vec<String>,
    /// For a cause, what messages call it. For a symptom, the causes that its message names.
    pub names: Vec<String>,
    pub role: Role,
    /// How many grace periods it may last.
    pub grace_periods: i32,
    /// The summary while it is only under way, if the other would say too much.
    pub meanwhile: Option<String>,
    /// Its place among the walk's causes.
    pub cause: Option<usize>,
    /// Whether it is no more than the walk's answer.
    pub is_general: bool,
    /// Blind spots that count only once it is a finding.
    pub gaps: Vec<String>,
    /// The fix of a user's rule, which is planned with its finding so that one cost limit holds for both.
    pub plan: Option<Result<Plan, NoPlan>>,
}

impl Fault {
    pub fn new(kind: Kind, meta: &Meta, summary: String) -> Self {
        Self { silences: meta.silences().map(str::to_owned).collect(), ..Self::about(meta.subject(kind), summary) }
    }

    pub fn about(subject: Subject, summary: String) -> Self {
        Self {
            subject,
            summary,
            evidence: Vec::new(),
            advice: String::new(),
            commands: Vec::new(),
            keys: Vec::new(),
            severity: None,
            since: Since::FirstSeen,
            silences: Vec::new(),
            pool: None,
            machines: Vec::new(),
            names: Vec::new(),
            role: Role::Cause,
            grace_periods: 1,
            meanwhile: None,
            cause: None,
            is_general: false,
            gaps: Vec::new(),
            plan: None,
        }
    }

    pub fn of_pool(pool: &Pool, summary: String) -> Self {
        Self { pool: Some(pool.meta.name.clone()), ..Self::new(pool.kind, &pool.meta, summary) }
    }

    pub fn of_object(object: &Object, summary: String) -> Self {
        Self { silences: object.meta.silences().map(str::to_owned).collect(), ..Self::about(object.subject(), summary) }
    }

    pub fn of_machine(view: &View, machine: &Machine, summary: String) -> Self {
        Self::new(Kind::Machine, &machine.meta, summary).affecting(view, machine)
    }

    pub fn affecting(mut self, view: &View, machine: &Machine) -> Self {
        self.pool = view.pool_of(machine).map(|pool| pool.meta.name.clone());
        self.machines.push(machine.meta.name.clone());
        self
    }

    pub fn evidence(mut self, source: impl Display, value: impl Display) -> Self {
        self.evidence.push(Evidence { source: source.to_string(), value: value.to_string(), highlight: None });
        self
    }

    /// Marks the wrong part of the last evidence.
    pub fn highlight(mut self, part: &str) -> Self {
        if let Some(evidence) = self.evidence.last_mut().filter(|last| !part.is_empty() && last.value.contains(part)) {
            evidence.highlight = Some(part.to_owned());
        }
        self
    }

    pub fn condition(mut self, of: impl Display, condition: &Condition) -> Self {
        self.names.extend(condition.failed_webhook().map(str::to_owned));
        self.evidence(format!("{of}, status.conditions"), condition.describe()).highlight(&condition.reason)
    }

    pub fn since(self, time: Option<Timestamp>) -> Self {
        Self { since: time.map_or(self.since, Since::Time), ..self }
    }

    pub fn since_condition(self, condition: &Condition) -> Self {
        Self { since: condition.since.map_or(self.since, Since::AtLatest), ..self }
    }

    /// The fault has lasted since an object's deletion began.
    pub fn deleting(self, subject: Subject, meta: &Meta) -> Self {
        let since = meta.deleted.map(|time| format!(" since {time}")).unwrap_or_default();
        self.evidence(subject, format!("deleting{since}")).since(meta.deleted)
    }

    pub fn role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    /// For a verdict: it is only a warning, unless it would stop the upgrade.
    pub fn caution_unless(self, stops_upgrade: bool) -> Self {
        Self { severity: (!stops_upgrade).then_some(Severity::Warning), ..self }
    }

    pub fn meanwhile(self, summary: String) -> Self {
        Self { meanwhile: Some(summary), ..self }
    }

    pub fn advice(self, text: impl Into<String>) -> Self {
        Self { advice: text.into(), ..self }
    }

    pub fn kubectl(mut self, arguments: &[&str]) -> Self {
        let command = kubectl(arguments);
        if !self.commands.contains(&command) {
            self.commands.push(command);
        }
        self
    }

    /// The finding, with advice and as yet no fix.
    pub fn advised(&self, rule: &str, severity: Severity, view: &View) -> Finding {
        Finding {
            rule: rule.to_owned(),
            severity,
            cluster: view.reference.clone(),
            subject: self.subject.clone(),
            summary: self.summary.clone(),
            evidence: self.evidence.clone(),
            fix: None,
            advice: Some(Advice { text: self.advice.clone(), commands: self.commands.clone() }),
            caused_by: None,
            goes_after: None,
            keys: Vec::new(),
            silenced_by: None,
        }
    }

    /// Adds the command that describes an object.
    pub fn describe(self, kind: Kind, meta: &Meta) -> Self {
        match meta.namespace.as_str() {
            "" => self.kubectl(&["describe", &kind.resource(), &meta.name]),
            namespace => self.kubectl(&["describe", &kind.resource(), "-n", namespace, &meta.name]),
        }
    }
}
