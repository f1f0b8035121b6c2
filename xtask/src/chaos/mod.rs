//! Breaks things around a server while checking its answers. docs/reliability.md gives the method.

mod cgroup;
mod observers;
mod scenarios;
mod subject;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use indicatif::HumanCount;
use portolan_load::cluster::Cluster;
use portolan_load::questions::Mix;

use crate::rig::changes::Churn;
use crate::rig::usage::{anonymous_mib, peak_resident_mib};
use crate::rig::{self, Rig, markdown};
use crate::{sandbox, tools, wait, workspace};
use cgroup::MemoryLimit;
use observers::{Observers, Seen};
use scenarios::{Scenario, Stage};
use subject::Subject;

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
    /// Put the table into docs/reliability.md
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

#[derive(Default)]
struct Report {
    rows: Vec<Vec<String>>,
    problems: Vec<String>,
    peak_mib: f64,
}

pub fn run(options: &Options) -> Result<()> {
    let (form, is_coredns) = (if options.short { SHORT } else { FULL }, options.coredns.is_some());
    tools::require(&Rig::TOOLS)?;
    let program = options.program(form)?;
    MemoryLimit::prepare()?;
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
    let mut report = Report::default();
    let calm = |stage: &mut Stage, seen: &mut Seen| {
        observers.watch(seen, || stage.warm_up(&observers.mix))
    };
    let level = report.add("No fault", &mut stage, &observers, None, calm)?;
    let chosen = |one: &&Scenario| options.scenarios.is_empty() || options.scenarios.contains(one);
    for scenario in Scenario::value_variants().iter().filter(chosen) {
        let play = |stage: &mut Stage, seen: &mut Seen| scenario.play(stage, &observers, seen);
        report.add(scenario.title(), &mut stage, &observers, Some(level), play)?;
    }

    let name = if is_coredns { "CoreDNS" } else { "Portolan" };
    let version = if is_coredns {
        rig::version(&program, "-version")?
    } else {
        env!("CARGO_PKG_VERSION").into()
    };
    let header = [
        "Fault",
        "Changes",
        "Queries",
        "Wrong",
        "Unanswered",
        "Failed probes",
        "MiB after",
        "Outcome",
    ];
    let text = format!(
        "{name} {version}, limited to {limit} MiB. Its resident memory peaked at {:.1} MiB.\n{}.\n\n{}",
        report.peak_mib,
        stage.rig.describe()?,
        markdown::table(header, report.rows),
    );
    println!("\n{text}");
    if options.write {
        let page = workspace::root().join("docs/reliability.md");
        markdown::replace_section(&page, &format!("results of {name}"), &text)?;
    }
    let (problems, logs) = (report.problems.join("\n"), sandbox::logs()?);
    ensure!(is_coredns || problems.is_empty(), "{problems}\nThe logs are in {}", logs.display());
    Ok(())
}

impl Options {
    fn program(&self, form: Form) -> Result<PathBuf> {
        match (&self.portolan, &self.coredns) {
            (Some(path), _) | (_, Some(Some(path))) => rig::find(path),
            (_, Some(None)) => rig::provide(tools::COREDNS),
            _ if !sandbox::is_inside() => workspace::build_portolan(form.profile),
            _ => {
                Ok(workspace::target().join(form.profile.replace("dev", "debug")).join("portolan"))
            }
        }
    }
}

impl Report {
    /// Plays one scenario, and returns the server's memory afterwards.
    fn add(
        &mut self,
        title: &str,
        stage: &mut Stage,
        observers: &Observers,
        level: Option<f64>,
        play: impl FnOnce(&mut Stage, &mut Seen) -> Result<String>,
    ) -> Result<f64> {
        eprintln!("{title}");
        let (mut seen, changes) = (Seen::default(), observers.churn.done());
        let outcome = play(stage, &mut seen);
        let Stage { subject, rig } = stage;
        let running = subject.server.process.ensure_running();
        ensure!(running.is_ok() || !subject.limit.has_killed(), "the server was killed for memory");
        running?;
        subject.catch_up(rig)?;
        observers.audit(&mut seen.tally);

        let pid = subject.server.process.id();
        let settled = level.map_or(Ok(()), |level| settle(pid, level));
        let memory = anonymous_mib(pid)?;
        self.peak_mib = self.peak_mib.max(peak_resident_mib(pid)?);

        let Seen { tally, failed_probes } = seen;
        let problems = [
            outcome.as_ref().err().or(settled.as_ref().err()).map(|error| format!("{error:#}")),
            tally.first_wrong.map(|first| format!("wrong answers, the first {first}")),
            (tally.lost > 0).then(|| "queries went unanswered".into()),
            (failed_probes > 0).then(|| "probes failed".into()),
        ];
        for problem in problems.into_iter().flatten() {
            eprintln!("  FAILED: {problem}");
            self.problems.push(format!("{title}: {problem}"));
        }
        let outcome = outcome.unwrap_or_else(|error| format!("**{error}**"));
        eprintln!("  {outcome}; {memory:.1} MiB");
        let (changes, queries) =
            (observers.churn.done() - changes, tally.right + tally.wrong + tally.lost);
        let counts = [changes.into(), queries, tally.wrong, tally.lost, failed_probes.into()];
        let counts = counts.map(|count| HumanCount(count).to_string());
        self.rows.push([&[title.into()], &counts[..], &[format!("{memory:.1}"), outcome]].concat());
        Ok(memory)
    }
}

/// Allocators keep some of what is freed, so "back at its level" has a margin.
fn settle(pid: u32, level: f64) -> Result<()> {
    wait::within(Duration::from_secs(20), "memory to return to its level", || {
        let now = anonymous_mib(pid)?;
        ensure!(now <= level * 1.2 + 2.0, "it is {now:.1} MiB, and was {level:.1} MiB");
        Ok(())
    })
}
