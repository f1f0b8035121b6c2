//! Counts and logs the failed sends and receives of the listening UDP sockets.

use std::io;
use std::net::SocketAddr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crate::lock;

/// A client can make a send fail with every query, so each operation logs only this often.
const LOG_INTERVAL: Duration = Duration::from_secs(60);

/// How long a worker's report that it cannot receive counts against health. The worker repeats it
/// for as long as the fault lasts. It cannot withdraw it, since a receive that works again blocks.
const FAULT_LIFETIME: Duration = Duration::from_secs(5);

pub static SEND: Errors = Errors::new("send");

pub static RECEIVE: Errors = Errors::new("receive");

/// The failures of one operation, on all sockets together.
pub struct Errors {
    /// The operation's name in metrics and in the log.
    pub operation: &'static str,
    total: AtomicU64,
    logged: Mutex<Option<Instant>>,
}

impl Errors {
    const fn new(operation: &'static str) -> Self {
        Self { operation, total: AtomicU64::new(0), logged: Mutex::new(None) }
    }

    pub fn total(&self) -> u64 {
        self.total.load(Ordering::Relaxed)
    }

    #[cold]
    pub(super) fn add(&self, count: u64, address: SocketAddr, error: &io::Error) {
        let total = self.total.fetch_add(count, Ordering::Relaxed) + count;
        let mut logged = lock(&self.logged);
        if logged.is_none_or(|at| at.elapsed() >= LOG_INTERVAL) {
            *logged = Some(Instant::now());
            tracing::warn!(
                "A UDP {} failed on {address}: {error}. That makes {total} so far, and at most one \
                 a minute is logged. Check the routes, firewall, sandbox and memory limit",
                self.operation
            );
        }
    }
}

/// Why one of a listener's workers cannot receive at all, and when it last said so.
#[derive(Default)]
pub(super) struct ReceiveFault(Mutex<Option<(Instant, io::Error)>>);

impl ReceiveFault {
    pub fn report(&self, error: io::Error) {
        *lock(&self.0) = Some((Instant::now(), error));
    }

    pub fn current(&self) -> Option<String> {
        let fault = lock(&self.0);
        let (at, error) = fault.as_ref()?;
        (at.elapsed() < FAULT_LIFETIME).then(|| error.to_string())
    }
}
