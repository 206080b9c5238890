//! A cluster's settings.

use std::collections::BTreeMap;

use super::add::given_kubeconfig;
use super::{ClusterStatus, Head};
use crate::domain::Origin;
use crate::fleet::clusters::{self, ClusterChange, Removal};
use crate::http::pages::prelude::*;
use crate::http::pages::settings::RulesForm;
use crate::http::pages::windows::WindowsForm;

#[derive(Template)]
#[template(path = "clusters/settings.html")]
struct SettingsPage<'a> {
    visit: &'a Visit,
    head: Head,
}

pub async fn show(visit: &Visit) -> Reply {
    let head = Head::load(visit, "/settings").await?;
    if head.is_removed() {
        return visit.go(head.path(""));
    }
    visit.show(&SettingsPage { visit, head })
}

impl SettingsPage<'_> {
    /// What a blank schedule means here.
    fn blank_schedule(&self) -> String {
        match self.head.summary.cluster.has_credentials {
            true => format!("The server's: {}", self.visit.app.fleet.options.schedule),
            false => format!("Only with {}", self.head.its_management()),
        }
    }

    fn rules_form(&self) -> RulesForm<'_> {
        RulesForm::new(self.visit, &self.head.summary.cluster.rules, Some(&self.head.in_force.inherited_rules))
    }

    fn why_not_removable(&self) -> Option<String> {
        let cluster = &self.head.summary.cluster;
        let is_only_brought = cluster.other_management().is_some() && !cluster.has_credentials;
        is_only_brought
            .then(|| format!("it comes with {}; remove that one, or silence this one", self.head.its_management()))
    }
}

async fn save(visit: &Visit, change: ClusterChange, notice: Notice) -> Reply {
    let cluster = clusters::change(&visit.app.fleet, &visit.actor, visit.id()?, change).await?;
    visit.done(format!("/clusters/{}/settings", cluster.id), notice)
}

pub async fn general(visit: &Visit) -> Reply {
    let form = &visit.form;
    let cluster = clusters::get(&visit.app.fleet, &visit.actor, visit.id()?).await?;
    let change = ClusterChange {
        // A workload cluster may share its name with another, which only a change of name would trip over.
        name: Some(form.text("name").to_owned()).filter(|name| *name != cluster.name),
        schedule: Some(form.optional("schedule")),
        read_only: Some(form.flag("readOnly")),
        ..ClusterChange::default()
    };
    save(visit, change, Notice::Saved).await
}

pub async fn windows(visit: &Visit) -> Reply {
    let windows = Some(WindowsForm::read(visit)?);
    save(visit, ClusterChange { windows, ..ClusterChange::default() }, Notice::Saved).await
}

/// The form holds all the labels that were set in Unstick, so one that it leaves out is removed.
pub async fn labels(visit: &Visit) -> Reply {
    let cluster = clusters::get(&visit.app.fleet, &visit.actor, visit.id()?).await?;
    let dropped = cluster.label_sources.assigned.into_keys().map(|key| (key, None));
    let typed = visit.form.labels("labels")?.into_iter().map(|(key, value)| (key, Some(value)));
    let mut labels = BTreeMap::from_iter(dropped);
    labels.extend(typed);
    save(visit, ClusterChange { labels: Some(labels), ..ClusterChange::default() }, Notice::Saved).await
}

pub async fn rules(visit: &Visit) -> Reply {
    let change = ClusterChange { rules: Some(RulesForm::read(visit)?), ..ClusterChange::default() };
    save(visit, change, Notice::RulesSaved).await
}

pub async fn credentials(visit: &Visit) -> Reply {
    let (kubeconfig, context) = (Some(given_kubeconfig(visit)?), visit.form.optional("context"));
    let verify = Some(!visit.form.flag("insist"));
    save(visit, ClusterChange { kubeconfig, context, verify, ..ClusterChange::default() }, Notice::Saved).await
}

pub async fn remove(visit: &Visit) -> Reply {
    let cluster = clusters::get(&visit.app.fleet, &visit.actor, visit.id()?).await?;
    visit.require_typed(&cluster.name)?;
    match clusters::remove(&visit.app.fleet, &visit.actor, cluster.id).await? {
        Removal::Removed => visit.done("/", Notice::ClusterRemoved),
        Removal::CredentialsForgotten => visit.done(format!("/clusters/{}", cluster.id), Notice::CredentialsForgotten),
    }
}
