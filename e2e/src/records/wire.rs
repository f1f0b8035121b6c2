//! Sizes, EDNS, order and odd queries, as `dig` sees them.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use anyhow::{Result, ensure};
use testbed::server::Server;
use testbed::{dig, process, sandbox, tools};

use super::fixture::LARGE;
use crate::Tests;

const WEB: &str = "web.shop.svc.cluster.local";
const LARGE_NAME: &str = "large.shop.svc.cluster.local";

/// An A record whose owner is compressed.
const RECORD_SIZE: usize = 16;

pub fn run(tests: &mut Tests, server: &Server) {
    tests.test("a reply repeats the question's letter case", || {
        let reply = server.expect("wEb.ShOp.svc.CLUSTER.local A", "A 10.96.1.1")?;
        ensure!(reply.text.contains("\n;wEb.ShOp.svc.CLUSTER.local."), "{}", reply.text);
        Ok(())
    });
    tests.test("a reply leaves from the address that was asked", || {
        // `dig` ignores a reply from any other.
        for (asked, client) in [("10.244.0.54", "127.0.0.1"), ("fd00:244::54", "::1")] {
            sandbox::own_address(asked.parse()?)?;
            let address = SocketAddr::new(asked.parse()?, server.address.port());
            dig::expect(address, &format!("-b {client} {WEB} A"), "A 10.96.1.1")?;
            dig::expect(address, &format!("-b {client} api.example A"), "A 192.0.2.2")?;
        }
        Ok(())
    });
    tests.test("a large answer fills the client's size", || fills_each_size(server));
    tests
        .test("an SRV answer has its targets' addresses while they fit", || adds_addresses(server));
    tests.test("EDNS is answered in kind, and only a forwarded subnet is echoed", || {
        let plain = server.expect(&format!("{WEB} A +noedns"), "A 10.96.1.1")?;
        ensure!(!plain.text.contains("OPT PSEUDOSECTION"), "{}", plain.text);
        for name in [WEB, "www.example"] {
            let reply =
                server.dig(&format!("{name} A +cookie +subnet=192.0.2.0/24 +ednsopt=65001:00"))?;
            ensure!(
                reply.answer.len() == 1 && reply.text.contains("; EDNS: version: 0"),
                "{}",
                reply.text
            );
            // RFC 7871, 7.2.2. A cluster answer is the same for every subnet.
            ensure!(
                reply.text.contains("CLIENT-SUBNET: 192.0.2.0/24") == (name != WEB),
                "{}",
                reply.text
            );
            for option in ["COOKIE", "OPT=65001"] {
                ensure!(!reply.text.contains(option), "{}", reply.text);
            }
        }
        server.expect(&format!("{WEB} A +edns=1"), "BADVERS").map(drop)
    });
    tests.test("each address leads equally often", || leads_evenly(server));
    tests.test("an alias stays ahead of its target", || {
        for _ in 0..6 {
            let reply = server.dig("chain.shop.svc.cluster.local A")?;
            ensure!(
                reply.data() == ["outside.shop.svc.cluster.local.", "www.example.", "192.0.2.1"]
            );
        }
        Ok(())
    });
    tests.test("odd queries get the answers that the RFCs ask for", || {
        server.expect(&format!("{WEB} A +opcode=notify"), "NOTIMP")?;
        server.expect("+header-only", "FORMERR")?;
        server.expect("cluster.local AXFR +comments", "REFUSED")?;
        let any = server.dig(&format!("{LARGE_NAME} ANY"))?;
        ensure!(any.status == "NOERROR" && any.answer.len() == 1, "{}", any.text);
        server.expect("missing.shop.svc.cluster.local ANY", "NXDOMAIN").map(drop)
    });
}

fn fills_each_size(server: &Server) -> Result<()> {
    for (option, size) in [("+noedns", 512), ("+bufsize=100", 512), ("+bufsize=1232", 1232)] {
        let reply = server.dig(&format!("{LARGE_NAME} A +ignore {option}"))?;
        let is_full = reply.size <= size && reply.size + RECORD_SIZE > size;
        ensure!(
            reply.has_flag("tc") && is_full,
            "with {option}: {} bytes, {:?}",
            reply.size,
            reply.flags
        );
    }
    // With `+noedns` alone, `dig` sees TC and asks again over TCP.
    for option in ["+bufsize=8192 +ignore", "+tcp", "+noedns"] {
        let reply = server.dig(&format!("{LARGE_NAME} A {option}"))?;
        let count = reply.answer.len();
        ensure!(
            !reply.has_flag("tc") && count == LARGE,
            "with {option}: {count} records, {:?}",
            reply.flags
        );
    }
    Ok(())
}

fn adds_addresses(server: &Server) -> Result<()> {
    let reply = server.dig("_http._tcp.web.shop.svc.cluster.local SRV")?;
    let mut addresses: Vec<_> =
        reply.additional.iter().map(|record| record.data.as_str()).collect();
    addresses.sort_unstable();
    ensure!(addresses == ["10.96.1.1", "fd00:10:96::101"], "{}", reply.text);

    let whole = server.dig(&format!("{LARGE_NAME} SRV +tcp"))?;
    ensure!((whole.answer.len(), whole.additional.len()) == (LARGE, LARGE));
    let tight = server.dig(&format!("{LARGE_NAME} SRV +ignore +bufsize={}", whole.size - 100))?;
    ensure!(tight.answer.len() == LARGE && tight.additional.len() < LARGE && !tight.has_flag("tc"));
    Ok(())
}

fn leads_evenly(server: &Server) -> Result<()> {
    const ASKED: usize = 600;
    let mut dig = tools::DIG.command();
    dig.args(["-r", "+short", "@127.0.0.1", &format!("-p{}", server.address.port())]);
    let printed = process::output(dig.args(["db.shop.svc.cluster.local"; ASKED]))?;
    let mut leads = BTreeMap::new();
    for first in printed.lines().step_by(3) {
        *leads.entry(first).or_insert(0) += 1;
    }
    // Six standard deviations, were the order random.
    ensure!(
        leads.len() == 3 && leads.values().all(|count| (130..=270).contains(count)),
        "{leads:?}"
    );
    Ok(())
}
