//! Tests of the rules, on objects that a small simulation of Cluster API renders.
#![allow(clippy::unwrap_used)]

mod cases;
mod causes;
mod cures;
mod docs;
mod gates;
mod harm;
mod kubelet_args;
mod lint;
mod nodeconfig;
mod pool_labels;
mod preflight;
mod properties;
mod redaction;
mod registry;
mod reports;
mod requests;
mod shared_data;
mod simulation;
mod site;
mod underway;
mod upgrade_progress;
mod user_rules;
mod variants;
mod walk;
mod worker_count;
mod world;
