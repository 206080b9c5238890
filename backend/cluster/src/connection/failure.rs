//! Turns what went wrong with a request into its cause.

use std::io;
use std::time::Duration;

use http::header::RETRY_AFTER;
use jiff::Timestamp;
use kube::client::AuthError;
use rustls::CertificateError;
use serde_json::Value;

use super::certificates::{Facts, P521};
use super::network::{self, find};
use crate::error::Cause;

const MAX_MESSAGE_CHARS: usize = 2000;

pub(super) fn of_reply(head: &http::response::Parts, body: &[u8], certificates: &Facts) -> Cause {
    let code = head.status.as_u16();
    if code == 401 {
        return certificates.expired().unwrap_or(Cause::Unauthorized);
    }
    // Only a Status is quoted: a kubeconfig in a Secret can point at any web server.
    let status = serde_json::from_slice(body).ok().filter(|body: &Value| body["kind"] == "Status").unwrap_or_default();
    if let (410, Some(resume)) = (code, status["metadata"]["continue"].as_str().filter(|token| !token.is_empty())) {
        return Cause::Expired { resume: resume.to_owned() };
    }
    let message = unstick_rules::redact_text(status["message"].as_str().unwrap_or_default());
    let asked = head.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()).and_then(pause);
    Cause::Status {
        code,
        message: message.chars().take(MAX_MESSAGE_CHARS).collect(),
        names_object: status["details"]["name"].is_string(),
        retry_after: match code {
            429 => asked.or(Some(Duration::from_secs(1))),
            500.. => asked,
            _ => None,
        },
    }
}

/// Retry-After holds seconds or a date.
fn pause(header: &str) -> Option<Duration> {
    if let Ok(seconds) = header.trim().parse::<u32>() {
        return Some(Duration::from_secs(seconds.into()));
    }
    let until = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header).ok()?;
    Some(until.duration_since(Timestamp::now()).try_into().unwrap_or_default())
}

pub(super) fn of_transport(error: &kube::Error, certificates: &Facts) -> Cause {
    if let Some(error) = find::<AuthError>(error) {
        return of_credential_plugin(error);
    }
    if let Some(proxy) = find::<ProxyError>(error) {
        return Cause::Unreachable(proxy.to_string());
    }
    if let Some(error) = find::<rustls::Error>(error) {
        return of_tls(error, certificates);
    }
    network::cause(error)
}

/// A program's output may hold the credential, so it is not quoted.
pub(super) fn of_credential_plugin(error: &AuthError) -> Cause {
    Cause::Unusable(match error {
        AuthError::AuthExecStart(error) => {
            let why = match error.kind() {
                io::ErrorKind::NotFound => "it is not installed, or not on the PATH".to_owned(),
                other => other.to_string(),
            };
            format!("the kubeconfig's exec credential plugin did not start: {why}")
        }
        AuthError::AuthExecRun { cmd, out } => format!("the exec credential plugin {cmd} failed with {}", out.status),
        _ => "the kubeconfig's exec credential plugin gave no credentials that can be used".to_owned(),
    })
}

fn of_tls(error: &rustls::Error, certificates: &Facts) -> Cause {
    use CertificateError as Certificate;

    Cause::Tls(match error {
        rustls::Error::InvalidCertificate(problem) => match problem {
            Certificate::Expired | Certificate::ExpiredContext { .. } => {
                "the server's certificate has expired: renew the control plane's certificates".to_owned()
            }
            Certificate::NotValidYet | Certificate::NotValidYetContext { .. } => {
                "the server's certificate is not valid yet: check the clocks".to_owned()
            }
            Certificate::NotValidForName | Certificate::NotValidForNameContext { .. } => {
                format!("the server's certificate is for another name; set tls-server-name ({problem})")
            }
            _ if certificates.authority_uses_p521 => format!("the certificate authority {P521}"),
            Certificate::UnknownIssuer | Certificate::BadSignature => {
                "the server's certificate is not signed by the certificate authority in the kubeconfig, \
                 or by the system's where it has none"
                    .to_owned()
            }
            _ => format!("the server's certificate is not valid: {problem}"),
        },
        rustls::Error::AlertReceived(rustls::AlertDescription::HandshakeFailure) => {
            format!("the server has no TLS algorithm in common with Unstick; perhaps it {P521}")
        }
        rustls::Error::AlertReceived(alert) => match certificates.expired() {
            Some(expired) => return expired,
            None => format!("the server ended the TLS handshake with the alert {alert:?}"),
        },
        rustls::Error::InvalidMessage(_) => "the server does not speak TLS on that port".to_owned(),
        _ => format!("the TLS handshake failed: {error}"),
    })
}

#[derive(Debug, thiserror::Error)]
#[error("the proxy {address} did not connect to it: {reason}")]
pub(super) struct ProxyError {
    pub address: String,
    pub reason: String,
}

pub(super) fn unusable(error: kube::Error) -> Cause {
    match error {
        kube::Error::Auth(error) => of_credential_plugin(&error),
        _ => Cause::Unusable("the kubeconfig's user cannot be used".to_owned()),
    }
}
