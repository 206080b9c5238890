//! What the caller of the API should know although the request was carried out.

use std::collections::BTreeSet;

use actix_web::body::{self, BoxBody};
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::header::{self, HeaderValue};
use actix_web::middleware::Next;
use actix_web::web::Data;
use serde_json::{Value, json};
use url::form_urlencoded;

use super::App;
use super::openapi::Catalog;

const MOST_NAMED: usize = 10;
const LONGEST_NAME: usize = 64;

/// Middleware: puts each warning in a `Warning` header, as Kubernetes does, and in the `warnings` of a list.
pub async fn add_warnings(
    app: Data<App>,
    catalog: Data<Catalog>,
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> actix_web::Result<ServiceResponse> {
    let mut warnings = ignored_parameters(&catalog, &request);
    let mut response = next.call(request).await?;
    warnings.extend(app.store.outage().map(|outage| outage.to_string()));
    if warnings.is_empty() {
        return Ok(response);
    }
    for warning in &warnings {
        response.headers_mut().append(header::WARNING, HeaderValue::from_str(&format!("299 - {warning:?}"))?);
    }
    add_to_list(response, &warnings).await
}

/// A mistyped filter cannot be refused, since released clients may send parameters that were never read.
fn ignored_parameters(catalog: &Catalog, request: &ServiceRequest) -> Vec<String> {
    let given = form_urlencoded::parse(request.query_string().as_bytes());
    let given: BTreeSet<_> = given.map(|(name, _)| name).collect();
    if given.is_empty() {
        return Vec::new();
    }
    let Some(operation) = catalog.at(request.path()).find(|operation| operation.method == request.method()) else {
        return Vec::new();
    };
    let known = &operation.query_parameters;
    let warning = |name: &str| {
        let name: String = form_urlencoded::byte_serialize(name.as_bytes()).collect();
        let taken = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
        format!("the query parameter `{name:.LONGEST_NAME$}` was ignored: this route takes {taken}")
    };
    let ignored = given.iter().filter(|name| !known.iter().any(|known| known == *name));
    ignored.take(MOST_NAMED).map(|name| warning(name)).collect()
}

/// Other bodies stay as they are, since a client may send one back, and an unknown field would be refused.
async fn add_to_list(response: ServiceResponse, warnings: &[String]) -> actix_web::Result<ServiceResponse> {
    if response.headers().get(header::CONTENT_TYPE).is_none_or(|kind| kind != "application/json") {
        return Ok(response);
    }
    let (request, response) = response.into_parts();
    let (head, content) = response.into_parts();
    let mut content = body::to_bytes(content).await?;
    if let Ok(mut list) = serde_json::from_slice::<Value>(&content)
        && list["items"].is_array()
    {
        list["warnings"] = json!(warnings);
        content = list.to_string().into();
    }
    Ok(ServiceResponse::new(request, head.set_body(content).map_into_boxed_body()))
}
