//! A campaign's board. It reads the whole status only of the clusters that it shows, so that it stays quick.

use unstick_rules::Stage;

use super::{chart, stages};
use crate::domain::{CampaignId, Estimate};
use crate::fleet::campaigns::{self, Board, Cause, Member, MemberStatus};
use crate::http::api::campaign_export;
use crate::http::pages::prelude::*;
use crate::remediation::{self, BlockerFix, BlockerProposals};

const ROWS_IN_A_PAGE: usize = 50;
const NAMES_FOR_A_CAUSE: usize = 4;
/// In place of a rule, which cannot have this name: the clusters that lack a verdict.
const UNSEEN: &str = "_unseen";

#[derive(Template)]
#[template(path = "campaigns/board.html")]
struct BoardPage<'a> {
    visit: &'a Visit,
    board: &'a Board,
    /// Each with what it says of its first cluster.
    causes: Vec<(Cause<'a>, String)>,
    unseen: Vec<&'a Member>,
    estimate: Option<Estimate>,
    /// How many clusters the filters let through.
    matching: usize,
    rows: Page<MemberStatus<'a>>,
    /// Fixes that were just asked for, if some were refused.
    proposals: Option<BlockerProposals>,
}

pub async fn show(visit: &Visit) -> Reply {
    show_with(visit, None).await
}

async fn show_with(visit: &Visit, proposals: Option<BlockerProposals>) -> Reply {
    let fleet = &visit.app.fleet;
    let board = &campaigns::get(fleet, &visit.actor, visit.id()?).await?;
    let matching = filtered(visit, board)?;
    let skipped = visit.query.number("cursor")?.unwrap_or(0) as usize;
    let mut rows = Page::whole(
        board.statuses(fleet, matching.iter().copied().skip(skipped).take(ROWS_IN_A_PAGE).collect()).await?,
    );
    rows.next =
        Some(skipped.saturating_add(ROWS_IN_A_PAGE)).filter(|next| *next < matching.len()).map(|next| next.to_string());

    let causes = board.causes();
    let examples =
        board.statuses(fleet, causes.iter().filter_map(|cause| cause.members.first().copied()).collect()).await?;
    let causes = causes.into_iter().zip(examples).map(|(cause, example)| {
        let reason = example.status.blockers().find(|reason| reason.rule == cause.rule);
        (cause, reason.map(|reason| reason.summary.clone()).unwrap_or_default())
    });
    let unseen = board.members.iter().filter(|member| member.lacks_verdict()).collect();
    let (causes, estimate, matching) = (causes.collect(), board.estimate(), matching.len());
    visit.show(&BoardPage { visit, board, causes, unseen, estimate, matching, rows, proposals })
}

fn filtered<'a>(visit: &Visit, board: &'a Board) -> Result<Vec<&'a Member>> {
    let (stage, cause) = (visit.query.parse::<Stage>("stage")?, visit.query.optional("cause"));
    let text = visit.query.optional("q").map(|text| text.to_lowercase());
    let has_cause = |member: &Member, cause: &str| match cause {
        UNSEEN => member.lacks_verdict(),
        rule => member.standing.blockers.iter().any(|blocker| blocker.rule == rule),
    };
    let matches = |member: &&Member| {
        stage.is_none_or(|stage| member.standing.stage == stage)
            && cause.as_ref().is_none_or(|cause| has_cause(member, cause))
            && text.as_ref().is_none_or(|text| member.cluster.to_string().to_lowercase().contains(text))
    };
    Ok(board.members.iter().filter(matches).collect())
}

impl BoardPage<'_> {
    /// A reason that only a preflight gives has no page, so its id is read as words.
    fn title(&self, rule: &str) -> String {
        let from_id = || rule.replace('-', " ").sentence().trim_end_matches('.').to_owned();
        self.visit.registry().find(rule).map_or_else(from_id, |rule| rule.title().to_owned())
    }

    fn path(&self, rest: &str) -> String {
        format!("/campaigns/{}{rest}", self.board.campaign.id)
    }

    /// The board, with its table limited in one way alone.
    fn only(&self, filter: &str, value: &str) -> String {
        let query = url::form_urlencoded::Serializer::new(String::new()).append_pair(filter, value).finish();
        format!("{}{}?{query}#clusters", self.visit.root, self.path(""))
    }
}

pub async fn fix_blocker(visit: &Visit) -> Reply {
    let fix = BlockerFix { rule: visit.form.text("rule").to_owned(), wave_size: None };
    let proposals = remediation::propose_for_blocker(&visit.app.remediator, &visit.actor, visit.id()?, fix).await?;
    let proposed: Option<Vec<_>> = proposals.results.iter().map(|(_, result)| result.remediation.as_ref()).collect();
    match (proposed.as_deref(), proposals.batch_id) {
        (Some(_), Some(batch)) => visit.go(format!("/batches/{batch}")),
        (Some([only]), None) => visit.go(format!("/remediations/{}", only.id)),
        // Asking again changes nothing, so the refusals are shown without a redirect.
        _ => show_with(visit, Some(proposals)).await,
    }
}

pub async fn export(visit: &Visit) -> Reply {
    campaign_export::export(&visit.app, &visit.actor, visit.id()?, visit.query.parse("format")?.unwrap_or_default())
        .await
}

pub async fn scan(visit: &Visit) -> Reply {
    let id: CampaignId = visit.id()?;
    campaigns::scan(&visit.app.fleet, &visit.actor, id).await?;
    visit.done(format!("/campaigns/{id}"), Notice::ScansQueued)
}

pub async fn end(visit: &Visit) -> Reply {
    let campaign = campaigns::get(&visit.app.fleet, &visit.actor, visit.id()?).await?.campaign;
    visit.require_typed(&campaign.version)?;
    campaigns::end(&visit.app.fleet, &visit.actor, campaign.id).await?;
    visit.go(format!("/campaigns/{}", campaign.id))
}
