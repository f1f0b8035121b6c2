//! Upstreams that are silent, replaced, looping or flooded.

use std::fs;
use std::net::{SocketAddr, UdpSocket};

use anyhow::{Result, ensure};
use portolan_wire::{NameBuf, Query, Rcode, Reply, Type};
use testbed::server::{Launch, Server, metric};
use testbed::unbound::Unbound;
use testbed::upstream::Upstream;
use testbed::{sandbox, wait};

use super::{Tests, WWW, block, expect_extended_error};

const SERVICE: &str = "myapp.default.svc.cluster.local";

pub fn run(tests: &mut Tests) {
    tests.test("a silent upstream is passed over, marked down and taken back", silent_upstream);
    tests.test("an expired answer outlasts its upstream", stale_answers);
    tests.test("a changed resolv.conf is followed", changed_resolv_conf);
    tests.test("a resolv.conf that names 127.0.0.53 does not stop the server", loop_to_itself);
    tests.test("a loop through another resolver is set aside", loop_through_unbound);
    tests.test("a flood of misses is bounded, and cluster names are answered", flood);
}

fn expect_service(portolan: &Server) -> Result<()> {
    portolan.eventually(&format!("{SERVICE} A"), "A 10.96.90.12").map(drop)
}

fn wait_for_gauge(metrics: SocketAddr, name: &str, to: SocketAddr, value: f64) -> Result<()> {
    wait::until(&format!("{name} of {to} to be {value}"), || {
        ensure!(metric(metrics, name, &[&format!(r#"to="{to}""#)])? == value);
        Ok(())
    })
}

fn silent_upstream() -> Result<()> {
    let first = Unbound::start(&[WWW])?;
    let second = Unbound::start(&["www.example. 300 IN A 192.0.2.2"])?;
    let (a, b, metrics) = (first.address, second.address, sandbox::address());
    // With this timeout, a lookup that waited for the silent one would end in SERVFAIL.
    let options = "policy round_robin\n read_timeout 5s";
    let portolan = block(&format!("prometheus {metrics}\nforward . {a} {b} {{\n{options}\n}}"));
    let portolan = portolan.start()?;

    first.process.freeze()?;
    for _ in 0..4 {
        portolan.expect("www.example A", "A 192.0.2.2")?;
    }
    wait_for_gauge(metrics, "portolan_upstream_up", a, 0.0)?;
    portolan.process.wait_for_log(&format!("upstream {a} is down"))?;
    ensure!(metric(metrics, "coredns_proxy_healthcheck_failures_total", &[])? >= 3.0);
    let replies = [&format!(r#"to="{b}""#), r#"rcode="NOERROR""#];
    ensure!(metric(metrics, "coredns_proxy_request_duration_seconds_count", &replies)? == 4.0);

    first.process.thaw()?;
    portolan.eventually("www.example A", "A 192.0.2.1")?;
    wait_for_gauge(metrics, "portolan_upstream_up", a, 1.0)
}

fn stale_answers() -> Result<()> {
    let mut unbound = Unbound::start(&["www.example. 1 IN A 192.0.2.1"])?;
    let forward = format!("forward . {}", unbound.address);
    let portolan = block(&format!("cache\n{forward}")).start()?;
    let strict = block(&format!("cache {{\n serve_stale 0\n}}\n{forward}")).start()?;
    for server in [&portolan, &strict] {
        server.eventually("www.example A", "A 192.0.2.1")?;
    }
    let is_stale = || expect_extended_error(&portolan.expect("www.example A", "A 192.0.2.1")?, 3);

    unbound.process.freeze()?;
    expect_extended_error(&strict.eventually("www.example A", "SERVFAIL")?, 22)?;
    wait::until("a stale answer", is_stale)?;
    unbound.process.kill()?;
    is_stale()?;

    let _successor = Upstream::start_at(unbound.address, "")?;
    portolan.eventually("www.example A", "NXDOMAIN").map(drop)
}

fn changed_resolv_conf() -> Result<()> {
    let addresses: [SocketAddr; 2] = ["127.0.1.1:53".parse()?, "127.0.1.2:53".parse()?];
    let _old = Upstream::start_at(addresses[0], WWW)?;
    let _new = Upstream::start_at(addresses[1], "www.example. 300 IN A 192.0.2.2")?;
    let path = sandbox::scratch("etc")?.join("resolv.conf");
    sandbox::write(&path, "# From DHCP\nsearch corp.example\nnameserver 127.0.1.1\n")?;
    let portolan = block(&format!("forward . {}", path.display())).start()?;
    portolan.expect("www.example A", "A 192.0.2.1")?;

    sandbox::write(&path, "\u{feff}options ndots:2\r\nnameserver\t127.0.1.2 ; café\r\n")?;
    portolan.eventually("www.example A", "A 192.0.2.2").map(drop)
}

fn loop_to_itself() -> Result<()> {
    let unbound = Unbound::start(&[WWW])?;
    let path = sandbox::scratch("etc")?.join("resolv.conf");
    sandbox::write(&path, "nameserver 127.0.0.53\n")?;
    let corefile = format!(
        ".:53 {{\n kubernetes cluster.local\n forward . {}\n cache 30\n loop\n}}",
        path.display()
    );
    let launch = Launch::portolan().corefile(&corefile).with_example_cluster();
    let portolan = launch.at("127.0.0.1:53".parse()?).start()?;

    let line = portolan.process.wait_for_log("upstream 127.0.0.53:53 sends queries")?;
    ensure!(line.contains("resolvConf"), "the log names no cure: {line}");
    expect_service(&portolan)?;
    let refusal = portolan.expect("www.example A", "SERVFAIL")?;
    ensure!(refusal.text.contains("forwarding loop"), "{}", refusal.text);

    sandbox::write(&path, format!("nameserver {}\n", unbound.address))?;
    portolan.eventually("www.example A", "A 192.0.2.1").map(drop)
}

fn loop_through_unbound() -> Result<()> {
    let (address, metrics) = (sandbox::address(), sandbox::address());
    let (mirror, good) = (Unbound::forwarding_to(address)?, Unbound::start(&[WWW])?);
    let forward =
        format!("forward . {} {} {{\n policy sequential\n}}", mirror.address, good.address);
    let corefile = format!(".:{} {{\nprometheus {metrics}\nloop\n{forward}\n}}", address.port());
    let portolan = Launch::portolan().corefile(&corefile).at(address).start()?;

    wait_for_gauge(metrics, "portolan_upstream_looping", mirror.address, 1.0)?;
    wait_for_gauge(metrics, "portolan_upstream_looping", good.address, 0.0)?;
    portolan.expect("www.example A", "A 192.0.2.1")?;
    ensure!(mirror.asked("www.example. A") == 0);
    Ok(())
}

/// Each burst of misses is followed by a cluster query in the same worker's queue, so the flood
/// keeps to the server's pace and the kernel drops nothing.
fn flood() -> Result<()> {
    const BURSTS: u16 = 200;
    const BURST: u16 = 50;
    let (unbound, metrics) = (Unbound::start(&[WWW])?, sandbox::address());
    // No miss ends during the test, so a cluster answer that waited for one would never come.
    let forward = format!("forward . {} {{\n read_timeout 5m\n}}", unbound.address);
    let launch =
        block(&format!("prometheus {metrics}\nkubernetes cluster.local\ncache\n{forward}"));
    let portolan = launch.with_example_cluster().arg("--workers=1").start()?;
    expect_service(&portolan)?;
    portolan.expect("www.example A", "A 192.0.2.1")?;
    unbound.process.freeze()?;

    let (flooder, pod) = (UdpSocket::bind("127.0.0.1:0")?, UdpSocket::bind("127.0.0.1:0")?);
    pod.set_read_timeout(Some(wait::PATIENCE))?;
    let send = |socket: &UdpSocket, id, name: &str| -> Result<usize> {
        let mut message = Vec::new();
        Query::new(id, name.parse::<NameBuf>()?.as_name(), Type::A).write(&mut message);
        Ok(socket.send_to(&message, portolan.address)?)
    };
    let mut message = [0; 512];
    for burst in 0..BURSTS {
        for n in 0..BURST {
            send(&flooder, n, &format!("n{n}.b{burst}.example"))?;
        }
        send(&pod, burst, SERVICE)?;
        let len = pod.recv(&mut message)?;
        let reply = Reply::parse(&message[..len])?;
        ensure!((reply.id, reply.rcode) == (burst, Rcode::NOERROR), "{reply:?}");
    }

    portolan.expect("www.example A", "A 192.0.2.1")?;
    let refused = metric(metrics, "coredns_forward_max_concurrent_rejects_total", &[])?;
    ensure!(refused == f64::from(BURSTS * BURST - 2048), "{refused} were refused");
    expect_extended_error(&portolan.expect("one.more.example A", "REFUSED")?, 0)?;
    let descriptors = fs::read_dir(format!("/proc/{}/fd", portolan.process.id()))?.count();
    ensure!(descriptors < 600, "{descriptors} descriptors are open");
    Ok(())
}
