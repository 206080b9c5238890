//! Tries users' rules on the fleet as it is now. No finding is stored, and nobody is notified.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::Mutex;
use unstick_rules::{
    BlindSpot, Context, Diagnosis, ExampleResult, Finding, Registry, Settings, Underway, UserRule, diagnose,
    rules_with_subjects,
};
use utoipa::ToSchema;

use super::rules_in_force::RulesInForce;
use super::{Fleet, observation, rule_packs};
use crate::domain::{Actor, Cluster, Result, Role};
use crate::store::access::audit;
use crate::store::fleet::clusters;

/// Of findings, of states under way and of blind spots, each.
const MOST_LISTED: usize = 100;
const MANAGEMENT_CLUSTERS_AT_ONCE: usize = 4;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RuleTrialRequest {
    /// One or more YAML documents of kind `Rule`.
    pub text: String,
}

/// What some rules would report. Each list has at most 100 entries.
#[derive(Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RuleTrial {
    /// The ids of the rules.
    pub rules: BTreeSet<String>,
    /// Those of them that had no object to look at in any cluster, as when a kind is misspelt.
    pub unmatched: BTreeSet<String>,
    /// How the examples that they carry went.
    pub tests: Vec<ExampleResult>,
    /// How many clusters were read. Uploaded snapshots are not kept, and so are not among them.
    pub clusters: usize,
    /// How many findings there would be.
    pub finding_count: usize,
    pub findings: Vec<Finding>,
    pub underway: Vec<Underway>,
    /// How many blind spots there would be.
    pub blind_spot_count: usize,
    pub blind_spots: Vec<BlindSpot>,
}

impl RuleTrial {
    fn add(&mut self, diagnosis: Diagnosis, matched: &[String]) {
        self.clusters += 1;
        self.unmatched.retain(|rule| !matched.contains(rule));
        for traced in diagnosis.findings.into_iter().filter(|finding| self.rules.contains(&finding.rule)) {
            self.finding_count += 1;
            self.findings.push(traced.finding);
        }
        self.underway.extend(diagnosis.underway.into_iter().filter(|state| self.rules.contains(&state.rule)));
        for mut spot in diagnosis.blind_spots {
            spot.rules.retain(|rule| self.rules.contains(rule));
            if !spot.rules.is_empty() {
                self.blind_spot_count += 1;
                self.blind_spots.push(spot);
            }
        }
        self.findings.truncate(MOST_LISTED);
        self.underway.truncate(MOST_LISTED);
        self.blind_spots.truncate(MOST_LISTED);
    }
}

/// Reads every cluster afresh, so it takes as long as a scan of the fleet.
pub async fn run(fleet: &Fleet, actor: &Actor, request: &RuleTrialRequest) -> Result<RuleTrial> {
    actor.require_fleet_wide(Role::Admin)?;
    let registry =
        Registry::of([&rule_packs::compile("the text", &request.text).await?]).map_err(rule_packs::refusal)?;
    let rules: BTreeSet<String> = registry.user_rules().map(|rule| rule.id().to_owned()).collect();

    // It shows objects of any kind to whoever asks, so the log says who asked what.
    let mut db = fleet.store.write().await?;
    audit::record(&mut db, actor, "rulePack.try", None, "fleet", json!({ "rules": rules, "text": request.text }))
        .await?;
    let mut entries = clusters::all(&mut db).await?;
    db.commit().await?;
    entries.retain(|it| {
        it.has_credentials && it.other_management().is_none() && observation::require_reachable(it).is_ok()
    });

    let on_trial = Fleet { rules: RulesInForce::default(), ..fleet.with_own_slots() };
    on_trial.rules.replace(registry.clone());
    let tests = blocking(move || registry.user_rules().flat_map(UserRule::test).collect()).await?;
    let trial = Mutex::new(RuleTrial { unmatched: rules.clone(), rules, tests, ..RuleTrial::default() });
    let entries = stream::iter(&entries).map(Ok);
    entries.try_for_each_concurrent(MANAGEMENT_CLUSTERS_AT_ONCE, |entry| try_on(&on_trial, entry, &trial)).await?;
    let mut trial = trial.into_inner();
    trial.findings.sort_by(|a, b| a.cluster.cmp(&b.cluster));
    Ok(trial)
}

/// A registered cluster, and those that it manages.
async fn try_on(fleet: &Fleet, entry: &Cluster, trial: &Mutex<RuleTrial>) -> Result<()> {
    let mut observations = observation::observe_all(fleet, entry, None).await?;
    while let Some(seen) = observations.next().await {
        // A cluster that manages itself comes again as its own Cluster, which sees more.
        if seen.snapshot.cluster.namespace.is_none() && entry.management_id.is_some() && seen.unreachable.is_none() {
            continue;
        }
        let context = Context::new(fleet.clock.now().0, Settings::default());
        let judge = move || (diagnose(&seen.snapshot, &context), rules_with_subjects(&seen.snapshot));
        let (diagnosis, matched) = blocking(judge).await?;
        trial.lock().await.add(diagnosis, &matched);
    }
    Ok(())
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    Ok(tokio::task::spawn_blocking(work).await.map_err(anyhow::Error::from)?)
}
