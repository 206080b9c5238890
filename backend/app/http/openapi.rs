//! The OpenAPI document: what the handlers declare, and what is true of them all.

use actix_web::dev::ResourceDef;
use actix_web::http::Method;
use actix_web::web::Bytes;
use serde_json::{Value, json};
use utoipa::OpenApi;
use utoipa_actix_web::{AppExt, scope};

use super::api;
use super::problem::Problem;

pub const BASE: &str = "/api/v1";

#[derive(OpenApi)]
#[openapi(components(schemas(Problem)))]
struct Shared;

/// The document, and what the middleware learns from it.
pub struct Catalog {
    pub document: Bytes,
    operations: Vec<Operation>,
}

pub struct Operation {
    path: ResourceDef,
    pub method: Method,
    pub takes_kubeconfig: bool,
    pub query_parameters: Vec<String>,
}

impl Catalog {
    pub fn new(prefix: &str) -> anyhow::Result<Self> {
        let app = actix_web::App::new().into_utoipa_app().openapi(Shared::openapi());
        let (_, declared) = app.service(scope(BASE).configure(api::routes)).split_for_parts();
        let mut document = serde_json::to_value(declared)?;
        let schemas = document["components"]["schemas"].clone();
        let mut operations = Vec::new();
        for (path, methods) in document["paths"].as_object_mut().into_iter().flatten() {
            let has = |method: &str| methods.get(method).is_some();
            let is_editable = has("get") && (has("patch") || has("put"));
            for (method, operation) in methods.as_object_mut().into_iter().flatten() {
                let method: Method = method.to_uppercase().parse()?;
                add_common_parts(&method, operation);
                if is_editable {
                    add_revisions(&method, operation);
                }
                operations.push(Operation {
                    path: ResourceDef::new(path.as_str()),
                    method,
                    takes_kubeconfig: takes_kubeconfig(operation, &schemas),
                    query_parameters: query_parameters(operation),
                });
            }
        }
        add_warnings_to_lists(&mut document["components"]["schemas"]);
        document["info"] = json!({
            "title": "Unstick",
            "version": "1",
            "description": env!("CARGO_PKG_DESCRIPTION"),
            "license": { "name": env!("CARGO_PKG_LICENSE"), "identifier": env!("CARGO_PKG_LICENSE") },
        });
        document["servers"] = json!([{ "url": if prefix.is_empty() { "/" } else { prefix } }]);
        document["security"] = json!([{ "token": [] }]);
        document["components"]["securitySchemes"] = json!({ "token": { "type": "http", "scheme": "bearer" } });
        document["components"]["responses"]["Problem"] = json!({
            "description": "The request was not carried out. `detail` says why",
            "content": { "application/problem+json": { "schema": { "$ref": "#/components/schemas/Problem" } } },
        });
        document["components"]["parameters"]["IdempotencyKey"] = json!({
            "name": "Idempotency-Key",
            "in": "header",
            "description": "Makes the request safe to repeat for 24 hours: a repeat gets the first reply.",
            "schema": { "type": "string", "pattern": "^[!-~]{1,255}$" },
        });
        document["components"]["parameters"]["IfMatch"] = json!({
            "name": "If-Match",
            "in": "header",
            "description": "The `ETag` of an earlier reply. If there is a newer change, the request is refused with 412.",
            "schema": { "type": "string" },
        });
        Ok(Self { document: serde_json::to_vec(&document)?.into(), operations })
    }

    pub fn at(&self, path: &str) -> impl Iterator<Item = &Operation> {
        self.operations.iter().filter(move |operation| operation.path.is_match(path))
    }
}

fn add_common_parts(method: &Method, operation: &mut Value) {
    operation["operationId"] = camel_case(operation["operationId"].as_str().unwrap_or_default()).into();
    for status in ["4XX", "5XX"] {
        operation["responses"][status] = json!({ "$ref": "#/components/responses/Problem" });
    }
    if method == Method::POST {
        add_shared_parameter(operation, "IdempotencyKey");
    }
}

/// The middleware adds them, so no handler's type declares them.
fn add_warnings_to_lists(schemas: &mut Value) {
    for (_, list) in schemas.as_object_mut().into_iter().flatten().filter(|(name, _)| name.starts_with("Page_")) {
        list["properties"]["warnings"] = json!({
            "description": "What the `Warning` headers say. Absent if there are none.",
            "type": "array",
            "items": { "type": "string" },
        });
    }
}

fn add_revisions(method: &Method, operation: &mut Value) {
    if let Some(reply) = operation["responses"].get_mut("200") {
        reply["headers"]["ETag"] =
            json!({ "description": "Its revision, for `If-Match`.", "schema": { "type": "string" } });
    }
    if method != Method::GET {
        add_shared_parameter(operation, "IfMatch");
    }
}

fn add_shared_parameter(operation: &mut Value, name: &str) {
    let mut parameters = operation["parameters"].as_array().cloned().unwrap_or_default();
    parameters.push(json!({ "$ref": format!("#/components/parameters/{name}") }));
    operation["parameters"] = parameters.into();
}

fn query_parameters(operation: &Value) -> Vec<String> {
    let parameters = operation["parameters"].as_array().into_iter().flatten();
    let in_query = parameters.filter(|parameter| parameter["in"] == "query");
    in_query.filter_map(|parameter| Some(parameter["name"].as_str()?.to_owned())).collect()
}

/// An operation without an id of its own has its function's name.
fn camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    let capitalised = words.filter_map(|word| word.split_at_checked(1)).map(|(head, tail)| head.to_uppercase() + tail);
    std::iter::once(first).chain(capitalised).collect()
}

fn takes_kubeconfig(operation: &Value, schemas: &Value) -> bool {
    let body = &operation["requestBody"]["content"]["application/json"]["schema"];
    let named = body["$ref"].as_str().and_then(|reference| schemas.get(reference.rsplit('/').next()?));
    named.unwrap_or(body)["properties"].get("kubeconfig").is_some()
}
