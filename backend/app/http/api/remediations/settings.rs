use actix_web::web::{Data, Json};
use actix_web::{HttpResponse, get, put};
use utoipa_actix_web::service_config::ServiceConfig;

use crate::domain::{Actor, Editable, Result};
use crate::http::App;
use crate::http::api::etag;
use crate::remediation::settings::{self, FixSettings, FixSettingsChange};

pub fn routes(config: &mut ServiceConfig) {
    config.service(show).service(change);
}

/// Show the fleet's settings for fixes
#[utoipa::path(
    tag = "settings", operation_id = "getFixSettings",
    responses((status = 200, description = "The settings", body = FixSettings)),
)]
#[get("/settings/fixes")]
async fn show(app: Data<App>, actor: Actor) -> Result<HttpResponse> {
    let settings = settings::get(&app.remediator, &actor).await?;
    Ok(etag::tagged(settings.revision(), settings))
}

/// Change the fleet's settings for fixes
#[utoipa::path(
    tag = "settings", operation_id = "changeFixSettings", request_body = FixSettingsChange,
    responses((status = 200, description = "The settings", body = FixSettings)),
)]
#[put("/settings/fixes")]
async fn change(app: Data<App>, actor: Actor, body: Json<FixSettingsChange>) -> Result<HttpResponse> {
    let settings = settings::change(&app.remediator, &actor, body.0).await?;
    Ok(etag::tagged(settings.revision(), settings))
}
