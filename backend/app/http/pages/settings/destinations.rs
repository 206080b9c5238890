//! Integrations: where tickets and alerts go.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::domain::{DestinationKind, OUT_OF_SIGHT, Route};
use crate::http::pages::prelude::*;
use crate::integrations::{Field, KindInfo};
use crate::notify::deliveries;
use crate::notify::destinations::{self, Destination, DestinationChange, DestinationFilter, NewDestination};

const PATH: &str = "/settings/integrations";

#[derive(Template)]
#[template(path = "settings/destinations.html")]
struct ListPage<'a> {
    visit: &'a Visit,
    destinations: Page<Destination>,
    kinds: Vec<KindInfo>,
}

pub async fn list(visit: &Visit) -> Reply {
    let filter = DestinationFilter::default();
    let destinations = destinations::list(&visit.app.notifier, &visit.actor, &filter, &visit.paging()?).await?;
    visit.show(&ListPage { visit, destinations, kinds: destinations::kinds(&visit.actor)? })
}

impl Badged for Destination {
    fn badge(&self) -> Badge {
        match self.last_error {
            _ if self.paused => Badge::new(Tone::Quiet, "pause", "Paused"),
            Some(_) => Badge::new(Tone::Bad, "cross", "Failing"),
            None => Badge::new(Tone::Good, "check", "Active"),
        }
    }
}

#[derive(Template)]
#[template(path = "settings/destination.html")]
struct FormPage<'a> {
    visit: &'a Visit,
    kind: KindInfo,
    /// None while it is being added.
    known: Option<Destination>,
}

pub async fn blank(visit: &Visit) -> Reply {
    let kind = visit.query.required::<DestinationKind>("kind")?.info();
    visit.show(&FormPage { visit, kind, known: None })
}

async fn load(visit: &Visit) -> Result<Destination> {
    destinations::get(&visit.app.notifier, &visit.actor, visit.id()?).await
}

pub async fn show(visit: &Visit) -> Reply {
    let known = load(visit).await?;
    visit.show(&FormPage { visit, kind: known.kind.info(), known: Some(known) })
}

impl FormPage<'_> {
    fn path(&self, rest: &str) -> String {
        match &self.known {
            Some(known) => format!("{PATH}/{}{rest}", known.id),
            None => format!("{PATH}/new?kind={}", ui::name_of(&self.kind.kind)),
        }
    }

    fn name(&self) -> &str {
        self.known.as_ref().map_or("", |known| &known.name)
    }

    fn is_paused(&self) -> bool {
        self.known.as_ref().is_some_and(|known| known.paused)
    }

    fn holds_secret(&self, setting: &Field) -> bool {
        self.known.as_ref().is_some_and(|known| known.secrets.iter().any(|name| name == setting.name))
    }

    fn field(&self, setting: &Field) -> ui::Field<'_> {
        let label = if setting.required { setting.label.to_owned() } else { format!("{} (optional)", setting.label) };
        let stored = self.known.as_ref().and_then(|known| known.config.get(setting.name)).map(String::as_str);
        let field = self.visit.field(format!("config.{}", setting.name), label).hint(setting.help);
        let field = field.values(stored.or(setting.default));
        if self.holds_secret(setting) {
            field.password("new-password").placeholder("Set. Leave it blank to keep it.")
        } else if setting.secret {
            field.password("new-password")
        } else if setting.is_multiline() {
            field.code(3)
        } else if setting.choices.is_empty() {
            field
        } else {
            field.select(ui::choices(setting.choices.iter().map(|choice| (choice, choice))))
        }
    }

    fn has_posted_labels(&self, row: &usize) -> bool {
        self.visit.form.flag(&format!("labels{row}"))
    }

    /// Its own and a blank one to fill in, or as many as were posted.
    fn routes(&self) -> Vec<Route> {
        let mut routes = self.known.as_ref().map(|known| known.routes.clone()).unwrap_or_default();
        routes.resize(self.visit.form.rows("severities").max(routes.len() + 1), Route::default());
        routes
    }
}

fn rule_choices(visit: &Visit) -> ui::Choices {
    [ui::choices([(OUT_OF_SIGHT, OUT_OF_SIGHT)]), ui::rule_choices(visit)].concat()
}

fn posted_config(visit: &Visit, kind: DestinationKind) -> BTreeMap<String, Value> {
    let setting = |Field { name, .. }: &Field| {
        let is_removed = visit.form.flag(&format!("remove.{name}"));
        let value = if is_removed { Value::Null } else { visit.form.text(&format!("config.{name}")).into() };
        ((*name).to_owned(), value)
    };
    kind.info().fields.iter().map(setting).collect()
}

/// A blank route would match everything, so it is dropped.
fn posted_routes(visit: &Visit) -> Result<Vec<Route>> {
    let (form, mut routes) = (&visit.form, Vec::new());
    for row in 0..form.rows("severities") {
        let route = Route {
            clusters: form.parse_all(&format!("clusters{row}"))?,
            labels: form.labels(&format!("labels{row}"))?,
            label_selector: form.parse(&format!("labelSelector{row}"))?,
            rules: form.parse_all(&format!("rules{row}"))?,
            severities: form.parse_all(&format!("severities{row}"))?,
        };
        if route != Route::default() {
            routes.push(route);
        }
    }
    Ok(routes)
}

pub async fn create(visit: &Visit) -> Reply {
    let (form, kind) = (&visit.form, visit.query.required("kind")?);
    let new = NewDestination {
        name: form.text("name").to_owned(),
        kind,
        config: posted_config(visit, kind),
        routes: posted_routes(visit)?,
        paused: form.flag("paused"),
        announce_open: form.flag("announceOpen"),
    };
    let destination = destinations::create(&visit.app.notifier, &visit.actor, new).await?;
    visit.done(format!("{PATH}/{}", destination.id), Notice::Added)
}

pub async fn change(visit: &Visit) -> Reply {
    let (form, known) = (&visit.form, load(visit).await?);
    let change = DestinationChange {
        name: Some(form.text("name").to_owned()),
        config: posted_config(visit, known.kind),
        routes: Some(posted_routes(visit)?),
        paused: Some(form.flag("paused")),
        announce_open: form.flag("announceOpen"),
    };
    destinations::update(&visit.app.notifier, &visit.actor, known.id, change).await?;
    visit.done(format!("{PATH}/{}", known.id), Notice::Saved)
}

pub async fn test(visit: &Visit) -> Reply {
    let delivery =
        deliveries::test(&visit.app.notifier, &visit.actor, visit.id()?, visit.query.flag("withTicket")).await?;
    match delivery.error {
        Some(error) => Err(Error::Unavailable(format!("the test failed: {error}"))),
        None => visit.done(format!("{PATH}/{}", delivery.destination_id), Notice::TestDelivered),
    }
}

pub async fn remove(visit: &Visit) -> Reply {
    let known = load(visit).await?;
    visit.require_typed(&known.name)?;
    destinations::delete(&visit.app.notifier, &visit.actor, known.id).await?;
    visit.done(PATH, Notice::Removed)
}
