//! A user's rule, checked and compiled.

use jiff::SignedDuration;
use unstick_graph::GroupKind;
use unstick_plan::Side;

use super::cel::Expression;
use super::format::{Example, ManualPage, Via};
use crate::finding::Severity;

/// A rule that a user wrote.
#[derive(Debug)]
pub struct UserRule {
    pub(crate) id: String,
    /// The file or pack that holds it.
    pub(crate) pack: String,
    pub(crate) line: u64,
    /// Changes with whatever decides what it finds and how it fixes, and not with its wording.
    pub(crate) digest: String,
    pub(super) revision: String,
    pub(crate) title: String,
    pub(crate) severity: Severity,
    pub(crate) grace: SignedDuration,
    pub(crate) advice: String,
    pub(crate) manual: ManualPage,
    pub(crate) subjects: Selection,
    pub(crate) relations: Vec<Relation>,
    pub(crate) explains: Vec<String>,
    pub(crate) explained_by: Vec<String>,
    pub(crate) fix: Option<UserFix>,
    /// Whether any of its expressions reads `cluster`.
    pub(crate) reads_cluster: bool,
    pub(super) condition: String,
    pub(super) when: Expression,
    pub(super) since: Option<Expression>,
    pub(super) summary: Expression,
    /// Each with its source.
    pub(super) evidence: Vec<(String, Expression)>,
    pub(super) examples: Vec<Example>,
}

/// The objects of one kind on one side.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Selection {
    pub side: Side,
    pub kind: GroupKind,
    pub namespace: Option<String>,
    pub plural: String,
}

/// An entry of `related`.
#[derive(Debug)]
pub(crate) struct Relation {
    pub name: String,
    pub via: Via,
    pub objects: Selection,
}

#[derive(Debug)]
pub(crate) struct UserFix {
    pub title: String,
    pub impact: String,
    pub replaces_nodes: bool,
    pub(super) only_if: Option<Expression>,
    pub(super) patch: Expression,
    pub(super) verify: Option<Expression>,
}

impl Selection {
    /// Its name for kubectl.
    pub fn resource(&self) -> String {
        format!("{}.{}", self.plural, self.kind.group).trim_end_matches('.').to_owned()
    }

    pub fn includes_namespace(&self, namespace: &str) -> bool {
        self.namespace.as_ref().is_none_or(|only| only == namespace)
    }
}

impl UserRule {
    /// The rule's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The file or pack that holds it.
    pub fn pack(&self) -> &str {
        &self.pack
    }

    /// The line of its name there.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// Changes with anything in it that a finding or a fix shows, and not with its page, its tests or its comments.
    pub fn revision(&self) -> &str {
        &self.revision
    }

    /// Its subjects, then what it relates them to.
    pub(crate) fn selections(&self) -> impl Iterator<Item = &Selection> {
        std::iter::once(&self.subjects).chain(self.relations.iter().map(|relation| &relation.objects))
    }

    /// Whether it reads both API servers, which only a Cluster API Cluster has.
    pub(crate) fn spans_sides(&self) -> bool {
        self.selections().any(|selection| selection.side != self.subjects.side)
    }

    /// The expressions whose results a finding shows.
    pub(super) fn wording(&self) -> impl Iterator<Item = &Expression> {
        std::iter::once(&self.summary).chain(self.evidence.iter().map(|(_, value)| value))
    }

    pub(super) fn expressions(&self) -> impl Iterator<Item = &Expression> {
        let fix = self.fix.iter().flat_map(|fix| fix.only_if.iter().chain([&fix.patch]).chain(&fix.verify));
        std::iter::once(&self.when).chain(&self.since).chain(self.wording()).chain(fix)
    }

    /// Its `when`, on one line.
    pub(crate) fn condition(&self) -> &str {
        &self.condition
    }

    /// Whether any of its expressions names this field or key.
    pub(crate) fn mentions(&self, key: &str) -> bool {
        self.expressions().any(|expression| expression.mentions(key))
    }

    pub(crate) fn when_reads_cluster(&self) -> bool {
        self.when.reads("cluster")
    }

    /// Whether its judgement rests on what only an API server or a controller writes.
    pub(crate) fn needs_live_state(&self) -> bool {
        const LIVE: [&str; 5] = ["status", "uid", "creationTimestamp", "generation", "ownerReferences"];
        LIVE.iter().any(|field| self.when.mentions(field))
    }
}
