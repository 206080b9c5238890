//! Gzip and tar, known by their content. Nothing is unpacked to disk.

use std::cell::Cell;
use std::io::{self, Cursor, Read, Seek};

use flate2::read::MultiGzDecoder;

use super::error::{DumpError, MAX_BYTES};
use super::layout::File;
use super::reader::Reader;

const GZIP: &[u8] = &[0x1f, 0x8b];
const TAR_BLOCK: u64 = 512;
/// Long names and attributes come before an entry, and are read whole.
const MAX_HEADER_BYTES: u64 = 1 << 20;

pub(super) fn read_any(file: &File, content: impl Read, reader: &mut Reader) -> Result<(), DumpError> {
    let (start, content) = peek(file, content)?;
    if start.starts_with(b"PK\x03\x04") {
        return Err(DumpError::unreadable(&file.shown, "it is a zip file: unpack it, or pack the dump as .tar.gz"));
    }
    if !start.starts_with(GZIP) {
        return read_unpacked(file, content, reader);
    }
    let mut packed = Vec::new();
    content.take(MAX_BYTES + 1).read_to_end(&mut packed).map_err(|error| DumpError::unreadable(&file.shown, error))?;
    if packed.len() as u64 > MAX_BYTES {
        return Err(DumpError::TooLarge);
    }
    read_gzip(file, Cursor::new(packed), reader)
}

/// As `read_any`, for content that can be read twice, and so need not be held in memory.
pub(super) fn read_stored(file: &File, mut content: impl Read + Seek, reader: &mut Reader) -> Result<(), DumpError> {
    let (start, _) = peek(file, &mut content)?;
    content.rewind().map_err(|error| damaged(file, &error))?;
    if start.starts_with(GZIP) { read_gzip(file, content, reader) } else { read_any(file, content, reader) }
}

fn read_gzip(file: &File, mut packed: impl Read + Seek, reader: &mut Reader) -> Result<(), DumpError> {
    let damaged = |error| damaged(file, &error);
    // A first pass parses nothing, so that a file which is damaged or unpacks to too much is refused quickly.
    if io::copy(&mut MultiGzDecoder::new(&mut packed).take(MAX_BYTES + 1), &mut io::sink()).map_err(damaged)?
        > MAX_BYTES
    {
        return Err(DumpError::TooLarge);
    }
    packed.rewind().map_err(damaged)?;
    read_unpacked(file, MultiGzDecoder::new(packed), reader)
}

fn read_unpacked(file: &File, content: impl Read, reader: &mut Reader) -> Result<(), DumpError> {
    let (start, content) = peek(file, content)?;
    if start.get(257..262) == Some(b"ustar") { read_tar(file, content, reader) } else { reader.read(file, content) }
}

/// The first bytes, and the whole content still.
fn peek<R: Read>(file: &File, mut content: R) -> Result<(Vec<u8>, impl Read + use<R>), DumpError> {
    let mut start = Vec::new();
    (&mut content).take(TAR_BLOCK).read_to_end(&mut start).map_err(|error| damaged(file, &error))?;
    Ok((start.clone(), Cursor::new(start).chain(content)))
}

fn damaged(file: &File, error: &io::Error) -> DumpError {
    match error.raw_os_error() {
        Some(_) => DumpError::unreadable(&file.shown, error),
        // The tar crate's own messages quote the bytes that it could not read.
        None => DumpError::unreadable(&file.shown, "the archive is damaged or was cut off"),
    }
}

fn read_tar(archive: &File, content: impl Read, reader: &mut Reader) -> Result<(), DumpError> {
    let damaged = |error| damaged(archive, &error);
    let allowance = Cell::new(MAX_HEADER_BYTES);
    let mut total = 0_u64;
    let mut tar = tar::Archive::new(Metered { content, allowance: &allowance });
    for entry in tar.entries().map_err(damaged)? {
        let mut entry = entry.map_err(damaged)?;
        total = total.saturating_add(entry.size()).saturating_add(MAX_HEADER_BYTES.saturating_sub(allowance.get()));
        if total > MAX_BYTES {
            return Err(DumpError::TooLarge);
        }
        let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let file = File { shown: format!("{path} in {}", archive.shown), parts: parts(&path)?, given: false };
        allowance.set(entry.size() + MAX_HEADER_BYTES);
        let kind = entry.header().entry_type();
        if kind.is_file() {
            reader.read(&file, &mut entry)?;
        } else if !kind.is_dir() && Reader::must_be_readable(&file) {
            reader.report(&file, "it is a link, and links in archives are not followed");
            reader.require_room()?;
        }
        io::copy(&mut entry, &mut io::sink()).map_err(damaged)?;
        allowance.set(MAX_HEADER_BYTES);
    }
    // A whole archive ends with an empty block, which the tar crate does not insist on.
    if allowance.get() > MAX_HEADER_BYTES - TAR_BLOCK {
        return Err(damaged(io::ErrorKind::UnexpectedEof.into()));
    }
    Ok(())
}

fn parts(path: &str) -> Result<Vec<String>, DumpError> {
    let parts: Vec<&str> = path.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect();
    let has_drive = parts.first().is_some_and(|first| first.len() == 2 && first.ends_with(':'));
    if path.starts_with(['/', '\\']) || has_drive || parts.contains(&"..") {
        return Err(DumpError::LeavesFolder(path.chars().take(200).collect()));
    }
    Ok(parts.into_iter().map(str::to_owned).collect())
}

/// Fails once more is read than is allowed.
struct Metered<'a, R> {
    content: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.content.read(buffer)?;
        self.allowance.set(self.allowance.get().checked_sub(count as u64).ok_or(io::ErrorKind::InvalidData)?);
        Ok(count)
    }
}
