//! Forgets sessions, idempotency keys and counts of attempts once they have expired, and catches up after an outage.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::Access;
use crate::domain::Result;
use crate::store::access as store;

const HOUSEKEEPING: Duration = Duration::from_secs(10 * 60);
const OUTAGE_CHECK: Duration = Duration::from_secs(2);

/// The background work, until the server stops.
pub async fn run(access: Arc<Access>, stopping: CancellationToken) {
    tokio::join!(keep_pruning(&access, &stopping), stopping.run_until_cancelled(keep_recovering(&access)));
}

async fn keep_recovering(access: &Access) {
    loop {
        tokio::time::sleep(OUTAGE_CHECK).await;
        if let Err(error) = recover(access).await {
            tracing::debug!(cause = error.cause(), "the disk still takes no writes");
        }
    }
}

async fn recover(access: &Access) -> Result<()> {
    if access.store.outage().is_some() {
        access.store.try_to_end_outage().await?;
    }
    access.unrecorded_sessions.record(&access.store).await
}

async fn keep_pruning(access: &Access, stopping: &CancellationToken) {
    loop {
        if let Err(error) = keep_house(access).await {
            tracing::error!(cause = error.cause(), "cannot prune sessions and idempotency keys");
        }
        if stopping.is_cancelled() {
            return;
        }
        stopping.run_until_cancelled(tokio::time::sleep(HOUSEKEEPING)).await;
    }
}

async fn keep_house(access: &Access) -> Result<()> {
    access.attempts.prune();
    let mut db = access.store.write().await?;
    store::sessions::prune(&mut db).await?;
    store::idempotency::prune(&mut db).await?;
    access.refusals.renew(&mut db).await?;
    db.commit().await
}
