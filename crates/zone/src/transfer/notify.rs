//! Tells a secondary which zones have changed.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use futures_util::{StreamExt, stream};
use portolan_wire::{NameBuf, Query, Rcode, notify_rcode};
use tokio::net::UdpSocket;
use tokio::time::{sleep, timeout};
use tracing::warn;

/// How often the serials are compared with those that the secondary was told of.
const PERIOD: Duration = Duration::from_millis(250);

const TRIES: usize = 3;
const TIMEOUT: Duration = Duration::from_secs(2);

/// Notifications that one secondary may have yet to acknowledge.
const MAX_IN_FLIGHT: usize = 16;

/// Notifies `to` of each zone that `serials` lists, and again whenever its serial changes. It never
/// returns. A secondary that misses a notification still checks at the SOA's refresh interval.
pub async fn notify(
    to: SocketAddr,
    source: Option<IpAddr>,
    serials: impl Fn() -> HashMap<NameBuf, u32>,
) {
    let (mut told, mut is_failing) = (HashMap::new(), false);
    loop {
        let current = serials();
        let changed = current.iter().filter(|&(zone, serial)| told.get(zone) != Some(serial));
        let changed: Vec<_> = changed.map(|(zone, _)| zone.clone()).collect();
        let sends =
            changed.into_iter().map(|zone| async move { (send(to, source, &zone).await, zone) });
        let mut results = stream::iter(sends).buffer_unordered(MAX_IN_FLIGHT);
        while let Some((result, zone)) = results.next().await {
            // A cluster may change every second, so only the first failure in a row is logged.
            if let (Err(error), false) = (&result, is_failing) {
                warn!("plugin/transfer: cannot notify {to} of a change to {zone}: {error}");
            }
            is_failing = result.is_err();
        }
        told = current;
        sleep(PERIOD).await;
    }
}

async fn send(to: SocketAddr, source: Option<IpAddr>, zone: &NameBuf) -> Result<()> {
    let any =
        if to.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let source = source.filter(|source| source.is_ipv4() == to.is_ipv4()).unwrap_or(any);
    let socket = UdpSocket::bind((source, 0)).await?;
    socket.connect(to).await?;
    let (id, mut message, mut reply) = (rand::random(), Vec::new(), [0; 512]);
    Query::write_notify(id, zone.as_name(), &mut message);
    for _ in 0..TRIES {
        socket.send(&message).await?;
        if let Ok(len) = timeout(TIMEOUT, socket.recv(&mut reply)).await
            && let Some(rcode) = notify_rcode(&reply[..len?], id)
        {
            ensure!(
                rcode == Rcode::NOERROR,
                "it says {rcode}; does it allow NOTIFY from this address?"
            );
            return Ok(());
        }
    }
    bail!("it does not reply")
}
