//! Splits a file into documents, and deserializes one with errors that know their line.

use std::marker::PhantomData;
use std::path::Path;

use serde::de::{DeserializeSeed, IgnoredAny};
use serde_saphyr::{DuplicateKeyPolicy, Localizer, Location, RenderOptions, UserMessageFormatter};

use super::files::has_extension;
use crate::Error;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Syntax {
    Yaml,
    Json,
}

impl Syntax {
    pub fn of(path: &Path) -> Self {
        if has_extension(path, "json") { Self::Json } else { Self::Yaml }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Document<'a> {
    syntax: Syntax,
    text: &'a str,
    /// The file's line on which the text starts.
    line: usize,
}

pub(super) struct Mistake {
    pub line: usize,
    pub problem: String,
}

impl Mistake {
    pub fn within(self, path: &Path) -> Error {
        Error::Manifest { path: path.to_owned(), line: Some(self.line), problem: self.problem }
    }
}

/// Leaves out documents that hold nothing but comments, as Helm writes many.
pub(super) fn split(text: &str, syntax: Syntax) -> Vec<Document<'_>> {
    let starts = match syntax {
        Syntax::Yaml => yaml_starts(text),
        Syntax::Json => json_starts(text),
    };
    let ends = starts.iter().copied().skip(1).chain([text.len()]);
    let mut line = 1;
    let documents = starts.iter().zip(ends).map(|(start, end)| {
        let text = text[*start..end].trim_start_matches('\u{feff}');
        let document = Document { syntax, text, line };
        line += text.matches('\n').count();
        document
    });
    documents.filter(|document| document.text.lines().any(has_content)).collect()
}

/// `---` at the start of a line ends a document wherever it stands (YAML 1.2, section 9.1.2).
fn yaml_starts(text: &str) -> Vec<usize> {
    let (mut starts, mut offset) = (vec![0], 0);
    for line in text.split_inclusive('\n') {
        match after_marker(line).map(str::trim) {
            // Files that were joined with `---` may each begin with a byte-order mark.
            Some("") => starts.extend([offset, offset + line.len()]),
            Some(_) => starts.push(offset),
            None => {}
        }
        offset += line.len();
    }
    starts
}

/// `jq` writes values one after another. From a broken one on, the rest is one document.
fn json_starts(text: &str) -> Vec<usize> {
    let body = text.trim_start_matches('\u{feff}');
    let mut values = serde_json::Deserializer::from_str(body).into_iter::<IgnoredAny>();
    let mut starts = vec![0];
    while let Some(Ok(_)) = values.next() {
        starts.push(text.len() - body.len() + values.byte_offset());
    }
    starts
}

fn after_marker(line: &str) -> Option<&str> {
    let rest = line.trim_start_matches('\u{feff}').strip_prefix("---")?;
    rest.chars().next().is_none_or(char::is_whitespace).then_some(rest)
}

fn has_content(line: &str) -> bool {
    let content = after_marker(line).unwrap_or(line).trim();
    !(content.is_empty() || content.starts_with(['#', '%']) || content == "...")
}

impl<'a> Document<'a> {
    /// The first line that holds something.
    pub fn first_line(&self) -> usize {
        self.line + self.text.lines().position(has_content).unwrap_or(0)
    }

    /// Whether it is a bare sequence, such as `jq .items` writes, or a JSON patch for Kustomize.
    pub fn is_sequence(&self) -> bool {
        let line = self.text.lines().find(|line| has_content(line)).unwrap_or_default();
        let first = after_marker(line).unwrap_or(line).split_whitespace().next();
        first.is_some_and(|word| word == "-" || word.starts_with('['))
    }

    /// Refuses a repeat of one of `T`'s own fields, which is how a forgotten `---` shows. Letting
    /// the last win would also buffer all of a list.
    pub fn parse<T: serde::Deserialize<'a>>(&self) -> Result<T, Mistake> {
        self.deserialize(PhantomData, DuplicateKeyPolicy::PassThrough).map_err(|mut mistake| {
            if mistake.problem.starts_with("duplicate field") {
                mistake.problem += "; is a `---` missing between two objects?";
            }
            mistake
        })
    }

    /// Of a repeated key the last counts, as many charts rely on.
    pub fn visit<S: DeserializeSeed<'a>>(&self, seed: S) -> Result<S::Value, Mistake> {
        self.deserialize(seed, DuplicateKeyPolicy::LastWins)
    }

    fn deserialize<S: DeserializeSeed<'a>>(
        &self,
        seed: S,
        repeats: DuplicateKeyPolicy,
    ) -> Result<S::Value, Mistake> {
        let outcome = match self.syntax {
            Syntax::Yaml => serde_saphyr::with_deserializer_from_str_with_options(
                self.text,
                yaml_options(repeats),
                |yaml| seed.deserialize(yaml),
            )
            .map_err(|error| {
                (error.location().map_or(0, |at| at.line() as usize), describe(&error))
            }),
            Syntax::Json => seed
                .deserialize(&mut serde_json::Deserializer::from_str(self.text))
                .map_err(|error| {
                    let place = format!(" at line {} column {}", error.line(), error.column());
                    (error.line(), error.to_string().replace(&place, ""))
                }),
        };
        outcome.map_err(|(line, mut problem)| {
            let line = line.checked_sub(1).map_or_else(|| self.first_line(), |at| self.line + at);
            // Text from a web page has them, and they look like any space.
            if self.text.lines().nth(line - self.line).is_some_and(|text| text.contains('\u{a0}')) {
                problem += "; replace the no-break space (U+00A0) here with a plain one";
            }
            Mistake { line, problem }
        })
    }
}

/// The file's size bounds the counts. The limits on depth and on what aliases expand to stay.
fn yaml_options(repeats: DuplicateKeyPolicy) -> serde_saphyr::Options {
    serde_saphyr::options! {
        budget: serde_saphyr::budget! { max_events: usize::MAX, max_nodes: usize::MAX, max_total_scalar_bytes: usize::MAX },
        duplicate_keys: repeats,
        with_snippet: false,
    }
}

/// The library's own line numbers count from the document's start, so they are left out.
fn describe(error: &serde_saphyr::Error) -> String {
    struct Nowhere;
    impl Localizer for Nowhere {
        fn attach_location<'a>(
            &self,
            message: std::borrow::Cow<'a, str>,
            _: Location,
        ) -> std::borrow::Cow<'a, str> {
            message
        }
    }
    error.render_with_options(RenderOptions::new(&UserMessageFormatter.with_localizer(&Nowhere)))
}
