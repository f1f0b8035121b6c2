use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::support::Server;

const FILE: &str = "# The office, caf\u{e9} included
192.0.2.1 gateway.test gw.test # the router
192.0.2.3 Twice.test
192.0.2.2 twice.test.
192.0.2.3 twice.test
fe80::1%lo gateway.test
192.0.2.9 *.wild.test outside.example
192.0.2.10 own.wild.test
not-an-address skipped.test
";

const TABLE: &str = "GATEWAY.test A => NOERROR aa; GATEWAY.test. 3600 IN A 192.0.2.1
gateway.test AAAA => NOERROR aa; gateway.test. 3600 IN AAAA fe80::1
gw.test AAAA => NOERROR aa
gw.test TXT => NOERROR aa
twice.test A => NOERROR aa; twice.test. 3600 IN A 192.0.2.3; twice.test. 3600 IN A 192.0.2.2
a.wild.test A => NOERROR aa; a.wild.test. 3600 IN A 192.0.2.9
own.wild.test A => NOERROR aa; own.wild.test. 3600 IN A 192.0.2.10
wild.test A => SERVFAIL ede=0
a.b.wild.test A => SERVFAIL ede=0
skipped.test A => SERVFAIL ede=0
outside.example A => SERVFAIL ede=20
1.2.0.192.in-addr.arpa PTR => NOERROR aa; 1.2.0.192.in-addr.arpa. 3600 IN PTR gateway.test.; 1.2.0.192.in-addr.arpa. 3600 IN PTR gw.test.
9.2.0.192.in-addr.arpa PTR => SERVFAIL ede=20";

fn serve(content: impl AsRef<[u8]>, rest: &str) -> (anyhow::Result<Server>, TempDir) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("hosts");
    fs::write(&path, content).unwrap();
    (Server::load(&format!(".\nhosts {} {rest}", path.display())), folder)
}

fn replace(path: &Path, content: &str) {
    fs::write(path.with_extension("new"), content).unwrap();
    fs::rename(path.with_extension("new"), path).unwrap();
}

fn eventually(server: &Server, question: &str, ending: &str) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !server.ask(question).ends_with(ending) {
        assert!(Instant::now() < deadline, "{question}: {}", server.ask(question));
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn a_file_gives_addresses_and_pointers() {
    serve(FILE, "test").0.unwrap().expect(TABLE);
}

#[test]
fn a_file_from_windows_reads_the_same() {
    let windows = FILE.replace('\n', "\r\n").replace(' ', "\t");
    let (_, entries) = windows.split_once('\n').unwrap();
    serve(format!("\u{feff}{entries}"), "test").0.unwrap().expect(TABLE);
    let latin1: Vec<u8> = windows.chars().map(|c| c as u8).collect();
    serve(latin1, "test").0.unwrap().expect(TABLE);
}

#[test]
fn inline_entries_add_to_the_file() {
    let options = "{\n192.0.2.1 gw.test\n192.0.2.7 gw.test\nttl 60\nno_reverse\n}";
    serve(FILE, options).0.unwrap().expect(
        "gw.test A => NOERROR aa; gw.test. 60 IN A 192.0.2.1; gw.test. 60 IN A 192.0.2.7
        1.2.0.192.in-addr.arpa PTR => SERVFAIL ede=20",
    );
}

#[test]
fn only_what_fallthrough_covers_is_passed_on() {
    // What is passed on gets extended error 20, since no other step follows.
    serve(FILE, "{\nfallthrough wild.test gw.test\n}").0.unwrap().expect(
        "a.b.wild.test A => SERVFAIL ede=20
        none.test A => SERVFAIL ede=0
        gw.test TXT => NOERROR aa",
    );
    serve(FILE, "{\nfallthrough\nfallthrough_unsupported\n}").0.unwrap().expect(
        "gw.test TXT => SERVFAIL ede=20
        gw.test AAAA => NOERROR aa",
    );
}

#[test]
fn a_file_is_picked_up_when_it_appears_and_when_it_changes() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("hosts");
    let server = Server::with(&format!("hosts {} {{\nreload 10ms\n}}", path.display()));
    server.expect("node.test A => SERVFAIL ede=0");
    for address in ["192.0.2.1", "192.0.2.2"] {
        replace(&path, &format!("{address} node.test"));
        eventually(&server, "node.test A", address);
    }
    replace(&path, "");
    eventually(&server, "node.test A", "SERVFAIL ede=0");
}

#[test]
fn a_file_that_cannot_be_used_is_refused_with_its_cause() {
    let utf16: Vec<u8> = FILE.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let crowded = format!("::1{}\n", " a".repeat(250_001)).repeat(8).into_bytes();
    for (content, cause) in [
        (utf16, "save it as UTF-8"),
        (vec![b'#'; (1 << 20) + 1], "line 1 is longer than 1 MiB"),
        (crowded, "more than 2000000 names"),
    ] {
        let error = serve(content, "").0.err().unwrap();
        assert!(format!("{error:#}").contains(cause), "{error:#}");
    }
}

#[test]
fn several_directives_add_up() {
    Server::with(
        "hosts /dev/null {
            192.0.2.1 both.test platform.test *.apps.test
            fallthrough
        }
        hosts /dev/null {
            192.0.2.1 both.test
            192.0.2.2 both.test own.apps.test
            ttl 60
        }
        hosts /dev/null closed.test {
            192.0.2.3 a.closed.test elsewhere.test
        }
        kubernetes cluster.local elsewhere.test closed.test",
    )
    .expect(
        "both.test A => NOERROR aa; both.test. 60 IN A 192.0.2.1; both.test. 60 IN A 192.0.2.2
        platform.test A => NOERROR aa; platform.test. 3600 IN A 192.0.2.1
        own.apps.test A => NOERROR aa; own.apps.test. 60 IN A 192.0.2.2
        other.apps.test A => NOERROR aa; other.apps.test. 3600 IN A 192.0.2.1
        1.2.0.192.in-addr.arpa PTR => NOERROR aa; 1.2.0.192.in-addr.arpa. 3600 IN PTR both.test.; 1.2.0.192.in-addr.arpa. 3600 IN PTR platform.test.
        a.closed.test A => NOERROR aa; a.closed.test. 3600 IN A 192.0.2.3
        b.closed.test A => SERVFAIL ede=0
        elsewhere.test A => NOERROR aa;; elsewhere.test. 5 IN SOA...
        web.apps.<svc> A => NOERROR aa; web.apps.<svc> 5 IN A 10.96.0.7",
    );
}
