//! The zones of `k8s_gateway`: the host names that objects claim.

mod seen;

use std::net::IpAddr;

use portolan_wire::{Answer, Name, NameBuf, Question, Section, Type};

use self::seen::Seen;
use super::reply::{Found, Out, Reply, join, join_host};
use super::zone::{Server, Zone, ZoneList};
use super::{Verdict, Viewer};
use crate::State;
use crate::gateway::{Holding, locating_type};

/// The settings of a `k8s_gateway` directive that shape its answers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GatewayOptions {
    /// These zones are served.
    pub zones: Vec<NameBuf>,
    /// The place of the directive's rules among those of the store.
    pub table: usize,
    /// The zone's name server. It is relative to the zone, unless it has a final dot.
    pub apex: String,
    /// A second name server, written as `apex` is.
    pub secondary: Option<String>,
    /// Denials have this TTL in seconds, and so do records that have none of their own.
    pub ttl: u32,
    /// Pods try other names with these domains added.
    pub search_domains: Vec<NameBuf>,
    /// The server's own addresses.
    pub own_addresses: Vec<IpAddr>,
}

/// Answers questions about the names that objects claim, from any [`State`].
pub struct GatewayZones {
    options: GatewayOptions,
    zones: ZoneList,
}

/// What the caller must do besides following the verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sequel {
    /// Nothing more is needed.
    None,
    /// The alias must be flattened: the name has other records, beside which a CNAME may not stand
    /// (RFC 1034, 3.6.2).
    Flatten,
    /// No object has this type, so the answer holds only if the next directive has none either.
    Defer,
    /// As `Defer`, for a name with addresses. No record from the next directive may bypass them.
    DeferBesideAddresses,
    /// The name's alias leads back to it, so only the next directive can know its records.
    Cycle,
}

impl GatewayZones {
    pub fn new(options: GatewayOptions) -> Self {
        let zones = ZoneList::with_servers(&options.zones, options.ttl, |zone| {
            let server = server_name(&options.apex, zone);
            let mailbox = server.as_ref().and_then(|name| join(&[b"hostmaster"], name.as_name()));
            [server, mailbox]
        });
        Self { zones, options }
    }

    pub fn options(&self) -> &GatewayOptions {
        &self.options
    }

    /// Returns the closest of the zones that `name` is in.
    #[inline]
    pub fn zone_of(&self, name: Name<'_>) -> Option<Name<'_>> {
        self.zones.find(name).map(|(zone, _)| zone.name())
    }

    /// Returns how many claims have lost their name to another namespace.
    pub fn conflicts(&self, state: &State) -> usize {
        state.gateways.get(self.options.table).map_or(0, |table| table.conflicts)
    }

    /// Answers a question in the same way as [`super::Zones::answer_for`]. If the name `may_fall`
    /// through, then it is missing unless it has records of its own.
    pub fn answer(
        &self,
        state: &State,
        viewer: Option<&Viewer<'_>>,
        question: Question<'_>,
        may_fall: bool,
        answer: &mut Answer,
    ) -> (Verdict, Sequel) {
        let Some((zone, _)) = self.zones.find(question.name) else {
            return (Verdict::NotOurs, Sequel::None);
        };
        let table = state.gateways.get(self.options.table);
        let search_domains = &self.options.search_domains;
        let seen = Seen { state, table, viewer, zones: &self.zones, search_domains };
        let lowercase = question.name.to_lowercase();
        let (name, qtype) = (lowercase.as_name(), question.qtype);
        let is_apex = name == zone.name();
        let is_server = name == zone.server.as_name() && !is_apex;

        let mut reply = Reply::new(question, self.options.ttl, Out::Answer(answer));
        let (found, sequel) = match seen.find(zone, name) {
            Some(holding) => {
                let is_cycle = holding.alias().is_some_and(|alias| seen.leads_to(alias, name));
                let alias = holding.alias().filter(|_| !is_cycle);
                let flattens = is_apex || holding.records.len() > 1;
                let is_located = alias.is_some() || seen.has_addresses(holding);
                let is_taken = qtype == Type::ANY
                    || (is_located && locating_type(qtype))
                    || (alias.is_some() && holding.has_declared_alias && !flattens)
                    || (qtype != Type::CNAME && holding.records.iter().any(|d| d.rtype == qtype));
                let sequel = match is_taken {
                    true if flattens => Sequel::Flatten,
                    false if is_cycle && (may_fall || locating_type(qtype)) => Sequel::Cycle,
                    false if may_fall && is_located => Sequel::DeferBesideAddresses,
                    false if may_fall => Sequel::Defer,
                    _ => Sequel::None,
                };
                let alias = alias.filter(|_| matches!(qtype, Type::A | Type::AAAA) || !flattens);
                let found = match qtype {
                    Type::SOA | Type::NS if is_apex => self.own_names(seen, zone, &mut reply),
                    _ if !is_located && holding.records.is_empty() => {
                        Found::name_if(is_apex && !may_fall)
                    }
                    _ => records(seen, holding, alias, &mut reply),
                };
                (found, sequel)
            }
            None if is_server => (self.own_names(seen, zone, &mut reply), Sequel::None),
            None if may_fall => {
                let is_binding = matches!(qtype, Type::HTTPS | Type::SVCB);
                (Found::name_if(is_binding && seen.is_port_of_host(zone, name)), Sequel::None)
            }
            None if is_apex => (self.own_names(seen, zone, &mut reply), Sequel::None),
            None => {
                let exists = zone.server.as_name().is_within(name) || seen.has_names_below(name);
                (Found::name_if(exists), Sequel::None)
            }
        };
        reply.ttl = self.options.ttl;
        (reply.finish(zone.name(), &zone.soa, found), sequel)
    }

    /// Answers for the apex's SOA and NS records, and for a name server that no object names.
    fn own_names(&self, seen: Seen<'_, '_>, zone: &Zone, reply: &mut Reply<'_>) -> Found<'static> {
        let is_apex = reply.name == zone.name();
        let own =
            || Server::find(seen.state, &self.options.own_addresses, |service| service.addresses);
        if !is_apex || reply.qtype != Type::NS {
            return zone.own_names(reply, is_apex, own);
        }
        let second = self.options.secondary.as_ref();
        let second = second.and_then(|name| server_name(name, zone.name()));
        let servers = [Some(&zone.server), second.as_ref()].into_iter().flatten();
        servers.clone().all(|server| reply.answer(&[server.as_name().as_bytes()]));
        for server in servers.map(NameBuf::as_name) {
            let Some(holding) = seen.holding(server) else { continue };
            for datum in holding.records.iter().filter(|datum| datum.is_address()) {
                reply.push(Section::Additional, server, datum.rtype, &[&datum.data]);
            }
            seen.addresses(holding).take(1).all(|addresses| reply.additional(server, addresses));
        }
        Found::Name
    }
}

/// A final dot makes `text` a full name.
fn server_name(text: &str, zone: Name<'_>) -> Option<NameBuf> {
    let (labels, suffix) = text.strip_suffix('.').map_or((text, zone), |full| (full, Name::ROOT));
    join_host(labels.as_bytes(), suffix)
}

/// Answers with `alias` if there is one, or else with the holding's records of the type.
fn records<'s>(
    seen: Seen<'s, '_>,
    holding: &'s Holding,
    alias: Option<Name<'s>>,
    reply: &mut Reply<'_>,
) -> Found<'s> {
    let rtype = if alias.is_some() { Type::CNAME } else { reply.qtype };
    let mut data = holding.records.iter().filter(|datum| datum.rtype == rtype);
    if let Some(first) = data.clone().next().filter(|first| first.ttl > 0) {
        reply.ttl = first.ttl;
    }
    if alias.is_some() {
        return reply.alias(alias);
    }
    if rtype != Type::CNAME {
        data.all(|datum| reply.answer(&[&datum.data]));
    }
    let lists = seen.addresses(holding);
    for (place, own) in lists.clone().enumerate() {
        // An address may be in several rows, and in several of the lists.
        reply.addresses_where(own, |row| {
            own.only(row).iter().all(|ip| {
                own.positions(ip).start == row
                    && !lists.clone().take(place).any(|other| other.contains(ip))
            })
        });
    }
    Found::Name
}
