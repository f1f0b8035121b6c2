//! Puts servers under load in alternating rounds.

use std::net::SocketAddr;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use portolan_load::questions::{Mix, Questions};
use portolan_load::udp::Pace;
use portolan_load::{Tally, tcp, udp};

use super::Bench;
use super::results::Sample;
use super::servers::{Contender, Running};
use super::targets::Measure;
use super::turns::{TURNS_PER_ROUND, paused, resumed, turns};
use crate::rig::usage::CpuMeter;

pub const IN_FLIGHT: usize = 128;

/// One server under one kind of load.
pub struct Lane {
    pub measure: Measure,
    pub who: Contender,
    address: SocketAddr,
    pub pids: Vec<u32>,
    questions: Box<dyn Questions>,
    pub transport: Transport,
}

#[derive(Clone, Copy)]
pub enum Transport {
    Udp(Pace),
    Tcp,
}

#[derive(Default)]
pub struct Round {
    pub tally: Tally,
    cpu: Duration,
    /// How many queries reached the upstream.
    pub forwarded: u64,
}

impl Lane {
    /// Over UDP, as fast as the server goes.
    pub fn new(measure: Measure, running: &Running, questions: impl Questions + 'static) -> Self {
        Self {
            measure,
            who: running.who.clone(),
            address: running.server.address,
            pids: vec![running.pid()],
            questions: Box::new(questions),
            transport: Transport::Udp(Pace::Window(IN_FLIGHT)),
        }
    }

    pub fn for_each(measure: Measure, fleet: &[Running], mix: &Mix) -> Vec<Self> {
        fleet.iter().map(|running| Self::new(measure, running, mix.clone())).collect()
    }

    pub fn over(self, transport: Transport) -> Self {
        Self { transport, ..self }
    }

    /// One wrong answer ends the benchmark.
    pub fn load(&mut self, time: Duration) -> Result<Tally> {
        let (address, questions) = (self.address, &mut *self.questions);
        let tally = match self.transport {
            Transport::Udp(pace) => udp::run(address, questions, pace, &|so_far| so_far < time)?,
            Transport::Tcp => tcp::run(address, questions, IN_FLIGHT, time)?,
        };
        if let Some(first) = &tally.first_wrong {
            bail!("{} gave {} wrong answers, the first {first}", self.who.label, tally.wrong);
        }
        ensure!(tally.right > 0, "{} gave no answer", self.who.label);
        Ok(tally)
    }
}

impl Round {
    pub fn rate(&self) -> Sample {
        Sample {
            value: self.tally.right as f64 / self.cpu.as_secs_f64(),
            core: Some(self.cpu.div_duration_f64(self.tally.elapsed)),
        }
    }
}

impl Bench {
    /// Records each lane's answers per CPU-second.
    pub fn race(&self, lanes: &mut [Lane]) -> Result<()> {
        self.each_round(lanes, |lanes| {
            let rounds = self.quiet_round(lanes)?;
            self.record_rates(lanes, &rounds);
            Ok(())
        })
    }

    /// Warms the lanes up, runs the rounds, and profiles Portolan's lanes if that was asked for.
    pub fn each_round(
        &self,
        lanes: &mut [Lane],
        mut round: impl FnMut(&mut [Lane]) -> Result<()>,
    ) -> Result<()> {
        lanes.iter_mut().try_for_each(|lane| lane.load(self.round_time()).map(drop))?;
        (0..self.options.rounds).try_for_each(|_| round(lanes))?;
        lanes.iter_mut().try_for_each(|lane| self.profile_lane(lane))
    }

    pub fn profile_lane(&self, lane: &mut Lane) -> Result<()> {
        self.profile(lane.measure, &lane.who.clone(), &lane.pids.clone(), || {
            lane.load(self.round_time() * 3).map(drop)
        })
    }

    /// One round of every lane. Only the server whose turn it is runs, and the control plane only
    /// between laps, since its chores would stall the generator.
    pub fn quiet_round(&self, lanes: &mut [Lane]) -> Result<Vec<Round>> {
        let mut rounds: Vec<_> = lanes.iter().map(|_| Round::default()).collect();
        let servers: Vec<_> = lanes.iter().flat_map(|lane| lane.pids.clone()).collect();
        let plane = [self.rig.plane.apiserver.id(), self.rig.plane.etcd.id()];
        let mut order = turns(TURNS_PER_ROUND, lanes.len());
        paused(&servers, || {
            (0..TURNS_PER_ROUND).try_for_each(|_| {
                sleep(self.turn_time() / 4);
                paused(&plane, || {
                    order.by_ref().take(lanes.len()).try_for_each(|at| {
                        let lane = &mut lanes[at];
                        resumed(&lane.pids.clone(), || self.turn(lane, &mut rounds[at]))
                    })
                })
            })
        })?;
        Ok(rounds)
    }

    /// Loads the lane for one turn, and adds that to its round.
    pub fn turn(&self, lane: &mut Lane, round: &mut Round) -> Result<()> {
        // A pause leaves cold caches and timers that are due, which cost a large server more.
        let lead_in = lane.load(self.turn_time() / 2)?;
        let (meter, forwarded) = (CpuMeter::start(&lane.pids), self.rig.upstream.queries());
        let tally = lane.load(self.turn_time())?;
        round.cpu += meter.used();
        round.forwarded += self.rig.upstream.queries() - forwarded;
        if lead_in.lost + tally.lost > 0 {
            self.note(lane, "left some queries unanswered");
        }
        if tally.hang_ups > 0 {
            self.note(lane, "kept closing the connection, which was then opened again");
        }
        round.tally.add(tally);
        Ok(())
    }

    pub fn turn_time(&self) -> Duration {
        self.round_time() / u32::from(TURNS_PER_ROUND)
    }

    pub fn record_rates(&self, lanes: &[Lane], rounds: &[Round]) {
        for (lane, round) in lanes.iter().zip(rounds) {
            self.record(lane.measure, &lane.who, round.rate());
        }
    }

    pub fn record(&self, measure: Measure, who: &Contender, sample: impl Into<Sample>) {
        self.results.borrow_mut().add(measure, who, sample);
    }

    /// Says, below the tables, what a reader must know about a figure.
    pub fn note(&self, lane: &Lane, what: &str) {
        self.results
            .borrow_mut()
            .note(format!("{}: {} {what}.", lane.measure.title, lane.who.label));
    }
}
