//! One DNS address, and its UDP workers.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, UdpSocket};
use std::sync::Arc;
use std::thread;

use portolan_udp::Socket;

use crate::observe::Pipeline;
use crate::pulse::Pulse;
use crate::shared::{Service, Shared, Shell};
use crate::udp::{self, HeavySenders};

/// One address in service. It retires when it is dropped.
pub struct Listener {
    /// The address as configured. The port may be 0.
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
        heavy_senders: &Arc<HeavySenders>,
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
            let thread = udp::spawn(
                socket.clone(),
                listener.shared.clone(),
                pulse.clone(),
                heavy_senders.clone(),
            )?;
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
            self.shared.hand_over(successors);
            self.workers.iter().for_each(|worker| worker.socket.retire());
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.retire(&[]);
    }
}

/// One address for each worker. IPv4 costs the kernel less on a socket of its own family, so a wildcard
/// of both families has workers for each.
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

    use portolan_corefile::config::Timeouts;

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
        let listener =
            Listener::open(address, address, 2, service, &shell, &Arc::default()).unwrap();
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
