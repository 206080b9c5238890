//! Kubeconfigs, rebuilt from an allow-list of inline fields: as given, one can run programs and read files.

mod error;
mod file;
mod local;
mod no_proxy;
mod rebuild;

use std::fmt;
use std::sync::Arc;

use secrecy::SecretString;
use serde_json::{Value, json};

use self::file::Files;
use self::rebuild::Context;

pub use self::error::KubeconfigError;
pub(crate) use self::local::own_context;

/// One context's server and credentials, with nothing that runs a program or reads a file.
#[derive(Clone)]
pub struct Kubeconfig(Arc<Context>);

impl Kubeconfig {
    /// Takes `context`, or else the current one, or else the only one.
    pub fn parse(bytes: &[u8], context: Option<&str>) -> Result<Self, KubeconfigError> {
        let chosen = Files::parse(bytes)?.choose(context)?;
        rebuild::refuse_outside_sources(&chosen)?;
        let context = rebuild::allowed_fields(&chosen)?;
        if !context.has_credentials() {
            return Err(KubeconfigError::NoCredentials(context.name));
        }
        Ok(Self(Arc::new(context)))
    }

    /// For the cluster that this pod runs in. The ServiceAccount's token rotates: call this anew for each scan.
    pub fn in_cluster() -> Result<Self, KubeconfigError> {
        local::service_account().map(|context| Self(Arc::new(context)))
    }

    pub fn contexts(bytes: &[u8]) -> Result<Vec<String>, KubeconfigError> {
        Files::parse(bytes)?.contexts()
    }

    /// The contexts of `path`, or else of the files that kubectl would read.
    pub fn local_contexts(path: Option<&std::path::Path>) -> Result<Vec<String>, KubeconfigError> {
        local::own_files(path)?.contexts()
    }

    /// Text that `parse` reads back.
    pub fn expose(&self) -> SecretString {
        self.0.document().to_string().into()
    }

    pub fn server(&self) -> &str {
        self.0.cluster.get("server").and_then(Value::as_str).unwrap_or_default()
    }

    pub fn context(&self) -> &str {
        &self.0.name
    }

    pub fn skips_tls_verification(&self) -> bool {
        self.0.cluster.contains_key("insecure-skip-tls-verify")
    }

    pub(crate) fn client_config(&self) -> Result<kube::Config, KubeconfigError> {
        self.0.client_config()
    }
}

impl fmt::Debug for Kubeconfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("Kubeconfig");
        shown.field("context", &self.context()).field("server", &self.server()).finish_non_exhaustive()
    }
}

impl Context {
    fn has_credentials(&self) -> bool {
        let credentials = ["token", "client-key-data", "password", "exec", "auth-provider"];
        credentials.iter().any(|field| self.user.contains_key(*field))
    }

    fn document(&self) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": self.name,
            "contexts": [{ "name": self.name, "context": { "cluster": "cluster", "user": "user" } }],
            "clusters": [{ "name": "cluster", "cluster": self.cluster }],
            "users": [{ "name": "user", "user": self.user }],
        })
    }

    fn client_config(&self) -> Result<kube::Config, KubeconfigError> {
        use kube::config::KubeconfigError as Kube;

        let invalid = |field, problem| KubeconfigError::Invalid { field, problem };
        let file: kube::config::Kubeconfig =
            serde_json::from_value(self.document()).map_err(|_| invalid("user", "has a field of the wrong type"))?;
        let mut config = kube::Config::try_from(file).map_err(|error| match error {
            Kube::ParseProxyUrl(_) => invalid("proxy", "is not valid: see proxy-url and HTTPS_PROXY"),
            Kube::ParseClusterUrl(_) => invalid("server", "is not a URL"),
            _ => invalid("certificate-authority-data", "is not PEM"),
        })?;
        // As in kubectl, NO_PROXY does not cancel a proxy-url.
        if !self.cluster.contains_key("proxy-url") && no_proxy::exempts(&config.cluster_url) {
            config.proxy_url = None;
        }
        Ok(config)
    }
}
