//! SQLite. All SQL lives in this folder, as functions of a connection, so that callers choose the transaction.

pub mod access;
pub mod events;
pub mod file;
pub mod fleet;
pub mod notify;
pub mod remediations;
pub mod settings;
mod types;

use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use sqlx::migrate::Migrator;
use sqlx::pool::PoolConnection;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{Sqlite, SqliteConnection, SqlitePool, Transaction};
use tokio::sync::watch;
pub use types::{Id, Time};

use crate::Result;

pub const FILE_NAME: &str = "unstick.db";
static MIGRATIONS: Migrator = sqlx::migrate!();

pub type Db = SqliteConnection;

pub struct Store {
    readers: SqlitePool,
    /// One connection: writers queue here instead of failing on SQLite's lock.
    writer: SqlitePool,
    commits: watch::Sender<()>,
}

impl Store {
    /// Opens or makes the database in `folder`, and brings its format up to date.
    pub async fn open(folder: &Path) -> anyhow::Result<Self> {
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
        Ok(Self { readers, writer, commits: watch::Sender::new(()) })
    }

    /// Drop it before reading again or waiting on the network: there are few.
    pub async fn read(&self) -> Result<PoolConnection<Sqlite>> {
        Ok(self.readers.acquire().await?)
    }

    /// The one write transaction. Never hold it across a network call. Dropped without a commit, it changes nothing.
    pub async fn write(&self) -> Result<Write> {
        Ok(Write { transaction: self.writer.begin_with("BEGIN IMMEDIATE").await?, commits: self.commits.clone() })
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
    transaction: Transaction<'static, Sqlite>,
    commits: watch::Sender<()>,
}

impl Write {
    pub async fn commit(self) -> Result<()> {
        self.transaction.commit().await?;
        self.commits.send_replace(());
        Ok(())
    }
}

impl std::ops::Deref for Write {
    type Target = Db;

    fn deref(&self) -> &Db {
        &self.transaction
    }
}

impl std::ops::DerefMut for Write {
    fn deref_mut(&mut self) -> &mut Db {
        &mut self.transaction
    }
}
