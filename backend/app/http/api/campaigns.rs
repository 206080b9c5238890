use actix_web::web::{Data, Json, Path, Query};
use actix_web::{HttpResponse, delete, get, post};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_actix_web::service_config::ServiceConfig;

use super::campaign_export::{self, Format};
use super::replies::{BlockerProposalsReply, CampaignReply, CampaignSummaryReply};
use crate::domain::{Actor, CampaignId, Page, Paging, Result, ScanId};
use crate::fleet::campaigns::{self, Board, NewCampaign};
use crate::http::App;
use crate::remediation::{self, BlockerFix};

pub fn routes(config: &mut ServiceConfig) {
    config.service(create_campaign).service(list_campaigns).service(get_campaign).service(end_campaign);
    config.service(export_campaign).service(scan_campaign).service(fix_campaign_blocker);
}

async fn with_clusters(app: &App, board: Board) -> Result<CampaignReply> {
    Ok(CampaignReply::new(&board, board.statuses(&app.fleet, board.members.iter().collect()).await?))
}

/// Start following an upgrade
///
/// Scans its clusters, and waits up to 15 seconds for their verdicts. It upgrades nothing.
#[utoipa::path(tag = "campaigns", responses((status = 201, description = "The campaign", body = CampaignReply)))]
#[post("/campaigns")]
async fn create_campaign(app: Data<App>, actor: Actor, body: Json<NewCampaign>) -> Result<HttpResponse> {
    let board = campaigns::create(&app.fleet, &actor, body.0).await?;
    Ok(HttpResponse::Created().json(with_clusters(&app, board).await?))
}

/// List campaigns, newest first
#[utoipa::path(
    tag = "campaigns", params(Paging),
    responses((status = 200, description = "A page of campaigns", body = Page<CampaignSummaryReply>)),
)]
#[get("/campaigns")]
async fn list_campaigns(
    app: Data<App>,
    actor: Actor,
    paging: Query<Paging>,
) -> Result<Json<Page<CampaignSummaryReply>>> {
    Ok(Json(campaigns::list(&app.fleet, &actor, &paging).await?.map(|board| (&board).into())))
}

/// Show a campaign, with each cluster's stage, hops and verdict
#[utoipa::path(
    tag = "campaigns", params(("id" = CampaignId, Path)),
    responses((status = 200, description = "The campaign", body = CampaignReply)),
)]
#[get("/campaigns/{id}")]
async fn get_campaign(app: Data<App>, actor: Actor, id: Path<CampaignId>) -> Result<Json<CampaignReply>> {
    Ok(Json(with_clusters(&app, campaigns::get(&app.fleet, &actor, *id).await?).await?))
}

/// End a campaign, and keep it as it stands
#[utoipa::path(tag = "campaigns", params(("id" = CampaignId, Path)), responses((status = 204, description = "Ended")))]
#[delete("/campaigns/{id}")]
async fn end_campaign(app: Data<App>, actor: Actor, id: Path<CampaignId>) -> Result<HttpResponse> {
    campaigns::end(&app.fleet, &actor, *id).await?;
    Ok(HttpResponse::NoContent().finish())
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ExportQuery {
    /// CSV by default.
    #[param(inline)]
    format: Option<Format>,
}

/// Download a campaign as CSV or Markdown
#[utoipa::path(
    tag = "campaigns", params(("id" = CampaignId, Path), ExportQuery),
    responses((status = 200, description = "The file", content((String = "text/csv"), (String = "text/markdown")))),
)]
#[get("/campaigns/{id}/export")]
async fn export_campaign(
    app: Data<App>,
    actor: Actor,
    id: Path<CampaignId>,
    query: Query<ExportQuery>,
) -> Result<HttpResponse> {
    campaign_export::export(&app, &actor, *id, query.format.unwrap_or_default()).await
}

/// Scan a campaign's clusters now
#[utoipa::path(
    tag = "campaigns", params(("id" = CampaignId, Path)),
    responses((status = 202, description = "The ids of the scans", body = Page<ScanId>)),
)]
#[post("/campaigns/{id}/scans")]
async fn scan_campaign(app: Data<App>, actor: Actor, id: Path<CampaignId>) -> Result<HttpResponse> {
    Ok(HttpResponse::Accepted().json(Page::whole(campaigns::scan(&app.fleet, &actor, *id).await?)))
}

/// Propose a batch of fixes for one of a campaign's blockers
#[utoipa::path(
    tag = "campaigns", params(("id" = CampaignId, Path)), request_body = BlockerFix,
    responses((status = 200, description = "The batch, and each proposal or why there is none", body = BlockerProposalsReply)),
)]
#[post("/campaigns/{id}/batches")]
async fn fix_campaign_blocker(
    app: Data<App>,
    actor: Actor,
    id: Path<CampaignId>,
    body: Json<BlockerFix>,
) -> Result<Json<BlockerProposalsReply>> {
    Ok(Json(remediation::propose_for_blocker(&app.remediator, &actor, *id, body.0).await?.into()))
}
