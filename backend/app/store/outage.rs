//! Knowing that the disk takes no writes. That is kept in memory, since it cannot be stored.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::domain::{Outage, Time};

const SQLITE_READONLY: u32 = 8;
const SQLITE_IOERR: u32 = 10;
const SQLITE_FULL: u32 = 13;

/// Clones share everything.
#[derive(Clone, Default)]
pub(super) struct OutageState(Arc<Mutex<Option<Outage>>>);

impl OutageState {
    pub fn current(&self) -> Option<Outage> {
        *self.lock()
    }

    /// Begins an outage if a commit failed because of the disk.
    pub fn note_failure(&self, error: &sqlx::Error, now: Time) {
        let cause = match primary_code(error) {
            Some(SQLITE_FULL) => "the server's disk is full",
            Some(SQLITE_IOERR | SQLITE_READONLY) => "the server cannot write to its disk",
            _ => return,
        };
        self.lock().get_or_insert_with(|| {
            tracing::error!(%error, "nothing is being recorded: {cause}");
            Outage { since: now, cause }
        });
    }

    pub fn end(&self) {
        if let Some(outage) = self.lock().take() {
            tracing::info!(since = %outage.since, "the disk takes writes again");
        }
    }

    fn lock(&self) -> MutexGuard<'_, Option<Outage>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) fn is_disk_full(error: &sqlx::Error) -> bool {
    primary_code(error) == Some(SQLITE_FULL)
}

/// The low byte of SQLite's extended result code.
fn primary_code(error: &sqlx::Error) -> Option<u32> {
    Some(error.as_database_error()?.code()?.parse::<u32>().ok()? & 0xff)
}
