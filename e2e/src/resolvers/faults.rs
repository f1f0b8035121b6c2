//! Ways in which an upstream is slow, odd or broken.

use std::time::Duration;

use portolan_wire::{Answer, MAX_MESSAGE, Name, NameBuf, Rcode, Section, Type};
use testbed::upstream::Exchange;

use super::names::NODE_DOMAIN;

pub fn none(_: &mut Exchange<'_>) {}

pub fn slow<const MILLISECONDS: u64>(exchange: &mut Exchange<'_>) {
    exchange.delay = Duration::from_millis(MILLISECONDS);
}

/// As [`slow`], from a server that never answers the health check, `. NS`.
pub fn slow_and_unprobed<const MILLISECONDS: u64>(exchange: &mut Exchange<'_>) {
    slow::<MILLISECONDS>(exchange);
    exchange.silent = exchange.query.question.name.is_root();
}

pub fn silent(exchange: &mut Exchange<'_>) {
    exchange.silent = true;
}

pub fn loses_first_query(exchange: &mut Exchange<'_>) {
    exchange.silent = exchange.times_asked == 1;
}

/// Silent on each question for this long after it was first asked.
pub fn stalls<const MILLISECONDS: u128>(exchange: &mut Exchange<'_>) {
    exchange.silent = exchange.since_first_asked.as_millis() < MILLISECONDS;
}

pub fn drops_aaaa(exchange: &mut Exchange<'_>) {
    exchange.silent = exchange.query.question.qtype == Type::AAAA;
}

pub fn drops_edns(exchange: &mut Exchange<'_>) {
    exchange.silent = exchange.query.edns.is_some();
}

pub fn hangs_on_tcp(exchange: &mut Exchange<'_>) {
    exchange.silent = exchange.over_tcp;
}

/// Replies with `rcode` and no records, if `condition` holds.
pub fn fail_if(condition: bool, rcode: Rcode, exchange: &mut Exchange<'_>) {
    if condition {
        exchange.answer.rewind(Default::default());
        exchange.answer.rcode = rcode;
    }
}

/// Fails one type of a name that exists, as a load balancer that knows only the other does.
pub fn fail_type(qtype: Type, rcode: Rcode, exchange: &mut Exchange<'_>) {
    let exists = exchange.answer.rcode == Rcode::NOERROR;
    fail_if(exists && exchange.query.question.qtype == qtype, rcode, exchange);
}

/// Fails a query with EDNS, in a reply that has none.
pub fn reject_edns(rcode: Rcode, exchange: &mut Exchange<'_>) {
    fail_if(exchange.query.edns.take().is_some(), rcode, exchange);
}

pub fn is_in_node_domain(exchange: &Exchange<'_>) -> bool {
    let domain: NameBuf = NODE_DOMAIN.parse().expect("the domain is valid");
    exchange.query.question.name.is_within(domain.as_name())
}

/// Sends every client to TCP, as a server that limits its rate does.
pub fn truncates_udp(exchange: &mut Exchange<'_>) {
    exchange.truncated = !exchange.over_tcp;
    fail_if(exchange.truncated, Rcode::NOERROR, exchange);
}

pub fn truncates_tcp(exchange: &mut Exchange<'_>) {
    exchange.truncated = exchange.over_tcp;
}

pub fn ignores_udp_size(exchange: &mut Exchange<'_>) {
    exchange.room = MAX_MESSAGE;
}

pub fn reverses_chain(exchange: &mut Exchange<'_>) {
    let original = exchange.answer.clone();
    exchange.answer.edit(Default::default(), &mut Answer::default(), |_, _| {});
    for record in Vec::from_iter(original.records()).into_iter().rev() {
        exchange.answer.push(record);
    }
}

/// Gives an alias without its target's records.
pub fn cuts_chain(exchange: &mut Exchange<'_>) {
    if exchange.answer.records().any(|record| record.rtype == Type::CNAME) {
        keep_only(|rtype| rtype == Type::CNAME, exchange);
    }
}

pub fn omits_soa(exchange: &mut Exchange<'_>) {
    keep_only(|rtype| rtype != Type::SOA, exchange);
}

/// Does not recurse for the node's search domain, and points at the root instead.
pub fn refers_node_domain(exchange: &mut Exchange<'_>) {
    if is_in_node_domain(exchange) {
        fail_if(true, Rcode::NOERROR, exchange);
        exchange.answer.recursion_available = false;
        exchange.answer.push_data(Section::Authority, Name::ROOT, Type::NS, 300, &[b"\x02ns\x00"]);
    }
}

fn keep_only(keep: fn(Type) -> bool, exchange: &mut Exchange<'_>) {
    exchange.answer.edit(Default::default(), &mut Answer::default(), |record, answer| {
        if keep(record.rtype) {
            answer.push(record);
        }
    });
}
