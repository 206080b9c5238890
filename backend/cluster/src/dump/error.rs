//! Why a dump, or a part of one, cannot be read.

use unstick_rules::{BlindSpot, ClusterRef};

pub(super) const MAX_BYTES: u64 = 2 << 30;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DumpError {
    #[error("cannot read {file}: {reason}")]
    Unreadable { file: String, reason: String },
    #[error("cannot write {file}: {reason}")]
    Unwritable { file: String, reason: String },
    #[error("the dump is larger than 2 GiB unpacked")]
    TooLarge,
    #[error("{file} is larger than {} MiB unpacked: split it, or use `unstick check --from`", .limit >> 20)]
    FileTooLarge { file: String, limit: u64 },
    #[error(
        "the dump has more objects than fit in {} MiB of memory: leave out kinds that Unstick does not read, raise \
         the server's --upload-memory-mib, or use `unstick check --from`",
        .limit >> 20
    )]
    TooManyObjects { limit: u64 },
    #[error("the archive has a path that leaves its folder: {0}")]
    LeavesFolder(String),
    #[error("these are several snapshots: check one at a time")]
    SeveralSnapshots,
    #[error("the snapshot has format {0}, and was written by a newer Unstick")]
    NewerFormat(u64),
    #[error("the dump has no objects that Unstick reads: it takes the output of `kubectl get -o yaml` or `-o json`")]
    NoObjects,
}

impl DumpError {
    pub(super) fn unreadable(file: &str, reason: impl ToString) -> Self {
        Self::Unreadable { file: file.to_owned(), reason: reason.to_string() }
    }
}

/// A file that could not be read. The rest of the dump was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot read {file}: {reason}")]
pub struct Problem {
    pub cluster: ClusterRef,
    pub file: String,
    pub reason: String,
}

impl Problem {
    /// Any rule may have needed what was in the file.
    pub fn blind_spot(&self) -> BlindSpot {
        let rules = unstick_rules::catalog().iter().map(|rule| rule.id.to_owned()).collect();
        BlindSpot { cluster: self.cluster.clone(), reason: self.to_string(), rules }
    }
}
