//! Who is behind a request for a page.

use std::future::{Ready, ready};

use actix_web::body::BoxBody;
use actix_web::cookie::{Cookie, SameSite};
use actix_web::dev::{Payload, ServiceRequest, ServiceResponse};
use actix_web::http::header;
use actix_web::middleware::Next;
use actix_web::{FromRequest, HttpMessage, HttpRequest, web};

use super::client::client_address;
use super::csrf;
use crate::access::sessions;
use crate::domain::{Actor, Error, Result, secret};
use crate::http::App;

pub const SESSION_COOKIE: &str = "unstick_session";
/// Names the browser from one session to the next, and is the secret behind the sign-in form's CSRF token.
const VISIT_COOKIE: &str = "unstick_visit";

#[derive(Clone)]
pub struct Visitor {
    /// None until they sign in.
    pub actor: Option<Actor>,
    /// Every POST sends it back, as the field `csrf` or the header `X-CSRF-Token`.
    pub csrf: String,
}

/// Marks a request that may have been made by another site.
struct Forged;

impl Visitor {
    pub fn of(request: &HttpRequest) -> Option<Self> {
        request.extensions().get().cloned()
    }
}

impl FromRequest for Visitor {
    type Error = Error;
    type Future = Ready<Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(refuse_forgery(request).and(Self::of(request).ok_or(Error::NotFound("page"))))
    }
}

/// Every way to learn who is asking goes through here, so no page can forget the check.
pub fn refuse_forgery(request: &HttpRequest) -> Result<()> {
    let extensions = request.extensions();
    match (extensions.contains::<Forged>(), extensions.contains::<Actor>()) {
        (false, _) => Ok(()),
        (true, false) => Err(Error::Unauthenticated("this form has expired: sign in again".to_owned())),
        (true, true) => {
            Err(Error::Forbidden("this form has expired, or came from another site: reload the page".to_owned()))
        }
    }
}

/// Middleware around the pages.
pub async fn identify_visitor(
    app: web::Data<App>,
    mut request: ServiceRequest,
    next: Next<BoxBody>,
) -> actix_web::Result<ServiceResponse> {
    let new_visit = match identify(&app, &mut request).await {
        Ok(new_visit) => new_visit,
        Err(error) => return Ok(request.error_response(error)),
    };
    let mut response = next.call(request).await?;
    let is_page =
        response.headers().get(header::CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"text/html"));
    if let Some(visit) = new_visit.filter(|_| is_page) {
        response.response_mut().add_cookie(&cookie(&app, VISIT_COOKIE, visit))?;
    }
    Ok(response)
}

/// Gives the value for the visit cookie, if the browser needs one.
async fn identify(app: &App, request: &mut ServiceRequest) -> Result<Option<String>> {
    let session = cookie_value(request.request(), SESSION_COOKIE);
    let mut actor = None;
    if let Some(session) = &session {
        actor = sessions::actor(&app.access, session, client_address(app, request.request())).await?;
    }
    let known = browser(request.request());
    let is_new = known.is_none();
    let visit = known.map_or_else(secret::generate, Ok)?;
    let csrf = csrf::token(session.as_ref().filter(|_| actor.is_some()).unwrap_or(&visit));
    if !csrf::is_genuine(request, &csrf, actor.is_some()).await {
        request.extensions_mut().insert(Forged);
    }
    if let Some(actor) = &actor {
        request.extensions_mut().insert(actor.clone());
    }
    request.extensions_mut().insert(Visitor { actor, csrf });
    Ok(is_new.then_some(visit))
}

/// The secret that names the browser.
pub fn browser(request: &HttpRequest) -> Option<String> {
    cookie_value(request, VISIT_COOKIE)
}

/// Like [`browser`], unless another site made the request. Browsers send no `SameSite` cookie with such a POST.
pub fn own_browser(request: &HttpRequest) -> Option<String> {
    browser(request).filter(|_| !csrf::is_from_elsewhere(request))
}

pub fn cookie(app: &App, name: &'static str, value: String) -> Cookie<'static> {
    let path = Some(app.site.prefix()).filter(|prefix| !prefix.is_empty()).unwrap_or("/").to_owned();
    let cookie = Cookie::build(name, value).path(path).http_only(true).same_site(SameSite::Lax);
    cookie.secure(app.site.is_https()).finish()
}

/// Unlike `HttpRequest::cookie`, it is not put off by a malformed cookie of another program on the same host.
pub fn cookie_value(request: &HttpRequest, name: &str) -> Option<String> {
    let pairs = request.headers().get_all(header::COOKIE).flat_map(|list| list.as_bytes().split(|byte| *byte == b';'));
    let mut cookies = pairs.filter_map(|pair| Cookie::parse(str::from_utf8(pair).ok()?).ok());
    cookies.find(|cookie| cookie.name() == name && !cookie.value().is_empty()).map(|cookie| cookie.value().to_owned())
}

/// By bearer token under `/api/v1`, and by session cookie elsewhere.
impl FromRequest for Actor {
    type Error = Error;
    type Future = Ready<Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let actor = request.extensions().get::<Self>().cloned();
        let actor = actor.ok_or_else(|| Error::Unauthenticated("sign in first".to_owned()));
        ready(refuse_forgery(request).and(actor))
    }
}
