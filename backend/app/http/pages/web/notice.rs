//! Confirmations. An address carries only the name of one, so that a link cannot put words in a page.

use serde::Deserialize;

#[derive(Clone, Copy, Deserialize, strum::Display)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Notice {
    Saved,
    Added,
    Removed,
    ClusterRemoved,
    CredentialsForgotten,
    RulesSaved,
    Uploaded,
    ScansQueued,
    UploadedOlder,
    Silenced,
    SilenceEnded,
    Commented,
    Revoked,
    PasswordChanged,
    TestDelivered,
    Queued,
    QueuedToWait,
    SignedOut,
}

impl Notice {
    pub(super) fn text(self) -> &'static str {
        match self {
            Self::Saved => "Saved.",
            Self::Added => "Added.",
            Self::Removed => "Removed.",
            Self::ClusterRemoved => "The cluster was removed. Its history is kept under “Removed clusters”.",
            Self::CredentialsForgotten => {
                "Its own credentials are forgotten. The cluster stays, because its management cluster still brings it."
            }
            Self::RulesSaved => "Saved. The settings apply from the next scan.",
            Self::Uploaded => "The snapshot was checked.",
            Self::UploadedOlder => {
                "The snapshot was checked. It may be older than the one that it replaced: nothing in it is as recent."
            }
            Self::ScansQueued => "The scans are starting. The board will show what they find.",
            Self::Silenced => "Silenced.",
            Self::SilenceEnded => "The silence has ended.",
            Self::Commented => "Your comment was added.",
            Self::Revoked => "The token was revoked.",
            Self::PasswordChanged => "Your password was changed.",
            Self::TestDelivered => "The test passed.",
            Self::Queued => "The message will be sent again.",
            Self::QueuedToWait => {
                "The message is queued, but it has to wait: its integration has failed, or has asked for a pause."
            }
            Self::SignedOut => "You are signed out.",
        }
    }
}
