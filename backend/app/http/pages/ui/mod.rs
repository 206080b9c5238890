//! The parts that pages are made of. Each is a template, so whatever it is given is escaped.

mod badge;
mod button;
pub mod chart;
mod cluster;
mod commands;
pub mod diff;
mod field;
mod prose;
mod words;

use std::fmt::Display;

use askama::Template;
use askama::filters::HtmlSafe;
use unstick_rules::Evidence;

use super::web::{Fields, Guest};

pub use badge::{Badge, Badged, Tone};
pub use commands::Instructions;
pub use field::{Choices, Field, choices, rule_choices, severity_choices};
pub use prose::Words;
pub use words::{Shown, count, duration, labels, name_of, typed_duration};

#[derive(Template)]
#[template(
    ext = "html",
    source = r##"<svg class="icon icon-{{ name }}" aria-hidden="true"><use href="#icon-{{ name }}"/></svg>"##
)]
pub struct Icon {
    name: &'static str,
}
impl HtmlSafe for Icon {}

/// One of `parts/icons.html`.
pub fn icon(name: &'static str) -> Icon {
    Icon { name }
}

#[derive(Template)]
#[template(ext = "html", source = r#"<span class="actor" title="{{ name }}">{{ name }}</span>"#)]
pub struct ActorName {
    name: String,
}
impl HtmlSafe for ActorName {}

/// The name of a user or a token in a table, cut short where it would crowd out the other columns.
pub fn actor(name: impl Display) -> ActorName {
    ActorName { name: name.to_string() }
}

#[derive(Template)]
#[template(path = "parts/listing.html")]
pub struct Command {
    text: String,
}
impl HtmlSafe for Command {}

/// Text with a button that copies it.
pub fn command(text: impl Display) -> Command {
    Command { text: text.to_string() }
}

#[derive(Template)]
#[template(path = "parts/evidence.html")]
pub struct Exhibit<'a> {
    source: &'a str,
    /// The value, split at each place of `highlight`.
    pieces: Vec<&'a str>,
    highlight: &'a str,
}
impl HtmlSafe for Exhibit<'_> {}

pub fn evidence(evidence: &Evidence) -> Exhibit<'_> {
    let highlight = evidence.highlight.as_deref().unwrap_or_default();
    let pieces = if highlight.is_empty() { vec![&*evidence.value] } else { evidence.value.split(highlight).collect() };
    Exhibit { source: &evidence.source, pieces, highlight }
}

#[derive(Template)]
#[template(path = "parts/pager.html")]
pub struct Pager {
    first: Option<String>,
    next: Option<String>,
}
impl HtmlSafe for Pager {}

#[derive(Template)]
#[template(ext = "html", source = r#"<input type="hidden" name="csrf" value="{{ token }}">"#)]
pub struct CsrfField<'a> {
    token: &'a str,
}
impl HtmlSafe for CsrfField<'_> {}

impl Guest {
    pub fn pager(&self, path: impl Display, next: &Option<String>) -> Pager {
        let link = |cursor: &str| self.query.link(&format!("{}{path}", self.root), "cursor", cursor);
        Pager { first: self.query.flag("cursor").then(|| link("")), next: next.as_deref().map(link) }
    }

    /// The address of the list of the clusters that a selector matches.
    pub fn group_link(&self, selector: impl Display) -> String {
        let link = Fields::default().link("/", "labelSelector", &selector.to_string());
        format!("{}{link}{}all=on", self.root, if link == "/" { '?' } else { '&' })
    }

    /// The first field of every form that is posted.
    pub fn csrf_field(&self) -> CsrfField<'_> {
        CsrfField { token: &self.csrf }
    }
}
