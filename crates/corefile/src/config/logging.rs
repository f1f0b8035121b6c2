//! The `log` and `errors` directives.

use std::time::Duration;

use super::{Pattern, Zones};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Log {
    pub names: Zones,
    pub classes: LogClasses,
    pub format: Vec<LogPart>,
}

impl Default for Log {
    fn default() -> Self {
        Self { names: Zones::root(), classes: LogClasses::ALL, format: LogPart::parse("{common}") }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LogClasses {
    pub success: bool,
    pub denial: bool,
    pub error: bool,
}

impl LogClasses {
    pub const ALL: Self = Self { success: true, denial: true, error: true };
}

/// A piece of a log line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LogPart {
    Text(String),
    Type,
    Name,
    Class,
    Proto,
    Remote,
    Local,
    Size,
    Port,
    Duration,
    Rcode,
    ReplySize,
    ReplyFlags,
    Bufsize,
    DnssecOk,
    Id,
    Opcode,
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

    /// Braces around anything but a placeholder are text, so a format can be JSON. A metadata
    /// label, `{/label}`, is `-`, as it is in CoreDNS without the `metadata` directive.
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
                None if braced.starts_with("{/") && braced.ends_with('}') => text += "-",
                None => text += braced,
            }
        }
        parts.push(Self::Text(text));
        parts.retain(|part| !matches!(part, Self::Text(text) if text.is_empty()));
        parts
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Errors {
    pub stacktrace: bool,
    /// The first whose pattern matches an error's cause takes it.
    pub consolidate: Vec<Consolidate>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Consolidate {
    pub period: Duration,
    pub pattern: Pattern,
    pub level: Level,
    pub show_first: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Debug,
    Info,
    Warning,
    Error,
}
