//! `ratelimit` sets a hard rate for each client.

use ipnet::IpNet;

use super::Block;
use crate::line::{Line, Options};
use crate::values::parse_network;

/// Above the rate that one worker can answer.
const MAX_RATE: u32 = 1_000_000;

/// One `getaddrinfo` sends A and AAAA for each search domain, and must not be cut short.
const MIN_DEFAULT_BURST: u32 = 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ratelimit {
    /// Each client may send this many queries a second, on average. It is at least 1.
    pub rate: u32,
    /// A client that has been quiet may send this many at once. It is at least 1.
    pub burst: u32,
    /// Clients in these networks have no limit.
    pub except: Vec<IpNet>,
}

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    const OPTIONS: &Options<Vec<IpNet>> = &[("except", |except, line| {
        except.extend(line.each(|line| line.value("an address or a network", parse_network)));
    })];
    let rate = line.number(1..=MAX_RATE);
    let burst =
        if line.has_more() { line.number(1..=MAX_RATE) } else { rate.max(MIN_DEFAULT_BURST) };
    let mut except = Vec::new();
    line.options(&mut except, OPTIONS);
    block.ratelimit = Some(Ratelimit { rate, burst, except });
}
