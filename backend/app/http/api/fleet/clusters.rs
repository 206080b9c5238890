use actix_web::web::{Data, Json, Path, Query};
use actix_web::{HttpResponse, delete, get, patch, post};
use serde::Deserialize;
use unstick_rules::{Overview, TreeRow};
use utoipa::IntoParams;
use utoipa_actix_web::service_config::ServiceConfig;

use crate::domain::{Actor, ClusterId, Editable, Page, Paging, Result};
use crate::fleet::clusters::{self, ClusterChange, ClusterFilter, Registration};
use crate::fleet::in_force::{self, SettingsInForce};
use crate::fleet::preflight::{self, ClusterPreflight, PreflightRequest};
use crate::fleet::probe::{self, MissingPermissions, Probe, ProbeRequest};
use crate::http::App;
use crate::http::api::etag::tagged;
use crate::http::api::replies::ClusterReply;

pub fn routes(config: &mut ServiceConfig) {
    config.service(register_cluster);
    config.service(list_clusters);
    config.service(probe_kubeconfig);
    config.service(get_cluster);
    config.service(change_cluster);
    config.service(remove_cluster);
    config.service(get_cluster_overview);
    config.service(get_cluster_settings);
    config.service(get_cluster_tree);
    config.service(list_missing_permissions);
    config.service(run_preflight);
}

/// Register a cluster
///
/// Its first scan starts at once. A cluster that cannot be reached is registered all the same, and has a blind spot.
/// One that was removed earlier gets its id and its history back.
#[utoipa::path(tag = "clusters", responses((status = 201, description = "Registered", body = ClusterReply)))]
#[post("/clusters")]
async fn register_cluster(app: Data<App>, actor: Actor, body: Json<Registration>) -> Result<HttpResponse> {
    Ok(HttpResponse::Created().json(ClusterReply::from(clusters::register(&app.fleet, &actor, body.0).await?)))
}

/// List clusters
///
/// Registered ones, and the workload clusters that they bring, by name.
#[utoipa::path(tag = "clusters", params(ClusterFilter, Paging), responses((status = 200, description = "A page of clusters", body = Page<ClusterReply>)))]
#[get("/clusters")]
async fn list_clusters(
    app: Data<App>,
    actor: Actor,
    filter: Query<ClusterFilter>,
    paging: Query<Paging>,
) -> Result<Json<Page<ClusterReply>>> {
    Ok(Json(clusters::list(&app.fleet, &actor, &filter, &paging).await?.map(Into::into)))
}

/// Test a kubeconfig without registering it
#[utoipa::path(tag = "clusters", responses((status = 200, description = "What it reaches, and the permissions that it lacks", body = Probe)))]
#[post("/probes")]
async fn probe_kubeconfig(app: Data<App>, actor: Actor, body: Json<ProbeRequest>) -> Result<Json<Probe>> {
    probe::kubeconfig(&app.fleet, &actor, &body).await.map(Json)
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
struct Lookup {
    /// With true, a cluster that was removed is found too.
    include_removed: Option<bool>,
}

/// Read a cluster
#[utoipa::path(tag = "clusters", params(("id" = ClusterId, Path), Lookup), responses((status = 200, description = "The cluster", body = ClusterReply)))]
#[get("/clusters/{id}")]
async fn get_cluster(app: Data<App>, actor: Actor, id: Path<ClusterId>, lookup: Query<Lookup>) -> Result<HttpResponse> {
    let cluster = match lookup.include_removed {
        Some(true) => clusters::get_even_if_removed(&app.fleet, &actor, *id).await?,
        _ => clusters::get(&app.fleet, &actor, *id).await?,
    };
    Ok(tagged(cluster.revision(), ClusterReply::from(cluster)))
}

/// Read the settings that apply to a cluster, inherited ones included
#[utoipa::path(tag = "clusters", params(("id" = ClusterId, Path)), responses((status = 200, description = "Each with where it was set", body = SettingsInForce)))]
#[get("/clusters/{id}/settings")]
async fn get_cluster_settings(app: Data<App>, actor: Actor, id: Path<ClusterId>) -> Result<Json<SettingsInForce>> {
    in_force::get(&app.fleet, &actor, *id).await.map(Json)
}

/// Change a cluster, or replace its credentials
#[utoipa::path(tag = "clusters", params(("id" = ClusterId, Path)), responses((status = 200, description = "Changed", body = ClusterReply)))]
#[patch("/clusters/{id}")]
async fn change_cluster(
    app: Data<App>,
    actor: Actor,
    id: Path<ClusterId>,
    body: Json<ClusterChange>,
) -> Result<HttpResponse> {
    let cluster = clusters::change(&app.fleet, &actor, *id, body.0).await?;
    Ok(tagged(cluster.revision(), ClusterReply::from(cluster)))
}

/// Remove a cluster
///
/// Its credentials are forgotten, and its history is kept. One that its management cluster also brings stays, and
/// is reached through that one from then on.
#[utoipa::path(tag = "clusters", params(("id" = ClusterId, Path)), responses((status = 204, description = "Removed")))]
#[delete("/clusters/{id}")]
async fn remove_cluster(app: Data<App>, actor: Actor, id: Path<ClusterId>) -> Result<HttpResponse> {
    clusters::remove(&app.fleet, &actor, *id).await?;
    Ok(HttpResponse::NoContent().finish())
}

/// Read a cluster's control plane, pools and machines
#[utoipa::path(tag = "clusters", params(("id" = ClusterId, Path)), responses((status = 200, description = "As its last scan saw them", body = Overview)))]
#[get("/clusters/{id}/overview")]
async fn get_cluster_overview(app: Data<App>, actor: Actor, id: Path<ClusterId>) -> Result<Json<Overview>> {
    clusters::overview(&app.fleet, &actor, *id).await.map(Json)
}

/// Read a cluster's objects as a tree, with the trail to each cause marked
#[utoipa::path(tag = "clusters", params(("id" = ClusterId, Path)), responses((status = 200, description = "As its last scan saw them, each after its parent", body = Page<TreeRow>)))]
#[get("/clusters/{id}/tree")]
async fn get_cluster_tree(app: Data<App>, actor: Actor, id: Path<ClusterId>) -> Result<Json<Page<TreeRow>>> {
    Ok(Json(Page::whole(clusters::tree(&app.fleet, &actor, *id).await?)))
}

/// List the permissions that a cluster's credentials lack
#[utoipa::path(tag = "clusters", params(("id" = ClusterId, Path)), responses((status = 200, description = "One item for each API server", body = Page<MissingPermissions>)))]
#[get("/clusters/{id}/permissions")]
async fn list_missing_permissions(
    app: Data<App>,
    actor: Actor,
    id: Path<ClusterId>,
) -> Result<Json<Page<MissingPermissions>>> {
    Ok(Json(Page::whole(probe::permissions(&app.fleet, &actor, *id).await?)))
}

/// Check what would block an upgrade
#[utoipa::path(tag = "clusters", params(("id" = ClusterId, Path)), responses((status = 200, description = "A verdict for the cluster, or for each that it manages", body = Page<ClusterPreflight>)))]
#[post("/clusters/{id}/preflight")]
async fn run_preflight(
    app: Data<App>,
    actor: Actor,
    id: Path<ClusterId>,
    body: Json<PreflightRequest>,
) -> Result<Json<Page<ClusterPreflight>>> {
    Ok(Json(Page::whole(preflight::run(&app.fleet, &actor, *id, body.0).await?)))
}
