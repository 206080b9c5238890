//! The command line.

mod admin;
pub mod serve;
mod standalone;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use unstick_rules::with_room_on_stack;

use crate::domain::Clock;

const COULD_NOT_RUN: u8 = 2;

/// Tells why a Cluster API cluster is stuck, and fixes it once a person approves
#[derive(Parser)]
#[command(name = "unstick", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server: scheduled scans, the dashboard and the JSON API
    Serve(Box<serve::Options>),
    #[command(flatten)]
    Standalone(standalone::Command),
    #[command(flatten)]
    Admin(admin::Command),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    let command = Cli::parse().command;
    unstick_cluster::install_crypto();
    let runtime = tokio::runtime::Runtime::new().map_err(anyhow::Error::from);
    let outcome = runtime.and_then(|runtime| with_room_on_stack(|| runtime.block_on(run(command))));
    outcome.unwrap_or_else(|error| {
        eprintln!("unstick: {error:#}");
        ExitCode::from(COULD_NOT_RUN)
    })
}

async fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Serve(options) => serve::run(*options, Clock::system()).await?,
        Command::Standalone(command) => return command.run().await,
        Command::Admin(command) => command.run().await?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "unstick", &mut script);
            std::io::Write::write_all(&mut std::io::stdout(), &script)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
