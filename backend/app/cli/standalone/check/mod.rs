//! `unstick check`: one read-only scan of a cluster or a dump.

mod contexts;
mod dump_locations;
mod files;
mod formats;
mod judge;
mod location;
mod options;
mod report;
mod selection;
mod settings;
mod watch;

use std::process::ExitCode;

use jiff::Timestamp;
use unstick_cluster::Dump;
use unstick_rules::BlindSpot;

pub(super) use self::formats::Format;
use self::judge::Judge;
pub(super) use self::location::Location;
pub(super) use self::options::{Options, severity};
pub(super) use self::report::{Checked, Report};
pub(super) use self::settings::SettingsFile;
use super::{live, terminal};

pub const EXIT_CODES: &str = "Exit codes:
  0  Everything was seen, and nothing was found
  1  Something was found
  2  The check could not run
  3  Nothing was found, but something could not be seen";

pub async fn run(options: Options) -> anyhow::Result<ExitCode> {
    let judge = Judge::new(&options)?;
    let (time, mut clusters) = match options.from.is_empty() {
        true => check_live(&options, &judge).await?,
        false => check_dump(&options, &judge)?,
    };
    options.selection.apply(&mut clusters)?;
    if options.selection.takes_every_cluster() {
        judge.settings.warn_of_unknown(clusters.iter().map(|checked| &checked.cluster));
    }
    if options.watch {
        return watch::run(&options, &judge, time, clusters).await;
    }
    if matches!(options.output, Format::Sarif) {
        dump_locations::find(&options.from, &mut clusters);
    }
    let report = Report::new(time, clusters, options.fail_on).with_rules(&judge.registry);
    terminal::print(&options.output.render(&report)?)?;
    Ok(report.exit_code().into())
}

async fn check_live(options: &Options, judge: &Judge) -> anyhow::Result<(Timestamp, Vec<Checked>)> {
    let now = options.now.unwrap_or_else(Timestamp::now);
    if let Some(names) = options.live.several_contexts(options.all_contexts)? {
        anyhow::ensure!(!options.watch, "--watch follows one context, not several");
        return Ok((now, contexts::check(&names, &options.live, judge, &options.selection, now).await?));
    }
    let scan = judge.scope(options.live.scan(judge.to_fetch())?, &options.selection);
    let scan = options.selection.narrow(scan).run();
    let mut clusters = Vec::new();
    let wanted = |management: &_, cluster: &_| options.selection.takes_from(management, cluster);
    live::follow(scan, wanted, |seen| clusters.push(judge.check(&seen.snapshot, seen.identity, now))).await?;
    let is_refused = |spot: &BlindSpot| spot.reason.starts_with("Cluster objects") && spot.reason.contains("(403)");
    if options.selection.namespaces.is_empty()
        && clusters.first().is_some_and(|own| own.blind_spots.iter().any(is_refused))
    {
        terminal::note(live::NAMESPACE_HINT);
    }
    Ok((now, clusters))
}

fn check_dump(options: &Options, judge: &Judge) -> anyhow::Result<(Timestamp, Vec<Checked>)> {
    let _progress = terminal::progress("Reading the dump");
    let dump = Dump::read_for(&options.from, &judge.registry)?;
    let now = options.now.or(dump.time()).unwrap_or_else(Timestamp::now);
    let mut clusters = Vec::new();
    for snapshot in dump.snapshots() {
        let cluster = &snapshot.cluster;
        if cluster.namespace.is_none() || options.selection.takes_from(&snapshot.management, cluster) {
            let mut checked = judge.check(&snapshot, dump.identity(cluster).map(str::to_owned), now);
            let own = dump.problems().iter().filter(|problem| problem.cluster == *cluster);
            checked
                .add_unread_files(own.map(|it| BlindSpot { rules: judge.registry.ids(), ..it.blind_spot() }).collect());
            clusters.push(checked);
        }
    }
    Ok((now, clusters))
}
