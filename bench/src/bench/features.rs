//! The CPU that each directive and each command takes, on a small input and on a large one.
//!
//! This group needs no API server.

mod commands;
mod directives;
mod tls;

use std::time::Duration;

use anyhow::{Result, ensure};
use portolan_load::questions::Mix;
use portolan_load::udp::{self, Pace};
use portolan_load::zone;
use testbed::sandbox;
use testbed::server::{Launch, Server};

use super::results::{median, number};
use super::servers::{Contender, Kind};
use crate::rig::usage::CpuMeter;
use crate::rig::{self, markdown};

/// Each figure is the median of this many.
const SAMPLES: usize = 3;
const SAMPLE_TIME: Duration = Duration::from_millis(200);

/// How many of the generated hosts are asked for.
const ASKED: u32 = 10;

struct Features<'a> {
    /// Portolan comes first.
    servers: [&'a Contender; 2],
    core: String,
    rows: Vec<Vec<String>>,
}

/// Runs the servers on `core`, and prints the table or writes it into the docs.
pub fn run(contenders: &[Contender], core: usize, write: bool) -> Result<()> {
    let find = |kind| contenders.iter().find(|who| who.kind == kind);
    let Some((ours, theirs)) = find(Kind::Portolan).zip(find(Kind::CoreDns)) else {
        eprintln!("The group features is left out, since it needs both Portolan and CoreDNS");
        return Ok(());
    };
    let mut features = Features { servers: [ours, theirs], core: core.to_string(), rows: vec![] };
    features.directives()?;
    features.loading()?;
    features.tls_clients()?;
    features.encrypted_upstreams()?;
    features.commands()?;

    let header = ["CPU for", "Small and large", "Portolan", "CoreDNS", "CoreDNS ÷ Portolan"];
    let text = format!(
        "Portolan {}, CoreDNS {}.\n\n{}",
        env!("CARGO_PKG_VERSION"),
        rig::version(&theirs.program, "-version")?,
        markdown::table(header, features.rows),
    );
    println!("\n{text}");
    if write {
        markdown::replace_section(&markdown::benchmark_page(), "features", &text)?;
    }
    Ok(())
}

impl Features<'_> {
    /// Adds a row. `measure` gives `None` for a server that lacks the feature.
    fn row(
        &mut self,
        title: &str,
        sizes: [u32; 2],
        unit: &str,
        mut measure: impl FnMut(&Self, &Contender, u32) -> Result<Option<f64>>,
    ) -> Result<()> {
        let mut figures = [[None; 2]; 2];
        for (at, size) in sizes.into_iter().enumerate() {
            for (who, figures) in self.servers.into_iter().zip(&mut figures) {
                figures[at] = measure(self, who, size)
                    .map_err(|error| error.context(format!("{title}, {size}, {}", who.label)))?;
            }
        }
        let [ours, theirs] = figures;
        let ratios = [0, 1].map(|at| Some(theirs[at]? / ours[at]?));
        let pair = |pair: [Option<f64>; 2]| {
            Vec::from_iter(pair.into_iter().flatten().map(number)).join(" / ")
        };
        let sizes = sizes.map(|size| indicatif::HumanCount(size.into()).to_string()).join(" / ");
        let row =
            vec![title.into(), format!("{sizes} {unit}"), pair(ours), pair(theirs), pair(ratios)];
        eprintln!("  {}", row.join(" | "));
        self.rows.push(row);
        Ok(())
    }

    fn launch(&self, who: &Contender) -> Launch {
        let launch = Launch::binary(&format!("{:?}", who.kind).to_lowercase(), &who.program);
        let launch = launch.env("PORTOLAN_TOP", sandbox::address().to_string());
        launch.under(&["taskset", "--cpu-list", &self.core])
    }
}

/// The text of a hosts file with this many of the generated hosts.
fn hosts_file(count: u32) -> String {
    (0..count).map(zone::host).map(|(name, address)| format!("{address} {name}\n")).collect()
}

/// The server's CPU in microseconds for each of the things that `work` counts, after a warm-up.
fn micros_for_each(server: &Server, mut work: impl FnMut() -> Result<u64>) -> Result<Option<f64>> {
    work()?;
    let sample = |_| {
        let meter = CpuMeter::start(&[server.process.id()]);
        let count = work()?;
        Ok(meter.used().as_secs_f64() * 1e6 / count as f64)
    };
    Ok(median((0..SAMPLES).map(sample).collect::<Result<Vec<_>>>()?.into_iter()))
}

/// Asks over UDP, and counts the answers. One wrong answer ends the benchmark.
fn ask(server: &Server, questions: &mut Mix, pace: Pace) -> Result<u64> {
    let tally = udp::run(server.address, questions, pace, &|so_far| so_far < SAMPLE_TIME)?;
    ensure!(tally.wrong == 0 && tally.right > 0, "it answered so: {tally:?}");
    Ok(tally.right)
}

fn questions(count: u32) -> Mix {
    Mix::hosts(&Vec::from_iter((0..count).map(zone::host)))
}
