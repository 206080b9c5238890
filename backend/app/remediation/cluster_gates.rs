//! The gates that settings close for a whole cluster: the freeze, read-only and maintenance windows.

use unstick_plan::{ClosedGate, Gate};

use super::settings;
use crate::domain::{ClusterId, Remediation, RemediationState, Result, Time, Window};
use crate::fleet;
use crate::store::Db;

/// What forbids any write to a cluster now.
pub async fn closed(db: &mut Db, cluster: ClusterId) -> Result<Vec<ClosedGate>> {
    let policy = fleet::policy(db, cluster).await?;
    let freeze = settings::load(db).await?.freeze;
    let now = db.now();
    let gates = [
        freeze.map(|freeze| Gate::Freeze.closed(format!("All fixes are frozen: {}", freeze.reason))),
        policy.read_only.then(|| Gate::ReadOnly.closed("The cluster is registered read-only.")),
        policy.closed_until(now).map(|time| Gate::MaintenanceWindow.closed(next_window(&policy.windows, now, time))),
    ];
    Ok(gates.into_iter().flatten().collect())
}

/// In the window's own time zone, as it was typed in.
fn next_window(windows: &[Window], now: Time, opening: Time) -> String {
    let window = windows.iter().find(|window| window.opening(now) == Ok(opening));
    match window.and_then(|window| opening.0.in_tz(&window.time_zone).ok()) {
        Some(local) => {
            format!("The next maintenance window opens at {}.", local.strftime("%H:%M on %A, %-d %B %Y (%Q)"))
        }
        None => "No maintenance window is left.".to_owned(),
    }
}

/// Brings up to date what would hold a proposal if it were approved now. Scans do so for the gates of the cluster's state.
pub async fn update_expected_holds(db: &mut Db, remediation: &mut Remediation) -> Result<()> {
    if remediation.state() == RemediationState::Proposed && !remediation.is_export_only {
        let by_policy = closed(db, remediation.cluster_id).await?;
        let holds = &mut remediation.proposal.closed_gates;
        *holds = by_policy.into_iter().chain(holds.drain(..).filter(|closed| !closed.gate.is_policy())).collect();
    }
    Ok(())
}
