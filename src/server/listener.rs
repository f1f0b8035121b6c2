//! One DNS address: its UDP workers and its TCP socket.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, UdpSocket};
use std::sync::Arc;
use std::thread;

use anyhow::Result;
use arc_swap::ArcSwap;
use portolan_corefile::config::Timeouts;
use portolan_udp::Socket;
use tokio::runtime::Handle;
use tokio::sync::watch;

use super::connections::{self, Connections};
use super::drain::Drain;
use super::{tcp, udp};
use crate::addresses;
use crate::pipeline::Pipeline;

/// What a reload can change without touching the sockets.
#[derive(Clone)]
pub struct Service {
    pub pipeline: Arc<Pipeline>,
    pub timeouts: Timeouts,
}

/// What all listeners share.
#[derive(Clone)]
pub struct Shell {
    pub runtime: Handle,
    pub connections: Connections,
    pub work: Drain,
}

/// What one listener's threads and tasks share.
pub struct Shared {
    pub address: SocketAddr,
    pub service: ArcSwap<Service>,
    pub retired: watch::Sender<bool>,
    pub shell: Shell,
}

/// It retires when it is dropped.
pub struct Listener {
    /// As configured. The port may be 0.
    wanted: SocketAddr,
    shared: Arc<Shared>,
    workers: Vec<(Arc<Socket>, thread::JoinHandle<()>)>,
    acceptor: tokio::task::JoinHandle<()>,
}

impl Listener {
    pub(super) fn open(
        wanted: SocketAddr,
        workers: usize,
        service: Service,
        shell: &Shell,
    ) -> Result<Self> {
        Self::bind(wanted, workers, service, shell)
            .map_err(|error| addresses::explain(wanted, error))
    }

    fn bind(
        wanted: SocketAddr,
        workers: usize,
        service: Service,
        shell: &Shell,
    ) -> io::Result<Self> {
        let address = if wanted.port() == 0 { free_port(wanted)? } else { wanted };
        let _entered = shell.runtime.enter();
        let socket = connections::listen(address)?;
        let (service, retired) = (ArcSwap::from_pointee(service), watch::Sender::new(false));
        let shared = Arc::new(Shared { address, service, retired, shell: shell.clone() });
        let acceptor = tokio::spawn(tcp::accept(socket, shared.clone(), shell.work.begin()));
        let mut listener = Self { wanted, shared, workers: Vec::new(), acceptor };
        for address in udp_addresses(address, workers) {
            let socket = Arc::new(Socket::bind(address)?);
            let thread = udp::spawn(socket.clone(), listener.shared.clone())?;
            listener.workers.push((socket, thread));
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
        self.workers.iter().map(|(socket, _)| u64::from(socket.drops().unwrap_or(0))).sum()
    }

    pub(super) fn is(&self, address: SocketAddr, workers: usize) -> bool {
        self.wanted == address && self.workers.len() == udp_addresses(address, workers).len()
    }

    pub(super) fn is_alive(&self) -> bool {
        !self.acceptor.is_finished() && self.workers.iter().all(|(_, thread)| !thread.is_finished())
    }

    pub(super) fn serve(&self, service: Service) {
        self.shared.service.store(Arc::new(service));
    }

    /// Takes no new queries. Those that have arrived are still answered.
    pub(super) fn retire(&self) {
        self.shared.retired.send_replace(true);
        self.workers.iter().for_each(|(socket, _)| socket.retire());
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.retire();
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

/// With `SO_REUSEPORT`, port 0 could land on a port that another server already shares.
fn free_port(wanted: SocketAddr) -> io::Result<SocketAddr> {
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
    use crate::server::Status;

    #[test]
    fn a_worker_that_has_exited_fails_both_probes() {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let (connections, work) = (Connections::new(1), Drain::default());
        let shell = Shell { runtime: runtime.handle().clone(), connections, work };
        let mut status = Status::default();
        let pipeline = status.assembly.pipeline("test", |_, _| true);
        let service = Service { pipeline, timeouts: Timeouts::default() };
        let listener = Listener::open(([127, 0, 0, 1], 0).into(), 2, service, &shell).unwrap();
        status.listeners.push(Arc::new(listener));
        assert_eq!((status.health(), status.readiness()), (Ok(()), Ok(())));

        let listener = Arc::get_mut(&mut status.listeners[0]).unwrap();
        listener.workers[1].1 = thread::spawn(|| {});
        let began = Instant::now();
        while status.health().is_ok() && began.elapsed() < Duration::from_secs(60) {
            thread::sleep(Duration::from_millis(5));
        }
        let exited = Err("a worker has exited");
        assert_eq!((status.health(), status.readiness()), (exited, exited));
    }
}
