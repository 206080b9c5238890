//! What waits for approval, and the history of fixes.

pub mod batch;
pub mod change_request;
pub mod export;
pub mod fix;

use std::sync::Arc;

use strum::IntoEnumIterator;

use super::prelude::*;
use super::web::Stash;
use crate::domain::{ClusterId, FindingRecord, Remediation, RemediationFilter, RemediationState};
use crate::remediation::batches::DEFAULT_WAVE_SIZE;
use crate::remediation::{self, Approval, Rejection};

const UNDERWAY: [RemediationState; 3] =
    [RemediationState::Verifying, RemediationState::Applying, RemediationState::Approved];
const UNDERWAY_SHOWN: u32 = 20;

pub static PROPOSED: Stash<Proposed> = Stash::new();

/// How a bulk proposal went.
#[derive(Default)]
pub struct Proposed {
    pub count: usize,
    pub refusals: Vec<(FindingRecord, String)>,
}

#[derive(Template)]
#[template(path = "fixes/approvals.html")]
struct ApprovalsPage<'a> {
    visit: &'a Visit,
    proposals: Page<Remediation>,
    underway: Vec<Remediation>,
    bulk: Option<Arc<Proposed>>,
}

pub async fn approvals(visit: &Visit) -> Reply {
    let (app, actor) = (&visit.app, &visit.actor);
    let selector = visit.query.parse("labelSelector")?;
    let of = |state| RemediationFilter {
        state: Some(state),
        label_selector: selector.clone(),
        ..RemediationFilter::default()
    };
    let filter = RemediationFilter { rule: visit.query.optional("rule"), ..of(RemediationState::Proposed) };
    let proposals = remediation::list(&app.remediator, actor, &filter, &visit.paging()?).await?;
    let mut underway = Vec::new();
    for state in UNDERWAY {
        underway
            .extend(remediation::list(&app.remediator, actor, &of(state), &Paging::first(UNDERWAY_SHOWN)).await?.items);
    }
    visit.show(&ApprovalsPage { visit, proposals, underway, bulk: PROPOSED.get(visit, visit.query.text("proposed")) })
}

#[derive(Template)]
#[template(path = "fixes/history.html")]
struct HistoryPage<'a> {
    visit: &'a Visit,
    fixes: Page<Remediation>,
    cluster: Option<ClusterId>,
}

pub async fn history(visit: &Visit) -> Reply {
    let query = &visit.query;
    let (state, rule, cluster_id) = (query.parse("state")?, query.optional("rule"), query.parse("clusterId")?);
    let label_selector = query.parse("labelSelector")?;
    let filter = RemediationFilter { state, rule, cluster_id, label_selector, ..RemediationFilter::default() };
    let fixes = remediation::list(&visit.app.remediator, &visit.actor, &filter, &visit.paging()?).await?;
    visit.show(&HistoryPage { visit, fixes, cluster: cluster_id })
}

fn state_choices() -> ui::Choices {
    ui::choices(RemediationState::iter().map(|state| (state, state.badge().label)))
}

/// The form that approves a fix or a batch.
#[derive(Template)]
#[template(path = "fixes/decision.html")]
struct Decision<'a> {
    visit: &'a Visit,
    path: String,
    plan_hash: &'a str,
    /// The cluster whose name must be typed, since its nodes may be replaced.
    confirm: Option<&'a str>,
    /// The GitOps tool that would revert the change.
    managed_by: Option<&'a str>,
    why_not: Option<&'static str>,
}
impl askama::filters::HtmlSafe for Decision<'_> {}

impl Decision<'_> {
    fn why_not_now(&self) -> Option<String> {
        let owner = self.managed_by.filter(|_| self.visit.actor.require(Role::Admin).is_err());
        self.why_not.map(str::to_owned).or(owner.map(|owner| format!("only an admin may override {owner}")))
    }
}

/// Why the viewer may not approve what they proposed, if the settings say so.
async fn second_person_rule(visit: &Visit, proposer: &str) -> Result<Option<&'static str>> {
    let settings = remediation::settings::get(&visit.app.remediator, &visit.actor).await?;
    let applies = settings.approver_is_not_proposer && proposer.eq_ignore_ascii_case(&visit.actor.person);
    Ok(applies.then_some("you proposed this, so someone else must approve it"))
}

fn approval(visit: &Visit, confirm: Option<&str>) -> Result<Approval> {
    confirm.map(|name| visit.require_typed(name)).transpose()?;
    Ok(Approval {
        plan_hash: visit.form.text("planHash").to_owned(),
        comment: visit.form.optional("comment"),
        override_git_ops: visit.form.flag("overrideGitOps"),
        not_before: visit.form.time("notBefore")?,
        not_after: visit.form.time("notAfter")?,
        ..Approval::default()
    })
}

fn rejection(visit: &Visit) -> Rejection {
    Rejection { comment: visit.form.optional("comment") }
}
