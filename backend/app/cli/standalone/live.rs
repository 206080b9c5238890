//! What the commands that read a live cluster share: the flags that reach a cluster, and a scan with a progress bar.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{bail, ensure};
use futures::{Stream, StreamExt};
use indicatif::{ProgressBar, ProgressStyle};
use unstick_cluster::{Connection, Kubeconfig, KubeconfigError, Limits, Observation, Scan};
use unstick_rules::{ClusterRef, Inventory, Settings};

use crate::domain::duration::duration;

pub const NAMESPACE_HINT: &str = "If your rights end at a namespace, name it with -n.";

#[derive(clap::Args)]
#[group(id = "live")]
#[command(next_help_heading = "Connection")]
pub struct Options {
    /// The kubeconfig to use [default: $KUBECONFIG, or else ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Its context to use; `check` takes several [default: the current one]
    #[arg(long = "context", value_name = "NAME")]
    contexts: Vec<String>,
    /// How long a cluster may be silent before or during a reply, such as 5s or 2m [default: 20s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
    /// How many workload clusters to work on at once [default: 16]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=512))]
    concurrency: Option<u16>,
}

impl Options {
    pub fn names_a_cluster(&self) -> bool {
        self.kubeconfig.is_some() || !self.contexts.is_empty()
    }

    /// The contexts of a check that reads more than one: those named, or `all` that the kubeconfig has.
    pub fn several_contexts(&self, all: bool) -> anyhow::Result<Option<Vec<String>>> {
        if !all && self.contexts.len() < 2 {
            return Ok(None);
        }
        let contexts = Kubeconfig::local_contexts(self.kubeconfig.as_deref())?;
        if let Some(name) = self.contexts.iter().find(|name| !contexts.contains(name)) {
            return Err(KubeconfigError::UnknownContext { name: name.clone(), contexts }.into());
        }
        Ok(Some(contexts.into_iter().filter(|name| all || self.contexts.contains(name)).collect()))
    }

    pub fn scan(&self, settings: Settings) -> anyhow::Result<Scan> {
        ensure!(self.contexts.len() < 2, "this command reads one context, and --context names several");
        self.scan_of(self.contexts.first().map(String::as_str), settings)
    }

    pub fn scan_of(&self, context: Option<&str>, settings: Settings) -> anyhow::Result<Scan> {
        let concurrency = self.concurrency.map_or(Limits::DEFAULT_CONCURRENCY, usize::from);
        let limits = Limits::new(self.timeout.unwrap_or(Limits::DEFAULT_DEADLINE), concurrency);
        let connection = Connection::local(self.kubeconfig.as_deref(), context, &limits)?;
        let name = connection.context().to_owned();
        Ok(Scan { name, connection, only: None, credentials: BTreeMap::new(), settings, limits })
    }
}

/// Hands over each cluster of a scan. It fails if the first, the context's own, cannot be reached.
pub async fn follow(
    mut scan: impl Stream<Item = Observation> + Unpin,
    wanted: impl Fn(&Inventory, &ClusterRef) -> bool,
    mut each: impl FnMut(Observation),
) -> anyhow::Result<()> {
    let progress = super::terminal::progress("Reading the cluster");
    let Some(own) = scan.next().await else { return Ok(()) };
    if let Some(reason) = &own.unreachable {
        bail!("{reason}");
    }
    let management = &own.snapshot.management;
    count_on(&progress, management.clusters().iter().filter(|it| wanted(management, it)).count(), "workload clusters")?;
    each(own);
    while let Some(observation) = scan.next().await {
        each(observation);
        progress.inc(1);
    }
    Ok(())
}

/// Turns a spinner into a bar.
pub fn count_on(progress: &ProgressBar, total: usize, things: &'static str) -> anyhow::Result<()> {
    progress.set_length(total as u64);
    progress.set_message(things);
    progress.set_style(ProgressStyle::with_template("{spinner} {pos} of {len} {msg} {bar:30} {elapsed}")?);
    Ok(())
}
