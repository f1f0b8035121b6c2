//! How Portolan's costs grow in ten times the cluster.

use std::array;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use portolan_load::cluster::{Cluster, Move, Service};
use portolan_load::feed::Feed;
use portolan_load::questions::Mix;
use serde_json::json;
use testbed::{sandbox, wait};

use super::Bench;
use super::lifecycle::milliseconds;
use super::rounds::Lane;
use super::servers::{Contender, Kind, Plan, Running};
use super::targets::{FEED_CHANGE, FEED_MEMORY, FEED_SYNC};
use crate::rig::dns::gives;
use crate::rig::usage::{CpuMeter, peak_resident_mib};

const CHANGES: usize = 400;

/// Too long for two changes to be applied together.
const BETWEEN_CHANGES: Duration = Duration::from_millis(5);

struct Size {
    cluster: Cluster,
    feed: Feed,
    mix: Mix,
    /// Those that change, spread over the cluster.
    services: Vec<Service>,
}

impl Size {
    fn new(cluster: Cluster) -> Result<Self> {
        let step = cluster.services as usize / CHANGES;
        let services = cluster.ordinary().step_by(step).take(CHANGES).collect();
        Ok(Self { cluster, feed: Feed::start(&cluster)?, mix: Mix::cluster(&cluster), services })
    }

    fn change(&self, number: usize) {
        self.feed.apply(&self.services[number], Move(number as u32));
        sleep(BETWEEN_CHANGES);
    }

    fn wait_for_changes(&self, running: &Running) -> Result<()> {
        self.services.iter().zip((0..).map(Move)).try_for_each(|(service, change)| {
            let name = service.mover_domain();
            wait::until("a change to show", || {
                ensure!(gives(running.server.address, &name, change.address()), "{name} is old");
                Ok(())
            })
        })
    }
}

impl Bench {
    pub fn scale(&self) -> Result<()> {
        let sizes = [Size::new(self.rig.cluster)?, Size::new(self.rig.cluster.times(10))?];
        for who in self.chosen(&[Kind::Portolan]) {
            (0..self.options.rounds).try_for_each(|_| self.follow_both(&who, &sizes))?;
            for (at, size) in sizes.iter().enumerate().filter(|_| self.profiles(&who)) {
                let plan = self.plan_for_feed(&who, size)?;
                let running = self.profile_sync(FEED_SYNC[at], plan, &size.cluster)?;
                self.profile(FEED_CHANGE[at], &who, &[running.pid()], || {
                    (0..CHANGES).for_each(|number| size.change(number));
                    Ok(())
                })?;
            }
        }
        Ok(())
    }

    /// One server for each size. They take their changes in turn.
    fn follow_both(&self, who: &Contender, sizes: &[Size; 2]) -> Result<()> {
        let mut pair = Vec::new();
        for (at, size) in sizes.iter().enumerate() {
            // One short start would mostly miss the machine's slow spells, which a long one cannot.
            let starts = sizes[1].cluster.services / size.cluster.services;
            let (mut time, mut last) = (Duration::ZERO, None);
            for _ in 0..starts {
                drop(last.take());
                let (plan, start) = (self.plan_for_feed(who, size)?, Instant::now());
                last.insert(plan.spawn()?).wait_ready(&size.cluster)?;
                time += start.elapsed();
            }
            self.record(FEED_SYNC[at], who, milliseconds(time / starts));
            let running = last.expect("it was started at least once");
            Lane::new(FEED_MEMORY[at], &running, size.mix.clone()).load(self.round_time() / 2)?;
            pair.push(running);
        }

        let meters: [_; 2] = array::from_fn(|at| CpuMeter::start(&[pair[at].pid()]));
        (0..CHANGES).for_each(|number| sizes.iter().for_each(|size| size.change(number)));
        for (at, used) in meters.map(|meter| meter.used()).into_iter().enumerate() {
            sizes[at].wait_for_changes(&pair[at])?;
            self.record(FEED_CHANGE[at], who, used.as_secs_f64() * 1e6 / CHANGES as f64);
            self.record(FEED_MEMORY[at], who, peak_resident_mib(pair[at].pid())?);
        }
        Ok(())
    }

    fn plan_for_feed(&self, who: &Contender, size: &Size) -> Result<Plan> {
        let kubeconfig = sandbox::scratch("feed")?.join("kubeconfig");
        let config = json!({
            "clusters": [{"name": "feed", "cluster": {"server": format!("http://{}", size.feed.address)}}],
            "contexts": [{"name": "feed", "context": {"cluster": "feed"}}],
            "current-context": "feed",
        });
        sandbox::write(&kubeconfig, config.to_string())?;
        size.feed.rewind();
        Ok(self.plan_alone(who)?.args(&["--kubeconfig", &kubeconfig.to_string_lossy()]))
    }
}
