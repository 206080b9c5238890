//! An id type for each noun, so that one cannot be passed for another. All are UUIDs that sort by age.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
        #[serde(transparent)]
        // They share one schema, since a client of the API sees no difference.
        #[schema(as = Id, value_type = String, format = Uuid, description = "A UUID. Later ones sort after earlier ones.")]
        pub struct $name(pub Uuid);

        impl $name {
            pub fn generate() -> Self {
                Self(Uuid::now_v7())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = uuid::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self)
            }
        }
    )*};
}

ids! {
    /// Names a cluster.
    ClusterId,
    /// Names a finding.
    FindingId,
    /// Names a scan.
    ScanId,
    /// Names a pack of users' rules.
    RulePackId,
    /// Names a silence.
    SilenceId,
    /// Names a remediation.
    RemediationId,
    /// Names a batch of remediations.
    BatchId,
    /// Names a campaign.
    CampaignId,
    /// Names a change request within Unstick.
    ChangeRequestId,
    /// Names an event.
    EventId,
    /// Names a user.
    UserId,
    /// Names a sign-in.
    SessionId,
    /// Names an API token.
    TokenId,
    /// Names a destination.
    DestinationId,
    /// Names a delivery.
    DeliveryId,
    /// Names a message: the event behind it, if there is one.
    MessageId,
    /// Names what a thread of messages is about: a finding, a cluster, or a lone message.
    TopicId,
}

impl From<EventId> for MessageId {
    fn from(id: EventId) -> Self {
        Self(id.0)
    }
}

impl From<FindingId> for TopicId {
    fn from(id: FindingId) -> Self {
        Self(id.0)
    }
}

impl From<ClusterId> for TopicId {
    fn from(id: ClusterId) -> Self {
        Self(id.0)
    }
}

impl From<MessageId> for TopicId {
    fn from(id: MessageId) -> Self {
        Self(id.0)
    }
}
