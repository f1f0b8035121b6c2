//! The rules about `tls://` keys that span several blocks.

use std::collections::HashMap;

use crate::config::{Block, Config};
use crate::problems::Diagnostics;
use crate::word::Word;

/// `words` has the first word of each block. The server checks again, once it knows the addresses
/// of the interfaces that `bind` names.
pub(crate) fn check(config: &Config, words: &[&Word], report: &mut Diagnostics) {
    let mut certified = HashMap::<u16, &Block>::new();
    for block in config.blocks.iter().filter(|block| block.tls.is_some()) {
        for key in block.keys.iter().filter(|key| key.tls) {
            certified.entry(key.port).or_insert(block);
        }
    }
    for (block, word) in config.blocks.iter().zip(words) {
        if block.tls.is_some() && !block.keys.iter().any(|key| key.tls) {
            report.notice(word, "`tls` does nothing in a block with no `tls://` key");
        }
        let problem = block.keys.iter().find_map(|key| {
            let fault = match certified.get(&key.port) {
                None if key.tls => "has no certificate; add `tls CERT KEY` to this block",
                Some(first) if first.binds != block.binds => return None,
                Some(_) if !key.tls => "serves `tls://` too; give this key another port",
                Some(first) if block.tls.is_some() && block.tls != first.tls => {
                    "has another `tls` in an earlier block; write the same one, or none"
                }
                _ => return None,
            };
            Some(format!("port {} {fault}", key.port))
        });
        if let Some(problem) = problem {
            report.problem(word, problem);
        }
    }
}
