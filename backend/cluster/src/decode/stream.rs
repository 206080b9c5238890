//! Reads a YAML or JSON file of any length, and holds only its beginning.

use std::borrow::Cow;
use std::io::{self, BufReader, Read};

use serde::de::{Deserializer, IgnoredAny};

use super::error::{Cause, DecodeError};
use super::gauge::Gauge;
use super::syntax::{begins_as_json, on_a_deep_stack, require_plain_text, yaml_options};
use super::utf8::Utf8;
use super::yaml_documents::YamlDocuments;

/// What a file is, and whether it is JSON, is told from this much of it.
const HEAD_BYTES: u64 = 8 << 20;

/// Takes the documents of a file one by one.
pub(crate) trait Documents {
    /// It must accept any document, since the message of a type error would quote the value, and must note each value
    /// with the gauge.
    fn read<'de, D: Deserializer<'de>>(&mut self, document: D, gauge: &Gauge) -> Result<(), D::Error>;
}

/// A file's text.
pub(crate) struct Text<R> {
    head: Vec<u8>,
    rest: Utf8<R>,
}

impl<R: Read> Text<R> {
    pub fn open(content: R) -> io::Result<Self> {
        let (mut head, mut rest) = (Vec::new(), Utf8::new(content));
        (&mut rest).take(HEAD_BYTES).read_to_end(&mut head)?;
        Ok(Self { head, rest })
    }

    /// Its beginning, which for most files is all of it.
    pub fn head(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.head)
    }

    pub fn is_whole(&self) -> bool {
        (self.head.len() as u64) < HEAD_BYTES
    }

    pub fn parse(&mut self, documents: &mut impl Documents) -> Result<(), DecodeError> {
        let looks_like_json = {
            let head = self.head();
            require_plain_text(&head)?;
            begins_as_json(&head)
        };
        let values = || serde_json::Deserializer::from_slice(&self.head).into_iter::<IgnoredAny>();
        let not_json = looks_like_json.then(|| values().find_map(Result::err)).flatten();
        let not_json = not_json.filter(|error| self.is_whole() || !error.is_eof());

        let gauge = Gauge::new(!looks_like_json || not_json.is_some());
        let text = BufReader::new(Gauged { text: self.head.as_slice().chain(&mut self.rest), gauge: &gauge });
        let outcome = match not_json {
            None if looks_like_json => json(text, documents, &gauge).map_err(|error| DecodeError::of_json(&error)),
            None => yaml(text, documents, &gauge),
            Some(not_json) => yaml(text, documents, &gauge).map_err(|error| error.or_as_json(&not_json)),
        };
        gauge.failure().map_or(outcome, |cause| Err(cause.into()))
    }
}

fn json(text: impl Read, documents: &mut impl Documents, gauge: &Gauge) -> serde_json::Result<()> {
    let mut parser = serde_json::Deserializer::from_reader(text);
    // At the start of another document, `end` fails and takes nothing.
    while parser.end().is_err() && gauge.failure().is_none() {
        documents.read(&mut parser, gauge)?;
    }
    Ok(())
}

fn yaml(text: impl io::BufRead, documents: &mut impl Documents, gauge: &Gauge) -> Result<(), DecodeError> {
    let (mut stream, mut lines_before) = (YamlDocuments::new(text), Some(0));
    on_a_deep_stack(|| {
        while let Some(lines) = lines_before {
            // The gauge limits what aliases add, as the length of the text becomes known.
            let options = yaml_options(usize::MAX);
            serde_saphyr::with_deserializer_from_reader_with_options(&mut stream, options, |it| {
                documents.read(it, gauge)
            })
            .map_err(|error| DecodeError::of_yaml(&error, lines))?;
            lines_before = stream.advance();
        }
        Ok(())
    })
}

struct Gauged<'a, R> {
    text: R,
    gauge: &'a Gauge,
}

impl<R: Read> Read for Gauged<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.text.read(buffer).map_err(|error| self.gauge.fail_input(Cause::Unread(error.to_string())))?;
        self.gauge.note_input(&buffer[..count]).map(|()| count)
    }
}
