//! The dashboard. A page calls the same functions as the API, and only translates.

mod audit;
mod campaigns;
mod clusters;
mod findings;
mod fixes;
mod fleet;
mod keys;
mod router;
mod routes;
mod rules;
mod settings;
mod sign_in;
mod static_files;
mod ui;
mod web;
mod windows;

pub use routes::{route_list, routes};

/// What nearly every page and its template use.
mod prelude {
    pub(super) use askama::Template;

    pub(super) use super::ui::{self, Badge, Badged, Instructions, Shown, Tone, Words};
    pub(super) use super::web::{Notice, Reply, Visit};
    pub(super) use crate::domain::{Error, Page, Paging, Result, Role, Time};
}
