//! The table of an upgrade, which a campaign exports and `check --upgrade-to` prints.

use std::fmt::Display;

use unstick_rules::{Stage, UpgradeStatus, Verdict};

use super::text::markdown;

/// The names of its columns.
pub const HEADINGS: [&str; 6] = ["Cluster", "Stage", "Running", "Hops", "Next hop", "Progress and causes"];

/// One cluster's cells.
pub type Row = [String; HEADINGS.len()];

/// The order of its rows: what needs a person comes first.
pub const MOST_URGENT_FIRST: [Stage; 5] = [Stage::Stuck, Stage::Blocked, Stage::Upgrading, Stage::Ready, Stage::Done];

/// A stage's place in [`MOST_URGENT_FIRST`].
pub fn urgency(stage: Stage) -> Option<usize> {
    MOST_URGENT_FIRST.iter().position(|own| *own == stage)
}

/// The cells are plain text, which each format must escape.
pub fn row(cluster: &impl Display, status: &UpgradeStatus) -> Row {
    [
        cluster.to_string(),
        status.stage.as_str().to_owned(),
        status.progress.running_version.clone().unwrap_or_default(),
        status.hops.join(", "),
        status.verdict.map(verdict).unwrap_or_default().to_owned(),
        status.summary(),
    ]
}

/// A verdict as people write it.
pub fn verdict(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Go => "go",
        Verdict::NoGo => "no-go",
        Verdict::Unknown => "unknown",
    }
}

/// The whole table in Markdown.
pub fn to_markdown(rows: impl IntoIterator<Item = Row>) -> String {
    let line = |cells: &[String]| format!("| {} |\n", cells.join(" | "));
    let body: String = rows.into_iter().map(|row| line(&row.map(|cell| markdown(&cell)))).collect();
    format!("{}|{}\n{body}", line(&HEADINGS.map(str::to_owned)), "---|".repeat(HEADINGS.len()))
}
