//! Notices for lines that load, but do not do what they seem to, and the refusal of a Corefile
//! that cannot answer for its cluster.

mod dead_ends;
mod options;
mod rewrites;
mod shadowing;

use crate::config::{Block, Config};
use crate::problems::Diagnostics;
use crate::syntax::Node;
use crate::word::Word;

/// How many directives or zones of a block are compared with each other, to bound the work.
const MAX_COMPARED: usize = 200;

/// A block, with the lines that it was read from.
#[derive(Clone, Copy)]
struct Written<'a> {
    block: &'a Block,
    lines: &'a [Node],
}

impl<'a> Written<'a> {
    /// Pairs the settings of a directive with its lines. Lines that a later one overrides are
    /// skipped.
    fn each<T>(
        self,
        directive: &'static str,
        settings: impl IntoIterator<Item = &'a T, IntoIter: ExactSizeIterator>,
    ) -> Vec<(&'a Word, &'a T)> {
        let words = self.lines.iter().map(|line| &line.name).filter(|word| word.text == directive);
        let settings = settings.into_iter();
        let overridden = words.clone().count().saturating_sub(settings.len());
        words.skip(overridden).zip(settings).take(MAX_COMPARED).collect()
    }
}

/// `lines` has those of each block.
pub(crate) fn notice(config: &Config, lines: &[&[Node]], report: &mut Diagnostics) {
    if report.faults > 0 {
        return;
    }
    let blocks = config.blocks.iter().zip(lines).map(|(block, lines)| Written { block, lines });
    dead_ends::refuse(&Vec::from_iter(blocks.clone()), report);
    let blocks = blocks.filter(|written| written.block.keys.len() <= MAX_COMPARED);
    for written in blocks.take(MAX_COMPARED) {
        shadowing::notice(written, config, report);
        rewrites::notice(written, config, report);
        options::notice(written, report);
    }
}
