//! What the benchmark and the chaos test share: a filled control plane, and an upstream.

pub mod changes;
pub mod dns;
pub mod fill;
pub mod markdown;
pub mod usage;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use indicatif::HumanCount;
use portolan_load::cluster::Cluster;
use portolan_load::responder::Upstream;
use testbed::cluster::ControlPlane;
use testbed::{sandbox, tools};

pub struct Rig {
    pub cluster: Cluster,
    pub plane: ControlPlane,
    /// Listens where the sandbox's `resolv.conf` points.
    pub upstream: Upstream,
}

impl Rig {
    pub const TOOLS: [tools::Tool; 2] = [tools::ETCD, tools::KUBE_APISERVER];

    pub fn start(cluster: Cluster) -> Result<Self> {
        let plane = fill::control_plane(&cluster)?;
        Ok(Self { cluster, plane, upstream: Upstream::start(sandbox::NAMESERVER)? })
    }

    /// The cluster and the machine, for the caption of a table.
    pub fn describe(&self) -> Result<String> {
        Ok(format!(
            "{} Services and {} endpoints in Kubernetes {}, on {}",
            HumanCount(self.cluster.services.into()),
            HumanCount(self.cluster.endpoints.into()),
            version(Path::new(tools::KUBE_APISERVER.program), "--version")?,
            machine()?,
        ))
    }
}

/// The processor and the kernel.
pub fn machine() -> Result<String> {
    let cpus = fs::read_to_string("/proc/cpuinfo")?;
    let mut models = cpus.lines().filter_map(|line| line.strip_prefix("model name\t: "));
    let kernel = fs::read_to_string("/proc/sys/kernel/osrelease")?;
    Ok(format!(
        "{} ({} cores) with Linux {}",
        models.next().unwrap_or(std::env::consts::ARCH),
        cpus.lines().filter(|line| line.starts_with("processor")).count(),
        kernel.split(['-', '\n']).next().unwrap_or_default(),
    ))
}

/// The first thing like a version number that `program` prints, on either output.
pub fn version(program: &Path, flag: &str) -> Result<String> {
    let output = Command::new(program).arg(flag).output()?;
    let text = String::from_utf8([output.stdout, output.stderr].concat())?;
    let mut words = text.split(|c: char| !c.is_ascii_digit() && c != '.');
    Ok(words.find(|word| word.len() > 2 && word.contains('.')).unwrap_or("unknown").to_owned())
}
