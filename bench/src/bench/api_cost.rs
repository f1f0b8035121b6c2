//! The rows about what replicas cost the API server: requests, bytes and CPU.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use testbed::cluster::relay::Relay;
use testbed::sandbox;

use super::Bench;
use super::lifecycle::milliseconds;
use super::results::{Results, number};
use super::servers::{Contender, Kind, Running};
use super::targets::{Measure, measure};
use crate::rig::changes::Witness;
use crate::rig::usage::{CpuMeter, peak_resident_mib};

pub const REQUESTS: Measure = measure("Requests", "in all");
const KILOBYTES: Measure = measure("Traffic", "kB");
pub const MEGABYTES: Measure = measure("Traffic", "MB");
pub const CPU: Measure = measure("CPU of the API server and etcd", "ms");
pub const CATCH_UP: Measure = measure("Until current", "s");
const IDLE_REQUESTS: Measure = measure("Requests", "per hour");
const IDLE_BYTES: Measure = measure("Traffic", "bytes per minute");
const IDLE_CPU: Measure =
    measure("Before it, idle: CPU of the API server and etcd", "ms per second");
const API_MEMORY: Measure = measure("The API server's peak memory", "MiB");

/// How long the metering goes on after a replica is current, for its last requests.
const TAIL: Duration = Duration::from_secs(3);

/// Text for a marked section of the benchmark's page.
pub struct Section {
    pub name: &'static str,
    pub text: String,
}

/// Replicas of one server, behind a relay that counts their bytes.
struct Fleet {
    replicas: Vec<Running>,
    relay: Relay,
}

/// The readings at the start of a measurement.
struct Meter {
    requests: usize,
    bytes: u64,
    cpu: CpuMeter,
}

impl Bench {
    /// Both servers run together, since this counts and does not time.
    pub fn api_idle(&mut self) -> Result<()> {
        let mut started = Vec::new();
        for who in self.api_clients() {
            let fleet = self.start_fleet(&who, 1)?;
            started.push((who, Instant::now(), fleet));
        }
        sleep(TAIL);
        let before = self.rig.plane.dns_requests()?.len();
        let bytes: Vec<_> = started.iter().map(|(.., fleet)| fleet.relay.bytes()).collect();
        // For each server: its requests other than watches, and when the last was seen.
        let mut others = vec![(0, Instant::now()); started.len()];
        let start = Instant::now();
        while start.elapsed().as_secs() < self.options.idle_seconds {
            sleep(Duration::from_secs(1));
            let requests = self.rig.plane.dns_requests()?.split_off(before);
            for ((who, ..), seen) in started.iter().zip(&mut others) {
                let ours = requests.iter().filter(|one| is_from(who, &one.user_agent));
                let count = ours.filter(|one| !one.is_watch()).count();
                if count > seen.0 {
                    *seen = (count, Instant::now());
                }
            }
        }
        let (requests, mut results) = (self.rig.plane.dns_requests()?, Results::default());
        for (((who, synced, fleet), bytes), (count, last)) in started.iter().zip(bytes).zip(others)
        {
            // A watch outlasts any short run, so its renewals follow from the length that it asks for.
            let watches = requests.iter().rev().filter(|one| is_from(who, &one.user_agent));
            let lengths = watches.filter_map(|one| one.parameter("timeoutSeconds")?.parse().ok());
            let renewals: f64 = lengths.take(3).map(f64::recip).sum();
            let others = count as f64 / (last - *synced).as_secs_f64();
            results.add(IDLE_REQUESTS, who, 3600.0 * (renewals + others));
            let traffic = (fleet.relay.bytes() - bytes) as f64;
            results.add(IDLE_BYTES, who, 60.0 * traffic / start.elapsed().as_secs_f64());
        }
        let title = format!("One replica, idle for {} s", self.options.idle_seconds);
        self.add_section("api-idle", &title, &results)
    }

    pub fn api_cut(&mut self) -> Result<()> {
        self.one_replica("api-cut", "One replica, through a cut connection", |_| Ok(()))
    }

    pub fn api_restart(&mut self) -> Result<()> {
        self.one_replica("api-restart", "One replica, through a restart", |bench| {
            bench.rig.plane.restart_apiserver().map(|()| sleep(TAIL))
        })
    }

    /// The replica is stopped during the fault, so that the CPU is that of its return alone.
    fn one_replica(
        &mut self,
        name: &'static str,
        title: &str,
        fault: impl Fn(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let mut results = Results::default();
        for _ in 0..self.options.rounds {
            let mut fleets = Vec::new();
            for who in self.api_clients() {
                fleets.push((self.start_fleet(&who, 1)?, who));
            }
            sleep(TAIL / 2);
            for (fleet, _) in &fleets {
                fleet.replicas[0].server.process.freeze()?;
                fleet.relay.close();
                fleet.relay.open();
            }
            fault(self)?;
            let witness = Witness::create(&self.rig.plane.api, &self.rig.cluster, None)?;
            for (fleet, who) in fleets {
                let (meter, start) = (self.meter(&fleet)?, Instant::now());
                fleet.replicas[0].server.process.thaw()?;
                witness.wait_for(fleet.replicas[0].server.address)?;
                // The API server's chores go on meanwhile, so each is metered equally long if it can be.
                sleep((2 * TAIL).saturating_sub(start.elapsed()).max(TAIL / 2));
                self.read(meter, &fleet, &who, (KILOBYTES, 1e3), &mut results)?;
            }
        }
        self.add_section(name, title, &results)
    }

    pub fn api_fleet(&mut self) -> Result<()> {
        let (count, mut results) = (self.options.replicas, Results::default());
        self.rig.plane.apiserver.restart()?;
        let meter = self.control_plane_cpu();
        self.rig.plane.wait_ready()?;
        sleep(TAIL);
        let bare = milliseconds(meter.used());
        let idle = self.idle_cpu();
        results.note(format!(
            "With no replica, a restart takes {} ms of that CPU, and idling {} ms per second.",
            number(bare),
            number(idle),
        ));
        for who in self.api_clients() {
            let fleet = self.start_fleet(&who, count)?;
            sleep(TAIL);
            results.add(IDLE_CPU, &who, self.idle_cpu());
            self.rig.plane.apiserver.restart()?;
            let meter = self.meter(&fleet)?;
            self.rig.plane.wait_ready()?;
            let ready = Instant::now();
            let witness = Witness::create(&self.rig.plane.api, &self.rig.cluster, None)?;
            fleet
                .replicas
                .iter()
                .try_for_each(|replica| witness.wait_for(replica.server.address))?;
            results.add(CATCH_UP, &who, ready.elapsed().as_secs_f64());
            sleep(TAIL);
            self.read(meter, &fleet, &who, (MEGABYTES, 1e6), &mut results)?;
            results.add(API_MEMORY, &who, peak_resident_mib(self.rig.plane.apiserver.id())?);
        }
        self.add_section("api-fleet", &format!("{count} replicas, through a restart"), &results)?;
        let text = self.estimate(&results, bare, idle)?;
        self.sections.push(Section { name: "estimate", text });
        Ok(())
    }

    /// The first Portolan, and a CoreDNS that cannot hide a change behind a cached denial.
    pub fn api_clients(&self) -> Vec<Contender> {
        let portolan = self.chosen(&[Kind::Portolan]).into_iter().take(1);
        let coredns = self.chosen(&[Kind::CoreDnsUncached]).into_iter();
        portolan.chain(coredns.map(|who| Contender { label: "CoreDNS".into(), ..who })).collect()
    }

    fn start_fleet(&self, who: &Contender, count: u16) -> Result<Fleet> {
        let relay = Relay::start(sandbox::address(), self.rig.plane.address)?;
        let start = |_| {
            let mut running = self.plan_alone(who)?.through(&relay).spawn()?;
            running.wait_ready(&self.rig.cluster).map(|()| running)
        };
        Ok(Fleet { replicas: (0..count).map(start).collect::<Result<_>>()?, relay })
    }

    fn control_plane_cpu(&self) -> CpuMeter {
        CpuMeter::start(&[self.rig.plane.apiserver.id(), self.rig.plane.etcd.id()])
    }

    fn idle_cpu(&self) -> f64 {
        let (meter, time) = (self.control_plane_cpu(), self.round_time() * 10);
        sleep(time);
        milliseconds(meter.used()) / time.as_secs_f64()
    }

    fn meter(&self, fleet: &Fleet) -> Result<Meter> {
        let requests = self.rig.plane.dns_requests()?.len();
        Ok(Meter { requests, bytes: fleet.relay.bytes(), cpu: self.control_plane_cpu() })
    }

    fn read(
        &self,
        meter: Meter,
        fleet: &Fleet,
        who: &Contender,
        (traffic, unit): (Measure, f64),
        results: &mut Results,
    ) -> Result<()> {
        let cpu = milliseconds(meter.cpu.used());
        results.add(REQUESTS, who, (self.rig.plane.dns_requests()?.len() - meter.requests) as f64);
        results.add(traffic, who, (fleet.relay.bytes() - meter.bytes) as f64 / unit);
        results.add(CPU, who, cpu);
        Ok(())
    }

    fn add_section(&mut self, name: &'static str, title: &str, results: &Results) -> Result<()> {
        let clients = self.api_clients();
        let mut text = format!("**{title}.** {}", self.rig.describe()?);
        for who in clients.iter().filter(|who| who.kind != Kind::Portolan) {
            text += &format!(". CoreDNS {}", crate::rig::version(&who.program, "-version")?);
        }
        text += &format!(".\n\n{}\n{}", results.figures(&clients), results.notes());
        self.sections.push(Section { name, text });
        Ok(())
    }
}

fn is_from(who: &Contender, user_agent: &str) -> bool {
    user_agent.starts_with("portolan/") == (who.kind == Kind::Portolan)
}
