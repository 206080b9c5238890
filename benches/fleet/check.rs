//! The rows about `unstick check`.

use std::fmt::Write as _;

use anyhow::{Result, ensure};
use serde_json::Value;
use tempfile::NamedTempFile;
use unstick_cluster::Limits;
use unstick_lab::{Class, Fault, Fleet, Recorded, tools};

use crate::BINARY;
use crate::bare::{self, Plan};
use crate::measure::{self, Cost, median};
use crate::report::{Line, Target};

const CORE_RULES: &str = "--rule=nodeconfig-stall,legacy-worker-count,kubelet-args-escaped,pool-labels-not-on-nodes";
const SAMPLE: usize = 50;
pub const FOUND_SOMETHING: i32 = 1;

pub fn file(content: impl AsRef<[u8]>) -> Result<NamedTempFile> {
    let file = NamedTempFile::new()?;
    std::fs::write(&file, content)?;
    Ok(file)
}

pub fn path(file: &NamedTempFile) -> String {
    file.path().display().to_string()
}

/// A check counts only if it saw everything, and found the planted faults and no others.
pub async fn check_through(kubeconfig: &str, fleet: &Fleet, flags: &[&str], stranded: &[&str]) -> Result<Cost> {
    let kubeconfig = file(kubeconfig)?;
    let command = [BINARY, "check", "--output=json", "--kubeconfig", &path(&kubeconfig)];
    let (cost, output) = measure::run(&[&command, flags].concat(), FOUND_SOMETHING).await?;
    let report: Value = serde_json::from_slice(&output)?;
    ensure!(report["blindSpots"][0].is_null(), "the check had a blind spot: {}", report["blindSpots"][0]);
    let findings = report["findings"].as_array().into_iter().flatten().filter(|it| it["causedBy"].is_null());
    let mut found: Vec<_> =
        findings.filter_map(|it| Some((it["cluster"]["name"].as_str()?, it["rule"].as_str()?))).collect();
    found.sort_unstable();
    let mut planted: Vec<_> =
        fleet.members.iter().filter_map(|member| Some((member.name.as_str(), rule(member.fault?)))).collect();
    planted.extend(stranded.iter().map(|name| (*name, "stuck-unexplained")));
    planted.sort_unstable();
    let ends_at_sled =
        |it: &&Value| it["trail"].as_array().and_then(|trail| trail.last()).is_some_and(|end| end["kind"] == "Sled");
    let traced = report["findings"].as_array().into_iter().flatten().filter(ends_at_sled).count();
    ensure!(traced == stranded.len(), "the check traced {traced} of {} causes", stranded.len());
    ensure!(found == planted, "the check found {found:?}, and not {planted:?}");
    Ok(cost)
}

fn rule(fault: Fault) -> &'static str {
    match fault {
        Fault::WorkerCount => "legacy-worker-count",
        Fault::KubeletArgs => "kubelet-args-escaped",
        Fault::PoolLabels => "pool-labels-not-on-nodes",
        other => unreachable!("the fleet has no {other:?}"),
    }
}

pub async fn check(fleet: &Fleet, flags: &[&str]) -> Result<Cost> {
    check_through(&fleet.management.kubeconfig(), fleet, flags, &[]).await
}

/// The requests of a full check.
pub async fn record(fleet: &Fleet) -> Result<Plan> {
    let mut outcome = Ok(());
    let requests = fleet
        .record(async { outcome = check_through(&fleet.fronted_kubeconfig(), fleet, &[], &[]).await.map(drop) })
        .await;
    outcome.map(|()| Plan::new(&requests))
}

/// The two take turns, so that a change in the machine's load strikes both.
pub async fn in_turns(
    runs: usize,
    first: impl AsyncFn() -> Result<Cost>,
    second: impl AsyncFn() -> Result<Cost>,
) -> Result<[Cost; 2]> {
    let mut costs = [Vec::new(), Vec::new()];
    for _ in 0..runs {
        costs[0].push(first().await?);
        costs[1].push(second().await?);
    }
    Ok(costs.map(|costs| median(&costs)))
}

pub async fn against_bare_client(fleet: &Fleet, plan: &Plan, runs: usize) -> Result<Vec<Line>> {
    let [ours, bare] = in_turns(runs, async || check(fleet, &[]).await, async || plan.replay().await).await?;
    let detail = format!("{ours} against {bare}, for {} requests", plan.requests());
    Ok(vec![Line::new(
        "Time of a full check, against a bare client",
        ours.seconds / bare.seconds,
        Target::AtMost(1.25),
        detail,
    )])
}

pub async fn stuck_tenth(fleet: &Fleet, runs: usize) -> Result<Vec<Line>> {
    fleet.add_unknown_provider().await;
    let with = async |stranded| {
        check_through(&fleet.management.kubeconfig(), fleet, &[], &fleet.strand_a_tenth(stranded).await).await
    };
    // An API server prepares each kind on its first request.
    with(true).await?;
    let [stuck, healthy] = in_turns(runs, async || with(true).await, async || with(false).await).await?;
    Ok(vec![Line::new(
        "Time with a tenth stuck for unknown reasons, against without",
        stuck.seconds / healthy.seconds,
        Target::AtMost(1.5),
        format!("{stuck} against {healthy}"),
    )])
}

/// What a person would run for each cluster to look for the four core faults.
fn script(fleet: &Fleet, cache: &str) -> Result<String> {
    let kubectl = format!("'{}' --cache-dir='{cache}'", tools::kubectl().display());
    let management = fleet.management.kubeconfig_file();
    let mut script = "set -e\n".to_owned();
    for member in fleet.members.iter().take(SAMPLE) {
        let get = format!("{kubectl} --kubeconfig='{}' -n {} get", management.display(), member.namespace);
        let (name, class) = (&member.name, Class::External.name());
        let kinds = "machinedeployments,machines,kubeadmconfigtemplates,kubeadmcontrolplanes";
        writeln!(script, "{get} cluster {name} -o json")?;
        writeln!(script, "{get} clusterclass {class} -o json")?;
        writeln!(script, "{get} {kinds} -l cluster.x-k8s.io/cluster-name={name} -o json")?;
        writeln!(
            script,
            "{get} secret {name}-kubeconfig -o jsonpath={{.data.value}} | base64 -d > '{cache}/workload'"
        )?;
        writeln!(script, "{kubectl} --kubeconfig='{cache}/workload' get nodes -o json")?;
    }
    Ok(script)
}

pub async fn against_script(fleet: &Fleet, runs: usize) -> Result<Vec<Line>> {
    let cache = tempfile::tempdir()?;
    let script = file(script(fleet, &cache.path().display().to_string())?)?;
    let run_script = async || Ok(measure::run(&["sh", &path(&script)], 0).await?.0);
    // Fills kubectl's discovery cache.
    run_script().await?;
    let [ours, sample] = in_turns(runs, async || check(fleet, &[CORE_RULES]).await, run_script).await?;
    let sampled = SAMPLE.min(fleet.members.len());
    let scaled = sample.seconds * fleet.members.len() as f64 / sampled as f64;
    let detail = format!("{ours} against {scaled:.0} s, scaled from {sample} for {sampled} clusters");
    Ok(vec![Line::new(
        "Speed of the four core rules, against scripted kubectl",
        scaled / ours.seconds,
        Target::AtLeast(20.0),
        detail,
    )])
}

/// The plural that a list asks for.
fn plural(pages: &[Recorded]) -> &str {
    bare::path(&pages[0]).rsplit('/').next().unwrap_or_default()
}

pub async fn memory_against_kubectl(fleet: &Fleet, plan: &Plan) -> Result<Vec<Line>> {
    let of_cluster_api = plan.lists().iter().filter(|pages| pages[0].uri.contains("cluster.x-k8s.io/"));
    let kinds: Vec<_> =
        of_cluster_api.map(|pages| plural(pages)).filter(|kind| fleet.counts.contains_key(*kind)).collect();
    let cache = tempfile::tempdir()?;
    let command = format!(
        "exec '{}' --cache-dir='{}' --kubeconfig='{}' get -A -o json {} >/dev/null",
        tools::kubectl().display(),
        cache.path().display(),
        fleet.management.kubeconfig_file().display(),
        kinds.join(","),
    );
    let (ours, kubectl) = (check(fleet, &[]).await?, measure::run(&["sh", "-c", &command], 0).await?.0);
    let objects: usize = kinds.iter().map(|kind| fleet.counts[*kind]).sum();
    let detail = format!(
        "{:.0} MiB against {:.0} MiB for {objects} objects; kubectl took {kubectl}",
        ours.peak_mib, kubectl.peak_mib
    );
    Ok(vec![Line::new(
        "Peak memory of a check, against kubectl get -A",
        ours.peak_mib / kubectl.peak_mib,
        Target::AtMost(0.2),
        detail,
    )])
}

pub async fn growth(fleet: &Fleet, tenth: &Fleet, runs: usize) -> Result<Vec<Line>> {
    // An API server prepares each kind on its first request.
    check(tenth, &[]).await?;
    let [large, small] = in_turns(runs, async || check(fleet, &[]).await, async || check(tenth, &[]).await).await?;
    let against = format!("against {} clusters", tenth.members.len());
    let memory = format!("{:.0} MiB against {:.0} MiB", large.peak_mib, small.peak_mib);
    Ok(vec![
        Line::new(
            format!("Time, {against}"),
            large.seconds / small.seconds,
            Target::AtMost(11.0),
            format!("{large} against {small}"),
        ),
        Line::new(format!("Peak memory, {against}"), large.peak_mib / small.peak_mib, Target::AtMost(4.0), memory),
    ])
}

pub fn requests(fleet: &Fleet, plan: &Plan) -> Vec<Line> {
    let page_size = Limits::default().page_size as usize;
    let (lists, others): (Vec<_>, Vec<_>) = plan.lists().iter().partition(|pages| pages[0].uri.contains("limit="));
    let made: usize = lists.iter().map(|pages| pages.len()).sum();
    let kinds = std::collections::BTreeSet::from_iter(lists.iter().map(|pages| plural(pages)));
    let needed: usize =
        kinds.iter().map(|kind| fleet.counts.get(*kind).map_or(1, |count| count.div_ceil(page_size))).sum();
    let others: Vec<_> = others.into_iter().flatten().map(bare::path).collect();
    let for_one_object = others.iter().filter(|path| path.contains("/namespaces/site-")).count();
    let detail = format!("{made} for {needed} pages of {} kinds; besides those {}", kinds.len(), others.join(", "));
    let ratio = (made + for_one_object) as f64 / needed as f64;
    vec![Line::new("Requests to the management cluster, for each page", ratio, Target::AtMost(1.0), detail)]
}
