//! A small HTTPS server on loopback, and the client that trusts it.

use std::sync::{Arc, LazyLock};

use anyhow::Result;
use bytes::Bytes;
use http::{Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{NamedGroup, ServerConfig};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use super::link::Link;
use super::pki::{self, PKI};
use super::ports;
use super::runtime::{self, PATIENCE, Task};

pub type Reply = Response<Bytes>;

/// Serves until it is dropped.
pub struct Listener {
    pub port: u16,
    _task: Task,
}

static ACCEPTOR: LazyLock<TlsAcceptor> = LazyLock::new(|| {
    install_crypto();
    let certificate = CertificateDer::from_pem_slice(PKI.server.certificate.as_bytes()).expect("a certificate");
    let key = PrivateKeyDer::from_pem_slice(PKI.server.key.as_bytes()).expect("a key");
    let mut provider = CryptoProvider::get_default().expect("a provider was just installed").as_ref().clone();
    // An API server takes the client's first choice. rustls would insist on P-384, at the cost of a second round.
    provider.kx_groups.retain(|group| group.name() != NamedGroup::secp384r1);
    let builder = ServerConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
    let config = builder.expect("usable versions").with_no_client_auth().with_single_cert(vec![certificate], key);
    TlsAcceptor::from(Arc::new(config.expect("the key fits the certificate")))
});

static CLIENT: LazyLock<reqwest::Client> = LazyLock::new(|| {
    install_crypto();
    let authority = reqwest::Certificate::from_pem(PKI.authority.as_bytes()).expect("a certificate");
    reqwest::Client::builder().no_proxy().http1_only().tls_certs_only([authority]).build().expect("a client")
});

#[allow(deprecated, reason = "the project uses ring")]
fn install_crypto() {
    // Fails only if one is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// Answers each request with `handler`. An error from it closes the connection with no reply.
pub fn serve<F>(handler: impl Fn(Request<Bytes>) -> F + Send + Sync + 'static) -> Listener
where
    F: Future<Output = Result<Reply>> + Send + 'static,
{
    let handler = Arc::new(handler);
    accept(move |client| {
        let handler = handler.clone();
        async move {
            client.set_nodelay(true)?;
            answer(client, handler).await
        }
    })
}

/// As [`serve`], at the far end of a link.
pub fn serve_over<F>(link: Link, handler: impl Fn(Request<Bytes>) -> F + Send + Sync + 'static) -> Listener
where
    F: Future<Output = Result<Reply>> + Send + 'static,
{
    let handler = Arc::new(handler);
    accept(move |client| {
        let (near, far) = tokio::io::duplex(64 << 10);
        let (carrying, answering) = (link.clone().carry(client, near), answer(far, handler.clone()));
        async move { tokio::join!(carrying, answering).1 }
    })
}

/// Gives each connection to a new port to `handle`.
pub fn accept<F>(handle: impl Fn(TcpStream) -> F + Send + 'static) -> Listener
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let (listener, port) = ports::listen();
    listener.set_nonblocking(true).expect("a non-blocking socket");
    let task = runtime::spawn(async move {
        let listener = TcpListener::from_std(listener).expect("a listener");
        let mut connections = JoinSet::new();
        while let Ok((stream, _)) = listener.accept().await {
            while connections.try_join_next().is_some() {}
            connections.spawn(handle(stream));
        }
    });
    Listener { port, _task: task }
}

async fn answer<F>(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    handler: Arc<impl Fn(Request<Bytes>) -> F>,
) -> Result<()>
where
    F: Future<Output = Result<Reply>>,
{
    let service = service_fn(move |request: Request<Incoming>| {
        let handler = handler.clone();
        async move {
            let (head, body) = request.into_parts();
            let request = Request::from_parts(head, body.collect().await?.to_bytes());
            anyhow::Ok(handler(request).await?.map(Full::new))
        }
    });
    let stream = TokioIo::new(ACCEPTOR.accept(stream).await?);
    Ok(http1::Builder::new().serve_connection(stream, service).await?)
}

pub fn reply(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Reply {
    let mut reply = Response::new(body.into());
    *reply.status_mut() = status;
    reply.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static(content_type));
    reply
}

pub fn json_reply(status: StatusCode, body: &serde_json::Value) -> Reply {
    reply(status, "application/json", body.to_string())
}

/// Use it on the lab's runtime only, or through [`send`].
pub fn client() -> &'static reqwest::Client {
    &CLIENT
}

pub async fn send(request: reqwest::RequestBuilder) -> Result<Reply> {
    runtime::run(async move {
        let response = request.timeout(PATIENCE).send().await?;
        let (status, mut headers) = (response.status(), response.headers().clone());
        headers.remove(header::TRANSFER_ENCODING);
        let mut reply = Response::new(response.bytes().await?);
        (*reply.status_mut(), *reply.headers_mut()) = (status, headers);
        Ok(reply)
    })
    .await
}

/// Passes a request on to the API server at `port`: with its own token if it has one, else as the admin.
pub async fn forward(request: Request<Bytes>, port: u16) -> Result<Reply> {
    let (mut head, body) = request.into_parts();
    head.headers.remove(header::HOST);
    head.headers.remove(header::TRANSFER_ENCODING);
    head.headers.entry(header::AUTHORIZATION).or_insert(format!("Bearer {}", PKI.admin_token).try_into()?);
    send(client().request(head.method, format!("{}{}", pki::url(port), head.uri)).headers(head.headers).body(body))
        .await
}
