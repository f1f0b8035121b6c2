//! What to ask: each record that the specification requires, and names that must not exist.

use std::collections::BTreeSet;

use portolan_records::{Conformance, Object, RecordSet, Service, ServiceKind, Verdict};
use portolan_wire::{Name, NameBuf, Record, Section, Type};

use crate::inspect::{Inspection, Served};

/// A label for names that must not exist. It is not asked for where the cluster really has it.
pub const MADE_UP: &str = "portolan-verify-absent";

#[derive(Clone, PartialEq)]
pub struct Check {
    pub name: NameBuf,
    pub qtype: Type,
    /// `None` if the name must not exist. Empty if it must, with no record of this type.
    pub records: Option<Vec<Wanted>>,
}

#[derive(Clone, PartialEq)]
pub struct Wanted {
    pub data: Data,
    pub conformance: Conformance,
    /// The Service's own port, which a headless SRV record may give in place of the endpoint's.
    pub service_port: Option<u16>,
}

/// The part of a record that the specification fixes, in lower case.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Data {
    /// An address, a target or text.
    pub text: String,
    pub port: Option<u16>,
}

impl From<Record<'_>> for Data {
    fn from(record: Record<'_>) -> Self {
        match record.split_target() {
            Some((numbers, target, _)) => {
                let port = numbers.last_chunk().copied().map(u16::from_be_bytes);
                Self { text: target.to_lowercase().to_string(), port }
            }
            None => Self { text: record.data_text(), port: None },
        }
    }
}

/// One reading of the cluster. Its checks are made as they are needed, since there may be many.
pub struct Plan<'a>(Vec<Zone<'a>>);

struct Zone<'a> {
    name: NameBuf,
    served: Served<'a>,
}

impl<'a> Plan<'a> {
    pub fn new(inspection: &'a Inspection) -> Self {
        let zone = |name| Some(Zone { served: inspection.serving(&name)?, name });
        let mut zones: Vec<_> = inspection.zones().into_iter().filter_map(zone).collect();
        zones.sort_by_key(Zone::is_reverse);
        Self(zones)
    }

    pub fn checks(&self) -> impl Iterator<Item = Check> {
        self.0.iter().flat_map(|zone| zone.records().chain(zone.absences()))
    }

    /// Whether the name is no longer than a Service's, as `web.shop.svc` or `dns-version` is.
    pub fn is_service_name(&self, name: Name<'_>) -> bool {
        let mut zones = self.0.iter().filter(|zone| !zone.is_reverse());
        zones.any(|zone| name.strip_suffix(zone.name.as_name()).is_some_and(|own| own.count() <= 3))
    }
}

impl Zone<'_> {
    fn is_reverse(&self) -> bool {
        self.name.as_name().is_reverse()
    }

    fn records(&self) -> impl Iterator<Item = Check> {
        let sets = self.served.zones.record_sets(&self.served.state, self.name.as_name());
        let sets = sets.filter(|set| set.is_required());
        // The specification puts its version in the cluster's domain only.
        sets.filter(|set| !self.is_reverse() || set.rtype == Type::PTR).flat_map(|set| {
            let other_family = self.other_family(&set);
            let wanted = set.iter().map(|(record, listed)| Wanted {
                data: record.into(),
                conformance: listed.conformance,
                service_port: listed.service_port,
            });
            let records = Some(wanted.collect());
            std::iter::once(Check { name: set.name, qtype: set.rtype, records }).chain(other_family)
        })
    }

    /// Resolvers ask for both families, and musl gives up on the name if either is NXDOMAIN.
    fn other_family(&self, set: &RecordSet) -> Option<Check> {
        let qtype = match set.rtype {
            Type::A => Type::AAAA,
            Type::AAAA => Type::A,
            _ => return None,
        };
        let (_, answer) = self.served.ask(set.name.as_name(), qtype);
        let is_empty = answer.section(Section::Answer).next().is_none();
        is_empty.then(|| Check { name: set.name.clone(), qtype, records: Some(Vec::new()) })
    }

    fn absences(&self) -> impl Iterator<Item = Check> {
        let mut names = BTreeSet::new();
        if !self.is_reverse() {
            names.insert((format!("{MADE_UP}.{MADE_UP}"), Type::A));
            self.served.cluster.objects.objects().for_each(|object| doubtful(&object, &mut names));
        }
        names.into_iter().filter_map(|(below, qtype)| {
            let zone =
                if self.name.as_name().is_root() { "".into() } else { self.name.to_string() };
            let name: NameBuf = format!("{below}.svc.{zone}").parse().ok()?;
            let is_missing = self.served.ask(name.as_name(), qtype).0 == Verdict::Missing
                && !self.served.directive.fallthrough.covers(name.as_name());
            is_missing.then_some(Check { name, qtype, records: None })
        })
    }
}

/// Names below `svc` that a careless or stale server might answer for.
fn doubtful(object: &Object, names: &mut BTreeSet<(String, Type)>) {
    match object {
        Object::Service(Service { kind: ServiceKind::ExternalName(_), .. }) | Object::Pod(_) => {}
        Object::Claimant(_) | Object::Policy(_) | Object::Import(_) | Object::ImportSlice(..) => {}
        Object::Namespace(namespace) => {
            names.insert((format!("{MADE_UP}.{}", namespace.name), Type::A));
        }
        Object::Service(Service { key, kind, .. }) => {
            let own = format!("{}.{}", key.name, key.namespace);
            names.insert((format!("{MADE_UP}.{}", key.namespace), Type::A));
            names.insert((format!("_{MADE_UP}._tcp.{own}"), Type::SRV));
            if *kind == ServiceKind::Headless {
                names.extend([(format!("{MADE_UP}.{own}"), Type::A), (own, Type::A)]);
            }
        }
        Object::Slice(slice) => {
            let unready = slice.endpoints.iter().filter(|endpoint| !endpoint.ready);
            for hostname in unready.filter_map(|endpoint| endpoint.hostname.as_ref()) {
                let name = format!("{hostname}.{}.{}", slice.service, slice.key.namespace);
                names.insert((name, Type::A));
            }
        }
    }
}
