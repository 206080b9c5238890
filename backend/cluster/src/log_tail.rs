//! The end of a log of any length, in bounded memory.

use std::collections::VecDeque;
use std::io;

use encoding_rs::{Decoder, UTF_8};

const MAX_BYTES: usize = 1 << 20;

pub(crate) struct LogTail {
    decoder: Decoder,
    kept: VecDeque<u8>,
    cut: bool,
}

impl LogTail {
    pub fn new() -> Self {
        Self { decoder: UTF_8.new_decoder(), kept: VecDeque::new(), cut: false }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.decode(bytes, false);
    }

    fn decode(&mut self, bytes: &[u8], last: bool) {
        let mut text = String::with_capacity(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
        let _all_read = self.decoder.decode_to_string(bytes, &mut text, last);
        self.kept.extend(text.as_bytes());
        let excess = self.kept.len().saturating_sub(MAX_BYTES);
        self.kept.drain(..excess);
        self.cut |= excess > 0;
    }

    /// The text, from its first whole line.
    pub fn finish(mut self) -> String {
        self.decode(&[], true);
        if self.cut {
            let partial_line = self.kept.iter().position(|byte| b"\n\r".contains(byte)).map_or(0, |end| end + 1);
            self.kept.drain(..partial_line);
        }
        String::from_utf8_lossy(self.kept.make_contiguous()).into_owned()
    }
}

impl io::Write for LogTail {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.push(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
