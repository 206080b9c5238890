//! Settings of the whole server.

pub mod deliveries;
pub mod destinations;
mod limits;
pub mod rule_packs;
pub mod silences;
pub mod tokens;
pub mod users;

use askama::filters::HtmlSafe;
use unstick_rules::{Registry, Rule, RuleSettings, Settings};

use super::prelude::*;
use crate::domain::MAX_LIMIT;
use crate::fleet::rule_settings;
use crate::notify;
use crate::remediation::settings::{self, ChangeControl, FixSettings, FixSettingsChange, Freeze};

#[derive(Template)]
#[template(path = "settings/fixes.html")]
struct FixesPage<'a> {
    visit: &'a Visit,
    settings: FixSettings,
    /// The destinations that can keep change requests. Only an admin of the fleet sees them.
    systems: Option<ui::Choices>,
}

pub async fn fixes(visit: &Visit) -> Reply {
    let mut systems = None;
    if visit.actor.require_fleet_wide(Role::Admin).is_ok() {
        let all = notify::destinations::list(
            &visit.app.notifier,
            &visit.actor,
            &Default::default(),
            &Paging::first(MAX_LIMIT),
        )
        .await?;
        systems = Some(ui::choices(all.items.iter().filter(|it| it.kind.keeps_tickets()).map(|it| (it.id, &it.name))));
    }
    visit.show(&FixesPage { visit, systems, settings: settings::get(&visit.app.remediator, &visit.actor).await? })
}

async fn save_fixes(visit: &Visit, change: FixSettingsChange) -> Reply {
    settings::change(&visit.app.remediator, &visit.actor, change).await?;
    visit.done("/settings/fixes", Notice::Saved)
}

pub async fn change_fixes(visit: &Visit) -> Reply {
    let change = FixSettingsChange {
        freeze: None,
        change_control: None,
        approval_lifetime_seconds: Some(visit.form.seconds("approvalLifetimeSeconds")?),
        max_rollouts: visit.form.number("maxRollouts")?,
        approver_is_not_proposer: Some(visit.form.flag("approverIsNotProposer")),
        proposal_lifetime_seconds: visit.form.seconds("proposalLifetimeSeconds")?,
    };
    save_fixes(visit, change).await
}

pub async fn change_control(visit: &Visit) -> Reply {
    let is_required = visit.form.flag("isRequired");
    if is_required && !visit.form.flag("changeControl") {
        let message = "nothing was saved: choose where change requests are kept, or untick “A fix needs one”";
        return Err(Error::invalid("changeControl", message));
    }
    if !is_required && visit.form.flag("requiredFor") {
        return Err(Error::invalid("requiredFor", "nothing was saved: tick “A fix needs one”, or clear these labels"));
    }
    let required_for = is_required.then(|| visit.form.labels("requiredFor")).transpose()?;
    let control =
        visit.form.parse("changeControl")?.map(|destination_id| ChangeControl { destination_id, required_for });
    save_fixes(visit, FixSettingsChange { change_control: Some(control), ..FixSettingsChange::default() }).await
}

impl FixesPage<'_> {
    fn freeze_reason(&self) -> Option<&str> {
        self.settings.freeze.as_ref().map(|freeze| freeze.reason.as_str())
    }

    fn approval_lifetime(&self) -> Option<String> {
        self.settings.approval_lifetime_seconds.as_ref().map(ui::typed_duration)
    }

    fn system(&self) -> Option<String> {
        self.settings.change_control.as_ref().map(|control| control.destination_id.to_string())
    }

    fn required_for(&self) -> Option<String> {
        self.settings.change_control.as_ref()?.required_for.as_ref().map(ui::labels)
    }
}

pub async fn freeze(visit: &Visit) -> Reply {
    let freeze = (!visit.form.flag("lift")).then(|| Freeze { reason: visit.form.text("reason").to_owned() });
    save_fixes(visit, FixSettingsChange { freeze: Some(freeze), ..FixSettingsChange::default() }).await
}

#[derive(Template)]
#[template(path = "settings/rules.html")]
struct RulesPage<'a> {
    visit: &'a Visit,
    settings: Settings,
}

pub async fn rules(visit: &Visit) -> Reply {
    visit.show(&RulesPage { visit, settings: rule_settings::get(&visit.app.fleet, &visit.actor).await? })
}

pub async fn change_rules(visit: &Visit) -> Reply {
    rule_settings::set(&visit.app.fleet, &visit.actor, RulesForm::read(visit)?).await?;
    visit.done("/settings/rules", Notice::RulesSaved)
}

/// The settings of every rule, for the fleet or for one cluster.
#[derive(Template)]
#[template(path = "settings/rules_form.html")]
pub struct RulesForm<'a> {
    visit: &'a Visit,
    settings: &'a Settings,
    /// What a cluster's blanks take. The fleet's take the rules' defaults.
    inherited: Option<&'a Settings>,
    registry: Registry,
}
impl HtmlSafe for RulesForm<'_> {}

impl<'a> RulesForm<'a> {
    pub fn new(visit: &'a Visit, settings: &'a Settings, inherited: Option<&'a Settings>) -> Self {
        Self { visit, settings, inherited, registry: visit.registry() }
    }

    pub fn read(visit: &Visit) -> Result<Settings> {
        let (form, mut settings) = (&visit.form, Settings::default());
        for id in visit.registry().ids().iter().map(String::as_str).chain(form.all("dormant")) {
            let own = RuleSettings {
                enabled: form.optional(&format!("{id}.enabled")).map(|state| state == "true"),
                severity: form.parse(&format!("{id}.severity"))?,
                grace_seconds: form.seconds(&format!("{id}.grace"))?,
            };
            if own != RuleSettings::default() {
                settings.0.insert(id.to_owned(), own);
            }
        }
        Ok(settings)
    }

    /// The settings of users' rules that are not in force. The form carries them unseen, so that saving loses none.
    fn dormant(&self) -> Vec<(&String, &RuleSettings)> {
        self.settings.0.iter().filter(|(id, _)| self.registry.find(id).is_none()).collect()
    }

    fn own(&self, rule: &Rule) -> RuleSettings {
        self.settings.0.get(rule.id()).cloned().unwrap_or_default()
    }

    fn field(&self, rule: &Rule, name: &str, label: &str) -> ui::Field<'_> {
        self.visit.field(format!("{}.{name}", rule.id()), format!("{label} of {}", rule.id())).without_label()
    }

    /// What its switch, its severity and its grace period are where they are left blank.
    fn blanks(&self, rule: &Rule) -> [String; 3] {
        let inherited = self.inherited.and_then(|settings| settings.0.get(rule.id())).cloned().unwrap_or_default();
        let word = if self.inherited.is_some() { "Inherited" } else { "Default" };
        let switch = if inherited.enabled == Some(false) { "off" } else { "on" };
        let grace = inherited.grace_seconds.as_ref().map_or_else(|| rule.grace_in_words(), ui::typed_duration);
        [switch.to_owned(), inherited.severity.unwrap_or(rule.severity()).to_string(), grace]
            .map(|it| format!("{word} ({it})"))
    }

    fn switch_choices(&self) -> ui::Choices {
        ui::choices([(true, "On"), (false, "Off")])
    }
}
