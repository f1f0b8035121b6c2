//! Finds one Pod, and reads only that one in full, so that a mistake in another does no harm.

use std::ops::Range;
use std::path::PathBuf;

use portolan_records::{Key, Kind};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer};

use super::document::{self, Document, Mistake, Syntax};
use super::files::Files;
use super::walk::{Reader, Sort, walk};
use crate::Error;
use crate::objects::Pod;

/// The last Pod of that name, as `kubectl apply` would leave it.
pub(crate) fn find_pod<T: DeserializeOwned>(
    paths: Vec<PathBuf>,
    key: &Key,
) -> Result<Option<T>, Error> {
    let (files, mut found) = (Files::new(paths), None);
    for stamp in files.find()? {
        let text = files.read(&stamp)?;
        let located = |mistake: Mistake| mistake.within(&stamp.path);
        for document in document::split(&text, Syntax::of(&stamp.path)) {
            let all: Vec<Pod> = pods(&document, 0..usize::MAX).map_err(located)?;
            if let Some(at) = all.iter().rposition(|pod| pod.metadata.key(Kind::Pod) == *key) {
                found = pods(&document, at..at + 1).map_err(located)?.pop();
            }
        }
    }
    Ok(found)
}

/// Those of a document's Pods whose places among them are `wanted`.
fn pods<T: DeserializeOwned>(
    document: &Document<'_>,
    wanted: Range<usize>,
) -> Result<Vec<T>, Mistake> {
    let mut pods = Pods { wanted, met: 0, read: Vec::new() };
    walk(document, &mut pods).map(|()| pods.read)
}

struct Pods<T> {
    wanted: Range<usize>,
    met: usize,
    read: Vec<T>,
}

impl<T: DeserializeOwned> Reader for Pods<T> {
    fn read<'de, D: Deserializer<'de>>(&mut self, sort: Sort, input: D) -> Result<(), D::Error> {
        let is_pod = sort == Sort::Own(Kind::Pod);
        if is_pod && self.wanted.contains(&self.met) {
            self.read.push(T::deserialize(input)?);
        } else {
            IgnoredAny::deserialize(input)?;
        }
        self.met += usize::from(is_pod);
        Ok(())
    }
}
