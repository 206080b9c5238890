//! From an HTTP request to a page's handler, and from its error to a page.

use std::rc::Rc;

use actix_web::http::{Method, StatusCode};
use actix_web::web::{self, Data, Payload, ServiceConfig};
use actix_web::{FromRequest, HttpRequest, HttpResponse, ResponseError, guard};
use askama::Template;
use futures::future::LocalBoxFuture;

use super::ui::{self, Instructions, Shown, Words};
use super::web::{Fields, Guest, Reply, Visit, html, unsent};
use crate::domain::{Actor, Error, Result, Role};
use crate::fleet::names;
use crate::http::App;
use crate::http::auth::{self, Visitor};
use crate::remediation;

/// Room for a kubeconfig or a ClusterClass once it is escaped.
const LARGEST_FORM: usize = 4 << 20;

type Handler<T> = Box<dyn for<'a> Fn(&'a T) -> LocalBoxFuture<'a, Reply>>;
type Admission = fn(&Actor) -> Result<()>;

pub struct Route {
    pub method: &'static str,
    pub path: &'static str,
    takes_upload: bool,
    action: Action,
}

enum Action {
    Public(Handler<Guest>),
    SignedIn { admits: Admission, handler: Handler<Visit>, on_refusal: Option<Handler<Visit>> },
}

pub trait Handles<T>: AsyncFn(&T) -> Reply + Copy + 'static {}
impl<T, F: AsyncFn(&T) -> Reply + Copy + 'static> Handles<T> for F {}

fn boxed<T: 'static>(handler: impl Handles<T>) -> Handler<T> {
    Box::new(move |visit| Box::pin(async move { handler(visit).await }))
}

impl Route {
    fn new(method: &'static str, path: &'static str, action: Action) -> Self {
        Self { method, path, takes_upload: false, action }
    }

    pub fn public(method: &'static str, path: &'static str, handler: impl Handles<Guest>) -> Self {
        Self::new(method, path, Action::Public(boxed(handler)))
    }

    pub fn page(path: &'static str, admits: Admission, page: impl Handles<Visit>) -> Self {
        Self::new("GET", path, Action::SignedIn { admits, handler: boxed(page), on_refusal: None })
    }

    pub fn form(path: &'static str, admits: Admission, action: impl Handles<Visit>, page: impl Handles<Visit>) -> Self {
        Self::new("POST", path, Action::SignedIn { admits, handler: boxed(action), on_refusal: Some(boxed(page)) })
    }

    /// Sends the form's file to the queue of uploads.
    pub fn with_upload(self) -> Self {
        Self { takes_upload: true, ..self }
    }

    async fn serve(&self, mut guest: Guest, body: Payload) -> HttpResponse {
        match &self.action {
            Action::Public(handler) => {
                let reply = async {
                    guest.receive(body, self.takes_upload).await?;
                    handler(&guest).await
                };
                reply.await.unwrap_or_else(|error| lone_failure(&guest, &error))
            }
            Action::SignedIn { admits, handler, on_refusal } => {
                let Some(actor) = guest.actor() else { return guest.to_sign_in(body).await };
                let mut visit = Visit::new(guest, actor);
                let reply = async {
                    if let Some(page) = on_refusal.as_ref().filter(|_| visit.is_of_an_ended_session()) {
                        admit(&mut visit, *admits).await?;
                        return offer_again(&mut visit, body, page).await;
                    }
                    Actor::extract(&visit.request).await?;
                    admit(&mut visit, *admits).await?;
                    let reply = match visit.guest.receive(body, self.takes_upload).await {
                        Ok(()) => {
                            visit.actor.expected_revisions = visit.form.revision().map(|revision| vec![revision]);
                            handler(&visit).await
                        }
                        Err(error) => Err(error),
                    };
                    match (reply, on_refusal) {
                        (Err(error), Some(page)) => {
                            visit.refuse(error)?;
                            page(&visit).await
                        }
                        (reply, _) => reply,
                    }
                };
                reply.await.unwrap_or_else(|error| failure(&visit, &error))
            }
        }
    }
}

async fn admit(visit: &mut Visit, admits: Admission) -> Result<()> {
    admits(&visit.actor)?;
    visit.freeze = remediation::settings::get(&visit.app.remediator, &visit.actor).await?.freeze;
    visit.cluster_names = names::visible(&visit.app.fleet, &visit.actor).await?;
    Ok(())
}

/// Shows a form of a session that has ended, with what was typed, and does not carry it out.
async fn offer_again(visit: &mut Visit, body: Payload, page: &Handler<Visit>) -> Reply {
    let is_posted = visit.request.method() == Method::POST;
    let typed = match is_posted {
        true => Some(Fields::read(&visit.request, body, LARGEST_FORM, None).await?),
        false => unsent::find(&visit.request, visit.query.text(unsent::PARAMETER)),
    };
    let advice = if typed.is_some() { "Check it, and send it again" } else { "Fill it in again" };
    visit.guest.form = typed.unwrap_or_default();
    visit.refuse(Error::Conflict(format!("your session had ended, so your form was not carried out. {advice}")))?;
    let mut response = page(visit).await?;
    if !is_posted {
        *response.status_mut() = StatusCode::OK;
    }
    Ok(response)
}

pub fn register(config: &mut ServiceConfig, routes: Vec<Route>) {
    let routes: Vec<_> = routes.into_iter().map(Rc::new).collect();
    // The sign-in leads back to the path of an unsent form. These come first, since a page may have the same path.
    for form in routes.iter().filter(|route| matches!(route.action, Action::SignedIn { on_refusal: Some(_), .. })) {
        let names_unsent =
            guard::fn_guard(|request| unsent::is_named_in(request.head().uri.query().unwrap_or_default()));
        config.service(resource(form).guard(guard::Get()).guard(names_unsent));
    }
    for route in &routes {
        let accepted = match route.method {
            "POST" => guard::Any(guard::Post()),
            _ => guard::Any(guard::Get()).or(guard::Head()),
        };
        config.service(resource(route).guard(accepted));
    }
    config.default_service(web::to(no_page));
}

fn resource(route: &Rc<Route>) -> actix_web::Resource {
    let route = route.clone();
    web::resource(route.path).to(move |app: Data<App>, request, body| {
        let route = route.clone();
        async move { route.serve(Guest::new(&app, request), body).await }
    })
}

async fn no_page(app: Data<App>, request: HttpRequest) -> HttpResponse {
    let guest = Guest::new(&app, request);
    match guest.actor() {
        Some(actor) => failure(&Visit::new(guest, actor), &Error::NotFound("page")),
        None => lone_failure(&guest, &Error::NotFound("page")),
    }
}

impl Guest {
    /// Reads a posted form, unless it was forged.
    async fn receive(&mut self, body: Payload, takes_upload: bool) -> Result<()> {
        Visitor::extract(&self.request).await?;
        if self.request.method() == Method::POST {
            let queue = takes_upload.then_some(&self.app.fleet.uploads);
            self.form = Fields::read(&self.request, body, LARGEST_FORM, queue).await?;
        }
        Ok(())
    }

    /// For the route of a form: whether the person comes back to it from the sign-in, or posts it from a page that is
    /// older than their session. Only the browser's own word tells the latter from a forgery.
    fn is_of_an_ended_session(&self) -> bool {
        let is_our_page = self.request.headers().get("sec-fetch-site").is_some_and(|site| site == "same-origin");
        self.request.method().is_safe() || is_our_page && auth::refuse_forgery(&self.request).is_err()
    }

    async fn to_sign_in(&self, body: Payload) -> HttpResponse {
        let next = match self.request.uri().path_and_query().map_or("/", |here| here.as_str()) {
            _ if self.request.method() == Method::POST => {
                self.query.link(self.request.path(), unsent::PARAMETER, &unsent::keep(&self.request, body).await)
            }
            "/" => String::new(),
            here => here.to_owned(),
        };
        self.redirect(&Fields::default().link("/sign-in", "next", &next))
    }
}

struct Failure {
    status: StatusCode,
    message: String,
}

impl Failure {
    fn of(guest: &Guest, error: &Error) -> Self {
        guest.note(error);
        Self { status: error.status_code(), message: error.sentence() }
    }

    fn title(&self) -> &'static str {
        match self.status {
            StatusCode::NOT_FOUND => "Nothing here",
            StatusCode::UNAUTHORIZED => "Not signed in",
            StatusCode::FORBIDDEN => "You may not do this",
            status if status.is_server_error() => "That did not work",
            _ => "That cannot be done",
        }
    }
}

#[derive(Template)]
#[template(path = "failure.html")]
struct FailurePage<'a> {
    visit: &'a Visit,
    failure: Failure,
}

#[derive(Template)]
#[template(path = "lone_failure.html")]
struct LoneFailurePage<'a> {
    visit: &'a Guest,
    failure: Failure,
}

fn failure(visit: &Visit, error: &Error) -> HttpResponse {
    let page = FailurePage { visit, failure: Failure::of(visit, error) };
    html(error.status_code(), &page).unwrap_or_else(HttpResponse::from_error)
}

fn lone_failure(visit: &Guest, error: &Error) -> HttpResponse {
    let page = LoneFailurePage { visit, failure: Failure::of(visit, error) };
    html(error.status_code(), &page).unwrap_or_else(HttpResponse::from_error)
}
