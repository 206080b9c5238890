//! Commands that need no server.

mod check;
mod describe;
mod fix;
mod lint;
mod live;
mod policy;
mod rbac;
mod rule_files;
mod rules;
mod snapshot;
mod terminal;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Scan a cluster and those it manages, or a dump, once and without changing anything
    #[command(after_help = check::EXIT_CODES)]
    Check(Box<check::Options>),
    /// Check manifests before they are applied
    #[command(after_help = check::EXIT_CODES)]
    Lint(Box<lint::Options>),
    /// Show one cluster's objects as a tree, with the trail to each cause marked
    Describe(Box<describe::Options>),
    /// Show the fix of a finding and, once you approve it, apply and verify it
    #[command(after_help = fix::EXIT_CODES)]
    Fix(Box<fix::Options>),
    /// Write a dump without credentials, for `check --from` or an upload
    Snapshot(snapshot::Options),
    /// List the rules, explain one, or test your own
    Rules(rules::Options),
    /// Print the ServiceAccount and the least permissions that Unstick needs
    Rbac(rbac::Options),
    /// Print admission policies with which an API server warns of faulty manifests, or refuses them
    Policy(policy::Options),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let outcome = match self {
            Self::Check(options) => check::run(*options).await,
            Self::Lint(options) => lint::run(*options).await,
            Self::Describe(options) => describe::run(*options).await.map(|()| ExitCode::SUCCESS),
            Self::Fix(options) => fix::run(*options).await,
            Self::Snapshot(options) => snapshot::run(options).await,
            Self::Rules(options) => rules::run(&options),
            Self::Policy(options) => policy::run(options).map(|()| ExitCode::SUCCESS),
            Self::Rbac(options) => rbac::run(&options).map(|()| ExitCode::SUCCESS),
        };
        // Errors quote clusters and files.
        outcome.map_err(|error| anyhow::anyhow!(terminal::lines(&format!("{error:#}"))))
    }
}
