//! What users' rules say of a manifest.

use super::files::Manifest;
use super::placeholders::has_placeholder;
use super::results::{LintResult, Place};
use crate::{BlindSpot, ClusterRef, Finding, Linted, Settings};

/// `None` where it does not count: the rule is switched off, or the manifest is a patch and lacks what the rule reads.
pub fn result(
    linted: Linted,
    manifest: &Manifest,
    cluster: &ClusterRef,
    settings: &Settings,
) -> Option<(LintResult, Vec<Place>)> {
    if manifest.is_patch || !settings.is_enabled(&linted.rule) {
        return None;
    }
    let result = match linted.outcome {
        Ok(finding) => {
            let severity = settings.severity(&linted.rule).unwrap_or(finding.severity);
            LintResult::Finding(Box::new(Finding { severity, cluster: cluster.clone(), ..finding }))
        }
        Err(why) => {
            let reason =
                format!("{} {} was not judged: {}.", manifest.kind(), manifest.name(), why.trim_end_matches('.'));
            let spot = BlindSpot { cluster: cluster.clone(), reason, rules: vec![linted.rule] };
            // A rule cannot be blamed for failing on a value that is yet to be filled in.
            match linted.has_failed && !has_placeholder(&manifest.object.to_string()) {
                true => LintResult::BlindSpot(spot),
                false => LintResult::NotChecked(spot),
            }
        }
    };
    Some((result, vec![Place { manifest: linted.index, field: String::new() }]))
}
