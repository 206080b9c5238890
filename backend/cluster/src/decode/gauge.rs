//! Stops a parser that needs more memory or time than its input can account for.

use std::cell::{Cell, RefCell};
use std::io;

use super::error::{Cause, MAX_TEXT_BYTES};
use super::syntax::{ALIAS_BYTES, ALIAS_NODES};

/// The YAML parser buffers all of a merged mapping, at about this cost for each comma or line.
const ENTRY_COST: usize = 64;
/// The YAML parser remembers the keys of each open mapping, at about this cost besides their text.
const KEY_COST: usize = 128;
const MAX_OPEN_KEY_BYTES: usize = 32 << 20;

/// Compares what goes into a parser with what comes out of it.
#[derive(Default)]
pub(crate) struct Gauge {
    is_yaml: bool,
    read: Cell<usize>,
    /// What the parser has taken since it last gave a value.
    buffered: Cell<usize>,
    values: Cell<usize>,
    value_bytes: Cell<usize>,
    open_key_bytes: Cell<usize>,
    /// Parsers pass on an error of ours as mere text.
    failure: RefCell<Option<Cause>>,
}

impl Gauge {
    pub(super) fn new(is_yaml: bool) -> Self {
        Self { is_yaml, ..Self::default() }
    }

    /// Notes text on its way to the parser.
    pub(super) fn note_input(&self, text: &[u8]) -> io::Result<()> {
        // The YAML parser would take it for the end of the file.
        if text.contains(&0) {
            return Err(self.fail_input(Cause::NotText));
        }
        let entries = if self.is_yaml { text.iter().filter(|byte| b",\n\r".contains(byte)).count() } else { 0 };
        add(&self.read, text.len());
        match add(&self.buffered, text.len() + entries * ENTRY_COST) > MAX_TEXT_BYTES {
            true => Err(self.fail_input(Cause::LongValue)),
            false => Ok(()),
        }
    }

    /// Notes a value that the parser gave, with the length of its text.
    pub fn note_value<E: serde::de::Error>(&self, bytes: usize) -> Result<(), E> {
        self.buffered.set(0);
        let (read, values, bytes) = (self.read.get(), add(&self.values, 1), add(&self.value_bytes, bytes));
        match values > read + ALIAS_NODES || bytes > 2 * read + ALIAS_BYTES {
            true => Err(self.fail(Cause::Aliases)),
            false => Ok(()),
        }
    }

    /// Begins a mapping, which ends when the result is dropped.
    pub fn mapping(&self) -> Mapping<'_> {
        Mapping { gauge: self, open_before: self.open_key_bytes.get() }
    }

    pub(super) fn fail_input(&self, cause: Cause) -> io::Error {
        self.failure.borrow_mut().get_or_insert(cause);
        io::ErrorKind::InvalidData.into()
    }

    fn fail<E: serde::de::Error>(&self, cause: Cause) -> E {
        E::custom(self.failure.borrow_mut().get_or_insert(cause))
    }

    pub(super) fn failure(&self) -> Option<Cause> {
        self.failure.borrow().clone()
    }
}

/// A mapping that is being read.
pub(crate) struct Mapping<'a> {
    gauge: &'a Gauge,
    open_before: usize,
}

impl Mapping<'_> {
    pub fn note_key<E: serde::de::Error>(&self, key: &str) -> Result<(), E> {
        let gauge = self.gauge;
        match gauge.is_yaml && add(&gauge.open_key_bytes, key.len() + KEY_COST) > MAX_OPEN_KEY_BYTES {
            true => Err(gauge.fail(Cause::ManyKeys)),
            false => gauge.note_value(key.len()),
        }
    }
}

impl Drop for Mapping<'_> {
    fn drop(&mut self) {
        self.gauge.open_key_bytes.set(self.open_before);
    }
}

fn add(counter: &Cell<usize>, amount: usize) -> usize {
    counter.set(counter.get().saturating_add(amount));
    counter.get()
}
