//! The rows about `unstick serve`.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use unstick_cluster::Limits;
use unstick_lab::Fleet;

use crate::measure::percentile;
use crate::report::{Line, Target};
use crate::server::Server;

const PAGES: [(&str, &str); 3] = [
    ("the fleet page", "/"),
    ("the findings page", "/findings"),
    ("the API's findings list", "/api/v1/findings?state=open"),
];
const SAMPLES: usize = 200;
/// Between requests, so that they spread over a scan and do not make a load of their own.
const PAUSE: Duration = Duration::from_millis(20);

/// Seconds until the clusters that answer are all recorded, and until the scan ends.
async fn first_scan(fleet: &Fleet, silent: usize) -> Result<(f64, f64)> {
    fleet.silence_a_tenth(silent > 0);
    let server = Server::start(&fleet.management.kubeconfig()).await?;
    let (started, mut database) = (Instant::now(), server.database().await?);
    let recorded = async {
        while database.clusters_seen().await? < fleet.members.len() - silent {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(started.elapsed().as_secs_f64())
    };
    let finished = async {
        let blind = server.finish_scan().await?;
        ensure!(blind == silent, "{blind} blind spots, where {silent} clusters are silent");
        Ok(started.elapsed().as_secs_f64())
    };
    let times = tokio::try_join!(recorded, finished);
    fleet.silence_a_tenth(false);
    times
}

pub async fn silent_tenth(fleet: &Fleet) -> Result<Vec<Line>> {
    let (_, answering) = first_scan(fleet, 0).await?;
    let (others, whole) = first_scan(fleet, fleet.members.len().div_ceil(10)).await?;
    let deadline = Limits::DEFAULT_DEADLINE.as_secs_f64();
    Ok(vec![
        Line::new(
            "Deadlines that a silent tenth adds to a scan",
            (whole - answering) / deadline,
            Target::AtMost(2.0),
            format!("{whole:.1} s against {answering:.1} s, with a deadline of {deadline} s"),
        ),
        Line::new(
            "Time until the other clusters are recorded, against a scan with all answering",
            others / answering,
            Target::None,
            format!("{others:.1} s against {answering:.1} s"),
        ),
    ])
}

type Timings = [Vec<f64>; PAGES.len()];

async fn sample(server: &Server, timings: &mut Timings) -> Result<()> {
    for ((_, path), timings) in PAGES.iter().zip(timings) {
        timings.push(server.time(path).await?);
        tokio::time::sleep(PAUSE).await;
    }
    Ok(())
}

fn compare(what: &str, most: f64, measured: Timings, baseline: Timings) -> impl Iterator<Item = Line> {
    PAGES.iter().zip(measured.into_iter().zip(baseline)).map(move |((page, _), (measured, baseline))| {
        let samples = measured.len();
        let (measured, baseline) = (percentile(measured, 95), percentile(baseline, 95));
        let detail = format!("{measured:.1} ms against {baseline:.1} ms, {samples} samples");
        Line::new(format!("p95 of {page} {what}"), measured / baseline, Target::AtMost(most), detail)
    })
}

pub async fn pages(fleet: &Fleet, findings: u32) -> Result<Vec<Line>> {
    let filled = async |findings| {
        let mut server = Server::scanned(&fleet.management.kubeconfig()).await?;
        server.database().await?.fill(findings).await?;
        server.sign_in().await?;
        anyhow::Ok(server)
    };
    let (full, light) = (filled(findings).await?, filled(findings / 100).await?);
    let [mut many, mut few, mut idle, mut busy] = <[Timings; 4]>::default();
    for _ in 0..SAMPLES {
        sample(&full, &mut many).await?;
        sample(&light, &mut few).await?;
    }

    full.database().await?.resolve_copies().await?;
    while busy[0].len() < SAMPLES {
        full.request_scan().await?;
        let sampling = async {
            loop {
                sample(&full, &mut busy).await?;
            }
        };
        tokio::select! {
            finished = full.finish_scan() => finished,
            failed = sampling => failed,
        }?;
        while idle[0].len() < busy[0].len() {
            sample(&full, &mut idle).await?;
        }
    }
    let by_size = format!("with {findings} findings, against {}", findings / 100);
    Ok(compare(&by_size, 2.0, many, few).chain(compare("during a scan, against idle", 3.0, busy, idle)).collect())
}

pub async fn database_growth(fleet: &Fleet) -> Result<Vec<Line>> {
    let server = Server::scanned(&fleet.management.kubeconfig()).await?;
    let mut database = server.database().await?;
    let (before, bytes) = (database.rows_by_table().await?, database.bytes().await?);
    server.rescan().await?;
    let mut added = database.rows_by_table().await?;
    added.iter_mut().for_each(|(table, rows)| *rows -= before[table]);
    added.retain(|_, rows| *rows != 0);
    let tables = Vec::from_iter(added.iter().map(|(table, rows)| format!("{rows} in {table}"))).join(", ");
    let detail = format!("{tables}; the file grew by {} bytes", database.bytes().await? - bytes);
    // The audit log notes that a person asked for the scan. That is not the scan's doing.
    let rows: i64 = added.iter().filter(|(table, _)| !table.starts_with("audit")).map(|(_, rows)| rows).sum();
    Ok(vec![Line::new("Rows that a scan adds when nothing changed", rows as f64, Target::AtMost(1.0), detail)])
}

pub async fn soak(fleet: &Fleet, scans: u16) -> Result<Vec<Line>> {
    fleet.replay(true);
    let server = Server::scanned(&fleet.fronted_kubeconfig()).await?;
    let mut resident = vec![server.resident_mib()?];
    for _ in 1..scans {
        server.rescan().await?;
        resident.push(server.resident_mib()?);
        if resident.len().is_multiple_of(10) {
            eprintln!("{:.0} MiB after {} scans", resident[resident.len() - 1], resident.len());
        }
    }
    fleet.replay(false);
    let (early, late) = (resident[resident.len() / 10 - 1], resident[resident.len() - 1]);
    let detail = format!("{late:.0} MiB against {early:.0} MiB; {:.0} MiB at most", percentile(resident, 100));
    Ok(vec![Line::new(
        format!("Server memory after {scans} scans, against after {}", scans / 10),
        late / early,
        Target::AtMost(1.1),
        detail,
    )])
}
