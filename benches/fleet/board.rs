//! The row about a campaign's board.

use anyhow::{Context, Result, ensure};
use serde_json::json;
use unstick_lab::Fleet;

use crate::measure::percentile;
use crate::report::{Line, Target};
use crate::server::Server;

const SAMPLES: usize = 200;
/// One minor version above the fleet's.
const VERSION: &str = "v1.29";

pub async fn against_fleet_page(fleet: &Fleet) -> Result<Vec<Line>> {
    let mut server = Server::scanned(&fleet.management.kubeconfig()).await?;
    let campaign = server.post("/campaigns", &json!({ "name": "The whole fleet", "version": VERSION })).await?;
    let path = format!("/campaigns/{}", campaign["id"].as_str().context("a campaign has an id")?);
    server.finish_scan().await?;

    // A board without verdicts would have less to do.
    let campaign = server.get(&path).await?;
    let clusters = campaign["clusters"].as_array().context("a campaign has clusters")?;
    let judged = clusters.iter().filter(|cluster| cluster["progress"]["runningVersion"].is_string()).count();
    ensure!(judged >= fleet.members.len(), "only {judged} of {} clusters were judged", fleet.members.len());

    server.sign_in().await?;
    let (mut board, mut fleet_page) = (Vec::new(), Vec::new());
    for _ in 0..SAMPLES {
        board.push(server.time(&path).await?);
        fleet_page.push(server.time("/").await?);
    }
    let (board, fleet_page) = (percentile(board, 95), percentile(fleet_page, 95));
    let (blocked, ready) = (&campaign["stages"]["blocked"], &campaign["stages"]["ready"]);
    let detail =
        format!("{board:.1} ms against {fleet_page:.1} ms, {SAMPLES} samples; {blocked} blocked, {ready} ready");
    Ok(vec![Line::new(
        "p95 of a campaign's board, against the fleet page",
        board / fleet_page,
        Target::AtMost(2.0),
        detail,
    )])
}
