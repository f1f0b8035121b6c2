//! How often a pod waits for a distant upstream, and how many queries that upstream gets.
//!
//! The servers are mostly idle, so all of them run at the same time. This row needs no cluster.

mod setups;
mod world;

use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use portolan_load::Tally;
use testbed::{process, sandbox, workspace};

use self::setups::Setup;
use self::world::{DISTANCE, LOOKUPS_PER_SECOND, Lookup, NAMES, SEARCH, Upstream};
use super::Options;
use super::bound::Bound::{AtMost, OneIn};
use super::getaddrinfo::{compile_client, pod_command};
use super::results::{median, number};
use super::servers::{Contender, Kind};
use crate::rig::{self, markdown};

/// By then the rarest name has most likely been asked for twice.
const WARM_UP: Duration = Duration::from_secs(300);

/// They follow the other lookups, one at a time.
const NEW_NAMES: u16 = 40;
const NEW_NAME_PAUSE: Duration = Duration::from_millis(200);

/// Between the pods' starts, so that they do not all wake at the same moment.
const STAGGER: Duration = Duration::from_millis(7);

struct Figures {
    setup: Setup,
    /// In percent.
    waiting: f64,
    /// In milliseconds.
    mean: f64,
    p99: f64,
    queries_per_second: f64,
    round_trips: f64,
}

pub fn run(options: &Options, contenders: &[Contender]) -> Result<()> {
    let measured = Duration::from_secs(options.waits_seconds);
    let mut lookups = world::lookups(WARM_UP + measured);
    let new =
        |n| Lookup { at: WARM_UP + measured + NEW_NAME_PAUSE * u32::from(n), name: NAMES + n };
    lookups.extend((1..=NEW_NAMES).map(new));
    let program = sandbox::scratch("client")?.join("replay");
    compile_client(&program)?;

    let mut pods = Vec::new();
    for (number, setup) in (1..).zip(Setup::ALL) {
        let Some(who) = contenders.iter().find(|who| who.kind == setup.kind()) else { continue };
        let [at, far] = [1, 2].map(|net| SocketAddr::from(([127, 0, net, number], 53)));
        let (upstream, dir) = (Upstream::start(far)?, sandbox::scratch("pod")?);
        let resolv_conf = format!("{SEARCH}nameserver {}\noptions ndots:5\n", at.ip());
        sandbox::write(dir.join("resolv.conf"), resolv_conf)?;
        sandbox::write(dir.join("nsswitch.conf"), "hosts: files dns\n")?;
        let lines = lookups.iter().map(|lookup| lookup.line(STAGGER * number.into()));
        sandbox::write(dir.join("lookups"), String::from_iter(lines))?;
        pods.push((setup, upstream, dir, setup.start(who, at, far)?));
    }

    eprintln!("Waits (for {:.0?})", WARM_UP + measured + NEW_NAME_PAUSE * NEW_NAMES.into());
    let start = Instant::now() + WARM_UP;
    let all = thread::scope(|scope| {
        let running = Vec::from_iter(pods.iter().map(|(setup, upstream, dir, _)| {
            let (program, lookups) = (&program, &lookups);
            scope.spawn(move || {
                let times = replay(program, dir).with_context(|| setup.label())?;
                let queries = upstream.queries(start..start + measured) as f64;
                figures(*setup, lookups, &times, queries / measured.as_secs_f64())
            })
        }));
        running
            .into_iter()
            .map(|pod| pod.join().expect("it does not panic"))
            .collect::<Result<Vec<_>>>()
    })?;
    report(options, contenders, &all)
}

fn replay(program: &Path, dir: &Path) -> Result<Vec<Duration>> {
    let mut command = pod_command(dir);
    let printed = process::output(command.arg(program).arg("lookups"))?;
    Ok(printed
        .lines()
        .map(|line| line.parse().map(Duration::from_nanos))
        .collect::<Result<_, _>>()?)
}

fn figures(setup: Setup, lookups: &[Lookup], times: &[Duration], rate: f64) -> Result<Figures> {
    let (mut asked, mut known, mut new) = ([0; NAMES as usize], Tally::default(), Vec::new());
    for (lookup, &time) in lookups.iter().zip(times) {
        let Some(count) = asked.get_mut(usize::from(lookup.name)) else {
            new.push(time.div_duration_f64(DISTANCE));
            continue;
        };
        if *count >= 2 && lookup.at >= WARM_UP {
            known.latencies.push(time);
        }
        *count += 1;
    }
    let count = known.latencies.len() as f64;
    let waits = known.latencies.iter().filter(|&&time| time >= DISTANCE / 2).count();
    Ok(Figures {
        setup,
        waiting: 100.0 * waits as f64 / count,
        mean: known.latencies.iter().sum::<Duration>().as_secs_f64() * 1e3 / count,
        p99: known.latency(0.99).as_secs_f64() * 1e3,
        queries_per_second: rate,
        round_trips: median(new.into_iter()).context("no new name was timed")?.round(),
    })
}

fn report(options: &Options, contenders: &[Contender], all: &[Figures]) -> Result<()> {
    let mut versions = format!("Portolan {}", env!("CARGO_PKG_VERSION"));
    for (kind, flag) in [(Kind::CoreDns, "-version"), (Kind::Unbound, "-V")] {
        if let Some(who) = contenders.iter().find(|who| who.kind == kind) {
            versions += &format!(", {} {}", who.label, rig::version(&who.program, flag)?);
        }
    }
    let text = format!(
        "{NAMES} names, {LOOKUPS_PER_SECOND} lookups a second and an upstream {} ms away, on {}.\n\
         {versions}.\nMeasured for {} s, after {} s of the same load.\n\n{}\n{}",
        DISTANCE.as_millis(),
        rig::machine()?,
        options.waits_seconds,
        WARM_UP.as_secs(),
        targets(all),
        table(all.iter()),
    );
    println!("\n{text}");
    fs::write(sandbox::logs()?.join("waits.md"), &text)?;
    if options.write {
        markdown::replace_section(&markdown::benchmark_page(), "waits", &text)?;
        let headline = all.iter().filter(|it| it.setup != Setup::NotKeptFresh);
        markdown::replace_section(&workspace::root().join("README.md"), "waits", &table(headline))?;
    }
    Ok(())
}

fn table<'a>(all: impl Iterator<Item = &'a Figures> + Clone) -> String {
    let row = |title: &str, cell: fn(&Figures) -> String| {
        [title.to_owned()].into_iter().chain(all.clone().map(cell)).collect()
    };
    let rows = [
        row("Lookups that wait for the upstream", |it| format!("{}%", number(it.waiting))),
        row("Mean, ms", |it| number(it.mean)),
        row("p99, ms", |it| number(it.p99)),
        row("Queries sent upstream, per second", |it| number(it.queries_per_second)),
        row("Round trips for a new name", |it| it.round_trips.to_string()),
    ];
    markdown::table([""].into_iter().chain(all.clone().map(|it| it.setup.label())), rows)
}

fn targets(all: &[Figures]) -> String {
    let find = |setup| all.iter().find(|it| it.setup == setup);
    let peers = all.iter().filter(|it| it.setup.kind() != Kind::Portolan);
    let (ours, best) = (find(Setup::Portolan), peers.min_by(|a, b| a.mean.total_cmp(&b.mean)));
    let rows = [
        ours.map(|it| ("Lookups that wait for the upstream", "1%", AtMost(1.0), it.waiting)),
        ours.zip(best)
            .map(|(it, peer)| ("Mean", peer.setup.label(), OneIn(10.0), it.mean / peer.mean)),
        ours.zip(find(Setup::CoreDns)).map(|(it, peer)| {
            let ratio = it.queries_per_second / peer.queries_per_second;
            ("Queries sent upstream", peer.setup.label(), AtMost(3.0), ratio)
        }),
        find(Setup::Autopath).map(|it| {
            ("Round trips for a new name, with `autopath`", "1", AtMost(1.0), it.round_trips)
        }),
    ];
    let rows = rows.into_iter().flatten().map(|(measure, divisor, bound, result)| {
        vec![measure.to_owned(), divisor.to_owned(), bound.to_string(), bound.judge(result)]
    });
    markdown::table(["Measure", "Divided by", "Target", "Portolan"], rows)
}
