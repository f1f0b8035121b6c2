//! Tells a secondary which zones have changed.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures_util::{StreamExt, stream};
use portolan_corefile::config::TsigKey;
use portolan_wire::{Name, NameBuf, Rcode, Type, reply_rcode};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};
use tracing::warn;

use super::exchange::Request;
use crate::WatchedFile;

/// How often the serials are compared with those that the secondary was told of.
const PERIOD: Duration = Duration::from_millis(250);

/// How often a secondary that has not said which serial it has is asked again.
const RETRY: Duration = Duration::from_secs(10);

/// Requests that one secondary may have yet to answer.
const MAX_IN_FLIGHT: usize = 16;

/// Describes one secondary of `transfer`.
#[derive(Clone, PartialEq)]
pub struct Notifier {
    /// The secondary has this address.
    pub to: SocketAddr,
    /// The source address of messages.
    pub source: Option<IpAddr>,
    /// The key that signs messages.
    pub key: Option<TsigKey>,
}

impl Notifier {
    /// Notifies it of each zone that `serials` lists, and again whenever its serial changes. It never
    /// returns. A secondary that misses a notification still checks at the SOA's refresh interval.
    pub async fn notify(self, serials: impl Fn() -> HashMap<NameBuf, u32>) {
        let (this, mut told, mut is_failing) = (&self, HashMap::new(), false);
        loop {
            let current = serials();
            let changed = current.iter().filter(|&(zone, serial)| told.get(zone) != Some(serial));
            let changed: Vec<_> = changed.map(|(zone, _)| zone.clone()).collect();
            let sends = (changed.into_iter())
                .map(|zone| async move { (this.send(zone.as_name()).await, zone) });
            let mut results = stream::iter(sends).buffer_unordered(MAX_IN_FLIGHT);
            while let Some((result, zone)) = results.next().await {
                // A cluster may change every second, so only the first failure in a row is logged.
                if let (Err(error), false) = (&result, is_failing) {
                    warn!(
                        "plugin/transfer: cannot notify {} of a change to {zone}: {error}",
                        self.to
                    );
                }
                is_failing = result.is_err();
            }
            told = current;
            sleep(PERIOD).await;
        }
    }

    async fn send(&self, zone: Name<'_>) -> Result<()> {
        let mut request = Request::notify(zone, self.key.as_ref());
        let reply = request.over_udp(self.to, self.source).await?;
        let rcode = reply_rcode(&reply, request.id).unwrap_or(Rcode::FORMERR);
        ensure!(
            rcode == Rcode::NOERROR,
            "it says {rcode}; does it allow NOTIFY from this address?"
        );
        Ok(())
    }

    /// Asks it for its SOA record of each of `files`, once for each version of the file, and passes
    /// that to [`WatchedFile::overtake`]. It never returns.
    pub async fn compare_serials(self, files: impl Fn() -> Vec<Arc<WatchedFile>>) {
        // For each zone, the version that was last compared, and when to try again if that failed.
        let (this, mut asked) = (&self, HashMap::<NameBuf, (u64, Option<Instant>)>::new());
        loop {
            let (old, mut due) = (std::mem::take(&mut asked), Vec::new());
            for file in files().into_iter().filter(|file| file.live().pin().is_some()) {
                let (origin, version) = (file.live().origin().to_buf(), file.version());
                match old.get(&origin) {
                    Some(&(known, retry))
                        if known == version && retry.is_none_or(|at| Instant::now() < at) =>
                    {
                        asked.insert(origin, (known, retry));
                    }
                    _ => due.push((origin, version, file)),
                }
            }
            let comparisons = due.into_iter().map(|(origin, version, file)| async move {
                let retry = this.compare(file).await.err().map(|_| Instant::now() + RETRY);
                (origin, (version, retry))
            });
            asked.extend(
                stream::iter(comparisons).buffer_unordered(MAX_IN_FLIGHT).collect::<Vec<_>>().await,
            );
            sleep(PERIOD).await;
        }
    }

    async fn compare(&self, file: Arc<WatchedFile>) -> Result<()> {
        let mut request = Request::query(file.live().origin(), Type::SOA, self.key.as_ref());
        let reply = request.over_udp(self.to, self.source).await?;
        let theirs = request.read_soa(&reply)?;
        Ok(spawn_blocking(move || file.overtake(theirs)).await?)
    }
}
