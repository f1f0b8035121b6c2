//! The command line, and the servers that it chooses.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use portolan_load::cluster::Cluster;
use testbed::authority::{KNOT, NSD};
use testbed::tools::{find, provide};
use testbed::{image, process, sandbox, tools, workspace};

use super::servers::{Contender, Kind, Listen};

#[derive(Clone, clap::Args)]
#[command(after_help = "\
Examples:
  cargo xtask bench --perf --write
  cargo xtask bench --group lookups --write
  cargo xtask bench --rows answers --servers portolan,echo --rounds 3 --perf
  cargo xtask bench --rows api-cut,api-restart,api-fleet --servers portolan,coredns --tenths 5
  cargo xtask bench --rows answers,tcp --servers portolan --portolan before --portolan after")]
pub struct Options {
    /// What to measure [default: all but gate and the api-* rows]
    #[arg(long, value_delimiter = ',')]
    pub rows: Vec<Row>,
    /// Measure every row of these groups, each of which has its own tables
    #[arg(long, value_delimiter = ',')]
    group: Vec<Group>,
    /// Whom to measure [default: all]
    #[arg(long, value_delimiter = ',')]
    servers: Vec<Choice>,
    /// How many rounds each server gets; memory stops at 3
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    pub rounds: u16,
    /// The length of a round, in milliseconds
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u64).range(1..))]
    pub round_ms: u64,
    /// Measure this binary instead of building the release and image ones (repeatable)
    #[arg(long, value_name = "PATH")]
    portolan: Vec<PathBuf>,
    /// Also measure Portolan with this flag, such as --top=off
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true)]
    also: Option<String>,
    /// Another CoreDNS binary than the one on PATH
    #[arg(long, value_name = "PATH")]
    coredns: Option<PathBuf>,
    /// Where every server listens
    #[arg(long, default_value = "wildcard")]
    pub listen: Listen,
    /// Use a tenth of the cluster, to try things out
    #[arg(long)]
    small: bool,
    /// Use this many tenths of the cluster
    #[arg(long, conflicts_with = "small", value_parser = clap::value_parser!(u32).range(1..=10))]
    tenths: Option<u32>,
    /// How long the row api-idle lasts; under 300, it may miss Portolan's probe of etcd
    #[arg(long, default_value_t = 300, value_parser = clap::value_parser!(u64).range(1..))]
    pub idle_seconds: u64,
    /// How long the row waits measures, after its warm-up of 300 s
    #[arg(long, default_value_t = 270, value_parser = clap::value_parser!(u64).range(1..))]
    pub waits_seconds: u64,
    /// How many replicas the row api-fleet starts
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u16).range(1..))]
    pub replicas: u16,
    /// Profile the first Portolan with `perf` in an extra round of each row that loads it
    #[arg(long)]
    pub perf: bool,
    /// Put the tables, the chart and the profile into docs/development/benchmark.md
    #[arg(long)]
    pub write: bool,
    /// Be the echo
    #[arg(long, hide = true)]
    pub echo: Option<SocketAddr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Group {
    /// What a pod's lookup costs, in each way to run DNS
    Lookups,
    /// One server under load
    Rates,
    /// Starting, following the cluster and memory
    Costs,
    /// Each directive and each command, on small and large inputs
    Features,
}

impl Group {
    /// Its name on the command line, and its section's in docs/development/benchmark.md.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn rows(self) -> &'static [Row] {
        use Row::*;
        match self {
            Self::Lookups => &[IdleNode, BusyNode, NewService, NodeMemory],
            Self::Rates => {
                &[Answers, Zone, Cached, Policy, Misses, Tcp, Latency, Pods, Churn, Workers, Record]
            }
            Self::Costs => &[Idle, Sync, Writes, Memory, Scale],
            Self::Features => &[],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Row {
    /// How often a pod waits for an upstream that is 20 ms away, and the queries sent to it
    Waits,
    /// A pod's getaddrinfo on an idle node: CPU, packets, conntrack entries, p50 and p99
    IdleNode,
    /// The same on a node whose core is busy
    BusyNode,
    /// From a Service's creation until a pod that was denied its name gets it
    NewService,
    /// The peak of the server on the node, with its standby
    NodeMemory,
    /// Cluster answers over UDP
    Answers,
    /// Answers from a zone file of 100,000 names
    Zone,
    /// Outside names from the cache
    Cached,
    /// The same under 1,000 policies and a list of two million names, and that list's load
    Policy,
    /// Outside names that were never asked before
    Misses,
    /// Cluster answers over pipelined TCP
    Tcp,
    /// p50 and p99 at half of CoreDNS's top rate
    Latency,
    /// Pods' names in the largest Service and in one of three pods
    Pods,
    /// Cluster answers with and without the record of uses
    Record,
    /// Cluster answers with and without 100 changes a second
    Churn,
    /// Two workers, against two processes of one worker each
    Workers,
    /// CPU with no queries and no changes
    Idle,
    /// Time to first sync, and the API server's CPU for it
    Sync,
    /// From an API write to the new answer
    Writes,
    /// The peak through start-up, load and an API server restart
    Memory,
    /// Memory, sync and the cost of a change in ten times the cluster
    Scale,
    /// `verify` and `diff` with their defaults, and what they cost CoreDNS
    Gate,
    /// An idle replica's requests and bytes to the API server
    ApiIdle,
    /// What a replica costs the API server after a cut connection
    ApiCut,
    /// What a replica costs the API server after its restart
    ApiRestart,
    /// What many replicas cost the API server through its restart
    ApiFleet,
}

impl Row {
    /// These rows run only when named, and each has a table of its own.
    pub fn is_api_cost(self) -> bool {
        matches!(
            self,
            Self::Gate | Self::ApiIdle | Self::ApiCut | Self::ApiRestart | Self::ApiFleet
        )
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Choice {
    /// From `cargo build --release`
    Portolan,
    /// The static binary of `cargo xtask image`
    Image,
    Coredns,
    Knot,
    Nsd,
    Unbound,
    Echo,
}

impl Options {
    pub fn wants(&self, row: Row) -> bool {
        (self.rows.is_empty() && self.group.is_empty() && !row.is_api_cost())
            || self.rows.contains(&row)
            || self.group.iter().any(|group| group.rows().contains(&row))
    }

    /// That group runs whole or not at all.
    pub fn wants_features(&self) -> bool {
        self.group.contains(&Group::Features) || self.rows.is_empty() && self.group.is_empty()
    }

    pub fn needs_cluster(&self) -> bool {
        Row::value_variants().iter().any(|&row| row != Row::Waits && self.wants(row))
    }

    pub fn wants_any(&self, group: Group) -> bool {
        group.rows().iter().any(|&row| self.wants(row))
    }

    /// Part of a group must not replace the whole group's tables.
    pub fn check_write(&self) -> Result<()> {
        for &group in Group::value_variants().iter().filter(|_| self.write) {
            let is_whole = group.rows().iter().all(|&row| self.wants(row));
            let name = group.name();
            ensure!(is_whole || !self.wants_any(group), "--write needs all of --group {name}");
        }
        Ok(())
    }

    pub fn cluster(&self) -> Cluster {
        match self.tenths.or(self.small.then_some(1)) {
            None | Some(10) => Cluster::LARGE,
            Some(tenths) => Cluster::SMALL.times(tenths),
        }
    }

    /// Outside the sandbox this also builds or fetches them.
    pub fn contenders(&self) -> Result<Vec<Contender>> {
        let mut all = Vec::new();
        let mut add = |label: &str, kind, program| all.push(Contender::new(label, kind, program));
        for (number, path) in (1..).zip(&self.portolan) {
            let label = format!("Portolan {number}");
            add(
                if self.portolan.len() > 1 { &label } else { "Portolan" },
                Kind::Portolan,
                find(path)?,
            );
        }
        let has_peers = self.wants_any(Group::Rates) || self.wants_any(Group::Costs);
        let chosen = |choice: &&Choice| match self.servers[..] {
            [] if **choice == Choice::Unbound && self.wants(Row::Waits) => true,
            [] => has_peers || matches!(choice, Choice::Portolan | Choice::Coredns),
            _ => self.servers.contains(choice),
        };
        for choice in Choice::value_variants().iter().filter(chosen) {
            match choice {
                Choice::Portolan | Choice::Image if !self.portolan.is_empty() => {}
                Choice::Portolan => {
                    add("Portolan", Kind::Portolan, testbed::server::build_portolan("release")?)
                }
                Choice::Image => add("Portolan, image", Kind::Portolan, static_binary()?),
                Choice::Coredns => {
                    add("CoreDNS", Kind::CoreDns, self.coredns()?);
                    add("CoreDNS, no cache", Kind::CoreDnsUncached, self.coredns()?);
                }
                Choice::Knot => add("Knot", Kind::Knot, provide(KNOT)?),
                Choice::Nsd => add("NSD", Kind::Nsd, provide(NSD)?),
                Choice::Unbound => add("Unbound", Kind::Unbound, provide(tools::UNBOUND)?),
                Choice::Echo => add("Echo", Kind::Echo, std::env::current_exe()?),
            }
        }
        if let Some(flag) = &self.also {
            let first = all.first().filter(|first| first.kind == Kind::Portolan);
            let first = first.context("--also needs Portolan among the servers")?.clone();
            all.insert(
                1,
                Contender { label: format!("With {flag}"), flag: Some(flag.clone()), ..first },
            );
        }
        Ok(all)
    }

    pub fn coredns(&self) -> Result<PathBuf> {
        self.coredns.as_deref().map_or_else(|| provide(tools::COREDNS), find)
    }
}

fn static_binary() -> Result<PathBuf> {
    if !sandbox::is_inside() {
        return image::build_static_binary();
    }
    let tuple = process::output(Command::new("rustc").args(["--print", "host-tuple"]))?;
    Ok(workspace::target().join(tuple.trim()).join("release/portolan"))
}
