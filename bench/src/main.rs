//! The benchmark and the chaos run, which both put Portolan under load.

mod bench;
mod chaos;
mod rig;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Measure Portolan beside CoreDNS, Knot, NSD and Unbound
    Bench(bench::Options),
    /// Break things around Portolan while checking its answers
    Chaos(chaos::Options),
}

fn main() -> std::process::ExitCode {
    testbed::process::exit_code(match Task::parse() {
        Task::Bench(options) => bench::run(&options),
        Task::Chaos(options) => chaos::run(&options),
    })
}
