//! The zones of `k8s_gateway`: the host names that objects claim.

use std::net::IpAddr;

use portolan_wire::{Answer, Name, NameBuf, Question, Section, Type};

use super::reply::{Found, Out, Reply, join, join_host};
use super::zone::{Server, Zone, ZoneList};
use super::{Verdict, Viewer};
use crate::State;
use crate::gateway::{Holding, Table};

/// These are the settings of a `k8s_gateway` directive that shape its answers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GatewayOptions {
    /// These zones are served.
    pub zones: Vec<NameBuf>,
    /// This is the place of the directive's rules among those of the store.
    pub table: usize,
    /// The name server is this name, ahead of the zone.
    pub apex: String,
    /// A second name server is this name, ahead of the zone.
    pub secondary: Option<String>,
    /// Denials have this TTL in seconds, and so do records that have none of their own.
    pub ttl: u32,
    /// Pods try other names with these domains added.
    pub search_domains: Vec<NameBuf>,
    /// These are the server's own addresses.
    pub own_addresses: Vec<IpAddr>,
}

/// This answers questions about the names that objects claim, from any [`State`].
pub struct GatewayZones {
    options: GatewayOptions,
    zones: ZoneList,
}

/// The table, as one client sees it.
#[derive(Clone, Copy)]
struct Seen<'s, 'v> {
    state: &'s State,
    table: Option<&'s Table>,
    viewer: Option<&'v Viewer<'v>>,
}

impl<'s> Seen<'s, '_> {
    fn sees(&self, namespace: &str) -> bool {
        let sees = |viewer: &Viewer<'_>| viewer.sees(self.state, namespace.as_bytes());
        namespace.is_empty() || self.viewer.is_none_or(sees)
    }

    fn holding(&self, name: Name<'_>) -> Option<&'s Holding> {
        self.table?.get(name)?.holding.as_ref().filter(|holding| self.sees(&holding.namespace))
    }

    fn has_names_below(&self, name: Name<'_>) -> bool {
        let entry = self.table.and_then(|table| table.get(name));
        entry.is_some_and(|entry| entry.below.iter().any(|namespace| self.sees(namespace)))
    }
}

impl GatewayZones {
    /// Prepares the zones that `options` names.
    pub fn new(options: GatewayOptions) -> Self {
        let server = Vec::from_iter(options.apex.split('.').map(str::as_bytes));
        let mailbox = [&[&b"hostmaster"[..]], &server[..]].concat();
        Self { zones: ZoneList::new(&options.zones, &server, &mailbox, options.ttl), options }
    }

    /// Returns the options that the zones were made with.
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
    ///
    /// It also returns whether an alias must be flattened: the name has other records, beside
    /// which a CNAME may not stand (RFC 1034, 3.6.2).
    pub fn answer(
        &self,
        state: &State,
        viewer: Option<&Viewer<'_>>,
        question: Question<'_>,
        may_fall: bool,
        answer: &mut Answer,
    ) -> (Verdict, bool) {
        let Some((zone, _)) = self.zones.find(question.name) else {
            return (Verdict::NotOurs, false);
        };
        let seen = Seen { state, table: state.gateways.get(self.options.table), viewer };
        let lowercase = question.name.to_lowercase();
        let name = lowercase.as_name();
        let is_apex = name == zone.name();
        let exact = seen.holding(name);
        if let (None, Some(viewer)) = (exact, viewer) {
            // A missing name waits for a new pod as a hidden one does, so the two look alike.
            viewer.sees(state, b"");
        }
        let is_server = name == zone.server.as_name();
        let holding = exact.or_else(|| self.wildcard(seen, zone, name).filter(|_| !is_server));

        let mut reply = Reply::new(question, self.options.ttl, Out::Answer(answer));
        let flattens = is_apex || holding.is_some_and(|holding| holding.data.len() > 1);
        let found = match holding {
            None if is_server => self.own_names(seen, zone, &mut reply),
            None if may_fall => Found::Nothing,
            _ if is_apex && matches!(question.qtype, Type::SOA | Type::NS) => {
                self.own_names(seen, zone, &mut reply)
            }
            Some(holding) => records(state, holding, flattens, &mut reply),
            None => {
                Found::name_if(zone.server.as_name().is_within(name) || seen.has_names_below(name))
            }
        };
        reply.ttl = self.options.ttl;
        (reply.finish(zone, found), flattens)
    }

    /// The closest wildcard that stands for `name`.
    fn wildcard<'s>(&self, seen: Seen<'s, '_>, zone: &Zone, name: Name<'_>) -> Option<&'s Holding> {
        let (mut below, mut is_deep) = (name, false);
        while below != zone.name() && !seen.table?.get(below).is_some_and(|own| own.is_owned_zone) {
            let (_, parent) = below.split_first()?;
            // A pod asks for `example.org.corp.example` before `example.org`, if it searches there.
            let is_searched = || {
                self.options.search_domains.iter().any(|domain| {
                    let ahead = name.strip_suffix(domain.as_name());
                    domain.as_name().is_within(parent)
                        && ahead.is_some_and(|ahead| ahead.count() > 1)
                })
            };
            let found = join(&[b"*"], parent).and_then(|wildcard| seen.holding(wildcard.as_name()));
            if found.is_some_and(|holding| !is_deep || (holding.is_deep && !is_searched())) {
                return found;
            }
            (below, is_deep) = (parent, true);
        }
        None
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
        let second = second.and_then(|name| join_host(name.as_bytes(), zone.name()));
        let servers = [Some(&zone.server), second.as_ref()].into_iter().flatten();
        servers.clone().all(|server| reply.answer(&[server.as_name().as_bytes()]));
        for server in servers.map(NameBuf::as_name) {
            let data = seen.holding(server).into_iter().flat_map(|holding| holding.data.iter());
            for datum in data.filter(|datum| matches!(datum.rtype, Type::A | Type::AAAA)) {
                reply.push(Section::Additional, server, datum.rtype, &[&datum.data]);
            }
        }
        Found::Name
    }
}

fn records<'s>(
    state: &State,
    holding: &'s Holding,
    flattens: bool,
    reply: &mut Reply<'_>,
) -> Found<'s> {
    let is_address = matches!(reply.qtype, Type::A | Type::AAAA);
    let alias = holding.alias().filter(|_| is_address || !flattens);
    let rtype = if alias.is_some() { Type::CNAME } else { reply.qtype };
    let mut data = holding.data.iter().filter(|datum| datum.rtype == rtype);
    if let Some(first) = data.clone().next().filter(|first| first.ttl > 0) {
        reply.ttl = first.ttl;
    }
    if alias.is_some() {
        return reply.alias(alias);
    }
    if rtype != Type::CNAME {
        data.all(|datum| reply.answer(&[&datum.data]));
    }
    let rows = |key: &[u8]| Some(state.service(key)?.details().endpoints.rows());
    for (place, own) in
        holding.services.iter().enumerate().filter_map(|(at, key)| Some((at, rows(key)?)))
    {
        // An address may be in several rows, and behind several of the Services.
        reply.addresses_where(own, |row| {
            let mut earlier = holding.services[..place].iter().filter_map(|key| rows(key));
            own.only(row).iter().all(|ip| {
                own.positions(ip).start == row && !earlier.any(|other| other.contains(ip))
            })
        });
    }
    let has_endpoints =
        || holding.services.iter().filter_map(|key| rows(key)).any(|own| !own.is_empty());
    Found::name_if(!holding.data.is_empty() || has_endpoints())
}
