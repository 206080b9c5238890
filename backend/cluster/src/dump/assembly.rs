//! Puts what was read of a dump together, cluster by cluster, with what is known of how complete it is.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use unstick_rules::graph::{Fetch, GroupKind, Listing};
use unstick_rules::{ClusterRef, Coverage, Inventory, Kind, Registry, Snapshot};

use super::error::Problem;
use super::folders::{self, Folder, Home};
use super::layout::{Place, WORKLOADS};
use super::manifest::{ClusterEntry, Manifest};

/// What rules and the walk read of a workload cluster. The last is on every cluster, so the command ends well.
const WORKLOAD_RESOURCES: &str = "packageinstalls validatingwebhookconfigurations mutatingwebhookconfigurations \
    endpointslices services poddisruptionbudgets volumeattachments events pods nodes";

/// What the files of a dump held.
#[derive(Default)]
pub(super) struct Contents {
    pub inventories: BTreeMap<Place, Inventory>,
    /// The UID of each `kube-system` namespace.
    pub identities: BTreeMap<Place, String>,
    /// A file's place, its name, and what is wrong with it.
    pub problems: Vec<(Place, String, String)>,
    /// The folders that a tool has made for one cluster each.
    pub tool_folders: BTreeSet<Folder>,
    /// The manifest, and the folder that it lies in.
    pub manifest: Option<(Manifest, Folder)>,
    pub files_read: BTreeSet<Vec<String>>,
    /// The rules that the dump is read for.
    pub registry: Registry,
}

impl Contents {
    pub fn into_dump(mut self) -> Dump {
        let homes = self.homes();
        let home = |place: &Place| match place {
            Place::Workload(cluster) => Home::Workload(cluster.clone()),
            Place::Folder(folder) => homes.get(folder).cloned().unwrap_or(Home::Direct(Folder::new())),
        };
        let mut objects: BTreeMap<Home, Inventory> = BTreeMap::new();
        for (place, inventory) in std::mem::take(&mut self.inventories) {
            objects.entry(home(&place)).or_default().absorb(inventory);
        }
        let mut direct: Vec<Home> = objects.keys().filter(|home| matches!(home, Home::Direct(_))).cloned().collect();
        direct.sort_by_key(|home| objects.get(home).is_none_or(|inventory| inventory.clusters().is_empty()));
        if direct.is_empty() {
            direct.push(Home::Direct(Folder::new()));
        }

        let (manifest, folder) = self.manifest.take().unzip();
        let time = manifest.as_ref().map(|manifest| manifest.time);
        let mut entries: BTreeMap<Home, ClusterEntry> = BTreeMap::new();
        for entry in manifest.into_iter().flat_map(|manifest| manifest.clusters) {
            let is_workload = entry.cluster.namespace.is_some();
            entries.insert(if is_workload { Home::Workload(entry.cluster.clone()) } else { direct[0].clone() }, entry);
        }
        let names: BTreeMap<Home, ClusterRef> =
            entries.iter().map(|(home, entry)| (home.clone(), entry.cluster.clone())).collect();
        let cluster = |home: &Home| match home {
            Home::Workload(cluster) => cluster.clone(),
            Home::Direct(folder) => names.get(home).cloned().unwrap_or_else(|| {
                let is_one_of_several = direct.len() > 1 && !folder.is_empty();
                ClusterRef {
                    namespace: None,
                    name: if is_one_of_several { folder.join("/") } else { "dump".to_owned() },
                }
            }),
        };
        let mut identities: BTreeMap<ClusterRef, String> =
            self.identities.iter().map(|(place, uid)| (cluster(&home(place)), uid.clone())).collect();
        identities.extend(entries.values().filter_map(|entry| Some((entry.cluster.clone(), entry.identity.clone()?))));

        let workload = |home: &Home| if let Home::Workload(cluster) = home { Some(cluster.clone()) } else { None };
        let mut unmanaged: BTreeSet<ClusterRef> = objects.keys().chain(entries.keys()).filter_map(workload).collect();
        let folder = folder.unwrap_or_default();
        let mut complete = |home: &Home| {
            let inventory = self.complete(home, objects.remove(home), entries.remove(home), &folder);
            Arc::new(inventory.read_for(&self.registry).identified_as(identities.get(&cluster(home)).cloned()))
        };
        let mut workloads: BTreeMap<ClusterRef, Arc<Inventory>> = BTreeMap::new();
        let mut snapshots = Vec::new();
        let managements: Vec<Arc<Inventory>> = direct.iter().map(&mut complete).collect();
        let managed: BTreeSet<ClusterRef> = managements.iter().flat_map(|management| management.clusters()).collect();
        unmanaged.retain(|cluster| !managed.contains(cluster));
        for (home, management) in direct.iter().zip(managements) {
            snapshots.push(Snapshot {
                cluster: cluster(home),
                management: management.clone(),
                workload: management.clone(),
            });
            let own: BTreeSet<ClusterRef> =
                management.clusters().into_iter().chain(std::mem::take(&mut unmanaged)).collect();
            for cluster in own {
                let workload =
                    workloads.entry(cluster.clone()).or_insert_with(|| complete(&Home::Workload(cluster.clone())));
                snapshots.push(Snapshot { cluster, management: management.clone(), workload: workload.clone() });
            }
        }

        let is_snapshot = time.is_some();
        let time = time.or_else(|| snapshots.iter().filter_map(|snapshot| snapshot.workload.newest_event()).max());
        let problem = |(place, file, reason)| Problem { cluster: cluster(&home(&place)), file, reason };
        Dump { time, is_snapshot, snapshots, identities, problems: self.problems.into_iter().map(problem).collect() }
    }

    fn homes(&mut self) -> BTreeMap<Folder, Home> {
        // A folder whose only file is broken still belongs to some cluster.
        for (place, ..) in &self.problems {
            self.inventories.entry(place.clone()).or_default();
        }
        let mut folders = BTreeMap::new();
        for (place, inventory) in self.inventories.extract_if(.., |place, _| matches!(place, Place::Folder(_))) {
            if let Place::Folder(folder) = place {
                folders.insert(folder, inventory);
            }
        }
        let homes = folders::homes(&folders, &self.tool_folders);
        self.inventories.extend(folders.into_iter().map(|(folder, inventory)| (Place::Folder(folder), inventory)));
        homes
    }

    /// The objects of one cluster, with what its manifest entry says of them.
    fn complete(
        &self,
        home: &Home,
        objects: Option<Inventory>,
        entry: Option<ClusterEntry>,
        folder: &[String],
    ) -> Inventory {
        let Some(entry) = entry else {
            return match (objects, home) {
                (None, Home::Workload(cluster)) => Inventory::unreachable(no_folder(cluster)),
                (objects, _) => unlabelled(objects.unwrap_or_default(), home),
            };
        };
        if let Some(reason) = entry.unreachable {
            return Inventory::unreachable(reason);
        }
        let mut inventory = objects.unwrap_or_default().confined_to(entry.namespaces);
        for entry in entry.requests {
            let path =
                |file: &str| folder.iter().cloned().chain(file.split('/').map(str::to_owned)).collect::<Vec<_>>();
            let coverage = match entry.file {
                Some(file) if !self.files_read.contains(&path(&file)) => {
                    Coverage::Unseen(format!("the snapshot's file {file} is missing or damaged"))
                }
                _ => entry.coverage,
            };
            if let Fetch::Kinds(group) = &entry.request {
                entry.kinds.iter().for_each(|kind| inventory.graph_mut().note_served(GroupKind::new(group, kind)));
            }
            inventory.graph_mut().record(entry.request, coverage);
        }
        inventory
    }
}

fn unlabelled(objects: Inventory, home: &Home) -> Inventory {
    let mut inventory = Inventory::unlabelled_dump();
    inventory.absorb(objects);
    let of_cluster_api = |kind: &&Kind| kind.info().group.ends_with(Kind::Cluster.info().group);
    let has_objects = |kind: &Kind| inventory.graph().all(&kind.open()).next().is_some();
    // Rules start from a Cluster, so without one nothing would look at these objects.
    if matches!(home, Home::Direct(_))
        && !inventory.graph().has_kind(&Kind::Cluster.open())
        && Kind::ALL.iter().filter(of_cluster_api).any(has_objects)
    {
        inventory
            .graph_mut()
            .record(Listing::all(Kind::Cluster).into(), Coverage::Unseen("not in the dump".to_owned()));
    }
    inventory
}

fn no_folder(cluster: &ClusterRef) -> String {
    let folder = format!("{WORKLOADS}/{cluster}");
    let folder = shlex::try_quote(&folder).unwrap_or_default();
    format!(
        "the dump has nothing from this workload cluster. With its kubeconfig, run: mkdir -p {folder} && \
         for kind in {WORKLOAD_RESOURCES}; do kubectl get $kind -A -o yaml > {folder}/$kind.yaml; done"
    )
}

pub struct Dump {
    pub(super) time: Option<Timestamp>,
    pub(super) is_snapshot: bool,
    pub(super) snapshots: Vec<Snapshot>,
    pub(super) identities: BTreeMap<ClusterRef, String>,
    pub(super) problems: Vec<Problem>,
}
