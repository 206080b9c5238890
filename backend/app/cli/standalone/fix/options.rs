//! The command's flags.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::Timestamp;
use unstick_plan::Gate;
use unstick_rules::ClusterRef;

use crate::cli::standalone::{live, rule_files};
use crate::domain::duration::duration;

pub const EXIT_CODES: &str = "Exit codes:
  0  The plan was printed, or it was applied and verified
  1  The fix failed, or its plan went stale
  2  It could not run: there is no fix, a gate is closed, or it was interrupted";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    /// A shell script of kubectl commands, with the same preconditions
    Script,
}

#[derive(clap::Args)]
pub struct Options {
    /// The Cluster, as `unstick check` names it
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = cluster)]
    pub cluster: ClusterRef,
    /// The rule whose finding to fix
    #[arg(long, value_name = "ID")]
    pub rule: String,
    /// The name of the finding's subject, where the rule has several findings [default: the first that has a fix]
    #[arg(long, value_name = "NAME")]
    pub subject: Option<String>,
    /// For the label fix: a key to add. Repeat it for more [default: all that are safe]
    #[arg(long = "key", value_name = "KEY")]
    pub keys: Vec<String>,
    /// How to print the plan and its outcome
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: Format,
    /// Plan from these files, folders or archives in place of a live cluster. Nothing can then be applied
    #[arg(long, value_name = "PATH", num_args = 1.., conflicts_with_all = ["live", "approve", "rollback", "abandon"])]
    pub from: Vec<PathBuf>,
    /// Judge the dump's ages as of this time [default: the time of the dump]
    #[arg(long, value_name = "TIME", requires = "from")]
    pub now: Option<Timestamp>,
    /// Apply the plan that has this hash without asking, or go on with it after an interruption
    #[arg(long, value_name = "PLAN_HASH")]
    pub approve: Option<String>,
    /// Plan the way back from this rule's last fix of the cluster
    #[arg(long, conflicts_with_all = ["keys", "abandon"])]
    pub rollback: bool,
    /// End the cluster's unfinished fix as it stands
    #[arg(long, conflicts_with = "approve")]
    pub abandon: bool,
    /// Pass this gate about the cluster's health. Repeat it for more
    #[arg(long, value_name = "GATE", value_parser = waivable_gate(), requires = "reason")]
    pub waive: Vec<Gate>,
    /// Why the waiver is safe. The journal and the Kubernetes Event keep it
    #[arg(long, value_name = "TEXT", requires = "waive")]
    pub reason: Option<String>,
    /// Wait for closed gates to open, where it would otherwise exit
    #[arg(long)]
    pub wait: bool,
    /// The folder for journals and backups [default: $XDG_STATE_HOME/unstick, or else ~/.local/state/unstick]
    #[arg(long, env = "UNSTICK_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// How often a running fix looks at its cluster
    #[arg(long, env = "UNSTICK_FIX_POLL_INTERVAL", default_value = "3s", value_name = "DURATION", value_parser = duration)]
    pub fix_poll_interval: Duration,
    /// How long a step may be tried. Verification gets this long, and as much again for each node that is replaced
    #[arg(long, env = "UNSTICK_FIX_TIMEOUT", default_value = "20m", value_name = "DURATION", value_parser = duration)]
    pub fix_timeout: Duration,
    #[command(flatten)]
    pub rule_files: rule_files::Options,
    #[command(flatten)]
    pub live: live::Options,
}

fn cluster(text: &str) -> Result<ClusterRef, &'static str> {
    let (namespace, name) = text.split_once('/').map_or((None, text), |(namespace, name)| (Some(namespace), name));
    let cluster = ClusterRef { namespace: namespace.map(str::to_owned), name: name.to_owned() };
    if name.is_empty() || namespace == Some("") { Err("write it as NAMESPACE/NAME") } else { Ok(cluster) }
}

fn waivable_gate() -> impl TypedValueParser<Value = Gate> {
    let names = Gate::ALL.iter().filter(|gate| gate.is_waivable()).map(<&str>::from);
    PossibleValuesParser::new(names).try_map(|name| name.parse::<Gate>())
}

impl Options {
    pub fn chosen_keys(&self) -> Option<Vec<String>> {
        Some(self.keys.clone()).filter(|keys| !keys.is_empty())
    }

    pub fn data_dir(&self) -> anyhow::Result<PathBuf> {
        let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
        let state = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
        let folder = self.data_dir.clone().or(state.map(|state| state.join("unstick")));
        folder.context("there is no home folder to keep the fix's journal in: give --data-dir")
    }
}
