//! Lets scans that someone waits for start at once, without letting thousands start together.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;

/// A scan that takes longer is slow, and no other waits for it.
const PATIENCE: Duration = Duration::from_secs(2);

/// Clones share their places.
#[derive(Clone)]
pub struct Admission(Arc<Semaphore>);

impl Admission {
    pub fn new(places: usize) -> Self {
        Self(Arc::new(Semaphore::new(places.clamp(1, Semaphore::MAX_PERMITS))))
    }

    /// Runs a scan once a place is free. It gives the place back when it ends or proves slow.
    pub async fn run<T>(&self, scan: impl Future<Output = T>) -> T {
        let (place, mut scan) = (self.0.acquire().await, pin!(scan));
        match tokio::time::timeout(PATIENCE, &mut scan).await {
            Ok(outcome) => outcome,
            Err(_slow) => {
                drop(place);
                scan.await
            }
        }
    }
}
