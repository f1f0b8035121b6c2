//! A node's server beside a central replica. Each loopback address stands for another pod.

use std::net::{SocketAddr, UdpSocket};
use std::ops::Deref;
use std::process::Command;
use std::time::Duration;

use portolan_wire::Type;
use rustix::process::Signal;
use tempfile::NamedTempFile;

use crate::support::{Response, Server, Tcp, Udp, Upstream, block, portolan, query, until};

const NODE_SERVERS: &str = "
kind: Service
metadata: {name: nodes, namespace: kube-system, labels: {app.kubernetes.io/name: portolan}}
spec: {clusterIP: None}
---
kind: EndpointSlice
metadata:
  name: nodes
  namespace: NAMESPACE
  labels: {kubernetes.io/service-name: nodes, app.kubernetes.io/name: portolan}
addressType: IPv4
endpoints: [{addresses: [127.0.0.1]}]
";

const METRICS: &str = "prometheus 127.0.0.1:0";

fn binary() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_portolan"));
    command.args(["-conf", "Corefile", "-dns.port=0"]);
    command
}

/// A central replica, and the file that lists its node servers.
struct Central(Server, NamedTempFile);

impl Deref for Central {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.0
    }
}

/// The node's address is in a slice of `namespace`.
fn central_with(namespace: &str, corefile: &str) -> Central {
    let nodes = NamedTempFile::with_suffix(".yaml").unwrap();
    std::fs::write(&nodes, NODE_SERVERS.replace("NAMESPACE", namespace)).unwrap();
    let mut command = binary();
    command.args(["--node-servers=kube-system/nodes", "--manifests"]).arg(nodes.path());
    Central(Server::start(&mut command, corefile), nodes)
}

fn central(directives: &str) -> Central {
    central_with("kube-system", &block(&format!("{METRICS}\n{directives}")))
}

fn node(centrals: &[&Server], mode: &str, corefile: &str) -> Server {
    let mut command = binary();
    command.args(centrals.iter().map(|central| format!("--central={}", central.address)));
    Server::start(command.args(["--node-mode", mode]), corefile)
}

fn accepted(node: Server) -> Server {
    node.await_log("The central replicas accept", 1);
    node
}

fn full_node(central: &Server, directives: &str) -> Server {
    accepted(node(&[central], "full", &block(&format!("{METRICS}\n{directives}"))))
}

fn cache_corefile() -> String {
    format!(". {{\nbind 127.0.0.1\n{METRICS}\ncache\n}}")
}

fn ask_from(client: &str, server: SocketAddr, name: &str) -> Response {
    let socket = UdpSocket::bind((client, 0)).unwrap();
    socket.connect(server).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    Udp(socket).send(&query(7, name, Type::A, Some(1232))).receive()
}

fn relayed(node: &Server, reason: &str) -> f64 {
    node.metric("portolan_relayed_queries_total", &[&format!("reason=\"{reason}\"")])
}

#[test]
fn a_replica_treats_a_relayed_query_as_the_clients_own() {
    let central = central("log\nacl {\nblock net 127.0.0.3\ndrop net 127.0.0.4\n}");
    let cache = accepted(node(&[&central], "cache", &cache_corefile()));
    for _ in 0..2 {
        assert_eq!(ask_from("127.0.0.2", cache.address, "web").summary(), "NOERROR 10.96.0.7");
        assert_eq!(ask_from("127.0.0.3", cache.address, "web").summary(), "REFUSED");
    }
    central.await_log("] 127.0.0.2:", 2);

    let dropped = UdpSocket::bind("127.0.0.4:0").unwrap();
    dropped.send_to(&query(1, "web", Type::A, None), cache.address).unwrap();
    until("the drop", || (relayed(&cache, "cache_miss") == 5.0).then_some(()));
    dropped.set_nonblocking(true).unwrap();
    assert!(dropped.recv(&mut [0; 512]).is_err());
    assert_eq!(cache.metric("coredns_dns_requests_total", &[]), 0.0, "each query counts once");
    assert_eq!(cache.metric("portolan_node_queries_total", &["own_node"]), 5.0);
    let (_, top, _) = portolan(&["top", &cache.top_address()]);
    assert!(top.contains("100% of queries to node servers, from their own node"), "{top}");
}

#[test]
fn a_cache_keeps_what_any_client_would_get_and_serves_it_alone() {
    let central = central("");
    let cache = accepted(node(&[&central], "cache", &cache_corefile()));
    central.reload_whole(&block(METRICS).replace("in-addr.arpa", "in-addr.arpa {\nttl 3600\n}"));
    for client in ["127.0.0.2", "127.0.0.3"] {
        assert_eq!(ask_from(client, cache.address, "web").summary(), "NOERROR 10.96.0.7");
    }
    assert_eq!(relayed(&cache, "cache_miss"), 1.0);

    // A truncated reply is not kept, and the whole one comes over the same connection.
    assert!(cache.ask("big", Type::A).truncated);
    let direct = central.connect().send(&query(1, "big", Type::A, None)).receive();
    let whole = cache.connect().send(&query(1, "big", Type::A, None)).receive();
    assert_eq!(whole.data().len(), direct.data().len());
    assert!(whole.bytes.len() > 60_000);

    drop(central);
    assert_eq!(cache.ask("trio", Type::A).summary(), "SERVFAIL");
    assert_eq!(cache.ask("web", Type::A).summary(), "NOERROR 10.96.0.7");
    assert_eq!(cache.metric("portolan_relay_up", &[]), 0.0);
}

#[test]
fn a_replica_believes_only_the_endpoints_of_its_own_service() {
    let corefile = block("acl {\nallow net 127.0.0.2\nblock\n}");
    let plain = Server::with_corefile(&corefile);
    for central in [&*central_with("tenant", &corefile), &plain] {
        let cache = node(&[central], "cache", &cache_corefile());
        assert_eq!(ask_from("127.0.0.2", cache.address, "web").summary(), "SERVFAIL");
        cache.await_log("does not know this pod as a node server", 1);

        // A request that comes with the greeting, and so ahead of the refusal, is not read.
        let mut forger = Tcp::to(central.address);
        let request = portolan_relay::Request {
            query: query(1, "web", Type::A, None),
            client: Some(SocketAddr::from(([127, 0, 0, 2], 1)).into()),
            ..Default::default()
        };
        let request = prost::Message::encode_to_vec(&request);
        let length = (request.len() as u32).to_be_bytes();
        let bytes = [&portolan_relay::greeting("")[..], &length, &request].concat();
        std::io::Write::write_all(&mut forger.0, &bytes).unwrap();
        let mut heard = Vec::new();
        _ = std::io::Read::read_to_end(&mut forger.0, &mut heard);
        assert!(!heard.windows(4).any(|bytes| bytes == [10, 96, 0, 7]), "{heard:?}");
    }
}

#[test]
fn a_node_that_leaves_the_service_loses_its_connection_and_its_readiness() {
    let central = central("");
    let corefile = cache_corefile().replace("cache\n", "ready 127.0.0.1:0\ncache\n");
    let cache = accepted(node(&[&central], "cache", &corefile));
    let is_ready = || cache.get("/ready").0 == 200;
    assert!(is_ready());

    std::fs::write(&central.1, NODE_SERVERS.replace("NAMESPACE", "tenant")).unwrap();
    let mut names = (0..).map(|number| format!("missing-{number}"));
    until("a refusal", || {
        (cache.ask(&names.next()?, Type::A).summary() == "SERVFAIL").then_some(())
    });
    cache.await_log("does not know this pod as a node server", 1);
    until("unreadiness", || (!is_ready()).then_some(()));

    std::fs::write(&central.1, NODE_SERVERS.replace("NAMESPACE", "kube-system")).unwrap();
    until("readiness", || is_ready().then_some(()));
    assert_eq!(cache.ask("web", Type::A).summary(), "NOERROR 10.96.0.7");
}

#[test]
fn a_replica_whose_corefile_filters_services_still_finds_its_nodes() {
    let corefile = block("").replace("in-addr.arpa", "in-addr.arpa {\nnoendpoints\n}");
    let central = central_with("kube-system", &corefile);
    let cache = accepted(node(&[&central], "cache", &cache_corefile()));
    assert_eq!(cache.ask("web", Type::A).summary(), "NOERROR 10.96.0.7");
}

#[test]
fn a_name_whose_upstream_fails_from_the_node_is_answered_centrally() {
    let upstream = Upstream::start();
    let central = central(&upstream.forward());
    let silent = UdpSocket::bind("127.0.0.1:0").unwrap();
    let refusing = Server::with_directives("acl {\nblock\n}");
    for address in [silent.local_addr().unwrap(), refusing.address] {
        let node = full_node(&central, &format!("cache\nforward . {address} {{\nprefer_udp\n}}"));
        assert_eq!(node.ask("www.example.org", Type::A).summary(), "NOERROR 192.0.2.1");
        let aliased = node.ask("to-outside", Type::A).summary();
        assert_eq!(aliased, "NOERROR www.example.org. 192.0.2.1");
        assert_eq!(node.ask("missing.example.org", Type::A).summary(), "NXDOMAIN");
        assert_eq!(node.ask("web", Type::A).summary(), "NOERROR 10.96.0.7");
        assert_eq!(relayed(&node, "upstream"), 3.0);
    }
}

#[test]
fn an_expired_answer_of_the_node_beats_a_failure_of_the_replicas() {
    let upstream = Server::with_directives("hosts /dev/null test {\n192.0.2.9 a.test\nttl 1\n}");
    let central = central("");
    let cache = "cache {\nsuccess 100 1 0\nserve_stale 1h verify\n}";
    let node = full_node(&central, &format!("{cache}\nforward . {}", upstream.address));
    assert_eq!(node.ask("a.test", Type::A).summary(), "NOERROR 192.0.2.9");
    drop(upstream);
    until("an expired answer", || {
        assert_eq!(node.ask("a.test", Type::A).summary(), "NOERROR 192.0.2.9");
        let was_asked = central.metric("coredns_dns_requests_total", &[]) > 0.0;
        was_asked.then_some(())
    });
}

#[test]
fn a_zone_whose_primary_is_out_of_reach_is_answered_centrally() {
    let central = central("hosts /dev/null {\n192.0.2.5 www.corp.test\nfallthrough\n}");
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let primary = silent.local_addr().unwrap();
    let node = full_node(&central, &format!("secondary corp.test {{\ntransfer from {primary}\n}}"));
    assert_eq!(node.ask("www.corp.test", Type::A).summary(), "NOERROR 192.0.2.5");
}

#[test]
fn no_query_is_lost_to_a_replica_that_is_frozen_or_killed() {
    for signal in [Signal::STOP, Signal::KILL] {
        let replicas = [central(""), central("")];
        let cache = accepted(node(&[&replicas[0], &replicas[1]], "cache", &cache_corefile()));
        assert_eq!(cache.ask("web", Type::A).summary(), "NOERROR 10.96.0.7");
        let is_in_use = |one: &&Central| one.metric("coredns_dns_requests_total", &[]) > 0.0;
        until("the count", || replicas.iter().find(is_in_use)).signal(signal);
        assert_eq!(cache.ask("pair", Type::A).data().len(), 2);
    }
}

#[test]
fn the_standby_takes_the_port_the_moment_that_the_server_is_killed() {
    let central = central("hosts /dev/null {\n192.0.2.1 who.test\nfallthrough\n}");
    let standby = accepted(node(&[&central], "standby", ""));
    let port = standby.address.port();
    let corefile = format!(".:{port} {{\nhosts /dev/null {{\n192.0.2.2 who.test\n}}\n}}");
    let mut server = node(&[&central], "full", &corefile);
    server.await_log(&format!("Listening on 127.0.0.1:{port}"), 1);
    assert!(!server.log().contains("Another process"));

    let address = SocketAddr::from(([127, 0, 0, 1], port));
    let both = || {
        let over_tcp = Tcp::to(address).send(&query(1, "who.test", Type::A, None)).receive();
        [ask_from("127.0.0.2", address, "who.test").summary(), over_tcp.summary()]
    };
    (0..20).for_each(|_| assert_eq!(both(), ["NOERROR 192.0.2.2"; 2]));
    server.signal(Signal::KILL);
    server.exit();
    assert_eq!(both(), ["NOERROR 192.0.2.1"; 2]);
}
