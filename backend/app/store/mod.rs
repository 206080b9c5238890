//! SQLite. All SQL lives in this folder, as functions of a connection, so that callers choose the transaction.

pub mod access;
mod db;
pub mod events;
pub mod file;
pub mod fleet;
pub mod folder;
pub mod notify;
mod outage;
pub mod remediations;

pub mod settings;
mod types;
pub mod vault;

pub use db::{Db, Store, Write};
pub use file::FILE_NAME;
