//! Decides once for each query whether it is looked up at all: the `ratelimit` directive.
//!
//! It is no step, because it keeps state for each client and a step may run many times.

use std::hash::BuildHasher;
use std::net::IpAddr;
use std::sync::Mutex;
use std::time::Instant;

use ipnet::IpNet;
use portolan_corefile::config;

use crate::lock;

/// With [`WAYS`], room for 16,384 clients in 300 kB, whatever addresses come.
const SETS: usize = 4096;
const WAYS: usize = 4;

/// A rate for each client, by the generic cell rate algorithm.
pub(crate) struct RateLimit {
    /// Nanoseconds that each query costs.
    cost: u64,
    /// How far ahead of the clock a client's queries may be paid for.
    credit: u64,
    except: Vec<IpNet>,
    epoch: Instant,
    hasher: foldhash::quality::RandomState,
    sets: Box<[Mutex<[Account; WAYS]>]>,
}

#[derive(Clone, Copy, Default)]
struct Account {
    /// The hash of the client's address.
    client: u64,
    /// When its queries so far will have been paid for, in nanoseconds since the epoch.
    paid_at: u64,
}

impl RateLimit {
    pub fn new(directive: &config::Ratelimit) -> Self {
        let cost = 1_000_000_000 / u64::from(directive.rate);
        Self {
            cost,
            credit: cost * u64::from(directive.burst),
            except: directive.except.clone(),
            epoch: Instant::now(),
            hasher: Default::default(),
            sets: (0..SETS).map(|_| Mutex::default()).collect(),
        }
    }

    /// Charges `client` for a query, and says whether it is within its rate.
    pub fn admits(&self, client: IpAddr, now: Instant) -> bool {
        if self.except.iter().any(|network| network.contains(&client)) {
            return true;
        }
        let now = now.saturating_duration_since(self.epoch).as_nanos() as u64;
        let client = self.hasher.hash_one(client);
        let mut set = lock(&self.sets[client as usize % SETS]);
        // A new client replaces the one with the least debt, so forged addresses cannot reset a
        // busy client.
        let rank = |account: &&mut Account| (account.client != client, account.paid_at);
        let Some(account) = set.iter_mut().min_by_key(rank) else { return true };
        let owed_until = if account.client == client { account.paid_at.max(now) } else { now };
        let is_within = owed_until + self.cost <= now + self.credit;
        if is_within {
            *account = Account { client, paid_at: owed_until + self.cost };
        }
        is_within
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv6Addr;
    use std::time::Duration;

    use super::*;

    fn limit() -> RateLimit {
        RateLimit::new(&config::Ratelimit {
            rate: 100,
            burst: 10,
            except: vec!["10.1.0.0/16".parse().unwrap()],
        })
    }

    fn admitted(limit: &RateLimit, client: &str, millis: u64) -> usize {
        let now = limit.epoch + Duration::from_millis(millis);
        (0..1000).filter(|_| limit.admits(client.parse().unwrap(), now)).count()
    }

    #[test]
    fn each_client_gets_its_burst_and_then_its_rate() {
        let limit = limit();
        assert_eq!(
            [0, 9, 10, 50, 60_000].map(|at| admitted(&limit, "10.0.0.1", at)),
            [10, 0, 1, 4, 10]
        );
        assert_eq!(admitted(&limit, "10.0.0.2", 60_000), 10);
        assert_eq!(admitted(&limit, "10.1.0.1", 0), 1000);
    }

    #[test]
    fn a_flood_of_addresses_neither_frees_a_busy_client_nor_limits_a_new_one() {
        let limit = limit();
        assert_eq!(admitted(&limit, "10.0.0.1", 0), 10);
        assert!((0..100_000).all(|n| limit.admits(Ipv6Addr::from_bits(n).into(), limit.epoch)));
        assert_eq!([admitted(&limit, "10.0.0.1", 0), admitted(&limit, "10.0.0.2", 0)], [0, 10]);
    }
}
