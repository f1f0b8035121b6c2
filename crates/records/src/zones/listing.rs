//! Lists every record, by asking for each name that the state could give rise to.

mod pieces;

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::ops::Range;

use portolan_wire::{Class, Name, NameBuf, Question, Record, Section, Type};

use super::reply::{Out, Reply, address_type, join, join_host};
use super::service::Below;
use super::zonal::{ANCHOR, PIN, PREFER};
use super::zone::Zone;
use super::{PodMode, Zones};
use crate::state::{Compiled, Form};
use crate::{Dashed, State};

const DATA_TYPES: [Type; 4] = [Type::CNAME, Type::A, Type::AAAA, Type::SRV];

/// Whether the Kubernetes DNS specification requires a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conformance {
    /// Every server must have exactly this record.
    Required,
    /// An SRV or PTR record for an endpoint with no hostname. There must be one, but each server
    /// chooses the first label of its target.
    RequiredWithAnyHost,
    /// Other servers need not have it.
    Extra,
}

/// Holds all records of one name and type. There is at least one.
#[derive(Clone, Debug)]
pub struct RecordSet {
    pub name: NameBuf,
    pub rtype: Type,
    /// The records have this TTL, in seconds.
    pub ttl: u32,
    /// The namespace of the Service or pod that gives the name, or of a PTR set's first
    /// target.
    pub namespace: Option<String>,
    /// The records come in a stable order.
    pub records: Vec<Listed>,
}

/// One record of a [`RecordSet`].
#[derive(Clone, Debug)]
pub struct Listed {
    /// The data is in wire form.
    pub data: Vec<u8>,
    /// Whether other servers must have the record too.
    pub conformance: Conformance,
    /// A headless Service's SRV record has the pods' port. This is the Service's own number for
    /// that port, which the specification can also be read to mean.
    pub service_port: Option<u16>,
}

impl RecordSet {
    /// Returns each record whole, beside its entry.
    pub fn iter(&self) -> impl Iterator<Item = (Record<'_>, &Listed)> {
        let (owner, rtype, ttl) = (self.name.as_name(), self.rtype, self.ttl);
        let (section, class) = (Section::Answer, Class::IN);
        (self.records.iter())
            .map(move |one| (Record { section, owner, rtype, class, ttl, data: &one.data }, one))
    }

    /// Returns whether the specification requires any of the records.
    pub fn is_required(&self) -> bool {
        self.records.iter().any(|record| record.conformance != Conformance::Extra)
    }
}

impl Zones {
    /// The records of `zone`, which is one of [`Options::zones`](super::Options::zones), in a
    /// stable order with the SOA first. These names are left out: ports written without
    /// underscores or with `_` for any, and the boundless names of `pods insecure`.
    pub fn record_sets<'a>(
        &'a self,
        state: &'a State,
        zone: Name<'_>,
    ) -> impl Iterator<Item = RecordSet> + use<'a> {
        self.listing(state, zone).into_iter().flat_map(Listing::all)
    }

    fn listing<'a>(&'a self, state: &'a State, zone: Name<'_>) -> Option<Listing<'a>> {
        let zone = self.zones.0.iter().find(|ours| ours.name() == zone)?;
        Some(Listing { zones: self, state, zone })
    }
}

#[derive(Clone, Copy)]
struct Listing<'a> {
    zones: &'a Zones,
    state: &'a State,
    zone: &'a Zone,
}

impl Listing<'_> {
    fn all(self) -> impl Iterator<Item = RecordSet> {
        let imports = self.state.imports.as_deref().map(State::services).unwrap_or_default();
        let mut addresses = BTreeSet::new();
        if self.zone.holds_reverse {
            addresses.extend(imports.iter().flat_map(Compiled::every_address));
        }
        let mut services = if self.zone.is_clusterset { imports } else { self.state.services() };
        services.sort_by_key(|service| (service.labels()[1], service.labels()[0]));
        if self.zone.holds_reverse {
            addresses.extend(services.iter().flat_map(Compiled::every_address));
        }
        let verified = self.zones.options.pods == PodMode::Verified;
        let mut pods = if verified { self.state.pods.to_vec() } else { Vec::new() };
        pods.sort_by(|a, b| (&a.1, a.0).cmp(&(&b.1, b.0)));
        pods.dedup();
        (self.own().into_iter())
            .chain(
                services.into_iter().flat_map(move |service| self.service(service, 0..usize::MAX)),
            )
            .chain(pods.into_iter().filter_map(move |(address, home)| self.pod(address, &home)))
            .chain(addresses.into_iter().filter_map(move |address| self.pointers(address)))
    }

    fn own(self) -> Vec<RecordSet> {
        let (apex, server) = (self.zone.name(), self.zone.server.as_name());
        let asked = [(apex, Type::SOA), (apex, Type::NS), (server, Type::A), (server, Type::AAAA)];
        let mut sets: Vec<_> = asked.into_iter().filter_map(|(n, t)| self.ask(n, t)).collect();
        let version = join(&[b"dns-version"], apex);
        let version = version.and_then(|name| self.ask(name.as_name(), Type::TXT));
        // CoreDNS gives the version of the cluster's own zone in the cluster set's too.
        sets.extend(version.map(|set| if self.zone.is_clusterset { set } else { required(set) }));
        sets
    }

    /// The names of these `hosts`, and the Service's other names if the range begins at 0.
    fn service(self, service: Compiled<'_>, hosts: Range<usize>) -> Vec<RecordSet> {
        let is_first = hosts.start == 0;
        let (details, mut sets) = (service.details(), Vec::new());
        let Some(own) = join(&service.labels(), self.zone.services()) else { return sets };
        let ask = |labels: &[&[u8]]| {
            let name = match labels {
                [host] => join_host(host, own.as_name()),
                _ => join(labels, own.as_name()),
            };
            let types = &DATA_TYPES[..if service.form == Form::Alias { 1 } else { 4 }];
            types.iter().filter_map(move |&rtype| self.ask(name.as_ref()?.as_name(), rtype))
        };
        let require_addresses = |set: RecordSet| match set.rtype {
            Type::SRV => set,
            _ => required(set),
        };
        sets.extend(is_first.then(|| ask(&[])).into_iter().flatten().map(require_addresses));

        let headless = service.form == Form::Headless;
        let ports = if headless { details.endpoints.all_ports() } else { details.ports };
        let named = ports.iter().filter(|port| is_first && !port.name.is_empty());
        let named: BTreeSet<_> = named.map(|port| (port.name, port.protocol)).collect();
        for (name, protocol) in named {
            let labels = [name, protocol.label().as_bytes()].map(|word| [b"_", word].concat());
            let labels = [&labels[0][..], &labels[1]];
            let service_port = Below(&labels).numbers(details.ports).next().filter(|_| headless);
            sets.extend(ask(&labels).map(|mut set| {
                if set.rtype == Type::SRV {
                    self.judge_targets(&mut set, self.zone.services());
                    set.records.iter_mut().for_each(|record| record.service_port = service_port);
                }
                set
            }));
        }
        for host in details.endpoints.hosts().take(hosts.end).skip(hosts.start) {
            let is_required = headless && details.endpoints.is_hostname(&host);
            let judge = |set| if is_required { require_addresses(set) } else { set };
            host.with_label(|label| sets.extend(ask(&[label]).map(judge)));
        }
        for (zone, _) in details.zones().filter(|_| is_first) {
            for mode in [PIN, PREFER] {
                let labels = zone.split(|&byte| byte == b'.').chain([mode, ANCHOR]);
                sets.extend(ask(&Vec::from_iter(labels)));
            }
        }
        let namespace = String::from_utf8_lossy(service.labels()[1]);
        sets.iter_mut().for_each(|set| set.namespace = Some(namespace.to_string()));
        sets
    }

    fn pod(self, address: IpAddr, namespace: &str) -> Option<RecordSet> {
        let label = Dashed::new(address);
        let name = join(&[label.as_bytes(), namespace.as_bytes(), b"pod"], self.zone.name())?;
        let set = self.ask(name.as_name(), address_type(address))?;
        Some(RecordSet { namespace: Some(namespace.to_owned()), ..set })
    }

    fn pointers(self, address: IpAddr) -> Option<RecordSet> {
        let mut set = self.ask(NameBuf::reverse(address).as_name(), Type::PTR)?;
        let target = set.iter().next()?.0.target()?;
        let imported = self.zones.first_clusterset().map(Zone::services);
        let suffix = match imported.filter(|suffix| target.is_within(*suffix)) {
            // These are not required of other servers, since CoreDNS has none.
            Some(suffix) => suffix,
            None => {
                let suffix = self.zones.pointer_suffix.as_ref()?.as_name();
                self.judge_targets(&mut set, suffix);
                suffix
            }
        };
        let namespace = set.iter().next()?.0.target()?.strip_suffix(suffix)?.last()?;
        set.namespace = Some(String::from_utf8_lossy(namespace).into_owned());
        Some(set)
    }

    /// An SRV or PTR record is required if its target is a name of the specification.
    fn judge_targets(self, set: &mut RecordSet, suffix: Name<'_>) {
        let conformance = |record: Record<'_>| {
            let mut labels = record.target()?.strip_suffix(suffix)?;
            if labels.clone().count() == 2 || self.zone.is_clusterset {
                return Some(Conformance::Required);
            }
            let label = labels.next()?;
            let service = self.state.service(labels.as_bytes())?;
            let endpoints = service.details().endpoints;
            let is_hostname = endpoints.is_hostname(&endpoints.host(self.state.hasher, label)?);
            let conformance =
                if is_hostname { Conformance::Required } else { Conformance::RequiredWithAnyHost };
            (service.form == Form::Headless).then_some(conformance)
        };
        let levels: Vec<_> = set.iter().map(|(record, _)| conformance(record)).collect();
        for (record, conformance) in set.records.iter_mut().zip(levels) {
            record.conformance = conformance.unwrap_or(Conformance::Extra);
        }
    }

    fn ask(self, name: Name<'_>, qtype: Type) -> Option<RecordSet> {
        self.zones.zone_of(name).filter(|&closest| closest == self.zone.name())?;
        let (mut records, mut ttl) = (Vec::new(), 0);
        let mut keep = |record: Record<'_>| {
            if record.section == Section::Answer && record.rtype == qtype {
                ttl = record.ttl;
                let data = record.data.to_vec();
                records.push(Listed { data, conformance: Conformance::Extra, service_port: None });
            }
        };
        let question = Question { name, qtype, class: Class::IN };
        let reply = Reply::new(question, self.zones.options.ttl, Out::Each(&mut keep));
        self.zones.reply(self.state, None, reply);
        let set = RecordSet { name: name.to_buf(), rtype: qtype, ttl, namespace: None, records };
        (!set.records.is_empty()).then_some(set)
    }
}

fn required(mut set: RecordSet) -> RecordSet {
    set.records.iter_mut().for_each(|record| record.conformance = Conformance::Required);
    set
}
