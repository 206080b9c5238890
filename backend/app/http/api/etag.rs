//! Revisions as `ETag` and `If-Match`.

use actix_web::http::header::{self, ETag, EntityTag, Header, IfMatch};
use actix_web::{HttpRequest, HttpResponse};
use serde::Serialize;

use crate::domain::{Error, Result, Revision};

/// A 200 that holds something which can be edited.
pub fn tagged(revision: Revision, body: impl Serialize) -> HttpResponse {
    HttpResponse::Ok().insert_header(ETag(EntityTag::new_strong(revision.0))).json(body)
}

/// The revisions that the request may change. None if any will do.
pub fn expected_revisions(request: &HttpRequest) -> Result<Option<Vec<Revision>>> {
    if !request.headers().contains_key(header::IF_MATCH) {
        return Ok(None);
    }
    match IfMatch::parse(request) {
        Ok(IfMatch::Any) => Ok(None),
        // A weak tag counts too: a proxy that compresses replies weakens their tags.
        Ok(IfMatch::Items(tags)) if !tags.is_empty() => {
            Ok(Some(tags.iter().map(|tag| Revision(tag.tag().to_owned())).collect()))
        }
        _ => Err(Error::invalid("If-Match", "If-Match must be the `ETag` of an earlier reply, with its quotes")),
    }
}
