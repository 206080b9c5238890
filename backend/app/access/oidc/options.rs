//! The flags that name the provider.

use std::path::PathBuf;

use secrecy::SecretString;

use super::groups;

#[derive(Clone, clap::Args)]
#[group(id = "oidc")]
pub struct Options {
    /// The issuer URL of an OpenID Connect provider to sign in through
    #[arg(long, env = "UNSTICK_OIDC_ISSUER", value_name = "URL")]
    #[arg(requires_all = ["oidc_client_id", "oidc_roles", "public_url"])]
    pub oidc_issuer: Option<String>,
    /// Unstick's client id at the provider
    #[arg(long, env = "UNSTICK_OIDC_CLIENT_ID", value_name = "ID", requires = "oidc_issuer")]
    pub oidc_client_id: Option<String>,
    /// Unstick's client secret at the provider
    #[arg(long, env = "UNSTICK_OIDC_CLIENT_SECRET", hide_env_values = true, value_name = "SECRET")]
    pub oidc_client_secret: Option<SecretString>,
    /// The role of a group, on all clusters, on those with these ids, or on those that a label selector matches. Repeat it, or part entries with `;`
    #[arg(
        long,
        env = "UNSTICK_OIDC_ROLES",
        value_delimiter = ';',
        value_name = "GROUP=ROLE[:CLUSTER_ID,…|:{SELECTOR}]"
    )]
    pub oidc_roles: Vec<groups::GroupRole>,
    /// The claim that lists a user's groups. Dots lead into a nested one
    #[arg(long, env = "UNSTICK_OIDC_GROUPS_CLAIM", default_value = "groups", value_name = "CLAIM")]
    pub oidc_groups_claim: String,
    /// The scopes to ask for, besides openid [default: profile, email, and groups if the provider offers it]
    #[arg(long, env = "UNSTICK_OIDC_SCOPES", value_delimiter = ',')]
    #[arg(value_name = "SCOPE,…")]
    pub oidc_scopes: Vec<String>,
    /// The CA certificates of the provider, in place of the system's
    #[arg(long, env = "UNSTICK_OIDC_CA_FILE", value_name = "FILE")]
    pub oidc_ca_file: Option<PathBuf>,
}
