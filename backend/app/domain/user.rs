//! The people who sign in.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use strum::{Display, EnumString, IntoStaticStr};
use utoipa::{IntoParams, ToSchema};

use super::{Editable, Limit, Limited, Role, Time, UserId};

#[derive(Clone, Debug)]
pub struct User {
    pub id: UserId,
    pub name: String,
    pub source: UserSource,
    pub role: Role,
    pub limit: Option<Limit>,
    pub created_at: Time,
    pub last_sign_in_at: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema, Display, EnumString, IntoStaticStr)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase", const_into_str)]
pub enum UserSource {
    Local,
    Oidc,
}

impl User {
    pub fn new(name: String, source: UserSource, role: Role, limit: Option<Limit>, now: Time) -> Self {
        Self { id: UserId::generate(), name, source, role, limit, created_at: now, last_sign_in_at: None }
    }

    pub fn is_fleet_admin(&self) -> bool {
        self.role == Role::Admin && self.limit.is_none()
    }

    /// As the audit log records them.
    pub fn rights(&self) -> Value {
        json!({ "role": self.role, "clusters": self.clusters(), "labelSelector": self.label_selector() })
    }
}

impl Limited for User {
    fn limit(&self) -> Option<&Limit> {
        self.limit.as_ref()
    }
}

impl Editable for User {
    const NOUN: &'static str = "user";

    fn editable(&self) -> Value {
        self.rights()
    }
}

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct UserFilter {
    pub role: Option<Role>,
}
