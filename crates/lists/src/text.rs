//! Reads a list's text. Each line is judged by its own shape, since published lists mix the forms.

mod adblock;
mod names;
mod rpz;

use std::io::{self, Read};
use std::net::IpAddr;

use flate2::read::MultiGzDecoder;
use portolan_host::{Bounded, for_each_line};

use self::names::Names;
use crate::rule::{Effect, Scope};
use crate::set::NameSet;

const MAX_NAMES: usize = 4_000_000;
/// The memory of one list. An update takes three times as much, which the chart's limit must hold.
const MAX_NAME_BYTES: usize = if cfg!(test) { 1 << 20 } else { 36 << 20 };

/// Of the text, and of its compressed form.
const MAX_BYTES: usize = 512 << 20;
const GZIP: [u8; 2] = [0x1f, 0x8b];

/// One version of a list.
pub struct Parsed {
    pub names: NameSet,
    /// How many lines were not understood.
    pub skipped: usize,
    /// The number of the first such line.
    pub first_skipped: Option<usize>,
}

/// Reads a list in any of the forms, gzipped or not. It fails on what is no list at all.
pub fn parse(input: &mut dyn Read) -> io::Result<Parsed> {
    let mut reader = Forms::default();
    let (mut skipped, mut first_skipped, mut is_first) = (0, None, true);
    let mut start = Vec::new();
    input.take(2).read_to_end(&mut start)?;
    let whole = start.as_slice().chain(input);
    let mut text: Box<dyn Read> = match start == GZIP {
        true => Box::new(MultiGzDecoder::new(Bounded::new(whole, MAX_BYTES))),
        false => Box::new(whole),
    };
    for_each_line(&mut text, MAX_BYTES, |number, line| {
        if std::mem::take(&mut is_first) && line.is_some_and(|line| line.starts_with('<')) {
            return Err(io::Error::other("it is a web page; give the list's raw text"));
        }
        if line.and_then(|line| reader.line(line)).is_none() {
            skipped += 1;
            first_skipped.get_or_insert(number);
        }
        let builder = &reader.names.0;
        if builder.len() > MAX_NAMES || builder.bytes() > MAX_NAME_BYTES {
            let limit =
                format!("{MAX_NAMES} names or {} MiB of them in memory", MAX_NAME_BYTES >> 20);
            return Err(io::Error::other(format!("it has more than {limit}; split it")));
        }
        Ok(())
    })?;
    if is_first {
        return Err(io::Error::other("it is empty; a list with no names yet needs a comment"));
    }
    let names = reader.names.0.finish();
    if let Some(line) = first_skipped.filter(|_| names.is_empty()) {
        return Err(io::Error::other(format!(
            "it has no names, and line {line} is not a name, a hosts entry, `||name^` or an RPZ rule"
        )));
    }
    Ok(Parsed { names, skipped, first_skipped })
}

#[derive(Default)]
struct Forms {
    names: Names,
    zone: rpz::Zone,
    /// In an Adblock list, `.banner.js` is a piece of a URL.
    is_adblock: bool,
}

impl Forms {
    /// Takes a trimmed line that is not empty. Here and below, `None` means not understood.
    fn line(&mut self, line: &str) -> Option<()> {
        if self.zone.continues_record(line) {
            return Some(());
        }
        match line.as_bytes()[0] {
            b'#' | b';' => return Some(()),
            b'!' | b'[' => {
                self.is_adblock = true;
                return Some(());
            }
            _ => {}
        }
        let is_comment = |word: &str| word.starts_with(['#', ';', '!']);
        let mut words = line.split_ascii_whitespace().take_while(|word| !is_comment(word));
        let first = words.next()?;
        let mut rest = words.peekable();
        if rest.peek().is_none() {
            self.word(first)
        } else if is_address(first) {
            self.hosts(rest)
        } else {
            self.zone.record(line, &mut self.names)
        }
    }

    fn word(&mut self, word: &str) -> Option<()> {
        if word.starts_with(['|', '@', ':']) || word.contains('^') {
            self.is_adblock = true;
            return adblock::rule(word, &mut self.names);
        }
        let dotted = word.strip_prefix('.').filter(|name| !self.is_adblock && name.contains('.'));
        // Unlike a zone's, the wildcards of plain lists stand for the domain itself too.
        match word.strip_prefix("*.").or(dotted) {
            Some(name) => self.names.add(name, Effect::List, Scope::NameAndBelow),
            // A lone word is more likely prose than a host.
            None if !word.trim_end_matches('.').contains('.') => None,
            None => self.names.add(word, Effect::List, Scope::Name),
        }
    }

    fn hosts<'a>(&mut self, words: impl Iterator<Item = &'a str>) -> Option<()> {
        let mut understood = Some(());
        for word in words {
            let name = word.split('#').next()?;
            // Published hosts files begin with a machine's own entries.
            let is_own = !name.contains('.')
                || name.eq_ignore_ascii_case("localhost.localdomain")
                || name == "0.0.0.0";
            if !is_own {
                understood = self.word(name).and(understood);
            }
            if name.len() < word.len() {
                break;
            }
        }
        understood
    }
}

/// Some lists write `0` for `0.0.0.0`, and macOS's own entries have a zone.
fn is_address(word: &str) -> bool {
    matches!(word, "0.0.0.0" | "0")
        || word.split('%').next().is_some_and(|ip| ip.parse::<IpAddr>().is_ok())
}
