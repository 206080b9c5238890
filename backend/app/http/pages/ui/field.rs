//! A form's field, which keeps what was typed and shows its own error.

use std::collections::BTreeSet;
use std::fmt::Display;

use askama::Template;
use askama::filters::HtmlSafe;
use unstick_rules::Severity;

use super::{Badged, Instructions, Words};
use crate::domain::{Editable, Revision};
use crate::http::pages::web::Guest;

/// Values with their labels.
pub type Choices = Vec<(String, String)>;

pub fn choices<V: Display, L: Display>(pairs: impl IntoIterator<Item = (V, L)>) -> Choices {
    pairs.into_iter().map(|(value, label)| (value.to_string(), label.to_string())).collect()
}

pub fn rule_choices(visit: &Guest) -> Choices {
    let mut rules = choices(visit.registry().rules().map(|rule| (rule.id(), rule.id())));
    rules.sort();
    rules
}

pub fn severity_choices() -> Choices {
    choices([Severity::Critical, Severity::Warning, Severity::Info].map(|severity| (severity, severity.badge().label)))
}

#[derive(Clone, Copy, PartialEq)]
enum Control {
    Input(&'static str),
    Area { rows: u8 },
    Select,
    Multiple,
    Checkboxes,
    Checkbox,
}

#[derive(Template)]
#[template(path = "parts/field.html")]
pub struct Field<'a> {
    guest: &'a Guest,
    name: String,
    label: String,
    control: Control,
    defaults: Vec<String>,
    choices: Choices,
    hint: String,
    placeholder: String,
    autocomplete: &'static str,
    is_required: bool,
    is_secret: bool,
    is_code: bool,
    hides_label: bool,
}
impl HtmlSafe for Field<'_> {}

#[derive(Template)]
#[template(
    ext = "html",
    source = r#"{% if let Some(text) = text %}<p class="mistake" role="alert">{{ text.prose() }}</p>{% endif %}"#
)]
pub struct Mistake {
    text: Option<String>,
}
impl HtmlSafe for Mistake {}

#[derive(Template)]
#[template(ext = "html", source = r#"<input type="hidden" name="revision" value="{{ revision }}">"#)]
pub struct RevisionField {
    revision: Revision,
}
impl HtmlSafe for RevisionField {}

impl Guest {
    /// A field of every form that edits something stored.
    ///
    /// A form that is shown again keeps its old revision, until the person has been told of the newer change.
    pub fn revision_field(&self, stored: impl Editable) -> RevisionField {
        let current = stored.revision();
        let posted = self.form.revision().filter(|posted| posted.is_comparable_to(&current) && !self.is_outdated());
        RevisionField { revision: posted.unwrap_or(current) }
    }

    pub fn field(&self, name: impl Display, label: impl Display) -> Field<'_> {
        Field {
            guest: self,
            name: name.to_string(),
            label: label.to_string(),
            control: Control::Input("text"),
            defaults: Vec::new(),
            choices: Vec::new(),
            hint: String::new(),
            placeholder: String::new(),
            autocomplete: "off",
            is_required: false,
            is_secret: false,
            is_code: false,
            hides_label: false,
        }
    }

    /// A field of a list's filter, whose value is in the address.
    pub fn filter(&self, name: &str, label: &str) -> Field<'_> {
        self.field(name, label).value(self.query.text(name))
    }

    /// The filter by which a list is narrowed to a group of clusters.
    pub fn selector_filter(&self) -> Field<'_> {
        self.filter("labelSelector", "Label selector").placeholder("Labels, such as env=prod")
    }

    /// The field that [`Self::require_typed`] checks.
    pub fn confirmation(&self, name: &str) -> Field<'_> {
        self.field("confirm", format!("Type “{name}” to confirm")).required()
    }

    pub fn is_mistaken(&self, name: &str) -> bool {
        self.refusal().is_some_and(|error| error.field() == Some(name))
    }

    /// The error of a group of fields.
    pub fn mistake(&self, name: &str) -> Mistake {
        Mistake { text: self.refusal().filter(|_| self.is_mistaken(name)).map(Words::sentence) }
    }
}

impl Field<'_> {
    /// The `type` of its input.
    pub fn kind(self, kind: &'static str) -> Self {
        Self { control: Control::Input(kind), ..self }
    }

    pub fn password(self, autocomplete: &'static str) -> Self {
        self.kind("password").autocomplete(autocomplete).secret()
    }

    pub fn area(self, rows: u8) -> Self {
        Self { control: Control::Area { rows }, ..self }
    }

    pub fn code(self, rows: u8) -> Self {
        Self { is_code: true, ..self.area(rows) }
    }

    pub fn select(self, choices: Choices) -> Self {
        Self { control: Control::Select, choices, ..self }
    }

    /// Puts a choice with no value first.
    pub fn or_blank(mut self, label: impl Display) -> Self {
        self.choices.insert(0, (String::new(), label.to_string()));
        self
    }

    pub fn multiple(self, choices: Choices) -> Self {
        Self { control: Control::Multiple, choices, ..self }
    }

    pub fn checkboxes(self, choices: Choices) -> Self {
        Self { control: Control::Checkboxes, choices, ..self }
    }

    pub fn checkbox(self, is_checked: bool) -> Self {
        Self { control: Control::Checkbox, ..self.values(is_checked.then_some("on")) }
    }

    pub fn value(self, value: impl Display) -> Self {
        self.values([value])
    }

    /// What it holds until something is typed. An `Option` will do.
    pub fn values(self, values: impl IntoIterator<Item: Display>) -> Self {
        Self { defaults: values.into_iter().map(|value| value.to_string()).collect(), ..self }
    }

    pub fn hint(self, hint: impl Display) -> Self {
        Self { hint: hint.to_string(), ..self }
    }

    pub fn placeholder(self, placeholder: impl Display) -> Self {
        Self { placeholder: placeholder.to_string(), ..self }
    }

    pub fn autocomplete(self, autocomplete: &'static str) -> Self {
        Self { autocomplete, ..self }
    }

    pub fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    /// What was typed is never sent back.
    pub fn secret(self) -> Self {
        Self { is_secret: true, ..self }
    }

    /// For a field in a table, whose headings say what it is.
    pub fn without_label(self) -> Self {
        Self { hides_label: true, ..self }
    }

    fn shown(&self) -> Vec<&str> {
        match self.guest.form.has(&self.name) {
            _ if self.is_secret => Vec::new(),
            true => self.guest.form.all(&self.name),
            false => self.stored(),
        }
    }

    fn stored(&self) -> Vec<&str> {
        self.defaults.iter().map(String::as_str).filter(|value| !value.is_empty()).collect()
    }

    /// In a form that a newer change has overtaken: the stored value that saving again would replace.
    fn would_replace(&self) -> Option<String> {
        if !self.guest.is_outdated() || self.is_secret {
            return None;
        }
        let stored = self.stored();
        // A browser sends line breaks as CRLF.
        let plain = |values: &[&str]| values.iter().map(|it| it.trim().replace('\r', "")).collect::<BTreeSet<_>>();
        if plain(&stored) == plain(&self.shown()) {
            return None;
        }
        Some(match (self.control, stored.is_empty()) {
            (Control::Checkbox, true) => "not ticked".to_owned(),
            (Control::Checkbox, false) => "ticked".to_owned(),
            (_, true) => self.label_of("").unwrap_or("nothing").to_owned(),
            (_, false) => stored.iter().map(|&it| self.label_of(it).unwrap_or(it)).collect::<Vec<_>>().join(", "),
        })
    }

    fn label_of(&self, value: &str) -> Option<&str> {
        self.choices.iter().find(|(offered, _)| offered == value).map(|(_, label)| label.as_str())
    }

    fn text(&self) -> &str {
        self.shown().first().copied().unwrap_or_default()
    }

    /// Value, label, and whether it is chosen. A value that is no longer offered is listed too, or saving would drop it.
    fn options(&self) -> Vec<(&str, &str, bool)> {
        let shown = self.shown();
        let offered = self.choices.iter().map(|(value, label)| (&**value, &**label, shown.contains(&&**value)));
        let others = shown.iter().filter(|value| self.choices.iter().all(|(offered, _)| offered != *value));
        offered.chain(others.map(|value| (*value, *value, true))).collect()
    }

    /// Features call a field by its name in the API. Here it has a label.
    fn error(&self) -> Option<String> {
        let message = self.guest.refusal().filter(|_| self.guest.is_mistaken(&self.name))?.to_string();
        let rest = message.strip_prefix(&self.name).filter(|rest| rest.starts_with(" must") || rest.starts_with(" is"));
        Some(rest.map_or_else(|| message.sentence(), |rest| format!("{}{rest}", self.label).sentence()))
    }
}
