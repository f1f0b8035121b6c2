//! Notices about who asks: labels that can have no value, and gaps in `isolate`.

use std::collections::HashSet;

use crate::config::{Block, Config, MetaLabel};
use crate::problems::Diagnostics;
use crate::word::Word;

/// Points out the labels that can have no value. `word` is the block's first.
pub(crate) fn notice_labels(block: &Block, word: &Word, report: &mut Diagnostics) {
    if block.metadata.is_none() {
        if block.labels().next().is_some() {
            report.notice(
                word,
                "this block reads metadata labels, which have no value without `metadata`",
            );
        }
        return;
    }
    for label in block.labels() {
        if let MetaLabel::Unknown(name) = label {
            report.notice(
                word,
                format!("Portolan has no metadata label {name:?}, so it has no value"),
            );
        }
        if label.is_of_client() && block.kubernetes.is_none() {
            report.notice(
                word,
                "a `kubernetes/client-*` label has no value without `kubernetes` in its block",
            );
        }
    }
}

/// Points out each block that shows what another block on its port hides. `words` has the first
/// word of each block.
pub(crate) fn notice_gaps(config: &Config, words: &[&Word], report: &mut Diagnostics) {
    let isolates = |block: &Block| block.kubernetes.as_ref().map(|own| own.isolate.is_some());
    let isolating = config.blocks.iter().filter(|block| isolates(block) == Some(true));
    let ports: HashSet<_> = isolating.flat_map(|block| &block.keys).map(|key| key.port).collect();
    for (block, word) in config.blocks.iter().zip(words) {
        if isolates(block) == Some(false) && block.keys.iter().any(|key| ports.contains(&key.port))
        {
            let message = "this block's `kubernetes` has no `isolate`, so it shows every namespace, \
                           though another block on its port hides them";
            report.notice(word, message);
        }
    }
}
