//! Why a request was not carried out.

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Every message but `Internal`'s is shown to the caller.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{message}")]
    Invalid { field: Option<String>, message: String },
    #[error("{0}")]
    Unauthenticated(String),
    #[error("{0}")]
    Forbidden(String),
    #[error("no such {0}")]
    NotFound(&'static str),
    #[error("{0}")]
    Conflict(String),
    /// A change was based on an old revision of the thing that has this noun.
    #[error("there is a newer change to the {0} than the one that you saw, so nothing was saved")]
    Outdated(&'static str),
    /// A cluster or another outside system did not give what the request needed.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    TooLarge(String),
    #[error("{0}")]
    TooManyAttempts(String),
    #[error("the server's disk is full, so nothing was changed")]
    DiskFull,
    #[error("the server failed to carry out the request; its log has the cause")]
    Internal(#[from] anyhow::Error),
}

impl Error {
    /// Bad input in one field, named as in the JSON.
    pub fn invalid(field: &str, message: impl ToString) -> Self {
        Self::Invalid { field: Some(field.to_owned()), message: message.to_string() }
    }

    pub fn field(&self) -> Option<&str> {
        match self {
            Self::Invalid { field, .. } => field.as_deref(),
            _ => None,
        }
    }

    /// The message with its hidden cause, for the log.
    pub fn cause(&self) -> String {
        match self {
            Self::Internal(cause) => format!("{cause:#}"),
            other => other.to_string(),
        }
    }
}
