//! The rows that measure a server under load.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use portolan_load::questions::{Mix, Unique};
use portolan_load::udp::Pace;
use portolan_load::zone;
use testbed::{sandbox, server};

use super::results::{Sample, median, number};
use super::rounds::{IN_FLIGHT, Lane, Round, Transport};
use super::servers::Kind::{CoreDns, CoreDnsUncached, Echo, Knot, Nsd, Portolan, Unbound};
use super::servers::{Contender, Running};
use super::targets::*;
use super::turns::{TURNS_PER_ROUND, turns};
use super::{Bench, Cores};
use crate::rig::changes::{CHANGES_PER_SECOND, Churn};
use crate::rig::dns::gives;

const MOST_REPEATS: usize = 5;

impl Bench {
    pub fn answers(&self) -> Result<()> {
        let fleet = self.start_all(&[Portolan, CoreDns, CoreDnsUncached, Knot, Nsd, Echo])?;
        let lane = |running: &Running| match running.who.kind {
            Echo => Lane::new(ANSWERS, running, self.mix.with_any_answer()),
            _ => Lane::new(ANSWERS, running, self.mix.clone()),
        };
        self.race(&mut fleet.iter().map(lane).collect::<Vec<_>>())?;
        let caching = fleet.iter().filter(|running| running.who.kind == CoreDns);
        for corefile in caching.filter_map(|running| running.corefile.as_ref()) {
            let count = |name| server::metric(corefile.metrics, name, &[]);
            let share = count("coredns_cache_hits_total")? / count("coredns_dns_requests_total")?;
            let note = format!(
                "CoreDNS gave {:.0}% of its cluster answers from its cache.",
                share * 100.0
            );
            self.results.borrow_mut().note(note);
        }
        Ok(())
    }

    pub fn zone(&self) -> Result<()> {
        let (text, mut fleet) = (zone::file(), Vec::new());
        let (name, address) = zone::host(zone::HOSTS - 1);
        for who in self.chosen(&[Portolan, CoreDnsUncached, Knot, Nsd]) {
            let mut running =
                self.plan_zone(&who, sandbox::address(), zone::ORIGIN, &text)?.spawn()?;
            let server = &mut running.server;
            server.process.wait_ready(|| {
                ensure!(gives(server.address, &name, address), "it has not loaded the zone");
                Ok(())
            })?;
            fleet.push(running);
        }
        self.race(&mut Lane::for_each(ZONE, &fleet, &Mix::zone()))
    }

    pub fn cached(&self) -> Result<()> {
        let fleet = self.start_all(&[Portolan, CoreDns, Unbound])?;
        self.race_cached(&mut Lane::for_each(CACHED, &fleet, &Mix::popular_outside()))
    }

    pub fn race_cached(&self, lanes: &mut [Lane]) -> Result<()> {
        self.each_round(lanes, |lanes| {
            // A round in which a cache filled, or its entries expired, measured something else.
            let has_misses = |round: &Round| round.forwarded > round.tally.right / 1000;
            let mut rounds = self.quiet_round(lanes)?;
            for _ in 0..MOST_REPEATS {
                if rounds.iter().any(has_misses) {
                    rounds = self.quiet_round(lanes)?;
                }
            }
            for (lane, _) in lanes.iter().zip(&rounds).filter(|(_, round)| has_misses(round)) {
                self.note(lane, "sent over 0.1% of the queries upstream");
            }
            self.record_rates(lanes, &rounds);
            Ok(())
        })
    }

    pub fn misses(&self) -> Result<()> {
        let fleet = self.start_all(&[Portolan, CoreDns, Unbound])?;
        let lanes = fleet.iter().map(|running| Lane::new(MISSES, running, Unique::default()));
        self.race(&mut lanes.collect::<Vec<_>>())
    }

    pub fn tcp(&self) -> Result<()> {
        let fleet = self.start_all(&[Portolan, CoreDns])?;
        let lanes = Lane::for_each(TCP, &fleet, &self.mix).into_iter();
        self.race(&mut lanes.map(|lane| lane.over(Transport::Tcp)).collect::<Vec<_>>())
    }

    pub fn latency(&self) -> Result<()> {
        let rate = self.top_rate_of_coredns()? / 2.0;
        self.results.borrow_mut().note(format!("Latency is at {} queries a second.", number(rate)));
        let fleet = self.start_all(&[Portolan, CoreDns])?;
        let mut lanes = Lane::for_each(P99, &fleet, &self.mix);
        for lane in &mut lanes {
            lane.load(self.round_time())?;
            lane.transport = Transport::Udp(Pace::Timed(rate));
        }
        self.each_round(&mut lanes, |lanes| {
            for (mut round, lane) in self.quiet_round(lanes)?.into_iter().zip(&*lanes) {
                for (measure, share) in [(P50, 0.5), (P99, 0.99)] {
                    self.record(measure, &lane.who, round.tally.latency(share).as_secs_f64() * 1e6);
                }
            }
            Ok(())
        })
    }

    fn top_rate_of_coredns(&self) -> Result<f64> {
        let program = self.options.coredns()?;
        let running = self.start(&Contender::new("CoreDNS", CoreDns, program))?;
        let mut rates = Vec::new();
        self.each_round(&mut [Lane::new(P99, &running, self.mix.clone())], |lanes| {
            let tally = &self.quiet_round(lanes)?[0].tally;
            rates.push(tally.right as f64 / tally.elapsed.as_secs_f64());
            Ok(())
        })?;
        Ok(median(rates.into_iter()).expect("there is at least one round"))
    }

    pub fn pods(&self) -> Result<()> {
        let fleet = self.start_all(&[Portolan, CoreDnsUncached])?;
        let mut lanes = Lane::for_each(POD_TRIO, &fleet, &Mix::pods(&[self.rig.cluster.trio()]));
        lanes.extend(Lane::for_each(POD_CROWD, &fleet, &Mix::pods(&[self.rig.cluster.crowd()])));
        self.race(&mut lanes)
    }

    pub fn record_of_uses(&self) -> Result<()> {
        for who in self.chosen(&[Portolan]) {
            let mut without = self.plan_alone(&who)?.args(&["--record-size=0"]).spawn()?;
            without.wait_ready(&self.rig.cluster)?;
            let with = self.start(&who)?;
            // The few come first, while the record has room for every name. The whole mix, from
            // a thousand clients, is more than it can hold.
            let few = Mix::first_services(&self.rig.cluster, 3);
            for (off, on, mix) in
                [(FEW_UNRECORDED, FEW_RECORDED, &few), (UNRECORDED, RECORDED, &self.mix)]
            {
                let lane = |measure, running| Lane::new(measure, running, mix.clone());
                self.race(&mut [lane(off, &without), lane(on, &with)])?;
            }
        }
        Ok(())
    }

    /// One server at a time, since the others would take their share of the core for each change.
    pub fn churn(&self) -> Result<()> {
        let (churn, api) = (Churn::new(&self.rig.cluster), &self.rig.plane.api);
        for who in self.chosen(&[Portolan]) {
            let running = self.start(&who)?;
            let mut lanes = [QUIET, CHURN].map(|what| Lane::new(what, &running, self.mix.clone()));
            lanes[0].load(self.round_time())?;
            let (mut changes, mut time) = (0, Duration::ZERO);
            for _ in 0..self.options.rounds {
                let mut rounds = [Round::default(), Round::default()];
                for at in turns(TURNS_PER_ROUND, lanes.len()) {
                    let (lane, round) = (&mut lanes[at], &mut rounds[at]);
                    if lane.measure == QUIET {
                        self.turn(lane, round)?;
                        continue;
                    }
                    churn.during(api, || {
                        let (before, start) = (churn.done(), Instant::now());
                        self.turn(lane, round)?;
                        changes += churn.done() - before;
                        time += start.elapsed();
                        anyhow::Ok(())
                    })?;
                }
                self.record_rates(&lanes, &rounds);
            }
            let pace = f64::from(changes) / time.as_secs_f64();
            if pace < 0.95 * f64::from(CHANGES_PER_SECOND) {
                self.note(&lanes[1], &format!("got only {pace:.0} changes a second"));
            }
            churn.during(api, || self.profile_lane(&mut lanes[1]))?;
        }
        Ok(())
    }

    /// Two processes on one port meet the kernel just as two workers do, and share no memory.
    pub fn workers(&self) -> Result<()> {
        let Cores { server, generator } = self.cores;
        for who in self.chosen(&[Portolan]) {
            let start = |address, workers| -> Result<Running> {
                let plan = self.plan(&who, address, &format!("{server},{generator}"))?;
                let mut running = plan.args(&["--workers", workers]).spawn()?;
                running.wait_ready(&self.rig.cluster).map(|()| running)
            };
            let shared = sandbox::address();
            let twins = [start(shared, "1")?, start(shared, "1")?];
            let single = start(sandbox::address(), "2")?;
            let lane = |measure, running| {
                let both_busy = Transport::Udp(Pace::Window(2 * IN_FLIGHT));
                Lane::new(measure, running, self.mix.clone()).over(both_busy)
            };
            let mut lanes = [lane(TWO_PROCESSES, &twins[0]), lane(TWO_WORKERS, &single)];
            lanes[0].pids.push(twins[1].pid());
            self.each_round(&mut lanes, |lanes| {
                for (round, lane) in self.quiet_round(lanes)?.iter().zip(&*lanes) {
                    self.record(lane.measure, &who, Sample { core: None, ..round.rate() });
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}
