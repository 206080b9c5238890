//! What would block an upgrade, before it is started.

mod arguments;
mod class;
mod drains;
mod hops;
mod predictions;
mod readiness;
mod releases;
mod target;
mod versions;

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use self::predictions::predictions;
pub(crate) use self::predictions::{VARIABLES, VERSION_NOT_OFFERED};
use crate::data::is_management;
use crate::evaluate::{Gaps, diagnose};
use crate::rule::CATCH_ALL;
use crate::view::View;
use crate::{BlindSpot, ClusterRef, Context, Diagnosis, Finding, RuleInfo, Severity, Snapshot};

pub use hops::{hops, next_hop};
pub use target::{Target, TargetError};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub enum Verdict {
    Go,
    NoGo,
    /// Nothing against it was found, but not everything could be seen.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Preflight {
    pub cluster: ClusterRef,
    pub verdict: Verdict,
    pub reasons: Vec<Finding>,
    pub blind_spots: Vec<BlindSpot>,
}

/// Go unless a critical reason stands against it. Reasons of a lower severity are cautions.
///
/// It reads no more than an ordinary scan fetches. What a rule that is switched off would hold against the upgrade is a
/// blind spot.
pub fn preflight(snapshot: &Snapshot, context: &Context, target: &Target) -> Preflight {
    preflight_after(diagnose(snapshot, context), snapshot, context, target)
}

/// [`preflight`], for one who has the snapshot's diagnosis already.
pub(crate) fn preflight_after(
    diagnosis: Diagnosis,
    snapshot: &Snapshot,
    context: &Context,
    target: &Target,
) -> Preflight {
    let view = View { target: target.version.as_ref().map(|version| version.number), ..View::of(snapshot) };
    let mut gaps = Gaps::default();
    for spot in diagnosis.blind_spots {
        spot.rules.iter().for_each(|rule| gaps.add(spot.reason.clone(), rule));
    }
    if target.version.is_none() && target.class.is_none() {
        gaps.add("Neither a version nor a class to upgrade to was named.".to_owned(), VERSION_NOT_OFFERED);
    }
    if view.cluster.is_none() && (!is_management(&view) || view.is_managed()) {
        gaps.add("Its Cluster API objects were not seen, and they decide most of an upgrade.".to_owned(), VARIABLES);
    }
    let present = diagnosis.findings.into_iter().map(|traced| traced.finding);
    let mut reasons = merged(present, predictions(&view, context, target, &mut gaps));

    let mut switched_off = |rule: &str, summary: &str| {
        gaps.add(format!("Rule {rule} is switched off, and would report: {summary}"), rule);
    };
    for off in diagnosis.switched_off.iter().filter(|off| would_block(&off.rule)) {
        switched_off(&off.rule, &off.summary);
    }
    for off in reasons.extract_if(.., |reason| !context.settings.is_enabled(&reason.rule)) {
        if off.severity == Severity::Critical {
            switched_off(&off.rule, &off.summary);
        }
    }

    let is_blocked = reasons.iter().any(|reason| reason.severity == Severity::Critical);
    if !is_blocked
        && !diagnosis.underway.is_empty()
        && let Some(error) = readiness::present_error(&view)
    {
        gaps.add(format!("{error} It is too soon to say whether that will pass."), CATCH_ALL);
    }

    let blind_spots = gaps.into_blind_spots(&snapshot.cluster);
    let verdict = match is_blocked {
        true => Verdict::NoGo,
        false if blind_spots.is_empty() => Verdict::Go,
        false => Verdict::Unknown,
    };
    Preflight { cluster: diagnosis.cluster, verdict, reasons, blind_spots }
}

fn would_block(rule: &str) -> bool {
    rule == CATCH_ALL || RuleInfo::find(rule).is_none_or(|rule| rule.severity == Severity::Critical)
}

/// What blocks the cluster now would block the upgrade. So would a stall that no rule explains, however mild.
fn merged(present: impl Iterator<Item = Finding>, mut predicted: Vec<Finding>) -> Vec<Finding> {
    let mut reasons = Vec::new();
    for finding in present {
        let blocks = finding.severity == Severity::Critical || finding.rule == CATCH_ALL && finding.caused_by.is_none();
        match predicted.iter_mut().find(|own| own.key() == finding.key()) {
            Some(own) if blocks => (own.severity, own.caused_by) = (Severity::Critical, finding.caused_by),
            None if blocks => reasons.push(Finding { severity: Severity::Critical, ..finding }),
            _ => {}
        }
    }
    reasons.append(&mut predicted);
    // The sort is stable, so causes stay before their symptoms.
    reasons.sort_by_key(|reason| Reverse(reason.severity));
    reasons
}
