//! Where each request goes, and through what.

use std::rc::Rc;
use std::sync::Arc;

use actix_web::body::BoxBody;
use actix_web::dev::{Extensions, ServiceRequest, ServiceResponse};
use actix_web::http::{StatusCode, header};
use actix_web::middleware::{Next, from_fn};
use actix_web::web::{self, Data, ServiceConfig};
use actix_web::{HttpRequest, HttpResponse, ResponseError};
use anyhow::anyhow;
use utoipa_actix_web::service_config::ServiceConfig as DocumentedConfig;

use super::openapi::{BASE, Catalog};
use super::problem::Problem;
use super::{App, api, auth, idempotency, limits, pages, warnings};
use crate::domain::{Error, Result, secret};
use crate::metrics;

const PROBLEM: &str = "application/problem+json";

/// A request passes the last `wrap` first.
pub fn configure(config: &mut ServiceConfig) {
    limits::configure(config);
    let versioned = web::scope(BASE)
        .configure(|config| api::routes(&mut DocumentedConfig::new(config)))
        .default_service(web::to(no_route))
        .wrap(from_fn(idempotency::run_once))
        .wrap(from_fn(make_room_for_kubeconfig))
        .wrap(from_fn(as_problem))
        .wrap(from_fn(warnings::add_warnings))
        .wrap(from_fn(auth::require_token));
    config.service(versioned);
    config.service(read_only("/api/openapi.json", document));
    config.service(read_only("/api/docs", async || web::Redirect::to("docs/")));
    config.service(read_only("/api/docs/{file:.*}", viewer));
    config.service(web::scope("/api").default_service(web::to(no_route)));
    config.service(read_only("/healthz", async || "ok\n"));
    config.service(read_only("/readyz", ready));
    config.service(read_only("/metrics", scrape).wrap(from_fn(guard_metrics)));
    config.service(web::scope("").configure(pages::routes).wrap(from_fn(auth::identify_visitor)));
}

fn read_only<F, Arguments>(path: &str, handler: F) -> actix_web::Resource
where
    F: actix_web::Handler<Arguments, Output: actix_web::Responder + 'static>,
    Arguments: actix_web::FromRequest + 'static,
{
    web::resource(path).get(handler.clone()).head(handler).default_service(web::to(async || wrong_method("GET, HEAD")))
}

fn wrong_method(allowed: &str) -> HttpResponse {
    let mut response =
        Problem::new(StatusCode::METHOD_NOT_ALLOWED, format!("this path takes {allowed}")).error_response();
    if let Ok(allowed) = allowed.parse() {
        response.headers_mut().insert(header::ALLOW, allowed);
    }
    response
}

async fn no_route(catalog: Data<Catalog>, request: HttpRequest) -> HttpResponse {
    let allowed: Vec<_> = catalog.at(request.path()).map(|operation| operation.method.as_str()).collect();
    if allowed.is_empty() { Error::NotFound("route").error_response() } else { wrong_method(&allowed.join(", ")) }
}

async fn make_room_for_kubeconfig(
    catalog: Data<Catalog>,
    mut request: ServiceRequest,
    next: Next<BoxBody>,
) -> actix_web::Result<ServiceResponse> {
    let method = request.method();
    if !method.is_safe() && catalog.at(request.path()).any(|it| it.method == method && it.takes_kubeconfig) {
        let mut data = Extensions::new();
        data.insert(limits::json_with_kubeconfig());
        request.add_data_container(Rc::new(data));
    }
    next.call(request).await
}

/// Turns the framework's own errors into problem documents.
async fn as_problem(request: ServiceRequest, next: Next<BoxBody>) -> actix_web::Result<ServiceResponse> {
    let response = next.call(request).await?;
    let status = response.status();
    if status.as_u16() < 400 || response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == PROBLEM) {
        return Ok(response);
    }
    let cause = response.response().error().map_or_else(|| status.to_string(), ToString::to_string);
    let error: actix_web::Error = match status {
        StatusCode::PAYLOAD_TOO_LARGE => Problem::new(status, limits::TOO_LARGE).into(),
        _ if status.is_server_error() => Error::Internal(anyhow!(cause)).into(),
        _ => Problem::new(status, cause).into(),
    };
    Ok(response.error_response(error))
}

async fn guard_metrics(
    app: Data<App>,
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> actix_web::Result<ServiceResponse> {
    let given = auth::bearer_token(request.request()).map(secret::digest).unwrap_or_default();
    match secret::configured(app.metrics_token.as_ref()) {
        Some(token) if !secret::same(&secret::digest(token), &given) => {
            let message = "send the metrics token as `Authorization: Bearer`";
            Ok(request.error_response(Error::Unauthenticated(message.to_owned())))
        }
        _ => next.call(request).await,
    }
}

/// A server that cannot write stays ready, or Kubernetes would cut people off from the page that says why.
async fn ready(app: Data<App>) -> Result<String> {
    if app.stopping.is_cancelled() {
        return Err(Error::Unavailable("the server is stopping".to_owned()));
    }
    let read = async { crate::store::access::users::any(&mut app.store.read().await?).await };
    read.await.map_err(|error| {
        tracing::error!(cause = error.cause(), "cannot read the database");
        Error::Unavailable("the database cannot be read".to_owned())
    })?;
    Ok(app.store.outage().map_or_else(|| "ok\n".to_owned(), |outage| format!("ready to read, but {outage}\n")))
}

async fn document(catalog: Data<Catalog>) -> HttpResponse {
    HttpResponse::Ok().content_type("application/json").body(catalog.document.clone())
}

async fn viewer(file: web::Path<String>) -> Result<HttpResponse> {
    // The default validator is an outside service.
    let config = utoipa_swagger_ui::Config::from("../openapi.json").use_base_layout().validator_url("none");
    let served = utoipa_swagger_ui::serve(&file, Arc::new(config));
    let file =
        served.map_err(|error| anyhow!("cannot serve the API viewer: {error}"))?.ok_or(Error::NotFound("file"))?;
    Ok(HttpResponse::Ok().content_type(file.content_type).body(file.bytes.to_vec()))
}

async fn scrape(app: Data<App>) -> Result<HttpResponse> {
    let text = metrics::render(&app.store, &app.fleet, &app.notifier).await?;
    Ok(HttpResponse::Ok().content_type(metrics::TEXT_FORMAT).body(text))
}
