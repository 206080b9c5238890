use actix_web::web::{Data, Json, Path, Query};
use actix_web::{HttpResponse, delete, get, patch, post, put};

use crate::access::users::{self, NewUser, PasswordChange, UserChange};
use crate::domain::{Actor, Editable, Page, Paging, Result, UserFilter, UserId};
use crate::http::App;
use crate::http::api::etag;
use crate::http::api::replies::{MeReply, UserReply};

/// Who the caller is, and what they may do
#[utoipa::path(tag = "access", operation_id = "getMe", responses((status = 200, description = "The caller", body = MeReply)))]
#[get("/me")]
pub async fn me(app: Data<App>, actor: Actor) -> Result<Json<MeReply>> {
    Ok(Json(users::me(&app.access, &actor).await?.into()))
}

/// Change the password of the user whose token this is
#[utoipa::path(tag = "access", operation_id = "changePassword",
    responses((status = 204, description = "Changed, and the user's sessions ended")))]
#[put("/me/password")]
pub async fn change_password(app: Data<App>, actor: Actor, change: Json<PasswordChange>) -> Result<HttpResponse> {
    users::change_password(&app.access, &actor, change.0).await?;
    Ok(HttpResponse::NoContent().finish())
}

/// List users by name
#[utoipa::path(tag = "access", operation_id = "listUsers", params(UserFilter, Paging),
    responses((status = 200, description = "A page of users", body = Page<UserReply>)))]
#[get("/users")]
pub async fn list(
    app: Data<App>,
    actor: Actor,
    filter: Query<UserFilter>,
    paging: Query<Paging>,
) -> Result<Json<Page<UserReply>>> {
    Ok(Json(users::list(&app.access, &actor, &filter, &paging).await?.map(Into::into)))
}

/// Add a local user
#[utoipa::path(tag = "access", operation_id = "createUser",
    responses((status = 201, description = "The new user", body = UserReply)))]
#[post("/users")]
pub async fn create(app: Data<App>, actor: Actor, new: Json<NewUser>) -> Result<HttpResponse> {
    Ok(HttpResponse::Created().json(UserReply::from(users::create(&app.access, &actor, new.0).await?)))
}

/// Get a user
#[utoipa::path(tag = "access", operation_id = "getUser", params(("id" = UserId, Path)),
    responses((status = 200, description = "The user", body = UserReply)))]
#[get("/users/{id}")]
pub async fn get(app: Data<App>, actor: Actor, id: Path<UserId>) -> Result<HttpResponse> {
    let user = users::get(&app.access, &actor, *id).await?;
    Ok(etag::tagged(user.revision(), UserReply::from(user)))
}

/// Change a local user's role, clusters or password
#[utoipa::path(tag = "access", operation_id = "updateUser", params(("id" = UserId, Path)),
    responses((status = 200, description = "The changed user", body = UserReply)))]
#[patch("/users/{id}")]
pub async fn update(app: Data<App>, actor: Actor, id: Path<UserId>, change: Json<UserChange>) -> Result<HttpResponse> {
    let user = users::update(&app.access, &actor, *id, change.0).await?;
    Ok(etag::tagged(user.revision(), UserReply::from(user)))
}

/// Remove a user, end their sessions and revoke their tokens
#[utoipa::path(tag = "access", operation_id = "removeUser", params(("id" = UserId, Path)),
    responses((status = 204, description = "Removed")))]
#[delete("/users/{id}")]
pub async fn remove(app: Data<App>, actor: Actor, id: Path<UserId>) -> Result<HttpResponse> {
    users::remove(&app.access, &actor, *id).await?;
    Ok(HttpResponse::NoContent().finish())
}
