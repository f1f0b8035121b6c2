use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use xtask::e2e;

/// Portolan's development tasks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run the end-to-end suites against real servers
    E2e(e2e::Options),
    /// Measure Portolan beside CoreDNS, Knot, NSD and Unbound
    Bench(xtask::bench::Options),
    /// Break things around Portolan while checking its answers
    Chaos(xtask::chaos::Options),
    /// Start each Corefile in a folder as it is, and check that it answers
    Corefiles(xtask::corefiles::Options),
    /// Build the container image, target/portolan-image.tar
    Image(xtask::image::Options),
    /// Fetch shellcheck and helm, and print a PATH with all that has been fetched
    Tools,
}

fn main() -> ExitCode {
    let Err(error) = run(Task::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run(task: Task) -> Result<()> {
    match task {
        Task::E2e(options) => e2e::run(&options),
        Task::Bench(options) => xtask::bench::run(&options),
        Task::Chaos(options) => xtask::chaos::run(&options),
        Task::Corefiles(options) => xtask::corefiles::run(&options),
        Task::Image(options) => xtask::image::run(&options),
        Task::Tools => xtask::tools::print_path(),
    }
}
