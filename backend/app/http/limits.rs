//! How large a body may be, and what the caller is told about a request that cannot be read.

use actix_web::ResponseError;
use actix_web::error::{JsonPayloadError, UrlencodedError};
use actix_web::http::StatusCode;
use actix_web::web::{FormConfig, JsonConfig, PathConfig, PayloadConfig, QueryConfig, ServiceConfig};
use serde_json::error::Category;

use super::problem::Problem;
use crate::domain::Error;

const BODY: usize = 1024 * 1024;
pub const TOO_LARGE: &str = "the body is over the limit of 1 MiB";
/// Room for a kubeconfig of 1 MiB once it is escaped.
pub const WITH_KUBECONFIG: usize = 4 * BODY;

pub fn configure(config: &mut ServiceConfig) {
    config.app_data(json(BODY, TOO_LARGE)).app_data(PayloadConfig::new(BODY));
    config.app_data(FormConfig::default().limit(WITH_KUBECONFIG).error_handler(|error, _| form_error(error)));
    config.app_data(PathConfig::default().error_handler(|_, _| Error::NotFound("id: ids are UUIDs").into()));
    config.app_data(QueryConfig::default().error_handler(|error, _| {
        let error = error.to_string();
        invalid("the query string is not valid", error.trim_start_matches("Query deserialize error: ")).into()
    }));
}

pub fn json_with_kubeconfig() -> JsonConfig {
    json(WITH_KUBECONFIG, "the body is too large: a kubeconfig may be at most 1 MiB")
}

fn json(limit: usize, too_large: &'static str) -> JsonConfig {
    JsonConfig::default().limit(limit).error_handler(move |error, _| {
        let error = match error {
            JsonPayloadError::OverflowKnownLength { .. } | JsonPayloadError::Overflow { .. } => {
                Error::TooLarge(too_large.to_owned())
            }
            JsonPayloadError::ContentType => {
                let advice = "send a JSON body, with `Content-Type: application/json`";
                return Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, advice).into();
            }
            JsonPayloadError::Deserialize(error) => json_error(&error),
            _ => Error::Invalid { field: None, message: "the body did not arrive whole".to_owned() },
        };
        error.into()
    })
}

/// Says what is wrong with a JSON body, without repeating any value in it.
pub fn json_error(error: &serde_json::Error) -> Error {
    match error.classify() {
        Category::Data => invalid("the body is not valid", &error.to_string()),
        _ => Error::Invalid { field: None, message: format!("the body is not JSON: {error}") },
    }
}

fn form_error(error: UrlencodedError) -> actix_web::Error {
    match error {
        UrlencodedError::Parse(error) => invalid("the form is not valid", &error.to_string()).into(),
        other => Problem::new(other.status_code(), format!("the form is not valid: {other}")).into(),
    }
}

/// serde quotes the value that it could not take, which may be a credential.
fn invalid(what: &str, complaint: &str) -> Error {
    let named = |start: &str| Some(complaint.strip_prefix(start)?.split_once('`')?.0);
    let is_name = |name: &&str| name.len() <= 24 && name.chars().all(|it| it.is_ascii_alphabetic() || it == '_');
    let field = named("missing field `").or(named("duplicate field `")).or(named("unknown field `").filter(is_name));
    let quotes = ['"', '`', '\''];
    let cause = if field.is_some() {
        complaint.to_owned()
    } else if let Some((found, expected)) = complaint.rsplit_once(", expected ") {
        format!("{}, expected {expected}", found.split(quotes).next().unwrap_or_default().trim_end())
    } else if let Some((_, reason)) = complaint.rsplit_once("\" is not ") {
        format!("… is not {reason}")
    } else if let Some(((before, _), (_, after))) = complaint.split_once(quotes).zip(complaint.rsplit_once(quotes)) {
        format!("{before}…{after}")
    } else {
        complaint.to_owned()
    };
    Error::Invalid { field: field.map(str::to_owned), message: format!("{what}: {cause}") }
}
