//! One request, as a handler and its template see it.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Deref;
use std::str::FromStr;

use actix_web::http::{StatusCode, header};
use actix_web::{HttpRequest, HttpResponse, ResponseError};
use anyhow::Context;
use askama::DynTemplate;

use super::{Fields, Notice, assets};
use crate::domain::{Actor, ClusterId, ClusterName, Error, Paging, Result, Time};
use crate::http::App;
use crate::http::auth::{self, Visitor};
use crate::remediation::settings::Freeze;

pub type Reply = Result<HttpResponse>;

const PAGE_SIZE: u32 = 50;

/// A request from someone who may not be signed in.
pub struct Guest {
    pub app: App,
    pub request: HttpRequest,
    /// The path prefix, which starts every link.
    pub root: String,
    pub csrf: String,
    /// When the request came.
    pub now: Time,
    pub query: Fields,
    /// What was posted.
    pub form: Fields,
    refusal: OnceCell<Error>,
}

/// A request from someone who is signed in.
pub struct Visit {
    pub guest: Guest,
    pub actor: Actor,
    pub freeze: Option<Freeze>,
    /// Of the clusters that they may see, since nearly every page names some.
    pub cluster_names: BTreeMap<ClusterId, ClusterName>,
}

pub fn html(status: StatusCode, page: &dyn DynTemplate) -> Reply {
    let text = page.dyn_render().context("cannot render a page")?;
    Ok(HttpResponse::build(status).content_type("text/html; charset=utf-8").body(text))
}

impl Guest {
    /// The rules in force, with users' rules among them.
    pub fn registry(&self) -> unstick_rules::Registry {
        self.app.fleet.rules.registry()
    }

    /// Who is signed in, if anyone.
    pub fn actor(&self) -> Option<Actor> {
        Visitor::of(&self.request)?.actor
    }

    pub fn new(app: &App, request: HttpRequest) -> Self {
        Self {
            app: app.clone(),
            root: app.site.prefix().to_owned(),
            csrf: Visitor::of(&request).map(|visitor| visitor.csrf).unwrap_or_default(),
            query: Fields::decode(request.query_string().as_bytes()),
            form: Fields::default(),
            now: app.clock.now(),
            refusal: OnceCell::new(),
            request,
        }
    }

    /// The `{id}` of the route.
    pub fn id<Id: FromStr>(&self) -> Result<Id> {
        self.segment("id").parse().map_err(|_| Error::NotFound("page"))
    }

    pub fn segment(&self, name: &str) -> &str {
        self.request.match_info().get(name).unwrap_or_default()
    }

    /// The first part of the path, for the navigation. Clusters belong to the fleet page.
    pub fn section(&self) -> &str {
        match self.request.path().split('/').nth(1).unwrap_or_default() {
            "clusters" | "snapshots" => "",
            section => section,
        }
    }

    pub fn subsection(&self) -> &str {
        self.request.path().split('/').nth(2).unwrap_or_default()
    }

    /// Whether the page is shown again for the form whose path has this ending.
    pub fn is_posted_to(&self, ending: &str) -> bool {
        self.refusal().is_some() && self.request.path().ends_with(ending)
    }

    pub fn paging(&self) -> Result<Paging> {
        let limit = self.query.number("limit")?.unwrap_or(PAGE_SIZE);
        Ok(Paging { cursor: self.query.optional("cursor"), limit: Some(limit) })
    }

    pub fn asset(&self, file: &str) -> String {
        format!("{}/static/{file}?v={}", self.root, assets::version(file))
    }

    pub fn notice(&self) -> Option<&'static str> {
        self.query.parse("notice").ok().flatten().filter(|_| self.refusal().is_none()).map(Notice::text)
    }

    /// Why the form that was posted is shown again.
    pub fn refusal(&self) -> Option<&Error> {
        self.refusal.get()
    }

    /// Whether the form is shown again because there is a newer change than the one that it was made from.
    pub fn is_outdated(&self) -> bool {
        matches!(self.refusal(), Some(Error::Outdated(_)))
    }

    /// Keeps an error to show with its form. One that no change of the form would mend is given back.
    pub fn refuse(&self, error: Error) -> Result<()> {
        if matches!(error, Error::Forbidden(_) | Error::NotFound(_)) {
            return Err(error);
        }
        self.note(&error);
        self.refusal.set(error)
    }

    /// Tells the logs of an error that is shown as a page.
    pub fn note(&self, error: &Error) {
        auth::explain_refusal(&self.request, error);
        if let Error::Internal(_) = error {
            tracing::error!(cause = error.cause(), "a page failed");
        }
    }

    /// Seconds between refreshes, as the page asks. A form that is shown again has no address to fetch.
    pub fn poll(&self, seconds: u32) -> u32 {
        if self.request.method().is_safe() && self.refusal().is_none() { seconds } else { 0 }
    }

    pub fn show(&self, page: &dyn DynTemplate) -> Reply {
        html(self.refusal().map_or(StatusCode::OK, Error::status_code), page)
    }

    pub fn redirect(&self, path: &str) -> HttpResponse {
        HttpResponse::SeeOther().insert_header((header::LOCATION, format!("{}{path}", self.root))).finish()
    }

    pub fn go(&self, path: impl Display) -> Reply {
        Ok(self.redirect(&path.to_string()))
    }

    /// Goes to a page that confirms what was done.
    pub fn done(&self, path: impl Display, notice: Notice) -> Reply {
        let path = path.to_string();
        let joint = if path.contains('?') { '&' } else { '?' };
        self.go(format!("{path}{joint}notice={notice}"))
    }

    /// Demands that the field `confirm` holds a name, as a guard against a slip.
    pub fn require_typed(&self, name: &str) -> Result<()> {
        if self.form.text("confirm").trim() == name {
            return Ok(());
        }
        Err(Error::invalid("confirm", format!("type `{name}` to confirm")))
    }
}

impl Visit {
    pub fn new(guest: Guest, actor: Actor) -> Self {
        Self { guest, actor, freeze: None, cluster_names: BTreeMap::new() }
    }
}

impl Deref for Visit {
    type Target = Guest;

    fn deref(&self) -> &Guest {
        &self.guest
    }
}
