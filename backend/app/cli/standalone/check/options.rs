//! The flags of `unstick check`.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::Timestamp;
use unstick_rules::Severity;

use super::formats::Format;
use super::selection::Selection;
use crate::cli::standalone::{live, rule_files};

#[derive(clap::Args)]
pub struct Options {
    /// Check these files, folders or .tar.gz archives in place of a live cluster; - is standard input
    #[arg(long, value_name = "PATH", num_args = 1.., conflicts_with = "live")]
    pub(super) from: Vec<PathBuf>,
    /// How to print the result
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    pub(super) output: Format,
    /// The least severity that makes the exit code 1
    #[arg(long, value_name = "SEVERITY", default_value = "info", value_parser = severity())]
    pub(super) fail_on: Severity,
    /// A YAML file of rule settings, for the fleet and for single clusters
    #[arg(long, value_name = "FILE")]
    pub(super) settings: Option<PathBuf>,
    /// Judge ages as of this time, such as 2026-05-18T09:00:00Z [default: now, or the time of the dump]
    #[arg(long, value_name = "TIME")]
    pub(super) now: Option<Timestamp>,
    /// Also say what would block an upgrade to this Kubernetes version
    #[arg(long, value_name = "VERSION")]
    pub(super) upgrade_to: Option<String>,
    /// Also check each Cluster's variables against the ClusterClass in this file
    #[arg(long, value_name = "FILE")]
    pub(super) target_class: Option<PathBuf>,
    /// Go on, print what changes, and end when nothing is under way and nothing is found
    #[arg(short, long, conflicts_with_all = ["from", "now"])]
    pub(super) watch: bool,
    /// Check every context of the kubeconfig
    #[arg(long, conflicts_with_all = ["from", "contexts"])]
    pub(super) all_contexts: bool,
    #[command(flatten)]
    pub(super) rule_files: rule_files::Options,
    #[command(flatten)]
    pub(super) selection: Selection,
    #[command(flatten)]
    pub(super) live: live::Options,
}

pub fn severity() -> impl TypedValueParser<Value = Severity> {
    PossibleValuesParser::new(["critical", "warning", "info"]).try_map(|name| serde_json::from_value(name.into()))
}
