//! The rows about starting, following the API server and doing nothing.

use std::net::SocketAddr;
use std::sync::mpsc;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use portolan_load::cluster::{Move, Service};
use portolan_load::questions::Unique;
use testbed::wait::PATIENCE;

use super::results::median;
use super::rounds::{Lane, Transport};
use super::servers::Kind::{CoreDns, CoreDnsUncached, Portolan};
use super::servers::Running;
use super::targets::{IDLE, MEMORY, SYNC, SYNC_API, WRITE_CROWD, WRITE_TRIO};
use super::turns::{TURNS_PER_ROUND, paused, resumed, turns};
use super::{Bench, run_on};
use crate::rig::changes::Witness;
use crate::rig::dns::gives;
use crate::rig::usage::{CpuMeter, peak_resident_mib};

/// At the default length this spans the servers' periodic work, such as `reload`'s check.
const IDLE_ROUNDS: u32 = 30;
const SYNC_ROUNDS: u32 = 2;
const WRITES_PER_TURN: usize = 12;

/// Asking takes time from the server's core, so a quicker server must not be asked more often.
const ASK_EVERY: Duration = Duration::from_micros(500);

/// Each restarts the API server, and memory hardly varies.
const MOST_MEMORY_ROUNDS: u16 = 3;

impl Bench {
    pub fn idle(&self) -> Result<()> {
        let fleet = self.start_all(&[Portolan, CoreDns])?;
        sleep(self.round_time() * 5);
        let meters: Vec<_> =
            fleet.iter().map(|running| CpuMeter::start(&[running.pid()])).collect();
        let start = Instant::now();
        sleep(self.round_time() * IDLE_ROUNDS);
        for (running, meter) in fleet.iter().zip(meters) {
            self.record(IDLE, &running.who, meter.used().div_duration_f64(start.elapsed()) * 60e3);
        }
        Ok(())
    }

    pub fn sync(&self) -> Result<()> {
        let (chosen, plane) = (self.chosen(&[Portolan, CoreDns]), &self.rig.plane);
        for who in turns(self.options.rounds, chosen.len()).map(|index| &chosen[index]) {
            let plan = self.plan_alone(who)?;
            let meter = CpuMeter::start(&[plane.apiserver.id(), plane.etcd.id()]);
            let start = Instant::now();
            let mut running = plan.spawn()?;
            running.wait_ready(&self.rig.cluster)?;
            self.record(SYNC, who, milliseconds(start.elapsed()));
            // The API server's own chores go on meanwhile, so each sync is metered equally long.
            sleep((self.round_time() * SYNC_ROUNDS).saturating_sub(start.elapsed()));
            self.record(SYNC_API, who, milliseconds(meter.used()));
        }
        for who in chosen.iter().filter(|who| self.profiles(who)) {
            self.profile_sync(SYNC, self.plan_alone(who)?, &self.rig.cluster)?;
        }
        Ok(())
    }

    /// One server runs at a time, so that none waits for the core while another takes the change.
    pub fn writes(&self) -> Result<()> {
        let (chosen, cluster) = (self.chosen(&[Portolan, CoreDnsUncached]), &self.rig.cluster);
        // The API server tends to tell its watchers in the order that they came, even stopped ones.
        let mirrored = chosen.iter().chain(chosen.iter().rev());
        let fleet: Vec<_> = mirrored.map(|who| self.start(who)).collect::<Result<_>>()?;
        let pids: Vec<_> = fleet.iter().map(Running::pid).collect();
        let mut changes = (0..).map(Move);
        sleep(self.round_time());
        for (measure, service) in [(WRITE_TRIO, cluster.trio()), (WRITE_CROWD, cluster.crowd())] {
            let mut turn = |running: &Running, times: &mut Vec<f64>| {
                let address = running.server.address;
                // The first write waits for the server to catch up, and does not count.
                for (number, change) in (0..=WRITES_PER_TURN).zip(&mut changes) {
                    let time = self.time_write(address, &service, change)?;
                    times.extend((number > 0).then_some(time));
                }
                Ok(())
            };
            for _ in 0..self.options.rounds {
                let mut times = vec![Vec::new(); fleet.len()];
                paused(&pids, || {
                    turns(TURNS_PER_ROUND, fleet.len()).try_for_each(|at| {
                        resumed(&[pids[at]], || turn(&fleet[at], &mut times[at]))
                    })
                })?;
                for (who, (first, twin)) in chosen.iter().zip(times.iter().zip(times.iter().rev()))
                {
                    let time = median(first.iter().chain(twin).copied());
                    self.record(measure, who, time.expect("a round has writes"));
                }
            }
        }
        Ok(())
    }

    fn time_write(&self, server: SocketAddr, service: &Service, change: Move) -> Result<f64> {
        let (api, slice) = (&self.rig.plane.api, service.slice_after(change).manifest());
        let (name, core) = (service.mover_domain(), self.cores.server);
        let (start_sender, start) = mpsc::sync_channel::<Instant>(0);
        let ask = move || {
            // On the API server's core it would see the answer only when that has finished its work.
            run_on(core)?;
            let start = start.recv()?;
            // Each write has its own phase, so that the times do not fall on a grid.
            let mut due = start + ASK_EVERY.mul_f64(rand::random());
            loop {
                sleep(due.saturating_duration_since(Instant::now()));
                let (is_new, time) = (gives(server, &name, change.address()), start.elapsed());
                ensure!(time < PATIENCE, "{name} never took its new address");
                if is_new {
                    return Ok(milliseconds(time));
                }
                due += ASK_EVERY;
            }
        };
        thread::scope(|scope| {
            let asker = scope.spawn(ask);
            sleep(self.turn_time() / 20);
            _ = start_sender.send(Instant::now());
            api.apply(&slice)?;
            asker.join().expect("the asker does not panic")
        })
    }

    pub fn memory(&mut self) -> Result<()> {
        for _ in 0..self.options.rounds.min(MOST_MEMORY_ROUNDS) {
            let fleet = self.start_all(&[Portolan, CoreDnsUncached])?;
            fleet.iter().try_for_each(|running| self.load_in_every_way(running))?;
            self.rig.plane.restart_apiserver()?;
            let witness = Witness::create(&self.rig.plane.api, &self.rig.cluster, None)?;
            for running in &fleet {
                witness.wait_for(running.server.address)?;
                Lane::new(MEMORY, running, self.mix.clone()).load(self.round_time())?;
                self.record(MEMORY, &running.who, peak_resident_mib(running.pid())?);
            }
        }
        Ok(())
    }

    /// The unique names fill the cache.
    fn load_in_every_way(&self, running: &Running) -> Result<()> {
        let mix = || Lane::new(MEMORY, running, self.mix.clone());
        let unique = Lane::new(MEMORY, running, Unique::default());
        let mut lanes = [unique, mix(), mix().over(Transport::Tcp)];
        lanes.iter_mut().try_for_each(|lane| lane.load(self.round_time()).map(drop))
    }
}

pub fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}
