//! Finds one Pod, and reads only that one in full, so that a mistake in another does no harm.

use std::path::PathBuf;

use portolan_records::{Key, Kind};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer};

use super::document::{self, Document};
use super::files::Files;
use super::mistake::Mistake;
use super::walk::{KindReader, Sort, walk};
use super::yaml::Expansion;
use crate::Error;
use crate::objects::Pod;

/// The last Pod of that name, as `kubectl apply` would leave it.
pub(crate) fn find_pod<T: DeserializeOwned>(
    paths: Vec<PathBuf>,
    key: &Key,
) -> Result<Option<T>, Error> {
    let (files, mut found) = (Files::new(paths), None);
    let mut expansion = Expansion::default();
    for stamp in files.find()? {
        let text = files.open(&stamp)?;
        document::read_each(&stamp.path, &text, &mut expansion, |document| {
            let mut last = None;
            read_pods(document, None, |at, pod: Pod| {
                if pod.metadata.key(Kind::Pod) == *key {
                    last = Some(at);
                }
            })?;
            last.map_or(Ok(()), |_| read_pods(document, last, |_, pod| found = Some(pod)))
        })?;
    }
    Ok(found)
}

/// Calls `each` with a document's Pods and their indexes: all of them, or `only` the one at that index.
fn read_pods<T: DeserializeOwned>(
    document: &Document<'_>,
    only: Option<usize>,
    mut each: impl FnMut(usize, T),
) -> Result<(), Mistake> {
    walk(document, &mut Pods { only, met: 0, each: &mut each })
}

struct Pods<'a, T> {
    only: Option<usize>,
    met: usize,
    each: &'a mut dyn FnMut(usize, T),
}

impl<T: DeserializeOwned> KindReader for Pods<'_, T> {
    fn read<'de, D: Deserializer<'de>>(&mut self, sort: Sort, input: D) -> Result<(), D::Error> {
        let is_pod = sort == Sort::Own(Kind::Pod);
        if is_pod && self.only.is_none_or(|at| at == self.met) {
            (self.each)(self.met, T::deserialize(input)?);
        } else {
            IgnoredAny::deserialize(input)?;
        }
        self.met += usize::from(is_pod);
        Ok(())
    }
}
