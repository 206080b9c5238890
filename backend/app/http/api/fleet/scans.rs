use actix_web::http::header;
use actix_web::web::{Data, Json, Path, Payload, Query};
use actix_web::{HttpResponse, get, post};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_actix_web::service_config::ServiceConfig;

use crate::domain::{Actor, ClusterId, Page, Paging, Result, ScanFilter, ScanId};
use crate::fleet::scans;
use crate::fleet::uploads;
use crate::http::App;
use crate::http::api::replies::ScanReply;

pub fn routes(config: &mut ServiceConfig) {
    config.service(request_scan);
    config.service(list_scans);
    config.service(get_scan);
    config.service(upload_snapshot);
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Site {
    /// What to call the cluster. A later upload under the same name is a new scan of it.
    name: String,
    /// With true, takes a snapshot that is older than the last one, or of another cluster, such as a rebuilt one.
    replace: Option<bool>,
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
struct Detail {
    /// With false, `blindSpots` is empty and only `blindSpotCount` tells of them.
    include_blind_spots: Option<bool>,
}

/// Scan a cluster now
#[utoipa::path(tag = "scans", params(("id" = ClusterId, Path)), responses((status = 202, description = "Queued", body = ScanReply)))]
#[post("/clusters/{id}/scans")]
async fn request_scan(app: Data<App>, actor: Actor, id: Path<ClusterId>) -> Result<HttpResponse> {
    Ok(HttpResponse::Accepted().json(ScanReply::from(scans::request(&app.fleet, &actor, *id).await?)))
}

/// List scans, newest first
#[utoipa::path(tag = "scans", params(ScanFilter, Detail, Paging), responses((status = 200, description = "A page of scans", body = Page<ScanReply>)))]
#[get("/scans")]
async fn list_scans(
    app: Data<App>,
    actor: Actor,
    filter: Query<ScanFilter>,
    detail: Query<Detail>,
    paging: Query<Paging>,
) -> Result<Json<Page<ScanReply>>> {
    let most_blind_spots = if detail.include_blind_spots == Some(false) { 0 } else { u32::MAX };
    Ok(Json(scans::list(&app.fleet, &actor, &filter, &paging, most_blind_spots).await?.map(Into::into)))
}

/// Read a scan
#[utoipa::path(tag = "scans", params(("id" = ScanId, Path)), responses((status = 200, description = "The scan", body = ScanReply)))]
#[get("/scans/{id}")]
async fn get_scan(app: Data<App>, actor: Actor, id: Path<ScanId>) -> Result<Json<ScanReply>> {
    Ok(Json(scans::get(&app.fleet, &actor, *id).await?.into()))
}

/// Upload a snapshot or a dump
///
/// The body is the file: a `.tar.gz`, YAML or JSON, of at most 256 MiB. Uploads are checked one at a time.
/// One that is of another cluster than the last under that name, or older, is refused with 409.
#[utoipa::path(tag = "scans", params(Site), request_body(content = String, content_type = "application/octet-stream"), responses((status = 201, description = "Checked", body = ScanReply)))]
#[post("/snapshots")]
async fn upload_snapshot(app: Data<App>, actor: Actor, site: Query<Site>, body: Payload) -> Result<HttpResponse> {
    uploads::require_permission(&actor)?;
    let file = app.fleet.uploads.receive(body).await?;
    let uploaded = uploads::upload(&app.fleet, &actor, &site.name, file, site.replace.unwrap_or(false)).await?;
    let mut reply = HttpResponse::Created();
    if let Some(time) = uploaded.replaced_newer {
        let warning = format!("it may be older than the upload that it replaced: nothing in it is as recent as {time}");
        reply.append_header((header::WARNING, format!("299 - {warning:?}")));
    }
    Ok(reply.json(ScanReply::from(uploaded.scan)))
}
