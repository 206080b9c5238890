//! Packs of users' rules.

use unstick_rules::Registry;

use crate::domain::RulePack;
use crate::fleet::rule_packs::{self, DescribedPack, NewRulePack, RulePackChange};
use crate::fleet::rule_trial::{self, RuleTrial, RuleTrialRequest};
use crate::http::pages::prelude::*;
use crate::remediation;

const LIST: &str = "/settings/rule-packs";
/// What the form of a new pack starts with.
const STARTER: &str = "\
apiVersion: unstick.io/v1
kind: Rule
metadata: {name: site-pool-too-small}
spec:
  title: A pool cannot lose a machine
  severity: warning
  match: {side: management, apiGroup: cluster.x-k8s.io, kind: MachineDeployment}
  when: object.spec.replicas < 3
  summary: \"'Pool ' + object.metadata.name + ' has under three machines.'\"
  advice: Scale it to three.
";

#[derive(Template)]
#[template(path = "settings/rule_packs.html")]
struct ListPage<'a> {
    visit: &'a Visit,
    packs: Vec<DescribedPack>,
    registry: Registry,
}

impl ListPage<'_> {
    /// The id and the file of each rule that came with `--rules`.
    fn rules_of_files(&self) -> Vec<(&str, &str)> {
        let is_stored = |id: &str| self.packs.iter().any(|it| it.pack.enabled && it.rules.iter().any(|own| own == id));
        self.registry.user_rules().filter(|rule| !is_stored(rule.id())).map(|rule| (rule.id(), rule.pack())).collect()
    }
}

pub async fn list(visit: &Visit) -> Reply {
    let packs = rule_packs::list(&visit.app.fleet, &visit.actor).await?;
    visit.show(&ListPage { visit, packs, registry: visit.registry() })
}

#[derive(Template)]
#[template(path = "settings/rule_pack.html")]
struct PackPage<'a> {
    visit: &'a Visit,
    /// `None` for a new one.
    pack: Option<RulePack>,
    trial: Option<RuleTrial>,
}

impl PackPage<'_> {
    fn path(&self) -> String {
        self.pack.as_ref().map_or_else(|| format!("{LIST}/new"), |pack| format!("{LIST}/{}", pack.id))
    }

    fn name(&self) -> &str {
        self.pack.as_ref().map_or("", |pack| &pack.name)
    }

    fn text(&self) -> &str {
        self.pack.as_ref().map_or(STARTER, |pack| &pack.text)
    }

    fn is_enabled(&self) -> bool {
        self.pack.as_ref().is_some_and(|pack| pack.enabled)
    }
}

/// The pack that the address names, if it names one.
async fn stored(visit: &Visit) -> Result<Option<RulePack>> {
    match visit.segment("id") {
        "" => Ok(None),
        _ => Ok(Some(rule_packs::get(&visit.app.fleet, &visit.actor, visit.id()?).await?.pack)),
    }
}

/// A browser sends line breaks as CRLF, which would make an untouched rule a changed one.
fn posted_text(visit: &Visit) -> String {
    visit.form.text("text").replace("\r\n", "\n")
}

pub async fn show(visit: &Visit) -> Reply {
    visit.show(&PackPage { visit, pack: stored(visit).await?, trial: None })
}

pub async fn try_out(visit: &Visit) -> Reply {
    let (pack, request) = (stored(visit).await?, RuleTrialRequest { text: posted_text(visit) });
    visit.show(&PackPage { visit, pack, trial: Some(rule_trial::run(&visit.app.fleet, &visit.actor, &request).await?) })
}

pub async fn create(visit: &Visit) -> Reply {
    let (name, enabled) = (visit.form.text("name").to_owned(), visit.form.flag("enabled"));
    rule_packs::create(&visit.app.fleet, &visit.actor, NewRulePack { name, text: posted_text(visit), enabled }).await?;
    visit.done(LIST, if enabled { Notice::RulesSaved } else { Notice::Saved })
}

pub async fn change(visit: &Visit) -> Reply {
    let (name, enabled) = (visit.form.text("name").to_owned(), visit.form.flag("enabled"));
    let change = RulePackChange { name: Some(name), text: Some(posted_text(visit)), enabled: Some(enabled) };
    rule_packs::change(&visit.app.fleet, &visit.actor, visit.id()?, change).await?;
    remediation::end_lapsed(&visit.app.remediator).await?;
    visit.done(LIST, if enabled { Notice::RulesSaved } else { Notice::Saved })
}

pub async fn remove(visit: &Visit) -> Reply {
    let pack = rule_packs::get(&visit.app.fleet, &visit.actor, visit.id()?).await?.pack;
    visit.require_typed(&pack.name)?;
    rule_packs::remove(&visit.app.fleet, &visit.actor, pack.id).await?;
    remediation::end_lapsed(&visit.app.remediator).await?;
    visit.done(LIST, Notice::Removed)
}
