//! `secondary`: Knot or NSD is the primary.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rustix::process::Signal;
use testbed::authority::{Role, Zone};
use testbed::server::{Launch, portolan_binary};
use testbed::{http, process, sandbox, wait};

use super::{Peer, zone};

pub fn follows(peer: Peer) -> Result<()> {
    let (dir, primary, absent, next) =
        (sandbox::scratch("zones")?, sandbox::address(), sandbox::address(), sandbox::address());
    let corefile = format!(
        "z.test {{\nsecondary {{\ntransfer from {absent} {primary}\n}}\ntransfer {{\nto {next}\n}}\n}}"
    );
    let ours = Launch::portolan().corefile(&corefile).start()?;
    ours.process.wait_for_log("cannot transfer z.test. from")?;
    ours.expect("www.z.test A", "SERVFAIL")?;

    let many: String = (0..20_000).map(|n| format!("many-{n} MX 1 mail-{n}\n")).collect();
    sandbox::write(dir.join("z.test"), zone(1, "192.0.2.1") + &many)?;
    let zones = [Zone { origin: "z.test", role: Role::PrimaryOf(ours.address) }];
    let mut theirs = peer.start(primary, &dir, &zones)?;
    ours.eventually("www.z.test A", "A 192.0.2.1")?;
    ours.expect("many-19999.z.test MX", "MX 1 mail-19999.z.test.")?;
    ours.expect("z.test SOA +opcode=notify -b 127.0.0.2", "REFUSED")?;

    // A second Portolan copies the zone from the first.
    let (port, first) = (next.port(), ours.address);
    let chained = format!("z.test:{port} {{\nsecondary {{\ntransfer from {first}\n}}\n}}");
    let last = Launch::portolan().corefile(&chained).at(next).start()?;
    last.eventually("www.z.test A", "A 192.0.2.1")?;

    sandbox::write(dir.join("z.test"), zone(2, "192.0.2.2"))?;
    theirs.process.signal(Signal::HUP)?;
    last.eventually("www.z.test A", "A 192.0.2.2")?;
    ours.expect("many-0.z.test MX", "NXDOMAIN")?;

    for (command, expected) in
        [("records z.test", "A 192.0.2.2"), ("explain www.z.test", "transferred zone")]
    {
        let mut portolan = Command::new(portolan_binary());
        portolan.args(command.split(' ')).arg("-conf").arg(ours.volume.path("Corefile"));
        let printed = process::output(&mut portolan)?;
        ensure!(printed.contains(expected), "{command} printed:\n{printed}");
    }

    // The copy outlives both the primary and a reload.
    theirs.process.terminate()?;
    ours.process.signal(Signal::USR1)?;
    ours.process.wait_for_log("Reloading complete")?;
    ours.expect("www.z.test A", "A 192.0.2.2").map(drop)
}

pub fn is_awaited_by_ready() -> Result<()> {
    let many = zone(1, "192.0.2.1") + "$GENERATE 1-30000 many-$ TXT $\n";
    let launch = Launch::portolan().corefile("z.test {\nfile db\ntransfer {\nto *\n}\n}");
    let theirs = launch.file("db", &many).start()?;
    let (ready, primary) = (sandbox::address(), theirs.address);
    let corefile =
        format!("z.test {{\nready {ready}\nsecondary {{\ntransfer from {primary}\n}}\n}}");
    let start = || {
        let (began, ours) = (Instant::now(), Launch::portolan().corefile(&corefile).start()?);
        wait::until("it to be ready", || http::get(ready, "/ready")?.text())?;
        anyhow::Ok((began.elapsed(), ours))
    };
    let (took, mut ours) = start()?;
    let is_loaded = ours.dig("www.z.test A")?.summary() == "A 192.0.2.1";
    ensure!(is_loaded || took >= Duration::from_secs(5), "it was ready without its zone");
    ours.process.kill()?;

    theirs.process.freeze()?;
    let (took, ours) = start()?;
    ensure!(took >= Duration::from_secs(5), "it did not wait for the primary");
    ours.expect("www.z.test A", "SERVFAIL").map(drop)
}

pub fn expires() -> Result<()> {
    let (dir, primary) = (sandbox::scratch("zones")?, sandbox::address());
    let save = |serial, address| {
        sandbox::write(dir.join("z.test"), zone(serial, address).replace("1d 1d 1w", "1 1 3"))
    };
    save(1, "192.0.2.1")?;
    // Its notifications go to no one, so only the SOA's timers bring changes.
    let zones = [Zone { origin: "z.test", role: Role::PrimaryOf(sandbox::address()) }];
    let mut theirs = Peer::Knot.start(primary, &dir, &zones)?;
    let corefile = format!("z.test {{\nsecondary {{\ntransfer from {primary}\n}}\n}}");
    let ours = Launch::portolan().corefile(&corefile).start()?;
    ours.eventually("www.z.test A", "A 192.0.2.1")?;
    save(2, "192.0.2.2")?;
    theirs.process.signal(Signal::HUP)?;
    ours.eventually("www.z.test A", "A 192.0.2.2")?;

    theirs.process.terminate()?;
    ours.eventually("www.z.test A", "SERVFAIL")?;
    ours.process.wait_for_log("z.test. has expired")?;
    theirs.restart()?;
    ours.eventually("www.z.test A", "A 192.0.2.2").map(drop)
}
