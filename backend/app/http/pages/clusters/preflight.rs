//! Go or no-go for an upgrade. It changes nothing, so its answer is shown without a redirect.

use unstick_rules::Verdict;

use super::{ClusterStatus, Head};
use crate::fleet::preflight::{self, ClusterPreflight, PreflightRequest};
use crate::http::pages::prelude::*;

const WORST_FIRST: [Verdict; 3] = [Verdict::NoGo, Verdict::Unknown, Verdict::Go];

#[derive(Template)]
#[template(path = "clusters/preflight.html")]
struct PreflightPage<'a> {
    visit: &'a Visit,
    head: Head,
    verdicts: Option<Vec<ClusterPreflight>>,
}

pub async fn show(visit: &Visit) -> Reply {
    visit.show(&PreflightPage { visit, head: Head::load(visit, "/preflight").await?, verdicts: None })
}

pub async fn run(visit: &Visit) -> Reply {
    let form = &visit.form;
    let request = PreflightRequest {
        version: Some(form.text("version").to_owned()),
        target_class: Some(form.text("targetClass").to_owned()),
    };
    let mut verdicts = preflight::run(&visit.app.fleet, &visit.actor, visit.id()?, request).await?;
    verdicts.sort_by_key(|one| WORST_FIRST.iter().position(|verdict| *verdict == one.preflight.verdict));
    visit.show(&PreflightPage { visit, head: Head::load(visit, "/preflight").await?, verdicts: Some(verdicts) })
}

fn tallies(verdicts: &[ClusterPreflight]) -> Vec<(Badge, usize)> {
    let runs = verdicts.chunk_by(|left, right| left.preflight.verdict == right.preflight.verdict);
    runs.filter_map(|run| Some((run.first()?.preflight.verdict.badge(), run.len()))).collect()
}
