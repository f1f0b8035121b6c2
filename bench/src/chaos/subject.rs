//! The server under test, in its surroundings.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use testbed::cluster::relay::Relay;
use testbed::sandbox;
use testbed::server::{Launch, Server};

use super::Form;
use super::cgroup::MemoryLimit;
use crate::rig::Rig;
use crate::rig::changes::Witness;
use crate::rig::dns::{Cache, Corefile, wait_synced};

/// A flood of names fills the record of uses for a week, so the default size would hide a leak.
pub const RECORD_MB: u8 = 1;

pub struct Subject {
    pub server: Server,
    /// After the server, so that the group is empty when it is removed.
    limit: MemoryLimit,
    /// The limit's kills that have been reported.
    kills: u64,
    pub corefile: Corefile,
    /// Only Portolan has one.
    pub state_dir: Option<PathBuf>,
    pub relay: Relay,
    pub form: Form,
    witness: Option<Witness>,
}

impl Subject {
    pub fn start(
        rig: &Rig,
        program: &Path,
        is_coredns: bool,
        mib: u64,
        form: Form,
    ) -> Result<Self> {
        let (limit, relay) =
            (MemoryLimit::new(mib)?, Relay::start(sandbox::address(), rig.plane.address)?);
        let corefile = Corefile::new(if is_coredns { Cache::OutsideOnly } else { Cache::Kubeadm });
        // On a disk, as an emptyDir is: in memory it would count against the limit.
        let state_dir = (!is_coredns).then_some(sandbox::logs()?.join("state"));
        let mut launch = Launch::binary(if is_coredns { "coredns" } else { "portolan" }, program)
            .corefile(&corefile.text())
            .in_pod(&rig.plane)?
            .through(&relay)
            .under(&limit.wrapper());
        if let Some(dir) = &state_dir {
            launch = launch
                .env("PORTOLAN_STATE_DIR", dir)
                .env("PORTOLAN_RECORD_SIZE", RECORD_MB.to_string());
        }
        let mut server = launch.spawn()?;
        wait_synced(&mut server, Some(corefile.ready), &rig.cluster)?;
        Ok(Self { server, limit, kills: 0, corefile, state_dir, relay, form, witness: None })
    }

    pub fn is_portolan(&self) -> bool {
        self.state_dir.is_some()
    }

    /// Fails, in a few words, if the server has died since it was started or revived.
    pub fn ensure_alive(&mut self) -> Result<()> {
        // The count rises first: a large process takes a while to end.
        ensure!(self.limit.kills() == self.kills, "killed for memory");
        match self.server.process.status()? {
            Some(status) => bail!("ended with {status}"),
            None => Ok(()),
        }
    }

    /// Starts the server again, and waits until it has the cluster.
    pub fn revive(&mut self, rig: &Rig) -> Result<()> {
        self.server.process.restart()?;
        self.kills = self.limit.kills();
        wait_synced(&mut self.server, Some(self.corefile.ready), &rig.cluster)
    }

    /// Creates one Service and deletes another, and returns how long the server takes to show it.
    pub fn catch_up(&mut self, rig: &Rig) -> Result<Duration> {
        self.ensure_alive()?;
        let start = Instant::now();
        let witness = Witness::create(&rig.plane.api, &rig.cluster, self.witness.as_ref())?;
        self.witness.insert(witness).wait_for(self.server.address)?;
        Ok(start.elapsed())
    }

    /// Says how long something took, and fails if that breaks a promise of so many seconds.
    pub fn within(&self, seconds: u32, what: &str, time: Duration) -> Result<String> {
        let promise = Duration::from_secs((seconds * self.form.leniency).into());
        let text = format!("{what} after {:.1} s", time.as_secs_f64());
        ensure!(time <= promise, "{text}, not within {promise:?}");
        Ok(text)
    }
}
