//! What the threads and tasks of a listener share, and what all listeners share.

use std::net::SocketAddr;
use std::sync::Arc;

use arc_swap::ArcSwap;
use portolan_corefile::config::Timeouts;
use portolan_engine::Limit;
use rustix::process::{Resource, getrlimit};
use tokio::runtime::Handle;
use tokio::sync::watch;

use crate::certificate::Certificate;
use crate::connections::Connections;
use crate::drain::{Busy, Drain};
use crate::heap::Trimmer;
use crate::observe::Pipeline;
use crate::role::Role;
use crate::udp_errors::ReceiveFault;

/// This allows two connections for each node of the largest cluster that Kubernetes supports.
const MAX_CONNECTIONS: u64 = 10_000;

/// Half of the descriptors stay free for upstreams, probes and the API server.
fn max_connections() -> usize {
    let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    MAX_CONNECTIONS.min(files / 2) as usize
}

/// What a reload can change without touching the sockets.
#[derive(Clone)]
pub struct Service {
    pub pipeline: Arc<Pipeline>,
    pub timeouts: Timeouts,
    /// Present if the address takes only TLS.
    pub certificate: Option<Arc<Certificate>>,
}

/// What all listeners share.
#[derive(Clone)]
pub struct Shell {
    pub runtime: Handle,
    connections: Connections,
    /// A TLS connection holds buffers even while it is idle, so there is a lower limit on them.
    tls_connections: Connections,
    pub work: Drain,
    pub role: Arc<Role>,
    trimmer: Trimmer,
}

impl Shell {
    pub fn new(runtime: Handle) -> Self {
        let connections = Connections::new(max_connections(), Some(Limit::Connections));
        let tls_connections =
            Connections::new(max_connections().div_ceil(10), Some(Limit::Connections));
        let shell = Self {
            runtime,
            connections,
            tls_connections,
            work: Drain::default(),
            role: Arc::default(),
            trimmer: Trimmer::default(),
        };
        shell.runtime.spawn(shell.trimmer.clone().run(shell.work.clone()));
        shell
    }

    pub fn with_role(self, role: Arc<Role>) -> Self {
        Self { role, ..self }
    }

    pub fn begin_work(&self) -> Busy {
        self.trimmer.observe(self.work.in_flight());
        self.work.begin()
    }
}

/// What one listener's threads and tasks share.
pub struct Shared {
    pub address: SocketAddr,
    pub service: ArcSwap<Service>,
    pub shell: Shell,
    pub(super) receive_fault: ReceiveFault,
    /// Set when this listener retires, to the listeners that serve from then on.
    successors: watch::Sender<Option<Vec<Arc<Shared>>>>,
}

impl Shared {
    pub(super) fn new(address: SocketAddr, service: Service, shell: &Shell) -> Self {
        Self {
            address,
            service: ArcSwap::from_pointee(service),
            shell: shell.clone(),
            receive_fault: ReceiveFault::default(),
            successors: watch::Sender::new(None),
        }
    }

    pub fn is_tls(&self) -> bool {
        self.service.load().certificate.is_some()
    }

    pub fn connections(&self) -> &Connections {
        if self.is_tls() { &self.shell.tls_connections } else { &self.shell.connections }
    }

    pub fn is_retired(&self) -> bool {
        self.successors.borrow().is_some()
    }

    pub fn hand_over(&self, successors: &[Arc<Self>]) {
        self.successors.send_replace(Some(successors.to_vec()));
    }

    /// Waits until this listener retires, and gives the one that then serves `local`, if any does.
    pub async fn successor(self: Arc<Self>, local: SocketAddr) -> Option<Arc<Self>> {
        let mut successors = self.successors.subscribe();
        let next = serving(successors.wait_for(Option::is_some).await.ok()?.as_ref()?, local);
        // A plain connection must not outlive a change of its port to TLS.
        next.filter(|next| next.is_tls() == self.is_tls())
    }
}

/// The listener that gets what is sent to `local`: one on that address, or else the wildcard.
pub fn serving(listeners: &[Arc<Shared>], local: SocketAddr) -> Option<Arc<Shared>> {
    let on_port = || listeners.iter().filter(|one| one.address.port() == local.port());
    let exact = on_port().find(|one| one.address.ip().to_canonical() == local.ip().to_canonical());
    exact.or_else(|| on_port().find(|one| one.address.ip().is_unspecified())).cloned()
}
