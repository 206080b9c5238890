//! `unstick lint`: the faults of manifests, before they are applied.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use unstick_cluster::{Manifests, UnreadFile};
use unstick_rules::{BlindSpot, ClusterRef, LintResult, ManifestResults, Registry, Severity, Surroundings};

use super::check::{self, Checked, Format, Location, Report, SettingsFile};
use super::{live, rule_files, terminal};

/// The rule whose data are all the Clusters and classes of a management cluster, and little else.
const READS_CLASSES: &str = "kubelet-args-pinned";

#[derive(clap::Args)]
pub struct Options {
    /// Files or folders of manifests; - is standard input
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// How to print the result
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
    /// The least severity that makes the exit code 1
    #[arg(long, value_name = "SEVERITY", default_value = "info", value_parser = check::severity())]
    fail_on: Severity,
    /// A YAML file of rule settings, for the fleet and for single clusters
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// A file or folder with ClusterClasses that the manifests use. --context or --kubeconfig reads them from a cluster
    #[arg(long = "class", value_name = "PATH")]
    classes: Vec<PathBuf>,
    /// The TKG version of the management cluster that they are for, such as 2.5.1
    #[arg(long, value_name = "VERSION")]
    tkg_version: Option<String>,
    #[command(flatten)]
    rule_files: rule_files::Options,
    #[command(flatten)]
    live: live::Options,
}

pub async fn run(options: Options) -> anyhow::Result<ExitCode> {
    let (registry, now) = (options.rule_files.load()?, Timestamp::now());
    let settings = options.settings.as_deref().map(|path| SettingsFile::read(path, &registry));
    let settings = settings.transpose()?.unwrap_or_default();
    let manifests = Manifests::read(&options.paths)?;
    ensure!(!manifests.all.is_empty() || !manifests.unread.is_empty(), "there is no Kubernetes object in these files");
    let surroundings = surroundings(&options).await?.with_rules(&registry, now);
    let linted = unstick_rules::lint(&manifests.all, &surroundings, |cluster| settings.of(cluster));
    let mut clusters = by_cluster(&manifests, linted);
    clusters.extend(manifests.unread.iter().map(unread));
    let report = Report::new(now, clusters, options.fail_on).with_rules(&registry);
    terminal::print(&options.output.render(&report)?)?;
    Ok(report.exit_code().into())
}

async fn surroundings(options: &Options) -> anyhow::Result<Surroundings> {
    let mut surroundings = Surroundings::default();
    if !options.classes.is_empty() {
        let classes = Manifests::read(&options.classes)?.all;
        surroundings = surroundings.with_classes(classes).context("--class names no ClusterClass")?;
    }
    if let Some(version) = &options.tkg_version {
        let refusal = || format!("{version:?} is not a TKG version such as 2.5.1");
        surroundings = surroundings.with_tkg_version(version).with_context(refusal)?;
    }
    if !options.live.names_a_cluster() {
        return Ok(surroundings);
    }
    let mut settings = SettingsFile::default();
    settings.limit_to(&[READS_CLASSES.to_owned()], &Registry::default())?;
    let scan = options.live.scan(settings.to_fetch())?.within(Vec::new()).wanting(|_| false).run();
    let mut management = None;
    live::follow(scan, |_, _| false, |seen| management = Some(seen.snapshot.management)).await?;
    let management = management.filter(|seen| seen.serves_cluster_api());
    let refusal = "the context's Clusters cannot be listed: it is no management cluster, or your rights are too narrow";
    Ok(surroundings.with_management_cluster(management.context(refusal)?))
}

/// One entry for each Cluster's manifest, and one for each other cluster or file that has results.
fn by_cluster(manifests: &Manifests, linted: Vec<ManifestResults>) -> Vec<Checked> {
    let mut entries: BTreeMap<(ClusterRef, Option<usize>), Vec<Checked>> = BTreeMap::new();
    for (index, ManifestResults { cluster, cluster_manifest, results, .. }) in linted.into_iter().enumerate() {
        if results.is_empty() && cluster_manifest != Some(index) {
            continue;
        }
        let fresh = || {
            let mut checked = Checked::empty(cluster.clone(), "No fault was found in its manifests.");
            checked.is_of_manifests = true;
            checked
        };
        let alike = entries.entry((cluster.clone(), cluster_manifest)).or_insert_with(|| vec![fresh()]);
        for (result, places) in results {
            let mut locations: Vec<Location> = places.iter().map(|place| Location::of(manifests, place)).collect();
            locations.dedup();
            // Two overlays can each have the same fault in an object of the same name.
            if matches!(&result, LintResult::Finding(new) if alike.iter().all(|it| it.locations.contains_key(&new.key())))
            {
                alike.insert(0, fresh());
            }
            add(&mut alike[0], result, locations);
        }
    }
    entries.into_values().flatten().collect()
}

fn add(checked: &mut Checked, result: LintResult, locations: Vec<Location>) {
    let located = |spot: BlindSpot| BlindSpot { reason: format!("{}: {}", locations[0], spot.reason), ..spot };
    match result {
        LintResult::NotChecked(spot) => checked.not_checked.push(located(spot)),
        LintResult::BlindSpot(spot) => {
            if checked.findings.is_empty() {
                "Part of its manifests could not be judged.".clone_into(&mut checked.headline);
            }
            checked.blind_spots.push(located(spot));
        }
        LintResult::Finding(finding) => {
            if checked.findings.is_empty() {
                checked.headline.clone_from(&finding.summary);
            }
            checked.locations.insert(finding.key(), locations);
            checked.findings.push((*finding).into());
        }
    }
}

fn unread(UnreadFile { file, reason }: &UnreadFile) -> Checked {
    let cluster = ClusterRef { namespace: None, name: file.display().to_string() };
    let mut checked = Checked::empty(cluster.clone(), "This file could not be read.");
    checked.blind_spots.push(BlindSpot {
        reason: format!("{}: {reason}.", file.display()),
        cluster,
        rules: Vec::new(),
    });
    checked
}
