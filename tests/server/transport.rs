//! What docs/reference/records.md says under "On the wire".

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::net::Shutdown;

use portolan_wire::{Rcode, Type};

use crate::support::*;

#[test]
fn a_reply_repeats_the_question_and_leaves_from_the_address_asked() {
    let server = Server::with_flags(&["--listen", ":0"]);
    let asked = query(7, "WeB.DeFault.SVC.cluster.LOCAL", Type::A, None);
    let response = udp(([127, 0, 0, 9], server.address.port()).into(), &asked);
    assert_eq!((response.id, response.summary()), (7, "NOERROR 10.96.0.7".into()));
    assert_eq!(response.bytes[12..asked.len()], asked[12..]);
    assert_eq!(response.bytes[10..12], [0, 0], "no OPT in, none out");
    assert!(response.answer.authoritative && !response.answer.recursion_available);
}

#[test]
fn a_large_answer_is_fitted_to_the_client() {
    let server = Server::with_flags(&[]);
    // The header and the question take 47 bytes, OPT takes 11, and each address 16.
    for (size, addresses) in [(None, 29), (Some(100), 28), (Some(1232), 73), (Some(8192), 508)] {
        let response = udp(server.address, &query(1, "big", Type::A, size));
        assert_eq!((response.truncated, response.data().len()), (true, addresses), "{size:?}");
    }
    let response = server.connect().send(&query(1, "big", Type::A, None)).receive();
    assert_eq!((response.truncated, response.data().len()), (true, 4093));

    let capped = Server::with_directives("bufsize 1232");
    assert_eq!(udp(capped.address, &query(1, "big", Type::A, Some(8192))).data().len(), 73);
}

#[test]
fn odd_queries_get_their_codes() {
    let server = Server::with_flags(&[]);
    let plain = query(1, "web", Type::A, Some(1232));
    let edited = |from_end: usize, byte| {
        let mut bytes = plain.clone();
        bytes[plain.len() - from_end] = byte;
        bytes
    };
    for (case, bytes, rcode) in [
        ("EDNS version 1", edited(5, 1), Rcode::BADVERS),
        ("NOTIFY", edited(plain.len() - 2, 4 << 3), Rcode::NOTIMP),
        ("class CH", edited(12, 3), Rcode::REFUSED),
        ("cut short", plain[..20].to_vec(), Rcode::FORMERR),
        ("AXFR", query(1, "cluster.local", Type::AXFR, None), Rcode::REFUSED),
        ("IXFR", query(1, "cluster.local", Type::IXFR, None), Rcode::REFUSED),
        ("another zone", query(1, "example.org", Type::A, None), Rcode::REFUSED),
        ("ANY at a missing name", query(1, "nothing", Type::ANY, None), Rcode::NXDOMAIN),
    ] {
        assert_eq!(udp(server.address, &bytes).answer.rcode, rcode, "{case}");
        assert_eq!(server.connect().send(&bytes).receive().answer.rcode, rcode, "{case}");
    }
    assert_eq!(server.ask("big", Type::ANY).summary(), r#"NOERROR "RFC8482" """#);

    let (a_reply, last) = (edited(plain.len() - 2, 0x80), query(9, "web", Type::A, None));
    let client = Udp::to(server.address);
    assert_eq!(client.send(&[]).send(&plain[..11]).send(&a_reply).send(&last).receive().id, 9);
    assert_eq!(server.connect().send(&[]).send(&a_reply).send(&last).receive().id, 9);
}

#[test]
fn options_are_not_echoed() {
    let mut with_cookie = query(1, "web", Type::A, Some(1232));
    with_cookie.pop();
    with_cookie.extend(b"\x0c\x00\x0a\x00\x08cookie!!");
    let response = udp(Server::with_flags(&[]).address, &with_cookie);
    assert!(response.bytes.ends_with(b"\x00\x00\x29\x04\xd0\x00\x00\x00\x00\x00\x00"));
}

#[test]
fn each_address_leads_equally_often_behind_its_alias() {
    let server = Server::with_directives("loadbalance");
    let (mut leads, mut seen) = (BTreeMap::<_, usize>::new(), BTreeSet::new());
    for _ in 0..600 {
        let data = server.ask("to-trio", Type::A).data();
        assert_eq!((data.len(), data[0].as_str()), (4, "trio.default.svc.cluster.local."));
        *leads.entry(data[1].clone()).or_default() += 1;
        seen.extend(server.ask("big", Type::A).data());
    }
    // The bounds are seven standard deviations from 200.
    assert!(leads.len() == 3 && leads.values().all(|n| (120..280).contains(n)), "{leads:?}");
    assert!(seen.len() > 4500, "a reply that is cut must not always hold the same addresses");
}

#[test]
fn tcp_queries_are_pipelined_without_limit() {
    let server = Server::with_flags(&[]);
    let mut connection = server.connect();
    let mut writer = connection.0.try_clone().unwrap();
    std::thread::spawn(move || {
        let all: Vec<_> =
            (0..20_000).flat_map(|id| framed(&query(id, "web", Type::A, None))).collect();
        all.chunks(7001).for_each(|chunk| writer.write_all(chunk).unwrap());
        writer.shutdown(Shutdown::Write).unwrap();
    });
    for id in 0..20_000 {
        assert_eq!(connection.receive().id, id);
    }
    assert!(connection.is_closed());
}

#[test]
fn a_slow_tcp_query_holds_up_no_other() {
    let upstream = Upstream::start();
    let server = Server::with_flags(&["--upstream", &upstream.address]);
    let mut connection = server.connect();
    let both = [query(1, "slow.example.org", Type::A, None), query(2, "web", Type::A, None)];
    connection.0.write_all(&both.map(|query| framed(&query)).concat()).unwrap();
    connection.0.shutdown(Shutdown::Write).unwrap();
    assert_eq!([connection.receive().id, connection.receive().id], [2, 1]);
}
