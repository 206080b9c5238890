use actix_web::get;
use actix_web::web::{Data, Json, Path};
use utoipa_actix_web::service_config::ServiceConfig;

use crate::domain::{Actor, ClusterId, Result};
use crate::fleet::clusters;
use crate::fleet::watch_status::WatchStatus;
use crate::http::App;

pub fn routes(config: &mut ServiceConfig) {
    config.service(get_watch);
}

/// Read whether a cluster is scanned as soon as it changes
///
/// A workload cluster is watched through its management cluster.
#[utoipa::path(tag = "clusters", params(("id" = ClusterId, Path)), responses((status = 200, description = "The state of its watch", body = WatchStatus)))]
#[get("/clusters/{id}/watch")]
async fn get_watch(app: Data<App>, actor: Actor, id: Path<ClusterId>) -> Result<Json<WatchStatus>> {
    let cluster = clusters::get(&app.fleet, &actor, *id).await?;
    Ok(Json(app.fleet.watches.of(&cluster, app.clock.now())))
}
