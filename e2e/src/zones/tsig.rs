//! Signed queries with `dig`, and signed transfers to and from Knot.

use anyhow::{Result, ensure};
use rustix::process::Signal;
use testbed::authority::{self, KNOT, Role, Security, Zone};
use testbed::sandbox;
use testbed::server::{Launch, Server};
use testbed::upstream::Upstream;

use super::{transferred, zone};

const SECRET: &str = "c2hhcmVkIGJ5IHRoZSB0d28gc2VydmVycyBvZiBhIHRlc3Q=";
const OTHER: &str = "a25vd24gdG8gb25lIG9mIHRoZW0gb25seQ==";

/// These take many messages.
fn many() -> String {
    (0..3000).map(|n| format!("many-{n} MX 1 mail-{n}\n")).collect()
}

fn knot(
    at: std::net::SocketAddr,
    dir: &std::path::Path,
    role: Role,
    algorithm: &str,
) -> Result<Server> {
    let security = Security { key: Some(["xfr", algorithm, SECRET]), signs_zones: false };
    let launch = Launch::binary("knot", KNOT.program).at(at);
    authority::knot_with(launch, at, dir, &[Zone { origin: "z.test", role }], security).start()
}

pub fn queries() -> Result<()> {
    let _world = Upstream::start_at(sandbox::NAMESERVER, "www.example. 300 IN A 192.0.2.9")?;
    let corefile = format!(
        "z.test example {{\ntsig {{\nsecret Xfr {SECRET}\nsecrets keys\nrequire A AXFR\n}}
        file db z.test\ntransfer z.test {{\nto *\n}}\nforward . /etc/resolv.conf\n}}
        open.test {{\nfile open\n}}"
    );
    let wide: String = (1..=100).map(|n| format!("wide A 192.0.2.{n}\n")).collect();
    let server = (Launch::portolan().corefile(&corefile))
        .file("db", &(zone(1, "192.0.2.1") + &wide + &many()))
        .file("open", &(zone(1, "192.0.2.2") + "alias CNAME www.z.test.\n"))
        .file("keys", &format!("key \"second.\" {{\n\tsecret \"{OTHER}\";\n}};\n"))
        .start()?;
    let signed = |question: &str, key: &str| {
        let reply = server.dig(&format!("{question} +comments -y {key}"))?;
        let is_verified = reply.text.contains("TSIG") && !reply.text.contains("verify");
        ensure!(is_verified, "dig does not accept the signature:\n{}", reply.text);
        Ok(reply)
    };
    for algorithm in ["sha1", "sha256", "sha384", "sha512"] {
        signed("www.z.test A", &format!("hmac-{algorithm}:xfr:{SECRET}"))?.expect("A 192.0.2.1")?;
    }
    let (key, second) =
        (format!("hmac-sha512:XFR:{SECRET}"), format!("hmac-sha256:second:{OTHER}"));
    // This reply waits for the upstream.
    signed("www.example A", &key)?.expect("A 192.0.2.9")?;
    signed("none.z.test A +tcp", &second)?.expect("NXDOMAIN")?;
    signed("alias.open.test A", &key)?.expect("CNAME www.z.test., A 192.0.2.1")?;
    ensure!(signed("z.test AXFR", &second)?.answer.len() == 3105, "the transfer is not whole");
    let cut = signed("wide.z.test A +noedns +ignore", &key)?;
    ensure!(cut.has_flag("tc") && cut.size <= 512, "it sent {} bytes", cut.size);

    for question in ["www.z.test A", "www.example A", "z.test AXFR", "z.test IXFR=0"] {
        server.expect(&format!("{question} +comments"), "REFUSED")?;
    }
    ensure!(!server.dig("alias.open.test A")?.text.contains("192.0.2.1"), "an alias gets round it");
    server.expect("z.test NS", "NS ns.z.test.")?;
    for (key, error) in [
        (format!("hmac-sha256:xfr:{OTHER}"), "BADSIG"),
        (format!("hmac-sha256-128:xfr:{SECRET}"), "BADSIG"),
        (format!("hmac-sha256:unknown:{SECRET}"), "BADKEY"),
        (format!("hmac-md5:xfr:{SECRET}"), "BADKEY"),
    ] {
        let reply = server.expect(&format!("z.test NS -y {key}"), "NOTAUTH")?;
        ensure!(reply.text.contains(error), "{key} gave:\n{}", reply.text);
        server.expect(&format!("www.open.test A -y {key}"), "A 192.0.2.2")?;
    }
    Ok(())
}

/// Knot takes no transfer and no NOTIFY that lacks the key.
pub fn to_knot() -> Result<()> {
    let address = sandbox::address();
    let corefile = format!(
        "z.test {{\ntsig {{\nsecrets keys\nsecret second {OTHER}\n}}\nfile db {{\nreload 50ms\n}}
        transfer {{\nto {address}\nkey xfr\n}}\n}}"
    );
    let keys = format!("key xfr {{ algorithm hmac-sha384; secret \"{SECRET}\"; }};");
    let text = |serial, address| zone(serial, address) + &many();
    let launch = Launch::portolan().corefile(&corefile).file("keys", &keys);
    let ours = launch.file("db", &text(1, "192.0.2.1")).start()?;
    let role = Role::SecondaryOf(ours.address);
    let theirs = knot(address, &sandbox::scratch("zones")?, role, "hmac-sha384")?;
    theirs.eventually("www.z.test A", "A 192.0.2.1")?;
    let db = text(2, "192.0.2.2");
    ours.volume.publish(&[("Corefile", &corefile), ("keys", &keys), ("db", &db)])?;
    theirs.eventually("www.z.test A", "A 192.0.2.2")?;

    let right = format!("-y hmac-sha256:xfr:{SECRET}");
    ensure!(transferred(&ours, &format!("z.test AXFR {right}"))?.len() == 3005);
    for wrong in ["", &format!("-y hmac-sha256:second:{OTHER}"), &format!("{right} -b 127.0.0.2")] {
        ours.expect(&format!("z.test AXFR +comments {wrong}"), "REFUSED")?;
    }
    Ok(())
}

pub fn from_knot() -> Result<()> {
    let (dir, primary) = (sandbox::scratch("zones")?, sandbox::address());
    let corefile = |secret: &str, from| {
        format!(
            "z.test {{\ntsig {{\nsecret xfr {secret}\nrequire_opcode NOTIFY\n}}
            secondary {{\ntransfer from {from}\nkey xfr hmac-sha512\n}}\n}}"
        )
    };
    let ours = Launch::portolan().corefile(&corefile(OTHER, primary)).start()?;
    sandbox::write(dir.join("z.test"), zone(1, "192.0.2.1") + &many())?;
    let theirs = knot(primary, &dir, Role::PrimaryOf(ours.address), "hmac-sha512")?;
    ours.process.wait_for_log("it rejects the key xfr. with BADSIG")?;
    ours.expect("www.z.test A", "SERVFAIL")?;

    ours.volume.publish(&[("Corefile", &corefile(SECRET, primary))])?;
    ours.process.signal(Signal::USR1)?;
    ours.eventually("many-2999.z.test MX", "MX 1 mail-2999.z.test.")?;
    sandbox::write(dir.join("z.test"), zone(2, "192.0.2.2"))?;
    theirs.process.signal(Signal::HUP)?;
    ours.eventually("www.z.test A", "A 192.0.2.2")?;
    ours.expect("z.test SOA +opcode=notify", "REFUSED")?;
    let from_elsewhere =
        format!("z.test SOA +opcode=notify -b 127.0.0.2 -y hmac-sha512:xfr:{SECRET}");
    ours.expect(&from_elsewhere, "NODATA")?;

    // A server at the primary's address that lacks the key is not believed.
    let launch = Launch::portolan().corefile("z.test {\nfile db\ntransfer {\nto *\n}\n}");
    let keyless = launch.file("db", &zone(3, "192.0.2.66")).start()?;
    let wary = Launch::portolan().corefile(&corefile(SECRET, keyless.address)).start()?;
    wary.process.wait_for_log("its reply is not signed")?;
    wary.expect("www.z.test A", "SERVFAIL").map(drop)
}
