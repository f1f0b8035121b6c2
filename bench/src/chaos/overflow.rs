//! A quiet client's cluster lookups, beside pods that send faster than the server can read.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::atomic::AtomicBool;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use portolan_load::questions::query;
use portolan_load::{PATIENCE, Tally, flood};
use portolan_wire::{Reply, Type};
use testbed::server::metric;
use testbed::wait::beside;
use testbed::{sandbox, wait};

use super::observers::{Observers, Seen};
use super::stage::Stage;

/// Whether it is over IPv6, and how many pods flood.
const FLOODS: [(bool, u8); 4] = [(false, 1), (false, 8), (true, 1), (true, 8)];

/// How long the server has to find the flooders.
const GRACE: Duration = Duration::from_secs(1);

const QUIET_GAP: Duration = Duration::from_millis(5);
const MAX_MEDIAN: Duration = Duration::from_millis(1);

pub fn play(stage: &mut Stage, observers: &Observers, seen: &mut Seen) -> Result<String> {
    let (form, metrics) = (stage.subject.form, stage.subject.corefile.metrics);
    let (name, right) = form.cluster.last_headless().hosts().last().context("it has no pod")?;
    let (query, time) = (query(&name, Type::A), (form.outage / 10).max(Duration::from_secs(1)));
    let is_named = |client: &IpAddr| {
        let label = format!("client=\"{client}\"");
        metric(metrics, "portolan_udp_flood_drops_total", &[&label]).is_ok_and(|drops| drops > 0.0)
    };
    let answered = || metric(metrics, "coredns_dns_responses_total", &[]);
    let (mut all, mut median, mut unnamed) = (Tally::default(), Duration::ZERO, 0);
    let (mut offered, mut served) = (f64::MAX, f64::MAX);

    for (round, (is_ipv6, count)) in (0..).zip(FLOODS) {
        let flooders =
            (1..=count).map(|host| pod(is_ipv6, round, host)).collect::<Result<Vec<_>>>()?;
        let loopback: IpAddr =
            if is_ipv6 { Ipv6Addr::LOCALHOST.into() } else { Ipv4Addr::LOCALHOST.into() };
        let server = SocketAddr::new(loopback, observers.server.port());
        let (mut sent, began) = (Ok(0), Instant::now());
        let flood = |stop: &AtomicBool| sent = flood::run(server, &flooders, &query, stop);
        let mut quiet = beside(flood, || -> Result<Tally> {
            if form.leniency > 1 && stage.subject.is_portolan() {
                wait::until("the flooders to be named, and their first queries read", || {
                    ensure!(flooders.iter().all(is_named), "some are not named");
                    await_backlog(server, &query)
                })?;
            } else {
                sleep(GRACE);
            }
            let (before, began) = (answered()?, Instant::now());
            let quiet = observers.watch(seen, || {
                thread::scope(|scope| {
                    let quiet = scope.spawn(|| quiet_client(server, &query, right, time));
                    sleep(time / 2);
                    stage.reload_with(100 + round)?;
                    quiet.join().expect("the client does not panic")
                })
            })?;
            served = served.min((answered()? - before) / began.elapsed().as_secs_f64());
            Ok(quiet)
        })?;
        offered = offered.min(sent? as f64 / began.elapsed().as_secs_f64());
        unnamed += flooders.iter().filter(|flooder| !is_named(flooder)).count();
        median = median.max(quiet.latency(0.5));
        all.add(quiet);
    }

    let (failed, asked) = (all.lost + all.wrong, all.lost + all.wrong + all.right);
    let text = format!(
        "{failed} of {asked} quiet lookups failed; worst median {:.2} ms; {:.0}k of {:.0}k a second answered",
        median.as_secs_f64() * 1e3,
        served / 1e3,
        offered / 1e3,
    );
    // The short form runs a debug build on a busy machine, where times mean nothing.
    ensure!(failed == 0 && (form.leniency > 1 || median < MAX_MEDIAN), "{text}");
    ensure!(unnamed == 0, "{text}; {unnamed} flooders were not named");
    Ok(text)
}

/// An address of the sandbox that no earlier round has used.
fn pod(is_ipv6: bool, round: u8, host: u8) -> Result<IpAddr> {
    if !is_ipv6 {
        return Ok([127, 3, round, host].into());
    }
    let address = [0xfd00, 3, 0, 0, 0, 0, round.into(), u16::from(host)].into();
    sandbox::own_address(address).map(|()| address)
}

/// A debug build on a busy machine takes seconds over what the workers' sockets held when the
/// flooders were found. Queries from many ports reach every one of those, behind all of that.
fn await_backlog(server: SocketAddr, query: &[u8]) -> Result<()> {
    (0..32).try_for_each(|_| {
        let socket = UdpSocket::bind((server.ip(), 0))?;
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.send_to(query, server)?;
        Ok(socket.recv(&mut [0]).map(drop)?)
    })
}

/// Asks at a steady pace, whether or not replies come. No query is sent twice.
fn quiet_client(
    server: SocketAddr,
    query: &[u8],
    right: Ipv4Addr,
    time: Duration,
) -> Result<Tally> {
    let (socket, count) =
        (UdpSocket::bind((server.ip(), 0))?, time.div_duration_f64(QUIET_GAP) as u16);
    socket.set_read_timeout(Some(PATIENCE))?;
    flood::prefer_short_slices();
    let receive = || {
        let mut buffer = [0; 512];
        let len = socket.recv(&mut buffer).ok()?;
        Some((Instant::now(), buffer[..len].to_vec()))
    };
    let send = |id: u16| {
        sleep(QUIET_GAP);
        let at = Instant::now();
        socket.send_to(&[&id.to_be_bytes(), &query[2..]].concat(), server).map(|_| at)
    };
    let (sent, replies) = thread::scope(|scope| {
        let replies =
            scope.spawn(|| Vec::from_iter(std::iter::from_fn(receive).take(count.into())));
        ((0..count).map(send).collect::<Result<Vec<_>, _>>(), replies.join())
    });
    let (sent, replies) = (sent?, replies.expect("the client does not panic"));
    let mut tally = Tally { lost: (sent.len() - replies.len()) as u64, ..Tally::default() };
    for (at, bytes) in replies {
        let reply = Reply::parse(&bytes)?;
        let answer = reply.read_answer()?;
        match sent.get(usize::from(reply.id)) {
            Some(&sent) if answer.records().map(|it| it.address()).eq([Some(right.into())]) => {
                tally.right += 1;
                tally.latencies.push(at - sent);
            }
            _ => tally.wrong += 1,
        }
    }
    Ok(tally)
}
