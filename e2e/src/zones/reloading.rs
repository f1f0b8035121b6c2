//! Zone files that change as those of a mounted ConfigMap do.

use anyhow::{Result, ensure};
use rustix::process::Signal;
use testbed::sandbox;
use testbed::server::{Launch, metric};

use super::{serial, zone};

pub fn file() -> Result<()> {
    let metrics = sandbox::address();
    let corefile = format!("z.test {{\nfile db {{\nreload 50ms\n}}\nprometheus {metrics}\n}}");
    let server = Launch::portolan().corefile(&corefile).start()?;
    let gauge =
        |name: &str| metric(metrics, &format!("portolan_zone_{name}"), &["zone=\"z.test.\""]);
    let own = zone(5, "192.0.2.1") + "$INCLUDE part\n";
    let save =
        |part| server.volume.publish(&[("Corefile", &corefile), ("db", &own), ("part", part)]);
    server.expect("www.z.test A", "SERVFAIL")?;
    save("a A 192.0.2.2")?;
    server.eventually("a.z.test A", "A 192.0.2.2")?;

    // Only the included file changes, and the serial does not.
    save("a A 192.0.2.3")?;
    server.eventually("a.z.test A", "A 192.0.2.3")?;
    ensure!(serial(&server, "z.test")? == 5, "a zone that is not transferred keeps its serial");

    save("\na A 192.0.2")?;
    server.process.wait_for_log("z.test. stays at serial 5: part:2: \"192.0.2\" is not an IPv4")?;
    server.process.signal(Signal::USR1)?;
    server.process.wait_for_log("Reloading complete")?;
    server.expect("a.z.test A", "A 192.0.2.3")?;
    let levels = [gauge("failing")?, gauge("serial")?, gauge("records")?];
    ensure!(levels == [1.0, 5.0, 5.0], "the metrics are {levels:?}");
    ensure!(
        server.process.log().matches("is not an IPv4").count() == 1,
        "the fault is logged once"
    );

    save("")?;
    server.eventually("a.z.test A", "NXDOMAIN")?;
    testbed::wait::until("the metric to fall", || {
        ensure!(gauge("failing")? == 0.0, "the zone still counts as failing");
        Ok(())
    })
}

pub fn folder() -> Result<()> {
    let corefile = ("Corefile", "test {\nauto {\ndirectory .\nreload 50ms\n}\n}");
    let (first, second) = (zone(1, "192.0.2.1"), zone(1, "192.0.2.2"));
    let server = Launch::portolan().corefile(corefile.1).file("db.a.test", &first).start()?;
    server.expect("www.a.test A", "A 192.0.2.1")?;
    server.expect("www.b.test A", "REFUSED")?;

    server.volume.publish(&[corefile, ("db.a.test", "junk"), ("db.b.test", &first)])?;
    server.eventually("www.b.test A", "A 192.0.2.1")?;
    server.process.wait_for_log("a.test. stays at serial 1: ./db.a.test:1:")?;
    server.expect("www.a.test A", "A 192.0.2.1")?;

    server.volume.publish(&[corefile, ("db.b.test", &second)])?;
    server.eventually("www.b.test A", "A 192.0.2.2")?;
    server.eventually("www.a.test A", "REFUSED").map(drop)
}
