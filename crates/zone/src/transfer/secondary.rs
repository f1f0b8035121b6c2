//! Keeps a copy of a primary's zone up to date (RFC 1034, 4.3.5).

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use portolan_wire::{Name, Query, Section, Type, frame};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::{Mutex, Notify, Semaphore};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, timeout};
use tracing::{info, warn};

use super::incoming::{Incoming, read_reply};
use crate::{LiveZone, Soa, Zone, is_newer};

/// How long a primary may take to connect or to send a message, and for a whole transfer.
const STEP_TIMEOUT: Duration = Duration::from_secs(5);
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(300);

/// The least time between two checks, whatever the SOA says and however many notifications come.
const MIN_INTERVAL: Duration = Duration::from_secs(1);

/// While there is no zone to serve, the wait after each failure doubles up to this.
const MAX_BACKOFF: Duration = Duration::from_secs(10);

/// Zones that are checked or transferred at once. Primaries limit their connections too.
static TURNS: Semaphore = Semaphore::const_new(8);

/// This keeps one zone up to date with its primaries.
pub struct Secondary {
    primaries: Vec<SocketAddr>,
    live: Arc<LiveZone>,
    notified: Notify,
    /// Several blocks may share a zone, and the one that holds this follows it.
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// When a primary last said that the zone is current.
    confirmed: Option<Instant>,
    /// The last error that was logged.
    error: Option<String>,
}

impl Secondary {
    /// Asks nothing until [`Self::follow`] or [`Self::refresh`].
    pub fn new(origin: Name<'_>, primaries: &[SocketAddr]) -> Self {
        let (notified, progress) = Default::default();
        Self { primaries: primaries.into(), live: LiveZone::new(origin), notified, progress }
    }

    /// Returns the zone that it keeps up to date.
    pub fn live(&self) -> &Arc<LiveZone> {
        &self.live
    }

    /// Takes a NOTIFY, and returns whether its sender is one of the primaries.
    pub fn notify(&self, from: IpAddr) -> bool {
        let is_primary = self.primaries.iter().any(|primary| primary.ip() == from);
        if is_primary {
            self.notified.notify_one();
        }
        is_primary
    }

    /// Checks the primaries now, at each notification, and as the SOA's timers say. It never returns.
    pub async fn follow(self: Arc<Self>) {
        let mut progress = self.progress.lock().await;
        let (origin, mut backoff) = (self.live.origin(), MIN_INTERVAL);
        let seconds = |count: u32| Duration::from_secs(count.into());
        loop {
            match self.refresh().await.map_err(|error| error.to_string()) {
                Ok(()) => *progress = Progress { confirmed: Some(Instant::now()), error: None },
                Err(error) if progress.error.as_ref() == Some(&error) => {}
                Err(error) => {
                    warn!("plugin/secondary: cannot transfer {origin} from {error}");
                    progress.error = Some(error);
                }
            }
            let age = progress.confirmed.map_or(Duration::ZERO, |at| at.elapsed());
            let wait = match self.live.load().map(|zone| zone.soa()) {
                // The jitter keeps replicas, and zones that began together, from asking together.
                Some(soa) if progress.error.is_none() => {
                    backoff = MIN_INTERVAL;
                    seconds(soa.refresh).mul_f64(rand::random_range(0.9..1.0))
                }
                Some(soa) if age < seconds(soa.expire) => {
                    seconds(soa.retry).min(seconds(soa.expire) - age)
                }
                expired => {
                    if expired.is_some() {
                        self.live.replace(None);
                        warn!("plugin/secondary: {origin} has expired, so its names get SERVFAIL");
                    }
                    let next = MAX_BACKOFF.min(2 * backoff);
                    std::mem::replace(&mut backoff, next)
                }
            };
            sleep(MIN_INTERVAL).await;
            _ = timeout(wait.saturating_sub(MIN_INTERVAL), self.notified.notified()).await;
        }
    }

    /// Asks each primary for its serial, and transfers the zone from the first that has a newer one.
    /// It fails if no primary confirms the zone.
    pub async fn refresh(&self) -> Result<()> {
        let _turn = TURNS.acquire().await;
        let mut errors = Vec::new();
        for &primary in &self.primaries {
            let updated = timeout(TRANSFER_TIMEOUT, self.update_from(primary)).await;
            match updated.context("the transfer takes too long").flatten() {
                Ok(true) => break,
                // Another primary may be ahead of this one.
                Ok(false) => {}
                Err(error) => errors.push(format!("{primary}: {error:#}")),
            }
        }
        let is_failing = errors.len() == self.primaries.len();
        self.live.set_failing(is_failing);
        if is_failing { Err(anyhow!(errors.join("; nor from "))) } else { Ok(()) }
    }

    /// Returns whether the primary had a newer zone.
    async fn update_from(&self, primary: SocketAddr) -> Result<bool> {
        let origin = self.live.origin();
        if let Some(ours) = self.live.load().map(|zone| zone.soa().serial) {
            let (mut stream, id) = ask(primary, origin, Type::SOA).await?;
            let answer = read_reply(&receive(&mut stream).await?, id)?;
            ensure!(answer.authoritative, "it does not have the zone");
            let soa = answer.section(Section::Answer).find(|record| record.rtype == Type::SOA);
            let theirs =
                soa.and_then(|soa| Soa::read(soa.data)).context("it sent no SOA record")?;
            if !is_newer(theirs.serial, ours) {
                return Ok(false);
            }
        }
        let zone = transfer(primary, origin).await?;
        let (records, serial) = (zone.record_count(), zone.soa().serial);
        self.live.replace(Some(zone));
        info!(
            "plugin/secondary: transferred {origin} from {primary}: serial {serial}, {records} records"
        );
        Ok(true)
    }
}

async fn transfer(primary: SocketAddr, origin: Name<'_>) -> Result<Zone> {
    let (mut stream, id) = ask(primary, origin, Type::AXFR).await?;
    let mut incoming = Incoming::new(id, origin);
    loop {
        let message = receive(&mut stream).await?;
        // Building a large zone would hold up the queries on this thread.
        let (zone, rest) = spawn_blocking(move || (incoming.receive(&message), incoming)).await?;
        match zone? {
            Some(zone) => return Ok(zone),
            None => incoming = rest,
        }
    }
}

/// Sends one query over a new connection, and returns that with the query's ID.
async fn ask(primary: SocketAddr, origin: Name<'_>, qtype: Type) -> Result<(TcpStream, u16)> {
    let (id, mut bytes) = (rand::random(), Vec::new());
    let query = Query { recursion_desired: false, ..Query::new(id, origin, qtype) };
    frame(&mut bytes, |out| query.write(out));
    let connected = timeout(STEP_TIMEOUT, TcpStream::connect(primary)).await;
    let mut stream = connected.context("it does not take a TCP connection")??;
    stream.write_all(&bytes).await?;
    Ok((stream, id))
}

async fn receive(stream: &mut TcpStream) -> Result<Vec<u8>> {
    let read = async {
        let mut message = vec![0; stream.read_u16().await?.into()];
        stream.read_exact(&mut message).await.map(|_| message)
    };
    timeout(STEP_TIMEOUT, read).await.context("it does not reply")?.context("the connection ended")
}
