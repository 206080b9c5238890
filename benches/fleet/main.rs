//! How Unstick copes with a large fleet: `cargo bench --bench fleet`. `docs/performance.md` explains each row.

mod bare;
mod board;
mod check;
mod database;
mod measure;
mod network;
mod report;
mod rules;
mod server;
mod serving;
mod watching;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, Subcommand, ValueEnum};
use unstick_lab::{Fleet, Version};

use self::report::Report;

const BINARY: &str = env!("CARGO_BIN_EXE_unstick");

#[derive(Parser)]
struct Options {
    /// The size of the fleet. Growth is measured against a tenth of it
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u16).range(20..))]
    clusters: u16,
    /// The rows to measure [default: all]
    #[arg(long, value_delimiter = ',')]
    rows: Vec<Row>,
    /// How often each command is timed. The median counts
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
    /// The scans of the soak row. Memory is compared with that after a tenth of them
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u16).range(10..))]
    scans: u16,
    /// The stored findings of the pages row. They are compared with a hundredth
    #[arg(long, default_value_t = 100_000)]
    findings: u32,
    /// Serve Cluster API v1beta2 in place of v1beta1
    #[arg(long)]
    v1beta2: bool,
    /// Measure nothing: print a kubeconfig's path and keep the fleet running, for a profiler
    #[arg(long)]
    keep: bool,
    /// `cargo bench` passes this, and `cargo test` does not
    #[arg(long, hide = true)]
    bench: bool,
    #[command(subcommand)]
    helper: Option<Helper>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Row {
    Bare,
    Script,
    Memory,
    Growth,
    Requests,
    Delay,
    Wire,
    Rules,
    Stuck,
    Silent,
    Latency,
    Hour,
    Pages,
    Board,
    Database,
    Soak,
}

/// The benchmark starts itself for these, so that each has a process of its own to be measured in.
#[derive(Subcommand)]
enum Helper {
    #[command(hide = true)]
    Measure {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        command: Vec<String>,
    },
    #[command(hide = true)]
    Bare { plan: PathBuf },
}

#[tokio::main]
async fn main() -> Result<()> {
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    unstick_cluster::install_crypto();
    let options = Options::parse();
    match &options.helper {
        Some(Helper::Measure { command }) => measure::as_helper(command),
        Some(Helper::Bare { plan }) => bare::as_helper(plan).await,
        None => run(&options).await,
    }
}

async fn run(options: &Options) -> Result<()> {
    let version = if options.v1beta2 { Version::V1beta2 } else { Version::V1beta1 };
    let (clusters, runs) = (usize::from(options.clusters), usize::from(options.runs));
    eprintln!("Generating {clusters} clusters");
    let fleet = Fleet::generate(version, clusters).await;
    if options.keep {
        println!("{}", fleet.management.kubeconfig_file().display());
        return Ok(tokio::signal::ctrl_c().await?);
    }
    // This also warms the API servers, which prepare each kind on its first request.
    let plan = check::record(&fleet).await?;
    let mut report = Report::new(&fleet, version);
    for row in Row::value_variants().iter().filter(|row| options.rows.is_empty() || options.rows.contains(row)) {
        let lines = match row {
            Row::Bare => check::against_bare_client(&fleet, &plan, runs).await?,
            Row::Script => check::against_script(&fleet, runs).await?,
            Row::Memory => check::memory_against_kubectl(&fleet, &plan).await?,
            Row::Growth => check::growth(&fleet, &Fleet::generate(version, clusters / 10).await, runs).await?,
            Row::Requests => check::requests(&fleet, &plan),
            Row::Delay => network::with_delay(&fleet, &plan).await?,
            Row::Wire => network::bytes_on_the_wire(&fleet, &plan).await?,
            Row::Rules => rules::fifty(&fleet, runs).await?,
            Row::Stuck => check::stuck_tenth(&fleet, runs).await?,
            Row::Silent => serving::silent_tenth(&fleet).await?,
            Row::Latency => watching::latency(&fleet).await?,
            Row::Hour => watching::hour(&fleet).await?,
            Row::Pages => serving::pages(&fleet, options.findings).await?,
            Row::Board => board::against_fleet_page(&fleet).await?,
            Row::Database => serving::database_growth(&fleet).await?,
            Row::Soak => serving::soak(&fleet, options.scans).await?,
        };
        report.add(lines);
    }
    println!("{report}");
    Ok(())
}
