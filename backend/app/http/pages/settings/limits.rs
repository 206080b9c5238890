//! The limit of a user or a token, in forms and in words.

use std::collections::BTreeSet;

use askama::filters::HtmlSafe;

use crate::domain::{ClusterId, Limit};
use crate::http::pages::prelude::*;

const MOST_NAMED: usize = 3;

#[derive(Template)]
#[template(path = "settings/limit_fields.html")]
pub struct LimitFields<'a> {
    visit: &'a Visit,
    choices: ui::Choices,
    named: Vec<ClusterId>,
    label_selector: Option<String>,
}
impl HtmlSafe for LimitFields<'_> {}

pub fn fields<'a>(visit: &'a Visit, limit: Option<&Limit>) -> LimitFields<'a> {
    let label_selector = limit.and_then(Limit::label_selector);
    // A form takes one kind of limit, and single sign-on can give both.
    let by_name = limit.filter(|_| label_selector.is_none());
    let named: Vec<_> = by_name.into_iter().flat_map(|limit| &limit.clusters).copied().collect();
    LimitFields { visit, choices: visit.cluster_choices(&named), named, label_selector }
}

pub fn chosen_clusters(visit: &Visit) -> Result<Option<BTreeSet<ClusterId>>> {
    Ok(Some(BTreeSet::from_iter(visit.form.parse_all("clusters")?)).filter(|clusters| !clusters.is_empty()))
}

pub fn in_words(visit: &Visit, limit: Option<&Limit>) -> String {
    let Some(limit) = limit else { return "Whole fleet".to_owned() };
    let mut parts = match limit.clusters.len() {
        ..=MOST_NAMED => limit.clusters.iter().map(|id| visit.cluster_name(id)).collect(),
        count => vec![ui::count(count, "cluster")],
    };
    parts.extend(limit.label_selector().map(|selector| format!("Labelled {selector}")));
    if parts.is_empty() { "No cluster".to_owned() } else { parts.join(", ") }
}
