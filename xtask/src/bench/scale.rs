//! How Portolan's costs grow in ten times the cluster.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use portolan_load::cluster::{Cluster, Move};
use portolan_load::feed::Feed;
use portolan_load::questions::Mix;
use serde_json::json;

use super::Bench;
use super::lifecycle::milliseconds;
use super::rounds::Lane;
use super::servers::{Contender, Kind, Running};
use super::targets::{FEED_CHANGE, FEED_MEMORY, FEED_SYNC};
use crate::rig::dns::gives;
use crate::rig::usage::{CpuMeter, peak_resident_mib};
use crate::{sandbox, wait};

const CHANGES: usize = 400;

struct Size {
    /// Into the pairs of measures.
    index: usize,
    cluster: Cluster,
    feed: Feed,
    mix: Mix,
}

impl Bench {
    pub fn scale(&self) -> Result<()> {
        let size = |index, cluster| -> Result<_> {
            Ok(Size { index, cluster, feed: Feed::start(&cluster)?, mix: Mix::cluster(&cluster) })
        };
        let sizes = [size(0, self.rig.cluster)?, size(1, self.rig.cluster.times(10))?];
        for who in self.chosen(&[Kind::Portolan]) {
            self.slow_turns(sizes.len()).try_for_each(|index| self.follow(&who, &sizes[index]))?;
        }
        Ok(())
    }

    fn follow(&self, who: &Contender, size: &Size) -> Result<()> {
        let kubeconfig = sandbox::scratch("feed")?.join("kubeconfig");
        let config = json!({
            "clusters": [{"name": "feed", "cluster": {"server": format!("http://{}", size.feed.address)}}],
            "contexts": [{"name": "feed", "context": {"cluster": "feed"}}],
            "current-context": "feed",
        });
        sandbox::write(&kubeconfig, config.to_string())?;
        let plan = self.plan_alone(who)?.args(&["--kubeconfig", &kubeconfig.to_string_lossy()]);
        size.feed.rewind();

        let start = Instant::now();
        let mut running = plan.spawn()?;
        running.wait_ready(&size.cluster)?;
        self.record(FEED_SYNC[size.index], who, milliseconds(start.elapsed()));

        let memory = FEED_MEMORY[size.index];
        Lane::new(memory, &running, size.mix.clone()).load(self.round_time() / 2)?;
        self.record(FEED_CHANGE[size.index], who, self.microseconds_per_change(&running, size)?);
        self.record(memory, who, peak_resident_mib(running.pid())?);
        Ok(())
    }

    /// The changes are spread over the cluster, and come too slowly to be applied together.
    fn microseconds_per_change(&self, running: &Running, size: &Size) -> Result<f64> {
        let step = size.cluster.services as usize / CHANGES;
        let services: Vec<_> = size.cluster.ordinary().step_by(step).take(CHANGES).collect();
        let changes = || services.iter().zip((0..).map(Move));
        let meter = CpuMeter::start(&[running.pid()]);
        for (service, change) in changes() {
            size.feed.apply(service, change);
            sleep(Duration::from_millis(5));
        }
        let used = meter.used();
        for (service, change) in changes() {
            let name = service.mover_domain();
            wait::until("a change to show", || {
                ensure!(gives(running.server.address, &name, change.address()), "{name} is old");
                Ok(())
            })?;
        }
        Ok(used.as_secs_f64() * 1e6 / services.len() as f64)
    }
}
