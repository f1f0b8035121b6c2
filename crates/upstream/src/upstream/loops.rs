//! Finds an upstream that sends our queries back to us, by sending it a name that nobody can guess.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use portolan_wire::{Name, NameBuf, Rcode, Type};
use tokio::sync::{Notify, watch};
use tokio::time::sleep;

use super::Upstream;
use crate::key::Key;
use crate::transport::{Exchange, Heard};
use crate::{Request, lock};

/// The zone of the block, once it is listening and if it wants probes.
pub(crate) type ProbeZone = watch::Receiver<Option<NameBuf>>;

/// Between probes of an upstream that loops or keeps failing.
const INTERVAL: Duration = Duration::from_secs(10);

/// At the start, an unanswered probe is repeated sooner: the upstream may be starting too.
const EARLY_INTERVAL: Duration = Duration::from_secs(1);
const EARLY_PROBES: usize = 3;

#[derive(Default)]
pub(crate) struct Loops {
    looping: AtomicBool,
    /// The outstanding probe. The first query that matches it clears it, so it cannot be replayed.
    probe: Mutex<Option<NameBuf>>,
    probe_wanted: Notify,
}

impl Loops {
    pub fn is_looping(&self) -> bool {
        self.looping.load(Relaxed)
    }

    pub(super) fn request_probe(&self) {
        self.probe_wanted.notify_one();
    }
}

impl<T: Exchange> Upstream<T> {
    /// Whether `name` is the probe that was sent to this upstream, which is then not used.
    pub fn catch_probe(&self, name: Name<'_>) -> bool {
        let caught = lock(&self.loops.probe).take_if(|probe| probe.as_name() == name).is_some();
        if caught && !self.loops.looping.swap(true, Relaxed) {
            let cure = if self.endpoint.address.ip().is_loopback() {
                "If the address is from the node's /etc/resolv.conf, set the kubelet's resolvConf \
                 to a file with the real resolvers, such as /run/systemd/resolve/resolv.conf; or \
                 name them in `forward` or --upstream"
            } else {
                "Stop it from forwarding these names here, or name another resolver in `forward` \
                 or --upstream"
            };
            tracing::error!(
                "loop: upstream {} sends queries for {} back to this server, and is not used until \
                 it stops. Other names are still served. {cure}",
                self.to,
                self.config.from,
            );
        }
        caught
    }

    pub(super) async fn probe_for_loops(&self, mut zone: ProbeZone) {
        let Ok(Some(zone)) = zone.wait_for(Option::is_some).await.map(|zone| zone.clone()) else {
            return;
        };
        // The probe must be a name that both the block and this directive take.
        let (zone, from) = (zone.as_name(), self.config.from.as_name());
        let zone = if zone.is_within(from) { zone } else { from };
        for _ in 0..EARLY_PROBES {
            if self.probe(zone).await {
                break;
            }
            sleep(EARLY_INTERVAL).await;
        }
        loop {
            // A loop that forms later shows as queries that are never answered.
            if !self.loops.is_looping() {
                self.loops.probe_wanted.notified().await;
                self.probe(zone).await;
            }
            sleep(INTERVAL).await;
            if self.loops.is_looping() {
                self.probe(zone).await;
            }
        }
    }

    /// Says whether the probe told us anything.
    async fn probe(&self, zone: Name<'_>) -> bool {
        let labels = [(); 2].map(|()| rand::random::<u64>().to_string());
        let Ok(name) = NameBuf::join(labels.iter().map(String::as_bytes), zone) else {
            return true;
        };
        let key = Key::new(Request::new(name.as_name(), Type::HINFO));
        *lock(&self.loops.probe) = Some(name);
        let heard = self.ping(&key, true, self.config.read_timeout).await;
        let came_back = lock(&self.loops.probe).take().is_none();
        // A SERVFAIL may be from another replica that is caught in the same loop.
        let resolved =
            matches!(&heard, Ok(Heard::Answer(answer)) if answer.rcode != Rcode::SERVFAIL);
        if resolved && !came_back && self.loops.looping.swap(false, Relaxed) {
            tracing::info!("loop: upstream {} no longer loops, and is used again", self.to);
        }
        came_back || heard.is_ok()
    }
}
