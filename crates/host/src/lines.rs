//! Splits a long text into lines as it arrives, so that it is never held whole.

use std::io::{self, BufRead, BufReader, Read};

use crate::text::{holds_nul, too_large};

const MAX_LINE: usize = 1 << 20;

/// Gives each line that is not blank, trimmed and with its number. One of over 1 MiB is `None`.
/// Lines may end in LF, CRLF or CR, and bytes that are not UTF-8 become U+FFFD.
pub fn for_each_line(
    input: &mut dyn Read,
    limit: usize,
    mut take: impl FnMut(usize, Option<&str>) -> io::Result<()>,
) -> io::Result<()> {
    let mut text = BufReader::with_capacity(64 << 10, Bounded::new(input, limit));
    let (mut line, mut number, mut last_end) = (Vec::new(), 1, 0);
    loop {
        let buffer = text.fill_buf()?;
        let stop = buffer.iter().position(|byte| matches!(byte, b'\n' | b'\r' | 0));
        let (piece, end) = (&buffer[..stop.unwrap_or(buffer.len())], stop.map(|at| buffer[at]));
        let is_last = buffer.is_empty();
        line.extend(&piece[..piece.len().min(MAX_LINE + 1 - line.len())]);
        let used = piece.len() + usize::from(end.is_some());
        text.consume(used);
        if end == Some(0) {
            return Err(holds_nul());
        } else if end.is_none() && !is_last {
            continue;
        }
        let decoded = String::from_utf8_lossy(&line);
        // A text that is joined from several files has byte-order marks in the middle.
        let trimmed = decoded.trim_start_matches('\u{feff}').trim();
        if !trimmed.is_empty() {
            take(number, Some(trimmed).filter(|_| line.len() <= MAX_LINE))?;
        }
        let Some(end) = end else { return Ok(()) };
        number += usize::from(!(line.is_empty() && last_end == b'\r' && end == b'\n'));
        last_end = end;
        line.clear();
    }
}

/// A reader that fails past a limit, where [`Read::take`] would seem to end.
pub struct Bounded<R> {
    input: io::Take<R>,
    limit: usize,
}

impl<R: Read> Bounded<R> {
    /// The limit is in bytes.
    pub fn new(input: R, limit: usize) -> Self {
        Self { input: input.take(limit as u64 + 1), limit }
    }
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.input.read(buffer)?;
        if self.input.limit() == 0 { Err(too_large(self.limit)) } else { Ok(len) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_keep_their_numbers_and_the_limit_is_an_error() {
        let text = b"\xef\xbb\xbfa\r\n\r\n b \rc\n\nd";
        let mut lines = Vec::new();
        let mut read = |limit| {
            for_each_line(&mut &text[..], limit, |number, line| {
                lines.push(format!("{number}{}", line.unwrap()));
                Ok(())
            })
        };
        assert!(read(text.len() - 1).unwrap_err().to_string().contains("larger than the limit"));
        read(text.len()).unwrap();
        assert_eq!(lines, ["1a", "3b", "4c", "6d"]);
    }
}
