//! A cluster's pages.

pub mod add;
pub mod change;
mod head;
pub mod preflight;
mod removed;
mod shape;
mod status;
mod tree;
pub mod upload;

use unstick_rules::{Permission, Side};

use self::head::Head;
use self::shape::Shape;
use self::tree::Tree;
use super::prelude::*;
use crate::domain::{FindingRecord, FindingState, Remediation, RemediationFilter, Scan, ScanFilter};
use crate::fleet::probe::{self, MissingPermissions};
use crate::fleet::{clusters, findings, scans};
use crate::remediation;

pub use status::{ClusterStatus, ClusterSummary};

const BLIND_SPOTS_SHOWN: u32 = 10;
const RECENT: u32 = 5;
const WORKLOADS_SHOWN: usize = 24;
const SCHEDULE_HINT: &str =
    "An interval such as `5m`, a cron expression such as `CRON_TZ=Europe/Berlin 0 6 * * *`, or `off`.";

#[derive(Template)]
#[template(path = "clusters/overview.html")]
struct OverviewPage<'a> {
    visit: &'a Visit,
    head: Head,
    shape: Shape,
    tree: Tree,
    findings: Vec<FindingRecord>,
    /// Of a management cluster.
    workloads: Vec<ClusterSummary>,
    scan: Option<Scan>,
    fixes: Page<Remediation>,
}

pub async fn show(visit: &Visit) -> Reply {
    let (app, actor) = (&visit.app, &visit.actor);
    // The scan is read first: one that ends in between then still counts as running, and the page asks again soon.
    let filter = ScanFilter { cluster_id: Some(visit.id()?), state: None };
    let scan = scans::list(&app.fleet, actor, &filter, &Paging::first(1), 0).await?.items.pop();
    let head = Head::load(visit, "").await?;
    if head.is_removed() {
        return removed::show(visit, head).await;
    }
    let id = head.summary.cluster.id;
    let findings = findings::of_cluster(&app.fleet, actor, id).await?;
    let mut workloads = Vec::new();
    if head.summary.cluster.is_management {
        workloads = ClusterSummary::all(clusters::visible(&app.fleet, actor).await?);
        workloads.retain(|summary| summary.cluster.other_management() == Some(id));
    }
    let filter = RemediationFilter { cluster_id: Some(id), ..Default::default() };
    let fixes = remediation::list(&app.remediator, actor, &filter, &Paging::first(RECENT)).await?;
    let shape = Shape::new(clusters::overview(&app.fleet, actor, id).await?, &findings);
    let tree = Tree::new(clusters::tree(&app.fleet, actor, id).await?);
    visit.show(&OverviewPage { visit, head, shape, tree, findings, workloads, scan, fixes })
}

impl OverviewPage<'_> {
    fn is_scanning(&self) -> bool {
        self.scan.as_ref().is_some_and(|scan| scan.finished_at.is_none())
    }

    fn troubled_workloads(&self) -> usize {
        self.workloads.iter().filter(|summary| summary.status.needs_attention()).count()
    }

    fn scan_error(&self) -> Option<&str> {
        self.scan.as_ref()?.error.as_deref()
    }

    /// The first open finding. A fix or a silence may have changed which that is since the last scan.
    fn blocker(&self) -> Option<&FindingRecord> {
        self.findings.iter().find(|record| record.state == FindingState::Open)
    }

    /// Each finding that no other explains, with all that it explains.
    fn causes(&self) -> Vec<(&FindingRecord, Vec<&FindingRecord>)> {
        let cause = |record: &&FindingRecord| self.findings.iter().find(|other| Some(other.id) == record.caused_by_id);
        let root = |record| std::iter::successors(Some(record), cause).take(self.findings.len()).last();
        let roots: Vec<_> = self.findings.iter().map(|record| (record, root(record).map(|root| root.id))).collect();
        let explained = |id| roots.iter().filter(move |(record, root)| *root == Some(id) && record.id != id);
        let causes = self.findings.iter().filter(|record| cause(record).is_none());
        causes.map(|record| (record, explained(record.id).map(|(symptom, _)| *symptom).collect())).collect()
    }
}

pub async fn scan_now(visit: &Visit) -> Reply {
    let scan = scans::request(&visit.app.fleet, &visit.actor, visit.id()?).await?;
    visit.go(format!("/clusters/{}", scan.cluster_id))
}

#[derive(Template)]
#[template(path = "clusters/scans.html")]
struct ScansPage<'a> {
    visit: &'a Visit,
    head: Head,
    scans: Page<Scan>,
}

pub async fn scans(visit: &Visit) -> Reply {
    let head = Head::load(visit, "/scans").await?;
    let filter = ScanFilter { cluster_id: Some(head.summary.cluster.id), state: None };
    let scans = scans::list(&visit.app.fleet, &visit.actor, &filter, &visit.paging()?, BLIND_SPOTS_SHOWN).await?;
    visit.show(&ScansPage { visit, head, scans })
}

fn took(scan: &Scan) -> Option<String> {
    let taken = scan.finished_at?.0.duration_since(scan.started_at?.0);
    Some(if taken.as_secs() < 60 { format!("{:.1} s", taken.as_secs_f64()) } else { ui::duration(&taken.as_secs()) })
}

#[derive(Template)]
#[template(path = "clusters/permissions.html")]
struct PermissionsPage<'a> {
    visit: &'a Visit,
    head: Head,
    sides: Vec<MissingPermissions>,
}

fn lacking(missing: &MissingPermissions) -> Vec<(Badge, &Permission)> {
    let for_scans = missing.for_scans.iter().map(|permission| (Badge::new(Tone::Blind, "blind", "Scans"), permission));
    let for_fixes = missing.for_fixes.iter().map(|permission| (Badge::new(Tone::Warn, "warning", "Fixes"), permission));
    for_scans.chain(for_fixes).collect()
}

pub async fn permissions(visit: &Visit) -> Reply {
    let head = Head::load(visit, "/permissions").await?;
    let sides = match head.why_not_live() {
        Some(_) => Vec::new(),
        None => probe::permissions(&visit.app.fleet, &visit.actor, head.summary.cluster.id).await?,
    };
    visit.show(&PermissionsPage { visit, head, sides })
}
