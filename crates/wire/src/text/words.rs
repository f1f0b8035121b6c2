//! The words of a record's data, taken one by one.

use std::str::FromStr;

use crate::{Name, NameBuf, Type};

/// One word of a record's data, with its escapes still in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DataWord<'a> {
    /// The text has no quotes around it.
    pub text: &'a str,
    /// It was written in quotes.
    pub quoted: bool,
}

pub(super) struct Words<'a> {
    rest: &'a [DataWord<'a>],
    origin: Name<'a>,
    /// The word that an error names. It is `None` if a word was asked for and there was none.
    pub last: Option<&'a str>,
}

impl<'a> Words<'a> {
    pub fn new(rest: &'a [DataWord<'a>], origin: Name<'a>) -> Self {
        Self { rest, origin, last: None }
    }

    pub fn peek(&self) -> Option<DataWord<'a>> {
        self.rest.first().copied()
    }

    pub fn next(&mut self) -> Option<&'a str> {
        self.last = self.rest.split_off_first().map(|word| word.text);
        self.last
    }

    pub fn parsed<T: FromStr>(&mut self) -> Option<T> {
        self.next()?.parse().ok()
    }

    pub fn name(&mut self, wire: &mut Vec<u8>) -> Option<()> {
        wire.extend(parse_relative_name(self.next()?, self.origin).ok()?.as_name().as_bytes());
        Some(())
    }

    /// Joins all the remaining words, of which there must be one.
    pub fn joined(&mut self, separator: &str) -> Option<String> {
        let first = self.next()?;
        let others = std::mem::take(&mut self.rest).iter().map(|word| word.text);
        let all = Vec::from_iter([first].into_iter().chain(others));
        // An error points at the first word that could be neither hexadecimal nor Base64.
        let is_odd = |c: char| !c.is_ascii_alphanumeric() && !"+/=".contains(c);
        self.last = all.iter().copied().find(|word| word.contains(is_odd)).or(self.last);
        Some(all.join(separator))
    }
}

/// Reads a name. One with no final dot lies below `origin`, and `@` is the origin itself.
pub fn parse_relative_name(text: &str, origin: Name<'_>) -> Result<NameBuf, String> {
    if text == "@" {
        return Ok(origin.to_buf());
    }
    let refusal = |reason| format!("{} is not a name: {reason}", shown(text));
    let written: NameBuf = text.parse().map_err(refusal)?;
    let escapes = |rest: &str| rest.bytes().rev().take_while(|&byte| byte == b'\\').count();
    if text.strip_suffix('.').is_some_and(|rest| escapes(rest) % 2 == 0) {
        return Ok(written);
    }
    NameBuf::join(written.as_name().labels(), origin).map_err(refusal)
}

/// Reads a type's mnemonic, or `TYPEn`.
pub fn parse_type(text: &str) -> Option<Type> {
    text.parse().ok().or_else(|| text.eq_ignore_ascii_case("NSAP-PTR").then_some(Type::NSAPPTR))
}

/// Quotes a word for a message: short, and safe in a terminal.
pub fn shown(text: &str) -> String {
    format!("{:?}", format!("{text:.80}"))
}
