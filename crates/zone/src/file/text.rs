//! Makes text of a zone file's bytes, and loses none of them.

use std::fmt::Write;
use std::io;
use std::path::Path;

use portolan_host::read_text_bytes;

/// The most text in one zone, counted each time that it is included or generated.
pub(super) const MAX_BYTES: usize = 64 << 20;

/// A byte that is not UTF-8, such as a letter of Latin-1, becomes the escape `\DDD`.
pub(crate) fn open(path: &Path) -> io::Result<String> {
    // Opening a pipe would wait for ever.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let bytes = match String::from_utf8(read_text_bytes(path, MAX_BYTES)?) {
        Ok(text) => return Ok(text),
        Err(error) => error.into_bytes(),
    };
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        // The added escape replaces a backslash that was already written.
        let backslashes = chunk.valid().bytes().rev().take_while(|&byte| byte == b'\\').count();
        if backslashes % 2 == 1 && !chunk.invalid().is_empty() {
            text.pop();
        }
        chunk.invalid().iter().for_each(|byte| _ = write!(text, "\\{byte}"));
        if text.len() > MAX_BYTES {
            return Err(io::Error::other(too_long()));
        }
    }
    Ok(text)
}

pub(super) fn too_long() -> String {
    format!("the zone has more than {} MiB of text", MAX_BYTES >> 20)
}
