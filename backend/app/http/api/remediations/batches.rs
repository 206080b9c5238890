use actix_web::web::{Bytes, Data, Json, Path, Query};
use actix_web::{HttpResponse, get, post};
use utoipa_actix_web::service_config::ServiceConfig;

use crate::domain::{Actor, BatchId, Page, Paging, Result};
use crate::http::App;
use crate::http::api::body::optional;
use crate::remediation::batches::{self, Batch, BatchFilter, DroppedMember, NewBatch};
use crate::remediation::{Approval, Rejection};

pub fn routes(config: &mut ServiceConfig) {
    config.service(create).service(list).service(show).service(approve).service(reject).service(drop_member);
}

/// Gather proposals of one rule for a single approval
#[utoipa::path(
    tag = "remediations", operation_id = "createBatch", request_body = NewBatch,
    responses((status = 201, description = "The batch", body = Batch)),
)]
#[post("/batches")]
async fn create(app: Data<App>, actor: Actor, body: Json<NewBatch>) -> Result<HttpResponse> {
    Ok(HttpResponse::Created().json(batches::create(&app.remediator, &actor, body.0).await?))
}

/// List batches, newest first
#[utoipa::path(
    tag = "remediations", operation_id = "listBatches", params(BatchFilter, Paging),
    responses((status = 200, description = "A page of batches", body = Page<Batch>)),
)]
#[get("/batches")]
async fn list(
    app: Data<App>,
    actor: Actor,
    filter: Query<BatchFilter>,
    paging: Query<Paging>,
) -> Result<Json<Page<Batch>>> {
    Ok(Json(batches::list(&app.remediator, &actor, &filter, &paging).await?))
}

/// Show a batch
#[utoipa::path(
    tag = "remediations", operation_id = "getBatch", params(("id" = BatchId, Path)),
    responses((status = 200, description = "The batch", body = Batch)),
)]
#[get("/batches/{id}")]
async fn show(app: Data<App>, actor: Actor, id: Path<BatchId>) -> Result<Json<Batch>> {
    Ok(Json(batches::get(&app.remediator, &actor, *id).await?))
}

/// Approve every member of a batch
#[utoipa::path(
    tag = "remediations", operation_id = "approveBatch", params(("id" = BatchId, Path)), request_body = Approval,
    responses((status = 202, description = "One cluster goes first, then the waves", body = Batch)),
)]
#[post("/batches/{id}/approve")]
async fn approve(app: Data<App>, actor: Actor, id: Path<BatchId>, body: Json<Approval>) -> Result<HttpResponse> {
    Ok(HttpResponse::Accepted().json(batches::approve(&app.remediator, &actor, *id, body.0).await?))
}

/// Reject the members of a batch that have not started
#[utoipa::path(
    tag = "remediations", operation_id = "rejectBatch", params(("id" = BatchId, Path)), request_body = Option<Rejection>,
    responses((status = 200, description = "The batch", body = Batch)),
)]
#[post("/batches/{id}/reject")]
async fn reject(app: Data<App>, actor: Actor, id: Path<BatchId>, body: Bytes) -> Result<Json<Batch>> {
    Ok(Json(batches::reject(&app.remediator, &actor, *id, optional::<Rejection>(&body)?).await?))
}

/// Take one member that has not started out of a batch
#[utoipa::path(
    tag = "remediations", operation_id = "dropBatchMember", params(("id" = BatchId, Path)), request_body = DroppedMember,
    responses((status = 200, description = "The batch, in which that member is rejected", body = Batch)),
)]
#[post("/batches/{id}/drop")]
async fn drop_member(
    app: Data<App>,
    actor: Actor,
    id: Path<BatchId>,
    body: Json<DroppedMember>,
) -> Result<Json<Batch>> {
    Ok(Json(batches::drop_member(&app.remediator, &actor, *id, body.0).await?))
}
