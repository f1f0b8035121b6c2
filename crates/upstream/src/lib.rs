//! Asks other resolvers and caches their answers for Portolan.
//!
//! A [`Resolver`] serves one server block. [`Resolver::cached`] answers from the [`Cache`] on the
//! caller's thread. On a miss, [`Resolver::fetch`] starts a *flight* for the question, or joins the
//! one under way. The flight takes the first *route* (a `forward` directive) that covers the name,
//! and runs a *race* among that route's upstreams.

mod cache;
mod error;
mod fetched;
mod flight;
mod key;
mod packed;
mod race;
mod resolv_conf;
mod resolver;
mod roster;
mod route;
mod stats;
mod transport;
mod upstream;

use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::task::JoinHandle;

pub use cache::{Cache, Hit, Kind};
pub use error::{Error, Failure, Fault};
pub use fetched::{Fetch, Fetched, Pending};
pub use key::Request;
pub use resolver::Resolver;
pub use stats::{CacheStats, Histogram, Stats, TIME_BOUNDS, UpstreamStats, time_bucket};

/// For a resolv.conf or PEM file: four times a bundle of every public certificate authority.
pub const MAX_FILE: usize = 1 << 20;

/// A panic costs one query, not every later user of the lock.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A task that ends with its owner.
struct Task(JoinHandle<()>);

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}
