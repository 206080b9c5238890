//! Users' rules in the server: those of `--rules`, and the packs that an admin manages.

use std::collections::BTreeMap;

use anyhow::Context;
use serde::Deserialize;
use serde_json::json;
use unstick_rules::{Pack, Registry, RuleError};
use utoipa::ToSchema;

use super::rules_in_force::Sources;
use super::{Fleet, transitions};
use crate::domain::{Actor, Error, Result, Role, RulePack, RulePackId, input};
use crate::store::Db;
use crate::store::access::audit;
use crate::store::fleet::{findings, rule_packs};

const LONGEST_NAME: usize = 100;
const MOST_PACKS: usize = 100;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRulePack {
    pub name: String,
    /// One or more YAML documents of kind `Rule`.
    pub text: String,
    /// A pack is off until it is switched on.
    #[serde(default)]
    pub enabled: bool,
}

/// What is left out stays as it is.
#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RulePackChange {
    pub name: Option<String>,
    pub text: Option<String>,
    pub enabled: Option<bool>,
}

/// A stored pack, and what is in it.
pub struct DescribedPack {
    pub pack: RulePack,
    /// The ids of its rules. There are none if this release refuses its text.
    pub rules: Vec<String>,
}

fn describe(sources: &Sources, pack: RulePack) -> DescribedPack {
    let rules = sources.stored.get(&pack.id).into_iter().flat_map(|(compiled, _)| compiled.rules());
    DescribedPack { rules: rules.map(|rule| rule.id().to_owned()).collect(), pack }
}

pub async fn list(fleet: &Fleet, actor: &Actor) -> Result<Vec<DescribedPack>> {
    actor.require_fleet_wide(Role::Admin)?;
    let sources = fleet.rules.sources().await;
    let packs = rule_packs::all(&mut fleet.store.read().await?).await?;
    Ok(packs.into_iter().map(|pack| describe(&sources, pack)).collect())
}

pub async fn get(fleet: &Fleet, actor: &Actor, id: RulePackId) -> Result<DescribedPack> {
    actor.require_fleet_wide(Role::Admin)?;
    let sources = fleet.rules.sources().await;
    Ok(describe(&sources, rule_packs::get(&mut fleet.store.read().await?, id).await?))
}

pub async fn create(fleet: &Fleet, actor: &Actor, new: NewRulePack) -> Result<DescribedPack> {
    actor.require_fleet_wide(Role::Admin)?;
    let NewRulePack { name, text, enabled } = new;
    let (updated_by, updated_at) = (actor.name.clone(), fleet.clock.now());
    let pack = RulePack { id: RulePackId::generate(), name, text, enabled, updated_by, updated_at };
    save(fleet, actor, &mut *fleet.rules.sources().await, pack, "rulePack.create").await
}

pub async fn change(fleet: &Fleet, actor: &Actor, id: RulePackId, change: RulePackChange) -> Result<DescribedPack> {
    actor.require_fleet_wide(Role::Admin)?;
    let mut sources = fleet.rules.sources().await;
    let stored = rule_packs::get(&mut fleet.store.read().await?, id).await?;
    actor.require_unchanged(&stored)?;
    let pack = RulePack {
        id,
        name: change.name.unwrap_or(stored.name),
        text: change.text.unwrap_or(stored.text),
        enabled: change.enabled.unwrap_or(stored.enabled),
        updated_by: actor.name.clone(),
        updated_at: fleet.clock.now(),
    };
    save(fleet, actor, &mut sources, pack, "rulePack.change").await
}

/// The findings of its rules are archived, and stay in the history with their fixes.
pub async fn remove(fleet: &Fleet, actor: &Actor, id: RulePackId) -> Result<()> {
    actor.require_fleet_wide(Role::Admin)?;
    let mut sources = fleet.rules.sources().await;
    let mut db = fleet.store.write().await?;
    let pack = rule_packs::get(&mut db, id).await?;
    actor.require_unchanged(&pack)?;
    rule_packs::remove(&mut db, id).await?;
    let mut next = sources.clone();
    next.stored.remove(&id);
    let registry = registry_of(&next).map_err(refusal)?;
    let changed = record_revisions(&mut db, actor, &next, &registry).await?;
    let detail = json!({ "id": id, "text": pack.text, "changedRules": changed });
    audit::record(&mut db, actor, "rulePack.remove", None, &pack.name, detail).await?;
    db.commit().await?;
    *sources = next;
    fleet.rules.replace(registry);
    Ok(())
}

async fn save(
    fleet: &Fleet,
    actor: &Actor,
    sources: &mut Sources,
    pack: RulePack,
    action: &str,
) -> Result<DescribedPack> {
    let pack = RulePack { name: input::line("name", &pack.name, LONGEST_NAME)?, ..pack };
    let mut next = sources.clone();
    next.stored.insert(pack.id, (compile(&pack.name, &pack.text).await?, pack.enabled));
    let registry = registry_of(&next).map_err(refusal)?;

    let mut db = fleet.store.write().await?;
    let mut others = rule_packs::all(&mut db).await?;
    others.retain(|other| other.id != pack.id);
    if others.iter().any(|other| other.name == pack.name) {
        return Err(Error::invalid("name", format!("there is already a pack called `{}`", pack.name)));
    }
    if others.len() >= MOST_PACKS {
        return Err(Error::Conflict(format!("there can be at most {MOST_PACKS} packs; a pack may hold many rules")));
    }
    rule_packs::save(&mut db, &pack).await?;
    let changed = record_revisions(&mut db, actor, &next, &registry).await?;
    let detail = json!({ "id": pack.id, "enabled": pack.enabled, "text": pack.text, "changedRules": changed });
    audit::record(&mut db, actor, action, None, &pack.name, detail).await?;
    db.commit().await?;
    *sources = next;
    fleet.rules.replace(registry);
    Ok(describe(sources, pack))
}

/// Puts the rules of `files` and of the stored packs in force, when the server starts.
pub async fn load(fleet: &Fleet, files: Vec<Pack>) -> anyhow::Result<()> {
    let (mut sources, system) = (fleet.rules.sources().await, Actor::system());
    sources.files = files;
    let mut db = fleet.store.write().await?;
    for pack in rule_packs::all(&mut db).await? {
        match Pack::compile(&pack.name, &pack.text) {
            Ok(compiled) => drop(sources.stored.insert(pack.id, (compiled, pack.enabled))),
            // A new release may take one of its ids. Only a running server can be used to mend the pack.
            Err(error) if pack.enabled => {
                tracing::error!(%error, "a rule pack no longer compiles, and is switched off");
                let detail = json!({ "id": pack.id, "enabled": false, "reason": error.to_string() });
                audit::record(&mut db, &system, "rulePack.change", None, &pack.name, detail).await?;
                rule_packs::save(&mut db, &RulePack { enabled: false, ..pack }).await?;
            }
            Err(_) => {}
        }
    }
    let registry = registry_of(&sources).context("cannot use the rules")?;
    let changed = record_revisions(&mut db, &system, &sources, &registry).await?;
    if !changed.is_empty() {
        audit::record(&mut db, &system, "rules.load", None, "--rules", json!({ "changedRules": changed })).await?;
    }
    db.commit().await?;
    fleet.rules.replace(registry);
    Ok(())
}

/// The rules of a text that an admin has typed.
pub(super) async fn compile(name: &str, text: &str) -> Result<Pack> {
    let (name, text) = (name.to_owned(), text.trim_start_matches('\u{feff}').to_owned());
    let compiled = tokio::task::spawn_blocking(move || Pack::compile(&name, &text));
    let pack = compiled.await.map_err(anyhow::Error::from)?.map_err(refusal)?;
    if pack.rules().next().is_none() {
        return Err(Error::invalid("text", "text must hold at least one rule"));
    }
    Ok(pack)
}

pub(super) fn refusal(error: RuleError) -> Error {
    Error::invalid("text", format!("in {error}"))
}

/// A pack that is off may hold the next version of a rule, under the same id.
fn registry_of(sources: &Sources) -> Result<Registry, RuleError> {
    let switched_on = sources.stored.values().filter(|(_, enabled)| *enabled).map(|(pack, _)| pack);
    Registry::of(sources.files.iter().chain(switched_on))
}

/// Notes each rule that is new, changed or gone, which makes its open proposals stale. Gives their ids.
async fn record_revisions(db: &mut Db, actor: &Actor, sources: &Sources, registry: &Registry) -> Result<Vec<String>> {
    let before = rule_packs::revisions(db).await?;
    let stored = sources.stored.values().flat_map(|(pack, _)| pack.rules()).map(|rule| rule.id());
    let mut now: BTreeMap<&str, Option<&str>> =
        before.keys().map(String::as_str).chain(stored).map(|id| (id, None)).collect();
    now.extend(registry.user_rules().map(|rule| (rule.id(), Some(rule.revision()))));
    let mut changed = Vec::new();
    for (id, revision) in now {
        if before.get(id).is_some_and(|before| before.as_deref() == revision) {
            continue;
        }
        rule_packs::set_revision(db, id, revision).await?;
        changed.push(id.to_owned());
        if registry.find(id).is_none() {
            for finding in findings::live_of_rule(db, id).await? {
                transitions::archive(db, finding, Some(&actor.name)).await?;
            }
        }
    }
    Ok(changed)
}
