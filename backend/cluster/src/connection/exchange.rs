//! A request and its reply: how long they may take, and when the request is made again.

use std::sync::PoisonError;
use std::time::Duration;

use backon::{BackoffBuilder, ConstantBuilder, ExponentialBuilder, Retryable};
use bytes::Bytes;
use kube::client::Body;
use tokio::time::{Instant, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{Call, Connection, next_chunk};
use crate::error::Cause;
use crate::log_tail::LogTail;

const MAX_REPLY_BYTES: usize = 128 << 20;
/// A reply that arrives more slowly than this has stalled, though it is never silent.
const SLOWEST_BYTES_PER_SECOND: u64 = 1000;
/// After a broken connection. The first is made at once, since the server may just have closed an idle socket.
const MAX_RECONNECTS: usize = 6;
const FIRST_RECONNECT_PAUSE: Duration = Duration::from_millis(50);
/// After a reply with `Retry-After`.
const MAX_PAUSES: usize = 4;
/// A server that asks for longer pauses than this, all together, is left alone until the next scan.
const MAX_PAUSED: Duration = Duration::from_secs(30);

impl Connection {
    pub(crate) async fn bytes(&self, call: &Call) -> Result<Vec<u8>, Cause> {
        self.exchange(call, Reply::whole).await
    }

    /// As `bytes`, but a reply that began and did not end is the inner error, so that the caller can ask for less.
    ///
    /// It is a task of its own, beside the connection's. Otherwise each chunk would have to wake the caller's thread.
    pub(crate) async fn page(&self, call: Call) -> Result<Result<Vec<u8>, Cause>, Cause> {
        let connection = self.clone();
        let page = async move { connection.exchange(&call, |reply| async { Ok(reply.whole().await) }).await };
        let outcome = AbortOnDropHandle::new(tokio::spawn(page)).await;
        outcome.map_err(|_| Cause::Unusable("the request was cut short within Unstick".to_owned()))?
    }

    pub(crate) async fn tail(&self, call: &Call) -> Result<String, Cause> {
        self.exchange(call, Reply::tail).await
    }

    pub(crate) fn deadline(&self) -> Duration {
        self.0.deadline
    }

    /// How long the server has sent nothing, in reply to any request.
    pub(crate) fn quiet_for(&self) -> Duration {
        self.0.heard.lock().unwrap_or_else(PoisonError::into_inner).elapsed()
    }

    /// Notes a sign of life. A pause that the server has asked for is no silence.
    fn hear(&self, pause: Duration) {
        let mut heard = self.0.heard.lock().unwrap_or_else(PoisonError::into_inner);
        *heard = (Instant::now() + pause).max(*heard);
    }

    async fn exchange<T, Read>(&self, call: &Call, read: impl Fn(Reply) -> Read) -> Result<T, Cause>
    where
        Read: Future<Output = Result<T, Cause>>,
    {
        let attempt = || async {
            let (asked, deadline) = (Instant::now(), self.deadline());
            let response = timeout(deadline, self.send(call)).await.map_err(|_| Cause::Silent(deadline))?;
            if response.as_ref().err().is_none_or(|cause| cause.code().is_some()) {
                self.hear(Duration::ZERO);
            }
            read(Reply { connection: self.clone(), body: response?.into_body(), asked, received: 0 }).await
        };
        let backoff = ExponentialBuilder::new().with_min_delay(FIRST_RECONNECT_PAUSE).without_max_times().build();
        let mut reconnects = std::iter::once(Duration::ZERO).chain(backoff).take(MAX_RECONNECTS);
        let (mut pauses, mut paused) = (0, Duration::ZERO);
        let pause_after = move |cause: &Cause, _: Option<Duration>| {
            if matches!(cause, Cause::Broken(_)) {
                return reconnects.next();
            }
            let pause = cause.retry_after()?;
            (pauses, paused) = (pauses + 1, paused.saturating_add(pause));
            (pauses <= MAX_PAUSES && paused <= MAX_PAUSED).then_some(pause).inspect(|pause| self.hear(*pause))
        };
        attempt.retry(ConstantBuilder::new()).when(|_| call.is_repeatable()).adjust(pause_after).await
    }
}

/// The body of a reply. It may take any time, as long as it keeps arriving.
struct Reply {
    connection: Connection,
    body: Body,
    asked: Instant,
    received: usize,
}

impl Reply {
    async fn chunk(&mut self) -> Result<Option<Bytes>, Cause> {
        let deadline = self.connection.deadline();
        let earned = Duration::from_millis(self.received as u64 * 1000 / SLOWEST_BYTES_PER_SECOND);
        let left = deadline.saturating_add(earned).saturating_sub(self.asked.elapsed());
        let late = if self.received == 0 { Cause::Silent(deadline) } else { Cause::Stalled };
        let chunk = timeout(left.min(deadline), next_chunk(&mut self.body)).await.map_err(|_| late)??;
        self.received += chunk.as_ref().map_or(0, Bytes::len);
        if self.received > MAX_REPLY_BYTES {
            return Err(Cause::Unusable(format!("the reply is larger than {} MiB", MAX_REPLY_BYTES >> 20)));
        }
        self.connection.hear(Duration::ZERO);
        Ok(chunk)
    }

    async fn whole(mut self) -> Result<Vec<u8>, Cause> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }

    async fn tail(mut self) -> Result<String, Cause> {
        let mut tail = LogTail::new();
        while let Some(chunk) = self.chunk().await? {
            tail.push(&chunk);
        }
        Ok(tail.finish())
    }
}
