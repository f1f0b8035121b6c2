//! Chooses suites, runs each in a sandbox of its own, and adds up the results.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use testbed::{sandbox, server, tools};

use super::suite::{RESULTS, conclude};
use super::{SUITES, Suite, Tests};

#[derive(clap::Args)]
pub struct Options {
    /// SUITE, SUITE/TEXT for its tests whose names hold TEXT, or /TEXT for such tests in any suite
    filters: Vec<String>,
    /// Test this binary, and not a fresh debug build. The `node-*` suites make their image of it
    #[arg(long, value_name = "BINARY")]
    portolan: Option<PathBuf>,
    /// Leave out a suite, or with `node-*` all whose names begin so
    #[arg(long, value_name = "SUITE")]
    skip: Vec<String>,
    /// Name the suites, and run none
    #[arg(long)]
    list: bool,
}

pub fn run(options: &Options) -> Result<()> {
    if options.list {
        SUITES.iter().for_each(|suite| println!("{}", suite.name));
        return Ok(());
    }
    let chosen = choose(options)?;
    server::choose_portolan(options.portolan.as_deref())?;
    if let (true, &[(suite, filter)]) = (sandbox::is_inside(), &chosen[..]) {
        if suite.launcher.is_none() {
            sandbox::furnish()?;
        }
        Tests::new(suite.name, filter)?.run(suite);
        return Ok(());
    }

    let mut results = String::new();
    for (suite, filter) in chosen {
        println!("\nSuite {}", suite.name);
        if let Err(error) = launch(suite, filter, &mut results) {
            println!("FAILED {}: {error:#}", suite.name);
            results += &format!("FAILED {}\n", suite.name);
        }
    }
    conclude(&results)
}

/// Each suite to run, with the text that its tests' names must hold.
fn choose(options: &Options) -> Result<Vec<(&'static Suite, &str)>> {
    let named = |name: &str| {
        let suite = SUITES.iter().find(|suite| suite.name == name);
        suite.with_context(|| format!("there is no suite {name}; --list names them"))
    };
    let all = |filter| SUITES.iter().map(move |suite| (suite, filter));
    let mut chosen = Vec::new();
    if options.filters.is_empty() {
        chosen.extend(all(""));
    }
    for filter in &options.filters {
        match filter.split_once('/').unwrap_or((filter, "")) {
            ("", text) => chosen.extend(all(text)),
            (suite, text) => chosen.push((named(suite)?, text)),
        }
    }
    for name in &options.skip {
        if let Some(start) = name.strip_suffix('*') {
            chosen.retain(|(suite, _)| !suite.name.starts_with(start));
            continue;
        }
        let skipped = named(name)?;
        chosen.retain(|(suite, _)| suite.name != skipped.name);
    }
    Ok(chosen)
}

fn launch(suite: &Suite, filter: &str, results: &mut String) -> Result<()> {
    tools::require(suite.needs)?;
    let launcher = suite.launcher.unwrap_or(sandbox::launcher)()?;
    let mut command = sandbox::this_program(launcher, suite.name)?;
    command.args(["e2e", &format!("{}/{filter}", suite.name), "--portolan"]);
    command.arg(server::portolan_binary());
    let status = command.status().context("cannot start its sandbox")?;
    let reported =
        fs::read_to_string(sandbox::logs_of(suite.name).join(RESULTS)).unwrap_or_default();
    *results += &reported;
    ensure!(status.success(), "its sandbox ended with {status}");
    ensure!(!reported.is_empty() || !filter.is_empty(), "it ran no test");
    Ok(())
}
