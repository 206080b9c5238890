//! How far a cluster's upgrade has come, and where that leaves it on the way to a version.

mod progress;
mod stage;
mod status;

pub use progress::{PoolProgress, UpgradeProgress};
pub use stage::Stage;
pub use status::{UpgradeReason, UpgradeStatus};
