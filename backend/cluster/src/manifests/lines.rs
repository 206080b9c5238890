//! On which line each field of a YAML or JSON file is written.

use serde::de::IgnoredAny;
use serde_saphyr::granit_parser::{Event, Parser};

/// Longer than any key or name that a path can have.
const MAX_NAME_BYTES: usize = 320;

/// A value of a document. A map has its keys and its values as children, in turn.
#[derive(Debug, Default)]
pub struct Outline {
    line: usize,
    text: Option<Box<str>>,
    is_map: bool,
    children: Vec<Outline>,
}

impl Outline {
    /// One for each document that is a map, as far as the text is YAML. The text must have passed `decode`'s limits.
    pub fn of_maps(text: &str) -> Vec<Self> {
        // JSON documents that follow each other, as jq prints them, are no YAML.
        let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
        let (mut documents, mut start, mut lines_before) = (Vec::new(), 0, 0);
        while let Some(document) = stream.next() {
            if document.is_err() {
                return Self::of_yaml(text, 0);
            }
            let json = &text[start..stream.byte_offset()];
            documents.extend(Self::of_yaml(json, lines_before));
            (start, lines_before) = (stream.byte_offset(), lines_before + json.matches('\n').count());
        }
        documents
    }

    fn of_yaml(text: &str, lines_before: usize) -> Vec<Self> {
        let (mut documents, mut open) = (Vec::new(), Vec::<Self>::new());
        let mut parser = Parser::new_from_str(text);
        while let Some(Ok((event, span))) = parser.next_event() {
            let here = Self { line: lines_before + span.start.line(), ..Self::default() };
            let ended = match event {
                Event::MappingStart(..) | Event::SequenceStart(..) => {
                    open.push(Self { is_map: matches!(event, Event::MappingStart(..)), ..here });
                    continue;
                }
                Event::MappingEnd | Event::SequenceEnd => open.pop().unwrap_or_default(),
                Event::Scalar(text, ..) => Self { text: (text.len() <= MAX_NAME_BYTES).then(|| text.into()), ..here },
                Event::Alias(_) => here,
                _ => continue,
            };
            match open.last_mut() {
                Some(parent) => parent.children.push(ended),
                None => documents.extend(Some(ended).filter(|document| document.is_map)),
            }
        }
        documents
    }

    fn fields(&self) -> impl Iterator<Item = (&str, usize, &Self)> {
        let pairs = self.children.chunks_exact(2).filter(|_| self.is_map);
        pairs.filter_map(|pair| Some((pair[0].text.as_deref()?, pair[0].line, &pair[1])))
    }

    /// The items of a `List`.
    pub fn into_items(self) -> Vec<Self> {
        let mut children = self.children.into_iter();
        while let Some((key, value)) = children.next().zip(children.next()) {
            if key.text.as_deref() == Some("items") {
                return value.children;
            }
        }
        Vec::new()
    }

    /// The line of a field such as `spec.variables[worker].value`, or of the last part of its path that is written.
    pub fn line_of(&self, field: &str) -> usize {
        let (mut at, mut line, mut rest) = (self, self.line, field);
        while let Some((child, child_line, after)) = at.step(rest) {
            (at, line, rest) = (child, child_line, after);
        }
        line.max(1)
    }

    /// The child that a path begins with, its line, and the rest of the path.
    fn step<'a>(&self, path: &'a str) -> Option<(&Self, usize, &'a str)> {
        if let Some((name, rest)) = path.strip_prefix('[').and_then(|path| path.split_once(']')) {
            let is_named =
                |item: &&Self| item.fields().any(|(key, _, own)| key == "name" && own.text.as_deref() == Some(name));
            let item =
                self.children.iter().find(is_named).or_else(|| self.children.get(name.parse::<usize>().ok()?))?;
            return Some((item, item.line, rest));
        }
        // A key can have dots of its own, so the longest that fits is meant.
        let path = path.strip_prefix('.').unwrap_or(path);
        let fitting = self.fields().filter(|(key, ..)| !key.is_empty()).filter_map(|(key, line, value)| {
            let rest = path.strip_prefix(key).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))?;
            Some((value, line, rest))
        });
        fitting.min_by_key(|(.., rest)| rest.len())
    }
}
