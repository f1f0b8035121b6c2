//! The clients that keep asking, and the changes that keep coming, through every scenario.

use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use portolan_load::cluster::Move;
use portolan_load::questions::Mix;
use portolan_load::udp::{self, Pace, lookup};
use portolan_load::{PATIENCE, Tally};
use portolan_wire::Rcode;
use testbed::cluster::Api;
use testbed::wait::beside;

use crate::rig::changes::Churn;
use crate::rig::dns::{Corefile, probe};

/// How many of the latest changes are asked about.
const RECENT: u32 = 200;

pub struct Observers {
    pub server: SocketAddr,
    pub probes: Corefile,
    pub api: Api,
    pub churn: Churn,
    pub mix: Mix,
    pub queries_per_second: f64,
}

#[derive(Default)]
pub struct Seen {
    pub tally: Tally,
    pub failed_probes: u32,
}

impl Observers {
    /// Asks the cluster mix, follows the changes and probes, for as long as `fault` takes.
    pub fn watch<T>(&self, seen: &mut Seen, fault: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut followed = Tally::default();
        let follow = |stop: &AtomicBool| followed = self.follow_changes(stop);
        let result = beside(follow, || self.watch_mix(seen, fault));
        seen.tally.add(followed);
        result
    }

    /// Like [`Self::watch`], but does not ask for the names that change.
    pub fn watch_mix<T>(&self, seen: &mut Seen, fault: impl FnOnce() -> Result<T>) -> Result<T> {
        let (mut asked, pace) = (Ok(Tally::default()), Pace::Background(self.queries_per_second));
        let ask = |stop: &AtomicBool| {
            asked = udp::run(self.server, &mut self.mix.clone(), pace, &|_| !stop.load(SeqCst));
        };
        let probe = |stop: &AtomicBool| {
            while !stop.load(SeqCst) {
                let well =
                    probe(self.probes.health, "/health") && probe(self.probes.ready, "/ready");
                seen.failed_probes += u32::from(!well);
                sleep(Duration::from_millis(250));
            }
        };
        let result = self.churn.during(&self.api, || beside(ask, || beside(probe, fault)));
        seen.tally.add(asked?);
        result
    }

    /// Every Service must show its last change. Call it when the server has caught up.
    pub fn audit(&self, tally: &mut Tally) {
        let count = self.churn.services.len() as u32;
        for first in (0..count).map(Move) {
            let next = |shown: Option<Move>| shown.map_or(first, |shown| Move(shown.0 + count));
            self.check(first, tally, |shown| !self.churn.is_acknowledged(next(shown)));
        }
    }

    /// An answer may lag behind the API server, but must never go back.
    fn follow_changes(&self, stop: &AtomicBool) -> Tally {
        let (mut tally, mut newest) = (Tally::default(), vec![None; self.churn.services.len()]);
        while !stop.load(SeqCst) {
            let recent = Move(self.churn.done().saturating_sub(rand::random_range(..RECENT)));
            let newest = &mut newest[recent.0 as usize % self.churn.services.len()];
            self.check(recent, &mut tally, |shown| std::mem::replace(newest, shown) <= shown);
            sleep(Duration::from_millis(10));
        }
        tally
    }

    /// Asks which change the Service of `change` shows. It must be one of its own, and pass `test`.
    fn check(&self, change: Move, tally: &mut Tally, test: impl FnOnce(Option<Move>) -> bool) {
        let service = self.churn.service_of(change);
        let Ok((rcode, addresses)) = lookup(self.server, &service.mover_domain(), PATIENCE) else {
            tally.lost += 1;
            return;
        };
        let is_real = |shown: &Move| {
            self.churn.service_of(*shown) == service && self.churn.may_have_happened(*shown)
        };
        let shown = match (rcode, &addresses[..]) {
            (Rcode::NXDOMAIN, []) => Some(None),
            (Rcode::NOERROR, &[IpAddr::V4(address)]) => {
                Move::from_address(address).filter(is_real).map(Some)
            }
            _ => None,
        };
        if shown.is_some_and(test) {
            tally.right += 1;
        } else {
            tally.count_wrong(|| format!("{} A: {rcode} {addresses:?}", service.mover_domain()));
        }
    }
}
