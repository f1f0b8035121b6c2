//! `log` writes a line for each query.

use super::Block;
use crate::advice;
use crate::line::Line;
use crate::values::{MetaLabel, Zones};

/// The settings of one `log` directive. The first whose names cover a query decides whether a line
/// is written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Log {
    /// It applies to names in these zones.
    pub names: Zones,
    /// A line is written for replies of these classes.
    pub classes: LogClasses,
    /// The line is made of these parts.
    pub format: Vec<LogPart>,
}

impl Default for Log {
    fn default() -> Self {
        Self { names: Zones::root(), classes: LogClasses::ALL, format: LogPart::parse("{common}") }
    }
}

/// The classes of reply that `log` writes a line for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LogClasses {
    /// Selects answers with records.
    pub success: bool,
    /// Selects NXDOMAIN and NODATA.
    pub denial: bool,
    /// Selects every other reply, such as SERVFAIL.
    pub error: bool,
}

impl LogClasses {
    /// Selects every reply.
    pub const ALL: Self = Self { success: true, denial: true, error: true };
}

/// A piece of a log line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LogPart {
    /// This text is written as it is.
    Text(String),
    /// `{type}` is the query's type.
    Type,
    /// `{name}` is the query's name.
    Name,
    /// `{class}` is the query's class.
    Class,
    /// `{proto}` is the transport.
    Proto,
    /// `{remote}` is the client's address.
    Remote,
    /// `{local}` is the server's address.
    Local,
    /// `{size}` is the query's size in bytes.
    Size,
    /// `{port}` is the client's port.
    Port,
    /// `{duration}` is the time that the reply took.
    Duration,
    /// `{rcode}` is the response code.
    Rcode,
    /// `{rsize}` is the reply's size in bytes.
    ReplySize,
    /// `{>rflags}` lists the reply's flags.
    ReplyFlags,
    /// `{>bufsize}` is the client's EDNS buffer size.
    Bufsize,
    /// `{>do}` is the query's DO bit.
    DnssecOk,
    /// `{>id}` is the query's ID.
    Id,
    /// `{>opcode}` is the query's opcode.
    Opcode,
    /// `{/label}` is a metadata label's value, or `-`.
    Meta(MetaLabel),
    /// The format `json` has this as its only part: one object that describes the query.
    Json,
}

impl LogPart {
    const COMMON: &str = concat!(
        r#"{remote}:{port} - {>id} "{type} {class} {name} {proto} {size} {>do} {>bufsize}" "#,
        "{rcode} {>rflags} {rsize} {duration}"
    );

    const PLACEHOLDERS: [(&str, Self); 16] = [
        ("{type}", Self::Type),
        ("{name}", Self::Name),
        ("{class}", Self::Class),
        ("{proto}", Self::Proto),
        ("{remote}", Self::Remote),
        ("{local}", Self::Local),
        ("{size}", Self::Size),
        ("{port}", Self::Port),
        ("{duration}", Self::Duration),
        ("{rcode}", Self::Rcode),
        ("{rsize}", Self::ReplySize),
        ("{>rflags}", Self::ReplyFlags),
        ("{>bufsize}", Self::Bufsize),
        ("{>do}", Self::DnssecOk),
        ("{>id}", Self::Id),
        ("{>opcode}", Self::Opcode),
    ];

    /// Says what to write in place of `{name}`, which is no placeholder.
    pub(crate) fn suggest(name: &str) -> String {
        let known = Self::PLACEHOLDERS.map(|(known, _)| known);
        let all = || known.into_iter().chain(["{common}", "{combined}"]);
        let nearest = advice::suggest(&format!("{{{name}}}"), all());
        nearest.unwrap_or_else(|| format!("write {}", advice::alternatives(all())))
    }

    /// Braces around anything but a placeholder are text, so a format can be JSON.
    pub fn parse(format: &str) -> Vec<Self> {
        let format = format.replace("{combined}", r#"{common} "{>opcode}""#);
        let format = format.replace("{common}", Self::COMMON);
        let (mut parts, mut text) = (Vec::new(), String::new());
        for piece in format.split_inclusive('}') {
            let (before, braced) = piece.split_at(piece.rfind('{').unwrap_or(0));
            text += before;
            match Self::PLACEHOLDERS.iter().find(|(name, _)| *name == braced) {
                Some((_, part)) => {
                    parts.extend([Self::Text(std::mem::take(&mut text)), part.clone()]);
                }
                None if braced.starts_with("{/") && braced.ends_with('}') => {
                    let label = MetaLabel::parse(&braced[2..braced.len() - 1]);
                    parts.extend([Self::Text(std::mem::take(&mut text)), Self::Meta(label)]);
                }
                None => text += braced,
            }
        }
        parts.push(Self::Text(text));
        parts.retain(|part| !matches!(part, Self::Text(text) if text.is_empty()));
        parts
    }
}

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    let mut log = Log::default();
    if let [names @ .., format] = line.rest
        && (format.text.contains('{') || format.text == "json")
    {
        log.format =
            if format.text == "json" { vec![LogPart::Json] } else { LogPart::parse(&format.text) };
        line.rest = names;
    }
    log.names = line.zones_or_root();
    let mut classes = LogClasses::default();
    line.options(&mut classes, &[("class", add_classes)]);
    if classes != LogClasses::default() {
        log.classes = classes;
    }
    block.log.push(log);
}

fn add_classes(classes: &mut LogClasses, line: &mut Line<'_, '_>) {
    let names = ["success", "denial", "error", "all"].map(|name| (name, name));
    for name in line.each(|line| line.choice(&names)) {
        classes.success |= matches!(name, "success" | "all");
        classes.denial |= matches!(name, "denial" | "all");
        classes.error |= matches!(name, "error" | "all");
    }
}
