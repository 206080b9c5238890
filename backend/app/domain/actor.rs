//! Who is asking, and what they may do.

use std::collections::BTreeSet;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString, IntoStaticStr};
use utoipa::ToSchema;

use super::{ClusterId, Editable, Error, Limit, Result, Revision, SessionId, TokenId, UserId};

/// Each role may do all that the ones before it may.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    ToSchema,
    Display,
    EnumString,
    IntoStaticStr,
    EnumIter,
)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase", const_into_str)]
pub enum Role {
    Viewer,
    Operator,
    Approver,
    Admin,
}

/// How an actor proved who they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Credential {
    /// Not at all: the server itself, a command run on its data folder, or a stranger who is being refused.
    None,
    AdminToken,
    Session {
        id: SessionId,
        user: UserId,
    },
    Token {
        id: TokenId,
        user: Option<UserId>,
    },
}

impl Credential {
    pub fn user(self) -> Option<UserId> {
        match self {
            Self::Session { user, .. } => Some(user),
            Self::Token { user, .. } => user,
            Self::None | Self::AdminToken => None,
        }
    }

    pub fn signed_in_user(self) -> Option<UserId> {
        self.session().and(self.user())
    }

    pub fn token(self) -> Option<TokenId> {
        match self {
            Self::Token { id, .. } => Some(id),
            _ => None,
        }
    }

    pub fn session(self) -> Option<SessionId> {
        match self {
            Self::Session { id, .. } => Some(id),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Actor {
    /// How the history and the audit log name them.
    pub name: String,
    /// The person behind it: the same for a user and for the tokens that they made.
    pub person: String,
    pub role: Role,
    /// The clusters that they are limited to, workload clusters of a named management cluster included.
    pub clusters: Option<BTreeSet<ClusterId>>,
    /// The limit that gives them those clusters. They can hand out no more than this.
    pub limit: Option<Limit>,
    pub credential: Credential,
    /// Where the request came from.
    pub address: Option<IpAddr>,
    /// The revisions that the request may change, from its form or its `If-Match`. None if any will do.
    pub expected_revisions: Option<Vec<Revision>>,
}

impl Actor {
    pub const SYSTEM: &str = "unstick";
    pub const ADMIN_TOKEN: &str = "admin-token";
    pub const ANONYMOUS: &str = "anonymous";

    /// The server itself, or a command run on its data folder.
    pub fn system() -> Self {
        Self { role: Role::Admin, clusters: None, limit: None, ..Self::powerless(Self::SYSTEM, None) }
    }

    /// A name for the audit log, with access to no cluster.
    pub fn powerless(name: &str, address: Option<IpAddr>) -> Self {
        let (name, person) = (name.to_owned(), name.to_owned());
        Self {
            name,
            person,
            role: Role::Viewer,
            clusters: Some(BTreeSet::new()),
            limit: Some(Limit::default()),
            credential: Credential::None,
            address,
            expected_revisions: None,
        }
    }

    pub fn sees(&self, cluster: ClusterId) -> bool {
        self.clusters.as_ref().is_none_or(|clusters| clusters.contains(&cluster))
    }

    /// Demands the role on some cluster. Check it before a look-up, and [`Self::require_on`] after.
    pub fn require(&self, role: Role) -> Result<()> {
        if self.role >= role {
            return Ok(());
        }
        Err(Error::Forbidden(format!("this needs the {role} role, and yours is {}", self.role)))
    }

    pub fn require_on(&self, role: Role, cluster: ClusterId) -> Result<()> {
        self.require(role)?;
        if self.sees(cluster) {
            return Ok(());
        }
        Err(Error::Forbidden("your access is limited to other clusters".to_owned()))
    }

    /// Demands the role with no limit to some clusters.
    pub fn require_fleet_wide(&self, role: Role) -> Result<()> {
        self.require(role)?;
        if self.clusters.is_none() {
            return Ok(());
        }
        Err(Error::Forbidden("this affects the whole fleet, and your access is limited to some clusters".to_owned()))
    }

    /// Demands all that a user or a token with these rights could do, so that nobody hands out more than they have.
    pub fn require_as_much_as(&self, role: Role, limit: Option<&Limit>) -> Result<()> {
        self.require(role)?;
        if self.covers(limit) {
            return Ok(());
        }
        let advice = self.label_selector().map(|own| format!(": it needs a label selector that includes `{own}`"));
        let advice = advice.unwrap_or_default();
        Err(Error::Forbidden(format!("this reaches beyond the clusters that your access is limited to{advice}")))
    }

    /// Whether a limit stays within their own, now and later. So one who is limited by labels cannot hand out a
    /// cluster by name: it would stay handed out when its labels change.
    pub fn covers(&self, limit: Option<&Limit>) -> bool {
        self.limit.as_ref().is_none_or(|own| limit.is_some_and(|limit| limit.is_within(own)))
    }

    fn label_selector(&self) -> Option<String> {
        self.limit.as_ref()?.label_selector()
    }

    /// Demands that they have seen it as it is now. Call it in the transaction that changes or removes it.
    pub fn require_unchanged<T: Editable>(&self, stored: &T) -> Result<()> {
        match &self.expected_revisions {
            Some(expected) if !expected.contains(&stored.revision()) => Err(Error::Outdated(T::NOUN)),
            _ => Ok(()),
        }
    }

    /// Bind it to `(?1 IS NULL OR cluster_id IN (SELECT value FROM json_each(?1)))`.
    pub fn scope(&self) -> Option<String> {
        self.clusters.as_ref().map(|clusters| serde_json::json!(clusters).to_string())
    }
}
