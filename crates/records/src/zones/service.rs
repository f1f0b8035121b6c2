//! The names at and below one Service.

use portolan_wire::{Name, Section, Type};

use super::reply::{Found, Reply, join, join_host};
use crate::bytes::{PortRef, Ports};
use crate::state::{Addresses, Compiled, Endpoints, Form, Host, NameHasher};

/// The part of a name that is ahead of a Service's.
#[derive(Clone, Copy)]
pub(super) struct Below<'a>(pub &'a [&'a [u8]]);

/// As a port's name or as its protocol, this label matches any.
const ANY: &[u8] = b"_";

impl<'a> Below<'a> {
    /// `_._` is any port of any protocol, which is what the Service's own name stands for.
    #[inline]
    pub fn new(labels: &'a [&'a [u8]]) -> Self {
        Self(if matches!(labels, [ANY, ANY]) { &[] } else { labels })
    }

    /// Whether the name stands for this port, or has it below. A Service's own name has them all.
    fn covers(self, port: PortRef<'_>) -> bool {
        let is = |label: &[u8], word: &[u8]| {
            label == ANY || label.strip_prefix(b"_").unwrap_or(label).eq_ignore_ascii_case(word)
        };
        let protocol = port.protocol.label().as_bytes();
        match self.0 {
            [] => true,
            // Without the underscore it may be a step of a search: a pod that asks for the Service
            // `udp.web` tries it below its own namespace's `web` first. Only NXDOMAIN moves musl on.
            [label] => label.starts_with(b"_") && is(label, protocol),
            [first, second] => is(first, port.name) && is(second, protocol),
            _ => false,
        }
    }

    pub fn numbers(self, ports: Ports<'_>) -> impl Iterator<Item = u16> {
        ports.iter().filter(move |&port| self.covers(port)).map(|port| port.number)
    }

    pub fn any_of(self, ports: Ports<'_>) -> bool {
        self.numbers(ports).next().is_some()
    }
}

/// A Service as one zone shows it.
pub(super) struct Site<'a> {
    pub service: Compiled<'a>,
    /// What follows the Service's label and its namespace's.
    pub suffix: Name<'a>,
    pub hasher: NameHasher,
}

impl Site<'_> {
    /// For a Service that is headless or has cluster IPs.
    #[inline]
    pub fn answer(&self, reply: &mut Reply<'_>, below: Below<'_>) -> Found<'static> {
        if below.0.is_empty() && reply.qtype != Type::SRV {
            reply.addresses(self.service.addresses);
            return Found::Name;
        }
        self.answer_in_detail(reply, below)
    }

    fn answer_in_detail(&self, reply: &mut Reply<'_>, below: Below<'_>) -> Found<'static> {
        let details = self.service.details();
        if let Found::Name = self.host(reply, below, &details.endpoints) {
            Found::Name
        } else if self.service.form == Form::Headless {
            self.headless(reply, below, &details.endpoints)
        } else {
            self.fronted(reply, below, self.service.addresses, details.ports)
        }
    }

    pub fn host(
        &self,
        reply: &mut Reply<'_>,
        below: Below<'_>,
        endpoints: &Endpoints<'_>,
    ) -> Found<'static> {
        let [label] = below.0 else { return Found::Nothing };
        let Some(host) = endpoints.host(self.hasher, label) else { return Found::Nothing };
        match reply.qtype {
            Type::SRV => self.host_srv(reply, Below(&[]), endpoints, Some(host)),
            _ => reply.addresses(host.addresses),
        }
        Found::Name
    }

    /// Answers for cluster IPs or external addresses, each of which has all of the Service's ports.
    pub fn fronted(
        &self,
        reply: &mut Reply<'_>,
        below: Below<'_>,
        addresses: Addresses<'_>,
        ports: Ports<'_>,
    ) -> Found<'static> {
        let has_ports = below.any_of(ports);
        match (below.0.len(), reply.qtype) {
            (1.., _) if !has_ports => return Found::Nothing,
            (1, _) => {}
            (_, Type::SRV) => {
                if has_ports
                    && let Some(target) = join(&self.service.labels(), self.suffix)
                    && reply.srv(below.numbers(ports), target.as_name())
                {
                    reply.additional(target.as_name(), addresses);
                }
            }
            _ => reply.addresses(addresses),
        }
        Found::Name
    }

    fn headless(
        &self,
        reply: &mut Reply<'_>,
        below: Below<'_>,
        endpoints: &Endpoints<'_>,
    ) -> Found<'static> {
        if !below.any_of(endpoints.all_ports()) {
            return Found::name_if(below.0.is_empty());
        }
        match (below.0.len(), reply.qtype) {
            (1, _) => {}
            (_, Type::SRV) => self.host_srv(reply, below, endpoints, None),
            _ if endpoints.have_same_ports() => reply.addresses(self.service.addresses),
            _ => reply.addresses_where(endpoints.rows(), |row| {
                endpoints.is_first_with(row, |ports| below.any_of(ports))
            }),
        }
        Found::Name
    }

    /// Adds the SRV records of the host `only`, or else of all hosts, and then their addresses.
    fn host_srv<'h>(
        &self,
        reply: &mut Reply<'_>,
        below: Below<'_>,
        endpoints: &Endpoints<'h>,
        only: Option<Host<'h>>,
    ) {
        let Some(service) = join(&self.service.labels(), self.suffix) else { return };
        let add = |reply: &mut Reply<'_>, host: Host<'h>, section| {
            let ports = endpoints.ports(&host);
            let name = || host.with_label(|label| join_host(label, service.as_name()));
            below.any_of(ports).then(name).flatten().is_none_or(|name| match section {
                Section::Answer => reply.srv(below.numbers(ports), name.as_name()),
                _ => reply.additional(name.as_name(), host.addresses),
            })
        };
        [Section::Answer, Section::Additional].into_iter().all(|section| match only {
            Some(host) => add(reply, host, section),
            None => reply.each_host(endpoints, |reply, host| add(reply, host, section)),
        });
    }
}
