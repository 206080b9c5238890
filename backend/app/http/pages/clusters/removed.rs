//! What is left of a removed cluster: its history.

use super::head::Head;
use super::status::ClusterStatus;
use crate::domain::{FindingFilter, FindingOrder, FindingRecord, Remediation, RemediationFilter};
use crate::fleet::findings;
use crate::http::pages::prelude::*;
use crate::remediation;

const SHOWN: u32 = 10;

#[derive(Template)]
#[template(path = "clusters/removed.html")]
struct RemovedPage<'a> {
    visit: &'a Visit,
    head: Head,
    findings: Page<FindingRecord>,
    fixes: Page<Remediation>,
}

pub(super) async fn show(visit: &Visit, head: Head) -> Reply {
    let (app, actor, cluster_id) = (&visit.app, &visit.actor, Some(head.summary.cluster.id));
    let filter = FindingFilter { cluster_id, sort: Some(FindingOrder::Newest), ..FindingFilter::default() };
    let findings = findings::list(&app.fleet, actor, &filter, &Paging::first(SHOWN)).await?;
    let filter = RemediationFilter { cluster_id, ..RemediationFilter::default() };
    let fixes = remediation::list(&app.remediator, actor, &filter, &Paging::first(SHOWN)).await?;
    visit.show(&RemovedPage { visit, head, findings, fixes })
}
