//! Cuts a YAML stream into its documents, since the parser can hand state only to the reader of a single one.
//!
//! YAML forbids `---` and `...` at the start of a line anywhere else, even inside a string.

use std::io::{self, BufRead, Cursor, Read};

/// A longer line is passed on in pieces.
const PIECE_BYTES: usize = 4096;

/// Reads as one document, and after `advance` as the next.
pub(super) struct YamlDocuments<R> {
    text: R,
    /// A line, or a piece of one.
    piece: Cursor<Vec<u8>>,
    /// The last byte of `piece`.
    last: u8,
    /// Whether the document has more than comments and directives.
    has_begun: bool,
    state: State,
    /// The lines before `piece`.
    lines: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Within,
    /// `piece` is the document's last line, `...`.
    Ending,
    /// `piece` is the first line of the next document.
    Between,
    Finished,
}

impl<R: BufRead> YamlDocuments<R> {
    pub fn new(text: R) -> Self {
        Self { text, piece: Cursor::default(), last: b'\n', has_begun: false, state: State::Within, lines: 0 }
    }

    /// Goes on to the next document, and tells how many lines came before it. `None` at the end.
    pub fn advance(&mut self) -> Option<u64> {
        (self.state == State::Between).then(|| {
            self.state = State::Within;
            self.has_begun = false;
            self.classify_line();
            self.lines
        })
    }

    fn next_piece(&mut self) -> io::Result<()> {
        let piece = self.piece.get_mut();
        self.lines += u64::from(is_line_break(self.last) && !piece.is_empty());
        piece.clear();
        let starts_a_line = is_line_break(self.last);
        while piece.len() < PIECE_BYTES && !piece.last().copied().is_some_and(is_line_break) {
            let available = self.text.fill_buf()?;
            let length = available.iter().copied().position(is_line_break).map_or(available.len(), |at| at + 1);
            if length == 0 {
                break;
            }
            piece.extend_from_slice(&available[..length]);
            self.text.consume(length);
        }
        if piece.ends_with(b"\r") && self.text.fill_buf()?.starts_with(b"\n") {
            piece.push(b'\n');
            self.text.consume(1);
        }
        let last = piece.last().copied();
        self.piece.set_position(0);
        self.last = last.unwrap_or(self.last);
        match last {
            None => self.state = State::Finished,
            Some(_) if !starts_a_line => {}
            Some(_) if self.state == State::Ending || self.has_begun && self.is_marker(b"---") => {
                self.state = State::Between;
            }
            Some(_) => self.classify_line(),
        }
        Ok(())
    }

    fn classify_line(&mut self) {
        let line = self.piece.get_ref();
        self.has_begun |=
            !line.starts_with(b"%") && line.trim_ascii_start().first().is_some_and(|first| *first != b'#');
        if self.is_marker(b"...") {
            self.state = State::Ending;
        }
    }

    fn is_marker(&self, marker: &[u8]) -> bool {
        let line = self.piece.get_ref().as_slice();
        // Files that were joined may each begin with a byte order mark.
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        line.strip_prefix(marker).is_some_and(|rest| rest.first().is_none_or(u8::is_ascii_whitespace))
    }
}

impl<R: BufRead> Read for YamlDocuments<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let is_open = |state| matches!(state, State::Within | State::Ending);
        if is_open(self.state) && self.piece.position() == self.piece.get_ref().len() as u64 {
            self.next_piece()?;
        }
        if is_open(self.state) { self.piece.read(buffer) } else { Ok(0) }
    }
}

fn is_line_break(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}
