//! Sorts a dump's files into the inventories of their clusters.

use std::io::{self, Read};

use unstick_rules::graph::{Fetch, GroupKind};
use unstick_rules::{Coverage, Inventory, Kind, LogQuery, Registry};

use super::assembly::{Contents, Dump};
use super::budget::Budget;
use super::error::{DumpError, MAX_BYTES};
use super::layout::{File, Place};
use super::manifest::{self, Manifest};
use super::object::Type;
use super::staging::Staging;
use super::{folders, lists, objects};
use crate::decode::{self, Text};
use crate::log_tail::LogTail;

/// Enough to tell what a file is.
const START_BYTES: u64 = 4096;
/// The memory that a file's place in the dump takes, and each part of its path besides its text.
const FILE_BYTES: usize = 1 << 10;
const PATH_PART_BYTES: usize = 200;
/// The memory that one blind spot takes, or one error of a log besides its text.
const BLIND_SPOT_BYTES: usize = 2 << 10;
const LOG_LINE_BYTES: usize = 64;
/// How many times the length of its text a manifest can take while it is parsed, indentation apart, and afterwards.
const MANIFEST_PARSING_FACTOR: usize = 16;
const MANIFEST_FACTOR: usize = 2;
/// What the largest object takes while it is parsed. It lies outside the budget, and a manifest may use it too.
const PARSING_ROOM: u64 = 24 << 20;

pub(super) struct Reader {
    bytes: u64,
    largest_file: Option<u64>,
    budget: Budget,
    contents: Contents,
    /// Problems only without a manifest: a snapshot has these as the live scan had them.
    doubts: Vec<(Place, String, String)>,
    /// A file that explains why a dump has no objects, and how.
    explanation: Option<(String, String)>,
    /// Whether it has a log, or an object of a kind that a rule names.
    has_something_to_check: bool,
}

impl Reader {
    pub fn within(largest_file: Option<u64>, most_memory: u64, registry: &Registry) -> Self {
        Self {
            bytes: 0,
            largest_file,
            budget: Budget::new(most_memory),
            contents: Contents { registry: registry.clone(), ..Contents::default() },
            doubts: Vec::new(),
            explanation: None,
            has_something_to_check: false,
        }
    }

    /// Other files are read only if they begin as objects do.
    pub fn must_be_readable(file: &File) -> bool {
        !file.is_litter() && (file.given || file.has_extension(&["yaml", "yml", "json"]) || file.log().is_some())
    }

    pub fn report(&mut self, file: &File, reason: impl ToString) {
        self.spend_on(file);
        self.contents.problems.push((file.place(), file.shown.clone(), reason.to_string()));
    }

    pub fn require_room(&self) -> Result<(), DumpError> {
        match self.budget.is_exceeded() {
            true => Err(DumpError::TooManyObjects { limit: self.budget.limit() }),
            false => Ok(()),
        }
    }

    pub fn read(&mut self, file: &File, content: impl Read) -> Result<(), DumpError> {
        if file.is_litter() {
            return Ok(());
        }
        let allowance = MAX_BYTES - self.bytes + 1;
        let mut content = content.take(allowance);
        let outcome = match file.log() {
            Some(log) => Ok(self.read_log(file, log, &mut content)),
            None => self.read_text(file, &mut content),
        };
        self.bytes += allowance - content.limit();
        if self.bytes > MAX_BYTES {
            return Err(DumpError::TooLarge);
        }
        outcome?.unwrap_or_else(|error| self.report(file, error));
        self.require_room()
    }

    fn read_log(&mut self, file: &File, log: LogQuery, content: &mut impl Read) -> io::Result<()> {
        let mut tail = LogTail::new();
        io::copy(content, &mut tail)?;
        let (text, inventory) = (tail.finish(), self.inventory(file));
        // Only a rule that needs this log misses it. A snapshot's manifest has the last word.
        if text.trim().is_empty() {
            let why = format!("{} is empty, as a failed `kubectl logs` leaves it", file.shown);
            inventory.graph_mut().record(Fetch::Log(log.clone()), Coverage::Unseen(why));
        }
        inventory.insert_log(log.clone(), &text);
        let errors = inventory.graph().log(&log).into_iter().flat_map(|log| &log.errors);
        let kept: usize = errors.map(|error| LOG_LINE_BYTES + error.text.len()).sum();
        self.budget.spend(kept);
        self.note_read(file);
        self.has_something_to_check = true;
        Ok(())
    }

    /// The outer error refuses the dump, and the inner one only this file.
    fn read_text(&mut self, file: &File, content: impl Read) -> Result<io::Result<()>, DumpError> {
        let limit = self.largest_file.unwrap_or(MAX_BYTES);
        let (mut content, mut start) = (content.take(limit.saturating_add(1)), Vec::new());
        if let Err(error) = (&mut content).take(START_BYTES).read_to_end(&mut start) {
            return Ok(Err(error));
        }
        if !self.is_part_of_dump(file, &decode::text(&start)) {
            return Ok(Ok(()));
        }
        let whole = start.as_slice().chain(&mut content);
        let mut outcome = match file.name() {
            manifest::FILE_NAME => Ok(self.read_manifest(file, whole)?),
            _ => Text::open(whole).map(|text| self.read_objects(file, text)),
        };
        self.require_room()?;
        // A file that is too long is refused as such, whatever else is wrong with it.
        if self.largest_file.is_some() {
            outcome = outcome.and_then(|()| io::copy(&mut content, &mut io::sink()).map(drop));
        }
        match content.limit() {
            0 => Err(DumpError::FileTooLarge { file: file.shown.clone(), limit }),
            _ => Ok(outcome),
        }
    }

    fn is_part_of_dump(&mut self, file: &File, start: &str) -> bool {
        let is_part = Self::must_be_readable(file) || objects::begins_like_objects(start);
        if !is_part && objects::is_for_people(start) {
            self.explanation = Some((file.shown.clone(), lists::NEEDS_YAML.to_owned()));
        }
        is_part
    }

    fn read_manifest(&mut self, file: &File, content: impl Read) -> Result<(), DumpError> {
        let (mut bytes, room) = (Vec::new(), self.budget.left().saturating_add(PARSING_ROOM));
        content
            .take(room / 2 + 1)
            .read_to_end(&mut bytes)
            .map_err(|error| DumpError::unreadable(&file.shown, error))?;
        let significant = bytes.iter().filter(|byte| !byte.is_ascii_whitespace()).count();
        if (2 * bytes.len() + MANIFEST_PARSING_FACTOR * significant) as u64 > room {
            return Err(DumpError::TooManyObjects { limit: self.budget.limit() });
        }
        self.budget.spend(MANIFEST_FACTOR * bytes.len());
        let folder = file.parts.split_last().map_or(Vec::new(), |(_, folder)| folder.to_vec());
        match self.contents.manifest.replace((Manifest::parse(&file.shown, &bytes)?, folder)) {
            Some(_) => Err(DumpError::SeveralSnapshots),
            None => Ok(()),
        }
    }

    fn read_objects(&mut self, file: &File, mut text: Text<impl Read>) {
        let mut staging = Staging::new(&self.contents.registry);
        // Troubleshoot leaves the kind to the file's name.
        let of_file = file.named_kind().and_then(Type::of_kind).unwrap_or_default();
        let rest = objects::in_text(&mut text, &of_file, &self.budget, |mut object| {
            object.undo_pause_of_move(file.name());
            staging.add(&object, &self.budget);
        });
        let rest = match rest {
            Ok(rest) => rest,
            Err(_) if !file.given && self.is_of_other_products(&text) => return,
            Err(reason) => return self.report(file, reason),
        };
        if rest.has_untyped {
            let is_of_a_tool = folders::of_tool(&file.parts).is_some() && file.named_kind().is_none();
            if !is_of_a_tool && !self.is_of_other_products(&text) {
                self.report(file, objects::NO_KIND);
            }
            return;
        }
        for Type { api_version, kind } in rest.empty_lists {
            let kind = match kind.is_empty() {
                true => file.named_kind().map(Kind::open),
                false => Some(GroupKind::of(&api_version, &kind)),
            };
            kind.into_iter().for_each(|kind| staging.note_empty_list(kind));
        }
        self.keep(file, staging);
    }

    /// Once a user's rule reads a kind that Unstick does not know, any product's file may hold what it needs.
    fn is_of_other_products(&self, text: &Text<impl Read>) -> bool {
        let mut kinds = self.contents.registry.kinds_read_whole().iter();
        kinds.all(|kind| Kind::matching(kind).is_some()) && objects::is_of_other_products(text)
    }

    fn keep(&mut self, file: &File, staging: Staging) {
        if let Some(inventory) = staging.inventory {
            self.inventory(file).absorb(inventory);
        }
        self.contents.identities.extend(staging.identity.map(|uid| (file.place(), uid)));
        self.doubts.extend(staging.doubt.map(|reason| (file.place(), file.shown.clone(), reason)));
        self.explanation = staging.remark.map(|reason| (file.shown.clone(), reason)).or(self.explanation.take());
        self.has_something_to_check |= staging.has_something_to_check;
        self.note_read(file);
    }

    fn note_read(&mut self, file: &File) {
        self.spend_on(file);
        self.contents.files_read.insert(file.parts.clone());
    }

    fn spend_on(&self, file: &File) {
        self.budget.spend(FILE_BYTES + file.parts.len() * PATH_PART_BYTES + 4 * file.shown.len());
    }

    fn inventory(&mut self, file: &File) -> &mut Inventory {
        self.contents.tool_folders.extend(folders::of_tool(&file.parts));
        self.contents.inventories.entry(file.place()).or_default()
    }

    pub fn finish(mut self) -> Result<Dump, DumpError> {
        if self.contents.manifest.is_none() {
            self.contents.problems.append(&mut self.doubts);
            if !self.has_something_to_check || self.contents.inventories.is_empty() {
                return Err(self.why_empty());
            }
        }
        let dump = std::mem::take(&mut self.contents).into_dump();
        // Each problem may become a blind spot of each cluster.
        self.budget
            .spend((dump.problems.len() + 1).saturating_mul(dump.snapshots.len()).saturating_mul(BLIND_SPOT_BYTES));
        self.require_room().map(|()| dump)
    }

    fn why_empty(self) -> DumpError {
        match (self.contents.problems.first(), &self.explanation) {
            (Some((_, file, reason)), _) | (None, Some((file, reason))) => DumpError::unreadable(file, reason),
            (None, None) => DumpError::NoObjects,
        }
    }
}
