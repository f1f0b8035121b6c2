//! Finds the record's lines in what `kubectl logs` and log stores print.
//!
//! A line may follow a prefix, be quoted in JSON, logfmt or CSV, or have been parsed by the store
//! and printed again, among other fields, on one line or on many.

use std::fmt;
use std::io::{self, BufRead, Read};

use portolan_admin::uses::LogLine;
use serde::Deserialize;
use serde_json::{Deserializer, Value};

const KEY: &str = "portolan_use";

/// The longest line or indented object, in MiB. A store's whole reply may be one of them.
const MAX_MIB: usize = 64;

/// How many times a line may have been quoted.
const MAX_QUOTINGS: usize = 3;

/// How many places in a line may start like JSON and turn out not to be.
const MAX_FALSE_STARTS: usize = 32;

/// The lines that have the key, and that could not be read.
#[derive(Debug, PartialEq)]
pub struct Unreadable {
    count: u64,
    first_line: u64,
}

impl fmt::Display for Unreadable {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { count, first_line } = self;
        let why = "cut, changed or of a later version";
        match count {
            1 => write!(out, "the use in line {first_line} is {why}"),
            _ => write!(out, "{count} uses are {why}, the first in line {first_line}"),
        }
    }
}

/// An object that is printed on many lines.
struct Indented {
    text: String,
    indent: usize,
    first_line: u64,
}

/// Calls `add` with each line of the record, and passes over all other text.
pub fn find_log_lines(
    mut input: impl BufRead,
    mut add: impl FnMut(LogLine),
) -> io::Result<Option<Unreadable>> {
    let mut unreadable = None;
    let mut take = |text: &str, first_line| {
        let mut finder = Finder { add: &mut add, failures: 0 };
        // CSV doubles each quote in a field (RFC 4180).
        match text.contains(r#"""portolan_use"""#) {
            true => finder.in_text(&text.replace("\"\"", "\""), 0),
            false => finder.in_text(text, 0),
        };
        if finder.failures > 0 {
            unreadable.get_or_insert(Unreadable { count: 0, first_line }).count += finder.failures;
        }
    };
    let (mut bytes, mut open) = (Vec::new(), None::<Indented>);
    for number in 1.. {
        bytes.clear();
        let room = (MAX_MIB << 20).saturating_sub(open.as_ref().map_or(0, |open| open.text.len()));
        match input.by_ref().take(room as u64 + 1).read_until(b'\n', &mut bytes)? {
            0 => break,
            length if length > room => {
                return Err(io::Error::other(format!(
                    "line {number} makes an entry of over {MAX_MIB} MiB. Export one entry a line"
                )));
            }
            _ => {}
        }
        let line = String::from_utf8_lossy(&bytes);
        let (indent, content) = (line.len() - line.trim_start().len(), line.trim());
        if let Some(object) =
            open.as_mut().filter(|open| indent > open.indent || content.is_empty())
        {
            object.text += content;
            continue;
        }
        if let Some(object) = open.take() {
            let closing = if content.starts_with('}') { "}" } else { "" };
            take(&(object.text + closing), object.first_line);
        }
        // Some printers start a list's next object on the line that ends the last.
        match content.trim_start_matches(['[', '}', ',', ' ']) {
            "{" => open = Some(Indented { text: "{".into(), indent, first_line: number }),
            _ => take(content, number),
        }
    }
    if let Some(object) = open {
        take(&object.text, object.first_line);
    }
    Ok(unreadable)
}

struct Finder<'a> {
    add: &'a mut dyn FnMut(LogLine),
    failures: u64,
}

impl Finder<'_> {
    /// Returns whether it met a use, readable or not.
    ///
    /// A client can ask for a name that looks like a use, and the query log then has it in quotes.
    /// More text always follows that name, so a use in a string counts only if it ends the string.
    fn in_text(&mut self, text: &str, quotings: usize) -> bool {
        if !text.contains(KEY) {
            return false;
        }
        let (mut rest, mut false_starts, mut met) = (text, 0, false);
        while let Some(start) = next_start(rest).filter(|_| false_starts < MAX_FALSE_STARTS) {
            let mut values = Deserializer::from_str(&rest[start..]).into_iter::<Value>();
            if let Some(Ok(mut value)) = values.next() {
                rest = &rest[start + values.byte_offset()..];
                met |= (quotings == 0 || rest.trim().is_empty())
                    && self.in_value(&mut value, quotings);
            } else {
                (rest, false_starts) = (&rest[start + 1..], false_starts + 1);
            }
        }
        // A name's quotes are escaped, so no name can have either of these.
        let is_cut =
            [r#""portolan_use":"#, r#":"{\"portolan_use\":"#].iter().any(|it| text.contains(it))
                && (quotings == 0 || text.starts_with('{'));
        self.failures += u64::from(!met && is_cut);
        met || is_cut
    }

    fn in_value(&mut self, value: &mut Value, quotings: usize) -> bool {
        if value.get(KEY).is_some() {
            restore_integers(value);
            // Every field has a default, so an object whose fields were renamed would pass.
            let is_whole = |line: &LogLine| {
                line.portolan_use == LogLine::VERSION
                    && !line.used.workload.kind.is_empty()
                    && line.used.last > 0
            };
            if let Some(line) = LogLine::deserialize(&*value).ok().filter(is_whole) {
                (self.add)(line);
                return true;
            }
        }
        let is_use = value.get(KEY).is_some();
        let mut met = false;
        match value {
            Value::String(text) if quotings < MAX_QUOTINGS => {
                met = self.in_text(text, quotings + 1)
            }
            Value::Array(items) => {
                items.iter_mut().for_each(|it| met |= self.in_value(it, quotings))
            }
            Value::Object(fields) => {
                fields.values_mut().for_each(|it| met |= self.in_value(it, quotings));
            }
            _ => {}
        }
        // A store that changes the fields may keep the original text beside them.
        self.failures += u64::from(is_use && !met);
        met || is_use
    }
}

/// Where the next object starts, or the next string that holds an escaped one.
fn next_start(text: &str) -> Option<usize> {
    let brace = text.find('{')?;
    let is_escaped = text[brace + 1..].starts_with('\\');
    let mut quotes = text[..brace].rmatch_indices('"').map(|(place, _)| place);
    quotes.find(|&place| is_escaped && !text[..place].ends_with('\\')).or(Some(brace))
}

/// Stores that keep JSON as protobuf's `Struct` give every number back as a float.
fn restore_integers(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|it| *it >= 0.0 && it.fract() == 0.0) {
                *number = (whole as u64).into();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(restore_integers),
        Value::Object(fields) => fields.values_mut().for_each(restore_integers),
        _ => {}
    }
}
