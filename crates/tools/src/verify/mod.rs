//! `portolan verify`: checks any DNS server against the cluster.

pub(super) mod checks;
mod judge;
pub(super) mod schedule;
mod survey;

use std::io::{self, Write};
use std::net::SocketAddr;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;

use self::judge::Difference;
use self::schedule::Pacing;
use self::survey::{Findings, Survey};
use super::asker::{Asker, server_address};
use super::config_flags::ConfigFlags;
use super::inspect::{self, Inspection};
use super::present::{self, BAD, DOUBTFUL, FAINT, Format, GOOD, PLAIN, Painter, STRONG, counted};

const EXAMPLES: &str = "\
Examples:
  portolan verify 10.96.0.10                     The cluster's DNS, from a node or a pod
  portolan verify 127.0.0.1:1053 --manifests examples/cluster
  portolan verify 127.0.0.1:5353 --tcp           Through kubectl port-forward
  kubectl -n kube-system exec service/kube-dns -- portolan verify 10.96.0.10

It exits with 1 if there are differences, or if it cannot check.";

/// How many records of one difference are printed as text. JSON has them all.
const MAX_LISTED: usize = 5;

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Verify {
    /// The DNS server to check
    #[arg(value_name = "SERVER[:PORT]", value_parser = server_address)]
    server: SocketAddr,

    #[command(flatten)]
    pacing: Pacing,

    /// Ask over TCP only
    #[arg(long)]
    tcp: bool,

    /// How to print the differences
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    #[command(flatten, next_help_heading = "The cluster, and the server's settings")]
    settings: ConfigFlags,
}

impl Verify {
    pub fn run(self) -> Result<ExitCode> {
        let findings = inspect::run(self.survey())?;
        match self.output {
            Format::Text => present::print(|out| self.write(out, &findings))?,
            Format::Json => present::print_json(&findings)?,
        }
        Ok(if findings.passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    async fn survey(&self) -> Result<Findings> {
        let schedule = self.pacing.start();
        let inspection = Inspection::load(&self.settings).await?;
        ensure!(
            inspection.all_served().next().is_some(),
            "the Corefile has no `kubernetes` directive, so there is nothing to check"
        );
        let asker = Asker::new(self.server, self.pacing.rate, self.tcp);
        Survey::new(&inspection, asker).run(&schedule).await
    }

    fn write(&self, out: &mut dyn Write, findings: &Findings) -> io::Result<()> {
        let painter = Painter::for_stdout();
        let Findings { server, questions, differences, changing, .. } = findings;
        for difference in differences {
            write_difference(out, painter, difference)?;
        }
        for Difference { name, rtype, .. } in changing {
            let text =
                format!("{name} {rtype} changed in the cluster meanwhile, and is not judged");
            writeln!(out, "{}", painter.paint(DOUBTFUL, text))?;
        }
        if let Some(text) = findings.unasked.caveat() {
            writeln!(out, "{}", painter.paint(DOUBTFUL, text))?;
        }
        if !differences.is_empty() || !changing.is_empty() || !findings.unasked.is_empty() {
            writeln!(out)?;
        }
        if findings.passed {
            let verdict = painter.paint(GOOD, "Passed:");
            let judged = counted(questions - changing.len(), "question");
            return writeln!(out, "{verdict} {server} agrees with the cluster on {judged}.");
        }
        let (verdict, found) = (painter.paint(BAD, "Failed:"), differences.len());
        let asked = counted(*questions, "question");
        writeln!(out, "{verdict} {server} differs from the cluster on {found} of {asked}.")?;
        let advice = if findings.gave_up {
            "That is too many to go on. Is this the right server, cluster and domain?"
        } else if findings.domain_unknown {
            "It may not serve this cluster domain: give --zone, or -conf with its Corefile."
        } else {
            "A server's cache can hold a record that changed just before this run. If so, run it again."
        };
        writeln!(out, "{}", painter.paint(FAINT, advice))
    }
}

fn write_difference(out: &mut dyn Write, painter: Painter, found: &Difference) -> io::Result<()> {
    writeln!(out, "{}", painter.paint(STRONG, format!("{} {}", found.name, found.rtype)))?;
    if let Some(problem) = &found.problem {
        writeln!(out, "  {}", painter.paint(BAD, problem))?;
    }
    for (label, records) in [("missing   ", &found.missing), ("unexpected", &found.unexpected)] {
        let label = painter.paint(BAD, label);
        for record in records.iter().take(MAX_LISTED) {
            writeln!(out, "  {label}  {}", painter.paint(PLAIN, record))?;
        }
        if records.len() > MAX_LISTED {
            writeln!(out, "  {label}  and {} more", records.len() - MAX_LISTED)?;
        }
    }
    Ok(())
}
