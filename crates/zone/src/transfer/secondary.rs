//! Keeps a copy of a primary's zone up to date (RFC 1034, 4.3.5).
//!
//! Each of a zone's primaries is followed on its own, so none waits for another that is silent.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use portolan_corefile::config::TsigKey;
use portolan_wire::{Name, Type};
use tokio::sync::{Mutex, Notify, watch};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, timeout};
use tracing::{info, warn};

use super::exchange::Request;
use super::incoming::Incoming;
use super::primary::Primary;
use crate::{LiveZone, Soa, is_newer};

const TRANSFER_TIMEOUT: Duration = Duration::from_secs(300);

/// A transfer that falls [`MAX_LAG`] behind this many bytes a second keeps no other primary waiting.
const MIN_RATE: f64 = 100_000.0;
const MAX_LAG: Duration = Duration::from_secs(2);

/// The least time between two checks, whatever the SOA says and however many notifications come.
const MIN_INTERVAL: Duration = Duration::from_secs(1);

/// While there is no zone to serve, the wait after each failure doubles up to this.
const MAX_BACKOFF: Duration = Duration::from_secs(10);

/// Each primary is asked this long after the one listed before it, which is thus preferred.
const HEAD_START: Duration = Duration::from_millis(100);

/// Keeps one zone up to date with its primaries.
pub struct Secondary {
    links: Vec<Link>,
    live: Arc<LiveZone>,
    /// When a primary last said that the zone is current.
    confirmed: watch::Sender<Instant>,
    /// Held while a transfer arrives at a fair pace, so that only one copy is built at a time.
    receiving: Mutex<()>,
    /// Several blocks may share a zone, and the one that holds this follows it.
    following: Mutex<()>,
}

/// One of the zone's primaries.
struct Link {
    primary: Arc<Primary>,
    delay: Duration,
    notified: Notify,
    is_failing: AtomicBool,
}

fn seconds(count: u32) -> Duration {
    Duration::from_secs(count.into())
}

impl Secondary {
    /// Asks nothing until [`Self::follow`] or [`Self::refresh`].
    pub fn new(origin: Name<'_>, primaries: &[SocketAddr]) -> Self {
        let links = primaries.iter().zip(0..).map(|(&address, place)| Link {
            primary: Primary::at(address),
            delay: place * HEAD_START,
            notified: Notify::new(),
            is_failing: false.into(),
        });
        let (receiving, following) = Default::default();
        let confirmed = watch::Sender::new(Instant::now());
        Self {
            links: links.collect(),
            live: LiveZone::new(origin),
            confirmed,
            receiving,
            following,
        }
    }

    /// Returns the zone that it keeps up to date.
    pub fn live(&self) -> &Arc<LiveZone> {
        &self.live
    }

    /// Tells whether `address` is that of a primary.
    pub fn has_primary(&self, address: IpAddr) -> bool {
        self.links.iter().any(|link| link.primary.address.ip() == address)
    }

    /// Takes a NOTIFY.
    pub fn notify(&self) {
        self.links.iter().for_each(|link| link.notified.notify_one());
    }

    /// Checks the primaries now, at each notification, and as the SOA's timers say. It never returns.
    pub async fn follow(self: Arc<Self>, key: Option<Arc<TsigKey>>) {
        let _following = self.following.lock().await;
        let links = self.links.iter().map(|link| Box::pin(self.follow_one(link, key.as_deref())));
        tokio::join!(join_all(links), self.expire());
    }

    /// Brings the zone up to date from whichever primary answers first.
    pub async fn refresh(&self, key: Option<&TsigKey>) -> Result<()> {
        let attempts = self.links.iter().map(|link| async move {
            self.update(link, key).await.map_err(|e| format!("{}: {e:#}", link.primary.address))
        });
        let (mut attempts, mut errors) = (FuturesUnordered::from_iter(attempts), Vec::new());
        while let Some(attempt) = attempts.next().await {
            let Err(error) = attempt else { return Ok(()) };
            errors.push(error);
        }
        Err(anyhow!(errors.join("; nor from ")))
    }

    fn soa(&self) -> Option<Soa> {
        self.live.pin().as_ref().map(|zone| zone.soa())
    }

    async fn follow_one(&self, link: &Link, key: Option<&TsigKey>) {
        let (origin, address) = (self.live.origin(), link.primary.address);
        let (mut logged, mut backoff) = (None, MIN_INTERVAL);
        loop {
            // Most of a zone's life is spent waiting, and that should hold little memory.
            let error = Box::pin(self.update(link, key)).await.err().map(|e| format!("{e:#}"));
            if let Some(error) = error.as_ref().filter(|_| error != logged) {
                warn!("plugin/secondary: cannot transfer {origin} from {address}: {error}");
            }
            link.is_failing.store(error.is_some(), Relaxed);
            self.live.set_failing(self.links.iter().all(|link| link.is_failing.load(Relaxed)));
            let wait = match self.soa() {
                // The jitter keeps replicas, and zones that began together, from asking together.
                Some(soa) if error.is_none() => {
                    backoff = MIN_INTERVAL;
                    self.confirmed.send_replace(Instant::now());
                    seconds(soa.refresh).mul_f64(rand::random_range(0.9..1.0))
                }
                Some(soa) => seconds(soa.retry),
                None => {
                    let next = MAX_BACKOFF.min(2 * backoff);
                    std::mem::replace(&mut backoff, next)
                }
            };
            logged = error;
            sleep(MIN_INTERVAL).await;
            _ = timeout(wait.saturating_sub(MIN_INTERVAL), link.notified.notified()).await;
        }
    }

    /// Drops the zone once every primary fails, and none has confirmed it for the SOA's expire time.
    async fn expire(&self) {
        let mut confirmed = self.confirmed.subscribe();
        loop {
            let age = confirmed.borrow_and_update().elapsed();
            let left = self.soa().map(|soa| seconds(soa.expire).saturating_sub(age));
            if left == Some(Duration::ZERO) && self.live.is_failing() {
                self.live.replace(None);
                let origin = self.live.origin();
                warn!("plugin/secondary: {origin} has expired, so its names get SERVFAIL");
                self.notify();
            }
            let wait = left.map_or(Duration::MAX, |left| left.max(MIN_INTERVAL));
            _ = timeout(wait, confirmed.changed()).await;
        }
    }

    /// Transfers the zone, unless ours is as new as this primary's.
    async fn update(&self, link: &Link, key: Option<&TsigKey>) -> Result<()> {
        sleep(link.delay).await;
        loop {
            drop(self.receiving.lock().await);
            let ours = self.soa();
            if let Some(ours) = ours {
                let theirs = link.primary.soa(self.live.origin(), key).await?;
                if !is_newer(theirs.serial, ours.serial) {
                    return Ok(());
                }
            }
            let _turn = link.primary.transfers.acquire().await;
            let transfer = timeout(TRANSFER_TIMEOUT, self.transfer(link, key, ours));
            if transfer.await.context("the transfer takes too long")?? {
                return Ok(());
            }
        }
    }

    /// Replaces the version `old`. It returns false if another primary's transfer came first.
    async fn transfer(&self, link: &Link, key: Option<&TsigKey>, old: Option<Soa>) -> Result<bool> {
        let (origin, address) = (self.live.origin(), link.primary.address);
        let claim = || self.receiving.try_lock().ok().filter(|_| self.soa() == old);
        if claim().is_none() {
            return Ok(false);
        }
        let mut request = Request::query(origin, Type::AXFR, key);
        let mut stream = request.connect(address).await?;
        let mut message = request.receive(&mut stream).await?;
        // Only a primary that has begun to send may keep the others waiting.
        let mut receiving = claim();
        if receiving.is_none() {
            return Ok(false);
        }
        let (mut incoming, mut lag) = (Incoming::new(request.id, origin), Duration::ZERO);
        let zone = loop {
            // Building a large zone would hold up the queries on this thread.
            let (zone, rest) =
                spawn_blocking(move || (incoming.receive(&message), incoming)).await?;
            if self.soa() != old {
                return Ok(false);
            }
            if let Some(zone) = zone? {
                break zone;
            }
            let began = Instant::now();
            (incoming, message) = (rest, request.receive(&mut stream).await?);
            let earned = Duration::from_secs_f64(message.len() as f64 / MIN_RATE);
            lag = (lag + began.elapsed()).saturating_sub(earned);
            if lag > MAX_LAG {
                drop(receiving.take());
            }
        };
        request.finish()?;
        let (records, serial) = (zone.record_count(), zone.soa().serial);
        self.live.replace(Some(zone));
        info!(
            "plugin/secondary: transferred {origin} from {address}: serial {serial}, {records} records"
        );
        Ok(true)
    }
}
