//! Server blocks and their keys.

use std::collections::HashMap;

use crate::config::{BindTarget, Block, Config, Directive, Key};
use crate::line::Context;
use crate::problems::Diagnostics;
use crate::syntax::Node;
use crate::values::parse_zones;
use crate::word::Word;
use crate::{directives, identity, pitfalls, rollback};

const TLS_PORT: u16 = 853;

/// Gives each server block as one node, with its keys as the words and its lines in braces.
pub(crate) fn split(nodes: Vec<Node>, report: &mut Diagnostics) -> Vec<Node> {
    let (mut blocks, mut nodes) = (Vec::new(), nodes.into_iter());
    while let Some(mut block) = nodes.next() {
        // A comma carries the keys on to the next line.
        while block.block.is_none()
            && block.arguments.last().unwrap_or(&block.name).text.ends_with(',')
            && let Some(next) = nodes.next()
        {
            block.arguments.extend(next.words().cloned());
            block.block = next.block;
        }
        let first = &block.name;
        let is_directive = Directive::named(&first.text).is_some();
        if block.block.is_none() && (is_directive || !blocks.is_empty()) {
            report.problem(first, format!("{first} is outside any server block"));
            continue;
        }
        if is_directive {
            report
                .notice(first, format!("{first} is outside any server block, so it names a zone"));
        }
        // A Corefile's only block needs no braces.
        block.block.get_or_insert_with(|| nodes.by_ref().collect());
        blocks.push(block);
    }
    blocks
}

/// `blocks` are as [`split`] gives them.
pub(crate) fn read(blocks: &[Node], default_port: u16, report: &mut Diagnostics) -> Config {
    let mut context = Context::new(report);
    let mut claims = Claims::default();
    let mut config = Config::default();
    let mut first_words = Vec::new();
    let mut bodies = Vec::new();
    for first in blocks {
        let lines = first.block.as_deref().unwrap_or_default();
        let faults = context.report.faults;
        let words = first.words();
        let keys: Vec<_> = words.flat_map(|word| keys(word, default_port, &mut context)).collect();
        if keys.is_empty() && faults == context.report.faults {
            context.report.problem(&first.name, "a server block needs a zone");
        }
        let mut block = Block::default();
        block.keys.extend(keys.iter().map(|(key, _)| key.clone()));
        context.block_zones = block.zones();
        directives::read(lines, &mut block, &mut context);
        claims.add(&keys, &block, &mut context);
        identity::notice_labels(&block, &first.name, context.report);
        config.blocks.push(block);
        first_words.push(&first.name);
        bodies.push(lines);
        rollback::note(lines, context.report);
    }
    crate::tls_ports::check(&config, &first_words, context.report);
    crate::policy_scope::check(&config, &first_words, context.report);
    identity::notice_gaps(&config, &first_words, context.report);
    pitfalls::notice(&config, &bodies, context.report);
    config
}

fn keys<'a>(word: &'a Word, default_port: u16, context: &mut Context<'_>) -> Vec<(Key, &'a Word)> {
    let mut keys = Vec::new();
    for text in word.text.split(',').filter(|text| !text.is_empty()) {
        match parse_zones(text) {
            Ok((zones, port)) if context.admit_zones(zones.len(), word) => {
                let (port, tls) = listener(text, port, default_port);
                keys.extend(zones.into_iter().map(|zone| (Key { zone, port, tls }, word)));
            }
            Ok(_) => break,
            Err(reason) => context.report.problem(word, format!("{word} is not a zone: {reason}")),
        }
    }
    keys
}

/// The port of the key `text`, which may have `written` one, and whether it takes TLS.
pub(crate) fn listener(text: &str, written: Option<u16>, default_port: u16) -> (u16, bool) {
    let tls = text.starts_with("tls://");
    (written.unwrap_or(if tls { TLS_PORT } else { default_port }), tls)
}

/// Who serves each zone on each port. Blocks may share both only if they bind different addresses,
/// or if the earlier one has a view, which leaves some queries to the later.
#[derive(Default)]
struct Claims<'a>(HashMap<Key, HashMap<Option<BindTarget>, &'a Word>>);

impl<'a> Claims<'a> {
    fn add(&mut self, keys: &[(Key, &'a Word)], block: &Block, context: &mut Context<'_>) {
        let mut targets: Vec<_> = (block.binds.iter())
            .flat_map(|bind| bind.targets.iter().filter(|target| !bind.except.contains(target)))
            .map(|target| Some(target.clone()))
            .collect();
        if block.binds.is_empty() {
            targets.push(None);
        }
        for (key, word) in keys {
            if !context.admit_zones(targets.len().saturating_sub(1), word) {
                return;
            }
            let claimed = self.0.entry(key.clone()).or_default();
            let earlier = targets.iter().find_map(|target| match target {
                None => claimed.values().next(),
                Some(_) => claimed.get(target).or(claimed.get(&None)),
            });
            if let Some(earlier) = earlier {
                let (Key { zone, port, .. }, place) = (key, earlier.place());
                let cure = if block.view.is_some() {
                    "; put a view's block ahead of that one"
                } else {
                    ""
                };
                let message =
                    format!("the zone {zone} on port {port} is already served at {place}{cure}");
                context.report.problem(word, message);
            } else if block.view.is_none() {
                claimed.extend(targets.iter().map(|target| (target.clone(), *word)));
            }
        }
    }
}
