//! Requests to one API server, each with a deadline.

mod certificates;
mod discovery;
mod exchange;
mod failure;
pub(crate) mod lines;
mod network;
mod paths;
mod tls;
mod transport;

use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_TYPE, USER_AGENT};
use http::{Method, Response};
use http_body_util::{BodyExt, Limited};
use kube::client::Body;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::Instant;
use unstick_rules::ObjectRef;

use self::certificates::Facts;
use crate::error::{Cause, ClusterError};
use crate::{Kubeconfig, KubeconfigError, Limits, kubeconfig};

pub(crate) use self::discovery::Discovery;
pub(crate) use self::paths::{Target, describe};

const MAX_ERROR_BYTES: usize = 4 << 20;

pub(crate) const JSON: &str = "application/json";

/// Clones share their sockets.
#[derive(Clone)]
pub struct Connection(Arc<Link>);

struct Link {
    client: kube::Client,
    context: String,
    server: String,
    skips_tls_verification: bool,
    certificates: Facts,
    deadline: Duration,
    /// When the server last sent anything.
    heard: Mutex<Instant>,
}

/// One HTTP request.
pub(crate) struct Call {
    pub method: Method,
    pub target: Target,
    pub accept: &'static str,
    pub body: Option<(&'static str, Value)>,
}

impl Call {
    pub fn get(target: Target) -> Self {
        Self { method: Method::GET, target, accept: JSON, body: None }
    }

    pub fn write(method: Method, target: Target, content_type: &'static str, body: Value) -> Self {
        Self { method, target, accept: JSON, body: Some((content_type, body)) }
    }

    /// Whether it changes nothing. Only the executor may repeat a write, since its journal must know of each.
    fn is_repeatable(&self) -> bool {
        self.method == Method::GET || self.target.is_dry_run()
    }
}

impl Connection {
    /// Does no I/O, but needs a Tokio runtime.
    pub fn open(kubeconfig: &Kubeconfig, limits: &Limits) -> Result<Self, ClusterError> {
        let config = kubeconfig.client_config().map_err(unusable_kubeconfig)?;
        Self::new(kubeconfig.context().to_owned(), config, limits)
    }

    /// With the user's own kubeconfig, found as kubectl finds it. It may run an exec credential plugin: never use it for uploads.
    pub fn local(path: Option<&Path>, context: Option<&str>, limits: &Limits) -> Result<Self, ClusterError> {
        match kubeconfig::own_context(path, context) {
            Ok((context, config)) => Self::new(context, config, limits),
            Err(KubeconfigError::NotFound)
                if context.is_none() && std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() =>
            {
                Self::open(&Kubeconfig::in_cluster().map_err(unusable_kubeconfig)?, limits)
            }
            Err(error) => Err(unusable_kubeconfig(error)),
        }
    }

    fn new(context: String, config: kube::Config, limits: &Limits) -> Result<Self, ClusterError> {
        crate::install_crypto();
        let server = config.cluster_url.to_string().trim_end_matches('/').to_owned();
        let (client, certificates) =
            transport::client(&config).map_err(|cause| cause.during(format!("connect to {server}")))?;
        let (skips_tls_verification, deadline) = (config.accept_invalid_certs, limits.deadline);
        let heard = Mutex::new(Instant::now());
        Ok(Self(Arc::new(Link { client, context, server, skips_tls_verification, certificates, deadline, heard })))
    }

    pub fn context(&self) -> &str {
        &self.0.context
    }

    pub fn server(&self) -> &str {
        &self.0.server
    }

    pub fn skips_tls_verification(&self) -> bool {
        self.0.skips_tls_verification
    }

    /// The UID of the `kube-system` namespace.
    pub async fn identity(&self) -> Result<String, ClusterError> {
        let uid = async {
            let namespace: Value =
                self.json(&Call::get(Target::at(&["api", "v1", "namespaces", "kube-system"]))).await?;
            namespace["metadata"]["uid"].as_str().map(str::to_owned).ok_or(Cause::Garbled("kube-system has no UID"))
        };
        uid.await.map_err(|cause| match cause.code() {
            Some(403 | 404) => cause.during(format!("read the namespace kube-system at {}", self.server())),
            _ => cause.during(format!("connect to {}", self.server())),
        })
    }

    pub async fn get(&self, object: &ObjectRef) -> Result<Option<Value>, ClusterError> {
        self.read(object).await.map_err(|cause| cause.during(format!("read {}", describe(object))))
    }

    pub(crate) async fn read(&self, object: &ObjectRef) -> Result<Option<Value>, Cause> {
        match self.json(&Call::get(self.collection_of(object).await?.join(&object.name))).await {
            Ok(live) => Ok(Some(live)),
            Err(cause) if cause.object_is_absent() => Ok(None),
            Err(cause) => Err(cause),
        }
    }

    pub(crate) async fn json<T: DeserializeOwned>(&self, call: &Call) -> Result<T, Cause> {
        serde_json::from_slice(&self.bytes(call).await?).map_err(|_| Cause::Garbled("it is not the JSON asked for"))
    }

    async fn send(&self, call: &Call) -> Result<Response<Body>, Cause> {
        let request = http::Request::builder()
            .method(&call.method)
            .uri(call.target.uri()?)
            .header(ACCEPT, call.accept)
            .header(USER_AGENT, concat!("unstick/", env!("CARGO_PKG_VERSION")));
        // Newer API servers gzip each event of a watch by itself, and the decoder would stop after the first.
        let request = if call.target.is_watch() { request.header(ACCEPT_ENCODING, "identity") } else { request };
        let request = match &call.body {
            Some((content_type, body)) => {
                request.header(CONTENT_TYPE, *content_type).body(body.to_string().into_bytes())
            }
            None => request.body(Vec::new()),
        };
        let request = request.map_err(|error| Cause::Unusable(error.to_string()))?.map(Body::from);
        let certificates = &self.0.certificates;
        let response =
            self.0.client.send(request).await.map_err(|error| failure::of_transport(&error, certificates))?;
        if response.status().is_success() {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        let body = Limited::new(body, MAX_ERROR_BYTES).collect().await.map(|body| body.to_bytes());
        Err(failure::of_reply(&head, &body.unwrap_or_default(), certificates))
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").field("server", &self.server()).finish_non_exhaustive()
    }
}

fn unusable_kubeconfig(error: KubeconfigError) -> ClusterError {
    Cause::Unusable(error.to_string()).during("connect")
}

async fn next_chunk(body: &mut Body) -> Result<Option<Bytes>, Cause> {
    let frame = body.frame().await.transpose().map_err(|error| network::cause(&error))?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}
