//! Finds the documents in a file, and checks that it is UTF-8.

use std::io::{BufRead, Read};
use std::ops::Range;

use super::mistake::Mistake;
use super::text::Text;

/// A longer line is read in several pieces.
const PIECE_BYTES: u64 = 64 * 1024;

const BYTE_ORDER_MARK: char = '\u{feff}';

/// Where a document lies in its file, and what its text shows without parsing.
#[derive(Default)]
pub(super) struct Span {
    pub range: Range<u64>,
    /// The line on which the range starts.
    pub line: usize,
    /// The first line that holds something, or 0 if none does.
    pub first_line: usize,
    /// Whether it is a bare sequence, such as `jq .items` writes, or a JSON patch for Kustomize.
    pub is_sequence: bool,
    /// False if the document certainly has no YAML merge key, `<<`.
    pub may_merge: bool,
}

impl Span {
    fn at(offset: u64, line: usize) -> Self {
        Self { range: offset..offset, line, ..Self::default() }
    }

    /// Passes over a document that holds nothing but comments, as Helm writes many.
    fn end(mut self, offset: u64, each: Each<'_>) -> Result<(), Mistake> {
        self.range.end = offset;
        if self.first_line == 0 { Ok(()) } else { each(self) }
    }
}

type Each<'a> = &'a mut dyn FnMut(Span) -> Result<(), Mistake>;

/// `---` at the start of a line ends a document wherever it stands (YAML 1.2, section 9.1.2).
pub(super) fn yaml(text: &Text, each: Each<'_>) -> Result<(), Mistake> {
    let mut span = Span::at(0, 1);
    pieces(text, |Piece { text: whole, offset, line, starts_line }| {
        if starts_line {
            // Files that were joined with `---` may each begin with a byte-order mark.
            let body = whole.trim_start_matches(BYTE_ORDER_MARK);
            let after_marker = after_marker(body);
            if after_marker.is_some() {
                std::mem::replace(&mut span, Span::at(offset, line)).end(offset, each)?;
            }
            if span.range.start == offset {
                span.range.start += (whole.len() - body.len()) as u64;
            }
            match after_marker.unwrap_or(body).split_whitespace().next() {
                None if after_marker.is_some() => {
                    span = Span::at(offset + whole.len() as u64, line + 1);
                }
                Some(word) if span.first_line == 0 && is_content(word) => {
                    span.first_line = line;
                    span.is_sequence = word == "-" || word.starts_with('[');
                }
                _ => {}
            }
        }
        span.may_merge |= whole.contains("<<") || whole.ends_with('<');
        Ok(())
    })?;
    span.end(text.len, each)
}

fn after_marker(line: &str) -> Option<&str> {
    let rest = line.strip_prefix("---")?;
    rest.chars().next().is_none_or(char::is_whitespace).then_some(rest)
}

fn is_content(first_word: &str) -> bool {
    !first_word.starts_with(['#', '%']) && first_word != "..."
}

/// `jq` writes values one after another. This only pairs brackets; the parser finds any mistake.
pub(super) fn json(text: &Text, each: Each<'_>) -> Result<(), Mistake> {
    let mut span = Span::default();
    let mut depth = 0_usize;
    let (mut in_string, mut escaped) = (false, false);
    pieces(text, |Piece { text, offset, line, .. }| {
        let mark_len = text.len() - text.trim_start_matches(BYTE_ORDER_MARK).len();
        for (offset, byte) in (offset..).zip(text.bytes()).skip(mark_len) {
            if in_string {
                in_string = escaped || byte != b'"';
                escaped = !escaped && byte == b'\\';
                continue;
            }
            if span.first_line == 0 && !byte.is_ascii_whitespace() {
                span =
                    Span { first_line: line, is_sequence: byte == b'[', ..Span::at(offset, line) };
            }
            match byte {
                b'"' => in_string = true,
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth = depth.saturating_sub(1),
                _ => {}
            }
            if depth == 0 && (matches!(byte, b'}' | b']') || byte.is_ascii_whitespace()) {
                std::mem::take(&mut span).end(offset + 1, each)?;
            }
        }
        Ok(())
    })?;
    span.end(text.len, each)
}

/// A line with its line break, or a part of a long one.
struct Piece<'a> {
    text: &'a str,
    offset: u64,
    line: usize,
    starts_line: bool,
}

fn pieces(
    text: &Text,
    mut each: impl FnMut(Piece<'_>) -> Result<(), Mistake>,
) -> Result<(), Mistake> {
    let mut reader = text.read(0..text.len);
    let mut bytes = Vec::new();
    let (mut offset, mut line, mut starts_line) = (0, 1, true);
    loop {
        let mistake = |problem: String| Mistake { line, problem };
        let mut read = |most, bytes: &mut Vec<u8>| {
            let read = reader.by_ref().take(most).read_until(b'\n', bytes);
            read.map_err(|error| mistake(error.to_string()))
        };
        bytes.clear();
        if read(PIECE_BYTES, &mut bytes)? == 0 {
            return Ok(());
        }
        let text = loop {
            let ends_within_a_character = match str::from_utf8(&bytes) {
                Ok(text) => break text,
                Err(error) => error.error_len().is_none(),
            };
            if !ends_within_a_character || read(1, &mut bytes)? == 0 {
                return Err(mistake("this is not UTF-8; save the file as UTF-8".into()));
            }
        };
        each(Piece { text, offset, line, starts_line })?;
        offset += text.len() as u64;
        starts_line = text.ends_with('\n');
        line += usize::from(starts_line);
    }
}
