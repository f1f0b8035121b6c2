//! Writes to the API server while servers watch it.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use portolan_load::PATIENCE;
use portolan_load::cluster::{Cluster, Move, Service};
use portolan_load::udp::lookup;
use portolan_wire::Rcode;
use testbed::cluster::Api;
use testbed::wait;

use super::dns::gives;

pub const CHANGES_PER_SECOND: u32 = 100;

/// Each Service belongs to one writer, which keeps its changes in order.
const WRITERS: u32 = 4;

/// How far a writer makes up for lost time. After an outage it must not rush.
const MAX_LAG: Duration = Duration::from_millis(500);

const CATCH_UP_LIMIT: Duration = Duration::from_secs(120);

/// Moves an endpoint in each Service that has a cluster IP, in turn. That leaves the answers of
/// the cluster mix as they were. Change `n` goes to `services[n % services.len()]`.
pub struct Churn {
    pub services: Vec<Service>,
    /// For each writer, the change that it has begun or will begin next.
    next: [AtomicU32; WRITERS as usize],
}

impl Churn {
    pub fn new(cluster: &Cluster) -> Self {
        let mut services: Vec<_> =
            cluster.services().filter(|service| service.cluster_ip().is_some()).collect();
        services.truncate(services.len() - services.len() % WRITERS as usize);
        Self { services, next: std::array::from_fn(|writer| (writer as u32).into()) }
    }

    /// Makes changes for as long as `work` takes.
    pub fn during<T>(&self, api: &Api, work: impl FnOnce() -> T) -> T {
        let write_all = |stop: &AtomicBool| {
            thread::scope(|scope| {
                for writer in 0..WRITERS {
                    scope.spawn(move || self.write(api, writer, stop));
                }
            });
        };
        wait::beside(write_all, work)
    }

    /// How many changes the API server has acknowledged.
    pub fn done(&self) -> u32 {
        self.next.iter().map(|next| next.load(SeqCst) / WRITERS).sum()
    }

    pub fn service_of(&self, change: Move) -> &Service {
        &self.services[change.0 as usize % self.services.len()]
    }

    pub fn is_acknowledged(&self, change: Move) -> bool {
        change.0 < self.next[(change.0 % WRITERS) as usize].load(SeqCst)
    }

    pub fn may_have_happened(&self, change: Move) -> bool {
        change.0 <= self.next[(change.0 % WRITERS) as usize].load(SeqCst)
    }

    /// Repeats each change until it is acknowledged.
    fn write(&self, api: &Api, writer: u32, stop: &AtomicBool) {
        let gap = Duration::from_secs(1) / CHANGES_PER_SECOND;
        let (next, mut due) = (&self.next[writer as usize], Instant::now() + gap * writer);
        loop {
            sleep(due.saturating_duration_since(Instant::now()));
            if stop.load(SeqCst) {
                return;
            }
            let change = Move(next.load(SeqCst));
            if api.apply(&self.service_of(change).slice_after(change).manifest()).is_ok() {
                next.fetch_add(WRITERS, SeqCst);
            }
            due = (due + gap * WRITERS).max(Instant::now() - MAX_LAG);
        }
    }
}

/// A new Service in place of the last one. A server that shows both changes is current.
pub struct Witness {
    service: Service,
    replaced: Option<Service>,
}

impl Witness {
    pub fn create(api: &Api, cluster: &Cluster, previous: Option<&Self>) -> Result<Self> {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let service = Service {
            name: format!("witness-{}", COUNT.fetch_add(1, SeqCst)),
            pods: cluster.endpoints..cluster.endpoints + 100,
            ..cluster.trio()
        };
        for object in service.slices().map(|slice| slice.manifest()).chain([service.manifest()]) {
            wait::until("the API server to take a write", || api.apply(&object))?;
        }
        let replaced = previous.map(|previous| previous.service.clone());
        if let Some(replaced) = &replaced {
            api.delete(&replaced.manifest())?;
        }
        Ok(Self { service, replaced })
    }

    /// Asks for another pod each time, since the server may have cached the last denial.
    pub fn wait_for(&self, server: SocketAddr) -> Result<()> {
        let hosts: Vec<_> = self.service.hosts().collect();
        let mut hosts = hosts.iter().cycle();
        wait::within(CATCH_UP_LIMIT, "the server to catch up", || {
            let (name, address) = hosts.next().context("the witness has no pod")?;
            ensure!(gives(server, name, *address), "{name} does not resolve");
            let Some(name) = self.replaced.as_ref().map(Service::domain) else { return Ok(()) };
            ensure!(lookup(server, &name, PATIENCE)?.0 == Rcode::NXDOMAIN, "{name} still exists");
            Ok(())
        })
    }
}
