//! `transfer`: Portolan is the primary.

use std::net::{Ipv6Addr, SocketAddr};
use std::time::SystemTime;

use anyhow::{Result, ensure};
use serde_json::json;
use testbed::authority::{Role, Zone};
use testbed::cluster::ControlPlane;
use testbed::cluster::objects::{external_name, headless, host, namespace, service, slice, with};
use testbed::sandbox;
use testbed::server::{Launch, metric};

use super::{EXAMPLE, Peer, serial, transferred, zone};

pub fn file(peer: Peer) -> Result<()> {
    let address = sandbox::address();
    let corefile =
        format!("z.test {{\nfile db {{\nreload 50ms\n}}\ntransfer {{\nto {address}\n}}\n}}");
    // This takes many messages.
    let text =
        |last: u8| format!("{EXAMPLE}$GENERATE 1-20000 many-$ TXT $\nlast A 192.0.2.{last}\n");
    let mut ours = Launch::portolan().corefile(&corefile).file("db", &text(1)).start()?;
    let zones = [Zone { origin: "z.test", role: Role::SecondaryOf(ours.address) }];
    let theirs = peer.start(address, &sandbox::scratch("zones")?, &zones)?;
    theirs.eventually("last.z.test A", "A 192.0.2.1")?;
    let questions = "many-20000 TXT, www A, a.wild A, a.own.wild A, _tcp A, dangling A, a.old A, \
                     child DS, svc HTTPS, caa CAA";
    for question in questions.split(", ").map(|question| question.replace(' ', ".z.test ")) {
        theirs.expect(&question, &ours.dig(&question)?.summary())?;
    }

    // The file's serial stays the same.
    ours.volume.publish(&[("Corefile", &corefile), ("db", &text(2))])?;
    theirs.eventually("last.z.test A", "A 192.0.2.2")?;
    ensure!(serial(&theirs, "z.test")? == 8, "the serial advances by one");
    ours.process.wait_for_log("its serial 7 did not advance")?;

    // After a restart, the file's serial is first the one that the secondary has, and then behind it.
    for (written, last, served) in [(8, 3, 9), (8, 4, 10), (20, 5, 20), (20, 5, 20)] {
        ours.process.kill()?;
        let db = text(last).replacen(" 7 ", &format!(" {written} "), 1);
        ours.volume.publish(&[("Corefile", &corefile), ("db", &db)])?;
        ours.restart()?;
        theirs.eventually("last.z.test A", &format!("A 192.0.2.{last}"))?;
        let serials = [serial(&ours, "z.test")?, serial(&theirs, "z.test")?];
        ensure!(serials == [served; 2], "the serials are {serials:?}, not {served}");
    }
    Ok(())
}

pub fn cluster(peer: Peer) -> Result<()> {
    let (plane, address) = (ControlPlane::start()?, sandbox::address());
    let external = |name, ip, outside| {
        with(service(name, &[ip], &["http:80"]), json!({"spec": {"externalIPs": [outside]}}))
    };
    let objects = [
        namespace("apps"),
        external("apps/web", "10.96.1.7", "203.0.113.7"),
        headless("apps/peers", &["raft:7000"]),
        slice("apps/peers-1", "peers", &["raft:7000"], &[host("peer-0", "10.244.2.1")]),
        external_name("apps/outside", "www.example"),
    ];
    objects.iter().try_for_each(|object| plane.api.create(object).map(drop))?;
    let corefile = format!(
        ". {{\nbind 127.0.0.1\nkubernetes cluster.local 10.in-addr.arpa\nk8s_external out.test
        transfer {{\nto {address}\n}}\n}}"
    );
    let ours = Launch::portolan().corefile(&corefile).in_pod(&plane)?.start()?;
    ours.eventually("web.apps.svc.cluster.local A", "A 10.96.1.7")?;
    let role = Role::SecondaryOf(ours.address);
    let zones =
        ["cluster.local", "10.in-addr.arpa", "out.test"].map(|origin| Zone { origin, role });
    let theirs = peer.start(address, &sandbox::scratch("zones")?, &zones)?;
    for (question, answer) in [
        ("web.apps.svc.cluster.local A", "A 10.96.1.7"),
        ("peer-0.peers.apps.svc.cluster.local A", "A 10.244.2.1"),
        (
            "_raft._tcp.peers.apps.svc.cluster.local SRV",
            "SRV 0 100 7000 peer-0.peers.apps.svc.cluster.local.",
        ),
        ("outside.apps.svc.cluster.local CNAME", "CNAME www.example."),
        ("-x 10.96.1.7", "PTR web.apps.svc.cluster.local."),
        ("web.apps.out.test A", "A 203.0.113.7"),
        ("_http._tcp.web.apps.out.test SRV", "SRV 0 100 80 web.apps.out.test."),
    ] {
        theirs.eventually(question, answer)?;
    }

    let before = [serial(&ours, "cluster.local")?, serial(&ours, "out.test")?];
    plane.api.create(&service("apps/inner", &["10.96.1.8"], &["http:80"]))?;
    theirs.eventually("inner.apps.svc.cluster.local A", "A 10.96.1.8")?;
    theirs.eventually("-x 10.96.1.8", "PTR inner.apps.svc.cluster.local.")?;
    transferred(&ours, "out.test AXFR")?;
    ensure!(serial(&ours, "cluster.local")? > before[0], "the serial did not advance");
    ensure!(serial(&ours, "out.test")? == before[1], "a zone that is unchanged keeps its serial");

    plane.api.delete(&objects[1])?;
    theirs.eventually("web.apps.svc.cluster.local A", "NXDOMAIN")?;
    theirs.eventually("web.apps.out.test A", "NXDOMAIN").map(drop)
}

pub fn serial_keeps_to_the_clock() -> Result<()> {
    let plane = ControlPlane::start()?;
    plane.api.create(&namespace("apps"))?;
    let corefile = ". {\nkubernetes cluster.local\ntransfer {\nto *\n}\n}";
    let ours = Launch::portolan().corefile(corefile).in_pod(&plane)?.start()?;
    let mut last = 0;
    for n in 1..=5 {
        let address = format!("10.96.1.{n}");
        plane.api.create(&service(&format!("apps/web-{n}"), &[&address], &["http:80"]))?;
        ours.eventually(&format!("web-{n}.apps.svc.cluster.local A"), &format!("A {address}"))?;
        let records = transferred(&ours, "cluster.local AXFR")?;
        ensure!(records.iter().any(|record| record.ends_with(&address)), "it sent {records:?}");
        let serial = u64::from(serial(&ours, "cluster.local")?);
        let now = SystemTime::UNIX_EPOCH.elapsed()?.as_secs();
        ensure!(last < serial && serial <= now, "the serial went from {last} to {serial} at {now}");
        last = serial;
    }
    Ok(())
}

/// The secondary takes a NOTIFY only from the address that it transfers from. Without `source`, the
/// kernel would send it from the secondary's own address.
pub fn from_a_source_over_ipv6(peer: Peer) -> Result<()> {
    let source = Ipv6Addr::new(0xfd00, 0, 0, 0, 0, 0, 0, 0x53);
    sandbox::own_address(source.into())?;
    let primary = SocketAddr::from((source, sandbox::port()));
    let secondary = SocketAddr::from((Ipv6Addr::LOCALHOST, sandbox::port()));
    // A local connection to `source` also comes from `source`, so `to` lists that address too.
    let corefile = format!(
        "z.test:{} {{\nfile db {{\nreload 50ms\n}}
        transfer {{\nto {secondary} [{source}]:{}\nsource {source}\n}}\n}}",
        primary.port(),
        sandbox::port(),
    );
    let launch = Launch::portolan().corefile(&corefile).file("db", &zone(1, "192.0.2.1"));
    let ours = launch.at(primary).start()?;
    let zones = [Zone { origin: "z.test", role: Role::SecondaryOf(primary) }];
    let theirs = peer.start(secondary, &sandbox::scratch("zones")?, &zones)?;
    theirs.eventually("www.z.test A", "A 192.0.2.1")?;
    ours.volume.publish(&[("Corefile", &corefile), ("db", &zone(2, "192.0.2.2"))])?;
    theirs.eventually("www.z.test A", "A 192.0.2.2")?;

    let unlisted = Ipv6Addr::new(0xfd00, 0, 0, 0, 0, 0, 0, 0x54);
    sandbox::own_address(unlisted.into())?;
    ours.expect(&format!("z.test AXFR +comments -b {unlisted}"), "REFUSED")?;

    let corefile = format!("z.test {{\nsecondary {{\ntransfer from {primary}\n}}\n}}");
    let copy = Launch::portolan().corefile(&corefile).start()?;
    copy.eventually("www.z.test A", "A 192.0.2.2").map(drop)
}

/// A key identifies a secondary as well as an address does, so it opens what `isolate` hides.
pub fn the_cluster_to_a_key() -> Result<()> {
    let corefile = ". {\nkubernetes cluster.local {\nisolate\n}\ntsig {\nsecret xfr c2VjcmV0\n}
        transfer {\nto *\nkey xfr\n}\n}";
    let ours = Launch::portolan().with_example_cluster().corefile(corefile).start()?;
    ours.expect("cluster.local AXFR +comments", "REFUSED")?;
    let corefile = format!(
        "cluster.local {{\ntsig {{\nsecret xfr c2VjcmV0\n}}\nsecondary {{\ntransfer from {}\nkey xfr\n}}\n}}",
        ours.address
    );
    let copy = Launch::portolan().corefile(&corefile).start()?;
    copy.eventually("dns-version.cluster.local TXT", "TXT \"1.1.0\"").map(drop)
}

pub fn only_to_those_listed() -> Result<()> {
    let metrics = sandbox::address();
    let corefile = format!(
        ". {{\nfile db a.test b.test c.test\nkubernetes cluster.local {{\nisolate\n}}\nprometheus {metrics}
        acl {{\nblock type AXFR net 127.0.0.3\n}}
        transfer a.test {{\nto 127.0.0.2\n}}\ntransfer b.test cluster.local {{\nto * 127.0.0.2\n}}\n}}"
    );
    let launch = Launch::portolan().with_example_cluster().corefile(&corefile);
    let server = launch.file("db", &zone(5, "192.0.2.1")).start()?;
    for question in [
        "a.test AXFR",
        "a.test IXFR=1",
        "a.test IXFR=1 +notcp -b 127.0.0.2",
        "www.a.test AXFR -b 127.0.0.2",
        "c.test AXFR -b 127.0.0.2",
        "cluster.local AXFR",
        "b.test AXFR -b 127.0.0.3",
        "b.test IXFR=1 -b 127.0.0.3",
    ] {
        server.expect(&format!("{question} +comments"), "REFUSED")?;
    }
    for (question, records) in [
        ("a.test AXFR -b 127.0.0.2", 5),
        ("B.test AXFR", 5),
        ("b.test IXFR=4", 5),
        ("b.test IXFR=5", 1),
    ] {
        let got = transferred(&server, question)?;
        ensure!(got.len() == records, "{question} gave {got:?}");
    }
    ensure!(transferred(&server, "cluster.local AXFR -b 127.0.0.2")?.len() > 10);
    let count = |result| metric(metrics, "portolan_zone_transfers_total", &[result]);
    ensure!([count("allowed")?, count("refused")?] == [5.0, 6.0], "the metrics count otherwise");
    Ok(())
}
