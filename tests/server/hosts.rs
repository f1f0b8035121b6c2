//! A hosts file that the running server cannot read for a while.

use portolan_wire::Type;

use crate::support::*;

#[test]
fn a_read_that_fails_is_tried_again_and_logged_once() {
    // The second block is a clock: the first retries many times between two of its warnings.
    let server = Server::with_directives(
        "hosts nodes test {\nreload 10ms\n}\n}\nclock {\nbind 127.0.0.1\nhosts clock {\nreload 200ms\n}",
    );
    assert!(server.ask("node.test.", Type::A).data().is_empty());
    let save = |name, text| {
        std::fs::write(server.path("draft"), text).unwrap();
        std::fs::rename(server.path("draft"), server.path(name)).unwrap();
    };
    let usual = server.limit_open_files(Some(0));
    let warning = "cannot read nodes, so its 0 entries stay: Too many open files";
    // One warning is for the missing file, and one for the saved one.
    server.await_log(warning, 1);
    save("nodes", "192.0.2.1 node.test");
    for tick in 1..=3 {
        save("clock", "");
        server.await_log("cannot read clock, so", tick);
    }
    server.await_log(warning, 2);

    server.limit_open_files(usual);
    until("the entry", || {
        (server.ask("node.test.", Type::A).data() == ["192.0.2.1"]).then_some(())
    });
    assert_eq!(server.log().matches(warning).count(), 2);
}
