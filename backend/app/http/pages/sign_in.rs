//! Signing in and out.

use actix_web::HttpResponse;
use actix_web::cookie::Cookie;
use actix_web::cookie::time::Duration;
use actix_web::http::header;
use anyhow::Context;

use super::prelude::*;
use super::web::{Fields, Guest, unsent};
use crate::access::sessions::{self, Client};
use crate::access::single_sign_on::{self, Callback};
use crate::http::auth::{self, SESSION_COOKIE};

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignInPage<'a> {
    visit: &'a Guest,
    has_oidc: bool,
}

impl SignInPage<'_> {
    fn keeping_next(&self, path: &str) -> String {
        Fields::default().link(path, "next", self.visit.query.text("next"))
    }

    fn leads_to_unsent_form(&self) -> bool {
        self.visit.query.text("next").split_once('?').is_some_and(|(_, query)| unsent::is_named_in(query))
    }
}

pub async fn show(visit: &Guest) -> Reply {
    visit.show(&SignInPage { visit, has_oidc: single_sign_on::is_configured(&visit.app.access) })
}

pub async fn with_password(visit: &Guest) -> Reply {
    let secret =
        sessions::sign_in(&visit.app.access, client(visit), visit.form.text("name"), visit.form.text("password")).await;
    auth::mark_audited(&visit.request);
    enter(visit, secret.map(|secret| (secret, visit.query.text("next").to_owned()))).await
}

pub async fn start_oidc(visit: &Guest) -> Reply {
    match single_sign_on::start(&visit.app.access, local(visit.query.text("next"))).await {
        Ok((provider, pending)) => {
            let mut cookie = auth::cookie(&visit.app, single_sign_on::COOKIE, pending);
            cookie.set_max_age(Duration::minutes(single_sign_on::MINUTES_TO_SIGN_IN));
            Ok(HttpResponse::SeeOther().insert_header((header::LOCATION, provider.as_str())).cookie(cookie).finish())
        }
        Err(error) => enter(visit, Err(error)).await,
    }
}

pub async fn finish_oidc(visit: &Guest) -> Reply {
    let cookie = auth::cookie_value(&visit.request, single_sign_on::COOKIE);
    let callback = Callback { query: visit.request.query_string(), cookie: cookie.as_deref() };
    auth::mark_audited(&visit.request);
    enter(visit, single_sign_on::finish(&visit.app.access, client(visit), &callback).await).await
}

pub async fn sign_out(visit: &Guest) -> Reply {
    // While nothing can be recorded, the browser still forgets the session.
    if let Some(actor) = visit.actor()
        && let Err(error) = sessions::sign_out(&visit.app.access, &actor).await
        && visit.app.store.outage().is_none()
    {
        return Err(error);
    }
    let mut cookie = auth::cookie(&visit.app, SESSION_COOKIE, String::new());
    cookie.make_removal();
    with_cookie(visit.done("/sign-in", Notice::SignedOut)?, &cookie)
}

fn client(visit: &Guest) -> Client {
    let session = visit.actor().and_then(|actor| actor.credential.session());
    Client { address: auth::client_address(&visit.app, &visit.request), session }
}

/// Takes a new session's secret and the page to go to, or shows why there is none.
async fn enter(visit: &Guest, outcome: Result<(String, String)>) -> Reply {
    match outcome {
        Ok((secret, next)) => {
            let mut cookie = auth::cookie(&visit.app, SESSION_COOKIE, secret);
            cookie.set_max_age(Duration::hours(visit.app.access.options.session_hours.into()));
            with_cookie(visit.redirect(local(&next)), &cookie)
        }
        Err(error) => {
            visit.refuse(error)?;
            show(visit).await
        }
    }
}

fn with_cookie(mut response: HttpResponse, cookie: &Cookie) -> Reply {
    response.add_cookie(cookie).context("cannot set the session cookie")?;
    Ok(response)
}

/// A path of this server, so that a link to the sign-in cannot lead elsewhere afterwards.
fn local(next: &str) -> &str {
    let is_plain = next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && next.starts_with('/') && !next.starts_with("//") { next } else { "/" }
}
