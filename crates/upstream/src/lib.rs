//! Asks other resolvers and caches their answers for Portolan.
//!
//! A [`Resolver`] serves one server block. [`Resolver::cached`] answers from the [`Cache`] on the
//! caller's thread. On a miss, [`Resolver::fetch`] starts a lookup, or joins the one that is in
//! flight for the same question. The lookup takes the first `forward` directive that covers the
//! name, and sends a hedged query to that directive's upstreams. The [`Refresher`] starts
//! lookups of its own, for the entries that are in use.

mod cache;
mod carried;
mod chain;
mod client_counts;
mod entry;
mod error;
mod fetched;
mod forwarder;
mod hedge;
mod key;
mod packed;
mod pool;
mod refresher;
mod resolv_conf;
mod resolver;
#[cfg(test)]
mod simulation;
mod single_flight;
mod stats;
mod transport;
mod upstream;

use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::task::JoinHandle;

pub use cache::{Cache, CacheBudget, Hit, Kind};
pub use client_counts::ClientCounts;
pub use error::{Error, Failure, Fault};
pub use fetched::{Fetch, Fetched, Pending, Responder};
pub use key::Request;
pub use pool::{LocalAnswer, LocalNames};
pub use refresher::{RefreshGate, Refresher};
pub use resolv_conf::search_list;
pub use resolver::{Resolver, Resources, Upstreams};
pub use single_flight::Asker;
pub use stats::{CacheStats, QueryTime, Reuse, Stats, UpstreamStats};
pub use transport::Sockets;

/// For a resolv.conf or PEM file: four times a bundle of every public certificate authority.
const MAX_FILE: usize = 1 << 20;

/// Locks `mutex` even if it is poisoned, so that a panic costs one query and not every later one.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A task that ends with its owner.
struct Task(JoinHandle<()>);

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}
