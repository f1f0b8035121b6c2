//! The rows about starting, following the API server and doing nothing.

use std::net::SocketAddr;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use portolan_load::cluster::{Move, Service};
use portolan_load::questions::Unique;

use super::Bench;
use super::results::median;
use super::rounds::{Lane, Transport};
use super::servers::Kind::{CoreDns, CoreDnsUncached, Portolan};
use super::servers::Running;
use super::targets::{IDLE, MEMORY, SYNC, SYNC_API, WRITE_CROWD, WRITE_TRIO};
use crate::rig::changes::Witness;
use crate::rig::dns::gives;
use crate::rig::usage::{CpuMeter, peak_resident_mib};
use crate::wait::PATIENCE;

/// At the default length this spans the servers' periodic work, such as `reload`'s check.
const IDLE_ROUNDS: u32 = 30;
const WRITES_PER_ROUND: u32 = 40;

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
        for who in self.turns(chosen.len()).map(|index| &chosen[index]) {
            let plan = self.plan_alone(who)?;
            let meter = CpuMeter::start(&[plane.apiserver.id(), plane.etcd.id()]);
            let start = Instant::now();
            let mut running = plan.spawn()?;
            running.wait_ready(&self.rig.cluster)?;
            self.record(SYNC, who, milliseconds(start.elapsed()));
            self.record(SYNC_API, who, milliseconds(meter.used()));
        }
        for who in chosen.iter().filter(|who| self.profiles(who)) {
            let mut running = self.plan_alone(who)?.spawn()?;
            running.server.process.freeze()?;
            self.profile(SYNC, &[running.pid()], || {
                running.server.process.thaw()?;
                running.wait_ready(&self.rig.cluster)
            })?;
        }
        Ok(())
    }

    /// One server at a time, so that none waits for the core while another takes the same change.
    pub fn writes(&self) -> Result<()> {
        let (chosen, cluster) = (self.chosen(&[Portolan, CoreDnsUncached]), &self.rig.cluster);
        let mut changes = (0..).map(Move);
        for who in self.slow_turns(chosen.len()).map(|index| &chosen[index]) {
            let running = self.start(who)?;
            sleep(self.round_time() / 2);
            for (measure, service) in [(WRITE_TRIO, cluster.trio()), (WRITE_CROWD, cluster.crowd())]
            {
                let round = changes.by_ref().take(WRITES_PER_ROUND as usize);
                let times =
                    round.map(|change| self.time_write(running.server.address, &service, change));
                let times = times.collect::<Result<Vec<_>>>()?;
                self.record(measure, who, median(times.into_iter()).unwrap_or_default());
            }
        }
        Ok(())
    }

    fn time_write(&self, server: SocketAddr, service: &Service, change: Move) -> Result<f64> {
        sleep(self.round_time() / WRITES_PER_ROUND / 2);
        let (api, slice) = (&self.rig.plane.api, service.slice_after(change).manifest());
        let (name, start) = (service.mover_domain(), Instant::now());
        thread::scope(|scope| {
            let write = scope.spawn(|| api.apply(&slice));
            while !gives(server, &name, change.address()) && start.elapsed() < PATIENCE {
                sleep(Duration::from_micros(100));
            }
            let time = start.elapsed();
            write.join().expect("the writer does not panic")?;
            ensure!(time < PATIENCE, "{name} never took its new address");
            Ok(milliseconds(time))
        })
    }

    pub fn memory(&mut self) -> Result<()> {
        for _ in self.slow_turns(1) {
            let fleet = self.start_all(&[Portolan, CoreDns])?;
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
