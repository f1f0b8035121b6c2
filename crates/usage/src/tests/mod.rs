//! A cluster, and servers that record its pods' queries on simulated time.

mod budget;
mod pods;
mod searches;
mod stored;

use std::net::IpAddr;
use std::sync::Arc;

use portolan_admin::uses::{Question, Use, UsesReport};
use portolan_records::{
    Controller, Keep, Key, Namespace, Object, Pod, Service, ServiceKind, State, Store,
};
use portolan_wire::{NameBuf, Type};

use crate::*;

/// The start of a day.
const T0: u32 = 1_799_971_200;

const WEB: [u8; 4] = [10, 1, 0, 1];
const TENANT: [u8; 4] = [10, 1, 0, 2];

fn key(text: &str) -> Key {
    let (namespace, name) = text.split_once('/').unwrap();
    Key { namespace: namespace.into(), name: name.into() }
}

/// A pod of the Deployment that its name begins with.
fn pod(name: &str, address: [u8; 4]) -> Pod {
    let mut pod = Pod::new(key(name), vec![address.into()]);
    let name = pod.key.name.split('-').next().unwrap().into();
    pod.controller = Some(Controller { kind: "Deployment".into(), name });
    pod
}

fn store(pods: Vec<Pod>) -> Store {
    let service = |(name, last): (&str, u8)| {
        Object::Service(Service {
            key: key(name),
            kind: ServiceKind::ClusterIp(vec![[10, 96, 0, last].into()]),
            ports: Vec::new(),
            tolerate_unready: false,
            external: Vec::new(),
            claimant: None,
        })
    };
    let namespace = |name: &str| Object::Namespace(Namespace { name: name.into(), labels: vec![] });
    let services = [("shop/cart", 1), ("data/db", 2), ("shop/data", 3)].map(service);
    let others = services.into_iter().chain(["shop", "data", "dev"].map(namespace));
    Store::with_objects(Keep::ALL, others.chain(pods.into_iter().map(Object::Pod)))
}

fn name(text: &str) -> NameBuf {
    text.parse().unwrap()
}

struct Server {
    state: Arc<State>,
    table: Table,
    collector: Collector,
    ledger: Ledger,
    now: u32,
}

impl Server {
    fn new(budget: usize) -> Self {
        let pods = vec![pod("shop/web-1", WEB), pod("evil/tenant-1", TENANT)];
        Self {
            state: store(pods).reader().load(),
            table: Table::new(1024),
            collector: Collector::new(true),
            ledger: Ledger::new(budget),
            now: T0,
        }
    }

    /// Returns whether the table is due.
    fn count(&mut self, asked: &Asked<'_>, given: &[IpAddr]) -> bool {
        let pod = || self.state.share_pod(asked.client, self.state.owner_of(asked.client).pod()?);
        self.table.count(asked, self.now, pod, given.iter().copied())
    }

    fn ask(&mut self, client: impl Into<IpAddr>, text: &str, conclusion: Conclusion) -> bool {
        self.count(&asked(client, &name(text), Type::A, conclusion), &[])
    }

    fn collect(&mut self) {
        let paths = SearchPaths {
            zones: vec![name("cluster.local")],
            node_domains: vec![name("corp.test"), name("ec2.internal")],
            states: vec![self.state.clone()],
        };
        let around =
            Surroundings { paths, pod_states: vec![self.state.clone()], is_loading: false };
        self.collector.collect(&mut self.table, &around, &mut self.ledger, self.now);
        self.collector.settle(&around, &mut self.ledger, self.now, 30);
    }

    fn uses(&mut self) -> Vec<Use> {
        gather(std::slice::from_mut(self))
    }

    /// `WORKLOAD NAME` of each pair, in order.
    fn pairs(&mut self) -> Vec<String> {
        let uses = self.uses();
        let mut pairs =
            Vec::from_iter(uses.iter().map(|it| format!("{} {}", it.workload.name, it.name)));
        pairs.sort();
        pairs
    }
}

fn asked(
    client: impl Into<IpAddr>,
    name: &NameBuf,
    qtype: Type,
    conclusion: Conclusion,
) -> Asked<'_> {
    let (client, name) = (client.into(), name.as_name());
    Asked {
        client,
        name,
        qtype,
        conclusion,
        is_internal: false,
        is_stream: false,
        forwarded: None,
        ruling: None,
        waited: None,
    }
}

fn gather(servers: &mut [Server]) -> Vec<Use> {
    select(servers, &Question::default())
}

fn select(servers: &mut [Server], question: &Question) -> Vec<Use> {
    let mut report = UsesReport::default();
    for server in servers {
        server.collect();
        server.ledger.copy().uses(question).for_each(|used| report.offer(question, used));
    }
    report.finish(question);
    report.uses
}
