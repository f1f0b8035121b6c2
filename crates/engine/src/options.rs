//! Which of a client's EDNS options go upstream, and which options its reply gets.

use portolan_corefile::config::Block;
use portolan_wire::{Options, Subnet};

use crate::lookup::Lookup;

/// Fills `lookup.options`. Cookies and padding concern one hop, and would defeat the cache.
pub fn pass_on(_: &Block, lookup: &mut Lookup<'_>) {
    if let Some(subnet) = client_subnet(lookup) {
        Options::push(lookup.options, Options::SUBNET, subnet.as_bytes());
    }
}

/// Notes that the query is forwarded, or answered from the cache, with `lookup.options`.
pub fn note_forwarded(lookup: &mut Lookup<'_>) {
    let sent = Options(lookup.options).get(Options::SUBNET).and_then(Subnet::parse);
    lookup.notes.passed_subnet |= sent.is_some() && sent == client_subnet(lookup);
}

/// Adds the options that the client's own ask for.
pub fn reply(_: &Block, lookup: &mut Lookup<'_>) {
    // Without the scope, a cache downstream would give the answer to everyone (RFC 7871, 7.3).
    if let Some(subnet) = client_subnet(lookup).filter(|_| lookup.notes.passed_subnet) {
        let subnet = subnet.with_scope(lookup.answer.subnet_scope);
        Options::push(&mut lookup.answer.options, Options::SUBNET, subnet.as_bytes());
    }
}

fn client_subnet(lookup: &Lookup<'_>) -> Option<Subnet> {
    Subnet::parse(lookup.query.options.get(Options::SUBNET)?)
}
