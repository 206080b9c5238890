//! Users, tokens and entries of the audit log.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::access::tokens::IssuedToken;
use crate::access::users::Me;
use crate::domain::{AuditEntry, ClusterId, Limited, Role, Time, Token, TokenId, TokenState, User, UserId, UserSource};

reply! {
    UserReply from User {
        id: UserId,
        name: String,
        source: UserSource,
        role: Role,
        created_at: Time,
        last_sign_in_at: Option<Time>,
    } and methods {
        /// The clusters that its limit names. It is null only for the whole fleet, and empty with a label selector alone.
        clusters: Option<BTreeSet<ClusterId>>,
        /// The label selector of its limit.
        label_selector: Option<String>,
    }
}

reply! {
    TokenReply from Token {
        id: TokenId,
        name: String,
        /// The first characters of the token.
        hint: String,
        /// Who it acts for.
        person: String,
        /// The role that it has now, which is never above its user's.
        role: Role,
        state: TokenState,
        created_at: Time,
        expires_at: Time,
        /// To the hour.
        last_used_at: Option<Time>,
        revoked_at: Option<Time>,
    } and methods {
        /// The clusters that its limit names. It is null only for the whole fleet, and empty with a label selector alone.
        clusters: Option<BTreeSet<ClusterId>>,
        /// The label selector of its limit.
        label_selector: Option<String>,
    }
}

reply! {
    AuditEntryReply from AuditEntry {
        sequence: i64,
        at: Time,
        actor: String,
        /// The IP address that the request came from.
        address: Option<String>,
        /// Such as `cluster.register` or `refusal.sign-in`.
        action: String,
        cluster_id: Option<ClusterId>,
        /// Also of a cluster that was removed.
        cluster_name: Option<String>,
        target: String,
        /// The target in words, where `target` is an id. Otherwise the same.
        title: String,
        detail: Value,
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = Me)]
pub struct MeReply {
    /// How the history and the audit log name the caller.
    name: String,
    /// The same for a user and for the tokens that they made.
    person: String,
    role: Role,
    /// Every cluster within reach, or null for the whole fleet.
    clusters: Option<BTreeSet<ClusterId>>,
    user: Option<UserReply>,
}

impl From<Me> for MeReply {
    fn from(Me { name, person, role, clusters, user }: Me) -> Self {
        Self { name, person, role, clusters, user: user.map(UserReply::from) }
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = IssuedToken)]
pub struct IssuedTokenReply {
    /// Shown only this once.
    token: String,
    #[serde(flatten)]
    details: TokenReply,
}

impl From<IssuedToken> for IssuedTokenReply {
    fn from(IssuedToken { token, details }: IssuedToken) -> Self {
        Self { token, details: details.into() }
    }
}
