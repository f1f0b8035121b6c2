//! Reads text files as users save them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Reads a file of at most `limit` bytes, without its byte-order mark and carriage returns.
/// Bytes that are not UTF-8, as in a Latin-1 comment, become U+FFFD.
pub fn read_text(path: &Path, limit: usize) -> io::Result<String> {
    decode_text(&mut File::open(path)?, limit)
}

/// As [`read_text`], from a pipe or any other reader.
pub fn decode_text(input: &mut dyn Read, limit: usize) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&text_bytes(input, limit)?).into_owned())
}

/// As [`read_text`], but keeps the bytes that are not UTF-8.
pub fn read_text_bytes(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    text_bytes(&mut File::open(path)?, limit)
}

pub(crate) fn too_large(limit: usize) -> io::Error {
    io::Error::other(format!("it is larger than the limit of {} MiB", limit >> 20))
}

pub(crate) fn holds_nul() -> io::Error {
    io::Error::other("it holds NUL bytes, as UTF-16 does; save it as UTF-8")
}

fn text_bytes(input: &mut dyn Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        return Err(too_large(limit));
    }
    if bytes.contains(&0) {
        return Err(holds_nul());
    }
    if bytes.trim_ascii_end().contains(&b'\r') && !bytes.contains(&b'\n') {
        return Err(io::Error::other("its lines end in CR alone; save it with LF or CRLF"));
    }
    let marks = bytes.chunks(3).take_while(|&chunk| chunk == "\u{feff}".as_bytes()).count();
    bytes.drain(..3 * marks);
    bytes.retain(|&byte| byte != b'\r');
    Ok(bytes)
}
