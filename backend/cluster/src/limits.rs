//! How long a request may take, and how many clusters are worked on at once.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const MAX_PATIENCE: Duration = Duration::from_millis(250);

/// Clones share the working slots.
#[derive(Clone, Debug)]
pub struct Limits {
    /// How long a server may be silent: from connecting to its reply, and between any two pieces of that.
    pub deadline: Duration,
    /// Objects in one page of a list. Pages are smaller while the link is poor.
    pub page_size: u32,
    slots: Arc<Semaphore>,
}

impl Limits {
    pub const DEFAULT_DEADLINE: Duration = Duration::from_secs(20);
    pub const DEFAULT_CONCURRENCY: usize = 16;

    pub fn new(deadline: Duration, concurrency: usize) -> Self {
        let slots = Arc::new(Semaphore::new(concurrency.clamp(1, Semaphore::MAX_PERMITS)));
        Self { deadline, page_size: 500, slots }
    }

    pub(crate) async fn slot(&self) -> Slot {
        let permit = self.slots.clone().acquire_owned().await.ok();
        Slot { permit, limits: self.clone() }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self::new(Self::DEFAULT_DEADLINE, Self::DEFAULT_CONCURRENCY)
    }
}

/// The right to work on one cluster.
pub(crate) struct Slot {
    permit: Option<OwnedSemaphorePermit>,
    limits: Limits,
}

impl Slot {
    /// Waits until it has the slot again, if that was released.
    pub async fn hold(&mut self) {
        if self.permit.is_none() {
            *self = self.limits.slot().await;
        }
    }

    /// Lets another cluster have the slot.
    pub fn release(&mut self) {
        self.permit = None;
    }

    /// Awaits the one small request that asks whether a cluster answers at all. If that is slow, another cluster gets
    /// the slot meanwhile, so that silent clusters hold up no others.
    pub async fn knock<T>(&mut self, reply: impl Future<Output = T>) -> T {
        let (mut reply, patience) = (pin!(reply), MAX_PATIENCE.min(self.limits.deadline / 20));
        self.hold().await;
        match tokio::time::timeout(patience, &mut reply).await {
            Ok(reply) => reply,
            Err(_slow) => {
                self.release();
                reply.await
            }
        }
    }
}
