//! The nouns. Nothing here knows of SQL, of HTTP or of another layer, or reads the time by itself.

mod actor;
mod audit;
mod batch;
mod campaign;
mod change_request;
mod cluster;
mod cluster_name;
mod delivery;
mod destination;
pub mod duration;
mod error;
mod event;
mod finding;
mod freshness;
mod ids;
pub mod input;
mod labels;
mod limit;
mod message;
mod outage;
mod paging;
mod policy;
mod remediation;
mod revision;
mod route;
mod rule_pack;
mod scan;
mod schedule;
pub mod secret;
mod silence;
mod site;
pub mod text;
mod thread;
mod time;
mod token;
pub mod upgrade_table;
mod user;
mod window;

pub use actor::{Actor, Credential, Role};
pub use audit::{AuditEntry, AuditFilter};
pub use batch::{BatchApproval, BatchHead, BatchMember};
pub use campaign::{Blocker, Campaign, Estimate, Standing};
pub use change_request::{ChangeRequest, ChangeRequestState};
pub use cluster::{Cluster, Health, LONGEST_CLUSTER_NAME, Source};
pub use cluster_name::ClusterName;
pub use delivery::{DeliveryFilter, DeliveryState, GIVE_UP_AFTER};
pub use destination::DestinationKind;
pub use error::{Error, Result};
pub use event::{Event, EventFilter, EventKind, NewEvent};
pub use finding::{FindingFilter, FindingOrder, FindingRecord, FindingState, Resolution, Ticket};
pub use freshness::CoveringSchedule;
pub use ids::{
    BatchId, CampaignId, ChangeRequestId, ClusterId, DeliveryId, DestinationId, EventId, FindingId, MessageId,
    RemediationId, RulePackId, ScanId, SessionId, SilenceId, TokenId, TopicId, UserId,
};
pub use labels::LabelSources;
pub use limit::{Limit, Limited};
pub use message::{BLIND_SEVERITY, Body, Message};
pub use outage::Outage;
pub use paging::{MAX_LIMIT, MAX_PAGE_BYTES, Page, Paging};
pub use policy::{Origin, Policy};
pub use remediation::{
    ApprovalRecord, BatchPlace, DryRun, DryRunResult, ProposalRecord, Remediation, RemediationFilter, Waiver,
};
pub use revision::{Editable, Revision};
pub use route::{OUT_OF_SIGHT, Route};
pub use rule_pack::RulePack;
pub use scan::{Scan, ScanFilter, ScanState};
pub use schedule::{Schedule, time_zone};
pub use silence::{Silence, SilenceFilter};
pub use site::Site;
pub use thread::{NotifiedState, Thread};
pub use time::{Clock, Time};
pub use token::{Token, TokenFilter, TokenState, token_label};
pub use unstick_plan::executor::{JournalEntry, RemediationState, StepState, Verification};
pub use user::{User, UserFilter, UserSource};
pub use window::{Day, FleetWindows, Window};
