//! What is wrong with a Corefile, and where.

use std::fmt;
use std::iter::successors;
use std::ops::Range;
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::word::Word;

/// The most problems that are listed. A file with more is most likely not a Corefile at all.
const MAX_PROBLEMS: usize = 100;

/// The most lines that one notice names.
const MAX_PLACES: usize = 10;

/// Bytes of a line that are kept on each side of a problem.
const MAX_CONTEXT: usize = 500;

/// One fault in a Corefile. It is displayed as a compiler would, with the line and the word marked.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    /// The problem is in this file, which may be an imported one.
    pub path: PathBuf,
    /// Lines count from 1. It is 0 for a problem with the whole file.
    pub line: usize,
    /// What is wrong, and how to put it right.
    pub message: String,
    /// These `import` lines led to the file, innermost first.
    pub imported_from: Vec<String>,
    text: String,
    span: Range<usize>,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.path.to_string_lossy();
        if self.line == 0 {
            return write!(f, "error: {path}: {}", self.message);
        }
        let snippet = Snippet::source(&self.text)
            .line_start(self.line)
            .path(path)
            .annotation(AnnotationKind::Primary.span(self.span.clone()));
        let imports = self.imported_from.iter();
        let notes = imports.map(|place| Level::NOTE.message(format!("imported at {place}")));
        let group = Level::ERROR.primary_title(&self.message).element(snippet).elements(notes);
        f.write_str(&Renderer::plain().render(&[group]))
    }
}

/// Every problem that was found in a Corefile. There is at least one.
#[derive(Clone, Debug)]
pub struct Problems {
    /// The problems are in reading order.
    pub list: Vec<Problem>,
    /// This is true if there were more than the list holds.
    pub truncated: bool,
}

impl Problems {
    pub(crate) fn whole_file(path: &Path, message: String) -> Self {
        let (imported_from, text, span) = Default::default();
        let problem = Problem { path: path.into(), line: 0, message, imported_from, text, span };
        Self { list: vec![problem], truncated: false }
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown: Vec<_> = self.list.iter().map(Problem::to_string).collect();
        f.write_str(&shown.join("\n\n"))?;
        if self.truncated {
            write!(f, "\n\nerror: only the first {MAX_PROBLEMS} problems are shown")?;
        }
        Ok(())
    }
}

impl std::error::Error for Problems {}

#[derive(Default)]
pub(crate) struct Diagnostics {
    /// Each problem has a key that sorts it into reading order: the line numbers of the imports
    /// that lead to it, and then its own.
    problems: Vec<(Vec<usize>, Problem)>,
    truncated: bool,
    /// Counts every problem, even one left out as a repeat. A directive compares it before and
    /// after its line, to learn whether the line had a problem.
    pub faults: usize,
    /// The globs of `import` that matched no file.
    pub empty_globs: Vec<String>,
    notices: Remarks,
    rollbacks: Remarks,
}

/// Messages about lines that load, each with its places.
#[derive(Default)]
struct Remarks(Vec<(Vec<String>, String)>);

impl Remarks {
    /// A message that was already given for another line is not repeated.
    fn add(&mut self, word: &Word, message: String) {
        let known = self.0.iter().position(|(_, known)| *known == message);
        match known {
            Some(at)
                if self.0[at].0.len() < MAX_PLACES && !self.0[at].0.contains(&word.place()) =>
            {
                self.0[at].0.push(word.place());
            }
            None if self.0.len() < MAX_PROBLEMS => self.0.push((vec![word.place()], message)),
            _ => {}
        }
    }

    fn into_lines(self) -> Vec<String> {
        let line = |(places, message): (Vec<String>, String)| match places[1..].join(", ") {
            others if others.is_empty() => format!("{}: {message}", places[0]),
            others => format!("{}: {message} (also at {others})", places[0]),
        };
        self.0.into_iter().map(line).collect()
    }
}

impl Diagnostics {
    pub fn problem(&mut self, word: &Word, message: impl Into<String>) {
        self.faults += 1;
        if self.problems.len() == MAX_PROBLEMS {
            self.truncated = true;
            return;
        }
        let mut message = message.into();
        if word.text.is_empty() && word.as_written().contains('{') {
            message += "; the environment variable here is unset or empty";
        }
        // A snippet is read each time that it is imported.
        let same = |(_, other): &(_, Problem)| {
            (other.line, &other.message, &other.path) == (word.line, &message, &word.source.path)
        };
        if self.problems.iter().any(same) {
            return;
        }
        let whole = &word.source.text;
        let from = whole.ceil_char_boundary(word.span.start.saturating_sub(MAX_CONTEXT));
        let start = from + whole[from..word.span.start].rfind('\n').map_or(0, |at| at + 1);
        let end = whole.floor_char_boundary(word.span.start + MAX_CONTEXT);
        let text = whole[start..end].lines().next().unwrap_or_default();
        let chain: Vec<_> = successors(Some(word), |w| w.source.imported_at.as_ref()).collect();
        let problem = Problem {
            path: word.source.path.clone(),
            line: word.line,
            message,
            imported_from: chain[1..].iter().map(|import| import.place()).collect(),
            text: text.into(),
            span: word.span.start - start..text.len().min(word.span.end - start),
        };
        self.problems.push((chain.iter().rev().map(|word| word.line).collect(), problem));
    }

    pub fn notice(&mut self, word: &Word, message: impl Into<String>) {
        self.notices.add(word, message.into());
    }

    /// Notes something that CoreDNS would not load.
    pub fn rollback(&mut self, word: &Word, message: impl Into<String>) {
        self.rollbacks.add(word, message.into());
    }

    /// The notices and the notes on a rollback, if there was no problem.
    pub fn finish(mut self) -> Result<[Vec<String>; 2], Problems> {
        if self.problems.is_empty() {
            return Ok([self.notices, self.rollbacks].map(Remarks::into_lines));
        }
        self.problems.sort_by(|a, b| a.0.cmp(&b.0));
        let list = self.problems.into_iter().map(|(_, problem)| problem).collect();
        Err(Problems { list, truncated: self.truncated })
    }
}
