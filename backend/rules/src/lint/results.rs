//! What is found in one manifest, and where.

use crate::check::Fault;
use crate::view::View;
use crate::{BlindSpot, ClusterRef, Finding, Inventory, Settings, Severity};

/// A field of a manifest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The manifest's position among those that were given.
    pub manifest: usize,
    /// Such as `spec.topology.variables[worker].value.count`. A list's item has its name, or else its position.
    pub field: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum LintResult {
    Finding(Box<Finding>),
    /// The manifest cannot be read, or shows the sign of a fault that cannot be judged without more.
    BlindSpot(BlindSpot),
    /// A check needs what only a cluster or another file has, and nothing in the manifest is suspect.
    NotChecked(BlindSpot),
}

/// The results of one manifest.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ManifestResults {
    /// The Cluster that it belongs to. One that belongs to none has its file's name here, and no namespace.
    pub cluster: ClusterRef,
    /// The position of that Cluster's own manifest, if it was given.
    pub cluster_manifest: Option<usize>,
    /// Each with the places that it is about, of which there is at least one.
    pub results: Vec<(LintResult, Vec<Place>)>,
}

struct Gap {
    is_blind_spot: bool,
    reason: String,
    rules: &'static [&'static str],
    place: Place,
}

pub struct Results {
    /// The position of the manifest.
    pub index: usize,
    faults: Vec<(&'static str, Severity, Fault, Vec<Place>)>,
    gaps: Vec<Gap>,
}

impl Results {
    pub fn new(index: usize) -> Self {
        Self { index, faults: Vec::new(), gaps: Vec::new() }
    }

    pub fn place(&self, field: impl ToString) -> Place {
        Place { manifest: self.index, field: field.to_string() }
    }

    /// Faults of one rule become one finding, which has the first one's words.
    pub fn report(&mut self, rule: &'static str, severity: Severity, fault: Fault, mut places: Vec<Place>) {
        if places.is_empty() {
            places.push(self.place(""));
        }
        match self.faults.iter_mut().find(|(known, ..)| *known == rule) {
            Some((_, gravest, known, known_places)) => {
                *gravest = severity.max(*gravest);
                known.evidence.extend(fault.evidence);
                known_places.append(&mut places);
            }
            None => self.faults.push((rule, severity, fault, places)),
        }
    }

    pub fn blind(&mut self, reason: String, rules: &'static [&'static str], field: impl ToString) {
        self.gaps.push(Gap { is_blind_spot: true, reason, rules, place: self.place(field) });
    }

    pub fn not_checked(&mut self, reason: String, rules: &'static [&'static str], field: impl ToString) {
        self.gaps.push(Gap { is_blind_spot: false, reason, rules, place: self.place(field) });
    }

    pub fn finish(self, settings: &Settings, cluster: ClusterRef, cluster_manifest: Option<usize>) -> ManifestResults {
        let nothing = Inventory::live();
        let view = View::new(&cluster, &nothing, &nothing);
        let mut results = Vec::new();
        for (rule, severity, mut fault, places) in
            self.faults.into_iter().filter(|(rule, ..)| settings.is_enabled(rule))
        {
            // A rule's commands are for a live object, and here the file is what must change.
            fault.commands.clear();
            let is_silenced = fault.silences.iter().any(|entry| entry == "*" || entry == rule);
            let finding = fault.advised(rule, settings.severity(rule).unwrap_or(severity), &view);
            let finding = Finding { silenced_by: is_silenced.then_some(fault.subject), ..finding };
            results.push((LintResult::Finding(Box::new(finding)), places));
        }
        for Gap { is_blind_spot, reason, rules: all, place } in self.gaps {
            let rules: Vec<String> =
                all.iter().filter(|rule| settings.is_enabled(rule)).map(|&rule| rule.into()).collect();
            if all.is_empty() || !rules.is_empty() {
                let spot = BlindSpot { cluster: cluster.clone(), reason, rules };
                let result = if is_blind_spot { LintResult::BlindSpot(spot) } else { LintResult::NotChecked(spot) };
                results.push((result, vec![place]));
            }
        }
        ManifestResults { cluster, cluster_manifest, results }
    }
}
