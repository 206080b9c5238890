//! Kubeconfigs, rebuilt from an allow-list of inline fields: as given, one can run programs and read files.

mod file;
mod local;
mod no_proxy;
mod rebuild;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use secrecy::SecretString;
use serde_json::{Value, json};

use self::file::Files;
pub(crate) use self::local::own_context;
use self::rebuild::Fields;
use crate::decode::DecodeError;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum KubeconfigError {
    #[error("the kubeconfig is larger than 1 MiB")]
    TooLarge,
    #[error("the kubeconfig cannot be read: {0}")]
    Decode(#[from] DecodeError),
    #[error("this is not a kubeconfig: it has no contexts")]
    NoContexts,
    #[error("the kubeconfig has no current-context: choose one of {}", .0.join(", "))]
    ChooseContext(Vec<String>),
    #[error("the kubeconfig has no context \"{name}\": choose one of {}", .contexts.join(", "))]
    UnknownContext { name: String, contexts: Vec<String> },
    #[error("context \"{context}\" names the {what} \"{name}\", which the kubeconfig does not define")]
    Missing { context: String, what: &'static str, name: String },
    #[error("the kubeconfig defines the {what} \"{name}\" twice, in different ways")]
    Ambiguous { what: &'static str, name: String },
    #[error("context \"{0}\" has no token, client certificate or password, and Unstick never connects anonymously")]
    NoCredentials(String),
    #[error(
        "context \"{context}\" signs in by running a program ({field}), which the server never does. \
         Make a kubeconfig for a ServiceAccount instead:\n{}",
        service_account_commands(.context)
    )]
    RunsProgram { context: String, field: &'static str },
    #[error(
        "context \"{context}\" refers to a file ({field}), which the server never reads. Put its content inline:\n{}",
        inline_command(.context, .field)
    )]
    ReadsFile { context: String, field: &'static str },
    #[error("the kubeconfig's {field} {problem}")]
    Invalid { field: &'static str, problem: &'static str },
    #[error("cannot read {}: {reason}", .path.display())]
    Unreadable { path: PathBuf, reason: String },
    #[error("found no kubeconfig: pass --kubeconfig, set KUBECONFIG, or create ~/.kube/config")]
    NotFound,
    #[error("this is not a Kubernetes pod: KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not set")]
    NotInPod,
}

fn kubectl(context: &str) -> String {
    format!("kubectl --context {}", shlex::try_quote(context).unwrap_or("CONTEXT".into()))
}

fn inline_command(context: &str, field: &str) -> String {
    let flatten = format!("  {} config view --minify --flatten > unstick.kubeconfig", kubectl(context));
    match field {
        "tokenFile" => format!("{flatten}\nThen replace tokenFile in it with token, and the path with the token."),
        _ => flatten,
    }
}

fn service_account_commands(context: &str) -> String {
    let (own, new) = (kubectl(context), "kubectl --kubeconfig unstick.kubeconfig config");
    format!(
        "  unstick rbac | {own} apply -f -\n  \
         {own} config view --minify --flatten > unstick.kubeconfig\n  \
         {new} unset users\n  \
         {new} set-credentials unstick --token \"$({own} -n unstick create token unstick --duration 8760h)\"\n  \
         {new} set-context --current --user unstick"
    )
}

/// One context's server and credentials, with nothing that runs a program or reads a file.
#[derive(Clone)]
pub struct Kubeconfig(Arc<Context>);

struct Context {
    name: String,
    cluster: Fields,
    user: Fields,
}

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
