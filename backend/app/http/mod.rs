//! The JSON API, the dashboard and their middleware. Handlers only translate: the layers above do the work.

mod api;
mod app;

mod auth;
mod csv;
mod edge;
mod idempotency;
mod limits;
mod openapi;
pub mod pages;
mod problem;
mod request_log;
mod routes;
mod server;
pub mod tls;
mod warnings;

pub use app::{App, Services};
pub use server::start;
