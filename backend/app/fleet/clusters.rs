//! Registering, changing and removing clusters.

use std::collections::BTreeMap;

use secrecy::SecretString;
use serde::Deserialize;
use serde_json::json;
use unstick_rules::{Overview, Selector, Settings, TreeRow};
use utoipa::{IntoParams, ToSchema};

use super::credentials::{Credentials, Proof, parse_kubeconfig};
use super::{Fleet, identity, rule_settings, silencing, windows};
use crate::domain::input::line;
use crate::domain::{
    Actor, Cluster, ClusterId, Error, Health, LONGEST_CLUSTER_NAME, Page, Paging, Result, Role, Schedule, Source, Time,
    Window,
};
use crate::store::access::audit;
use crate::store::fleet::{clusters, scans};
use crate::store::{Db, settings};

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Registration {
    pub name: String,
    /// The text of the file.
    #[schema(value_type = String, write_only)]
    pub kubeconfig: SecretString,
    pub context: Option<String>,
    /// Registers only this namespace of a management cluster, for which rights in it are enough.
    pub namespace: Option<String>,
    /// An interval (`5m`), a cron expression (`CRON_TZ=Europe/Berlin 0 6 * * *`; in UTC without the zone), or `off`.
    #[schema(example = "5m")]
    pub schedule: Option<String>,
    pub read_only: Option<bool>,
    /// Labels to set on it in Unstick. A management cluster passes them on to its workload clusters.
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    /// With true, credentials that the server refuses are not registered. A server that is down still is.
    pub verify: Option<bool>,
}

/// A field that is left out stays as it is.
#[derive(Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ClusterChange {
    pub name: Option<String>,
    /// Replaces the credentials, or gives a workload cluster its own.
    #[schema(value_type = Option<String>, write_only)]
    pub kubeconfig: Option<SecretString>,
    pub context: Option<String>,
    /// With false, the kubeconfig is saved even if it does not work.
    pub verify: Option<bool>,
    /// Null returns it to the default.
    #[serde(default, with = "serde_with::rust::double_option")]
    #[schema(value_type = Option<String>, example = "5m")]
    pub schedule: Option<Option<String>>,
    pub read_only: Option<bool>,
    pub windows: Option<Vec<Window>>,
    pub rules: Option<Settings>,
    /// Labels to set on it in Unstick. A null value removes one, and those that are not named stay.
    pub labels: Option<BTreeMap<String, Option<String>>>,
}

#[derive(Clone, Default, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct ClusterFilter {
    /// Text in the name or the namespace.
    pub q: Option<String>,
    pub health: Option<Health>,
    pub management_id: Option<ClusterId>,
    /// Only the clusters whose labels match, in Kubernetes' syntax.
    #[param(value_type = Option<String>, example = "env=prod")]
    pub label_selector: Option<Selector>,
    /// With true, the clusters that were removed, in place of those that are scanned.
    pub removed: Option<bool>,
}

impl ClusterFilter {
    pub fn matches(&self, cluster: &Cluster) -> bool {
        let names = || format!("{} {}", cluster.name, cluster.reference()).to_lowercase();
        self.health.is_none_or(|health| cluster.health == health)
            && self.management_id.is_none_or(|management| cluster.management_id == Some(management))
            && self.label_selector.as_ref().is_none_or(|selector| cluster.matches(selector))
            && self.q.as_ref().is_none_or(|text| names().contains(&text.trim().to_lowercase()))
    }
}

/// Every cluster that the actor may see, by name.
pub async fn visible(fleet: &Fleet, actor: &Actor) -> Result<Vec<Cluster>> {
    actor.require(Role::Viewer)?;
    Ok(as_seen_by(fleet, actor, clusters::all(&mut fleet.store.read().await?).await?))
}

/// Every removed cluster that the actor may see, by name.
pub async fn removed(fleet: &Fleet, actor: &Actor) -> Result<Vec<Cluster>> {
    actor.require(Role::Viewer)?;
    Ok(as_seen_by(fleet, actor, clusters::removed(&mut fleet.store.read().await?).await?))
}

fn as_seen_by(fleet: &Fleet, actor: &Actor, all: Vec<Cluster>) -> Vec<Cluster> {
    all.into_iter().filter(|cluster| actor.sees(cluster.id)).map(|cluster| aged(fleet, cluster)).collect()
}

/// Every cluster that leaves this module passes through here, so that old data never reads as healthy.
fn aged(fleet: &Fleet, mut cluster: Cluster) -> Cluster {
    cluster.note_age(&fleet.options.schedule, fleet.clock.now());
    if fleet.store.outage().is_some() {
        // No scan can be recorded, so what is stored may be out of date however recent it is.
        cluster.mark_stale();
    }
    cluster
}

pub async fn list(fleet: &Fleet, actor: &Actor, filter: &ClusterFilter, paging: &Paging) -> Result<Page<Cluster>> {
    let key = |cluster: &Cluster| (cluster.name.clone(), cluster.id);
    let all = if filter.removed == Some(true) { removed(fleet, actor).await? } else { visible(fleet, actor).await? };
    let clusters = all.into_iter().filter(|cluster| filter.matches(cluster));
    let after: Option<(String, ClusterId)> = paging.after()?;
    let clusters = clusters.filter(|cluster| after.as_ref().is_none_or(|after| key(cluster) > *after));
    Ok(paging.page(clusters.take(paging.rows()? as usize).collect(), key))
}

pub async fn get(fleet: &Fleet, actor: &Actor, id: ClusterId) -> Result<Cluster> {
    Ok(aged(fleet, permitted(&mut fleet.store.read().await?, actor, Role::Viewer, id).await?))
}

pub async fn get_even_if_removed(fleet: &Fleet, actor: &Actor, id: ClusterId) -> Result<Cluster> {
    Ok(aged(fleet, permitted_even_if_removed(&mut fleet.store.read().await?, actor, Role::Viewer, id).await?))
}

/// Its control plane, pools and machines at the last scan.
pub async fn overview(fleet: &Fleet, actor: &Actor, id: ClusterId) -> Result<Overview> {
    let mut db = fleet.store.read().await?;
    let cluster = permitted(&mut db, actor, Role::Viewer, id).await?;
    Ok(clusters::view(&mut db, cluster.id).await?.overview)
}

/// Its objects at the last scan, with the trail to each cause marked.
pub async fn tree(fleet: &Fleet, actor: &Actor, id: ClusterId) -> Result<Vec<TreeRow>> {
    let mut db = fleet.store.read().await?;
    let cluster = permitted(&mut db, actor, Role::Viewer, id).await?;
    clusters::tree(&mut db, cluster.id).await
}

/// The cluster of this id, or the one that it proved to be, if the actor has the role there.
pub(super) async fn permitted(db: &mut Db, actor: &Actor, role: Role, id: ClusterId) -> Result<Cluster> {
    match permitted_even_if_removed(db, actor, role, id).await? {
        Cluster { removed_at: Some(_), .. } => {
            Err(Error::NotFound("cluster: it was removed, and only its history is kept"))
        }
        cluster => Ok(cluster),
    }
}

async fn permitted_even_if_removed(db: &mut Db, actor: &Actor, role: Role, id: ClusterId) -> Result<Cluster> {
    actor.require(role)?;
    let mut cluster = clusters::get(db, id).await?;
    while let Some(survivor) = cluster.merged_into {
        cluster = clusters::get(db, survivor).await?;
    }
    actor.require_on(role, cluster.id)?;
    Ok(cluster)
}

pub async fn register(fleet: &Fleet, actor: &Actor, registration: Registration) -> Result<Cluster> {
    actor.require_fleet_wide(Role::Admin)?;
    let name = line("name", &registration.name, LONGEST_CLUSTER_NAME)?;
    let schedule = parse_schedule(registration.schedule, fleet.clock.now())?;
    let only_namespace = parse_namespace(registration.namespace)?;
    let kubeconfig = parse_kubeconfig(&registration.kubeconfig, registration.context.as_deref())?;
    let proof = if registration.verify == Some(true) { Proof::NotRefused } else { Proof::Nothing };
    let credentials = Credentials::check(fleet, kubeconfig, only_namespace.as_deref(), proof).await?;

    let mut db = fleet.store.write().await?;
    credentials.require_no_overlap(&mut db, only_namespace.as_deref()).await?;
    let mut cluster = match identity::holder(&mut db, credentials.identity.as_deref()).await? {
        Some(known) if known.has_credentials => {
            return Err(Error::Conflict(format!("this cluster is already registered as `{}`", known.name)));
        }
        Some(known) if only_namespace.is_none() => known,
        _ => {
            let former = credentials.former_cluster(&mut db, &name, only_namespace.as_deref()).await?;
            let added = identity::add_or_restore(&mut db, former, &name, Source::Kubeconfig, None, Some(&actor.name));
            // What a registration can say is taken from this one, not from that of a former cluster.
            Cluster { schedule: None, read_only: false, ..added.await? }
        }
    };
    (cluster.name, cluster.only_namespace) = (name, only_namespace);
    cluster.schedule = schedule.or(cluster.schedule);
    cluster.read_only = registration.read_only.unwrap_or(cluster.read_only);
    cluster.label_sources.assign(registration.labels.into_iter().map(|(key, value)| (key, Some(value))))?;
    require_free_name(&mut db, &cluster).await?;
    credentials.store(fleet, &mut db, &mut cluster).await?;
    save(fleet, &mut db, &mut cluster).await?;
    scans::enqueue(&mut db, cluster.id, Some(&actor.name)).await?;
    let detail = json!({
        "server": cluster.server, "namespace": cluster.only_namespace, "schedule": cluster.schedule,
        "readOnly": cluster.read_only, "labels": cluster.label_sources.assigned,
    });
    audit::record(&mut db, actor, "cluster.register", Some(cluster.id), &cluster.name, detail).await?;
    db.commit().await?;
    Ok(aged(fleet, cluster))
}

pub async fn change(fleet: &Fleet, actor: &Actor, id: ClusterId, change: ClusterChange) -> Result<Cluster> {
    if change.kubeconfig.is_some() || change.labels.is_some() {
        // Credentials decide which cluster a row stands for, and labels who sees it and what guards its fixes.
        actor.require_fleet_wide(Role::Admin)?;
    }
    let before = permitted(&mut fleet.store.read().await?, actor, Role::Admin, id).await?;
    let detail = json!({
        "name": change.name, "credentialsReplaced": change.kubeconfig.is_some(), "verify": change.verify,
        "schedule": change.schedule,
        "readOnly": change.read_only, "windows": change.windows, "rules": change.rules, "labels": change.labels,
    });
    let credentials = match &change.kubeconfig {
        Some(text) => Some(check_replacement(fleet, &before, text, &change).await?),
        None if change.context.is_some() => return Err(Error::invalid("context", "context needs a kubeconfig")),
        None => None,
    };

    let mut db = fleet.store.write().await?;
    let mut cluster = permitted(&mut db, actor, Role::Admin, id).await?;
    actor.require_unchanged(&cluster)?;
    if let Some(name) = change.name {
        cluster.name = line("name", &name, LONGEST_CLUSTER_NAME)?;
        require_free_name(&mut db, &cluster).await?;
    }
    if let Some(schedule) = change.schedule {
        cluster.schedule = parse_schedule(schedule, fleet.clock.now())?;
    }
    cluster.read_only = change.read_only.unwrap_or(cluster.read_only);
    if let Some(new) = change.windows {
        windows::validate(&new, fleet.clock.now())?;
        cluster.windows = new;
    }
    if let Some(rules) = change.rules {
        rule_settings::validate(&mut db, &rules).await?;
        cluster.rules = rules;
    }
    if let Some(credentials) = credentials {
        credentials.require_reach(&mut db, &cluster).await?;
        credentials.store(fleet, &mut db, &mut cluster).await?;
        scans::enqueue(&mut db, cluster.id, Some(&actor.name)).await?;
    }
    let is_relabelled = change.labels.is_some();
    cluster.label_sources.assign(change.labels.unwrap_or_default())?;
    save(fleet, &mut db, &mut cluster).await?;
    if is_relabelled {
        let mut affected = clusters::of_management(&mut db, cluster.id).await?;
        affected.push(cluster.clone());
        silencing::apply_to(&mut db, &affected, Some(&actor.name)).await?;
    }
    audit::record(&mut db, actor, "cluster.change", Some(cluster.id), &cluster.name, detail).await?;
    db.commit().await?;
    Ok(aged(fleet, cluster))
}

/// Credentials that work are not given up for ones that do not, unless the admin insists.
async fn check_replacement(
    fleet: &Fleet,
    cluster: &Cluster,
    text: &SecretString,
    change: &ClusterChange,
) -> Result<Credentials> {
    if cluster.source == Source::Snapshot {
        return Err(Error::Conflict("this cluster comes from a snapshot; register the live one apart".to_owned()));
    }
    let was_never_reached = cluster.has_credentials && cluster.identity.is_none() && cluster.only_namespace.is_none();
    let proof = match change.verify {
        Some(false) => Proof::Nothing,
        _ if was_never_reached => Proof::NotRefused,
        _ => Proof::Working,
    };
    let kubeconfig = parse_kubeconfig(text, change.context.as_deref())?;
    Credentials::check(fleet, kubeconfig, cluster.only_namespace.as_deref(), proof).await
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Removal {
    Removed,
    /// Its management cluster also brings it, so it stays as that one's.
    CredentialsForgotten,
}

/// Forgets its credentials and keeps its history.
pub async fn remove(fleet: &Fleet, actor: &Actor, id: ClusterId) -> Result<Removal> {
    let mut db = fleet.store.write().await?;
    let mut cluster = permitted(&mut db, actor, Role::Admin, id).await?;
    actor.require_unchanged(&cluster)?;
    let workloads = clusters::of_management(&mut db, cluster.id).await?;
    for affected in workloads.iter().chain([&cluster]) {
        if clusters::is_being_fixed(&mut db, affected.id).await? {
            return Err(Error::Conflict(format!("a fix is running on `{}`; wait for its end", affected.name)));
        }
    }
    let removal = match cluster.other_management() {
        None => {
            identity::retire(&mut db, &cluster, Some(&actor.name)).await?;
            Removal::Removed
        }
        Some(_) if cluster.has_credentials => {
            identity::release_workloads(&mut db, &cluster, Some(&actor.name)).await?;
            clusters::set_kubeconfig(&mut db, cluster.id, None).await?;
            (cluster.source, cluster.has_credentials, cluster.server) = (Source::Management, false, None);
            cluster.is_management = false;
            save(fleet, &mut db, &mut cluster).await?;
            Removal::CredentialsForgotten
        }
        Some(_) => {
            let message = "this cluster comes with its management cluster; remove that one, or silence this one";
            return Err(Error::Conflict(message.to_owned()));
        }
    };
    let detail = json!({ "staysWithItsManagementCluster": removal == Removal::CredentialsForgotten });
    audit::record(&mut db, actor, "cluster.remove", Some(cluster.id), &cluster.name, detail).await?;
    db.commit().await?;
    Ok(removal)
}

/// For `--register-self`. What an admin has changed stays, until the read-only flag itself changes.
pub(super) async fn register_self(fleet: &Fleet, name: &str) -> Result<()> {
    const LAST_FLAG: &str = "registerSelfReadOnly";
    let read_only = fleet.options.register_self_read_only;
    let mut db = fleet.store.write().await?;
    let known = clusters::all(&mut db).await?.into_iter().find(|cluster| cluster.source == Source::ServiceAccount);
    let (mut cluster, action) = match known {
        Some(_) if settings::get::<bool>(&mut db, LAST_FLAG).await? == read_only => return Ok(()),
        Some(known) => (known, "cluster.change"),
        None => (identity::add(&mut db, name, Source::ServiceAccount, None).await?, "cluster.register"),
    };
    cluster.read_only = read_only;
    save(fleet, &mut db, &mut cluster).await?;
    settings::set(&mut db, LAST_FLAG, &read_only).await?;
    scans::enqueue(&mut db, cluster.id, None).await?;
    let detail = json!({ "readOnly": read_only });
    audit::record(&mut db, &Actor::system(), action, Some(cluster.id), &cluster.name, detail).await?;
    db.commit().await
}

/// Stores its settings, and with them the time of its next scan.
pub(super) async fn save(fleet: &Fleet, db: &mut Db, cluster: &mut Cluster) -> Result<()> {
    let default = cluster.has_credentials.then_some(&fleet.options.schedule);
    let schedule = cluster.schedule.as_ref().or(default).filter(|_| cluster.source != Source::Snapshot);
    cluster.next_scan_at = schedule.and_then(|schedule| schedule.next(cluster.id, fleet.clock.now()));
    clusters::save(db, cluster).await
}

pub(super) fn parse_namespace(text: Option<String>) -> Result<Option<String>> {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    match text.map(|text| text.trim().to_owned()).filter(|name| !name.is_empty()) {
        Some(name) if name.len() > 63 || !name.bytes().all(is_allowed) => {
            Err(Error::invalid("namespace", "a namespace has up to 63 lower-case letters, digits and hyphens"))
        }
        name => Ok(name),
    }
}

fn parse_schedule(text: Option<String>, now: Time) -> Result<Option<Schedule>> {
    let Some(text) = text else { return Ok(None) };
    let schedule: Schedule = text.parse().map_err(|error| Error::invalid("schedule", error))?;
    if schedule.has_run_out(now) {
        return Err(Error::invalid("schedule", format!("the schedule `{schedule}` never comes")));
    }
    Ok(Some(schedule))
}

/// Workload clusters may share a name, as they do across namespaces. Registered ones may not.
pub(super) async fn require_free_name(db: &mut Db, cluster: &Cluster) -> Result<()> {
    match clusters::registered_as(db, &cluster.name).await? {
        Some(other) if other.id != cluster.id => {
            Err(Error::Conflict(format!("another cluster is registered as `{}`; choose another name", cluster.name)))
        }
        _ => Ok(()),
    }
}
