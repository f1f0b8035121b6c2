//! The command line. `portolan-server` and `portolan-tools` do the work.

mod completions;
mod own_node;
mod plugin;
mod record;
mod serve;
mod ui;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use portolan_corefile::config::Config;
use portolan_server::{FileFaults, check_files, output};
use portolan_tools as tools;

/// CoreDNS's flags, which take one dash as well as two.
const GO_FLAGS: [&str; 7] = ["conf", "dns.port", "pidfile", "quiet", "version", "plugins", "help"];

/// The DNS server for Kubernetes.
#[derive(Parser)]
#[command(name = "portolan", bin_name = "portolan", version, after_help = serve::EXAMPLES)]
#[command(args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(flatten)]
    serve: serve::Serve,

    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Tell why a name resolves, or why not and what to do
    Explain(Box<tools::Explain>),
    /// Print the cluster's records as a zone file, or as JSON
    Records(Box<tools::Records>),
    /// Check any DNS server's answers against the cluster
    Verify(tools::Verify),
    /// Compare two DNS servers' answers, before one takes the other's place
    Diff(Box<tools::Diff>),
    /// Watch a running server: rates, latency, and the busiest clients and names
    Top(tools::Top),
    /// Print a running server's queries as it answers them
    Tail(Box<tools::Tail>),
    /// Tell which workloads have used a name, or which names a workload has used
    Uses(Box<tools::Uses>),
    /// Show who uses which name in a browser, with failures, the tail and `explain`
    Ui(Box<ui::Ui>),
    /// Remove names from a running server's cache
    Flush(Box<tools::Flush>),
    /// Print a completion script for a shell
    Completions(completions::Completions),
    /// List every problem in a Corefile and its imports. Exits 0 if there is none, or else 1
    Check(tools::Check),
    /// Set or restore a Service's trafficDistribution, for the chart's hooks
    #[command(hide = true)]
    TrafficDistribution(tools::TrafficDistribution),
}

fn main() -> ExitCode {
    let mut arguments = Vec::from_iter(std::env::args_os().map(double_dash));
    if plugin::is_called_by_kubectl(&arguments) {
        plugin::adapt(&Cli::command(), &mut arguments);
    }
    let cli = Cli::parse_from(arguments);
    if cli.command.is_some() {
        output::warn_on_stderr();
    }
    let result = match cli.command {
        None => cli.serve.run(),
        Some(Command::Check(command)) => command.run(load_files),
        Some(Command::Explain(command)) => command.run(),
        Some(Command::Records(command)) => command.run(),
        Some(Command::Verify(command)) => command.run(),
        Some(Command::Diff(command)) => command.run(),
        Some(Command::Top(command)) => command.run(),
        Some(Command::Tail(command)) => command.run(),
        Some(Command::Uses(command)) => command.run(),
        Some(Command::Ui(command)) => command.run(),
        Some(Command::Flush(command)) => command.run(),
        Some(Command::Completions(command)) => command.run(),
        Some(Command::TrafficDistribution(command)) => command.run(),
    };
    result.unwrap_or_else(|error| {
        eprintln!("portolan: {error:#}");
        ExitCode::FAILURE
    })
}

/// `check` loads the files that a Corefile names with the server's own code.
fn load_files(config: &Config) -> tools::FileCheck {
    let FileFaults { faults, unchecked, .. } = check_files(config);
    tools::FileCheck { faults, unchecked }
}

fn double_dash(argument: OsString) -> OsString {
    let Some(flag) = argument.to_str().and_then(|text| text.strip_prefix('-')) else {
        return argument;
    };
    let name = flag.split_once('=').map_or(flag, |(name, _)| name);
    let is_go_flag = GO_FLAGS.contains(&name) || portolan_node_cache::GO_FLAGS.contains(&name);
    if is_go_flag { format!("--{flag}").into() } else { argument }
}
