//! `dns64`: makes AAAA records out of A records, for clients behind NAT64 (RFC 6147).

use std::net::IpAddr;

use ipnet::Ipv6Net;
use portolan_corefile::config;
use portolan_wire::{Class, Question, Rcode, Record, Section, Type};

use super::{Built, Parts, built};
use crate::Event;
use crate::lookup::{Flow, Lookup, Next, Step};

/// The cap when the denial of AAAA came with no SOA (RFC 6147, 5.1.7).
const DEFAULT_TTL: u32 = 600;

/// The byte of an address that is always zero (RFC 6052, 2.2).
const RESERVED_BYTE: usize = 8;

struct Dns64 {
    directive: config::Dns64,
    translated: Event,
}

pub fn build(parts: &Parts<'_>) -> Built {
    let help = "AAAA queries that were answered from A records.";
    built(parts.config.dns64.map(|directive| Dns64 {
        directive,
        translated: Event::new("coredns_dns64_requests_translated_total", help, &[]),
    }))
}

impl Step for Dns64 {
    fn answer(&self, question: Question<'_>, lookup: &mut Lookup<'_>, next: Next<'_>) -> Flow {
        let config::Dns64 { prefix, translate_all, allow_ipv4 } = self.directive;
        if (question.qtype, question.class) != (Type::AAAA, Class::IN)
            || (lookup.client.address.is_ipv4() && !allow_ipv4)
        {
            return next.answer(question, lookup);
        }
        let mark = lookup.answer.mark();
        next.answer(question, lookup)?;
        let find = |section, rtype| {
            let mut records = lookup.answer.records_since(mark);
            records.find(|record| (record.section, record.rtype) == (section, rtype))
        };
        let has_own = find(Section::Answer, Type::AAAA).is_some();
        if lookup.answer.rcode == Rcode::NXDOMAIN || (has_own && !translate_all) {
            return Ok(());
        }
        let max_ttl = find(Section::Authority, Type::SOA).map_or(DEFAULT_TTL, |soa| soa.ttl);
        let had_reply = lookup.answer.rcode == Rcode::NOERROR || lookup.answer.error.is_none();

        lookup.count(self.translated);
        lookup.undo(mark);
        lookup.resolve(Question { qtype: Type::A, ..question })?;
        if had_reply && !lookup.answer.rcode.is_conclusive() {
            // An error would end a search in musl and c-ares, where an IPv6-only client can still
            // find the name further on. With no SOA, no one caches this denial.
            lookup.answer.rewind(mark);
        }
        (lookup.answer.authoritative, lookup.answer.authentic_data) = (false, false);
        lookup.answer.edit(mark, lookup.spare, |record, answer| match record.address() {
            Some(IpAddr::V4(v4)) if record.section == Section::Answer => {
                let (data, ttl) = (&embed(prefix, v4.octets()), record.ttl.min(max_ttl));
                answer.push(Record { rtype: Type::AAAA, ttl, data, ..record });
            }
            _ => _ = answer.push(record),
        });
        Ok(())
    }
}

fn embed(prefix: Ipv6Net, v4: [u8; 4]) -> [u8; 16] {
    let mut v6 = prefix.network().octets();
    let places = (usize::from(prefix.prefix_len() / 8)..).filter(|&at| at != RESERVED_BYTE);
    for (byte, at) in v4.into_iter().zip(places) {
        v6[at] = byte;
    }
    v6
}
