use actix_web::web::{Data, Json, Path, Query};
use actix_web::{HttpResponse, delete, get, patch, post};

use crate::domain::{Actor, DestinationId, Editable, Page, Paging, Result};
use crate::http::App;
use crate::http::api::etag;
use crate::integrations::KindInfo;
use crate::notify::{Destination, DestinationChange, DestinationFilter, NewDestination, destinations};

/// List the kinds of destination and their settings
#[utoipa::path(
    tag = "destinations",
    operation_id = "listDestinationKinds",
    responses((status = 200, description = "All kinds", body = Page<KindInfo>)),
)]
#[get("/destination-kinds")]
pub async fn kinds(actor: Actor) -> Result<Json<Page<KindInfo>>> {
    Ok(Json(Page::whole(destinations::kinds(&actor)?)))
}

/// List destinations
#[utoipa::path(
    tag = "destinations",
    operation_id = "listDestinations",
    params(DestinationFilter, Paging),
    responses((status = 200, description = "Destinations by name", body = Page<Destination>)),
)]
#[get("/destinations")]
pub async fn list(
    app: Data<App>,
    actor: Actor,
    filter: Query<DestinationFilter>,
    paging: Query<Paging>,
) -> Result<Json<Page<Destination>>> {
    destinations::list(&app.notifier, &actor, &filter, &paging).await.map(Json)
}

/// Add a destination
#[utoipa::path(
    tag = "destinations",
    operation_id = "createDestination",
    request_body = NewDestination,
    responses((status = 201, description = "The destination, without its secrets", body = Destination)),
)]
#[post("/destinations")]
pub async fn create(app: Data<App>, actor: Actor, new: Json<NewDestination>) -> Result<HttpResponse> {
    Ok(HttpResponse::Created().json(destinations::create(&app.notifier, &actor, new.into_inner()).await?))
}

/// Get a destination
#[utoipa::path(
    tag = "destinations",
    operation_id = "getDestination",
    params(("id" = DestinationId, Path, description = "The destination")),
    responses((status = 200, description = "The destination, without its secrets", body = Destination)),
)]
#[get("/destinations/{id}")]
pub async fn get(app: Data<App>, actor: Actor, id: Path<DestinationId>) -> Result<HttpResponse> {
    let destination = destinations::get(&app.notifier, &actor, *id).await?;
    Ok(etag::tagged(destination.revision(), destination))
}

/// Change a destination
///
/// When its server changes, its secrets must be sent again.
#[utoipa::path(
    tag = "destinations",
    operation_id = "updateDestination",
    params(("id" = DestinationId, Path, description = "The destination")),
    request_body = DestinationChange,
    responses((status = 200, description = "The destination, without its secrets", body = Destination)),
)]
#[patch("/destinations/{id}")]
pub async fn update(
    app: Data<App>,
    actor: Actor,
    id: Path<DestinationId>,
    change: Json<DestinationChange>,
) -> Result<HttpResponse> {
    let destination = destinations::update(&app.notifier, &actor, *id, change.into_inner()).await?;
    Ok(etag::tagged(destination.revision(), destination))
}

/// Remove a destination and its deliveries
#[utoipa::path(
    tag = "destinations",
    operation_id = "deleteDestination",
    params(("id" = DestinationId, Path, description = "The destination")),
    responses((status = 204, description = "It is removed")),
)]
#[delete("/destinations/{id}")]
pub async fn delete(app: Data<App>, actor: Actor, id: Path<DestinationId>) -> Result<HttpResponse> {
    destinations::delete(&app.notifier, &actor, *id).await?;
    Ok(HttpResponse::NoContent().finish())
}
