//! Keeping names fresh. The policy is tested on simulated time, in `crates/upstream/src/refresher`.

use std::time::Duration;

use portolan_wire::{Answer, Edns, Name, NameBuf, Options, Query, Rcode, Section, Type};

use crate::support::*;

/// Gives every answer a TTL of 1 s.
struct ShortLived(Upstream);

impl ShortLived {
    fn start() -> Self {
        Self(Upstream::replying(|query| {
            let (name, mut answer, mut reply) =
                (query.question.name, Answer::default(), Vec::new());
            if name.labels().next() == Some(b"missing") {
                answer.rcode = Rcode::NXDOMAIN;
                let soa: &[&[u8]] = &[b"\0\0", &[0; 19], &[1]];
                answer.push_data(Section::Authority, Name::ROOT, Type::SOA, 1, soa);
            } else {
                answer.push_address(Section::Answer, name, 1, [192, 0, 2, 1].into());
            }
            query.write_reply(&answer, &mut reply);
            Some((Duration::ZERO, reply))
        }))
    }

    /// Each query for a name that begins with `label`, without its id.
    fn queries(&self, label: &str) -> Vec<Vec<u8>> {
        let queries = self.0.asked().into_iter().map(|query| query[2..].to_vec());
        queries.filter(|query| query[11..].starts_with(label.as_bytes())).collect()
    }

    /// Waits until a name that nobody asks for has been refreshed three times more.
    fn await_refreshes(&self, label: &str) {
        let before = self.queries(label).len();
        until("three refreshes", || (self.queries(label).len() >= before + 3).then_some(()));
    }
}

/// Asks until the entries have been in use for long enough to be refreshed.
fn put_in_use(server: &Server, queries: &[Vec<u8>]) {
    let saved = || server.metric("portolan_cache_waits_saved_total", &[]);
    until("the names are in use", || {
        queries.iter().for_each(|query| _ = udp(server.address, query));
        (saved() >= 2.0 * queries.len() as f64).then_some(())
    });
}

#[test]
fn names_in_use_are_refreshed_as_they_were_asked_until_a_flush_or_reload_removes_them() {
    let (upstream, other) = (ShortLived::start(), ShortLived::start());
    let directives = |stub: &ShortLived| {
        let forwards =
            format!("forward stub.test {}\nforward . {}", stub.0.address, upstream.0.address);
        format!("prometheus 127.0.0.1:0\ncache\n{forwards}")
    };
    let server = Server::with_directives(&directives(&upstream));
    let (name, mut subnet, mut special) =
        ("special.test".parse::<NameBuf>().unwrap(), Vec::new(), Vec::new());
    Options::push(&mut subnet, Options::SUBNET, &[0, 1, 24, 0, 192, 0, 2]);
    let edns = Some(Edns { udp_size: 1232, version: 0, dnssec_ok: true });
    let plain = Query::new(1, name.as_name(), Type::A);
    Query { edns, checking_disabled: true, options: Options(&subnet), ..plain }.write(&mut special);
    let names = ["missing.test", "flushed.test", "moved.stub.test"];
    let mut queries = Vec::from(names.map(|name| query(1, name, Type::A, None)));
    queries.push(special);
    server.ask("once.test", Type::A);
    put_in_use(&server, &queries);

    for label in ["missing", "flushed", "moved", "special"] {
        upstream.await_refreshes(label);
    }
    let sent = upstream.queries("special");
    assert!(sent[0].ends_with(&subnet) && sent.iter().all(|query| *query == sent[0]));

    assert_eq!(portolan(&["flush", "--top", &server.top_address(), "flushed.test"]).0, 0);
    server.reload(&directives(&other));
    upstream.await_refreshes("missing");
    let sent = || ["flushed", "moved", "once"].map(|label| upstream.queries(label).len());
    let before = sent();
    upstream.await_refreshes("missing");
    assert_eq!((sent(), before[2], other.queries("").len()), (before, 1, 0));
    assert!(server.metric("portolan_cache_refreshes_total", &[]) >= 12.0);
}

#[test]
fn a_block_with_the_option_off_sends_only_its_clients_queries() {
    let upstream = ShortLived::start();
    let block = |zone: &str, options: &str| {
        let common =
            format!("bind 127.0.0.1\nprometheus 127.0.0.1:0\nforward . {}", upstream.0.address);
        format!("{zone} {{\n{common}\ncache {{\n{options}\n}}\n}}\n")
    };
    let server =
        Server::with_corefile(&(block("on.test", "") + &block("off.test", "keep_fresh off")));
    put_in_use(&server, &["on.test", "off.test"].map(|name| query(1, name, Type::A, None)));
    upstream.await_refreshes("on");
    assert_eq!(server.metric("portolan_cache_refreshes_total", &["zones=\"off.test.\""]), 0.0);
    let misses = server.metric("coredns_cache_misses_total", &["zones=\"off.test.\""]);
    assert!(upstream.queries("off").len() as f64 <= misses);
}
