//! Why a request to an API server failed, in words that an operator can act on.

use std::time::Duration;

use jiff::Timestamp;

/// Names the cause and the object, and never a credential.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot {attempt}: {cause}")]
pub struct ClusterError {
    attempt: String,
    pub(crate) cause: Cause,
}

impl ClusterError {
    /// Whether trying again may help. After such an error a write may or may not have happened.
    pub fn is_transient(&self) -> bool {
        match self.cause {
            Cause::Refused | Cause::Unreachable(_) | Cause::Broken(_) | Cause::Garbled(_) => true,
            Cause::Silent(_) | Cause::Stalled => true,
            Cause::Status { code, .. } => matches!(code, 408 | 409 | 429 | 500..),
            _ => false,
        }
    }

    /// Whether the server knew the credentials, and did not allow the request.
    pub fn is_forbidden(&self) -> bool {
        self.cause.code() == Some(403)
    }

    /// How long the API server asked its client to stay away.
    pub fn retry_after(&self) -> Option<Duration> {
        self.cause.retry_after()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Cause {
    #[error("the connection was refused: nothing listens on that port")]
    Refused,
    #[error("no answer within {0:?}: the server is down or overloaded, or a firewall drops the traffic")]
    Silent(Duration),
    #[error("the reply began and then stalled: the link is too slow or loses packets, or the server is overloaded")]
    Stalled,
    #[error("the server cannot be reached: {0}")]
    Unreachable(String),
    #[error("the connection broke before the reply was complete: {0}")]
    Broken(&'static str),
    #[error("{0}")]
    Tls(String),
    #[error("the kubeconfig's client certificate expired on {0}: get a new kubeconfig")]
    CertificateExpired(Timestamp),
    #[error("the server does not accept these credentials (401): they are wrong, revoked or expired")]
    Unauthorized,
    #[error("{} ({code}){}{message}", verdict(*.code), if .message.is_empty() { "" } else { ": " })]
    Status { code: u16, message: String, names_object: bool, retry_after: Option<Duration> },
    /// A 410 with a token that goes on from the same object, as the list is by now.
    #[error("the list took longer than the server keeps its history (410)")]
    Expired { resume: String },
    #[error("the reply is not a Kubernetes API server's: {0}")]
    Garbled(&'static str),
    /// The credentials or the request cannot work as they are.
    #[error("{0}")]
    Unusable(String),
}

fn verdict(code: u16) -> &'static str {
    match code {
        403 => "it is forbidden",
        404 => "it was not found",
        409 => "it conflicts with another change",
        429 => "the server is too busy",
        400..500 => "the server refused it",
        500.. => "the server failed",
        _ => "the server sent a redirect, which is not followed",
    }
}

impl Cause {
    pub fn during(self, attempt: impl Into<String>) -> ClusterError {
        ClusterError { attempt: attempt.into(), cause: self }
    }

    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Status { code, .. } => Some(*code),
            Self::Expired { .. } => Some(410),
            _ => None,
        }
    }

    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::Silent(_) | Self::Stalled)
    }

    /// A 404 that names no object comes from a proxy, or means that the API is not served.
    pub fn object_is_absent(&self) -> bool {
        matches!(self, Self::Status { code: 404, names_object: true, .. })
    }

    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Status { retry_after, .. } => *retry_after,
            _ => None,
        }
    }
}
