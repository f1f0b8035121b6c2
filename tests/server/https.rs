//! `https://` upstreams that speak only HTTP/1.1, or fail. The suite `forwarding` has a real one.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;

use portolan_tls::{Clients, server_config};
use portolan_wire::{Answer, Query, Section, Type};
use rustls::{ServerConnection, StreamOwned};

use crate::support::Server;

/// Answers by a name's first label: `busy` gets status 503, `junk` no DNS message, and `last`
/// ends the connection.
fn serve(stream: impl Read + Write) -> Option<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let lines = stream.by_ref().lines().map_while(Result::ok);
        let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
        assert_eq!(head.first()?, "POST /dns-query HTTP/1.1");
        let len = head.iter().find_map(|line| line.strip_prefix("content-length: "))?;
        let (mut message, mut reply) = (vec![0; len.parse().ok()?], Vec::new());
        stream.read_exact(&mut message).ok()?;
        let (query, mut answer) = (Query::parse(&message).unwrap(), Answer::default());
        assert_eq!(query.id, 0);
        answer.push_address(Section::Answer, query.question.name, 5, [192, 0, 2, 1].into());
        query.write_reply(&answer, &mut reply);
        let (status, header) = match query.question.name.labels().next().unwrap_or_default() {
            b"busy" => (503, ""),
            b"junk" => {
                reply = b"<html>".to_vec();
                (200, "")
            }
            b"last" => (200, "Connection: close\r\n"),
            _ => (200, ""),
        };
        let head =
            format!("HTTP/1.1 {status} -\r\n{header}Content-Length: {}\r\n\r\n", reply.len());
        stream.get_mut().write_all(&[head.as_bytes(), &reply].concat()).ok()?;
    }
}

#[test]
fn a_failed_request_fails_only_its_own_query() {
    let identity = rcgen::generate_simple_self_signed(["dns.test".to_owned()]).unwrap();
    let (cert, key) = (identity.cert.pem(), identity.signing_key.serialize_pem());
    let config = Arc::new(server_config(&cert, &key, &Clients::All, false).unwrap());
    let (socket, folder) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), tempfile::tempdir().unwrap());
    let (address, authority) = (socket.local_addr().unwrap(), folder.path().join("ca.pem"));
    std::fs::write(&authority, cert).unwrap();
    std::thread::spawn(move || {
        for stream in socket.incoming().flatten() {
            let connection = ServerConnection::new(config.clone()).unwrap();
            std::thread::spawn(|| serve(StreamOwned::new(connection, stream)));
        }
    });
    let server = Server::with_directives(&format!(
        "errors\nforward . https://{address} {{\ntls {}\ntls_servername dns.test\nmax_connect_attempts 2\n}}",
        authority.display()
    ));
    for (label, expected) in
        [("busy", "SERVFAIL"), ("junk", "SERVFAIL"), ("last", "NOERROR 192.0.2.1")]
    {
        assert_eq!(server.ask(&format!("{label}.test"), Type::A).summary(), expected);
        assert_eq!(server.ask("www.test", Type::A).summary(), "NOERROR 192.0.2.1");
    }
    server.await_log("HTTP status 503", 1);
    server.await_log("its reply was malformed", 1);
}
