//! Tells the dashboard's own forms from those that another site makes a browser send.

use actix_web::dev::{Payload, ServiceRequest};
use actix_web::web::{Bytes, BytesMut};
use actix_web::{HttpMessage, HttpRequest};
use futures::{StreamExt, stream};

use crate::domain::secret;
use crate::http::limits;

/// Enough for the sign-in form, and for the first field of an upload.
const SHORT_LOOK: usize = 16 * 1024;

pub fn token(cookie: &str) -> String {
    secret::digest(format!("csrf {cookie}"))
}

pub async fn is_genuine(request: &mut ServiceRequest, expected: &str, is_signed_in: bool) -> bool {
    if request.method().is_safe() {
        return true;
    }
    if is_from_elsewhere(request.request()) {
        return false;
    }
    given(request, is_signed_in).await.is_some_and(|given| secret::same(&given, expected))
}

/// A neighbouring subdomain counts, since it could have planted a cookie.
pub fn is_from_elsewhere(request: &HttpRequest) -> bool {
    request.headers().get("sec-fetch-site").is_some_and(|site| site != "same-origin" && site != "none")
}

async fn given(request: &mut ServiceRequest, is_signed_in: bool) -> Option<String> {
    if let Some(header) = request.headers().get("x-csrf-token") {
        return header.to_str().ok().map(str::to_owned);
    }
    if request.content_type().eq_ignore_ascii_case("multipart/form-data") {
        let start = peek(request, SHORT_LOOK).await;
        let start = String::from_utf8_lossy(&start);
        let (_, value) = start.split_once("name=\"csrf\"")?.1.split_once("\r\n\r\n")?;
        return value.lines().next().map(str::to_owned);
    }
    let form = peek(request, if is_signed_in { limits::WITH_KUBECONFIG } else { SHORT_LOOK }).await;
    url::form_urlencoded::parse(&form).find(|(name, _)| name == "csrf").map(|(_, value)| value.into_owned())
}

/// Reads the start of the body, and leaves all of it for the handler.
async fn peek(request: &mut ServiceRequest, enough: usize) -> Bytes {
    let (mut rest, mut start, mut failure) = (request.take_payload().fuse(), BytesMut::new(), None);
    while start.len() < enough && failure.is_none() {
        match rest.next().await {
            Some(Ok(chunk)) => start.extend_from_slice(&chunk),
            Some(Err(error)) => failure = Some(Err(error)),
            None => break,
        }
    }
    let start = start.freeze();
    let whole = stream::iter([Ok(start.clone())].into_iter().chain(failure)).chain(rest);
    request.set_payload(Payload::from(whole.boxed_local()));
    start
}
