//! `cargo xtask e2e`: suites that run Portolan against real servers.

mod api;
mod contract;
mod directives;
mod forwarding;
mod harness;
mod inspect;
mod prometheus;
mod records;
mod runner;
mod suite;
mod verify;

pub use runner::{Options, run};
pub use suite::{Suite, Tests};

/// Every suite, in the order in which they run.
#[rustfmt::skip]
const SUITES: &[Suite] = &[
    harness::SUITE,
    records::SUITE,
    records::COMPARISON,
    contract::SUITE,
    prometheus::SUITE,
    crate::corefiles::SUITE,
    api::SUITE,
    forwarding::SUITE,
    inspect::SUITE,
    verify::SUITE,
    directives::SUITE,
];
