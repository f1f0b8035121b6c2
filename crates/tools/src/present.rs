//! How commands print: the choice of format, colour, and text that is safe on a terminal.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};

use anyhow::{Context, Result};
use clap::ValueEnum;
use clap::builder::styling::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use portolan_admin::uses::Verdict;
use portolan_wire::{Name, Record};
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const PLAIN: Style = Style::new();

/// Colours text only for a terminal, and only if `NO_COLOR` allows.
#[derive(Clone, Copy)]
pub struct Painter(bool);

impl Painter {
    pub fn for_stdout() -> Self {
        let refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
            || std::env::var_os("TERM").is_some_and(|value| value == "dumb");
        Self(io::stdout().is_terminal() && !refused)
    }

    /// Styles `text`, and escapes it so that it is safe for a terminal.
    pub fn paint(self, style: Style, text: impl Display) -> String {
        let safe = escape(text);
        if self.0 { format!("{style}{safe}{style:#}") } else { safe }
    }
}

/// Escapes all but printable ASCII, as the text may come from any object or client.
pub fn escape(text: impl Display) -> String {
    let mut safe = String::new();
    for character in text.to_string().chars() {
        match character {
            ' '..='~' => safe.push(character),
            _ => safe.extend(character.escape_default()),
        }
    }
    safe
}

/// The name with no final dot, as people write it.
pub fn bare(name: Name<'_>) -> String {
    let mut text = name.to_string();
    text.truncate(text.len() - usize::from(!name.is_root()));
    text
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// How many items of a list a sentence names.
pub const MAX_NAMED: usize = 5;

/// The first few, and how many more there are.
pub fn some_of(items: impl ExactSizeIterator<Item = String>) -> String {
    let more = items.len().saturating_sub(MAX_NAMED);
    let named = Vec::from_iter(items.take(MAX_NAMED)).join(", ");
    if more > 0 { format!("{named} and {more} more") } else { named }
}

/// What a policy's rule did to a name, unless it allowed it.
pub fn denial(verdict: Verdict, policy: &str, rule: impl Display) -> Option<String> {
    match verdict {
        Verdict::Allowed => None,
        Verdict::Denied => Some(format!("denied by {policy} rule {rule}")),
        Verdict::WouldDeny => Some(format!("would be denied by {policy} rule {rule}")),
    }
}

/// A duration in the unit that suits it, or a dash for none.
pub fn time(seconds: Option<f64>) -> String {
    match seconds {
        None => "-".to_owned(),
        Some(seconds @ ..0.001) => format!("{:.0} us", seconds * 1e6),
        Some(seconds @ ..0.01) => format!("{:.1} ms", seconds * 1e3),
        Some(seconds @ ..1.0) => format!("{:.0} ms", seconds * 1e3),
        Some(seconds) => format!("{seconds:.1} s"),
    }
}

/// Shows on a terminal only, and is cleared when it is dropped.
pub fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{msg:12} {wide_bar} {pos}/{len}, {eta} left");
    let bar = ProgressBar::no_length().with_style(style.expect("the template is valid"));
    bar.with_finish(ProgressFinish::AndClear)
}

/// Writes to standard output. A closed pipe, as after `head`, is not an error.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the output"),
    }
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(|out| {
        serde_json::to_writer_pretty(&mut *out, value)?;
        writeln!(out)
    })
}

/// A record as JSON output has it. The name and data are zone-file text.
#[derive(Clone, PartialEq, Serialize)]
pub struct RecordText {
    pub name: String,
    pub ttl: u32,
    #[serde(rename = "type")]
    pub rtype: String,
    pub data: String,
}

impl From<Record<'_>> for RecordText {
    fn from(record: Record<'_>) -> Self {
        let (name, rtype) = (record.owner.to_string(), record.rtype.to_string());
        Self { name, ttl: record.ttl, rtype, data: record.data_text() }
    }
}

impl Display for RecordText {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {} IN {} {}", self.name, self.ttl, self.rtype, self.data)
    }
}
