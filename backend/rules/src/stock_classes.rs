//! What the name of one of TKG's own classes says, for where the class itself cannot be read.

use regex_lite::Regex;

/// TKG's classes from 2.3 on, none of which declares `worker.count`.
pub const WITHOUT_COUNT: &str = r"^tkg-(vsphere|aws|azure)-default-v1\.[1-9]\d*\.\d+$";
/// TKG's classes from 2.4.1 on, which its runtime extension renders. A copy with pins has a longer name.
pub const WITH_EXTENSION: &str = r"^tkg-(vsphere|aws|azure)-default-v1\.(1\.[1-9]|[2-9]\.\d+)$";
/// All of TKG's classes, and copies of them. Their Nodes get labels from `nodePoolLabels` alone.
pub const ANY: &str = r"^(tkg-(vsphere|aws|azure)-default|tanzukubernetescluster)";

/// Whether a class's name matches one of these patterns.
pub fn is_among(pattern: &str, name: &str) -> bool {
    Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(name))
}
