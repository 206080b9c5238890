//! Who is calling the JSON API.

use actix_web::body::BoxBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::header;
use actix_web::middleware::Next;
use actix_web::{HttpMessage, HttpRequest, web};

use super::client::client_address;
use crate::access::tokens;
use crate::domain::{Actor, Error, Result};
use crate::http::App;
use crate::http::api::etag;

/// Middleware: nothing behind it runs, and no body is read, without a valid token.
pub async fn require_token(
    app: web::Data<App>,
    request: ServiceRequest,
    next: Next<BoxBody>,
) -> actix_web::Result<ServiceResponse> {
    match identify(&app, request.request()).await {
        Ok(actor) => {
            request.extensions_mut().insert(actor);
            next.call(request).await
        }
        Err(error) => Ok(request.error_response(error)),
    }
}

pub fn bearer_token(request: &HttpRequest) -> Option<&[u8]> {
    let (scheme, token) = request.headers().get(header::AUTHORIZATION)?.as_bytes().split_at_checked("Bearer ".len())?;
    scheme.eq_ignore_ascii_case(b"Bearer ").then(|| token.trim_ascii())
}

async fn identify(app: &App, request: &HttpRequest) -> Result<Actor> {
    let Some(token) = bearer_token(request) else {
        return Err(Error::Unauthenticated("send a token as `Authorization: Bearer`".to_owned()));
    };
    let actor = tokens::actor(&app.access, token).await?;
    Ok(Actor { address: client_address(app, request), expected_revisions: etag::expected_revisions(request)?, ..actor })
}
