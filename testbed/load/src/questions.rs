//! Endless supplies of queries, each with its right answer.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use portolan_wire::{Edns, NameBuf, Query, Rcode, Type};
use rand::distr::weighted::WeightedIndex;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use crate::check::Expected;
use crate::cluster::{Cluster, PORT, PORT_NAME, Service};
use crate::responder::outside_address;
use crate::zone;

/// How many lookups a mix holds before it repeats.
const LOOKUPS: usize = 1 << 16;
const SRV_SHARE: f64 = 0.08;
/// The exponent of Zipf's law. An even spread would leave a peer's cache with little to do.
const SKEW: f64 = 0.9;
const POPULAR_OUTSIDE_NAMES: usize = 1_000;
const NO_RECORDS: &[[u8; 0]] = &[];

pub trait Questions: Send {
    /// The next query, whose id is 0.
    fn next(&mut self) -> (&[u8], Expected);
}

/// Queries that were built ahead, asked in a circle.
#[derive(Clone)]
pub struct Mix {
    script: Arc<Script>,
    at: usize,
    offset: usize,
    any_answer: bool,
}

#[derive(Default)]
struct Script {
    bytes: Vec<u8>,
    queries: Vec<(usize, Expected)>,
}

impl Mix {
    /// Lookups of `service.namespace`, of some Services far more than others, as a pod's resolver
    /// makes them: first under the pod's own namespace, which fails, and then under `svc`.
    pub fn cluster(cluster: &Cluster) -> Self {
        Self::first_services(cluster, usize::MAX)
    }

    /// As [`Self::cluster`], for only this many Services.
    pub fn first_services(cluster: &Cluster, count: usize) -> Self {
        let services: Vec<_> = cluster.ordinary().take(count).collect();
        let weights = (1..=services.len()).map(|rank| (rank as f64).powf(-SKEW));
        let popularity = WeightedIndex::new(weights).expect("a cluster has Services");
        let (mut script, mut random) = (Script::default(), StdRng::seed_from_u64(1));
        for _ in 0..LOOKUPS {
            let service = &services[random.sample(&popularity)];
            let Service { name, namespace, .. } = service;
            let client = cluster.namespace(service.number);
            let miss = format!("{name}.{namespace}.{client}.svc.cluster.local");
            if random.random_bool(SRV_SHARE) {
                let port = format!("_{PORT_NAME}._tcp");
                let records: Vec<_> = service.srv_targets().iter().map(|t| srv_data(t)).collect();
                script.push(&format!("{port}.{miss}"), Type::SRV, Rcode::NXDOMAIN, NO_RECORDS);
                let name = format!("{port}.{}", service.domain());
                script.push(&name, Type::SRV, Rcode::NOERROR, &records);
            } else {
                script.push_pair(&miss, Rcode::NXDOMAIN, &[]);
                script.push_pair(&service.domain(), Rcode::NOERROR, &service.addresses());
            }
        }
        script.into()
    }

    /// Lookups of the pods of these Services by their full names.
    pub fn pods(services: &[Service]) -> Self {
        Self::hosts(&services.iter().flat_map(Service::hosts).collect::<Vec<_>>())
    }

    /// Lookups of outside names, few enough to fit every server's cache.
    pub fn popular_outside() -> Self {
        let host = |number| {
            let name = format!("host-{number:04}.popular.example");
            let address = outside_address(parse(&name).as_name().as_bytes());
            (name, address)
        };
        Self::hosts(&(0..POPULAR_OUTSIDE_NAMES).map(host).collect::<Vec<_>>())
    }

    /// Lookups of every host of the generated zone in random order, and of a missing name for each ten.
    pub fn zone() -> Self {
        let mut numbers = Vec::from_iter(0..zone::HOSTS);
        numbers.shuffle(&mut StdRng::seed_from_u64(1));
        let mut script = Script::default();
        for (name, address) in numbers.into_iter().map(zone::host) {
            script.push_pair(&name, Rcode::NOERROR, &[address]);
            if address.to_bits() % 10 == 0 {
                script.push_pair(&format!("no-{name}"), Rcode::NXDOMAIN, &[]);
            }
        }
        script.into()
    }

    /// The same queries, for an echo.
    pub fn with_any_answer(&self) -> Self {
        Self { any_answer: true, ..self.clone() }
    }

    /// Lookups of these names in random order.
    pub fn hosts(hosts: &[(String, Ipv4Addr)]) -> Self {
        let (mut script, mut random) = (Script::default(), StdRng::seed_from_u64(1));
        for _ in 0..LOOKUPS {
            let (name, address) = &hosts[random.random_range(..hosts.len())];
            script.push_pair(name, Rcode::NOERROR, &[*address]);
        }
        script.into()
    }
}

impl Questions for Mix {
    fn next(&mut self) -> (&[u8], Expected) {
        if self.at == self.script.queries.len() {
            (self.at, self.offset) = (0, 0);
        }
        let (end, expected) = self.script.queries[self.at];
        self.at += 1;
        let query = &self.script.bytes[std::mem::replace(&mut self.offset, end)..end];
        (query, if self.any_answer { expected.any_answer() } else { expected })
    }
}

impl Script {
    /// A and AAAA, of which the second has no records.
    fn push_pair(&mut self, name: &str, rcode: Rcode, addresses: &[Ipv4Addr]) {
        let records: Vec<_> = addresses.iter().map(Ipv4Addr::octets).collect();
        self.push(name, Type::A, rcode, &records);
        self.push(name, Type::AAAA, rcode, NO_RECORDS);
    }

    fn push(&mut self, name: &str, qtype: Type, rcode: Rcode, records: &[impl AsRef<[u8]>]) {
        let query = query(name, qtype);
        self.bytes.extend_from_slice(&query);
        self.queries.push((self.bytes.len(), Expected::new(&query, rcode, qtype, records)));
    }
}

impl From<Script> for Mix {
    fn from(script: Script) -> Self {
        Self { script: Arc::new(script), at: 0, offset: 0, any_answer: false }
    }
}

/// Outside names that this process has never asked before.
pub struct Unique(Vec<u8>);

impl Default for Unique {
    fn default() -> Self {
        Self(query("0123456789.unique.example", Type::A))
    }
}

impl Questions for Unique {
    fn next(&mut self) -> (&[u8], Expected) {
        static ASKED: AtomicU64 = AtomicU64::new(0);
        let number = ASKED.fetch_add(1, Ordering::Relaxed);
        for (place, letter) in self.0[13..23].iter_mut().enumerate() {
            *letter = b'a' + (number >> (4 * place) & 0xf) as u8;
        }
        let address = outside_address(&self.0[12..self.0.len() - 4]);
        (&self.0, Expected::new(&self.0, Rcode::NOERROR, Type::A, &[address.octets()]))
    }
}

/// Unique names for a server whose upstreams are all away, and which must say so.
#[derive(Default)]
pub struct Unresolvable(Unique);

impl Questions for Unresolvable {
    fn next(&mut self) -> (&[u8], Expected) {
        let (query, expected) = self.0.next();
        (query, expected.failure())
    }
}

/// As from a C library, with no EDNS, except for SRV, whose answers need the room.
pub fn query(name: &str, qtype: Type) -> Vec<u8> {
    let edns = Edns { udp_size: 4096, version: 0, dnssec_ok: false };
    let (name, mut bytes) = (parse(name), Vec::new());
    Query { edns: (qtype == Type::SRV).then_some(edns), ..Query::new(0, name.as_name(), qtype) }
        .write(&mut bytes);
    bytes
}

fn srv_data(target: &str) -> Vec<u8> {
    [&[0; 4][..], &PORT.to_be_bytes(), parse(target).as_name().as_bytes()].concat()
}

fn parse(name: &str) -> NameBuf {
    name.parse().expect("generated names are valid")
}
