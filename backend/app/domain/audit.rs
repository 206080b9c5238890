//! Entries of the audit log.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::IntoParams;

use super::{ClusterId, Time};

#[derive(Debug)]
pub struct AuditEntry {
    pub sequence: i64,
    pub at: Time,
    pub actor: String,
    /// The IP address that the request came from.
    pub address: Option<String>,
    /// Such as `cluster.register` or `refusal.sign-in`.
    pub action: String,
    pub cluster_id: Option<ClusterId>,
    pub cluster_name: Option<String>,
    pub target: String,
    /// The target in words.
    pub title: String,
    pub detail: Value,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct AuditFilter {
    /// A name, in any letter case. A user's name also finds what their tokens did.
    pub actor: Option<String>,
    /// An action, or its part before a dot, such as `user`.
    pub action: Option<String>,
    pub cluster_id: Option<ClusterId>,
    /// Text that the target or its title contains, in any letter case.
    pub target: Option<String>,
    /// At or after this time.
    pub since: Option<Time>,
    /// Before this time.
    pub until: Option<Time>,
}
