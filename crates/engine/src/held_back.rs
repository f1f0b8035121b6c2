//! Which clients a limit has turned away lately, in fixed memory.

use std::net::IpAddr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::lock;

/// Clients that are remembered. A newcomer displaces the one that was turned away least.
const MAX_CLIENTS: usize = 32;

/// A client is forgotten this long after it was last turned away.
const KEEP_FOR: Duration = Duration::from_secs(60);

static RECENT: Mutex<Vec<(HeldBack, Instant)>> = Mutex::new(Vec::new());

static TOTALS: [AtomicU64; Limit::ALL.len()] = [const { AtomicU64::new(0) }; _];

/// Something that each client has only a share of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// The room for queries that wait on upstreams.
    Forward,
    /// The rate that `ratelimit` allows.
    Ratelimit,
    /// The server's TCP connections.
    Connections,
}

impl Limit {
    pub const ALL: [Self; 3] = [Self::Forward, Self::Ratelimit, Self::Connections];

    /// Its name in the metrics and in `top`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Forward => "forward",
            Self::Ratelimit => "ratelimit",
            Self::Connections => "connections",
        }
    }

    /// How often it has turned a client away.
    pub fn total(self) -> u64 {
        TOTALS[self as usize].load(Relaxed)
    }

    /// Notes that it has turned `client` away.
    #[cold]
    pub fn hold_back(self, client: IpAddr, now: Instant) {
        TOTALS[self as usize].fetch_add(1, Relaxed);
        // No worker waits here. The client's next query will be noted instead.
        let Ok(mut recent) = RECENT.try_lock() else { return };
        recent.retain(|(_, last)| now.saturating_duration_since(*last) < KEEP_FOR);
        let limit = self.name();
        if let Some((held, last)) =
            recent.iter_mut().find(|(it, _)| (it.client, it.limit) == (client, limit))
        {
            held.queries += 1;
            *last = now;
            return;
        }
        if recent.len() == MAX_CLIENTS
            && let Some(least) = (0..MAX_CLIENTS).min_by_key(|&at| recent[at].0.queries)
        {
            recent.swap_remove(least);
        }
        recent.push((HeldBack { client, queries: 1, limit }, now));
    }
}

/// A client that a limit has turned away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HeldBack {
    pub client: IpAddr,
    /// Its queries or connections that were turned away, since its last minute without any.
    pub queries: u64,
    /// The [name](Limit::name) of the limit.
    pub limit: &'static str,
}

/// The clients that were turned away in the last minute, heaviest first.
pub fn held_back() -> Vec<HeldBack> {
    let recent = lock(&RECENT);
    let mut held: Vec<_> = recent
        .iter()
        .filter(|(_, last)| last.elapsed() < KEEP_FOR)
        .map(|(held, _)| *held)
        .collect();
    held.sort_by_key(|held| std::cmp::Reverse(held.queries));
    held
}
