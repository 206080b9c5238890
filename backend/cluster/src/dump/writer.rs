//! Writes a snapshot: a redacted dump with a manifest. It appears under its name only once it is whole.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fs, io};

use flate2::Compression;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use tempfile::{NamedTempFile, TempDir};
use unstick_rules::graph::{Fetch, GroupKind};
use unstick_rules::{ClusterRef, Coverage, Inventory, Kind, LogQuery, Registry};

use super::error::DumpError;
use super::layout::{LOGS, WORKLOADS};
use super::manifest::{self, ClusterEntry, Manifest, RequestEntry};
use crate::error::Cause;

/// What one request brought, already redacted.
#[derive(Default)]
pub(crate) struct Recording {
    objects: Vec<String>,
    log: String,
}

impl Recording {
    pub fn add_object(
        &mut self,
        registry: &Registry,
        kind: &GroupKind,
        api_version: &str,
        json: &str,
    ) -> Result<(), Cause> {
        let object = registry.for_snapshot(kind, api_version, json);
        self.objects.push(object.ok_or(Cause::Garbled("an item is not an object"))?.to_string());
        Ok(())
    }

    pub fn add_log(&mut self, log: &LogQuery, text: &str) {
        self.log = unstick_rules::log_for_snapshot(log, text);
    }
}

/// Give a clone to `Scan::record`, and call `finish` when its stream has ended.
#[derive(Clone)]
pub struct SnapshotWriter(Arc<Mutex<State>>);

struct State {
    path: PathBuf,
    time: Timestamp,
    /// After an error nothing more is written.
    output: io::Result<Output>,
    clusters: BTreeMap<ClusterRef, ClusterEntry>,
}

enum Output {
    Folder(TempDir),
    Archive(Box<tar::Builder<GzEncoder<NamedTempFile>>>),
}

impl SnapshotWriter {
    /// An archive if `path` ends in `.tar.gz` or `.tgz`, or else a folder. It never overwrites.
    pub fn create(path: &Path, time: Timestamp) -> Result<Self, DumpError> {
        let output = Ok(Output::create(path).map_err(|error| unwritable(path, &error))?);
        Ok(Self(Arc::new(Mutex::new(State { path: path.to_owned(), time, output, clusters: BTreeMap::new() }))))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn add_cluster(
        &self,
        cluster: &ClusterRef,
        identity: Option<String>,
        unreachable: Option<String>,
        namespaces: &[String],
    ) {
        let entry = ClusterEntry {
            cluster: cluster.clone(),
            identity,
            unreachable,
            namespaces: namespaces.to_vec(),
            requests: Vec::new(),
        };
        self.state().clusters.insert(cluster.clone(), entry);
    }

    pub(crate) fn add(
        &self,
        cluster: &ClusterRef,
        request: &Fetch,
        coverage: &Coverage,
        got: Option<Recording>,
        read: &Inventory,
    ) {
        let mut state = self.state();
        let Some(entry) = state.clusters.get_mut(cluster) else { return };
        let folder = if cluster.namespace.is_some() { format!("{WORKLOADS}/{cluster}/") } else { String::new() };
        let file = got.and_then(|Recording { objects, log }| match request {
            Fetch::Log(of) => Some((format!("{folder}{LOGS}/{}/{}/{}.log", of.namespace, of.pod, of.container), log)),
            Fetch::Kinds(_) => None,
            Fetch::List(_) if objects.is_empty() => None,
            Fetch::List(listing) => Some((
                format!("{folder}{}-{}.json", file_stem(&listing.kind), entry.requests.len()),
                format!("{{\"apiVersion\":\"v1\",\"kind\":\"List\",\"items\":[\n{}\n]}}\n", objects.join(",\n")),
            )),
        });
        let name = file.as_ref().map(|(name, _)| name.clone());
        let kinds = match request {
            Fetch::Kinds(group) => read.graph().served_kinds(group).map(ToString::to_string).collect(),
            _ => Vec::new(),
        };
        entry.requests.push(RequestEntry { request: request.clone(), coverage: coverage.clone(), kinds, file: name });
        if let Some((name, content)) = file {
            state.write(&name, content.as_bytes());
        }
    }

    pub fn finish(self) -> Result<(), DumpError> {
        let mut state = self.state();
        let clusters = std::mem::take(&mut state.clusters).into_values().collect();
        match serde_json::to_vec_pretty(&Manifest { format: manifest::FORMAT, time: state.time, clusters }) {
            Ok(manifest) => state.write(manifest::FILE_NAME, &manifest),
            Err(error) => state.output = Err(error.into()),
        }
        let output = std::mem::replace(&mut state.output, Err(io::Error::other("it is already written")));
        output.and_then(|output| output.finish(&state.path)).map_err(|error| unwritable(&state.path, &error))
    }
}

impl State {
    fn write(&mut self, name: &str, content: &[u8]) {
        if let Ok(output) = &mut self.output
            && let Err(error) = output.write(name, content, self.time)
        {
            self.output = Err(error);
        }
    }
}

impl Output {
    fn create(path: &Path) -> io::Result<Self> {
        let is_archive = [".tar.gz", ".tgz"].iter().any(|ending| path.to_string_lossy().ends_with(ending));
        let is_empty_folder = fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none());
        if path.exists() && (is_archive || !is_empty_folder) {
            return Err(io::Error::other("it exists already"));
        }
        let whole = std::path::absolute(path)?;
        let beside = whole.parent().unwrap_or(&whole);
        fs::create_dir_all(beside)?;
        let mut temporary = tempfile::Builder::new();
        temporary.prefix(".unstick-snapshot-");
        Ok(match is_archive {
            true => {
                let gzip = GzEncoder::new(temporary.tempfile_in(beside)?, Compression::default());
                Self::Archive(Box::new(tar::Builder::new(gzip)))
            }
            false => Self::Folder(temporary.tempdir_in(beside)?),
        })
    }

    fn write(&mut self, name: &str, content: &[u8], time: Timestamp) -> io::Result<()> {
        if name.split(['/', '\\']).any(|part| part.is_empty() || part.starts_with('.')) {
            return Err(io::Error::other(format!("a name in {name} is not a Kubernetes name")));
        }
        match self {
            Self::Folder(folder) => {
                let path = folder.path().join(name);
                fs::create_dir_all(path.parent().unwrap_or(folder.path()))?;
                fs::write(path, content)
            }
            Self::Archive(archive) => {
                let mut header = tar::Header::new_gnu();
                header.set_size(content.len() as u64);
                header.set_mode(0o644);
                header.set_mtime(time.as_second().try_into().unwrap_or_default());
                archive.append_data(&mut header, name, content)
            }
        }
    }

    fn finish(self, path: &Path) -> io::Result<()> {
        match self {
            Self::Folder(folder) => fs::rename(folder.path(), path),
            Self::Archive(archive) => {
                let file = archive.into_inner()?.finish()?;
                file.as_file().sync_all()?;
                Ok(file.persist_noclobber(path).map(drop)?)
            }
        }
    }
}

fn file_stem(kind: &GroupKind) -> String {
    Kind::matching(kind).map_or_else(|| kind.kind.to_lowercase(), |known| known.info().plural.to_owned())
}

fn unwritable(path: &Path, error: &io::Error) -> DumpError {
    DumpError::Unwritable { file: path.display().to_string(), reason: error.to_string() }
}
