//! `cargo xtask corefiles DIR`: starts each Corefile in a folder as it is, and checks that it answers.
//!
//! Each runs as in a pod of a real cluster. The addresses that it names belong to the sandbox,
//! and a stand-in upstream listens wherever it forwards.

mod outline;

use std::collections::BTreeSet;
use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use testbed::cluster::ControlPlane;
use testbed::cluster::objects::service;
use testbed::server::{self, Launch};
use testbed::tools::{self, Tool};
use testbed::upstream::Upstream;
use testbed::{dig, http, sandbox, wait, workspace};

use self::outline::Block;
use crate::{Suite, Tests};

const NEEDS: &[Tool] = &[tools::ETCD, tools::KUBE_APISERVER, tools::DIG];

/// The same checks, on the project's own examples.
pub const SUITE: Suite = Suite::new("corefiles", NEEDS, |tests| {
    check_folder(tests, &workspace::root().join("e2e/fixtures/corefiles"))
});

/// Each directive that opens an HTTP port, with its default address and its path.
const HTTP_PORTS: [(&str, &str, &str); 3] = [
    ("health", ":8080", "/health"),
    ("ready", ":8181", "/ready"),
    ("prometheus", ":9153", "/metrics"),
];

#[derive(clap::Args)]
pub struct Options {
    /// A folder of files with "Corefile" in their names
    dir: PathBuf,
    /// Test this binary, and not a fresh debug build
    #[arg(long, value_name = "BINARY")]
    portolan: Option<PathBuf>,
}

pub fn run(options: &Options) -> Result<()> {
    corefiles_in(&options.dir)?;
    server::choose_portolan(options.portolan.as_deref())?;
    tools::require(NEEDS)?;
    sandbox::enter("corefiles")?;
    let mut tests = Tests::new("corefiles", "")?;
    check_folder(&mut tests, &options.dir)?;
    tests.conclude()
}

fn corefiles_in(dir: &Path) -> Result<BTreeSet<PathBuf>> {
    let mut paths = BTreeSet::new();
    for entry in fs::read_dir(dir).with_context(|| format!("cannot read {}", dir.display()))? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().to_lowercase().contains("corefile")
            && entry.path().is_file()
        {
            paths.insert(std::path::absolute(entry.path())?);
        }
    }
    ensure!(!paths.is_empty(), "no file in {} has \"Corefile\" in its name", dir.display());
    Ok(paths)
}

fn check_folder(tests: &mut Tests, dir: &Path) -> Result<()> {
    let plane = ControlPlane::start()?;
    plane.api.create(&service("default/web", &["10.96.1.1"], &["80"]))?;
    for path in corefiles_in(dir)? {
        tests.test(&path.file_name().unwrap_or_default().to_string_lossy(), || {
            check_file(&plane, &path)
        });
    }
    Ok(())
}

fn check_file(plane: &ControlPlane, path: &Path) -> Result<()> {
    let text = String::from_utf8_lossy(&fs::read(path)?).into_owned();
    for address in text.split_whitespace().filter_map(|word| outline::address(word, 53)) {
        if !address.ip().is_loopback() {
            sandbox::own_address(address.ip())?;
        }
    }
    let blocks = outline::blocks(&text);
    let zone: BTreeSet<_> =
        blocks.iter().map(|block| format!("{} 60 IN A 192.0.2.1\n", outside_name(block))).collect();
    let zone: String = zone.into_iter().collect();
    let addresses: BTreeSet<_> = blocks.iter().flat_map(upstreams).collect();
    let upstreams = addresses.into_iter().map(|address| Upstream::start_at(address, &zone));
    let _upstreams = upstreams.collect::<Result<Vec<_>>>()?;

    let first =
        blocks.iter().flat_map(Block::listeners).next().context("found no block that listens")?;
    let mut server = Launch::portolan().arg("-conf").arg(path).in_pod(plane)?.at(first).start()?;
    for block in &blocks {
        check_http(block)?;
        for listener in block.listeners() {
            for transport in ["+notcp", "+tcp"] {
                check_answers(block, listener, transport)
                    .with_context(|| format!("at {listener}"))?;
            }
        }
    }
    server.process.ensure_running()?;
    ensure!(!server.process.log().contains("[ERROR]"), "it logged an error");
    Ok(())
}

/// A name that only the block's upstream knows.
fn outside_name(block: &Block<'_>) -> String {
    format!("known.upstream.{}", block.key().0)
}

/// Where the block forwards the whole of its zone. Any file is taken to be `resolv.conf`.
fn upstreams(block: &Block<'_>) -> Vec<SocketAddr> {
    let Some([".", targets @ ..]) = block.arguments("forward") else { return Vec::new() };
    let address = |word: &&str| {
        outline::address(word, 53).or(word.starts_with('/').then_some(sandbox::NAMESERVER))
    };
    targets.iter().filter_map(address).collect()
}

fn check_http(block: &Block<'_>) -> Result<()> {
    for (directive, default, path) in HTTP_PORTS {
        if let Some(arguments) = block.arguments(directive) {
            let word = arguments.first().unwrap_or(&default);
            let address =
                outline::address(word, 0).with_context(|| format!("odd address {word}"))?;
            wait::until(path, || http::get(address, path)?.text())?;
        }
    }
    Ok(())
}

fn check_answers(block: &Block<'_>, listener: SocketAddr, transport: &str) -> Result<()> {
    let zone = block.key().0;
    let reply = dig::dig(listener, &format!("{zone}. SOA {transport}"))?;
    ensure!(reply.has_flag("qr"));
    if let Some(zones) = block.arguments("kubernetes") {
        let cluster = zones.first().unwrap_or(&zone).trim_end_matches('.');
        dig::eventually(
            listener,
            &format!("web.default.svc.{cluster} A {transport}"),
            "A 10.96.1.1",
        )?;
        dig::expect(listener, &format!("missing.default.svc.{cluster} A {transport}"), "NXDOMAIN")?;
    }
    if !upstreams(block).is_empty() {
        dig::expect(listener, &format!("{} A {transport}", outside_name(block)), "A 192.0.2.1")?;
    }
    if block.arguments("chaos").is_some() {
        let reply = dig::dig(listener, &format!("hostname.bind CH TXT {transport}"))?;
        ensure!(reply.summary().starts_with("TXT "), "chaos gave {}", reply.summary());
    }
    Ok(())
}
