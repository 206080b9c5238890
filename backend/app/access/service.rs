//! The flags and the state that signing in needs.

use std::path::PathBuf;

use secrecy::SecretString;

use super::refusal_budget::Budget;
use super::unrecorded::UnrecordedSessions;
use super::{attempts, oidc};
use crate::domain::{Clock, Site, secret};
use crate::store::Store;
use crate::store::vault::Vault;

const SOUND_TOKEN_LENGTH: usize = 24;

#[derive(Clone, clap::Args)]
#[group(id = "access")]
pub struct Options {
    /// An admin's bearer token
    #[arg(long, env = "UNSTICK_ADMIN_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    pub admin_token: Option<SecretString>,
    /// How long a sign-in lasts
    #[arg(long, env = "UNSTICK_SESSION_HOURS", default_value_t = 12, value_name = "HOURS")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    pub session_hours: u16,
    /// Take a client's address from the last entry of X-Forwarded-For
    #[arg(long, env = "UNSTICK_BEHIND_PROXY")]
    pub behind_proxy: bool,
    #[command(flatten)]
    pub oidc: oidc::Options,
}

pub struct Access {
    pub options: Options,
    pub(super) store: Store,
    pub(super) vault: Vault,
    pub(super) clock: Clock,
    pub(super) site: Site,
    pub(super) data_dir: PathBuf,
    pub(super) admin_token_digest: Option<String>,
    pub(super) attempts: attempts::Attempts,
    pub(super) unrecorded_sessions: UnrecordedSessions,
    pub(super) refusals: Budget,
    pub(super) oidc: Option<oidc::Provider>,
}

impl Access {
    pub fn new(options: Options, store: Store, vault: Vault, site: Site, data_dir: PathBuf) -> anyhow::Result<Self> {
        let admin_token = secret::configured(options.admin_token.as_ref());
        if admin_token.is_some_and(|token| token.len() < SOUND_TOKEN_LENGTH) {
            tracing::warn!("UNSTICK_ADMIN_TOKEN is short enough to guess: use {SOUND_TOKEN_LENGTH} random characters");
        }
        Ok(Self {
            admin_token_digest: admin_token.map(secret::digest),
            attempts: attempts::Attempts::default(),
            unrecorded_sessions: UnrecordedSessions::default(),
            refusals: Budget::default(),
            oidc: oidc::Provider::new(&options.oidc)?,
            clock: store.clock(),
            options,
            store,
            vault,
            site,
            data_dir,
        })
    }
}
