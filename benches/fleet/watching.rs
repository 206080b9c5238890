//! The rows about the server's watch.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use unstick_cluster::watch::{Notice, Watch};
use unstick_cluster::{Connection, Kubeconfig, Limits};
use unstick_lab::{Fleet, Member};

use crate::measure::percentile;
use crate::network::megabytes_during;
use crate::report::{Line, Target};
use crate::server::Server;

const SAMPLES: usize = 40;
const POLL: Duration = Duration::from_millis(20);
const PATIENCE: Duration = Duration::from_secs(120);
/// With an interval of five minutes.
const SCANS_IN_AN_HOUR: f64 = 12.0;
/// Gives a round of the watch that has as many renewals as a real one, in 15 seconds.
const HURRIED_DEADLINE: Duration = Duration::from_millis(500);

/// A healthy Cluster, into which a fault can be written.
struct Patient<'a> {
    fleet: &'a Fleet,
    healthy: Value,
    /// The path of its open findings of that fault.
    findings: String,
}

impl<'a> Patient<'a> {
    /// As many as are asked for, spread over the fleet.
    async fn among(fleet: &'a Fleet, server: &Server, count: usize) -> Result<Vec<Self>> {
        let healthy: Vec<&Member> = fleet.members.iter().filter(|member| member.fault.is_none()).collect();
        let mut patients = Vec::new();
        for Member { namespace, name, .. } in healthy.iter().step_by((healthy.len() / count).max(1)).take(count) {
            let found = server.get(&format!("/clusters?q={name}")).await?;
            let id = found["items"][0]["id"].as_str().with_context(|| format!("the server lacks {name}"))?;
            let findings = format!("/findings?state=open&rule=legacy-worker-count&clusterId={id}");
            patients.push(Self { fleet, healthy: fleet.management.get("Cluster", namespace, name).await, findings });
        }
        Ok(patients)
    }

    /// Writes the fault, or its cure, and gives the seconds until the server's API shows it.
    async fn write(&self, server: &Server, is_faulty: bool) -> Result<f64> {
        let mut cluster = self.healthy.clone();
        if is_faulty {
            let variables = cluster["spec"]["topology"]["variables"].as_array_mut().context("a list of variables")?;
            variables.retain(|variable| variable["name"] != "worker");
            variables.push(json!({ "name": "worker", "value": { "count": 1 } }));
        }
        let started = Instant::now();
        self.fleet.management.put(cluster).await;
        while server.get(&self.findings).await?["items"][0].is_object() != is_faulty {
            ensure!(started.elapsed() < PATIENCE, "a change of {} went unnoticed", self.healthy["metadata"]["name"]);
            tokio::time::sleep(POLL).await;
        }
        Ok(started.elapsed().as_secs_f64())
    }
}

pub async fn latency(fleet: &Fleet) -> Result<Vec<Line>> {
    let server = Server::watching(&fleet.management.kubeconfig()).await?;
    let started = Instant::now();
    server.rescan().await?;
    let scan = started.elapsed().as_secs_f64();

    let (patients, mut samples) = (Patient::among(fleet, &server, SAMPLES).await?, Vec::new());
    for patient in &patients {
        samples.push(patient.write(&server, true).await?);
    }
    drop(server);
    for Patient { healthy, .. } in patients {
        fleet.management.put(healthy).await;
    }
    let (count, median, p95) = (samples.len(), percentile(samples.clone(), 50), percentile(samples, 95));
    Ok(vec![Line::new(
        "From a fault's write to its finding, p95, against one full scan",
        p95 / scan,
        Target::AtMost(0.1),
        format!("{p95:.2} s against {scan:.1} s; the median of {count} faults is {median:.2} s"),
    )])
}

/// The hour is composed of parts that are each measured once.
pub async fn hour(fleet: &Fleet) -> Result<Vec<Line>> {
    let kubeconfig = fleet.management_relay.kubeconfig();
    let server = Server::watching(&kubeconfig).await?;
    let scan = megabytes_during(fleet, server.rescan()).await?;

    let patients = Patient::among(fleet, &server, fleet.members.len().div_ceil(100)).await?;
    let changes = async {
        for is_faulty in [true, false] {
            for patient in &patients {
                patient.write(&server, is_faulty).await?;
            }
        }
        Ok(())
    };
    let change_of_each = megabytes_during(fleet, changes).await? / 2.0;
    drop(server);

    let rounds = 3600.0 / Watch::new(Vec::new(), &Limits::default()).round_length().as_secs_f64();
    let round = megabytes_during(fleet, idle_round(&kubeconfig)).await?;
    let line = |how: &str, changes: f64, target| {
        let (watched, polled) = (scan + rounds * round + changes * change_of_each, SCANS_IN_AN_HOUR * scan);
        let (clusters, change) = (patients.len() as f64, change_of_each / patients.len() as f64);
        let detail = format!(
            "{watched:.1} MB against {polled:.1} MB: one scan of {scan:.2} MB, {rounds} rounds of the watch of \
             {round:.2} MB, and {} changes of {change:.2} MB",
            clusters * changes
        );
        let measure = format!("Bytes in an hour, watch and one scan against 12 scans, with 1% of clusters {how}");
        Line::new(measure, watched / polled, target, detail)
    };
    Ok(vec![
        line("breaking and being mended", 2.0, Target::AtMost(0.15)),
        line("changing every 5 minutes", SCANS_IN_AN_HOUR, Target::None),
    ])
}

/// The start of a watch, and its renewals until it starts again.
async fn idle_round(kubeconfig: &str) -> Result<()> {
    let connection = Connection::open(&Kubeconfig::parse(kubeconfig.as_bytes(), None)?, &Limits::default())?;
    let ((sender, mut receiver), mut notices) = (mpsc::channel(1024), Vec::new());
    Watch::new(Vec::new(), &Limits::new(HURRIED_DEADLINE, 1)).round(&connection, &sender).await;
    receiver.recv_many(&mut notices, 1024).await;
    ensure!(notices == [Notice::Gap, Notice::Watching], "an idle watch told {notices:?}");
    Ok(())
}
