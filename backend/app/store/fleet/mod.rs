//! Clusters, scans, findings and silences.

pub mod blind_spots;
pub mod campaigns;
pub mod clusters;
pub mod days;
pub mod findings;
pub mod labels;
pub mod names;
pub mod removed;
pub mod rule_packs;
pub mod scans;
pub mod silences;
pub mod watches;
