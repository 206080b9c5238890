//! Connections and the write transaction.

use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use sqlx::pool::PoolConnection;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{Sqlite, SqliteConnection, SqlitePool, Transaction};
use tokio::sync::watch;

use super::file::{self, FILE_NAME, MIGRATIONS};
use super::outage::{self, OutageState};
use crate::domain::{Clock, Error, Outage, Result, Time};

/// Enough for the scans of a few clusters, so that a few free blocks do not pass for room.
const TRIAL_BYTES: u32 = 256 << 10;

/// A connection to read by, or the write transaction.
pub struct Db {
    link: Link,
    clock: Clock,
}

enum Link {
    Reader(PoolConnection<Sqlite>),
    Writer(Transaction<'static, Sqlite>),
}

impl Db {
    /// The time by the store's clock, with which rows are stamped.
    pub fn now(&self) -> Time {
        self.clock.now()
    }

    /// For the queries of this folder.
    pub fn connection(&mut self) -> &mut SqliteConnection {
        match &mut self.link {
            Link::Reader(connection) => connection,
            Link::Writer(transaction) => transaction,
        }
    }
}

#[derive(Clone)]
pub struct Store {
    clock: Clock,
    readers: SqlitePool,
    /// One connection: writers queue here instead of failing on SQLite's lock.
    writer: SqlitePool,
    commits: watch::Sender<()>,
    outage: OutageState,
}

impl Store {
    /// Opens or makes the database in `folder`, and brings its format up to date.
    pub async fn open(folder: &Path, clock: Clock) -> anyhow::Result<Self> {
        let path = folder.join(FILE_NAME);
        if path.exists() {
            file::refuse_newer_format(&path).await?;
        }
        let options = SqliteConnectOptions::new().filename(&path).busy_timeout(Duration::from_secs(30));
        // `Full` keeps an acknowledged write through a power cut; `secure_delete` wipes replaced credentials.
        let writing = options.clone().create_if_missing(true).journal_mode(SqliteJournalMode::Wal);
        let writing = writing.synchronous(SqliteSynchronous::Full).pragma("secure_delete", "ON");
        // All are opened now and kept: a connection has a thread, which would inherit a scan's low priority.
        let pool = |size| {
            let options = SqlitePoolOptions::new().min_connections(size).max_connections(size);
            let options = options.idle_timeout(None).max_lifetime(None);
            options.acquire_timeout(Duration::from_secs(60)).test_before_acquire(false)
        };
        let cannot_open = || format!("cannot open the database {}", path.display());
        let writer = pool(1).connect_with(writing).await.with_context(cannot_open)?;
        MIGRATIONS.run(&writer).await.with_context(cannot_open)?;
        let readers = pool(4).connect_with(options.read_only(true)).await.with_context(cannot_open)?;
        Ok(Self { clock, readers, writer, commits: watch::Sender::new(()), outage: OutageState::default() })
    }

    /// Drop it before reading again or waiting on the network: there are few.
    pub async fn read(&self) -> Result<Db> {
        Ok(Db { link: Link::Reader(self.readers.acquire().await?), clock: self.clock.clone() })
    }

    /// The one write transaction. Never hold it across a network call. Dropped without a commit, it changes nothing.
    pub async fn write(&self) -> Result<Write> {
        let link = Link::Writer(self.writer.begin_with("BEGIN IMMEDIATE").await?);
        Ok(Write {
            db: Db { link, clock: self.clock.clone() },
            commits: self.commits.clone(),
            outage: self.outage.clone(),
        })
    }

    /// Set from a commit that the disk refused until [`Self::try_to_end_outage`] succeeds.
    pub fn outage(&self) -> Option<Outage> {
        self.outage.current()
    }

    /// Makes a trial write. No other write can end an outage, since a small one may fit where a scan does not.
    pub async fn try_to_end_outage(&self) -> Result<()> {
        let mut db = self.write().await?;
        // `secure_delete` has the pages written although the row is gone before the commit.
        let fill =
            sqlx::query!("REPLACE INTO settings (key, value) VALUES ('trial', hex(zeroblob(? / 2)))", TRIAL_BYTES);
        fill.execute(db.connection()).await?;
        sqlx::query!("DELETE FROM settings WHERE key = 'trial'").execute(db.connection()).await?;
        db.commit().await?;
        self.outage.end();
        Ok(())
    }

    pub fn clock(&self) -> Clock {
        self.clock.clone()
    }

    /// Changes after each commit, so that workers need not poll.
    pub fn commits(&self) -> watch::Receiver<()> {
        self.commits.subscribe()
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }
}

pub struct Write {
    db: Db,
    commits: watch::Sender<()>,
    outage: OutageState,
}

impl Write {
    pub async fn commit(self) -> Result<()> {
        if let Link::Writer(transaction) = self.db.link {
            transaction.commit().await.inspect_err(|error| self.outage.note_failure(error, self.db.clock.now()))?;
        }
        self.commits.send_replace(());
        Ok(())
    }
}

impl std::ops::Deref for Write {
    type Target = Db;

    fn deref(&self) -> &Db {
        &self.db
    }
}

impl std::ops::DerefMut for Write {
    fn deref_mut(&mut self) -> &mut Db {
        &mut self.db
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        if outage::is_disk_full(&error) { Self::DiskFull } else { Self::Internal(error.into()) }
    }
}
