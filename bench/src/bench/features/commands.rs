//! The commands, but for `verify` and `diff`, which the row `gate` times. CoreDNS has none.

use std::iter::once;
use std::process::Command;

use anyhow::{Context, Result};
use portolan_load::cluster::Cluster;
use portolan_load::questions::Mix;
use portolan_load::udp::Pace;
use testbed::cluster::objects;
use testbed::process::{self, Process};
use testbed::sandbox;
use testbed::server::Server;

use super::super::servers::{Contender, Kind};
use super::directives::regex_rewrites;
use super::{Features, ask};
use crate::rig::usage::CpuMeter;

const CLUSTERS: [Cluster; 2] = [Cluster::SMALL, Cluster::LARGE];

/// A running server, and what the commands need to reach it and its cluster.
struct Subject {
    server: Server,
    manifests: String,
    top: String,
}

impl Features<'_> {
    pub(super) fn commands(&mut self) -> Result<()> {
        let corefile = sandbox::scratch("check")?.join("Corefile").display().to_string();
        self.row("`check`, ms", [10, 1_000], "rules", |_, who, count| {
            sandbox::write(&corefile, regex_rewrites(count))?;
            millis(who, &format!("check {corefile}"), "off")
        })?;

        let subjects = [self.subject(&CLUSTERS[0])?, self.subject(&CLUSTERS[1])?];
        let (sizes, name) = (CLUSTERS.map(|cluster| cluster.services), CLUSTERS[0].trio().domain());
        for line in [
            "explain NAME --manifests FILE",
            "records --manifests FILE",
            "top --once",
            "flush --all",
        ] {
            let title = format!("`{}`, ms", line.split(' ').next().unwrap_or_default());
            self.row(&title, sizes, "Services", |_, who, size| {
                let Subject { manifests, top, .. } = &subjects[usize::from(size == sizes[1])];
                let line = line.replace("NAME", &name).replace("FILE", manifests);
                millis(who, &line, top)
            })?;
        }

        let (Subject { server, top, .. }, mut mix) = (&subjects[0], Mix::cluster(&CLUSTERS[0]));
        self.row("A line of `tail`, µs", [100, 5_000], "a second", |_, who, rate| {
            if who.kind != Kind::Portolan {
                return Ok(None);
            }
            let mut command = Command::new(&who.program);
            command.arg("tail").env("PORTOLAN_TOP", top);
            let mut tail = Process::spawn("tail", command)?;
            let mut load = || ask(server, &mut mix, Pace::Background(rate.into()));
            let lines = |tail: &Process| tail.log().matches("cluster.local").count();
            while lines(&tail) == 0 {
                tail.ensure_running().and_then(|()| load())?;
            }
            let (meter, before) = (CpuMeter::start(&[tail.id()]), lines(&tail));
            (0..5).try_for_each(|_| load().map(drop))?;
            Ok(Some(meter.used().as_secs_f64() * 1e6 / (lines(&tail) - before) as f64))
        })
    }

    fn subject(&self, cluster: &Cluster) -> Result<Subject> {
        let path = sandbox::scratch("manifests")?.join("cluster.json");
        let namespaces = (0..cluster.namespaces).map(|n| objects::namespace(&cluster.namespace(n)));
        let services = cluster.services().flat_map(|service| {
            Vec::from_iter(once(service.manifest()).chain(service.slices().map(|s| s.manifest())))
        });
        let items = Vec::from_iter(namespaces.chain(services).map(|object| object.to_string()));
        let items = items.join(",\n");
        sandbox::write(&path, format!(r#"{{"apiVersion":"v1","kind":"List","items":[{items}]}}"#))?;
        let (manifests, top) = (path.display().to_string(), sandbox::address().to_string());
        let launch = self.launch(self.servers[0]).args(["--manifests", &manifests, "--top", &top]);
        Ok(Subject { server: launch.start()?, manifests, top })
    }
}

/// Runs a command once. The shell's `times` counts the threads that have ended too.
fn millis(who: &Contender, line: &str, top: &str) -> Result<Option<f64>> {
    if who.kind != Kind::Portolan {
        return Ok(None);
    }
    let mut shell = Command::new("bash");
    shell.args(["-c", r#""$0" "$@" >/dev/null && times"#]).arg(&who.program).args(line.split(' '));
    let times = process::output(shell.env("PORTOLAN_TOP", top).env("LC_ALL", "C"))?;
    let seconds = |time: &str| {
        let (minutes, seconds) = time.strip_suffix('s')?.split_once('m')?;
        Some(minutes.parse::<f64>().ok()? * 60.0 + seconds.parse::<f64>().ok()?)
    };
    let of_children: Option<f64> = times.split_whitespace().skip(2).map(seconds).sum();
    Ok(Some(of_children.with_context(|| format!("`times` printed {times:?}"))? * 1e3))
}
