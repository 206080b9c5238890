//! What the API sends. These types are its contract: a field of the domain is sent only if it is listed here.

/// Defines a reply that takes the listed fields from a value of the domain, under that value's name in the schema.
/// The fields after `and methods` come from its methods of those names.
macro_rules! reply {
    (
        $(#[$doc:meta])* $reply:ident from $source:ident { $($(#[$attribute:meta])* $field:ident: $kind:ty,)* }
        $(and methods { $($(#[$method_attribute:meta])* $method:ident: $result:ty,)* })?
    ) => {
        $(#[$doc])*
        #[derive(serde::Serialize, utoipa::ToSchema)]
        #[serde(rename_all = "camelCase")]
        #[schema(as = $source)]
        pub struct $reply {
            $($(#[$attribute])* $field: $kind,)*
            $($($(#[$method_attribute])* $method: $result,)*)?
        }

        impl From<$source> for $reply {
            fn from(source: $source) -> Self {
                Self { $($($method: source.$method(),)*)? $($field: source.$field,)* }
            }
        }
    };
}

mod access;
mod campaign;
mod fleet;
mod page;
mod remediation;

pub use access::{AuditEntryReply, IssuedTokenReply, MeReply, TokenReply, UserReply};
pub use campaign::{BlockerProposalsReply, CampaignReply, CampaignSummaryReply};
pub use fleet::{ClusterReply, EventReply, FindingReply, ScanReply, SilenceReply};
pub use remediation::{ChangeRequestReply, ProposalResultReply, RemediationReply};
