//! Manifests as they lie in Git, each with its file and its lines.

mod lines;
mod templates;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use serde_json::Value;
use unstick_rules::{Manifest, Place};
use walkdir::{DirEntry, WalkDir};

use self::lines::Outline;
use crate::decode;

const MAX_FILE_MIB: u64 = 16;
const MAX_TOTAL_MIB: u64 = 256;
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
const STANDARD_INPUT: &str = "standard input";

type Wanted<'a> = &'a dyn Fn(&Manifest) -> bool;

#[derive(Debug, thiserror::Error)]
pub enum ManifestError {
    #[error("cannot read {}: {}", .0.file.display(), .0.reason)]
    Unreadable(UnreadFile),
    #[error("the files are larger than {MAX_TOTAL_MIB} MiB in all; name fewer folders")]
    TooLarge,
}

/// A file that may hold manifests, and could not be read.
#[derive(Debug)]
pub struct UnreadFile {
    pub file: PathBuf,
    pub reason: String,
}

#[derive(Debug, Default)]
pub struct Manifests {
    pub all: Vec<Manifest>,
    /// Templates, and broken files that were found in a folder.
    pub unread: Vec<UnreadFile>,
    /// One for each manifest.
    outlines: Vec<Outline>,
    /// The files that kustomizations lay over others.
    patches: BTreeSet<PathBuf>,
    bytes: u64,
}

impl Manifests {
    /// Reads files, and the YAML and JSON files in folders. The path `-` is standard input.
    pub fn read(paths: &[PathBuf]) -> Result<Self, ManifestError> {
        Self::read_where(paths, &|_| true)
    }

    /// The same, but keeps only the objects that are `wanted`.
    pub fn read_where(paths: &[PathBuf], wanted: Wanted) -> Result<Self, ManifestError> {
        let (mut manifests, mut seen) = (Self::default(), BTreeSet::new());
        for path in paths {
            if path == Path::new("-") {
                manifests.add(Path::new(STANDARD_INPUT), Ok(io::stdin().lock()), true, wanted)?;
                continue;
            }
            let is_visible =
                |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
            for entry in WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_visible)
            {
                match entry {
                    Ok(entry) if may_hold_manifests(&entry) && seen.insert(tidy(entry.path())) => {
                        manifests.add(&tidy(entry.path()), File::open(entry.path()), entry.depth() == 0, wanted)?;
                    }
                    // A link back to a folder above holds nothing new.
                    Err(error) if error.loop_ancestor().is_none() => {
                        let (file, is_named) = (tidy(error.path().unwrap_or(path)), error.depth() == 0);
                        let reason = error.io_error().map(ToString::to_string).unwrap_or_default();
                        manifests.fail(UnreadFile { file, reason }, is_named)?;
                    }
                    _ => {}
                }
            }
        }
        for manifest in &mut manifests.all {
            manifest.is_patch = manifests.patches.contains(&manifest.file);
        }
        Ok(manifests)
    }

    /// The line on which a field is written, or else the nearest one above it in its path.
    pub fn line_of(&self, place: &Place) -> usize {
        let field = templates::hide_variables(&place.field);
        self.outlines.get(place.manifest).map_or(1, |outline| outline.line_of(&field))
    }

    fn fail(&mut self, unread: UnreadFile, is_named: bool) -> Result<(), ManifestError> {
        if is_named {
            return Err(ManifestError::Unreadable(unread));
        }
        self.unread.push(unread);
        Ok(())
    }

    fn add(
        &mut self,
        file: &Path,
        content: io::Result<impl Read>,
        is_named: bool,
        wanted: Wanted,
    ) -> Result<(), ManifestError> {
        let unread = |reason: String| UnreadFile { file: file.to_owned(), reason };
        let mut bytes = Vec::new();
        match content.and_then(|content| content.take((MAX_FILE_MIB << 20) + 1).read_to_end(&mut bytes)) {
            Err(error) => return self.fail(unread(error.to_string()), is_named),
            Ok(length) if length as u64 > MAX_FILE_MIB << 20 => {
                return self.fail(unread(format!("it is larger than {MAX_FILE_MIB} MiB")), is_named);
            }
            Ok(length) => self.bytes += length as u64,
        }
        if self.bytes > MAX_TOTAL_MIB << 20 {
            return Err(ManifestError::TooLarge);
        }
        let text = templates::hide_variables(&decode::text(&bytes));
        let template = match decode::documents(text.as_bytes()) {
            _ if templates::is_for_ytt(&text) => "a ytt template",
            Ok(documents) => {
                self.add_documents(file, documents, Outline::of_maps(&text), wanted);
                return Ok(());
            }
            Err(error) if templates::is_for_helm(&text) => &format!("a template or a broken file ({error})"),
            Err(error) => return self.fail(unread(error.to_string()), is_named),
        };
        // A repository holds the templates of other products too.
        if text.contains("cluster.x-k8s.io/v1") {
            self.unread.push(unread(format!("it is {template}. Render it, and pipe the result to `unstick lint -`")));
        }
        Ok(())
    }

    fn add_documents(&mut self, file: &Path, documents: Vec<Value>, outlines: Vec<Outline>, wanted: Wanted) {
        let mut outlines = outlines.into_iter();
        for mut document in documents.into_iter().filter(Value::is_object) {
            let outline = outlines.next().unwrap_or_default();
            templates::restore_variables(&mut document);
            if file.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("kustomization")) {
                self.patches.extend(patch_files(&document).map(|patch| tidy(&file.with_file_name(patch))));
            }
            let is_list = document["kind"].as_str().is_some_and(|kind| kind.ends_with("List"));
            let (objects, outlines) = match document.get_mut("items").and_then(Value::as_array_mut).filter(|_| is_list)
            {
                Some(items) => (std::mem::take(items), outline.into_items()),
                None => (vec![document], vec![outline]),
            };
            let mut outlines = outlines.into_iter();
            for object in objects {
                let outline = outlines.next().unwrap_or_default();
                let is_object = object["apiVersion"].is_string() && object["kind"].is_string();
                let manifest = Manifest { object, file: file.to_owned(), is_patch: false };
                if is_object && wanted(&manifest) {
                    self.all.push(manifest);
                    self.outlines.push(outline);
                }
            }
        }
    }
}

/// Whatever was named, and the YAML and JSON files of a folder.
fn may_hold_manifests(entry: &DirEntry) -> bool {
    let extension = entry.path().extension().unwrap_or_default();
    let is_manifest = entry.file_type().is_file() && EXTENSIONS.iter().any(|own| extension.eq_ignore_ascii_case(own));
    is_manifest || entry.depth() == 0 && !entry.file_type().is_dir()
}

fn patch_files(kustomization: &Value) -> impl Iterator<Item = &str> {
    let lists = ["patches", "patchesStrategicMerge"].into_iter().filter_map(|field| kustomization[field].as_array());
    lists.flatten().filter_map(|patch| patch.as_str().or(patch["path"].as_str()))
}

/// The same path without `.`, and without a `..` that follows a folder.
fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if tidy.file_name().is_some() => drop(tidy.pop()),
            other => tidy.push(other),
        }
    }
    tidy
}
