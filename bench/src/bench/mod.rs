//! Measures Portolan beside its peers. docs/development/benchmark.md gives the method.

mod api_cost;
mod bound;
mod chart;
mod estimate;
mod features;
mod gate;
mod getaddrinfo;
mod lifecycle;
mod node_servers;
mod node_state;
mod nodes;
mod options;
mod policy;
mod profile;
mod rates;
mod results;
mod rounds;
mod scale;
mod servers;
mod targets;
mod turns;
mod waits;

use std::cell::RefCell;
use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::ValueEnum;
pub use options::Options;
use portolan_load::questions::Mix;
use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::rig::{self, Rig, markdown};
use nodes::Nodes;
use options::{Group, Row};
use results::Results;
use servers::{Contender, Kind, Listen};
use testbed::{sandbox, tools};

struct Bench {
    options: Options,
    rig: Rig,
    cores: Cores,
    contenders: Vec<Contender>,
    mix: Mix,
    results: RefCell<Results>,
    /// Of the cluster answers.
    profile: RefCell<Option<String>>,
    sections: Vec<api_cost::Section>,
    /// Present while the rows of [`Group::Lookups`] run.
    nodes: Option<Nodes>,
}

#[derive(Clone, Copy)]
struct Cores {
    server: usize,
    /// Also has the upstream, etcd and the API server.
    generator: usize,
}

pub fn run(options: &Options) -> Result<()> {
    if let Some(address) = options.echo {
        return Ok(portolan_load::responder::echo(address)?);
    }
    options.check_write()?;
    let cores = Cores::choose()?;
    if options.wants_any(Group::Lookups) {
        tools::require(&[tools::NFT, tools::CONNTRACK])?;
    }
    if options.needs_cluster() {
        tools::require(&Rig::TOOLS)?;
    }
    if options.wants_features() {
        tools::require(&[tools::UNBOUND, tools::DIG])?;
    }
    if options.perf {
        tools::require(&[profile::PERF])?;
    }
    if options.wants(Row::Latency) || options.wants(Row::Gate) {
        options.coredns()?;
    }
    let contenders = options.contenders()?;
    sandbox::enter("bench")?;
    if options.wants(Row::Waits) {
        waits::run(options, &contenders)?;
    }
    if options.wants_features() {
        features::run(&contenders, cores.server, options.write)?;
    }
    if !options.needs_cluster() {
        return Ok(());
    }

    let cluster = options.cluster();
    rig::fill::kept(&cluster)?;
    // Filling had both cores. What starts from here on inherits this one.
    run_on(cores.generator)?;
    let (rig, mix) = (Rig::start(cluster)?, Mix::cluster(&cluster));
    let (options, results, profile) = (options.clone(), RefCell::default(), RefCell::default());
    let mut bench = Bench {
        options,
        rig,
        cores,
        contenders,
        mix,
        results,
        profile,
        sections: Vec::new(),
        nodes: None,
    };

    let start = Instant::now();
    for &group in Group::value_variants() {
        if bench.options.wants_any(group) {
            bench.nodes = (group == Group::Lookups).then(|| bench.start_nodes()).transpose()?;
            bench.measure_wanted(group.rows(), start)?;
            bench.report(group)?;
        }
    }
    bench.nodes = None;
    let api_rows = Row::value_variants().iter().copied().filter(|row| row.is_api_cost());
    bench.measure_wanted(&Vec::from_iter(api_rows), start)?;
    bench.report_api_cost()
}

impl Bench {
    fn measure_wanted(&mut self, rows: &[Row], start: Instant) -> Result<()> {
        for &row in rows {
            if self.options.wants(row) {
                eprintln!("{row:?} (at {:.0?})", start.elapsed());
                self.measure(row).with_context(|| format!("in the row {row:?}"))?;
            }
        }
        Ok(())
    }

    fn measure(&mut self, row: Row) -> Result<()> {
        let nodes = self.nodes.as_ref().context("the nodes have not been started");
        match row {
            Row::Waits => unreachable!("it has run before the cluster was started"),
            Row::IdleNode => self.idle_node(nodes?),
            Row::BusyNode => self.busy_node(nodes?),
            Row::NewService => self.new_service(nodes?),
            Row::NodeMemory => self.node_memory(nodes?),
            Row::Answers => self.answers(),
            Row::Zone => self.zone(),
            Row::Cached => self.cached(),
            Row::Policy => self.policy(),
            Row::Misses => self.misses(),
            Row::Tcp => self.tcp(),
            Row::Latency => self.latency(),
            Row::Pods => self.pods(),
            Row::Record => self.record_of_uses(),
            Row::Churn => self.churn(),
            Row::Workers => self.workers(),
            Row::Idle => self.idle(),
            Row::Sync => self.sync(),
            Row::Writes => self.writes(),
            Row::Memory => self.memory(),
            Row::Scale => self.scale(),
            Row::Gate => self.gate(),
            Row::ApiIdle => self.api_idle(),
            Row::ApiCut => self.api_cut(),
            Row::ApiRestart => self.api_restart(),
            Row::ApiFleet => self.api_fleet(),
        }
    }

    fn chosen(&self, kinds: &[Kind]) -> Vec<Contender> {
        self.contenders.iter().filter(|who| kinds.contains(&who.kind)).cloned().collect()
    }

    fn round_time(&self) -> Duration {
        Duration::from_millis(self.options.round_ms)
    }

    fn report_api_cost(&self) -> Result<()> {
        for api_cost::Section { name, text } in &self.sections {
            println!("\n{text}");
            if self.options.write {
                markdown::replace_section(&markdown::benchmark_page(), name, text)?;
            }
        }
        Ok(())
    }

    /// Prints the group's tables, and empties the results for the next.
    fn report(&self, group: Group) -> Result<()> {
        let (results, name) = (self.results.take(), group.name());
        let setups = self.nodes.iter().flat_map(|nodes| &nodes.all).map(|node| node.who.clone());
        let setups = Vec::from_iter(setups);
        let tables = match group {
            Group::Lookups => results.markdown(&results.lookup_ratios(&setups), &setups),
            _ => results.markdown(&results.ratios(&self.contenders), &self.contenders),
        };
        let mut text = format!("{}\n\n{tables}", self.caption(group)?);
        println!("\n{text}");
        let (logs, page) = (sandbox::logs()?, markdown::benchmark_page());
        fs::write(logs.join(format!("{name}.md")), &text)?;
        eprintln!("The tables and the servers' logs are in {}", logs.display());
        if group == Group::Lookups {
            let path = if self.options.write {
                page.with_extension("svg")
            } else {
                logs.join("chart.svg")
            };
            fs::write(path, chart::draw(&results, &setups))?;
            text.insert_str(
                0,
                "![The main figures of the tables below, as bars](benchmark.svg)\n\n",
            );
        }
        if self.options.write {
            markdown::replace_section(&page, &name, &text)?;
            if let Some(profile) = self.profile.take() {
                markdown::replace_section(&page, "profile", &profile)?;
            }
        }
        Ok(())
    }

    fn caption(&self, group: Group) -> Result<String> {
        let mut versions = Vec::new();
        for who in &self.contenders {
            let flag = match who.kind {
                Kind::CoreDns => "-version",
                _ if group != Group::Rates => continue,
                Kind::Knot | Kind::Unbound => "-V",
                Kind::Nsd => "-v",
                Kind::Portolan | Kind::CoreDnsUncached | Kind::Echo => continue,
            };
            versions.push(format!(", {} {}", who.label, rig::version(&who.program, flag)?));
        }
        let Options { rounds, round_ms, listen, .. } = self.options;
        let address = match listen {
            Listen::Address if group != Group::Lookups => ", with every server on 127.0.0.1",
            _ => "",
        };
        Ok(format!(
            "{}.\nPortolan {}{}.\nRounds: {rounds} of {round_ms} ms{address}.",
            self.rig.describe()?,
            env!("CARGO_PKG_VERSION"),
            versions.concat(),
        ))
    }
}

impl Cores {
    /// The last two that we may use, since the first tends to take the interrupts.
    fn choose() -> Result<Self> {
        let allowed = sched_getaffinity(None)?;
        let mut cores = (0..CpuSet::MAX_CPU).rev().filter(|&core| allowed.is_set(core));
        let pair = cores.next().zip(cores.next());
        let (server, generator) = pair.context("the benchmark needs two cores")?;
        Ok(Self { server, generator })
    }
}

/// Moves this thread, and whatever it starts later, to one core.
fn run_on(core: usize) -> Result<()> {
    let mut set = CpuSet::new();
    set.set(core);
    Ok(sched_setaffinity(None::<Pid>, &set)?)
}
