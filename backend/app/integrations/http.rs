//! Requests to a destination, and what their replies mean for a delivery.

use std::io::{self, ErrorKind};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::SignedDuration;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, Client, Method, RequestBuilder, Response, redirect};
use serde_json::Value;
use url::{Host, Url};

use super::config::{Config, invalid};
use super::failure::{Effect, Failure, FailureKind, Sent};
use crate::domain::{DestinationKind, Result, Time};

const LARGEST_REPLY: usize = 4 << 20;

pub struct Http {
    client: Client,
    url: Url,
    pub has_credentials: bool,
}

impl Http {
    /// For the destination's URL, with its credentials.
    pub fn new(config: &Config, timeout: Duration) -> Result<Self> {
        Self::to(config.url()?, credentials(config)?, config, timeout)
    }

    /// For any URL, trusting the destination's CA certificates.
    pub fn to(
        url: Url,
        credentials: Option<(HeaderName, HeaderValue)>,
        config: &Config,
        timeout: Duration,
    ) -> Result<Self> {
        let mut headers = HeaderMap::from_iter(credentials);
        let has_credentials = !headers.is_empty();
        headers.insert(header::ACCEPT, HeaderValue::from_static("application/json"));
        let mut builder = Client::builder().default_headers(headers).redirect(redirect::Policy::none());
        builder = builder.timeout(timeout).connect_timeout(timeout / 2);
        builder = builder.user_agent(concat!("Unstick/", env!("CARGO_PKG_VERSION")));
        if is_loopback(&url) {
            builder = builder.no_proxy();
        }
        let unreadable = |_| invalid("caBundle", "holds a certificate that cannot be read");
        let client = match config.get("caBundle") {
            Some(pem) => {
                let authorities = Certificate::from_pem_bundle(pem.as_bytes()).map_err(unreadable)?;
                builder.tls_certs_only(authorities).build().map_err(unreadable)?
            }
            None if url.scheme() == "http" => builder.tls_certs_only([]).build().map_err(anyhow::Error::from)?,
            None => builder
                .build()
                .map_err(|error| invalid("caBundle", format!("is required here: {:#}", anyhow::Error::from(error))))?,
        };
        Ok(Self { client, url, has_credentials })
    }

    /// `path` under the destination's URL.
    pub fn url(&self, path: &[&str]) -> Url {
        under(&self.url, path)
    }

    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.client.request(method, self.url(path))
    }
}

/// Each segment of `path` stays one, whatever it holds.
pub fn under(base: &Url, path: &[&str]) -> Url {
    let mut url = base.clone();
    if !path.is_empty()
        && let Ok(mut segments) = url.path_segments_mut()
    {
        segments.pop_if_empty().extend(path);
    }
    url
}

fn credentials(config: &Config) -> Result<Option<(HeaderName, HeaderValue)>> {
    let (name, value) = match (config.get("token"), config.login()?) {
        (None, None) => return own_header(config),
        (Some(_), Some(_)) => return Err(invalid("token", "does not go together with a user name and password")),
        (Some(key), None) if config.kind == DestinationKind::ServiceNow => {
            (HeaderName::from_static("x-sn-apikey"), key.to_owned())
        }
        (Some(token), None) => (header::AUTHORIZATION, format!("Bearer {token}")),
        (None, Some((username, password))) => {
            (header::AUTHORIZATION, format!("Basic {}", STANDARD.encode(format!("{username}:{password}"))))
        }
    };
    let mut value = HeaderValue::try_from(value).map_err(|_| invalid("token", "cannot be sent in a header"))?;
    value.set_sensitive(true);
    Ok(Some((name, value)))
}

/// The header that a webhook's receiver, or a gateway before it, asks for.
fn own_header(config: &Config) -> Result<Option<(HeaderName, HeaderValue)>> {
    let (name, value) = match (config.get("authHeader"), config.get("authValue")) {
        (None, None) => return Ok(None),
        (Some(_), None) => return Err(invalid("authValue", "is required with a header's name")),
        (name, Some(value)) => (name.unwrap_or("authorization"), value),
    };
    let is_free = |name: &HeaderName| {
        !["webhook-", "content-", "transfer-", "host"].iter().any(|ours| name.as_str().starts_with(ours))
    };
    let name = name
        .parse()
        .ok()
        .filter(is_free)
        .ok_or_else(|| invalid("authHeader", "must name a header that Unstick does not set itself"))?;
    let mut value = HeaderValue::try_from(value).map_err(|_| invalid("authValue", "cannot be sent in a header"))?;
    value.set_sensitive(true);
    Ok(Some((name, value)))
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

/// Sends a request whose reply matters only by its status.
pub async fn send(request: RequestBuilder) -> Sent {
    accepted(request).await.map(drop)
}

pub async fn json(request: RequestBuilder) -> Sent<Value> {
    let body = read(accepted(request).await?).await.map_err(|error| Failure::garbled(cause(error)))?;
    let problem = "the reply is not JSON: check the URL, and that no sign-in page stands before it";
    serde_json::from_slice(&body).map_err(|_| Failure::garbled(problem))
}

async fn accepted(request: RequestBuilder) -> Sent<Response> {
    let response = request.send().await.map_err(|error| {
        let effect = if error.is_connect() { Effect::None } else { Effect::Unknown };
        Failure { effect, ..Failure::new(FailureKind::Retry, cause(error)) }
    })?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let kind = match (retry_after(response.headers()), status.as_u16()) {
        (Some(pause), _) => pause,
        (None, 400 | 413 | 422) => FailureKind::Refused,
        (None, _) => FailureKind::Retry,
    };
    let detail = if status.is_redirection() {
        "redirects are not followed, so set the URL that it leads to".to_owned()
    } else {
        String::from_utf8_lossy(&read(response).await.unwrap_or_default()).into_owned()
    };
    let reason = if detail.trim().is_empty() { format!("HTTP {status}") } else { format!("HTTP {status}: {detail}") };
    let effect = if status.is_server_error() { Effect::Unknown } else { Effect::None };
    Err(Failure { reason, kind, status: Some(status.as_u16()), effect })
}

async fn read(mut response: Response) -> reqwest::Result<Vec<u8>> {
    let mut body = Vec::new();
    while body.len() < LARGEST_REPLY
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// Seconds, or a date.
fn retry_after(headers: &HeaderMap) -> Option<FailureKind> {
    let text = headers.get(header::RETRY_AFTER)?.to_str().ok()?.trim();
    let date = || DateTimeParser::new().parse_timestamp(text).ok().map(Time).map(FailureKind::RetryAt);
    text.parse().ok().map(SignedDuration::from_secs).map(FailureKind::RetryAfter).or_else(date)
}

/// What went wrong, in an admin's words. Never with the URL, which can be a secret.
fn cause(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return "the server did not answer in time: it is down or slow, or a firewall drops the traffic".to_owned();
    }
    if error.is_dns() {
        return "the server's name is not found in DNS".to_owned();
    }
    let error = anyhow::Error::from(error.without_url());
    let innermost = error.root_cause();
    match innermost.downcast_ref::<io::Error>().map(io::Error::kind) {
        Some(ErrorKind::ConnectionRefused) => "the connection was refused: nothing listens on that port".to_owned(),
        Some(ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable) => {
            "there is no route to the server".to_owned()
        }
        Some(ErrorKind::ConnectionReset) => "the server, or a firewall on the way, cut the connection".to_owned(),
        _ if innermost.to_string().contains("UnknownIssuer") => {
            "the server's certificate is not signed by a trusted authority: give its CA certificates".to_owned()
        }
        _ => format!("the request failed: {innermost}"),
    }
}

/// For a receiver that says with 410 that it is gone for good.
pub fn gone(failure: Failure) -> Failure {
    if failure.status != Some(410) {
        return failure;
    }
    Failure {
        reason: format!("the destination is paused after {}", failure.reason),
        kind: FailureKind::Gone,
        ..failure
    }
}
