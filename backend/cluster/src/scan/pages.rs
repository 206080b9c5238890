//! The pages of one list. They shrink while the link is slow or lossy, and grow back when it is not.

use tokio::time::Instant;

use crate::Connection;
use crate::connection::{Call, Target};
use crate::error::Cause;

/// For one page. Halving this often brings the usual size down to a single object.
const MAX_ATTEMPTS: u32 = 10;

pub(super) struct Pages<'a> {
    connection: &'a Connection,
    /// The list, with its selectors.
    target: Target,
    accept: &'static str,
    size: u32,
    full_size: u32,
}

impl<'a> Pages<'a> {
    pub fn new(connection: &'a Connection, target: Target, accept: &'static str, size: u32) -> Self {
        Self { connection, target, accept, size, full_size: size }
    }

    /// The page at a continue token, or the first.
    pub async fn fetch(&mut self, mut token: Option<String>) -> Result<Vec<u8>, Cause> {
        let (mut attempts, mut has_timed_out) = (0, false);
        loop {
            attempts += 1;
            let target = self.target.clone().with("limit", Some(self.size)).with("continue", token.as_ref());
            let (call, asked) = (Call { accept: self.accept, ..Call::get(target) }, Instant::now());
            let (cause, has_begun) = match self.connection.page(call).await {
                Ok(Ok(page)) => {
                    // An API server cuts off a reply after a minute, however well it flows.
                    match asked.elapsed() > self.connection.deadline() {
                        true => self.shrink(),
                        false => self.grow(),
                    }
                    return Ok(page);
                }
                Ok(Err(cause)) => (cause, true),
                Err(cause) => (cause, false),
            };
            match cause {
                _ if attempts == MAX_ATTEMPTS => return Err(cause),
                // A list that takes longer than etcd keeps its history would never end if it started again.
                Cause::Expired { resume } => token = Some(resume),
                Cause::Broken(_) if has_begun => self.shrink(),
                // Waiting again is worth it only for a list that has shown that it is coming.
                Cause::Stalled | Cause::Silent(_) if !has_timed_out && (cause == Cause::Stalled || token.is_some()) => {
                    has_timed_out = true;
                    self.shrink();
                }
                _ => return Err(cause),
            }
        }
    }

    fn shrink(&mut self) {
        self.size = self.size.div_ceil(2);
    }

    fn grow(&mut self) {
        self.size = self.size.saturating_add(self.size.div_ceil(4)).min(self.full_size);
    }
}
