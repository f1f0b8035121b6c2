//! `portolan top`: a view of what running servers are being asked.

mod charts;
mod live;
mod screen;
mod summary;
mod target;
mod words;

use std::io::{self, IsTerminal, Write};
use std::net::SocketAddr;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use portolan_admin::top;

pub use self::summary::Summary;
pub use self::target::Target;
use super::inspect::{self, object_name};
use super::present::{self, BAD, DOUBTFUL, FAINT, Format, PLAIN, Painter, STRONG};
use super::remote::{PodFilter, Remote, pod_name};

const EXAMPLES: &str = "\
Examples:
  portolan top                                   The server on this machine, or in this pod
  portolan top --cluster                         All replicas, with clients by pod name
  portolan top --cluster --pod shop/web-0 --once --rows 3
  portolan top -o json | jq '.clients[0]'
  kubectl -n kube-system exec -it service/kube-dns -- portolan top";

/// The live view's rows: as many as a tall terminal shows of one table.
const LIVE_ROWS: usize = 50;

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Top {
    /// What the server was given as --top [default: $PORTOLAN_TOP, or 127.0.0.1:9553]
    #[arg(value_parser = top::parse_address, conflicts_with = "cluster")]
    address: Option<SocketAddr>,

    /// Print the last minute as plain text, and exit. This is the default without a terminal
    #[arg(long)]
    once: bool,

    /// How to print it; json implies --once
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    /// How many rows of each table to print
    #[arg(long, value_name = "N", default_value_t = 10)]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=100))]
    rows: u8,

    /// Rank only this pod's queries
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = pod_name)]
    pod: Option<PodFilter>,

    /// Rank only the queries of this namespace's pods
    #[arg(short, long, alias = "client-namespace", value_parser = object_name)]
    #[arg(conflicts_with = "pod")]
    namespace: Option<String>,

    #[command(flatten)]
    remote: Remote,
}

impl Top {
    pub fn run(self) -> Result<ExitCode> {
        inspect::run(self.show()).map(|()| ExitCode::SUCCESS)
    }

    async fn show(self) -> Result<()> {
        let is_live = !self.once && self.output == Format::Text && io::stdout().is_terminal();
        let filter = self.pod.or(self.namespace.map(PodFilter::namespace));
        let (servers, client) = self.remote.connect(self.address, filter.is_some()).await?;
        let mut target = Target::new(servers, client, filter);
        if is_live {
            let first = target.read(LIVE_ROWS).await?;
            return live::run(target, first).await;
        }
        let summary = target.read(self.rows.into()).await?;
        match self.output {
            Format::Text => present::print(|out| write(out, &summary)),
            Format::Json => present::print_json(&summary),
        }
    }
}

fn write(out: &mut dyn Write, summary: &Summary) -> io::Result<()> {
    let painter = Painter::for_stdout();
    for trouble in words::trouble(summary) {
        writeln!(out, "{}", painter.paint(BAD, trouble))?;
    }
    writeln!(out, "{}", painter.paint(STRONG, words::title(summary)))?;
    for problem in &summary.problems {
        writeln!(out, "{}", painter.paint(DOUBTFUL, problem))?;
    }
    writeln!(out)?;
    for (label, text) in words::totals(summary) {
        writeln!(out, "{label:10} {text}")?;
    }
    for table in words::tables(summary).iter().filter(|table| !table.rows.is_empty()) {
        writeln!(out, "\n{}", painter.paint(STRONG, table.title))?;
        for (index, line) in table.lines().iter().enumerate() {
            writeln!(out, "  {}", painter.paint(if index == 0 { FAINT } else { PLAIN }, line))?;
        }
    }
    Ok(())
}
