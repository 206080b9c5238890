//! The report for a terminal.

use std::io::IsTerminal;

use clap::builder::styling::{AnsiColor, Style};
use unstick_rules::{Severity, TracedFinding};

use super::wording::{self, Items, Part};
use crate::cli::standalone::check::report::{Checked, Report};
use crate::cli::standalone::terminal::{self, plain, wrap};
use crate::domain::upgrade_table::{HEADINGS, Row};

const INDENT: &str = "    ";
/// The indent of a part's text, past its label.
const HANGING: &str = "              ";

struct Paint(bool);

impl Paint {
    fn with(&self, style: Style, text: &str) -> String {
        if self.0 { format!("{style}{}{style:#}", plain(text)) } else { plain(text) }
    }
}

pub fn render(report: &Report) -> String {
    let paint = Paint(std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty()));
    let clusters: String = wording::listed(report).map(|checked| cluster(checked, &paint)).collect();
    clusters + &upgrade_table(wording::upgrade_rows(report), &paint) + &wrap(&wording::totals(report), "", "")
}

/// The last column holds sentences, so it goes below the others.
fn upgrade_table(rows: Vec<Row>, paint: &Paint) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let (rows, headings) =
        (Vec::from_iter(rows.into_iter().map(|row| row.map(|cell| plain(&cell)))), HEADINGS.map(str::to_uppercase));
    let width =
        |column: usize| rows.iter().chain([&headings]).map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..HEADINGS.len() - 1).map(width).collect();
    let line = |row: &Row| {
        let cells: Vec<String> = row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect();
        cells.join("  ").trim_end().to_owned()
    };
    let mut text = paint.with(Style::new().bold(), &line(&headings)) + "\n";
    for row @ [.., notes] in &rows {
        text += &(line(row) + "\n");
        text.extend((!notes.is_empty()).then(|| wrap(notes, INDENT, INDENT)));
    }
    text + "\n"
}

fn cluster(checked: &Checked, paint: &Paint) -> String {
    let mut text = paint.with(Style::new().bold().underline(), &checked.title()) + "\n";
    text.extend(wording::headline(checked).map(|headline| wrap(headline, "  ", "  ")));
    text.extend(wording::upgrade(checked).map(|verdict| wrap(&verdict, "  Upgrade: ", "  ")));
    for finding in checked.causes() {
        let (label, colour) = label(finding);
        let title = paint.with(Style::new().bold(), &format!("{} on {}", finding.rule, finding.subject));
        text +=
            &format!("\n  {}  {title}\n{}", paint.with(colour.on_default().bold(), label), details(finding, checked));
    }
    for (label, title, note) in wording::notes(checked) {
        let label = paint.with(AnsiColor::Blue.on_default().bold(), &label.to_uppercase());
        text += &format!("\n  {label}  {}\n{}", plain(&title), wrap(&note, INDENT, INDENT));
    }
    for spot in &checked.blind_spots {
        let label = paint.with(AnsiColor::Magenta.on_default().bold(), "NOT CHECKED");
        // Not wrapped: it may end in a command to copy.
        let reason = textwrap::indent(&terminal::lines(&spot.reason), INDENT);
        text += &format!("\n  {label}  {}\n{reason}\n", plain(&wording::blinded_rules(spot)));
    }
    text + "\n"
}

fn label(finding: &TracedFinding) -> (&'static str, AnsiColor) {
    match finding.severity {
        _ if finding.silenced_by.is_some() => ("SILENCED", AnsiColor::BrightBlack),
        Severity::Critical => ("CRITICAL", AnsiColor::Red),
        Severity::Warning => ("WARNING", AnsiColor::Yellow),
        Severity::Info => ("INFO", AnsiColor::Cyan),
    }
}

pub fn details(finding: &TracedFinding, checked: &Checked) -> String {
    let parts: String = wording::parts(finding, checked).iter().map(part).collect();
    wrap(&finding.summary, INDENT, INDENT) + &parts
}

fn part(Part { label, text, items }: &Part) -> String {
    let mut label = Some(format!("{INDENT}{label:<width$}", width = HANGING.len() - INDENT.len()));
    let mut margin = || label.take().unwrap_or_else(|| HANGING.to_owned());
    let mut lines = if text.is_empty() { String::new() } else { wrap(text, &margin(), HANGING) };
    let (Items::Points(all) | Items::Steps(all) | Items::Commands(all)) = items;
    for (index, item) in all.iter().enumerate() {
        lines += &match items {
            Items::Points(_) => wrap(item, &format!("{}- ", margin()), &format!("{HANGING}  ")),
            Items::Steps(_) => wrap(item, &format!("{}{}. ", margin(), index + 1), &format!("{HANGING}   ")),
            Items::Commands(_) => format!("{}$ {}\n", margin(), plain(item)),
        };
    }
    lines
}
