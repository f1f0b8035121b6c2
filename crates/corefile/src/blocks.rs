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

pub(crate) fn read(mut nodes: &[Node], default_port: u16, report: &mut Diagnostics) -> Config {
    let mut context = Context::new(report);
    let mut claims = Claims::default();
    let mut config = Config::default();
    let mut first_words = Vec::new();
    let mut bodies = Vec::new();
    while let Some(first) = nodes.first() {
        // A comma carries the keys on to the next line.
        let carries_on = |node: &&Node| {
            node.block.is_none() && node.words().last().is_some_and(|w| w.text.ends_with(','))
        };
        let count = nodes.iter().take_while(carries_on).count().min(nodes.len() - 1) + 1;
        let head;
        (head, nodes) = nodes.split_at(count);
        let is_directive = Directive::named(&first.name.text).is_some();
        let lines = match &head[count - 1].block {
            Some(lines) => &lines[..],
            None if config.blocks.is_empty() && !is_directive => std::mem::take(&mut nodes),
            None => {
                let message = format!("{} is outside any server block", first.name);
                context.report.problem(&first.name, message);
                continue;
            }
        };
        if is_directive {
            let message = format!("{} is outside any server block, so it names a zone", first.name);
            context.report.notice(&first.name, message);
        }

        let faults = context.report.faults;
        let words = head.iter().flat_map(Node::words);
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
                let tls = text.starts_with("tls://");
                let port = port.unwrap_or(if tls { TLS_PORT } else { default_port });
                keys.extend(zones.into_iter().map(|zone| (Key { zone, port, tls }, word)));
            }
            Ok(_) => break,
            Err(reason) => context.report.problem(word, format!("{word} is not a zone: {reason}")),
        }
    }
    keys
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
