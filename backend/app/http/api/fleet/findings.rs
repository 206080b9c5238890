use actix_web::web::{Data, Json, Path, Query};
use actix_web::{HttpResponse, get, patch, post};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_actix_web::service_config::ServiceConfig;

use crate::domain::{Actor, Editable, FindingFilter, FindingId, Page, Paging, Result};
use crate::fleet::findings::{self, Comment, FindingChange};
use crate::fleet::trends::{self, Trend, TrendQuery};
use crate::http::App;
use crate::http::api::etag;
use crate::http::api::replies::{EventReply, FindingReply};

pub fn routes(config: &mut ServiceConfig) {
    config.service(list_findings);
    config.service(get_finding);
    config.service(change_finding);
    config.service(list_finding_events);
    config.service(comment_on_finding);
    config.service(get_trend);
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
struct Detail {
    /// With false, `fix` is null and only `hasFix` tells of one. A fix can take tens of kilobytes.
    include_fix: Option<bool>,
}

/// List findings
#[utoipa::path(tag = "findings", params(FindingFilter, Detail, Paging), responses((status = 200, description = "A page of findings", body = Page<FindingReply>)))]
#[get("/findings")]
async fn list_findings(
    app: Data<App>,
    actor: Actor,
    filter: Query<FindingFilter>,
    detail: Query<Detail>,
    paging: Query<Paging>,
) -> Result<Json<Page<FindingReply>>> {
    let page = match detail.include_fix {
        Some(false) => findings::list(&app.fleet, &actor, &filter, &paging).await?,
        _ => findings::list_with_fixes(&app.fleet, &actor, &filter, &paging).await?,
    };
    Ok(Json(page.map(Into::into)))
}

/// Read a finding
#[utoipa::path(tag = "findings", params(("id" = FindingId, Path)), responses((status = 200, description = "The finding", body = FindingReply)))]
#[get("/findings/{id}")]
async fn get_finding(app: Data<App>, actor: Actor, id: Path<FindingId>) -> Result<HttpResponse> {
    let record = findings::get(&app.fleet, &actor, *id).await?;
    Ok(etag::tagged(record.revision(), FindingReply::from(record)))
}

/// Link a finding to an outside ticket
#[utoipa::path(tag = "findings", params(("id" = FindingId, Path)), responses((status = 200, description = "Changed", body = FindingReply)))]
#[patch("/findings/{id}")]
async fn change_finding(
    app: Data<App>,
    actor: Actor,
    id: Path<FindingId>,
    body: Json<FindingChange>,
) -> Result<HttpResponse> {
    let record = findings::change(&app.fleet, &actor, *id, body.0).await?;
    Ok(etag::tagged(record.revision(), FindingReply::from(record)))
}

/// Read a finding's timeline
#[utoipa::path(tag = "findings", params(("id" = FindingId, Path), Paging), responses((status = 200, description = "Changes, comments and remediations, newest first", body = Page<EventReply>)))]
#[get("/findings/{id}/events")]
async fn list_finding_events(
    app: Data<App>,
    actor: Actor,
    id: Path<FindingId>,
    paging: Query<Paging>,
) -> Result<Json<Page<EventReply>>> {
    Ok(Json(findings::timeline(&app.fleet, &actor, *id, &paging).await?.map(Into::into)))
}

/// Comment on a finding
#[utoipa::path(tag = "findings", params(("id" = FindingId, Path)), responses((status = 204, description = "Added to its timeline")))]
#[post("/findings/{id}/comments")]
async fn comment_on_finding(
    app: Data<App>,
    actor: Actor,
    id: Path<FindingId>,
    body: Json<Comment>,
) -> Result<HttpResponse> {
    findings::comment(&app.fleet, &actor, *id, body.0).await?;
    Ok(HttpResponse::NoContent().finish())
}

/// Count findings by day
#[utoipa::path(tag = "findings", params(TrendQuery), responses((status = 200, description = "Open findings over time, and the time to fix", body = Trend)))]
#[get("/trend")]
async fn get_trend(app: Data<App>, actor: Actor, query: Query<TrendQuery>) -> Result<Json<Trend>> {
    trends::get(&app.fleet, &actor, &query).await.map(Json)
}
