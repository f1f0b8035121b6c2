//! Whole objects of any kind, for commands that need more of them than DNS does.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::document;
use super::files::Files;
use super::text::Text;
use super::walk::{KindReader, Sort, walk};
use super::yaml::Expansion;
use crate::Error;

/// Hands `each` every object in these files and folders, one at a time.
pub fn read_manifests(paths: &[PathBuf], each: &mut dyn FnMut(Value)) -> Result<(), Error> {
    let (files, mut expansion) = (Files::new(paths.to_vec()), Expansion::default());
    files.find()?.iter().try_for_each(|stamp| {
        read(&stamp.path, &*files.open(stamp)?, &mut expansion, &mut Whole(each))
    })
}

/// Hands `each` every object in `text`, which errors call `path`.
pub fn parse_manifests(path: &Path, text: &str, each: &mut dyn FnMut(Value)) -> Result<(), Error> {
    let text = Text::of_pipe(text.as_bytes())
        .map_err(|error| Error::Unopened { path: path.into(), problem: error.to_string() })?;
    read(path, &text, &mut Expansion::default(), &mut Whole(each))
}

fn read(
    path: &Path,
    text: &Text,
    expansion: &mut Expansion,
    reader: &mut Whole<'_>,
) -> Result<(), Error> {
    document::read_each(path, text, expansion, |document| walk(document, reader))
}

struct Whole<'a>(&'a mut dyn FnMut(Value));

impl KindReader for Whole<'_> {
    fn read<'de, D: Deserializer<'de>>(&mut self, sort: Sort, input: D) -> Result<(), D::Error> {
        let mut object = Value::deserialize(input)?;
        // The items of a `ServiceList` need not say what they are.
        if let (Sort::Own(kind), Some(fields)) = (sort, object.as_object_mut()) {
            fields.insert("kind".into(), kind.name().into());
        }
        (self.0)(object);
        Ok(())
    }
}
