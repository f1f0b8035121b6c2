//! Keeps this node's queries coming here, for as long as the server can answer them well.

use std::net::{IpAddr, SocketAddr};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{io, mem};

use tokio::runtime::Handle;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};
use tracing::{error, info, warn};

use crate::placement::Placement;
use crate::setup_error::SetupError;
use crate::takeover::{LEASE, Takeover};

/// One renewal may be missed, and the lease still holds.
const INTERVAL: Duration = Duration::from_secs(1);

/// Whether the node's queries come here. It is set only in a server that wants them.
static SERVING: OnceLock<AtomicBool> = OnceLock::new();

pub fn is_serving() -> Option<bool> {
    SERVING.get().map(|serving| serving.load(Relaxed))
}

/// Waits until a server that has begun to stop can get no new query through the rules.
pub async fn lapse() {
    if is_serving().is_some() {
        sleep(LEASE + Duration::from_millis(250)).await;
    }
}

/// Renews the lease from now on. `runtime` is the one that serves TCP and forwards.
pub fn start(placement: Placement, runtime: Handle, fitness: impl Fitness) {
    if placement.taken.is_empty() {
        return;
    }
    let serving = SERVING.get_or_init(AtomicBool::default);
    let mut lease = Lease { placement, runtime, rules: None };
    tokio::spawn(async move {
        let mut last = Err(Obstacle::Starting);
        loop {
            let outcome = lease.renew(&fitness).await;
            serving.store(outcome.is_ok(), Relaxed);
            if mem::replace(&mut last, outcome) != last {
                report(&last);
            }
            sleep(INTERVAL).await;
        }
    });
}

/// Gives the addresses that the server listens on, or why it should get no queries now.
pub trait Fitness: Fn() -> Result<Vec<SocketAddr>, Obstacle> + Send + Sync + 'static {}

impl<F: Fn() -> Result<Vec<SocketAddr>, Obstacle> + Send + Sync + 'static> Fitness for F {}

/// Why the node's queries go to the central replicas.
#[derive(PartialEq)]
pub enum Obstacle {
    Starting,
    Stopping,
    Unwell(String),
    Rules(String),
}

impl Obstacle {
    pub fn stuck() -> Self {
        Self::Unwell("a worker has made no progress for a second".into())
    }
}

struct Lease {
    placement: Placement,
    runtime: Handle,
    rules: Option<(Vec<IpAddr>, Takeover)>,
}

impl Lease {
    async fn renew(&mut self, fitness: &impl Fitness) -> Result<Vec<IpAddr>, Obstacle> {
        let addresses = self.check(&fitness()?).await?;
        let refused = |error| {
            SetupError::Iptables.count();
            Obstacle::Rules(explain(&error))
        };
        // Rules for other addresses are dropped here, since the new table takes their table's name.
        let rules = match self.rules.take().filter(|(installed, _)| *installed == addresses) {
            Some((_, rules)) => rules,
            None => {
                let wanted = addresses.clone();
                let installed = spawn_blocking(move || Takeover::install(&wanted)).await;
                installed.unwrap_or_else(|error| Err(error.into())).map_err(refused)?
            }
        };
        let rules = &self.rules.insert((addresses.clone(), rules)).1;
        // A signal may have come during the waits above, and the lapse counts from then.
        if fitness() == Err(Obstacle::Stopping) {
            return Err(Obstacle::Stopping);
        }
        let renewed = rules.renew();
        renewed.inspect_err(|_| self.rules = None).map_err(refused)?;
        Ok(addresses)
    }

    async fn check(&self, listeners: &[SocketAddr]) -> Result<Vec<IpAddr>, Obstacle> {
        if timeout(INTERVAL, self.runtime.spawn(async {})).await.is_err() {
            return Err(Obstacle::stuck());
        }
        let addresses = self.placement.served(listeners);
        if addresses.is_empty() {
            let cure = "no server block listens on port 53 of that address; add one";
            return Err(Obstacle::Rules(cure.into()));
        }
        Ok(addresses)
    }
}

fn report(outcome: &Result<Vec<IpAddr>, Obstacle>) {
    let meanwhile = "This node's queries go to the central replicas";
    match outcome {
        Ok(addresses) => {
            let addresses: Vec<_> = addresses.iter().map(IpAddr::to_string).collect();
            info!("Answering for {} on this node", addresses.join(" and "));
        }
        Err(Obstacle::Starting) => info!("{meanwhile} until the cluster is synced"),
        Err(Obstacle::Stopping) => info!("{meanwhile} from now on"),
        Err(Obstacle::Unwell(reason)) => warn!("{meanwhile} for now: {reason}"),
        Err(Obstacle::Rules(reason)) => error!("{meanwhile}. Cannot take them over: {reason}"),
    }
}

fn explain(error: &io::Error) -> String {
    let cure = match error.kind() {
        io::ErrorKind::PermissionDenied => {
            "run as root with the NET_ADMIN capability, and only one such server on a node"
        }
        io::ErrorKind::AlreadyExists => "delete the nftables table `portolan`, which is not ours",
        io::ErrorKind::AddrNotAvailable | io::ErrorKind::NetworkUnreachable => {
            "give the node its address again"
        }
        _ => "it takes Linux 5.13 or later, with nftables",
    };
    format!("{error}; {cure}")
}
