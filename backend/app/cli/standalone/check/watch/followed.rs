//! One cluster from check to check: whether it is settled, and what has changed.

use std::collections::BTreeSet;

use jiff::Timestamp;
use unstick_rules::{Finding, Severity, UpgradeProgress};

use crate::cli::standalone::check::report::Checked;

pub struct Followed {
    pub checked: Checked,
    fail_on: Severity,
    /// The rules that were blind at the first check. Nobody is waiting for those to see.
    always_blind: BTreeSet<String>,
}

impl Followed {
    pub fn new(checked: Checked, fail_on: Severity) -> Self {
        Self { always_blind: blind_rules(&checked).cloned().collect(), checked, fail_on }
    }

    /// Nothing moves, nothing would make the check fail, and nothing has gone out of sight.
    pub fn is_settled(&self) -> bool {
        let Checked { findings, underway, .. } = &self.checked;
        !self.is_upgrading()
            && underway.is_empty()
            && !findings.iter().any(|finding| finding.silenced_by.is_none() && finding.severity >= self.fail_on)
            && blind_rules(&self.checked).all(|rule| self.always_blind.contains(rule))
    }

    pub fn is_upgrading(&self) -> bool {
        let moves = |it: &UpgradeProgress| it.is_underway || it.current_pool().is_some_and(|pool| !pool.is_deferred);
        self.checked.progress.as_ref().is_some_and(moves)
    }

    /// When the first of its faults outlasts its grace period.
    pub fn end_of_grace(&self) -> Option<Timestamp> {
        self.checked.underway.iter().filter_map(|underway| underway.finding_at).min()
    }

    /// Takes a newer check, and gives a sentence for each difference.
    pub fn update(&mut self, checked: Checked) -> Vec<String> {
        let was_settled = self.is_settled();
        let before = std::mem::replace(&mut self.checked, checked);
        let mut changes = differences(&before, &self.checked);
        if self.is_settled() && !was_settled {
            changes.push(format!("Settled. {}", self.checked.headline));
        }
        changes
    }
}

fn blind_rules(checked: &Checked) -> impl Iterator<Item = &String> {
    checked.blind_spots.iter().flat_map(|spot| &spot.rules)
}

fn differences(before: &Checked, now: &Checked) -> Vec<String> {
    let has = |checked: &Checked, finding: &Finding| checked.findings.iter().any(|it| it.key() == finding.key());
    let mut changes = Vec::new();

    let progress = |checked: &Checked| {
        checked.progress.as_ref().filter(|progress| progress.running_version.is_some()).map(ToString::to_string)
    };
    changes.extend(progress(now).filter(|text| Some(text) != progress(before).as_ref()));

    for finding in now.causes().filter(|finding| !before.causes().any(|known| known.key() == finding.key())) {
        let label = if finding.silenced_by.is_some() { "silenced" } else { finding.severity.as_str() };
        changes.push(format!("{} {} on {}: {}", label.to_uppercase(), finding.rule, finding.subject, finding.summary));
    }
    // A rule that cannot see has not seen its finding end.
    let has_ended = |finding: &Finding| !has(now, finding) && !blind_rules(now).any(|rule| *rule == finding.rule);
    for finding in before.causes().filter(|finding| has_ended(finding)) {
        changes.push(format!("No longer found: {} on {}.", finding.rule, finding.subject));
    }
    for one in &now.underway {
        if !before.underway.iter().any(|known| known.subject == one.subject && known.summary == one.summary) {
            changes.push(format!("Under way: {}", one.summary));
        }
    }
    for spot in now.blind_spots.iter().filter(|spot| !before.blind_spots.iter().any(|it| it.reason == spot.reason)) {
        changes.push(format!("Not checked: {}", spot.reason));
    }
    if now.blind_spots.is_empty() && !before.blind_spots.is_empty() {
        changes.push("Everything can be seen again.".to_owned());
    }
    changes
}
