//! `portolan diff`: asks two servers the same questions, and lists what a client would notice.

mod comparison;
mod examples;
mod listed;
mod lists;
mod missing;
mod questions;
mod reading;
mod report;
mod sources;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;
use portolan_corefile::config::Zones;
use portolan_wire::NameBuf;

use self::comparison::Comparison;
use self::questions::Questions;
use self::report::DiffReport;
use super::asker::{Asker, server_address};
use super::config_flags::ConfigFlags;
use super::inspect::{self, Inspection};
use super::present::{self, Format};
use super::serving;
use super::verify::checks::{Check, Plan};
use super::verify::schedule::Pacing;

const EXAMPLES: &str = "\
Examples:
  portolan diff 10.96.0.10 10.96.7.7                       From a node, with a kubeconfig
  portolan diff 10.96.0.10 10.96.7.7 --names queries.log   With the names that clients really ask for
  kubectl -n kube-system get configmap coredns -o yaml |
    kubectl -n kube-system exec -i deployment/portolan -- portolan diff 10.96.0.10 127.0.0.1 -conf -

The names come from the cluster, from the OLD server's Corefile, and from --names.
It exits with 1 if a client would notice a difference, or if it cannot compare.";

/// The timeout is glibc's, since an outside name may well take longer than a cluster name.
const TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Diff {
    /// The server that clients use now, as ADDRESS[:PORT]
    #[arg(value_parser = server_address)]
    old: SocketAddr,

    /// The server that is to take its place
    #[arg(value_parser = server_address)]
    new: SocketAddr,

    /// Ask for these too: lines of NAME [TYPE], or a query log. - is standard input
    #[arg(long, value_name = "FILE")]
    names: Vec<PathBuf>,

    /// Leave out this name and those below it, where you mean the servers to differ
    #[arg(long, value_name = "ZONE")]
    ignore: Vec<NameBuf>,

    #[command(flatten)]
    pacing: Pacing,

    /// The longest TTL to wait out before a difference counts, since an answer may be cached
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    #[arg(value_parser = clap::value_parser!(u32).range(..=3600))]
    wait: u32,

    /// Compare even though files that the Corefile names or imports are not here
    #[arg(long)]
    allow_missing_files: bool,

    /// Ask over TCP only
    #[arg(long)]
    tcp: bool,

    /// How to print the differences
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten, next_help_heading = "The cluster, and the OLD server's settings")]
    settings: ConfigFlags,
}

impl Diff {
    pub fn run(self) -> Result<ExitCode> {
        let report = inspect::run(self.compare())?;
        match self.output {
            Format::Text => present::print(|out| report.write(out))?,
            Format::Json => present::print_json(&report)?,
        }
        Ok(if report.passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    async fn compare(&self) -> Result<DiffReport> {
        ensure!(self.old != self.new, "OLD and NEW are the same server; give two addresses");
        let ConfigFlags { conf, manifests, .. } = &self.settings;
        let inputs = self.names.iter().chain(conf).chain(manifests);
        let from_stdin = inputs.filter(|path| *path == Path::new("-")).count();
        ensure!(from_stdin < 2, "only one flag can read standard input; name a file for the other");
        let schedule = self.pacing.start();
        let mut inspection = self.inspect().await?;
        let missing_files = inspection.corefile.as_ref().map_or(Ok(Vec::new()), missing::files)?;
        // A Corefile that is taken from its pod comes with the ConfigMaps that the pod mounts.
        ensure!(
            missing_files.is_empty() || conf.is_none() || self.allow_missing_files,
            "the Corefile names files that are not here, so their names cannot be compared: {}. \
             Give -conf the YAML of each ConfigMap that holds them, as from `kubectl -n kube-system \
             get configmap coredns coredns-custom -o yaml`. If the OLD server lacks them too, or \
             --names lists their names, add --allow-missing-files",
            missing_files.join(", ")
        );

        let mut further = Questions::default();
        self.names.iter().try_for_each(|path| lists::read(path, &mut further))?;
        let stubs = sources::from_corefile(&mut inspection, &mut further).await?;
        let ignored = Zones(self.ignore.clone());
        let plan = Plan::new(&inspection);
        let wanted = |check: &Check| !ignored.covers(check.name.as_name());
        let mut total = 0;
        for question in sources::from_cluster(plan.checks().filter(wanted)) {
            further.remove(&question);
            total += 1;
        }
        let further = || further.iter().filter(|it| !ignored.covers(it.name.as_name()));
        let mut questions = sources::from_cluster(schedule.checks(&plan, wanted)).chain(further());
        let askers = [self.old, self.new].map(|server| {
            let mut asker = Asker::new(server, self.pacing.rate, self.tcp);
            asker.timeout = TIMEOUT;
            asker
        });
        let stubs = stubs.into_iter().filter(|zone| !ignored.covers(zone.as_name())).collect();
        let comparison = Comparison::new(askers, self.wait, stubs);
        let mut report = comparison.run(total + further().count(), &mut questions).await?;
        report.corefile = inspection.corefile.as_ref().map(|corefile| corefile.title.clone());
        let unasked = schedule.unasked();
        Ok(DiffReport {
            missing_files,
            complete: !report.gave_up && unasked.is_empty(),
            unasked,
            ..report
        })
    }

    /// Without the old Corefile, a comparison would pass whatever the new one has lost.
    async fn inspect(&self) -> Result<Inspection> {
        const CURE: &str = "give the OLD server's Corefile with -conf. To compare only the \
                            cluster's names and --names, give --zone instead";
        let must_find = self.settings.only_connection().is_some();
        ensure!(
            !must_find || serving::own_corefile().is_none(),
            "this pod's Corefile cannot show what it lacks; {CURE}"
        );
        let inspection = Inspection::load(&self.settings).await?;
        ensure!(!must_find || inspection.corefile.is_some(), "no Corefile was found; {CURE}");
        Ok(inspection)
    }
}
