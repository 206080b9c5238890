//! Any rule, built in or a user's, as the engine and the pages ask about it.

use std::collections::BTreeSet;

use jiff::SignedDuration;

use crate::user_rules::{ManualPage, UserRule};
use crate::{FindingKey, RuleInfo, Severity, Subject};

/// One rule of a [`Registry`](crate::Registry).
#[derive(Clone, Copy, Debug)]
pub enum Rule<'a> {
    /// One of [`catalog`](crate::catalog).
    BuiltIn(&'a RuleInfo),
    /// One that a user wrote.
    User(&'a UserRule),
}

impl<'a> Rule<'a> {
    /// Its name in findings, settings and silences.
    pub fn id(self) -> &'a str {
        match self {
            Self::BuiltIn(rule) => rule.id,
            Self::User(rule) => &rule.id,
        }
    }

    /// What it finds, in one line.
    pub fn title(self) -> &'a str {
        match self {
            Self::BuiltIn(rule) => rule.title,
            Self::User(rule) => &rule.title,
        }
    }

    /// Unless settings give another.
    pub fn severity(self) -> Severity {
        match self {
            Self::BuiltIn(rule) => rule.severity,
            Self::User(rule) => rule.severity,
        }
    }

    /// How long a state may last before it is a finding, unless settings say otherwise.
    pub fn grace(self) -> SignedDuration {
        match self {
            Self::BuiltIn(rule) => rule.grace,
            Self::User(rule) => rule.grace,
        }
    }

    /// Whether it can offer a fix, besides advice.
    pub fn has_fix(self) -> bool {
        match self {
            Self::BuiltIn(rule) => rule.has_fix(),
            Self::User(rule) => rule.fix.is_some(),
        }
    }

    /// The file or pack that holds a user's rule.
    pub fn pack(self) -> Option<&'a str> {
        match self {
            Self::BuiltIn(_) => None,
            Self::User(rule) => Some(&rule.pack),
        }
    }

    /// Its page.
    pub fn manual(self) -> ManualPage {
        match self {
            Self::BuiltIn(RuleInfo { manual, .. }) => ManualPage {
                cause: manual.cause.to_owned(),
                detection: manual.detection.to_owned(),
                not_this_fault: manual.not_this_fault.to_owned(),
                remedy: manual.remedy.to_owned(),
            },
            Self::User(rule) => rule.manual.clone(),
        }
    }

    /// The headings of its page and their text, without those that have none.
    pub fn sections(self) -> Vec<(&'static str, String)> {
        let ManualPage { cause, detection, not_this_fault, remedy } = self.manual();
        let all = [("Cause", cause), ("Detection", detection), ("Not this fault", not_this_fault), ("Remedy", remedy)];
        all.into_iter().filter(|(_, text)| !text.is_empty()).collect()
    }

    /// The resources that it reads.
    pub fn reads(self) -> Vec<String> {
        match self {
            Self::BuiltIn(rule) => rule.reads(),
            Self::User(rule) => Vec::from_iter(rule.selections().map(|it| it.resource()).collect::<BTreeSet<_>>()),
        }
    }

    /// What its fix does, as a verb and a resource.
    pub fn writes(self) -> Vec<String> {
        match self {
            Self::BuiltIn(rule) => rule.writes(),
            Self::User(rule) => rule.fix.iter().map(|_| format!("patch {}", rule.subjects.resource())).collect(),
        }
    }

    pub(crate) fn key(self, subject: Subject) -> FindingKey {
        match self {
            Self::BuiltIn(rule) => rule.key(subject),
            Self::User(rule) => FindingKey { rule: rule.id.clone(), subject },
        }
    }
}
