//! Splits a zone file into entries, and each entry into words (RFC 1035, 5.1).

use portolan_wire::text::DataWord;

/// An entry has at most this many words. The largest record, in hexadecimal pairs, has fewer.
const MAX_WORDS: usize = 65_536;

/// Its words have at most this many bytes together. The largest record, with each byte escaped, has
/// fewer.
const MAX_LEN: usize = 300_000;

/// One line, or several that parentheses join.
pub(super) struct Entry<'a> {
    /// It begins with a blank, so it has no owner of its own.
    pub is_indented: bool,
    pub words: Vec<DataWord<'a>>,
}

pub(super) struct Entries<'a> {
    rest: &'a str,
    /// The line that `rest` begins on.
    next_line: usize,
    /// The line that the last entry began on.
    pub line: usize,
}

impl<'a> Entries<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text, next_line: 1, line: 1 }
    }

    /// The next entry that has any words.
    pub fn next(&mut self) -> Result<Option<Entry<'a>>, &'static str> {
        while !self.rest.is_empty() {
            self.line = self.next_line;
            let entry =
                Entry { is_indented: self.rest.starts_with([' ', '\t']), words: self.words()? };
            if !entry.words.is_empty() {
                return Ok(Some(entry));
            }
        }
        Ok(None)
    }

    fn words(&mut self) -> Result<Vec<DataWord<'a>>, &'static str> {
        let (mut words, mut depth) = (Vec::new(), 0_usize);
        let (mut counted, mut len) = (0, 0);
        while let Some(&first) = self.rest.as_bytes().first() {
            match first {
                b'\n' if depth == 0 => {
                    self.take(1);
                    break;
                }
                b' ' | b'\t' | b'\n' => _ = self.take(1),
                b';' => _ = self.take(self.rest.find('\n').unwrap_or(self.rest.len())),
                b'(' | b')' => {
                    let step = if self.take(1) == "(" { 1 } else { -1 };
                    depth = depth.checked_add_signed(step).ok_or("a `)` has no `(` ahead of it")?;
                }
                b'"' => {
                    self.take(1);
                    words.push(DataWord { text: self.take_until(b"\""), quoted: true });
                    self.rest = self.rest.strip_prefix('"').ok_or("a quote is never closed")?;
                }
                _ => words.push(DataWord { text: self.take_until(b" \t\n;()\""), quoted: false }),
            }
            len += words[counted..].iter().map(|word| word.text.len()).sum::<usize>();
            counted = words.len();
            if counted > MAX_WORDS || len > MAX_LEN {
                return Err("the record is too long for DNS; is a `)` or a quote missing?");
            }
        }
        if depth > 0 { Err("a `(` is never closed") } else { Ok(words) }
    }

    /// Takes the text ahead of the first of `ends` that no backslash escapes.
    fn take_until(&mut self, ends: &[u8]) -> &'a str {
        let mut is_escaped = false;
        let end = self.rest.bytes().position(|byte| {
            let is_end = !is_escaped && ends.contains(&byte);
            is_escaped = !is_escaped && byte == b'\\';
            is_end
        });
        self.take(end.unwrap_or(self.rest.len()))
    }

    fn take(&mut self, len: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(len);
        self.next_line += taken.bytes().filter(|&byte| byte == b'\n').count();
        taken
    }
}
