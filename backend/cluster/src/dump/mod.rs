//! Dumps: the output of `kubectl get` or of `unstick snapshot`, in files, folders and archives.

mod archive;
mod assembly;
mod budget;
mod error;
mod folders;
mod layout;
mod lists;
mod manifest;
mod object;
mod objects;
mod paths;
mod reader;
mod staging;
mod templates;
mod writer;

use std::io::{Cursor, Read, Seek};
use std::path::PathBuf;

use jiff::Timestamp;
use unstick_rules::{ClusterRef, Registry, Snapshot};

use self::budget::Budget;
use self::error::MAX_BYTES;
use self::object::Type;
use self::paths::read_paths;
use self::reader::Reader;
use crate::decode::{TOO_LARGE, Text};

pub use self::assembly::Dump;
pub use self::error::DumpError;
pub use self::error::Problem;
pub(crate) use self::writer::Recording;
pub use self::writer::SnapshotWriter;

/// The one ClusterClass in a file, as JSON. Its templates may lie beside it.
pub fn cluster_class(file_name: &str, bytes: &[u8]) -> Result<String, DumpError> {
    let unreadable = |reason: String| DumpError::unreadable(file_name, reason);
    let mut text = Text::open(bytes).map_err(|error| unreadable(error.to_string()))?;
    let (mut count, mut class) = (0, None);
    let rest = objects::in_text(&mut text, &Type::default(), &Budget::new(u64::MAX), |object| {
        if object.fields["kind"] == "ClusterClass" {
            (count, class) = (count + 1, Some(object));
        }
    });
    rest.map_err(unreadable)?;
    match class.filter(|_| count == 1) {
        Some(class) if class.is_too_large => Err(unreadable(TOO_LARGE.to_owned())),
        Some(class) => Ok(class.fields.to_string()),
        None => Err(unreadable(format!("it must hold one ClusterClass, and holds {count}"))),
    }
}

impl Dump {
    /// Reads files, folders and archives as one dump. The path `-` is standard input.
    pub fn read(paths: &[PathBuf]) -> Result<Self, DumpError> {
        Self::read_for(paths, &Registry::default())
    }

    /// The same, for the rules of `registry`: its snapshots are judged by users' rules too.
    pub fn read_for(paths: &[PathBuf], registry: &Registry) -> Result<Self, DumpError> {
        let mut reader = Reader::within(None, u64::MAX, registry);
        read_paths(paths, &mut reader)?;
        reader.finish()
    }

    /// Reads one file or archive.
    pub fn from_bytes(file_name: &str, bytes: &[u8]) -> Result<Self, DumpError> {
        Self::from_bytes_within(file_name, bytes, MAX_BYTES)
    }

    /// The same, but refuses a file of more than `largest_file` bytes. Logs may be longer.
    pub fn from_bytes_within(file_name: &str, bytes: &[u8], largest_file: u64) -> Result<Self, DumpError> {
        Self::from_stored(file_name, Cursor::new(bytes), largest_file, u64::MAX)
    }

    /// The same for a file that is not in memory. It also refuses one whose objects would take more than about
    /// `most_memory` bytes.
    pub fn from_stored(
        file_name: &str,
        content: impl Read + Seek,
        largest_file: u64,
        most_memory: u64,
    ) -> Result<Self, DumpError> {
        Self::from_stored_for(file_name, content, largest_file, most_memory, &Registry::default())
    }

    /// The same, for the rules of `registry`.
    pub fn from_stored_for(
        file_name: &str,
        content: impl Read + Seek,
        largest_file: u64,
        most_memory: u64,
        registry: &Registry,
    ) -> Result<Self, DumpError> {
        let mut reader = Reader::within(Some(largest_file), most_memory, registry);
        archive::read_stored(&layout::File::given(file_name, Vec::new()), content, &mut reader)?;
        reader.finish()
    }

    /// Whether `unstick snapshot` wrote it, so that `time` is exactly when it was taken.
    pub fn is_snapshot(&self) -> bool {
        self.is_snapshot
    }

    /// When it was taken: the manifest's time, or else the newest time of something that has happened.
    pub fn time(&self) -> Option<Timestamp> {
        self.time
    }

    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// The UID of the cluster's `kube-system` namespace, if the dump has it.
    pub fn identity(&self, cluster: &ClusterRef) -> Option<&str> {
        self.identities.get(cluster).map(String::as_str)
    }

    /// The cluster that the dump was taken from, then each workload cluster.
    ///
    /// A tool's dump can hold further clusters that are no workload clusters of the first. Each comes with its own.
    pub fn snapshots(&self) -> impl Iterator<Item = Snapshot> {
        self.snapshots.iter().cloned()
    }
}
