//! `portolan top`, and the port that it reads.

use std::io::Write;
use std::net::TcpStream;

use portolan_wire::Type;

use crate::support::Server;

fn top_address(server: &Server) -> String {
    server.word_after("`portolan top` at ")
}

fn get(address: &str, path: &str, headers: &str) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.write_all(format!("GET {path} HTTP/1.0\r\n{headers}\r\n").as_bytes()).unwrap();
    std::io::read_to_string(stream).unwrap()
}

#[test]
fn names_are_given_only_on_their_own_port_and_to_a_loopback_host() {
    let server = Server::with_directives("prometheus 127.0.0.1:0");
    server.ask("private", Type::A);
    let address = top_address(&server);
    for host in [&address, "localhost:1234", "LOCALHOST", "[::1]:80"] {
        assert!(get(&address, "/top", &format!("Host: {host}\r\n")).contains("private.default"));
    }
    for headers in ["Host: example.org\r\n", "Host: 127.0.0.1.example.org:80\r\n", ""] {
        let reply = get(&address, "/top", headers);
        assert!(reply.contains("403 Forbidden") && !reply.contains("private"), "{reply}");
    }
    let metrics = server.http_address().to_string();
    assert!(get(&metrics, "/top", "Host: localhost\r\n").contains("404 Not Found"));
    assert!(get(&address, "/metrics", "Host: localhost\r\n").contains("404 Not Found"));
}

#[test]
fn a_second_server_on_the_port_runs_and_takes_no_share_of_it() {
    let first = Server::with_flags(&[]);
    let address = top_address(&first);
    let second = Server::with_flags(&["--top", &address]);
    second.await_log("[WARNING] `portolan top` cannot show this server", 1);
    assert_eq!(second.ask("web", Type::A).summary(), "NOERROR 10.96.0.7");
    for _ in 0..20 {
        let reply = get(&address, "/top", "Host: localhost\r\n");
        assert!(reply.contains(&format!("\"pid\":{},", first.child.id())), "{reply}");
    }
}
