//! Uploads wait on disk and are read one at a time, so that any number of them takes the memory of one.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Seek};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use futures::{Stream, StreamExt};
use tokio::io::AsyncWriteExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use unstick_cluster::Dump;
use unstick_rules::Registry;

use crate::domain::{Error, Result};
use crate::fleet::background::Background;

/// Also for each file that is unpacked from it.
const LARGEST_UPLOAD: u64 = 256 << 20;
/// Further senders wait, so that uploads cannot fill the disk.
const MOST_ON_DISK: usize = 4;
/// After this long without a byte, a sender loses its place.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

/// Clones are the same queue.
#[derive(Clone)]
pub struct UploadQueue {
    disk: Arc<Semaphore>,
    memory: Arc<Semaphore>,
    /// For the objects of one upload.
    most_bytes: u64,
    /// The allocator keeps freed memory for the thread that took it, so one thread reads all uploads.
    reader: Arc<Background>,
}

/// An upload that has arrived whole. Its file has no name, and is gone with the last clone or with the process.
#[derive(Clone)]
pub struct UploadedFile(Arc<Stored>);

struct Stored {
    file: File,
    length: u64,
    _place: OwnedSemaphorePermit,
}

/// An upload in memory. The next one is read when this is dropped.
pub(super) struct Turn {
    pub dump: Dump,
    _place: OwnedSemaphorePermit,
}

impl UploadedFile {
    pub fn is_empty(&self) -> bool {
        self.0.length == 0
    }
}

impl UploadQueue {
    /// The rest of the chart's 256 MiB is for the server, and for the object that is being parsed.
    pub const DEFAULT_MEMORY_MIB: u32 = 168;

    pub fn new(memory_mib: u32) -> Self {
        Self {
            disk: Arc::new(Semaphore::new(MOST_ON_DISK)),
            memory: Arc::new(Semaphore::new(1)),
            most_bytes: u64::from(memory_mib) << 20,
            reader: Arc::new(Background::for_blocking("uploads", 1)),
        }
    }

    /// Writes a request's body to a temporary file. Check the sender's permission first.
    pub async fn receive(&self, body: impl Stream<Item = Result<Bytes, impl Display>>) -> Result<UploadedFile> {
        let place = self.disk.clone().acquire_owned().await.context("the queue of uploads is closed")?;
        let mut file = tokio::fs::File::from_std(tempfile::tempfile().map_err(cannot_store)?);
        let (mut body, mut length) = (pin!(body), 0);
        let broke_off = |why: &dyn Display| Error::invalid("file", format!("the upload broke off: {why}"));
        let silent = |_| broke_off(&format_args!("nothing arrived for {LONGEST_SILENCE:?}"));
        while let Some(chunk) = tokio::time::timeout(LONGEST_SILENCE, body.next()).await.map_err(silent)? {
            let chunk = chunk.map_err(|error| broke_off(&error))?;
            length += chunk.len() as u64;
            if length > LARGEST_UPLOAD {
                return Err(Error::TooLarge(format!("an upload may have at most {} MiB", LARGEST_UPLOAD >> 20)));
            }
            file.write_all(&chunk).await.map_err(cannot_store)?;
        }
        file.flush().await.map_err(cannot_store)?;
        Ok(UploadedFile(Arc::new(Stored { file: file.into_std().await, length, _place: place })))
    }

    pub(super) async fn read(&self, upload: UploadedFile, rules: Registry) -> Result<Turn> {
        let place = self.memory.clone().acquire_owned().await.context("the queue of uploads is closed")?;
        (&upload.0.file).rewind().map_err(cannot_store)?;
        let most_bytes = self.most_bytes;
        // The task holds the place, since it goes on if the sender leaves.
        let read = self.reader.handle().spawn_blocking(move || {
            let dump = Dump::from_stored_for("the upload", &upload.0.file, LARGEST_UPLOAD, most_bytes, &rules);
            dump.map(|dump| Turn { dump, _place: place })
        });
        read.await.context("the reader of uploads failed")?.map_err(|error| Error::invalid("file", error))
    }
}

fn cannot_store(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Error::DiskFull,
        _ => anyhow::Error::from(error).context("cannot write an upload to the temporary folder").into(),
    }
}
