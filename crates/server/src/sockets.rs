//! The DNS sockets of a configuration, and the change from one set of them to the next.

use std::collections::BTreeMap;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use anyhow::Result;
use tracing::{info, warn};

use super::acceptor::Acceptor;
use super::listener::{Listener, free_port};
use super::plan::Binding;
use super::shared::{Shell, serving};
use super::udp::HeavySenders;
use crate::{addresses, connections};

/// The listeners of a configuration, and the TCP sockets that feed them.
#[derive(Clone, Default)]
pub struct Sockets {
    pub listeners: Vec<Arc<Listener>>,
    pub acceptors: Vec<Arc<Acceptor>>,
    heavy_senders: Arc<HeavySenders>,
}

impl Sockets {
    /// Gives the sockets for `bindings`, keeping those of ours that fit, and retires the rest.
    /// After an error, ours serve as before.
    pub fn replace(&self, bindings: &[Binding], shell: &Shell) -> Result<Self> {
        let is_ours = |port| self.listeners.iter().any(|kept| kept.address().port() == port);
        let mut contested: Vec<_> = bindings.iter().map(|binding| binding.address).collect();
        // A node's server shares its port with the standby on purpose.
        let is_alone = shell.role.relay().is_none();
        contested.retain(|&it| is_alone && !is_ours(it.port()) && connections::is_taken(it));

        let mut new = Self { listeners: Vec::new(), ..self.clone() };
        for binding in bindings {
            new.add(binding, self, shell)
                .map_err(|error| addresses::explain(binding.address, error))?;
        }
        for (listener, binding) in new.listeners.iter().zip(bindings) {
            listener.serve(binding.service.clone());
        }
        let successors: Vec<_> = new.listeners.iter().map(|one| one.shared.clone()).collect();
        new.acceptors.retain(|acceptor| {
            let target = serving(&successors, acceptor.address());
            acceptor.hand_to(target.clone());
            target.is_some()
        });
        self.heavy_senders.follow(&successors);
        self.except(&new).for_each(|listener| listener.retire(&successors));

        // `SO_REUSEPORT` lets a new process start beside the old one. It also means that a server
        // which was left running by mistake causes no error.
        for address in contested {
            warn!(
                "Another process listens on {address} too, and answers some of the queries. \
                 Unless it is being replaced, stop it or choose another port"
            );
        }
        Ok(new)
    }

    /// Takes no more queries. Those that have arrived are still answered.
    pub fn retire(&self) {
        self.acceptors.iter().for_each(|acceptor| acceptor.hand_to(None));
        self.listeners.iter().for_each(|listener| listener.retire(&[]));
    }

    /// Whether every UDP worker and TCP acceptor is still running.
    pub fn are_alive(&self) -> bool {
        self.listeners.iter().all(|listener| listener.is_alive())
            && self.heavy_senders.are_alive()
            && self.acceptors.iter().all(|acceptor| acceptor.is_alive())
    }

    /// The clients that are flooding, and how many queries each has lost.
    pub fn floods(&self) -> BTreeMap<IpAddr, u64> {
        self.heavy_senders.floods()
    }

    /// Logs each listener that `old` did not have.
    pub fn announce(&self, old: &Self) {
        for listener in self.except(old) {
            let pipeline = listener.pipeline();
            let zones: Vec<_> =
                pipeline.routes().map(|(route, _)| route.zone.to_string()).collect();
            let transports = if listener.shared.is_tls() { "TLS" } else { "UDP and TCP" };
            info!("Listening on {} ({transports}) for {}", listener.address(), zones.join(" "));
        }
    }

    fn add(&mut self, binding: &Binding, old: &Self, shell: &Shell) -> io::Result<()> {
        let &Binding { address: wanted, workers, ref service } = binding;
        let address = match old.listeners.iter().find(|old| old.wanted == wanted) {
            Some(kept) if kept.has_workers(workers) => {
                self.listeners.push(kept.clone());
                return Ok(());
            }
            Some(replaced) => replaced.address(),
            None if wanted.port() == 0 => free_port(wanted)?,
            None => wanted,
        };
        let listener =
            Listener::open(wanted, address, workers, service.clone(), shell, &self.heavy_senders)?;
        if !self.acceptors.iter().any(|acceptor| acceptor.address() == address) {
            self.acceptors.push(Arc::new(Acceptor::open(&listener.shared)?));
        }
        self.listeners.push(Arc::new(listener));
        Ok(())
    }

    /// Our listeners that `other` does not have.
    fn except<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a Arc<Listener>> {
        self.listeners.iter().filter(|ours| !other.listeners.iter().any(|it| Arc::ptr_eq(it, ours)))
    }
}
