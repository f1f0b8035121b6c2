//! Puts servers under load in alternating rounds.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use portolan_load::questions::{Mix, Questions};
use portolan_load::udp::Pace;
use portolan_load::{Tally, tcp, udp};

use super::Bench;
use super::results::Sample;
use super::servers::{Contender, Running};
use super::targets::Measure;
use crate::rig::usage::CpuMeter;

pub const IN_FLIGHT: usize = 128;

/// For rows that take many seconds for each sample.
const MOST_SLOW_ROUNDS: u16 = 3;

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
        self.alternate(lanes, |lane| {
            let round = self.quiet_round(lane)?;
            self.record(lane.measure, &lane.who, round.rate());
            Ok(())
        })
    }

    /// Takes turns, and then profiles Portolan's lanes if that was asked for.
    pub fn alternate(
        &self,
        lanes: &mut [Lane],
        turn: impl FnMut(&mut Lane) -> Result<()>,
    ) -> Result<()> {
        self.take_turns(lanes, turn)?;
        lanes.iter_mut().try_for_each(|lane| self.profile_lane(lane))
    }

    /// Warms every lane up, and then gives each its turn in each round.
    pub fn take_turns(
        &self,
        lanes: &mut [Lane],
        mut turn: impl FnMut(&mut Lane) -> Result<()>,
    ) -> Result<()> {
        for lane in &mut *lanes {
            lane.load(self.round_time())?;
        }
        self.turns(lanes.len()).try_for_each(|index| turn(&mut lanes[index]))
    }

    pub fn profile_lane(&self, lane: &mut Lane) -> Result<()> {
        if !self.profiles(&lane.who) {
            return Ok(());
        }
        self.profile(lane.measure, &lane.pids.clone(), || {
            lane.load(self.round_time() * 3).map(drop)
        })
    }

    /// Whose turn it is, through all rounds.
    pub fn turns(&self, count: usize) -> impl Iterator<Item = usize> + use<> {
        turns(self.options.rounds, count)
    }

    pub fn slow_turns(&self, count: usize) -> impl Iterator<Item = usize> + use<> {
        turns(self.options.rounds.min(MOST_SLOW_ROUNDS), count)
    }

    /// A round with the control plane paused, since its chores would stall the generator.
    pub fn quiet_round(&self, lane: &mut Lane) -> Result<Round> {
        lane.load(self.round_time() / 4)?;
        let plane = [&self.rig.plane.apiserver, &self.rig.plane.etcd];
        plane.iter().try_for_each(|process| process.freeze())?;
        let round = self.round(lane);
        plane.iter().try_for_each(|process| process.thaw())?;
        round
    }

    pub fn round(&self, lane: &mut Lane) -> Result<Round> {
        let (meter, forwarded) = (CpuMeter::start(&lane.pids), self.rig.upstream.queries());
        let tally = lane.load(self.round_time())?;
        let (cpu, forwarded) = (meter.used(), self.rig.upstream.queries() - forwarded);
        if tally.lost > 0 {
            self.note(lane, "left some queries unanswered");
        }
        if tally.hang_ups > 0 {
            self.note(lane, "kept closing the connection, which was then opened again");
        }
        Ok(Round { tally, cpu, forwarded })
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

/// Each round starts one further on, so that no server always comes first.
fn turns(rounds: u16, count: usize) -> impl Iterator<Item = usize> {
    (0..rounds.into()).flat_map(move |round: usize| (0..count).map(move |at| (round + at) % count))
}
