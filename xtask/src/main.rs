//! The task runner. The suites and the benchmark are programs of their own, built when asked for.

mod release;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Args, Parser};
use testbed::{image, process, tools, workspace};

/// Portolan's development tasks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run the end-to-end suites against real servers
    E2e(PassedOn),
    /// Measure Portolan beside CoreDNS, Knot, NSD and Unbound
    Bench(PassedOn),
    /// Break things around Portolan while checking its answers
    Chaos(PassedOn),
    /// Start each Corefile in a folder as it is, and check that it answers
    Corefiles(PassedOn),
    /// Renew the README's picture of `portolan ui`
    Picture(PassedOn),
    /// Build the container image, and the one for NodeLocal DNSCache's DaemonSet
    Image(image::Options),
    /// Build a release's binaries, images, SBOMs, chart and checksums, in target/dist
    Release(release::Options),
    /// Fetch the linters and helm, and print a PATH with all that has been fetched
    Tools,
}

#[derive(Args)]
#[command(disable_help_flag = true)]
struct PassedOn {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

fn main() -> ExitCode {
    process::exit_code(match Task::parse() {
        Task::E2e(_) | Task::Corefiles(_) | Task::Picture(_) => hand_to("e2e"),
        Task::Bench(_) | Task::Chaos(_) => hand_to("bench"),
        Task::Image(options) => image::run(&options),
        Task::Release(options) => release::run(&options),
        Task::Tools => tools::print_path(),
    })
}

/// Runs the program of `package` in this one's place, with the same arguments.
fn hand_to(package: &str) -> Result<()> {
    let mut cargo = workspace::cargo();
    cargo.args(["run", "--quiet", "--package", package, "--"]).args(std::env::args_os().skip(1));
    Err(cargo.exec()).context("cannot run cargo")
}
