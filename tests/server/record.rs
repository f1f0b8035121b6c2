//! The record of uses in a running server. Each loopback address stands for another pod.

use std::io::{Read, Write};
use std::net::{TcpStream, UdpSocket};
use std::process::Command;
use std::time::Duration;

use portolan_admin::uses::UsesReport;
use portolan_wire::Type;
use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Server, Udp, Upstream, block, framed, portolan, query, until};
use crate::tail::Tail;

const OBJECTS: &str = "
kind: Pod
metadata:
  name: shop-5d4f-x
  labels: {pod-template-hash: 5d4f}
  ownerReferences: [{kind: ReplicaSet, name: shop-5d4f, controller: true}]
status: {podIP: 127.0.0.2}
---
kind: Service
metadata: {name: peers, namespace: kube-system, labels: {app.kubernetes.io/name: portolan}}
spec: {clusterIP: None}
---
kind: EndpointSlice
metadata:
  name: peers
  namespace: kube-system
  labels: {kubernetes.io/service-name: peers, app.kubernetes.io/name: portolan}
addressType: IPv4
endpoints: [{addresses: [PEER]}]
";

/// Has the objects, and the state directory.
struct Folder(TempDir);

impl Folder {
    fn new(peer: &str) -> Self {
        let folder = TempDir::new().unwrap();
        std::fs::write(folder.path().join("pods.yaml"), OBJECTS.replace("PEER", peer)).unwrap();
        Self(folder)
    }

    fn start(&self, directives: &str, flags: &[&str]) -> Server {
        self.start_with(&block(directives), flags)
    }

    fn start_with(&self, corefile: &str, flags: &[&str]) -> Server {
        let mut command = Command::new(env!("CARGO_BIN_EXE_portolan"));
        command.args(["-conf", "Corefile", "-dns.port=0", "--record-pods"]).args(flags);
        command.arg("--manifests").arg(self.0.path().join("pods.yaml"));
        Server::start(command.arg("--record-dir").arg(self.0.path()), corefile)
    }
}

/// Asks as the pod.
fn ask(server: &Server, name: &str, qtype: Type) {
    let socket = UdpSocket::bind("127.0.0.2:0").unwrap();
    socket.connect(server.address).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    Udp(socket).send(&query(7, name, qtype, Some(1232))).receive();
}

/// The status line, and the body.
fn post(server: &Server, path: &str, body: &Value) -> (String, String) {
    let (mut stream, body) = (TcpStream::connect(server.top_address()).unwrap(), body.to_string());
    let head = format!(
        "Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {}",
        body.len()
    );
    write!(stream, "POST {path} HTTP/1.0\r\n{head}\r\n\r\n{body}").unwrap();
    let reply = std::io::read_to_string(stream).unwrap();
    let (head, body) = reply.split_once("\r\n\r\n").unwrap();
    (head.lines().next().unwrap().into(), body.into())
}

fn report(server: &Server, question: Value) -> UsesReport {
    let mut report: UsesReport = serde_json::from_str(&post(server, "/uses", &question).1).unwrap();
    report.finish(&serde_json::from_value(question).unwrap());
    report
}

fn lines(report: &UsesReport) -> Vec<String> {
    let mut lines = Vec::from_iter(report.uses.iter().map(|used| {
        format!(
            "{} {} {}/{}",
            used.workload,
            used.name,
            used.lookups().failed(),
            used.lookups().total
        )
    }));
    lines.sort();
    lines
}

fn stop(mut server: Server) -> Server {
    server.signal(Signal::TERM);
    assert!(server.exit().success());
    server
}

const WEB: &str = "default/deployment/shop web.default.svc.cluster.local";

#[test]
fn the_server_selects_by_name_service_address_and_client() {
    let (upstream, folder) = (Upstream::start(), Folder::new("127.0.0.1"));
    let server = folder.start(&format!("prometheus 127.0.0.1:0\n{}", upstream.forward()), &[]);
    for name in ["web", "to-outside", "missing.example.org.cluster.local", "missing.example.org"] {
        [Type::A, Type::AAAA].into_iter().for_each(|qtype| ask(&server, name, qtype));
    }
    server.connect().send(&query(1, "broken.example.org", Type::A, None)).receive();

    let web = &*format!("{WEB} 0/1");
    let alias = "default/deployment/shop to-outside.default.svc.cluster.local 0/1";
    let missing = "default/deployment/shop missing.example.org 1/1";
    let broken = "127.0.0.1 broken.example.org 1/1";
    for (question, expected) in [
        (json!({}), &[broken, missing, alias, web][..]),
        (json!({"failed": true}), &[broken, missing]),
        (json!({"namespace": "default", "failed": true}), &[missing]),
        (json!({"workload": "deploy/other"}), &[]),
        (json!({"target": {"service": {"namespace": "default", "name": "web"}}}), &[web]),
        (json!({"target": {"address": "192.0.2.1"}}), &[alias]),
        (json!({"target": {"name": "www.example.org"}}), &[alias]),
        (json!({"since": u32::MAX}), &[]),
    ] {
        assert_eq!(lines(&report(&server, question.clone())), expected, "{question}");
    }
    let services = report(&server, json!({"services": true})).services;
    let used = services.iter().filter(|it| it.exists && it.last.is_some());
    assert_eq!(Vec::from_iter(used.map(|it| &*it.service.name)), ["to-outside", "web"]);
    assert!(services.iter().any(|it| it.service.name == "trio" && it.exists));

    let metric = |name| server.metric(name, &["client_namespace=\"default\""]);
    assert_eq!(metric("portolan_namespace_queries_total"), 8.0);
    assert_eq!(metric("portolan_namespace_search_steps_total"), 2.0);
    assert_eq!(metric("portolan_namespace_failures_total"), 2.0);
    assert!(metric("portolan_namespace_wait_seconds_total") > 0.0);
    assert_eq!(server.get("/uses").0, 404);
}

#[test]
fn filters_and_logs_go_by_the_name_that_autopath_found() {
    let (upstream, folder) = (Upstream::start(), Folder::new("127.0.0.1"));
    let search = folder.0.path().join("resolv.conf");
    std::fs::write(&search, "search default.svc.cluster.local cluster.local\n").unwrap();
    let directives = format!("log bad.test\nautopath {}\n{}", search.display(), upstream.forward());
    let server = folder.start(&directives, &[]);
    ask(&server, "evil.bad.test.default.svc.cluster.local", Type::A);
    server.await_log("\"A IN evil.bad.test. udp", 1);
    assert_eq!(lines(&report(&server, json!({}))), ["default/deployment/shop evil.bad.test 0/1"]);
    let top: Value = serde_json::from_str(&post(&server, "/top", &Value::Null).1).unwrap();
    assert_eq!(top["names"][0]["key"], "evil.bad.test.");

    let mut tail = TcpStream::connect(server.top_address()).unwrap();
    let body = json!({"id": 1, "clients": null, "suffix": "bad.test", "failed": false}).to_string();
    let head = "POST /tail HTTP/1.0\r\nHost: localhost\r\nContent-Type: application/json";
    write!(tail, "{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    let mut seen = std::io::BufRead::lines(std::io::BufReader::new(tail)).map(Result::unwrap);
    assert!(seen.next().unwrap().contains("200 OK"));
    for name in ["evil.bad.test.default.svc.cluster.local", "step.bad.test.cluster.local"] {
        ask(&server, name, Type::A);
        let line = seen.by_ref().take(60).find(|line| line.contains(name)).unwrap();
        assert!(line.contains(&format!("\"meant\":\"{}\"", &name[..14])), "{line}");
    }
}

#[test]
fn it_survives_a_restart_and_tells_of_a_crash() {
    let folder = Folder::new("127.0.0.1");
    let server = folder.start("", &[]);
    ask(&server, "web", Type::A);
    let since = report(&server, json!({})).complete_since();
    stop(server);

    let server = folder.start("", &[]);
    let restored = report(&server, json!({}));
    assert_eq!((lines(&restored), restored.complete_since()), (vec![format!("{WEB} 0/1")], since));
    assert_eq!(restored.servers[0].gap_until, None);
    drop(server);

    let after_crash = report(&folder.start("", &[]), json!({}));
    assert_eq!(lines(&after_crash), lines(&restored));
    assert!(after_crash.servers[0].gap_until.is_some());

    std::fs::write(folder.0.path().join("uses.record"), "portolan-uses\n\x01").unwrap();
    let server = folder.start("", &[]);
    server.await_log("Set aside the record of uses", 1);
    assert!(report(&server, json!({})).uses.is_empty());
}

#[test]
fn a_rollout_moves_it_to_a_replica_and_to_no_one_else() {
    let [heirs, donors] = ["127.0.0.1"; 2].map(Folder::new);
    let strangers = Folder::new("127.0.0.9");
    let [heir, stranger] =
        [&heirs, &strangers].map(|it| it.start("", &["--record-peers=kube-system/peers"]));
    ask(&heir, "web", Type::A);
    let hand_to = |flag: String| {
        let donor = donors.start("", &[&flag]);
        ask(&donor, "web", Type::A);
        stop(donor)
    };

    hand_to(format!("--record-heir={}", stranger.address)).await_log("No replica at", 1);
    assert!(report(&stranger, json!({})).uses.is_empty());
    // The record that was refused is still in the donor's directory, and goes along this time.
    hand_to(format!("--record-heir={}", heir.address)).await_log("Handed the record", 1);
    assert_eq!(lines(&report(&heir, json!({}))), [format!("{WEB} 0/3")]);
    hand_to(format!("--central={}", heir.address)).await_log("Handed the record", 1);
    let inherited = report(&heir, json!({}));
    assert_eq!(lines(&inherited), [format!("{WEB} 0/4")]);
    assert_eq!(inherited.servers[0].gap_until, None);

    let mut broken = TcpStream::connect(heir.address).unwrap();
    broken.write_all(&framed(b"\0\0\x80portolan-record-1")).unwrap();
    broken.read_exact(&mut [0]).unwrap();
    broken.write_all(b"\0\0\0\x04junk").unwrap();
    assert_eq!(std::io::read_to_string(broken).unwrap(), "\0");
    assert_eq!(lines(&report(&heir, json!({}))), lines(&inherited));
}

#[test]
fn the_lines_of_the_log_add_up_to_the_record() {
    let folder = Folder::new("127.0.0.1");
    let server = folder.start("", &["--record-log=1s", "--log-format=json"]);
    ask(&server, "web", Type::A);
    server.await_log("portolan_use", 1);
    (0..2).for_each(|_| ask(&server, "web", Type::A));
    let server = stop(server);
    until("every line", || {
        let log = server.path("log");
        std::fs::write(&log, server.log()).unwrap();
        let printed = portolan(&["uses", "-o", "json", "--from", log.to_str().unwrap()]).1;
        let read = serde_json::from_str(&printed).unwrap();
        (lines(&read) == [format!("{WEB} 0/3")]).then_some(())
    });
}

#[test]
fn it_can_be_turned_off() {
    let (status, text) = post(&Server::with_flags(&["--record-size=0"]), "/uses", &json!({}));
    assert!(status.contains("409") && text.contains("--record-size"), "{status} {text}");
}

#[test]
fn an_expired_answer_is_trouble_and_cannot_be_flushed_without_loss() {
    let upstream = UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = upstream.local_addr().unwrap();
    let directives =
        format!("forward . {address} {{\nprefer_udp\n}}\ncache 1 {{\nserve_stale 1h verify\n}}");
    let server = Server::with_directives(&directives);
    let once = std::thread::spawn(move || {
        let mut buffer = [0; 512];
        let (len, peer) = upstream.recv_from(&mut buffer).unwrap();
        upstream.send_to(
            &Upstream::reply(&portolan_wire::Query::parse(&buffer[..len]).unwrap()).unwrap().1,
            peer,
        )
    });
    assert_eq!(server.ask("www.example.org", Type::A).summary(), "NOERROR 192.0.2.1");
    once.join().unwrap().unwrap();
    let top = until("an expired answer", || {
        assert_eq!(server.ask("www.example.org", Type::A).summary(), "NOERROR 192.0.2.1");
        let top: Value = serde_json::from_str(&post(&server, "/top", &Value::Null).1).unwrap();
        (top["servers"][0]["trouble"][0]["kind"] == "stale").then_some(top)
    });
    assert_eq!(top["failures"][0]["detail"], "STALE");
    assert!(report(&server, json!({})).uses[0].lookups().stale > 0);
    let expected = json!({"entries": 1, "irreplaceable": 1, "examples": ["www.example.org."]});
    let preview = post(&server, "/flush/preview", &json!({"zone": "example.org"})).1;
    assert_eq!(serde_json::from_str::<Value>(&preview).unwrap(), expected);

    let port = server.top_address();
    assert!(portolan(&["top", &port]).1.contains("of all these stale"));
    let tail = Tail::start(&server, &["--failed"]);
    let (code, _, refusal) = portolan(&["flush", "--all", "--top", &port]);
    assert!(code == 1 && refusal.contains("for www.example.org."), "{refusal}");
    assert_eq!(server.ask("www.example.org", Type::A).summary(), "NOERROR 192.0.2.1");
    assert!(tail.line().contains("STALE  192.0.2.1"));
    let forced = portolan(&["flush", "--all", "--force", "--top", &port]).1;
    assert!(forced.ends_with("1 entry, of which 1 cannot be fetched again now\n"), "{forced}");
}

#[test]
fn a_node_hands_over_under_noendpoints_and_backdates_nothing() {
    let [heirs, nodes] = ["127.0.0.1"; 2].map(Folder::new);
    let earlier = nodes.start("", &[]);
    ask(&earlier, "web", Type::A);
    let began = report(&earlier, json!({})).complete_since();
    until("a later second", || {
        (Some(report(&earlier, json!({})).servers[0].now) > began).then_some(())
    });
    stop(earlier);

    let corefile = ". {\nbind 127.0.0.1\nkubernetes cluster.local {\nnoendpoints\n}\n}";
    let heir = heirs.start_with(corefile, &["--node-servers=kube-system/peers"]);
    stop(nodes.start("", &[&format!("--central={}", heir.address)]))
        .await_log("Handed the record", 1);
    let inherited = report(&heir, json!({}));
    assert_eq!(lines(&inherited), [format!("{WEB} 0/1")]);
    assert!(inherited.complete_since() > began);
}

#[test]
fn a_truncated_reply_counts_once_with_or_without_its_retry() {
    let (server, large) = (Server::with_flags(&[]), query(1, "big", Type::A, None));
    (0..2).for_each(|_| assert!(Udp::to(server.address).send(&large).receive().truncated));
    server.connect().send(&large).receive();
    assert_eq!(lines(&report(&server, json!({}))), ["127.0.0.1 big.default.svc.cluster.local 0/2"]);
}
