//! Reads users' rules from the files and folders that `--rules` names.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use unstick_rules::{MAX_PACK_BYTES, Pack, RuleError};
use walkdir::{DirEntry, WalkDir};

use crate::decode;

/// Why the rules of a file or a folder cannot be had.
#[derive(Debug, thiserror::Error)]
pub enum RuleFileError {
    /// The file or folder cannot be read.
    #[error("cannot read the rules in {}", .0.display())]
    Unreadable(PathBuf, #[source] io::Error),
    /// The file is past the limit.
    #[error("{}: it is larger than {} MiB", .0.display(), MAX_PACK_BYTES >> 20)]
    TooLarge(PathBuf),
    /// A mistyped path must not pass for rules that find nothing.
    #[error("{} holds no rule; in a folder, files that end in .yaml, .yml or .json are read", .0.display())]
    Empty(PathBuf),
    /// A rule has a mistake.
    #[error(transparent)]
    Refused(#[from] RuleError),
}

/// One pack for each file, named by its path. A file that is reached twice is read once.
pub fn read_rule_files(paths: &[PathBuf]) -> Result<Vec<Pack>, RuleFileError> {
    let (mut packs, mut read) = (Vec::new(), BTreeSet::new());
    for path in paths {
        let mut has_rules = false;
        for file in files_in(path)? {
            let pack = read_pack(&file)?;
            has_rules |= pack.rules().next().is_some();
            if read.insert(file.canonicalize().unwrap_or(file)) {
                packs.push(pack);
            }
        }
        if !has_rules {
            return Err(RuleFileError::Empty(path.clone()));
        }
    }
    Ok(packs)
}

/// Hidden entries are left out: in a mounted ConfigMap they hold a second copy of each file.
fn files_in(path: &Path) -> Result<Vec<PathBuf>, RuleFileError> {
    let name = |entry: &DirEntry| entry.file_name().to_string_lossy().to_lowercase();
    let is_visible = |entry: &DirEntry| entry.depth() == 0 || !name(entry).starts_with('.');
    let mut files = Vec::new();
    for entry in WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_visible) {
        let entry = entry.map_err(|error| {
            let place = error.path().unwrap_or(path).to_owned();
            RuleFileError::Unreadable(
                place,
                error.into_io_error().unwrap_or_else(|| io::Error::other("links form a loop")),
            )
        })?;
        let is_document = [".yaml", ".yml", ".json"].iter().any(|ending| name(&entry).ends_with(ending));
        let is_wanted = entry.file_type().is_file() && is_document && !name(&entry).ends_with(".schema.json");
        if is_wanted || entry.depth() == 0 && !entry.file_type().is_dir() {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

fn read_pack(path: &Path) -> Result<Pack, RuleFileError> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_PACK_BYTES as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|error| RuleFileError::Unreadable(path.to_owned(), error))? > MAX_PACK_BYTES {
        return Err(RuleFileError::TooLarge(path.to_owned()));
    }
    Ok(Pack::compile(&path.to_string_lossy(), &decode::text(&bytes))?)
}
