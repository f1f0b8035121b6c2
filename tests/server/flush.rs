//! `portolan flush`.

use std::io::Write;
use std::net::TcpStream;

use portolan_wire::Type;

use crate::support::*;

fn flush(server: &Server, what: &[&str]) -> String {
    let (code, out, errors) =
        portolan(&[&["flush", "--top", &server.top_address()], what].concat());
    assert_eq!((code, &*errors), (0, ""));
    out.split_once(": flushed ").unwrap().1.trim().to_owned()
}

fn caching(upstream: &Upstream) -> Server {
    Server::with_directives(&format!("prometheus 127.0.0.1:0\ncache\n{}", upstream.forward()))
}

#[test]
fn a_name_a_zone_or_everything_is_asked_again() {
    let upstream = Upstream::start();
    let server = caching(&upstream);
    let names = ["a.example.org", "b.a.example.org", "example.org", "other.test"];
    let asked_again = || {
        names.map(|name| {
            let before = server.metric("coredns_cache_hits_total", &[]);
            server.ask(name, Type::A);
            server.metric("coredns_cache_hits_total", &[]) == before
        })
    };
    assert_eq!(asked_again(), [true; 4]);
    server.ask("a.example.org", Type::ANY);
    assert_eq!(flush(&server, &["A.Example.org"]), "2 entries");
    assert_eq!(asked_again(), [true, false, false, false]);
    assert_eq!(flush(&server, &["--zone", "example.org."]), "3 entries");
    assert_eq!(asked_again(), [true, true, true, false]);
    assert_eq!(flush(&server, &["--all"]), "4 entries");
    assert_eq!(asked_again(), [true; 4]);
}

#[test]
fn it_must_be_told_what_and_where() {
    for wrong in [
        &[][..],
        &["a.test", "--all"],
        &["a..test"],
        &["--all", "-n", "kube-system"],
        &["--all", "--context", "staging"],
    ] {
        assert_eq!(portolan(&[&["flush", "--top", ":0"], wrong].concat()).0, 2, "{wrong:?}");
    }
}

#[test]
fn nothing_that_a_web_page_can_send_flushes() {
    let upstream = Upstream::start();
    let server = caching(&upstream);
    server.ask("www.example.org", Type::A);
    let send = |method: &str, headers: &str| {
        let (mut stream, body) =
            (TcpStream::connect(server.top_address()).unwrap(), r#"{"zone":"."}"#);
        let length = format!("Content-Length: {}", body.len());
        let request = format!("{method} /flush HTTP/1.1\r\n{headers}\r\n{length}\r\n\r\n{body}");
        stream.write_all(request.as_bytes()).unwrap();
        std::io::read_to_string(stream).unwrap()
    };
    let own = "Host: localhost\r\nContent-Type: application/json";
    for (method, headers) in [
        ("GET", own),
        ("OPTIONS", own),
        ("POST", "Host: localhost"),
        ("POST", "Host: localhost\r\nContent-Type: text/plain"),
        ("POST", &format!("{own}\r\nOrigin: https://example.org")),
        ("POST", "Host: example.org\r\nContent-Type: application/json"),
    ] {
        assert!(send(method, headers).contains("403 Forbidden"), "{method} {headers}");
    }
    assert!(send("POST", own).contains(r#"{"entries":1,"#));
}
