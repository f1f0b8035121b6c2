//! Which of a client's EDNS options go upstream, and which options its reply gets.

use portolan_corefile::config::RewriteRule;
use portolan_wire::Options;

use crate::Block;
use crate::lookup::{Flow, Lookup};
use crate::saved_options::Saved;

/// Fills `lookup.options`. Cookies and padding concern one hop, and would defeat the cache.
pub fn pass_on(block: &Block, lookup: &mut Lookup<'_>) {
    if let Some(subnet) = lookup.query.options.subnet() {
        Options::push(lookup.options, Options::SUBNET, subnet.as_bytes());
    }
    // A rule that names a code acts on the client's option with that code.
    for (code, data) in lookup.query.options.iter().filter(|&(code, _)| code != Options::SUBNET) {
        let mut rules = block.config.rewrite.iter();
        if rules.any(|one| matches!(&one.rule, RewriteRule::Edns(rule) if rule.code == code)) {
            Options::push(lookup.options, code, data);
        }
    }
}

/// Calls `run` with the options that a query of the client's own to `block` would begin with.
#[inline(never)]
pub fn with_client_options(
    block: &Block,
    lookup: &mut Lookup<'_>,
    run: impl FnOnce(&mut Lookup<'_>) -> Flow,
) -> Flow {
    let saved = Saved::new(lookup.options);
    lookup.options.clear();
    pass_on(block, lookup);
    let flow = run(lookup);
    saved.restore(lookup.options);
    flow
}

/// Adds to the reply the options that the query asked for.
pub fn reply(block: &Block, lookup: &mut Lookup<'_>) {
    if let Some(nsid) = &block.nsid
        && lookup.query.options.get(Options::NSID).is_some()
    {
        Options::push(&mut lookup.answer.options, Options::NSID, nsid.as_bytes());
    }
    // Without the scope, a cache downstream would give the answer to everyone (RFC 7871, 7.3).
    if let Some(subnet) = lookup.query.options.subnet().filter(|_| lookup.notes.passed_subnet) {
        let subnet = subnet.with_scope(lookup.answer.subnet_scope);
        Options::push(&mut lookup.answer.options, Options::SUBNET, subnet.as_bytes());
    }
}
