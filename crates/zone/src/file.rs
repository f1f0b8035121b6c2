//! Reads a zone file, with the files that it includes (RFC 1035, 5).

mod entries;
mod generate;
mod record;
mod text;

use std::io;
use std::path::{Path, PathBuf};

use portolan_wire::text::{DataWord, parse_relative_name, shown};
use portolan_wire::{Name, NameBuf, Record, Section};

use self::entries::{Entries, Entry};
use self::record::Fields;
pub(crate) use self::text::open;
use crate::{Builder, Zone};

/// How many files a zone may include, and how deeply.
const MAX_INCLUDES: usize = 1000;
const MAX_DEPTH: usize = 8;

const NOT_A_COMMENT: &str = "this line is read as a record; a comment begins with `;`";

/// A zone that was read without a fault.
pub struct Loaded {
    pub zone: Zone,
    /// Each is one line about the first record of its kind that is not served as it was written.
    pub notices: Vec<String>,
}

/// Why a zone file is refused, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// The fault is in this file, which may be an included one.
    pub path: PathBuf,
    /// Lines count from 1. It is 0 for a fault of the whole file.
    pub line: usize,
    /// What is wrong, and how to put it right.
    pub message: String,
    /// Present if a file could not be read.
    pub cause: Option<io::ErrorKind>,
}

impl Fault {
    /// Tells whether the zone's own file does not exist.
    pub fn is_missing(&self) -> bool {
        self.line == 0 && self.cause == Some(io::ErrorKind::NotFound)
    }
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.line {
            0 => write!(f, "{}: {}", self.path.display(), self.message),
            line => write!(f, "{}:{line}: {}", self.path.display(), self.message),
        }
    }
}

impl std::error::Error for Fault {}

/// Reads the zone `origin` from the file at `path`.
pub fn read(path: &Path, origin: Name<'_>) -> Result<Loaded, Fault> {
    parse(path, origin, &mut open)
}

/// As [`read`], with the text of each file from `open`.
pub fn parse(
    path: &Path,
    origin: Name<'_>,
    open: &mut dyn FnMut(&Path) -> io::Result<String>,
) -> Result<Loaded, Fault> {
    let whole = |message, cause| Fault { path: path.into(), line: 0, message, cause };
    let text = open(path).map_err(|e| whole(format!("cannot read it: {e}"), Some(e.kind())))?;
    let builder = Builder::new(origin);
    let mut reader =
        FileReader { builder, open, bytes: text.len(), includes: 0, remarks: Vec::new() };
    let scope =
        Scope { origin: origin.to_buf(), owner: None, ttl: None, is_ttl_set: false, depth: 0 };
    reader.file(path, &text, scope)?;
    drop(text);
    let zone = reader.builder.finish().map_err(|message| whole(message, None))?;
    let notices = reader.remarks.into_iter().map(|(place, remark)| format!("{place}: {remark}"));
    Ok(Loaded { zone, notices: notices.collect() })
}

struct FileReader<'a> {
    builder: Builder,
    open: &'a mut dyn FnMut(&Path) -> io::Result<String>,
    bytes: usize,
    includes: usize,
    remarks: Vec<(String, &'static str)>,
}

/// The state that each entry passes on to later ones. An included file gets a copy.
#[derive(Clone)]
struct Scope {
    origin: NameBuf,
    owner: Option<NameBuf>,
    /// From `$TTL`, or else from the last record that had one.
    ttl: Option<u32>,
    is_ttl_set: bool,
    depth: usize,
}

/// What the reader must do after an entry.
enum Sequel {
    Remark(Option<&'static str>),
    Include(PathBuf, Box<Scope>),
}

impl FileReader<'_> {
    fn file(&mut self, path: &Path, text: &str, mut scope: Scope) -> Result<(), Fault> {
        let mut entries = Entries::new(text);
        loop {
            let (entry, line) = (entries.next(), entries.line);
            let fault = |message: String| Fault { path: path.into(), line, message, cause: None };
            let Some(entry) = entry.map_err(|message| fault(message.into()))? else {
                return Ok(());
            };
            match self.entry(&entry, &mut scope).map_err(fault)? {
                Sequel::Remark(Some(new)) if self.remarks.iter().all(|(_, old)| *old != new) => {
                    self.remarks.push((format!("{}:{line}", path.display()), new));
                }
                Sequel::Remark(_) => {}
                Sequel::Include(name, inner) => {
                    let included = path.with_file_name("").join(name);
                    let text = (self.open)(&included).map_err(|error| Fault {
                        cause: Some(error.kind()),
                        ..fault(format!("cannot read {included:?}: {error}"))
                    })?;
                    self.spend(text.len()).map_err(fault)?;
                    self.file(&included, &text, *inner)?;
                }
            }
        }
    }

    fn entry(&mut self, entry: &Entry<'_>, scope: &mut Scope) -> Result<Sequel, String> {
        let (first, rest) = (entry.words[0].text, &entry.words[1..]);
        if !first.starts_with('$') {
            return self.record(&entry.words, entry.is_indented, scope).map(Sequel::Remark);
        }
        match (first.to_ascii_uppercase().as_str(), rest) {
            ("$ORIGIN", [name]) => {
                scope.origin = parse_relative_name(name.text, scope.origin.as_name())?
            }
            ("$TTL", [ttl]) => {
                (scope.ttl, scope.is_ttl_set) = (Some(record::seconds(ttl.text)?), true)
            }
            ("$INCLUDE", [file, origin @ ..]) if origin.len() < 2 => {
                self.includes += 1;
                if scope.depth == MAX_DEPTH || self.includes > MAX_INCLUDES {
                    return Err(format!(
                        "the zone includes more than {MAX_INCLUDES} files, or more than \
                         {MAX_DEPTH} deep; does a file include itself?"
                    ));
                }
                let origin = origin.first().map_or("@", |word| word.text);
                let origin = parse_relative_name(origin, scope.origin.as_name())?;
                let inner = Scope { origin, depth: scope.depth + 1, ..scope.clone() };
                return Ok(Sequel::Include(file.text.into(), inner.into()));
            }
            ("$GENERATE", [range, words @ ..]) if !words.is_empty() => {
                return self.generate(range.text, words, scope.clone()).map(Sequel::Remark);
            }
            _ => {
                return Err(format!(
                    "cannot read this {}; write `$ORIGIN NAME`, `$TTL SECONDS`, \
                     `$INCLUDE FILE [ORIGIN]` or `$GENERATE RANGE NAME TYPE DATA`",
                    shown(first)
                ));
            }
        }
        Ok(Sequel::Remark(None))
    }

    fn record(
        &mut self,
        words: &[DataWord<'_>],
        is_indented: bool,
        scope: &mut Scope,
    ) -> Result<Option<&'static str>, String> {
        let origin = scope.origin.as_name();
        if !is_indented {
            scope.owner = Some(parse_relative_name(words[0].text, origin)?);
        }
        // CoreDNS reads `#old A 192.0.2.1` as a record, so such a line must not stop the zone.
        let is_comment = !is_indented && ["#", "//"].iter().any(|s| words[0].text.starts_with(s));
        let Fields { ttl, class, rtype, data } =
            match record::fields(&words[usize::from(!is_indented)..], is_indented, origin) {
                Err(_) if is_comment => return Err(NOT_A_COMMENT.into()),
                fields => fields?,
            };
        if !scope.is_ttl_set {
            scope.ttl = ttl.or(scope.ttl);
        }
        // With no TTL anywhere, CoreDNS gives 0, so that an edit shows at once.
        let ttl = ttl.or(scope.ttl).unwrap_or(0);
        let owner = scope.owner.as_ref().map_or(origin, NameBuf::as_name);
        let record = Record { section: Section::Answer, owner, rtype, class, ttl, data: &data };
        Ok(self.builder.add(record)?.or(is_comment.then_some(NOT_A_COMMENT)))
    }

    fn generate(
        &mut self,
        range: &str,
        words: &[DataWord<'_>],
        mut scope: Scope,
    ) -> Result<Option<&'static str>, String> {
        let numbers = generate::range(range).ok_or_else(|| {
            format!(
                "{} is not a range; write `START-STOP[/STEP]`, with up to 65536 numbers",
                shown(range)
            )
        })?;
        let mut remark = None;
        for number in numbers {
            let texts: Option<Vec<_>> =
                words.iter().map(|word| generate::expand(word.text, number)).collect();
            let texts = texts.ok_or("write the number as `$` or `${OFFSET,WIDTH,BASE}`")?;
            self.spend(texts.iter().map(|text| text.len() + 1).sum())?;
            let filled = words.iter().zip(&texts).map(|(word, text)| DataWord { text, ..*word });
            remark = remark.or(self.record(&filled.collect::<Vec<_>>(), false, &mut scope)?);
        }
        Ok(remark)
    }

    fn spend(&mut self, bytes: usize) -> Result<(), String> {
        self.bytes += bytes;
        if self.bytes > text::MAX_BYTES { Err(text::too_long()) } else { Ok(()) }
    }
}
