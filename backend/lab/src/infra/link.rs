//! The network between a client and a server: it counts bytes, and can be distant, narrow or lossy.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};

use super::runtime::lock;

/// The most that travels as one piece.
const CHUNK_BYTES: usize = 16 << 10;
/// How many pieces may be on their way in one direction of a connection.
const CHUNKS_IN_FLIGHT: usize = 256;

/// A network that any number of connections share. It starts out perfect, and clones are the same network.
#[derive(Clone, Default)]
pub struct Link(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    round_trip: Duration,
    bytes_per_second: Option<u32>,
    /// When a narrow link has sent all that it was given.
    free_at: Option<Instant>,
    resets_every: Option<u64>,
    chunks: u64,
    resets: u64,
    bytes: u64,
}

impl Link {
    /// The bytes that it has carried in both directions, TLS included.
    pub fn bytes(&self) -> u64 {
        lock(&self.0).bytes
    }

    /// How many connections it has reset.
    pub fn resets(&self) -> u64 {
        lock(&self.0).resets
    }

    /// Each direction takes half of it, and a new connection one more for TCP's handshake.
    pub fn set_round_trip(&self, round_trip: Duration) {
        lock(&self.0).round_trip = round_trip;
    }

    /// What all connections together get.
    pub fn set_bytes_per_second(&self, rate: Option<u32>) {
        lock(&self.0).bytes_per_second = rate;
    }

    /// Of every so many pieces of up to 16 KiB, one is lost with its connection.
    pub fn reset_one_chunk_in(&self, chunks: Option<u64>) {
        lock(&self.0).resets_every = chunks;
    }

    /// Carries one connection until both ends have closed it, or it is reset.
    pub(crate) async fn carry(self, client: TcpStream, server: impl AsyncRead + AsyncWrite) -> io::Result<()> {
        client.set_nodelay(true)?;
        let handshake = lock(&self.0).round_trip;
        if !handshake.is_zero() {
            sleep(handshake).await;
        }
        let ((from_client, to_client), (from_server, to_server)) = (client.into_split(), tokio::io::split(server));
        tokio::try_join!(self.one_way(from_client, to_server), self.one_way(from_server, to_client)).map(drop)
    }

    async fn one_way(&self, mut from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) -> io::Result<()> {
        let (sender, mut in_flight) = mpsc::channel(CHUNKS_IN_FLIGHT);
        let send = async move {
            let mut buffer = vec![0; CHUNK_BYTES];
            while let count @ 1.. = from.read(&mut buffer).await? {
                let (sent, latency) = self.admit(count)?;
                pass_until(sent).await;
                let chunk = Bytes::copy_from_slice(&buffer[..count]);
                sender.send((sent + latency, chunk)).await.map_err(|_| io::ErrorKind::BrokenPipe)?;
            }
            io::Result::Ok(())
        };
        let deliver = async {
            while let Some((due, chunk)) = in_flight.recv().await {
                pass_until(due).await;
                to.write_all(&chunk).await?;
            }
            to.shutdown().await
        };
        tokio::try_join!(send, deliver).map(drop)
    }

    /// When a piece has been sent, and how long it then travels.
    fn admit(&self, bytes: usize) -> io::Result<(Instant, Duration)> {
        let mut state = lock(&self.0);
        state.chunks += 1;
        if state.resets_every.is_some_and(|every| state.chunks.is_multiple_of(every)) {
            state.resets += 1;
            return Err(io::ErrorKind::ConnectionReset.into());
        }
        state.bytes += bytes as u64;
        let mut sent = Instant::now();
        if let Some(rate) = state.bytes_per_second {
            sent = sent.max(state.free_at.unwrap_or(sent)) + Duration::from_secs_f64(bytes as f64 / f64::from(rate));
            state.free_at = Some(sent);
        }
        Ok((sent, state.round_trip / 2))
    }
}

/// A timer rounds up to the next millisecond, which a perfect link must not cost.
async fn pass_until(time: Instant) {
    if time > Instant::now() {
        sleep_until(time).await;
    }
}
