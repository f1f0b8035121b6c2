//! Breaks things around a server while checking its answers. See docs/development/chaos.md.

mod cgroup;
mod neighbour;
mod observers;
mod overflow;
mod report;
mod scenarios;
mod stage;
mod subject;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use portolan_load::cluster::Cluster;
use portolan_load::questions::Mix;
use testbed::{sandbox, tools, wait, workspace};

use crate::rig::changes::Churn;
use crate::rig::usage::{anonymous_mib, peak_resident_mib};
use crate::rig::{self, Rig, markdown};
use observers::{Observers, Seen};
use report::{ChaosReport, Memory, Trial};
use scenarios::Scenario;
use stage::Stage;
use subject::Subject;

const CALM: &str = "No fault";

const LIMIT_MIB: u64 = 64;

/// CoreDNS needs several times as much to load the large cluster.
const COREDNS_LIMIT_MIB: u64 = 2048;

#[derive(clap::Args)]
pub struct Options {
    /// A tenth of the cluster, the debug build and lenient deadlines, as in CI
    #[arg(long)]
    short: bool,
    /// Which faults to cause [default: all]
    #[arg(long, value_delimiter = ',')]
    scenarios: Vec<Scenario>,
    /// Test this binary instead of building one
    #[arg(long, value_name = "PATH")]
    portolan: Option<PathBuf>,
    /// Test CoreDNS instead, from PATH or the binary given; its failures are only reported
    #[arg(long, value_name = "PATH", conflicts_with = "portolan")]
    coredns: Option<Option<PathBuf>>,
    /// Put this server's table into docs/development/chaos.md, which takes a whole run
    #[arg(long, conflicts_with_all = ["short", "scenarios"])]
    write: bool,
}

#[derive(Clone, Copy)]
struct Form {
    cluster: Cluster,
    profile: &'static str,
    outage: Duration,
    queries_per_second: f64,
    flood_per_second: f64,
    /// What every deadline is multiplied by.
    leniency: u32,
}

const FULL: Form = Form {
    cluster: Cluster::LARGE,
    profile: "release",
    outage: Duration::from_secs(30),
    queries_per_second: 2_000.0,
    flood_per_second: 5_000.0,
    leniency: 1,
};

const SHORT: Form = Form {
    cluster: Cluster::SMALL,
    profile: "dev",
    outage: Duration::from_secs(3),
    queries_per_second: 200.0,
    flood_per_second: 1_000.0,
    leniency: 4,
};

pub fn run(options: &Options) -> Result<()> {
    let (form, is_coredns) = (if options.short { SHORT } else { FULL }, options.coredns.is_some());
    tools::require(&Rig::TOOLS)?;
    let program = options.program(form)?;
    sandbox::enter("chaos")?;

    let (rig, limit) =
        (Rig::start(form.cluster)?, if is_coredns { COREDNS_LIMIT_MIB } else { LIMIT_MIB });
    let mut stage =
        Stage { subject: Subject::start(&rig, &program, is_coredns, limit, form)?, rig };
    let observers = Observers {
        server: stage.subject.server.address,
        probes: stage.subject.corefile.clone(),
        api: stage.rig.plane.api.clone(),
        churn: Churn::new(&form.cluster),
        mix: Mix::cluster(&form.cluster),
        queries_per_second: form.queries_per_second,
    };
    let mut report = ChaosReport::default();
    eprintln!("{CALM}");
    let calm = try_out(&mut stage, &observers, None, |stage, seen| {
        observers.watch(seen, || stage.warm_up(&observers.mix))
    })?;
    let mut level = calm.memory.as_ref().map(|memory| memory.mib);
    report.add(CALM, calm);
    let chosen = |one: &&Scenario| options.scenarios.is_empty() || options.scenarios.contains(one);
    for scenario in Scenario::value_variants().iter().filter(chosen) {
        eprintln!("{}", scenario.title());
        if *scenario == Scenario::Flood {
            level = level.map(|level| level + f64::from(subject::RECORD_MB));
        }
        if *scenario == Scenario::Neighbour {
            level = level.map(|level| level + neighbour::PINNED_MIB);
        }
        let play = |stage: &mut Stage, seen: &mut Seen| scenario.play(stage, &observers, seen);
        report.add(scenario.title(), try_out(&mut stage, &observers, level, play)?);
    }

    let (name, version) = if is_coredns {
        ("CoreDNS", rig::version(&program, "-version")?)
    } else {
        ("Portolan", env!("CARGO_PKG_VERSION").into())
    };
    let server = format!("{name} {version}, limited to {limit} MiB");
    let text = report.markdown(&server, &stage.rig.describe()?);
    println!("\n{text}");
    if options.write {
        let page = workspace::root().join("docs/development/chaos.md");
        markdown::replace_section(&page, &format!("results of {name}"), &text)?;
    }
    let (problems, logs) = (report.problems.join("\n"), sandbox::logs()?);
    ensure!(is_coredns || problems.is_empty(), "{problems}\nThe logs are in {}", logs.display());
    Ok(())
}

impl Options {
    fn program(&self, form: Form) -> Result<PathBuf> {
        match (&self.portolan, &self.coredns) {
            (Some(path), _) | (_, Some(Some(path))) => tools::find(path),
            (_, Some(None)) => tools::provide(tools::COREDNS),
            (None, None) => testbed::server::build_portolan(form.profile),
        }
    }
}

/// Plays one scenario. A server that dies or stays behind is started again, as a kubelet or an
/// operator would, and that is then the outcome.
fn try_out(
    stage: &mut Stage,
    observers: &Observers,
    level: Option<f64>,
    play: impl FnOnce(&mut Stage, &mut Seen) -> Result<String>,
) -> Result<Trial> {
    let (mut seen, before) = (Seen::default(), observers.churn.done());
    let outcome = play(stage, &mut seen);
    let changes = observers.churn.done() - before;
    let memory = examine(stage, observers, level, &mut seen);
    match stage.subject.ensure_alive().and(memory) {
        Ok(memory) => Ok(Trial { outcome, changes, seen, memory: Some(memory) }),
        Err(loss) => {
            stage.subject.revive(&stage.rig).with_context(|| format!("after this: {loss:#}"))?;
            Ok(Trial { outcome: Err(loss), changes, seen, memory: None })
        }
    }
}

/// Checks what a scenario has left: each Service's last change, and the server's memory.
fn examine(
    Stage { subject, rig }: &mut Stage,
    observers: &Observers,
    level: Option<f64>,
    seen: &mut Seen,
) -> Result<Memory> {
    subject.catch_up(rig)?;
    observers.audit(&mut seen.tally);
    let pid = subject.server.process.id();
    let settled = level.map_or(Ok(()), |level| settle(pid, level));
    Ok(Memory { mib: anonymous_mib(pid)?, peak_mib: peak_resident_mib(pid)?, settled })
}

/// Allocators keep some of what is freed, so "back at its level" has a margin.
fn settle(pid: u32, level: f64) -> Result<()> {
    wait::within(Duration::from_secs(20), "memory to return to its level", || {
        let now = anonymous_mib(pid)?;
        ensure!(now <= level * 1.2 + 2.0, "it is {now:.1} MiB, and was {level:.1} MiB");
        Ok(())
    })
}
