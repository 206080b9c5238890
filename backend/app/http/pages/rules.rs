//! The rules' help: the text of `unstick rules`.

use unstick_rules::{Registry, Rule, Settings};

use super::prelude::*;
use crate::fleet::rule_settings;

#[derive(Template)]
#[template(path = "rules/list.html")]
struct ListPage<'a> {
    visit: &'a Visit,
    settings: Settings,
    registry: Registry,
}

pub async fn list(visit: &Visit) -> Reply {
    visit.show(&ListPage {
        visit,
        registry: visit.registry(),
        settings: rule_settings::get(&visit.app.fleet, &visit.actor).await?,
    })
}

#[derive(Template)]
#[template(path = "rules/rule.html")]
struct RulePage<'a> {
    visit: &'a Visit,
    rule: Rule<'a>,
}

pub async fn show(visit: &Visit) -> Reply {
    let registry = visit.registry();
    visit.show(&RulePage { visit, rule: registry.find(visit.segment("rule")).ok_or(Error::NotFound("rule"))? })
}
