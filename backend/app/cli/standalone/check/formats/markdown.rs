//! The report for a ticket or a pull request.

use unstick_rules::TracedFinding;

use super::wording::{self, Items, Part};
use crate::cli::standalone::check::report::{Checked, Report};
use crate::cli::standalone::terminal::plain;
use crate::domain::{text, upgrade_table};

pub fn render(report: &Report) -> String {
    let clusters: String = wording::listed(report).map(cluster).collect();
    let upgrade = match wording::upgrade_rows(report) {
        rows if rows.is_empty() => String::new(),
        rows => format!(
            "\n## Upgrade\n\n{}",
            upgrade_table::to_markdown(rows.into_iter().map(|row| row.map(|cell| plain(&cell))))
        ),
    };
    format!("# Unstick check\n\n{}\n{clusters}{upgrade}", escape(&wording::totals(report)))
}

fn cluster(checked: &Checked) -> String {
    let mut text = format!("\n## {}\n", escape(&checked.title()));
    text.extend(wording::headline(checked).map(|headline| format!("\n{}\n", escape(headline))));
    text.extend(wording::upgrade(checked).map(|verdict| format!("\n**Upgrade:** {}\n", escape(&verdict))));
    text.extend(checked.causes().map(|cause| finding(cause, checked)));
    for (label, title, note) in wording::notes(checked) {
        text += &format!("\n**{label}** ({}): {}\n", escape(&title), escape(&note));
    }
    for spot in &checked.blind_spots {
        text += &format!("\n**Not checked** ({}): {}\n", escape(&wording::blinded_rules(spot)), escape(&spot.reason));
    }
    text
}

fn finding(finding: &TracedFinding, checked: &Checked) -> String {
    let title = escape(&format!("{} ({}) on {}", finding.rule, finding.severity, finding.subject));
    let parts: String = wording::parts(finding, checked).iter().map(part).collect();
    format!("\n### {title}\n\n{}\n{parts}", escape(&finding.summary))
}

fn part(Part { label, text, items }: &Part) -> String {
    let list: String = match items {
        Items::Points(points) => points.iter().map(|point| format!("- {}\n", escape(point))).collect(),
        Items::Steps(steps) => (1..).zip(steps).map(|(number, step)| format!("{number}. {}\n", escape(step))).collect(),
        // An indented block has no closing fence that a command could imitate.
        Items::Commands(commands) => commands.iter().map(|command| format!("    {}\n", plain(command))).collect(),
    };
    let head = format!("**{label}:** {}", escape(text));
    format!("\n{}\n{}{list}", head.trim_end(), if list.is_empty() { "" } else { "\n" })
}

fn escape(words: &str) -> String {
    text::markdown(&plain(&words.lines().collect::<Vec<_>>().join(" ")))
}
