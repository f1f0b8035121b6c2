//! `portolan top`, and the port that it reads.

use std::process::Command;

use portolan_wire::Type;
use serde_json::{Value, json};

use crate::support::{Server, Udp, Upstream, http_get, portolan, query, until};

#[test]
fn names_are_given_only_on_their_own_port_and_to_a_loopback_host() {
    let server = Server::with_directives("prometheus 127.0.0.1:0");
    server.ask("private", Type::A);
    let address = server.top_address();
    for host in [&address, "localhost:1234", "LOCALHOST", "[::1]:80"] {
        assert!(
            http_get(&address, "/top", &format!("Host: {host}\r\n")).contains("private.default")
        );
    }
    for headers in ["Host: example.org\r\n", "Host: 127.0.0.1.example.org:80\r\n", ""] {
        let reply = http_get(&address, "/top", headers);
        assert!(reply.contains("403 Forbidden") && !reply.contains("private"), "{reply}");
    }
    assert!(
        http_get(server.http_address(), "/top", "Host: localhost\r\n").contains("404 Not Found")
    );
    assert!(http_get(&address, "/metrics", "Host: localhost\r\n").contains("404 Not Found"));
}

#[test]
fn a_second_server_on_the_port_runs_and_takes_no_share_of_it() {
    let first = Server::with_flags(&[]);
    let address = first.top_address();
    let second = Server::with_flags(&["--top", &address]);
    second.await_log("[WARNING] `portolan top` cannot show this server", 1);
    assert_eq!(second.ask("web", Type::A).summary(), "NOERROR 10.96.0.7");
    for _ in 0..20 {
        let reply = http_get(&address, "/top", "Host: localhost\r\n");
        assert!(reply.contains(&format!("\"pid\":{},", first.child.id())), "{reply}");
    }
}

fn summary(server: &Server) -> Value {
    let (code, out, errors) = portolan(&["top", &server.top_address(), "-o", "json"]);
    assert_eq!((code, &*errors), (0, ""));
    serde_json::from_str(&out).unwrap()
}

#[test]
fn a_quiet_server_shows_each_of_its_queries() {
    let upstream = Upstream::start();
    let server = Server::with_directives(&upstream.forward());
    for name in ["web", "WEB", "typo", "www.example.org", "broken.example.org"] {
        server.ask(name, Type::A);
    }
    for domain in ["default.svc.cluster.local", "svc.cluster.local", "cluster.local"] {
        server.ask(&format!("www.example.org.{domain}"), Type::A);
    }
    server.connect().send(&query(1, "web", Type::A, None)).receive();
    server.ask("typo", Type::AAAA);

    let top = summary(&server);
    assert_eq!((&top["queries"], &top["sampled"]), (&json!(10), &json!(false)));
    assert_eq!(
        top["replies"],
        json!({"noerror": 4, "nxdomain": 5, "servfail": 0, "other": 1, "stale": 0})
    );
    let client =
        json!({"address": "127.0.0.1", "pod": null, "queries": 10, "failed": 3, "wasted": 3});
    assert_eq!(top["clients"], json!([client]));
    let busiest = json!({"name": "web.default.svc.cluster.local.", "type": "A", "queries": 3});
    assert_eq!(top["names"][0], busiest);
    let failures = json!([
        {"name": "typo.default.svc.cluster.local.", "rcode": "NXDOMAIN", "queries": 2},
        {"name": "broken.example.org.", "rcode": "REFUSED", "queries": 1},
    ]);
    assert_eq!(top["failures"], failures);
    assert_eq!(top["searches"], json!([{"name": "www.example.org", "queries": 3}]));
    assert_eq!(top["wasted_share"], 0.3);
    assert_eq!(top["upstreams"][0]["address"], *upstream.address);
    assert_eq!(top["upstreams"][0]["state"], "up");
    assert_eq!(top["servers"][0]["pid"], server.child.id());
}

#[test]
fn latency_includes_the_wait_for_an_upstream() {
    let upstream = Upstream::start();
    let server = Server::with_directives(&upstream.forward());
    server.ask("slow.example.org", Type::A);
    let top = summary(&server);
    assert!(top["latency_seconds"]["p50"].as_f64().unwrap() > 0.5);
    assert_eq!(top["slowest"][0]["name"], "slow.example.org.");
    assert!(top["slowest"][0]["seconds"].as_f64().unwrap() >= 0.7);
    assert_eq!(top["servers"][0]["trouble"], json!([]));
}

#[test]
fn it_leads_with_a_client_that_is_held_back() {
    let server = Server::with_directives("ratelimit 1");
    until("a refusal", || (server.ask("web", Type::A).summary() == "REFUSED").then_some(()));
    let (_, text, _) = portolan(&["top", &server.top_address()]);
    let head = "127.0.0.1 is being held back: 1 turned away by the limit `ratelimit`\nPortolan ";
    assert!(text.starts_with(head), "{text}");
    assert_eq!(summary(&server)["servers"][0]["trouble"][0]["kind"], "held-back");
}

#[test]
fn a_busy_server_counts_exactly_and_estimates_its_names() {
    let server = Server::with_flags(&[]);
    let (client, web, trio) =
        (Udp::to(server.address), query(1, "web", Type::A, None), query(1, "trio", Type::A, None));
    for _ in 0..100 {
        let burst = [&web, &web, &web, &trio].repeat(8);
        burst.iter().for_each(|message| _ = client.send(message));
        burst.iter().for_each(|_| _ = client.receive());
    }
    server.ask("rare", Type::A);
    let top = summary(&server);
    assert_eq!((&top["queries"], &top["sampled"]), (&json!(3201), &json!(true)));
    assert_eq!(top["names"][0]["name"], "web.default.svc.cluster.local.");
    assert!((1600..3100).contains(&top["names"][0]["queries"].as_u64().unwrap()), "{top}");
    assert_eq!(top["failures"][0]["name"], "rare.default.svc.cluster.local.");
}

#[test]
fn without_a_terminal_it_prints_once_with_what_clients_sent_escaped() {
    let server = Server::with_flags(&[]);
    server.ask("\\027[2j\\010x.default.svc.cluster.local", Type::A);
    let mut top = Command::new(env!("CARGO_BIN_EXE_portolan"));
    let output = top.arg("top").env("PORTOLAN_TOP", server.top_address()).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(text.contains("NXDOMAIN  \\027[2j\\010x.default.svc.cluster.local.\n"), "{text}");
    assert!(text.contains("Queries    1 in the last") && !text.contains('\u{1b}'), "{text}");
}

#[test]
fn it_can_be_turned_off_and_cannot_leave_loopback() {
    let server = Server::with_flags(&["--top", "off"]);
    server.await_log("Try: dig", 1);
    assert!(!server.log().contains("`portolan top`"));

    let (code, _, errors) = portolan(&["--top", "0.0.0.0:0", "--manifests", "absent"]);
    assert!(code == 2 && errors.contains("only loopback"), "{errors}");
}

#[test]
fn a_port_that_is_not_tops_is_an_error_with_a_cure() {
    let server = Server::with_directives("health 127.0.0.1:0");
    let (code, out, errors) = portolan(&["top", &server.http_address().to_string()]);
    assert_eq!((code, &*out), (1, ""));
    assert!(errors.contains("404 Not Found") && errors.contains("--cluster"), "{errors}");
}
