//! A reply that stays open, and is read line by line.

use std::time::Duration;

use kube::client::Body;
use tokio::time::timeout;

use super::{Call, Connection, next_chunk};
use crate::error::Cause;

/// Several times the largest object that etcd stores.
const MAX_LINE_BYTES: usize = 16 << 20;

pub(crate) struct Lines {
    body: Body,
    unread: Vec<u8>,
    longest_silence: Duration,
}

impl Connection {
    /// The reply must begin within the deadline, and may then pause for `longest_silence` at a time.
    pub(crate) async fn lines(&self, call: &Call, longest_silence: Duration) -> Result<Lines, Cause> {
        let deadline = self.0.deadline;
        let reply = timeout(deadline, self.send(call)).await.map_err(|_| Cause::Silent(deadline))??;
        Ok(Lines { body: reply.into_body(), unread: Vec::new(), longest_silence })
    }
}

impl Lines {
    /// `None` once the server has ended the reply.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>, Cause> {
        let mut searched = 0;
        loop {
            if let Some(length) = self.unread[searched..].iter().position(|byte| *byte == b'\n') {
                return Ok(Some(self.unread.drain(..=searched + length).collect()));
            }
            searched = self.unread.len();
            if searched > MAX_LINE_BYTES {
                return Err(Cause::Garbled("a line has no end"));
            }
            let chunk = timeout(self.longest_silence, next_chunk(&mut self.body)).await;
            let Some(chunk) = chunk.map_err(|_| Cause::Silent(self.longest_silence))?? else { return Ok(None) };
            self.unread.extend_from_slice(&chunk);
        }
    }
}
