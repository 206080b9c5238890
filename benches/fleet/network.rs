//! The rows about the network between `unstick check` and its clusters.

use std::time::Duration;

use anyhow::Result;
use unstick_lab::Fleet;

use crate::bare::Plan;
use crate::check::check_through;
use crate::measure::Cost;
use crate::report::{Line, Target};

const ROUND_TRIP: Duration = Duration::from_millis(100);

async fn check_over_the_link(fleet: &Fleet) -> Result<Cost> {
    check_through(&fleet.management_relay.kubeconfig(), fleet, &[], &[]).await
}

/// Once each: the delay sets the time, so it varies little.
pub async fn with_delay(fleet: &Fleet, plan: &Plan) -> Result<Vec<Line>> {
    fleet.link().set_round_trip(ROUND_TRIP);
    let ours = check_over_the_link(fleet).await?;
    let bare = plan.by_way_of(&fleet.management_relay.url()).replay().await?;
    fleet.link().set_round_trip(Duration::ZERO);
    Ok(vec![Line::new(
        format!("Time of a full check with {ROUND_TRIP:?} of round trip, against a bare client"),
        ours.seconds / bare.seconds,
        Target::AtMost(1.1),
        format!("{ours} against {bare}"),
    )])
}

pub async fn bytes_on_the_wire(fleet: &Fleet, plan: &Plan) -> Result<Vec<Line>> {
    let ours = megabytes_during(fleet, check_over_the_link(fleet)).await?;
    let plain = megabytes_during(fleet, plan.by_way_of(&fleet.management_relay.url()).plain().replay()).await?;
    Ok(vec![Line::new(
        "Bytes on the wire for a full check, against plain lists",
        ours / plain,
        Target::AtMost(0.6),
        format!("{ours:.1} MB against {plain:.1} MB"),
    )])
}

pub async fn megabytes_during<T>(fleet: &Fleet, client: impl Future<Output = Result<T>>) -> Result<f64> {
    let before = fleet.link().bytes();
    client.await?;
    Ok((fleet.link().bytes() - before) as f64 / 1e6)
}
