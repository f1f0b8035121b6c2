//! The directives, and the rules that span several of them.

mod answers;
mod cache;
mod forward;
mod kubernetes;
mod logging;
mod process;
mod rewrite;
mod template;

use std::collections::HashMap;

use crate::advice;
use crate::config::{Block, Pods, SearchPath};
use crate::line::{Context, Line};
use crate::syntax::{Node, Word};

/// What a second use in one block does. These follow CoreDNS.
#[derive(Clone, Copy)]
enum Repeat {
    Adds,
    Refused,
    FirstWins,
    LastWins,
}

type Reader = fn(&mut Block, &mut Line<'_, '_>);

const DIRECTIVES: &[(&str, Repeat, Reader)] = &[
    ("acl", Repeat::Adds, answers::acl),
    ("any", Repeat::Adds, |block, _| block.any = true),
    ("autopath", Repeat::LastWins, kubernetes::autopath),
    ("bind", Repeat::Adds, process::bind),
    ("bufsize", Repeat::FirstWins, answers::bufsize),
    ("cache", Repeat::Refused, cache::cache),
    ("chaos", Repeat::FirstWins, answers::chaos),
    ("debug", Repeat::Adds, process::debug),
    ("dns64", Repeat::LastWins, answers::dns64),
    ("errors", Repeat::Refused, logging::errors),
    ("forward", Repeat::Adds, forward::forward),
    ("health", Repeat::LastWins, process::health),
    ("hosts", Repeat::Refused, answers::hosts),
    // Imports are spliced before directives are read.
    ("import", Repeat::Adds, |_, _| {}),
    ("k8s_external", Repeat::LastWins, kubernetes::k8s_external),
    ("kubernetes", Repeat::Refused, kubernetes::kubernetes),
    ("loadbalance", Repeat::Adds, answers::loadbalance),
    ("log", Repeat::Adds, logging::log),
    ("loop", Repeat::Refused, |block, _| block.detect_loops = true),
    ("multisocket", Repeat::Refused, process::multisocket),
    ("pprof", Repeat::Adds, process::pprof),
    ("prometheus", Repeat::Refused, process::prometheus),
    ("ready", Repeat::Refused, process::ready),
    ("reload", Repeat::FirstWins, process::reload),
    ("rewrite", Repeat::Adds, rewrite::rewrite),
    ("template", Repeat::Adds, template::template),
    ("timeouts", Repeat::LastWins, process::timeouts),
];

/// Every directive that a Corefile may use, in alphabetical order.
pub fn names() -> impl Iterator<Item = &'static str> {
    DIRECTIVES.iter().map(|(name, ..)| *name)
}

pub(crate) fn read(nodes: &[Node], block: &mut Block, context: &mut Context<'_>) {
    let mut seen: HashMap<&str, &Word> = HashMap::new();
    for node in nodes {
        let word = &node.name;
        let Some(&(name, repeat, read)) = DIRECTIVES.iter().find(|(name, ..)| *name == word.text)
        else {
            context.report.problem(word, advice::unknown("", word, &names().collect::<Vec<_>>()));
            continue;
        };
        let mut discarded = Block::default();
        let mut target = &mut *block;
        if let Some(first) = seen.get(name) {
            let again = format!("{word} is already in this block, at {}", first.place());
            match repeat {
                Repeat::Adds => {}
                Repeat::Refused => context.report.problem(word, again + "; merge the two"),
                Repeat::LastWins => context.report.notice(word, again + "; this one overrides it"),
                Repeat::FirstWins => {
                    context.report.notice(word, again + "; only that one counts");
                    target = &mut discarded;
                }
            }
        }
        seen.entry(name).or_insert(word);
        Line::read(node, context, |line| read(target, line));
    }

    if let (Some(word), None) = (seen.get("k8s_external"), &block.kubernetes) {
        context.report.problem(word, "`k8s_external` needs a `kubernetes` directive in its block");
    }
    let verified = block.kubernetes.as_ref().is_some_and(|cluster| cluster.pods == Pods::Verified);
    if block.autopath.take_if(|path| path.search == SearchPath::Kubernetes && !verified).is_some() {
        let message = "`autopath @kubernetes` does nothing unless its block's `kubernetes` \
                       has `pods verified`";
        context.report.notice(seen["autopath"], message);
    }
}
