//! The ways to print a report, and the wording that they share.

mod json;
mod junit;
mod markdown;
mod sarif;
mod table;
mod wording;

use super::report::Report;

pub use wording::totals;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Table,
    Json,
    Markdown,
    Junit,
    Sarif,
}

impl Format {
    pub fn render(self, report: &Report) -> anyhow::Result<String> {
        Ok(match self {
            Self::Table => table::render(report),
            Self::Json => json::render(report)? + "\n",
            Self::Markdown => markdown::render(report),
            Self::Junit => junit::render(report)?,
            Self::Sarif => serde_json::to_string_pretty(&sarif::render(report))? + "\n",
        })
    }
}
