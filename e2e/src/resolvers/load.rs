//! A steady stream of new names over TCP, to a real CoreDNS whose own upstream takes 50 ms.
//!
//! CoreDNS answers one query at a time on each connection, so this takes 25 connections or more.

use std::net::SocketAddr;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use portolan_wire::{Rcode, Type};
use testbed::cluster::Certificates;
use testbed::lookups::Client;
use testbed::sandbox;
use testbed::server::Launch;
use testbed::upstream::Upstream;

use super::faults;
use crate::Tests;

const SECONDS: u32 = 4;

type Connect = fn(SocketAddr) -> Result<Client>;

pub fn run(tests: &mut Tests) {
    tests
        .test("500 names a second with force_tcp", || stream("dns", "force_tcp", 500, Client::udp));
    tests.test("500 names a second from TCP clients", || stream("dns", "", 500, Client::tcp));
    // The packaged CoreDNS is slow at handshakes, and on a busy machine cannot make 25 in time.
    tests.test("100 names a second over TLS", || {
        stream("tls", "tls ca.pem\ntls_servername dns.example", 100, Client::udp)
    });
}

fn stream(scheme: &str, options: &str, rate: u32, connect: Connect) -> Result<()> {
    let (names, gap) = (rate * SECONDS, Duration::from_secs(1) / rate);
    let zone = (0..names).map(|n| format!("n{n}.example. 300 IN A 192.0.2.1\n"));
    let upstream = Upstream::start(&String::from_iter(zone))?;
    upstream.set_script(faults::slow::<50>);

    let certificates = Certificates::for_names(&["dns.example"])?;
    let (plain, secure) = (sandbox::address(), sandbox::address());
    let forward = format!("forward . {} {{\nprefer_udp\n}}", upstream.address);
    let corefile = format!(
        "tls://.:{} {{\ntls cert.pem key.pem\n{forward}\n}}\n.:{} {{\n{forward}\n}}",
        secure.port(),
        plain.port()
    );
    let coredns = Launch::coredns().corefile(&corefile).file("cert.pem", &certificates.server);
    let _coredns = coredns.file("key.pem", &certificates.server_key).at(plain).start()?;

    let target = if scheme == "tls" { secure } else { plain };
    let corefile =
        format!(". {{\nerrors\nforward . {scheme}://{target} {{\n{options}\n}}\ncache 30\n}}");
    let launch = Launch::portolan().corefile(&corefile).file("ca.pem", &certificates.authority);
    let server = launch.start()?;
    server.eventually("n0.example A", "A 192.0.2.1")?;

    let (address, start) = (server.address, Instant::now());
    let ask = move |n| {
        let answer = connect(address)?.ask(&format!("n{n}.example"), Type::A)?;
        let found = answer.rcode == Rcode::NOERROR && answer.records().len() == 1;
        ensure!(found, "n{n}.example got {}", answer.rcode);
        Ok(())
    };
    // Each name has a thread, so that slow replies do not lower the rate.
    let lookups = Vec::from_iter((0..names).map(|n| {
        thread::sleep((start + gap * n).saturating_duration_since(Instant::now()));
        thread::spawn(move || ask(n))
    }));
    let outcomes =
        lookups.into_iter().map(|lookup| lookup.join().expect("a lookup does not panic"));
    let errors: Vec<_> = outcomes.filter_map(Result::err).collect();
    ensure!(errors.is_empty(), "{} of {names} failed, first: {:#}", errors.len(), errors[0]);
    Ok(())
}
