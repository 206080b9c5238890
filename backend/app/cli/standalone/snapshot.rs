//! `unstick snapshot`: a dump that can leave the site.

use std::path::PathBuf;
use std::process::ExitCode;

use jiff::Timestamp;
use unstick_cluster::SnapshotWriter;
use unstick_rules::{BlindSpot, Context, Settings};

use super::terminal::{count, note};
use super::{live, rule_files};

#[derive(clap::Args)]
pub struct Options {
    /// A new folder, or a new file whose name ends in .tar.gz
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    /// Only the Clusters in these namespaces. Rights in them are then enough
    #[arg(short, long = "namespace", value_name = "NAME", value_delimiter = ',')]
    namespaces: Vec<String>,
    #[command(flatten)]
    rule_files: rule_files::Options,
    #[command(flatten)]
    live: live::Options,
}

pub async fn run(options: Options) -> anyhow::Result<ExitCode> {
    let registry = options.rule_files.load()?;
    let context = Context::new(Timestamp::now(), Settings::default());
    let scan = options.live.scan(context.settings.clone())?;
    let writer = SnapshotWriter::create(&options.output, context.now)?;

    let (mut clusters, mut blind_spots) = (0, Vec::new());
    let scan = live::follow(
        scan.within(options.namespaces.clone()).with_rules(&registry).recording(writer.clone()).run(),
        |_, _| true,
        |observation| {
            clusters += usize::from(options.namespaces.is_empty() || observation.snapshot.cluster.namespace.is_some());
            blind_spots.append(&mut unstick_rules::evaluate(&observation.snapshot, &context).blind_spots);
        },
    );
    // Returning removes the unfinished files, which the signal's default action would leave.
    tokio::select! {
        outcome = scan => outcome?,
        Ok(()) = tokio::signal::ctrl_c() => anyhow::bail!("interrupted: nothing was written"),
    }
    if clusters == 0 {
        let unseen: String = blind_spots.iter().map(|spot: &BlindSpot| format!("\n{}", spot.reason)).collect();
        anyhow::bail!("--namespace {} matches no cluster{unseen}", options.namespaces.join(","));
    }
    writer.finish()?;

    // Whoever takes the snapshot can still mend these; whoever reads it cannot.
    blind_spots.sort_by(|a, b| a.cluster.cmp(&b.cluster));
    for spot in &blind_spots {
        note(&format!("Not seen in {}: {}", spot.cluster, spot.reason));
    }
    note(&format!("Wrote {} to {}.", count(clusters, "cluster"), options.output.display()));
    Ok(ExitCode::SUCCESS)
}
