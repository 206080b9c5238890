//! Sorts a dump's files into the inventories of their clusters.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::sync::Arc;

use serde_json::Value;
use unstick_rules::{ClusterRef, Coverage, Inventory, Kind, Query, Request};

use super::layout::{File, WORKLOADS};
use super::manifest::{self, ClusterEntry, Manifest};
use super::objects::{self, Object};
use super::{Dump, DumpError, MAX_BYTES, Problem};
use crate::decode;
use crate::log_tail::LogTail;

/// Enough to tell what a file is.
const START_BYTES: u64 = 4096;

/// A workload cluster, or with `None` the cluster that the dump was taken from.
type Place = Option<ClusterRef>;

#[derive(Default)]
pub(super) struct Reader {
    bytes: u64,
    largest_file: Option<u64>,
    inventories: BTreeMap<Place, Inventory>,
    identities: BTreeMap<Place, String>,
    problems: Vec<(Place, String, String)>,
    /// Problems only without a manifest: a snapshot has these as the live scan had them.
    doubts: Vec<(Place, String, String)>,
    /// A file that explains why a dump has no objects.
    for_people: Option<File>,
    /// The manifest, and the folder that it lies in.
    manifest: Option<(Manifest, Vec<String>)>,
    files_read: BTreeSet<Vec<String>>,
    has_cluster_api_objects: bool,
}

impl Reader {
    pub fn holding_at_most(largest_file: u64) -> Self {
        Self { largest_file: Some(largest_file), ..Self::default() }
    }

    /// Other files are read only if they begin as objects do.
    pub fn must_be_readable(file: &File) -> bool {
        !file.is_litter() && (file.given || file.has_extension(&["yaml", "yml", "json"]) || file.log().is_some())
    }

    pub fn report(&mut self, file: &File, reason: impl ToString) {
        self.problems.push((file.workload(), file.shown.clone(), reason.to_string()));
    }

    pub fn read(&mut self, file: &File, content: impl Read) -> Result<(), DumpError> {
        if file.is_litter() {
            return Ok(());
        }
        let allowance = MAX_BYTES - self.bytes + 1;
        let mut content = content.take(allowance);
        let limit = self.largest_file.unwrap_or(MAX_BYTES);
        let outcome = match file.log() {
            Some(_) => self.read_log(file, &mut content).map(|()| None),
            None => self.read_text(file, &mut (&mut content).take(limit.saturating_add(1))),
        };
        self.bytes += allowance - content.limit();
        if self.bytes > MAX_BYTES {
            return Err(DumpError::TooLarge);
        }
        match outcome {
            Ok(None) => {}
            Ok(Some(bytes)) if bytes.len() as u64 > limit => {
                return Err(DumpError::FileTooLarge { file: file.shown.clone(), limit });
            }
            Ok(Some(bytes)) if file.name() == manifest::FILE_NAME => {
                let folder = file.parts.split_last().map_or(Vec::new(), |(_, folder)| folder.to_vec());
                if self.manifest.replace((Manifest::parse(&file.shown, &bytes)?, folder)).is_some() {
                    return Err(DumpError::SeveralSnapshots);
                }
            }
            Ok(Some(bytes)) => match objects::in_text(&decode::text(&bytes)) {
                Ok(objects) => {
                    objects.iter().for_each(|object| self.insert(file, object));
                    self.files_read.insert(file.parts.clone());
                }
                Err(reason) => self.report(file, reason),
            },
            Err(error) => self.report(file, error),
        }
        Ok(())
    }

    fn read_log(&mut self, file: &File, content: &mut impl Read) -> io::Result<()> {
        let mut tail = LogTail::new();
        io::copy(content, &mut tail)?;
        let text = tail.finish();
        if text.trim().is_empty() {
            let reason = "it is empty, as a failed `kubectl logs` leaves it".to_owned();
            self.doubts.push((file.workload(), file.shown.clone(), reason));
        }
        if let Some(log) = file.log() {
            self.inventory(file).insert_log(log, &text);
            self.files_read.insert(file.parts.clone());
        }
        Ok(())
    }

    /// `None` for a file that is no part of the dump.
    fn read_text(&mut self, file: &File, content: &mut impl Read) -> io::Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        content.take(START_BYTES).read_to_end(&mut bytes)?;
        let start = decode::text(&bytes);
        if !Self::must_be_readable(file) && !objects::begins_like_objects(&start) {
            if objects::is_for_people(&start) {
                self.for_people = Some(File::given(&file.shown, Vec::new()));
            }
            return Ok(None);
        }
        // The start is enough to refuse a binary file, however long it is.
        if !start.contains('\0') {
            content.read_to_end(&mut bytes)?;
        }
        Ok(Some(bytes))
    }

    fn inventory(&mut self, file: &File) -> &mut Inventory {
        self.inventories.entry(file.workload()).or_insert_with(Inventory::live)
    }

    fn insert(&mut self, file: &File, Object { api_version, kind, json }: &Object) {
        if kind == "Namespace"
            && let Ok(namespace) = serde_json::from_str::<Value>(json)
            && let (true, Some(uid)) =
                (namespace["metadata"]["name"] == "kube-system", namespace["metadata"]["uid"].as_str())
        {
            self.identities.insert(file.workload(), uid.to_owned());
        }
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let Some(known) = Kind::ALL.iter().find(|known| known.info().group == group && known.info().kind == kind)
        else {
            return;
        };
        self.has_cluster_api_objects |= group.ends_with(Kind::Cluster.info().group);
        let versions = known.info().versions;
        let outcome = match versions.contains(&version) {
            true => self.inventory(file).insert(*known, api_version, json).map_err(|error| error.to_string()),
            false => Err(format!("it has a {kind} as {version}, and Unstick reads only {}", versions.join(" and "))),
        };
        let is_first = self.doubts.last().is_none_or(|(_, shown, _)| *shown != file.shown);
        if let (Err(reason), true) = (outcome, is_first) {
            self.doubts.push((file.workload(), file.shown.clone(), reason));
        }
    }

    pub fn finish(mut self) -> Result<Dump, DumpError> {
        let (manifest, folder) = self.manifest.take().unzip();
        if manifest.is_none() {
            self.problems.append(&mut self.doubts);
            if self.inventories.is_empty() {
                return Err(self.why_empty());
            }
        }
        let time = manifest.as_ref().map(|manifest| manifest.time);
        let mut entries: BTreeMap<Place, ClusterEntry> = (manifest.into_iter().flat_map(|manifest| manifest.clusters))
            .map(|entry| (Some(entry.cluster.clone()).filter(|cluster| cluster.namespace.is_some()), entry))
            .collect();
        let unnamed = || ClusterRef { namespace: None, name: "dump".to_owned() };
        let own = entries.get(&None).map_or_else(unnamed, |entry| entry.cluster.clone());
        let folder = folder.unwrap_or_default();

        let mut management = self.complete(&None, entries.remove(&None), &folder);
        // Rules start from a Cluster, so without one nothing would look at these objects.
        if time.is_none() && self.has_cluster_api_objects && management.clusters().is_empty() {
            management.record(Request::List(Query::all(Kind::Cluster)), Coverage::Unseen("not in the dump".to_owned()));
        }
        let with_files =
            self.inventories.keys().chain(entries.keys()).chain(self.problems.iter().map(|(place, ..)| place));
        let clusters: BTreeSet<ClusterRef> = with_files.flatten().cloned().chain(management.clusters()).collect();
        let mut workloads = BTreeMap::new();
        for cluster in clusters {
            let place = Some(cluster.clone());
            workloads.insert(cluster, Arc::new(self.complete(&place, entries.remove(&place), &folder)));
        }

        let all = || workloads.values().map(Arc::as_ref).chain([&management]);
        let time = time.or_else(|| all().filter_map(Inventory::newest_event).max());
        let cluster = |place: Place| place.unwrap_or_else(|| own.clone());
        let identities = self.identities.into_iter().map(|(place, uid)| (cluster(place), uid)).collect();
        let problems = self.problems.into_iter();
        let problems =
            problems.map(|(place, file, reason)| Problem { cluster: cluster(place), file, reason }).collect();
        Ok(Dump { own, time, management: Arc::new(management), workloads, identities, problems })
    }

    fn why_empty(self) -> DumpError {
        match (self.problems.first(), self.for_people) {
            (Some((_, file, reason)), _) => DumpError::unreadable(file, reason),
            (None, Some(file)) => DumpError::unreadable(&file.shown, objects::NEEDS_YAML),
            (None, None) => DumpError::NoObjects,
        }
    }

    /// The objects of one cluster, with what is known of how complete they are.
    fn complete(&mut self, place: &Place, entry: Option<ClusterEntry>, folder: &[String]) -> Inventory {
        let objects = self.inventories.remove(place);
        let Some(entry) = entry else {
            return match (objects, place) {
                (None, Some(cluster)) => Inventory::unreachable(no_folder(cluster)),
                (objects, _) => {
                    let mut inventory = Inventory::unlabelled_dump();
                    inventory.absorb(objects.unwrap_or_else(Inventory::live));
                    inventory
                }
            };
        };
        self.identities.extend(entry.identity.map(|uid| (place.clone(), uid)));
        if let Some(reason) = entry.unreachable {
            return Inventory::unreachable(reason);
        }
        let mut inventory = objects.unwrap_or_else(Inventory::live);
        for entry in entry.requests {
            let path =
                |file: &str| folder.iter().cloned().chain(file.split('/').map(str::to_owned)).collect::<Vec<_>>();
            let coverage = match entry.file {
                Some(file) if !self.files_read.contains(&path(&file)) => {
                    Coverage::Unseen(format!("the snapshot's file {file} is missing or damaged"))
                }
                _ => entry.coverage,
            };
            inventory.record(entry.request, coverage);
        }
        inventory
    }
}

fn no_folder(cluster: &ClusterRef) -> String {
    let folder = format!("{WORKLOADS}/{cluster}");
    let file = format!("{folder}/objects.yaml");
    let [folder, file] = [&folder, &file].map(|path| shlex::try_quote(path).unwrap_or_default());
    format!(
        "the dump has nothing from this workload cluster. With its kubeconfig, run: \
         mkdir -p {folder} && kubectl get nodes,pods,poddisruptionbudgets -A -o yaml > {file}"
    )
}
