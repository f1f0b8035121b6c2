//! `local`: `localhost` (RFC 6761, 6.3), and the reverse zones of 0, 127 and 255 (RFC 6303, 4.2).

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use portolan_corefile::config::{self, Directive};
use portolan_wire::{Answer, Name, NameBuf, Question, Rcode, Section, Type};

use super::{Built, Parts, built};
use crate::Event;
use crate::lookup::{Flow, Lookup, Next, Step};

const TTL: u32 = 604_800;
const LOCALHOST: &[u8] = b"\x09localhost\0";

/// What follows the primary's name: the mailbox, serial 1, and no refresh, retry or expiry.
const SOA: &[u8] = b"\x04root\x09localhost\0\0\0\0\x01\0\0\0\0\0\0\0\0\0\0\0\0";

struct Local {
    directive: config::Local,
    /// `localhost` is the first.
    zones: [NameBuf; 4],
    loopback: NameBuf,
    intercepted: Event,
}

pub fn build(parts: &Parts<'_>) -> Built {
    built(parts.config.local.map(|directive| {
        Local {
            directive,
            zones: ["localhost", "0.in-addr.arpa", "127.in-addr.arpa", "255.in-addr.arpa"]
                .map(|zone| zone.parse().expect("it is a valid name")),
            loopback: NameBuf::reverse(Ipv4Addr::LOCALHOST.into()),
            intercepted: Event::new(
                "coredns_local_localhost_requests_total",
                "Queries for a longer name that starts or ends with localhost.",
                &[],
            ),
        }
    }))
}

impl Step for Local {
    fn names_within(&self, zone: Name<'_>) -> Vec<NameBuf> {
        let all = self.zones.iter().chain([&self.loopback]);
        all.filter(|name| name.as_name().is_within(zone)).cloned().collect()
    }

    fn answer(&self, question: Question<'_>, lookup: &mut Lookup<'_>, next: Next<'_>) -> Flow {
        let (name, localhost) = (question.name, self.zones[0].as_name());
        let has_prefix = self.directive.localhost_prefix
            && name.labels().next().is_some_and(|first| first.eq_ignore_ascii_case(b"localhost"));
        let is_host = has_prefix || name.is_within(localhost);
        let mut zones = self.zones.iter().map(NameBuf::as_name);
        let zone = if is_host { Some(name) } else { zones.find(|&zone| name.is_within(zone)) };
        let Some(zone) = zone else { return next.answer(question, lookup) };
        lookup.answered_by(Directive::Local);
        let is_intercepted = is_host && name != localhost;
        if is_intercepted {
            lookup.count(self.intercepted);
        }
        let is_apex = name == zone && !is_intercepted;
        let answer = &mut *lookup.answer;
        let mut address = |ip: IpAddr| answer.push_address(Section::Answer, name, TTL, ip);
        match question.qtype {
            Type::A if is_host => address(Ipv4Addr::LOCALHOST.into()),
            Type::AAAA if is_host => address(Ipv6Addr::LOCALHOST.into()),
            Type::SOA if is_apex => soa(Section::Answer, name, answer),
            Type::NS if is_apex => {
                answer.push_data(Section::Answer, name, Type::NS, TTL, &[LOCALHOST])
            }
            Type::PTR if name == self.loopback.as_name() => {
                answer.push_data(Section::Answer, name, Type::PTR, TTL, &[LOCALHOST])
            }
            _ => {
                // The names above 127.0.0.1's exist too (RFC 8020).
                if name != zone && !self.loopback.as_name().is_within(name) {
                    answer.rcode = Rcode::NXDOMAIN;
                }
                soa(Section::Authority, zone, answer)
            }
        };
        Ok(())
    }
}

fn soa(section: Section, zone: Name<'_>, answer: &mut Answer) -> bool {
    answer.push_data(section, zone, Type::SOA, TTL, &[LOCALHOST, SOA, &TTL.to_be_bytes()])
}
