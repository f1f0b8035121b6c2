//! `cargo xtask e2e`: suites that run Portolan against real servers.

mod api;
mod chart;
mod contract;
mod corefiles;
mod diff;
mod directives;
mod dnstap;
mod forwarding;
mod harness;
mod hostnames;
mod inspect;
mod keys;
mod lists;
mod node;
mod packets;
mod policy;
mod prometheus;
mod recipes;
mod records;
mod resolvers;
mod runner;
mod suite;
mod takeover;
mod ui;
mod verify;
mod zones;

use clap::Parser;

use suite::{Suite, Tests};

/// Every suite, in the order in which they run.
#[rustfmt::skip]
const SUITES: &[Suite] = &[
    harness::SUITE,
    records::SUITE,
    records::COMPARISON,
    contract::SUITE,
    prometheus::SUITE,
    corefiles::SUITE,
    directives::SUITE,
    zones::SUITE,
    forwarding::SUITE,
    keys::SUITE,
    dnstap::SUITE,
    resolvers::SUITE,
    api::SUITE,
    hostnames::SUITE,
    policy::SUITE,
    inspect::SUITE,
    ui::SUITE,
    verify::SUITE,
    packets::SUITE,
    diff::SUITE,
    chart::SUITE,
    recipes::SUITE,
    takeover::SUITE,
    lists::SUITE,
    node::CONTEXTS,
    node::WALK_THROUGH,
    node::CONFORMANCE,
    node::RESOLVERS,
    node::SWAP,
    node::CHART,
    node::VALUES,
    node::CACHE,
    node::DAEMON,
    node::NFTABLES,
    node::RELAY,
    node::UPGRADE,
];

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run the end-to-end suites against real servers
    E2e(runner::Options),
    /// Start each Corefile in a folder as it is, and check that it answers
    Corefiles(corefiles::Options),
    /// Renew the README's picture of `portolan ui`
    Picture(ui::picture::Options),
}

fn main() -> std::process::ExitCode {
    testbed::process::exit_code(match Task::parse() {
        Task::E2e(options) => runner::run(&options),
        Task::Corefiles(options) => corefiles::run(&options),
        Task::Picture(options) => ui::picture::run(&options),
    })
}
