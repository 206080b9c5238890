//! Messages as a page shows them. They are written for the API too, so they hold times in UTC and ids.

use std::fmt::Display;

use askama::Template;
use askama::filters::HtmlSafe;
use uuid::Uuid;
use uuid::fmt::Hyphenated;

use super::words::{Moment, Shown};
use crate::domain::Time;
use crate::http::pages::web::Guest;

/// How a message points at a record, after it has named it, and where that kind of record has its page.
const POINTERS: [(&str, &str); 2] = [(" (remediation ", "/remediations"), (" (batch ", "/batches")];
const TIME_LENGTH: usize = "2026-05-18T09:00:00Z".len();

enum Piece {
    Text(String),
    Code(String),
    Time(Moment),
    /// The path of a record's page.
    Pointer(String),
}

/// Text in which backticks enclose code, times are local, and an id is a link or else left out.
#[derive(Template)]
#[template(path = "parts/prose.html")]
pub struct Prose {
    pieces: Vec<Piece>,
    /// The path prefix, where links are wanted.
    root: Option<String>,
}
impl HtmlSafe for Prose {}

impl Prose {
    fn of(text: &str) -> Self {
        let parts: Vec<&str> = text.split('`').collect();
        let parts = if parts.len() % 2 == 1 { parts } else { vec![text] };
        let mut pieces = Vec::new();
        for (part, is_code) in parts.into_iter().zip([false, true].into_iter().cycle()) {
            match is_code {
                true => pieces.push(Piece::Code(part.to_owned())),
                false => pieces.extend(plain_pieces(part)),
            }
        }
        Self { pieces, root: None }
    }
}

pub trait Words: Display {
    fn prose(&self) -> Prose {
        Prose::of(&self.to_string())
    }

    /// With a capital and a full stop.
    fn sentence(&self) -> String {
        unstick_rules::sentence(&self.to_string())
    }
}

impl<T: Display + ?Sized> Words for T {}

impl Guest {
    /// As [`Words::prose`], with a link to each record that the text points at.
    pub fn linked_prose(&self, text: impl Display) -> Prose {
        Prose { root: Some(self.root.clone()), ..Prose::of(&text.to_string()) }
    }
}

fn plain_pieces(text: &str) -> Vec<Piece> {
    let (mut pieces, mut taken) = (Vec::new(), 0);
    for (at, _) in text.char_indices() {
        if at >= taken
            && let Some((piece, length)) = leading_time(&text[at..]).or_else(|| leading_pointer(&text[at..]))
        {
            pieces.extend([Piece::Text(text[taken..at].to_owned()), piece]);
            taken = at + length;
        }
    }
    pieces.push(Piece::Text(text[taken..].to_owned()));
    pieces
}

fn leading_time(text: &str) -> Option<(Piece, usize)> {
    let time = text.get(..TIME_LENGTH).filter(|time| time.ends_with('Z'))?.parse().ok()?;
    Some((Piece::Time(Time(time).local()), TIME_LENGTH))
}

fn leading_pointer(text: &str) -> Option<(Piece, usize)> {
    let (rest, section) = POINTERS.iter().find_map(|(start, section)| Some((text.strip_prefix(start)?, section)))?;
    let (id, rest) = rest.split_at_checked(Hyphenated::LENGTH)?;
    let path = format!("{section}/{}", id.parse::<Uuid>().ok()?);
    Some((Piece::Pointer(path), text.len() - rest.strip_prefix(')')?.len()))
}
