//! Snapshots from sites that the server cannot reach.

mod provenance;

use futures::StreamExt;
use serde_json::json;

use super::recorder::Recorder;
use super::upload_queue::UploadedFile;
use super::{Fleet, identity, observation, scanner};
use crate::domain::input::line;
use crate::domain::{Actor, Error, LONGEST_CLUSTER_NAME, Result, Role, Scan, Source, Time};
use crate::store::access::audit;
use crate::store::fleet::{clusters, scans};

/// An upload that was checked.
pub struct Uploaded {
    pub scan: Scan,
    /// The time of the upload before it, if that is later than anything in this one.
    pub replaced_newer: Option<Time>,
}

/// Call it before reading the body.
pub fn require_permission(actor: &Actor) -> Result<()> {
    actor.require_fleet_wide(Role::Operator)
}

/// Checks a snapshot or dump as a scan of the cluster `name`, which the first upload under that name adds.
///
/// Without `replace`, it refuses one that is of another cluster than the last, or older.
pub async fn upload(fleet: &Fleet, actor: &Actor, name: &str, file: UploadedFile, replace: bool) -> Result<Uploaded> {
    require_permission(actor)?;
    let name = line("name", name, LONGEST_CLUSTER_NAME)?;
    let turn = fleet.uploads.read(file, fleet.rules.registry()).await?;
    let dump = &turn.dump;
    let direct: Vec<_> = dump.snapshots().filter(|it| it.cluster.namespace.is_none()).collect();
    let [own] = direct.as_slice() else {
        let direct: Vec<&str> = direct.iter().map(|it| it.cluster.name.as_str()).collect();
        let message = format!(
            "its folders {} are of clusters that do not belong together: upload each by itself",
            direct.join(", ")
        );
        return Err(Error::invalid("file", message));
    };

    let mut db = fleet.store.write().await?;
    let site = match clusters::registered_as(&mut db, &name).await? {
        Some(site) if site.source == Source::Snapshot => site,
        Some(_) => {
            return Err(Error::Conflict(format!("a live cluster is registered as `{name}`; choose another name")));
        }
        None => identity::add(&mut db, &name, Source::Snapshot, Some(&actor.name)).await?,
    };
    provenance::require_of_site(&mut db, &site, dump, own, replace).await?;
    let details = json!({ "takenAt": dump.time(), "replace": replace });
    audit::record(&mut db, actor, "snapshot.upload", Some(site.id), &name, details).await?;
    db.commit().await?;

    let observations = dump.snapshots().map(|mut snapshot| {
        let identity = dump.identity(&snapshot.cluster).map(|uid| provenance::identity_within(site.id, uid));
        if snapshot.cluster.namespace.is_none() {
            snapshot.cluster.name.clone_from(&name);
        }
        observation::offline(snapshot, identity)
    });
    let observations = futures::stream::iter(observations.collect::<Vec<_>>()).boxed();
    let mut recorder = Recorder::new(fleet, Some(dump));
    scanner::record_all(fleet, &mut recorder, &site, observations).await?;

    let totals = recorder.totals;
    let mut db = fleet.store.write().await?;
    let id = scans::insert(&mut db, site.id, Some(&actor.name)).await?;
    scans::start(&mut db, id).await?;
    scans::finish(&mut db, id, totals.clusters.len(), totals.findings, &totals.blind_spots).await?;
    let scan = scans::get(&mut db, id).await?;
    db.commit().await?;
    Ok(Uploaded { scan, replaced_newer: provenance::newer_than(dump, &site) })
}
