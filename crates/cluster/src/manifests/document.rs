//! Deserializes each document of a file, with errors that know their line.

use std::cell::Cell;
use std::io::BufRead;
use std::marker::PhantomData;
use std::path::Path;
use std::rc::Rc;

use serde::de::{DeserializeOwned, DeserializeSeed, IgnoredAny};

use super::files::has_extension;
use super::mistake::Mistake;
use super::split::{self, Span};
use super::text::Text;
use super::yaml::{self, Expansion};
use crate::Error;

#[derive(Clone, Copy)]
enum Syntax {
    Yaml,
    Json,
}

impl Syntax {
    /// Chooses the format by the file's name. For a pipe or an unknown name, it is JSON if all of the
    /// text is.
    fn of(path: &Path, text: &Text) -> Self {
        let is_json = || {
            let parser = serde_json::Deserializer::from_reader(text.read(0..text.len));
            parser.into_iter::<IgnoredAny>().all(|value| value.is_ok())
        };
        let named_yaml = has_extension(path, "yaml") || has_extension(path, "yml");
        if has_extension(path, "json") || (!named_yaml && is_json()) {
            Self::Json
        } else {
            Self::Yaml
        }
    }
}

pub(super) struct Document<'a> {
    syntax: Syntax,
    text: &'a Text,
    pub span: Span,
    earlier_expansion: Expansion,
    own_expansion: Rc<Cell<Expansion>>,
}

/// Hands each document of a file to `read`. `expansion` is the running total of all files.
pub(super) fn read_each(
    path: &Path,
    text: &Text,
    expansion: &mut Expansion,
    mut read: impl FnMut(&Document<'_>) -> Result<(), Mistake>,
) -> Result<(), Error> {
    let syntax = Syntax::of(path, text);
    let mut each = |span| {
        let (earlier_expansion, own_expansion) = (*expansion, Rc::default());
        let document = Document { syntax, text, span, earlier_expansion, own_expansion };
        read(&document)?;
        expansion.add(document.own_expansion.get());
        Ok(())
    };
    let outcome = match syntax {
        Syntax::Yaml => split::yaml(text, &mut each),
        Syntax::Json => split::json(text, &mut each),
    };
    outcome.map_err(|Mistake { line, problem }| Error::Manifest {
        path: path.to_owned(),
        line: Some(line),
        problem,
    })
}

impl Document<'_> {
    /// A derived `T` refuses a repeat of one of its fields, which is how a forgotten `---` shows.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Mistake> {
        self.visit(PhantomData).map_err(|mut mistake| {
            if mistake.problem.starts_with("duplicate field") {
                mistake.problem += "; is a `---` missing between two objects?";
            }
            mistake
        })
    }

    pub fn visit<T>(
        &self,
        seed: impl for<'de> DeserializeSeed<'de, Value = T>,
    ) -> Result<T, Mistake> {
        let reader = self.text.read(self.span.range.clone());
        match self.syntax {
            Syntax::Yaml => serde_saphyr::with_deserializer_from_reader_with_options(
                reader,
                yaml::options(&self.span, self.earlier_expansion, self.own_expansion.clone()),
                |yaml| seed.deserialize(yaml),
            )
            .map_err(|error| {
                let line = error.location().map_or(0, |at| at.line() as usize);
                self.mistake(line, yaml::describe(&error))
            }),
            Syntax::Json => {
                let mut json = serde_json::Deserializer::from_reader(reader);
                let value =
                    seed.deserialize(&mut json).and_then(|value| json.end().map(|()| value));
                value.map_err(|error| {
                    let place = format!(" at line {} column {}", error.line(), error.column());
                    self.mistake(error.line(), error.to_string().replace(&place, ""))
                })
            }
        }
    }

    /// `line` counts from 1 within the document, and is 0 if the parser does not know it.
    fn mistake(&self, line: usize, mut problem: String) -> Mistake {
        let line = line.checked_sub(1).map_or(self.span.first_line, |at| self.span.line + at);
        let text = self.text.read(self.span.range.clone()).lines().nth(line - self.span.line);
        // Text copied from a web page has no-break spaces, which look like ordinary ones.
        if text.is_some_and(|text| text.is_ok_and(|text| text.contains('\u{a0}'))) {
            problem += "; replace the no-break space (U+00A0) here with a plain one";
        }
        Mistake { line, problem }
    }
}
