//! No primary or secondary takes another's turn.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use anyhow::{Result, ensure};
use portolan_wire::{NameBuf, Query, Type, frame};
use serde_json::json;
use testbed::cluster::objects::{headless, host, slice};
use testbed::server::{Launch, Server, metric};
use testbed::{sandbox, wait};

use super::{transferred, zone};

/// Both sockets take messages, and nothing reads them.
fn silent() -> Result<(SocketAddr, (TcpListener, UdpSocket))> {
    let address = sandbox::address();
    Ok((address, (TcpListener::bind(address)?, UdpSocket::bind(address)?)))
}

fn primary(zones: &str, text: &str) -> Result<(Server, String)> {
    let corefile = format!(". {{\nfile db {zones} {{\nreload 50ms\n}}\ntransfer {{\nto *\n}}\n}}");
    Ok((Launch::portolan().corefile(&corefile).file("db", text).start()?, corefile))
}

/// With one queue for all primaries, each step here would outlast the test's patience.
pub fn a_silent_primary() -> Result<()> {
    let (silent, _sockets) = silent()?;
    let zones: String = (0..200).map(|n| format!("z{n}.test ")).collect();
    let (healthy, corefile) = primary(&format!("{zones} own.test"), &zone(1, "192.0.2.1"))?;
    let from = healthy.address;
    let ours = format!(
        ". {{\nsecondary {zones} {{\ntransfer from {silent} {from}\n}}
        secondary own.test {{\ntransfer from {from}\n}}\n}}"
    );
    let ours = Launch::portolan().corefile(&ours).start()?;
    for (serial, address) in [(2, "192.0.2.2"), (3, "192.0.2.3")] {
        ours.eventually("www.z199.test A", &format!("A 192.0.2.{}", serial - 1))?;
        healthy.volume.publish(&[("Corefile", &corefile), ("db", &zone(serial, address))])?;
        for origin in ["own.test", "z199.test"] {
            healthy.eventually(&format!("www.{origin} A"), &format!("A {address}"))?;
            ours.expect(&format!("{origin} SOA +opcode=notify"), "NODATA")?;
            ours.eventually(&format!("www.{origin} A"), &format!("A {address}"))?;
        }
    }
    Ok(())
}

/// Stands in front of `to`, and passes on transfers, but SOA queries only over one transport.
fn filter(
    at: SocketAddr,
    to: SocketAddr,
    over_tcp: bool,
    stop: &AtomicBool,
    passed: &AtomicUsize,
) -> io::Result<()> {
    let (tcp, udp, mut buffer) = (TcpListener::bind(at)?, UdpSocket::bind(at)?, [0; 512]);
    tcp.set_nonblocking(true)?;
    udp.set_read_timeout(Some(Duration::from_millis(10)))?;
    let mut ignored = Vec::new();
    while !stop.load(SeqCst) {
        if let (Ok((len, client)), false) = (udp.recv_from(&mut buffer), over_tcp) {
            let onward = UdpSocket::bind((to.ip(), 0))?;
            onward.set_read_timeout(Some(wait::PATIENCE))?;
            onward.send_to(&buffer[..len], to)?;
            let len = onward.recv(&mut buffer)?;
            udp.send_to(&buffer[..len], client)?;
            passed.fetch_add(1, SeqCst);
        }
        let Ok((mut client, _)) = tcp.accept() else { continue };
        let len = client.read(&mut buffer)?;
        let is_soa = buffer[..len].ends_with(&[0, 6, 0, 1]);
        if is_soa && !over_tcp {
            ignored.push(client);
            continue;
        }
        let mut onward = TcpStream::connect(to)?;
        onward.write_all(&buffer[..len])?;
        onward.shutdown(Shutdown::Write)?;
        _ = io::copy(&mut onward, &mut client);
        passed.fetch_add(is_soa.into(), SeqCst);
    }
    Ok(())
}

pub fn one_transport(over_tcp: bool) -> Result<()> {
    let text = |serial, address| zone(serial, address).replace("1d 1d", "1 1");
    let (theirs, corefile) = primary("z.test", &text(1, "192.0.2.1"))?;
    let (at, to, passed) = (sandbox::address(), theirs.address, AtomicUsize::new(0));
    let chore =
        |stop: &AtomicBool| filter(at, to, over_tcp, stop, &passed).expect("the filter runs");
    wait::beside(chore, || {
        let ours = format!("z.test {{\nsecondary {{\ntransfer from {at}\n}}\n}}");
        let ours = Launch::portolan().corefile(&ours).start()?;
        ours.eventually("www.z.test A", "A 192.0.2.1")?;
        theirs.volume.publish(&[("Corefile", &corefile), ("db", &text(2, "192.0.2.2"))])?;
        ours.eventually("www.z.test A", "A 192.0.2.2")?;
        ensure!(passed.load(SeqCst) > 0, "the serial was never asked for");
        Ok(())
    })
}

pub fn a_greedy_client() -> Result<()> {
    // The zone is larger than what the kernel buffers for a connection.
    const HOSTS: usize = 20_000;
    let mut objects = vec![headless("apps/peers", &["raft:7000"])];
    objects.extend((0..HOSTS / 250).map(|part| {
        let one =
            |n| host(&format!("peer-{part}-{n}-{}", "x".repeat(48)), &format!("10.1.{part}.{n}"));
        slice(
            &format!("apps/peers-{part}"),
            "peers",
            &["raft:7000"],
            &Vec::from_iter((0..250).map(one)),
        )
    }));
    let manifests = json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string();
    let metrics = sandbox::address();
    let corefile = format!(
        ". {{\nkubernetes cluster.local\nprometheus {metrics}\ntimeouts {{\nwrite 10m\n}}
        transfer {{\nto * 127.0.0.2\n}}\n}}"
    );
    let launch = Launch::portolan().corefile(&corefile).file("cluster.json", &manifests);
    let server = launch.args(["--manifests", "cluster.json"]).start()?;

    let (origin, mut queries) = ("cluster.local".parse::<NameBuf>()?, Vec::new());
    for id in 0..64 {
        frame(&mut queries, |out| Query::new(id, origin.as_name(), Type::AXFR).write(out));
    }
    let mut greedy = TcpStream::connect(server.address)?;
    greedy.write_all(&queries)?;
    wait::until("its requests to be counted", || {
        let count = |result| metric(metrics, "portolan_zone_transfers_total", &[result]);
        ensure!([count("allowed")?, count("refused")?] == [5.0, 59.0]);
        Ok(())
    })?;
    for other in ["127.0.0.2", "127.0.0.3"] {
        let mut records = transferred(&server, &format!("cluster.local AXFR -b {other}"))?;
        let sent = records.len();
        records.sort();
        records.dedup();
        ensure!(records.len() + 1 == sent, "only the SOA record may come twice");
        let hosts = records.iter().filter(|line| line.starts_with("peer-") && line.contains(" A "));
        ensure!(hosts.count() == HOSTS, "{other} did not get every host");
    }
    Ok(())
}
