//! The grammar, which knows nothing of any directive but `import`.

mod imports;
mod lexer;
mod print;
mod tree;

pub(crate) use imports::Importer;
pub(crate) use print::print;

use crate::word::{Source, Word};

/// The most bytes in a Corefile with all its imports. A ConfigMap holds at most 1 MiB.
pub(crate) const MAX_BYTES: usize = 4 << 20;

/// The most words, counted each time that they are imported. 1 MiB of inline hosts has about 70,000.
const MAX_WORDS: usize = 250_000;

/// How deeply braces may nest, and how deeply imports may.
const MAX_DEPTH: usize = 32;

/// A line, and the lines in the braces after it.
#[derive(Clone)]
pub(crate) struct Node {
    pub name: Word,
    pub arguments: Vec<Word>,
    pub block: Option<Vec<Node>>,
}

impl Node {
    pub fn words(&self) -> impl Iterator<Item = &Word> {
        std::iter::once(&self.name).chain(&self.arguments)
    }
}

pub(crate) fn clean(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace('\r', "")
}
