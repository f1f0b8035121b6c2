//! One DNS address: what it serves, and its UDP workers.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, UdpSocket};
use std::sync::Arc;
use std::thread;

use arc_swap::ArcSwap;
use portolan_corefile::config::Timeouts;
use portolan_engine::Limit;
use portolan_udp::Socket;
use tokio::runtime::Handle;
use tokio::sync::watch;

use super::drain::{Busy, Drain};
use super::heap::Trimmer;
use super::pulse::Pulse;
use super::role::Role;
use super::udp_errors::ReceiveFault;
use super::{tcp, udp};
use crate::certificate::Certificate;
use crate::connections::Connections;
use crate::observe::Pipeline;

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
    pub(super) heavy_senders: Arc<udp::HeavySenders>,
    trimmer: Trimmer,
}

impl Shell {
    pub fn new(runtime: Handle) -> Self {
        let connections = Connections::new(tcp::max_connections(), Some(Limit::Connections));
        let tls_connections =
            Connections::new(tcp::max_connections().div_ceil(10), Some(Limit::Connections));
        let shell = Self {
            runtime,
            connections,
            tls_connections,
            work: Drain::default(),
            role: Arc::default(),
            heavy_senders: Arc::default(),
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

/// One address in service. It retires when it is dropped.
pub struct Listener {
    /// As configured. The port may be 0.
    pub(super) wanted: SocketAddr,
    pub(super) shared: Arc<Shared>,
    workers: Vec<Worker>,
}

struct Worker {
    socket: Arc<Socket>,
    thread: thread::JoinHandle<()>,
    pulse: Arc<Pulse>,
}

impl Listener {
    /// `address` is `wanted` with a real port.
    pub(super) fn open(
        wanted: SocketAddr,
        address: SocketAddr,
        workers: usize,
        service: Service,
        shell: &Shell,
    ) -> io::Result<Self> {
        let shared = Arc::new(Shared::new(address, service, shell));
        let mut listener = Self { wanted, shared, workers: Vec::new() };
        for address in udp_addresses(address, workers) {
            let socket = Arc::new(Socket::bind(address)?);
            if shell.role.relay().is_some() {
                // Only a metric needs it, so a kernel that refuses is no reason not to serve.
                _ = socket.report_hop_limits();
            }
            let pulse = Arc::<Pulse>::default();
            let thread = udp::spawn(socket.clone(), listener.shared.clone(), pulse.clone())?;
            listener.workers.push(Worker { socket, thread, pulse });
        }
        Ok(listener)
    }

    pub fn address(&self) -> SocketAddr {
        self.shared.address
    }

    pub fn pipeline(&self) -> Arc<Pipeline> {
        self.shared.service.load().pipeline.clone()
    }

    /// Queries that the kernel dropped because a worker's buffer was full.
    pub fn receive_drops(&self) -> u64 {
        self.workers.iter().map(|worker| u64::from(worker.socket.drops().unwrap_or(0))).sum()
    }

    pub(super) fn has_workers(&self, workers: usize) -> bool {
        self.workers.len() == udp_addresses(self.wanted, workers).len()
    }

    pub(super) fn is_alive(&self) -> bool {
        self.workers.iter().all(|worker| !worker.thread.is_finished())
            && self.shared.shell.heavy_senders.are_alive()
    }

    /// Whether a worker has been in one batch since the last call.
    pub(super) fn has_stuck_worker(&self) -> bool {
        self.workers.iter().any(|worker| worker.pulse.is_stuck())
    }

    pub(super) fn serve(&self, service: Service) {
        self.shared.service.store(Arc::new(service));
    }

    /// Takes no new datagrams, and answers those that have arrived. Each TCP connection moves to
    /// the successor that serves its address, or else closes once its queries are answered.
    pub(super) fn retire(&self, successors: &[Arc<Shared>]) {
        if !self.shared.is_retired() {
            self.shared.successors.send_replace(Some(successors.to_vec()));
            self.workers.iter().for_each(|worker| worker.socket.retire());
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.retire(&[]);
    }
}

/// One for each worker. IPv4 costs the kernel less on a socket of its own family, so a wildcard of
/// both families has workers for each.
fn udp_addresses(address: SocketAddr, workers: usize) -> Vec<SocketAddr> {
    let mut families = vec![address];
    if address.ip() == Ipv6Addr::UNSPECIFIED {
        families.push((Ipv4Addr::UNSPECIFIED, address.port()).into());
    }
    families.repeat(workers)
}

/// Picks a port that nothing uses. With `SO_REUSEPORT`, port 0 could land on a port
/// that another server already shares.
pub fn free_port(wanted: SocketAddr) -> io::Result<SocketAddr> {
    let attempt = || {
        let address = TcpListener::bind(wanted)?.local_addr()?;
        UdpSocket::bind(address).map(|_| address)
    };
    (0..10).fold(attempt(), |last, _| last.or_else(|_| attempt()))
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use super::*;
    use crate::Status;

    #[test]
    fn a_worker_that_has_exited_fails_both_probes() {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let shell = Shell::new(runtime.handle().clone());
        let mut status = Status::default();
        let pipeline = crate::observe::Pipelines::new(&status.blocks, runtime.handle())
            .make("test", |_, _| true);
        let service = Service { pipeline, timeouts: Timeouts::default(), certificate: None };
        let address = free_port(([127, 0, 0, 1], 0).into()).unwrap();
        let listener = Listener::open(address, address, 2, service, &shell).unwrap();
        status.sockets.listeners.push(Arc::new(listener));
        assert_eq!((status.health(), status.readiness()), (Ok(()), Ok(())));

        let listener = Arc::get_mut(&mut status.sockets.listeners[0]).unwrap();
        listener.workers[1].thread = thread::spawn(|| {});
        let began = Instant::now();
        while status.health().is_ok() && began.elapsed() < Duration::from_secs(60) {
            thread::sleep(Duration::from_millis(5));
        }
        let exited = Err("a worker has exited".to_owned());
        assert_eq!((status.health(), status.readiness()), (exited.clone(), exited));
    }
}
