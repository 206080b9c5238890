//! What `check --watch` prints in each format, and its progress on a terminal.

use indicatif::ProgressBar;
use jiff::Timestamp;
use unstick_rules::ClusterRef;

use super::followed::Followed;
use crate::cli::standalone::check::formats::{Format, totals};
use crate::cli::standalone::check::report::Report;
use crate::cli::standalone::terminal::{self, count, plain};

/// A table is followed by a line for each change. JSON is a whole report after each change, on one line.
/// The other formats are single documents, so they come at the end, and the changes go to standard error.
pub struct Output {
    format: Format,
    progress: ProgressBar,
}

impl Output {
    pub fn new(format: Format) -> Self {
        Self { format, progress: terminal::progress("Watching") }
    }

    pub fn begin(&self, report: &Report) -> anyhow::Result<()> {
        match self.format {
            Format::Table => self.print(&self.format.render(report)?)?,
            Format::Json => self.print_json(report)?,
            _ => {}
        }
        for checked in &report.clusters {
            if let Some(progress) = checked.progress.as_ref().filter(|progress| progress.current_pool().is_some()) {
                self.change(report.time, &checked.cluster, &progress.to_string())?;
            }
        }
        Ok(())
    }

    pub fn change(&self, time: Timestamp, cluster: &ClusterRef, change: &str) -> anyhow::Result<()> {
        let line = plain(&format!("{time:.0}  {cluster}  {change}"));
        match self.format {
            Format::Table => return self.print(&(line + "\n")),
            Format::Json => {}
            _ => self.note(&line),
        }
        Ok(())
    }

    pub fn after_changes(&self, report: impl FnOnce() -> Report) -> anyhow::Result<()> {
        if matches!(self.format, Format::Json) { self.print_json(&report()) } else { Ok(()) }
    }

    pub fn end(&self, report: &Report, has_waited: bool) -> anyhow::Result<()> {
        self.progress.finish_and_clear();
        match self.format {
            Format::Table if has_waited => self.print(&terminal::wrap(&totals(report), "", "")),
            Format::Table | Format::Json => Ok(()),
            _ => self.print(&self.format.render(report)?),
        }
    }

    pub fn note(&self, text: &str) {
        self.progress.suspend(|| terminal::note(text));
    }

    pub fn show_progress<'a>(&self, clusters: impl Iterator<Item = &'a Followed> + Clone) {
        let waiting = clusters.clone().filter(|followed| !followed.is_settled()).count();
        let mut message = format!("Waiting for {waiting} of {} to settle", count(clusters.clone().count(), "cluster"));
        let upgrades = clusters.filter(|it| it.is_upgrading()).filter_map(|it| it.checked.progress.as_ref());
        let machines = upgrades.map(|progress| progress.machines());
        if let Some((done, all)) = machines.reduce(|a, b| (a.0.saturating_add(b.0), a.1.saturating_add(b.1))) {
            message += &format!("; {done} of {} upgraded", count(all as usize, "machine"));
        }
        self.progress.set_message(message);
    }

    fn print_json(&self, report: &Report) -> anyhow::Result<()> {
        let document: serde_json::Value = serde_json::from_str(&Format::Json.render(report)?)?;
        self.print(&format!("{document}\n"))
    }

    fn print(&self, text: &str) -> anyhow::Result<()> {
        self.progress.suspend(|| terminal::print(text))
    }
}
