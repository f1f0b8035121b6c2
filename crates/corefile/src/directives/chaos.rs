//! `chaos` answers `version.bind` and the other names of class CH.

use super::Block;
use crate::line::Line;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chaos {
    /// The answer for `version.bind` and `version.server`.
    pub version: String,
    /// The answers for `authors.bind`, sorted.
    pub authors: Vec<String>,
}

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    let mut words = std::mem::take(&mut line.rest).iter().map(|word| word.text.clone());
    let version = words.next().unwrap_or(concat!("Portolan-", env!("CARGO_PKG_VERSION")).into());
    let mut authors: Vec<_> = words.collect();
    authors.sort();
    authors.dedup();
    if authors.is_empty() {
        authors.push("The Portolan authors".into());
    }
    block.chaos = Some(Chaos { version, authors });
}
