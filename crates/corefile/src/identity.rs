//! The rules about who asks that span several blocks.

use std::collections::HashSet;

use crate::config::{
    Block, Config, EdnsData, EdnsRule, Identify, LogPart, MetaLabel, PodMode, RewriteRule,
};
use crate::problems::Report;
use crate::word::Word;

/// Makes the block's `kubernetes` identify pods if a label needs that, and points out labels that
/// can have no value. `word` is the block's first.
pub(crate) fn note_needs(block: &mut Block, word: &Word, report: &mut Report) {
    let formats =
        block.log.iter().map(|log| &log.format).chain(block.dnstap.iter().map(|tap| &tap.extra));
    let logged = formats.flatten().filter_map(|part| match part {
        LogPart::Meta(label) => Some(label),
        _ => None,
    });
    let sent = block.rewrite.iter().filter_map(|one| match &one.rule {
        RewriteRule::Edns(EdnsRule { data: EdnsData::Meta(label), .. }) => Some(label),
        _ => None,
    });
    let tested = block.view.iter().flat_map(|view| &view.labels);
    let filled = block.template.iter().flat_map(|template| &template.labels);
    let labels: Vec<_> = logged.chain(sent).chain(tested).chain(filled).collect();
    if block.metadata.is_none() {
        if !labels.is_empty() {
            report.notice(
                word,
                "this block reads metadata labels, which have no value without `metadata`",
            );
        }
        return;
    }
    let mut needed = if logs_json(block) { Identify::Pod } else { Identify::Nothing };
    for label in labels {
        match label {
            MetaLabel::Unknown(name) => {
                report.notice(
                    word,
                    format!("Portolan has no metadata label {name:?}, so it has no value"),
                );
            }
            MetaLabel::ClientLabel(_) => needed = Identify::Labels,
            _ if label.is_of_client() => needed = needed.max(Identify::Pod),
            _ => {}
        }
        if label.is_of_client() && block.kubernetes.is_none() {
            report.notice(
                word,
                "a `kubernetes/client-*` label has no value without `kubernetes` in its block",
            );
        }
    }
    if let Some(directive) = &mut block.kubernetes {
        directive.identify = directive.identify.max(needed);
    }
}

fn logs_json(block: &Block) -> bool {
    block.log.iter().any(|log| log.format == [LogPart::Json])
}

/// Gives each `kubernetes` that watches pods the same needs, so that they can share one watch.
pub(crate) fn settle(config: &mut Config) {
    let directives = config.blocks.iter().filter_map(|block| block.kubernetes.as_ref());
    let least = if config.blocks.iter().any(logs_json) { Identify::Pod } else { Identify::Nothing };
    let most = directives.map(|directive| directive.identify).fold(least, Identify::max);
    for directive in config.blocks.iter_mut().filter_map(|block| block.kubernetes.as_mut()) {
        if directive.pods == PodMode::Verified || directive.identify != Identify::Nothing {
            directive.identify = most;
        }
    }
}

/// Points out each block that shows what another block on its port hides. `words` has the first
/// word of each block.
pub(crate) fn notice_gaps(config: &Config, words: &[&Word], report: &mut Report) {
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
