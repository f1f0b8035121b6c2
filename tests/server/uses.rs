//! `portolan uses`, and the names that `flush` takes, against a running server.

use std::process::Command;

use portolan_wire::Type;

use crate::support::{Server, Upstream, block, portolan, query};

fn start(directives: &str, flags: &[&str]) -> Server {
    let mut command = Command::new(env!("CARGO_BIN_EXE_portolan"));
    Server::start(
        command.args(["-conf", "Corefile", "-dns.port=0"]).args(flags),
        &block(directives),
    )
}

fn run(server: &Server, words: &str) -> (i32, String, String) {
    portolan(&Vec::from_iter(format!("{words} --top {}", server.top_address()).split(' ')))
}

#[test]
fn one_replica_of_several_is_not_called_complete() {
    let (_, alone, _) = run(&start("", &[]), "uses --unused");
    assert!(alone.contains("complete since") && !alone.contains("its share"), "{alone}");
    let (_, one, _) = run(&start("", &["--record-peers=kube-system/peers"]), "uses --unused");
    assert!(!one.contains("complete since") && one.contains("its share"), "{one}");
}

#[test]
fn flush_takes_a_wildcard_only_as_a_zone() {
    let upstream = Upstream::start();
    let server = start(&format!("cache\n{}", upstream.forward()), &[]);
    let (code, _, errors) = run(&server, "flush *.example.org");
    assert!(code == 2 && errors.contains("use --zone"), "{errors}");
    for zone in ["*.example.org", ".example.org"] {
        server.connect().send(&query(1, "www.example.org", Type::A, None)).receive();
        let (_, out, errors) = run(&server, &format!("flush --zone {zone}"));
        assert!(out.contains("flushed 1 entry"), "{zone}: {out}{errors}");
    }
}
