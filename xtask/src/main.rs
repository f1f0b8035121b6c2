use anyhow::Result;
use clap::Parser;
use xtask::e2e;

/// Portolan's development tasks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run the end-to-end suites against real servers
    E2e(e2e::Options),
    /// Build the container image, target/portolan-image.tar
    Image(xtask::image::Options),
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::E2e(options) => e2e::run(&options),
        Task::Image(options) => xtask::image::run(&options),
    }
}
