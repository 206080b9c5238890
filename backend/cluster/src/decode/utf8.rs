//! A file's text as UTF-8, whichever encoding its byte order mark names.

use std::io::{self, Cursor, Read};

use encoding_rs::{Decoder, UTF_8};

const CHUNK_BYTES: u64 = 32 << 10;

pub(crate) struct Utf8<R> {
    content: R,
    /// `None` at the end of the content.
    decoder: Option<Decoder>,
    decoded: Cursor<String>,
}

impl<R: Read> Utf8<R> {
    pub fn new(content: R) -> Self {
        Self { content, decoder: Some(UTF_8.new_decoder()), decoded: Cursor::default() }
    }
}

impl<R: Read> Read for Utf8<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder
            && self.decoded.position() == self.decoded.get_ref().len() as u64
        {
            let mut bytes = Vec::new();
            let is_last = (&mut self.content).take(CHUNK_BYTES).read_to_end(&mut bytes)? == 0;
            let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
            let _all_read = decoder.decode_to_string(&bytes, &mut text, is_last);
            self.decoded = Cursor::new(text);
            self.decoder.take_if(|_| is_last);
        }
        self.decoded.read(buffer)
    }
}
