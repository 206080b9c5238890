use actix_web::web::{Data, Json};
use actix_web::{HttpResponse, get, put};
use utoipa_actix_web::service_config::ServiceConfig;

use crate::domain::{Actor, Editable, FleetWindows, Result};
use crate::fleet::windows;
use crate::http::App;
use crate::http::api::etag::tagged;

pub fn routes(config: &mut ServiceConfig) {
    config.service(get_fleet_windows);
    config.service(set_fleet_windows);
}

/// Read the fleet's maintenance windows
#[utoipa::path(tag = "clusters", responses((status = 200, description = "They apply where a cluster has none", body = FleetWindows)))]
#[get("/settings/windows")]
async fn get_fleet_windows(app: Data<App>, actor: Actor) -> Result<HttpResponse> {
    let windows = windows::get(&app.fleet, &actor).await?;
    Ok(tagged(windows.revision(), windows))
}

/// Replace the fleet's maintenance windows
#[utoipa::path(tag = "clusters", responses((status = 200, description = "They apply at once", body = FleetWindows)))]
#[put("/settings/windows")]
async fn set_fleet_windows(app: Data<App>, actor: Actor, body: Json<FleetWindows>) -> Result<HttpResponse> {
    let windows = windows::set(&app.fleet, &actor, body.0).await?;
    Ok(tagged(windows.revision(), windows))
}
