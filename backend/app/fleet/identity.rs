//! Keeps one row for each cluster, however many ways it is reached and however often it is removed and added again.

use serde_json::json;
use unstick_rules::ClusterRef;

use super::transitions;
use crate::domain::{Cluster, ClusterId, EventKind, NewEvent, Result, Source};
use crate::store::fleet::{clusters, findings, removed, scans};
use crate::store::{Db, events};

/// The cluster that is known by this `kube-system` UID.
pub async fn holder(db: &mut Db, identity: Option<&str>) -> Result<Option<Cluster>> {
    match identity {
        Some(identity) => clusters::with_identity(db, identity).await,
        None => Ok(None),
    }
}

/// Adds a cluster that is known by its name alone. One that was removed under that name comes back.
pub async fn add(db: &mut Db, name: &str, source: Source, actor: Option<&str>) -> Result<Cluster> {
    let former = removed::named(db, name, source).await?;
    add_or_restore(db, former, name, source, None, actor).await
}

/// Adds a cluster. If it is the `former` one, it gets its id back, so that routes and limits still name it.
pub async fn add_or_restore(
    db: &mut Db,
    former: Option<ClusterId>,
    name: &str,
    source: Source,
    link: Option<(ClusterId, &ClusterRef)>,
    actor: Option<&str>,
) -> Result<Cluster> {
    let cluster = match former {
        Some(former) => {
            removed::restore(db, former, name, source, link).await?;
            clusters::get(db, former).await?
        }
        None => clusters::insert(db, name, source, link).await?,
    };
    if let Some((management, _)) = link {
        clusters::mark_management(db, management).await?;
    }
    announce(db, EventKind::ClusterAdded, &cluster, actor).await?;
    Ok(cluster)
}

pub async fn announce(db: &mut Db, kind: EventKind, cluster: &Cluster, actor: Option<&str>) -> Result<()> {
    let data = json!({ "name": cluster.name, "cluster": cluster.reference(), "blindSpots": cluster.blind_spots });
    let event = NewEvent { kind, cluster_id: cluster.id, finding_id: None, remediation_id: None, actor, data };
    events::record(db, event).await
}

/// The row for a Cluster API Cluster whose own API server gave `identity`.
///
/// If another Cluster already stands for that API server, the row does not get the identity.
pub async fn place(
    db: &mut Db,
    management: &Cluster,
    reference: &ClusterRef,
    identity: Option<&str>,
) -> Result<Cluster> {
    let named = clusters::of_capi(db, management.id, reference).await?;
    if let Some(named) = named.as_ref().filter(|named| identity.is_none() || named.identity.as_deref() == identity) {
        return Ok(named.clone());
    }
    let holder = holder(db, identity).await?;
    let is_unclaimed = holder.is_none();
    if let Some(mut registered) = holder.filter(|holder| holder.management_id.is_none()) {
        let is_free = match &named {
            Some(named) => merge(db, named, &mut registered).await?,
            None => true,
        };
        if is_free {
            registered.management_id = Some(management.id);
            registered.namespace.clone_from(&reference.namespace);
            registered.capi_name = Some(reference.name.clone());
            clusters::save(db, &registered).await?;
            return Ok(registered);
        }
    }
    let source = if management.source == Source::Snapshot { Source::Snapshot } else { Source::Management };
    let mut cluster = match named {
        Some(named) => named,
        None => {
            let former = match (removed::of_capi(db, management.id, reference).await?, identity) {
                (None, Some(identity)) if is_unclaimed => removed::with_identity(db, identity).await?,
                (former, _) => former,
            };
            add_or_restore(db, former, &reference.name, source, Some((management.id, reference)), None).await?
        }
    };
    if is_unclaimed && identity.is_some() {
        cluster.identity = identity.map(str::to_owned);
        clusters::save(db, &cluster).await?;
    }
    Ok(cluster)
}

/// Notes which cluster a registration reaches, and gives the row that stands for it from now on.
///
/// `None` means that two rows stand for it, and cannot be joined until a running fix has ended.
pub async fn claim(db: &mut Db, mut cluster: Cluster, identity: &str) -> Result<Option<Cluster>> {
    match clusters::with_identity(db, identity).await? {
        Some(holder) if holder.id == cluster.id => return Ok(Some(cluster)),
        Some(mut holder) if holder.has_credentials => {
            return Ok(merge(db, &cluster, &mut holder).await?.then_some(holder));
        }
        Some(holder) => {
            if !merge(db, &holder, &mut cluster).await? {
                return Ok(None);
            }
            (cluster.management_id, cluster.namespace) = (holder.management_id, holder.namespace);
            cluster.capi_name = holder.capi_name;
        }
        None => {
            if let Some(former) = removed::with_identity(db, identity).await?.filter(|former| *former != cluster.id) {
                let former = clusters::get(db, former).await?;
                merge(db, &former, &mut cluster).await?;
            }
        }
    }
    cluster.identity = Some(identity.to_owned());
    clusters::save(db, &cluster).await?;
    Ok(Some(cluster))
}

/// Gives `survivor` the history, the restrictions and the place in routes and limits of `duplicate`, unless a fix is
/// running there.
async fn merge(db: &mut Db, duplicate: &Cluster, survivor: &mut Cluster) -> Result<bool> {
    if clusters::is_being_fixed(db, duplicate.id).await? {
        return Ok(false);
    }
    clusters::move_history(db, duplicate.id, survivor.id).await?;
    clusters::move_references(db, duplicate.id, survivor.id).await?;
    let merged = Cluster { merged_into: Some(survivor.id), ..duplicate.clone() };
    match merged.removed_at {
        Some(_) => clusters::save(db, &merged).await?,
        None => retire(db, &merged, None).await?,
    }
    survivor.read_only |= duplicate.read_only;
    survivor.rules = duplicate.rules.overlaid(&survivor.rules);
    for (key, value) in &duplicate.label_sources.assigned {
        survivor.label_sources.assigned.entry(key.clone()).or_insert_with(|| value.clone());
    }
    if survivor.windows.is_empty() {
        survivor.windows.clone_from(&duplicate.windows);
    }
    clusters::save(db, survivor).await?;
    clusters::recount(db, survivor.id).await?;
    Ok(true)
}

/// Stops watching a cluster and those that it brought. The history stays.
pub async fn retire(db: &mut Db, cluster: &Cluster, actor: Option<&str>) -> Result<()> {
    release_workloads(db, cluster, actor).await?;
    remove(db, cluster, actor).await
}

pub async fn release_workloads(db: &mut Db, management: &Cluster, actor: Option<&str>) -> Result<()> {
    for workload in clusters::of_management(db, management.id).await? {
        if workload.id != management.id {
            release(db, workload, actor).await?;
        }
    }
    Ok(())
}

/// Parts a cluster from its management cluster. With credentials of its own it stands alone; without, it is removed.
pub async fn release(db: &mut Db, cluster: Cluster, actor: Option<&str>) -> Result<()> {
    if !cluster.has_credentials {
        return remove(db, &cluster, actor).await;
    }
    // Its next scan brings back the findings that can still be seen.
    archive_findings(db, &cluster, actor).await?;
    clusters::forget_scan(db, cluster.id).await?;
    scans::enqueue(db, cluster.id, actor).await?;
    clusters::save(db, &Cluster { management_id: None, namespace: None, capi_name: None, ..cluster }).await
}

async fn remove(db: &mut Db, cluster: &Cluster, actor: Option<&str>) -> Result<()> {
    archive_findings(db, cluster, actor).await?;
    clusters::set_kubeconfig(db, cluster.id, None).await?;
    clusters::save(db, &Cluster { removed_at: Some(db.now()), next_scan_at: None, ..cluster.clone() }).await?;
    announce(db, EventKind::ClusterRemoved, cluster, actor).await
}

async fn archive_findings(db: &mut Db, cluster: &Cluster, actor: Option<&str>) -> Result<()> {
    for record in findings::live(db, cluster.id).await? {
        transitions::archive(db, record, actor).await?;
    }
    clusters::recount(db, cluster.id).await
}
