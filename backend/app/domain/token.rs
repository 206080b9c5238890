//! API tokens.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr};
use utoipa::{IntoParams, ToSchema};

use super::{Limit, Limited, Role, Time, TokenId, UserId};

#[derive(Clone, Debug)]
pub struct Token {
    pub id: TokenId,
    pub name: String,
    /// The first characters of the token.
    pub hint: String,
    pub user_id: Option<UserId>,
    /// Who it acts for.
    pub person: String,
    pub role: Role,
    pub limit: Option<Limit>,
    pub state: TokenState,
    pub created_at: Time,
    pub expires_at: Time,
    /// To the hour.
    pub last_used_at: Option<Time>,
    pub revoked_at: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, Display, EnumString, IntoStaticStr)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase", const_into_str)]
pub enum TokenState {
    Active,
    Expired,
    Revoked,
}

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct TokenFilter {
    pub state: Option<TokenState>,
}

/// How the audit log names a token.
pub fn token_label(name: &str) -> String {
    format!("token:{name}")
}

impl Limited for Token {
    fn limit(&self) -> Option<&Limit> {
        self.limit.as_ref()
    }
}

impl Token {
    pub fn actor_name(&self) -> String {
        let label = token_label(&self.name);
        if label == self.person { label } else { format!("{label} ({})", self.person) }
    }
}
