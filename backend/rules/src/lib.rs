//! Unstick's snapshot model, rules and plans. Everything here is a pure function of a snapshot and a clock.

mod admission;
mod any_rule;
mod check;
mod data;
mod diagnosis;
mod drain;
mod evaluate;
mod fetches;
mod finding;
mod folding;
mod grace;
mod inventory;
mod kind;
mod lint;
mod manual;
mod markdown;
mod model;
mod overview;
mod permissions;
mod planner;
mod preflight;
mod redact;
mod registry;
mod released;
mod remedy;
mod report;
mod rule;
mod rules;
mod schema;
mod settings;
mod stock_classes;
mod text;
mod trail;
mod tree;
mod upgrade;
mod user_rules;
mod version;
mod view;
mod walk;

use unstick_plan::escapes;

pub use admission::{AdmissionOptions, NotATkgVersion, admission_policies};
pub use any_rule::Rule;
pub use data::kubeconfig_secrets;
pub use diagnosis::{Diagnosis, SwitchedOff, TracedFinding, TrailStep, Underway};
pub use evaluate::{diagnose, evaluate};
pub use fetches::{management_fetches, workload_fetches};
pub use finding::{Advice, BlindSpot, ClusterRef, Evidence, Finding, Severity};
pub use inventory::{Inventory, ReadError, UnreadableObject};
pub use kind::{Kind, KindInfo};
pub use lint::{LintResult, Manifest, ManifestResults, Place, Surroundings, lint};
pub use manual::Manual;
pub use markdown::catalog_markdown;
pub use permissions::{Permission, permissions};
pub use planner::{closed_gates, holds, propose, rollback, verify};
pub use preflight::{Preflight, Target, TargetError, Verdict, hops, next_hop, preflight};
pub use redact::{for_snapshot, log_for_snapshot, redact, redact_log, redact_text};
pub use registry::{Pack, Registry};
pub use released::{Query, Request, management_requests, workload_requests};
pub use report::{ClusterReport, MachineView, Overview, PoolView};
pub use rule::RuleInfo;
pub use rules::catalog;
pub use rules::user::{Linted, rules_with_subjects};
pub use settings::{RuleSettings, Settings, UnknownRules};
pub use text::{sentence, to_yaml};
pub use tree::{ObjectState, TreeRow, tree, tree_fetches};
pub use unstick_graph::{self as graph, Coverage, LabelError, LogQuery, Selector, validate_label};
pub use unstick_plan::{
    Action, Change, Choice, Edit, EditState, Effects, FindingKey, Guard, Hold, NoPlan, ObjectRef, Path, Plan, Progress,
    Segment, Side, Step, Subject, WayBack,
};
pub use upgrade::{PoolProgress, Stage, UpgradeProgress, UpgradeReason, UpgradeStatus};
pub use user_rules::{
    ExampleResult, MAX_PACK_BYTES, ManualPage, ROOMY_STACK_BYTES, RuleError, UserRule, rule_schema, with_room_on_stack,
};
pub use view::{Context, Snapshot};
