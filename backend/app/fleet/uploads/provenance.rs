//! Whether an upload is of the site that it is sent for, and newer than what is known of it.
//!
//! Another cluster's state would resolve findings that nobody has fixed.

use unstick_cluster::Dump;
use unstick_rules::{Inventory, Kind, Snapshot};

use crate::domain::{Cluster, ClusterId, Error, Result, Time};
use crate::store::Db;
use crate::store::fleet::clusters;

/// How long a name or a UID from an upload may be in a message.
const LONGEST_SHOWN: usize = 100;
const SEPARATOR: &str = " in ";

/// What an uploaded cluster is known by. It is never taken for the live cluster itself, or for one of another site.
pub(super) fn identity_within(site: ClusterId, uid: &str) -> String {
    format!("{uid}{SEPARATOR}{site}")
}

/// `own` is the cluster that the dump was taken from. With `replace`, the sender vouches that it is the site.
pub(super) async fn require_of_site(
    db: &mut Db,
    site: &Cluster,
    dump: &Dump,
    own: &Snapshot,
    replace: bool,
) -> Result<()> {
    let (name, uid) = (&site.name, dump.identity(&own.cluster));
    if let Some(uid) = uid
        && let Some(holder) = clusters::with_identity(db, &identity_within(site.id, uid)).await?
        && holder.id != site.id
    {
        return Err(Error::Conflict(format!(
            "this snapshot is of `{}`, a workload cluster of `{name}`. Upload a snapshot of its management cluster, \
             which includes it, or choose another name",
            holder.reference()
        )));
    }
    if replace {
        return Ok(());
    }
    let known_uid = site.identity.as_deref().and_then(|identity| Some(identity.rsplit_once(SEPARATOR)?.0));
    let mismatch = match (uid, known_uid) {
        (Some(uid), Some(known)) if uid != known => {
            let other = clusters::with_uid(db, uid).await?.map_or(own.cluster.name.clone(), |other| other.name);
            Some(format!(
                "this snapshot is of `{other:.LONGEST_SHOWN$}` (kube-system UID {uid:.LONGEST_SHOWN$}), and `{name}` is \
                 another cluster ({known:.LONGEST_SHOWN$})"
            ))
        }
        (Some(_), Some(_)) => None,
        _ => mismatch_of_clusters(site, &clusters::of_management(db, site.id).await?, &own.management),
    };
    if let Some(mismatch) = mismatch {
        let advice = "Choose another name, or upload it with `replace` if the site has been rebuilt";
        return Err(Error::Conflict(format!("{mismatch}. {advice}")));
    }
    match newer_than(dump, site).zip(dump.time()) {
        Some((known, taken)) if dump.is_snapshot() => Err(Error::Conflict(format!(
            "this snapshot was taken at {}, and `{name}` has a newer one, of {known}. Upload it with `replace` to go back",
            Time(taken)
        ))),
        _ => Ok(()),
    }
}

/// The time of the site's last upload, if that is later than the dump's.
///
/// Of kubectl's output that proves nothing: its time is that of its newest event, and events expire.
pub(super) fn newer_than(dump: &Dump, site: &Cluster) -> Option<Time> {
    site.snapshot_at.filter(|known| dump.time().is_some_and(|taken| taken < known.0))
}

/// Without the `kube-system` UID of both, the Clusters are all that there is to go by.
fn mismatch_of_clusters(site: &Cluster, workloads: &[Cluster], seen: &Inventory) -> Option<String> {
    let (name, known, listed) = (&site.name, workloads.first()?.reference(), seen.clusters());
    if workloads.iter().any(|workload| listed.contains(&workload.reference())) {
        return None;
    }
    // An object without a UID was written by hand, and is of no cluster in particular.
    let has_live = |kind: Kind| seen.graph().all(&kind.open()).any(|object| object.meta.uid.is_some());
    match listed.first() {
        Some(other) => has_live(Kind::Cluster).then(|| {
            let other = other.to_string();
            format!(
                "this dump has Clusters such as {other:.LONGEST_SHOWN$}, and none of those of `{name}`, such as {known}"
            )
        }),
        None => (has_live(Kind::Node) && !seen.serves_cluster_api())
            .then(|| format!("this dump is of a cluster without Cluster API, and `{name}` manages {known}")),
    }
}
