//! With kubeadm's directives and a zone, answers, denials and cache hits over UDP allocate nothing.

use std::net::UdpSocket;
use std::path::Path;

use portolan_cluster::{Origin, Overrides};
use portolan_engine::Blocks;
use portolan_wire::{Answer, NameBuf, Query, Rcode, Reply, Section, Type};

use super::*;
use crate::observe::{Pipelines, record, top};
use crate::shared::{Service, Shell};

const COREFILE: &str = ". {
    errors
    log . {
        class error
    }
    kubernetes cluster.local in-addr.arpa ip6.arpa {
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
        ttl 30
    }
    file ../engine/tests/steps/example.zone z.test
    transfer {
        to 127.0.0.1
    }
    prometheus
    forward . UPSTREAM
    cache 30
    loadbalance
}";

const QUERIES: [(&str, Type, Rcode, usize); 16] = [
    ("grafana.logging.svc.cluster.local", Type::A, Rcode::NOERROR, 1),
    ("grafana.logging.svc.cluster.local", Type::AAAA, Rcode::NOERROR, 0),
    ("LOKI-0.loki-headless.logging.svc.cluster.local", Type::A, Rcode::NOERROR, 1),
    ("_http-metrics._tcp.loki-headless.logging.svc.cluster.local", Type::SRV, Rcode::NOERROR, 1),
    ("129.2.244.10.in-addr.arpa", Type::PTR, Rcode::NOERROR, 1),
    ("10-244-0-9.logging.pod.cluster.local", Type::A, Rcode::NOERROR, 1),
    ("example.org.logging.svc.cluster.local", Type::A, Rcode::NXDOMAIN, 0),
    ("example.org.cluster.local", Type::A, Rcode::NXDOMAIN, 0),
    ("example.org", Type::A, Rcode::NOERROR, 1),
    ("WWW.z.test", Type::A, Rcode::NOERROR, 3),
    ("z.test", Type::MX, Rcode::NOERROR, 2),
    ("a.old.z.test", Type::A, Rcode::NOERROR, 3),
    ("a.child.z.test", Type::A, Rcode::NOERROR, 0),
    ("mail.z.test", Type::TXT, Rcode::NOERROR, 0),
    ("none.z.test", Type::A, Rcode::NXDOMAIN, 0),
    ("to-service.z.test", Type::A, Rcode::NXDOMAIN, 1),
];

fn socket() -> UdpSocket {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    socket
}

fn query(name: &str, qtype: Type) -> Vec<u8> {
    let mut bytes = Vec::new();
    Query::new(1, name.parse::<NameBuf>().unwrap().as_name(), qtype).write(&mut bytes);
    bytes
}

fn answer_once(upstream: &UdpSocket) {
    let (mut buffer, mut answer, mut reply) = ([0; 512], Answer::default(), Vec::new());
    let (len, peer) = upstream.recv_from(&mut buffer).unwrap();
    let query = Query::parse(&buffer[..len]).unwrap();
    answer.push_address(Section::Answer, query.question.name, 300, [192, 0, 2, 1].into());
    query.write_reply(&answer, &mut reply);
    upstream.send_to(&reply, peer).unwrap();
}

#[test]
fn nothing_is_allocated_from_receiving_to_sending() {
    ensure_no_allocation("", None, &[]);
}

/// The cached name is one that a policy in `Audit` would deny, so each hit is counted for a rule.
#[test]
fn nothing_is_allocated_under_a_thousand_policies() {
    let policy = |name: &str, mode: &str, app: &str, denied: &str| {
        format!(
            "---\nkind: ClusterDNSPolicy\nmetadata: {{name: {name}}}\nspec: {{priority: 1, mode: {mode}, \
             subject: {{pods: {{namespaceSelector: {{}}, podSelector: {{matchLabels: {{app: {app}}}}}}}}}, \
             rules: [{{action: Deny, domainNames: ['{denied}'], lists: [bad]}}]}}\n"
        )
    };
    let mut text =
        "kind: Pod\nmetadata: {name: a, labels: {app: a7}}\nstatus: {podIP: 127.0.0.1}\n"
            .to_owned();
    text.extend((0..1000).map(|n| policy(&format!("p{n}"), "Enforce", &format!("a{n}"), "*.test")));
    text += &policy("trial", "Audit", "a7", "*");
    let file = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
    std::fs::write(&file, text).unwrap();
    let list = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&list, "||listed.example^").unwrap();
    let denied =
        ["a.Denied.test", "a.Listed.example"].map(|name| (name, Type::A, Rcode::NXDOMAIN, 0));
    let directive = format!("dns_policy {{\nlist bad {}\n}}", list.path().display());
    ensure_no_allocation(&directive, Some(file.path()), &denied);
}

fn ensure_no_allocation(
    directive: &str,
    manifest: Option<&Path>,
    more: &[(&'static str, Type, Rcode, usize)],
) {
    top::enable();
    let budget = 16_000_000;
    let recorder = record::enable(record::RecordOptions { budget, ..Default::default() });
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let upstream = socket();
    let address = upstream.local_addr().unwrap();
    let corefile = COREFILE.replace("UPSTREAM", &format!("{address}\n{directive}"));
    let config = portolan_corefile::parse(&corefile, 53).unwrap().config;
    let paths = [Path::new("../../examples/cluster")]
        .into_iter()
        .chain(manifest)
        .map(Path::to_owned)
        .collect();
    let overrides = Overrides { origin: Some(Origin::Manifests(paths)), ..Overrides::default() };
    let settings = overrides.settings(config.needs()[0].kubernetes.as_ref().unwrap());
    let objects = runtime.block_on(portolan_cluster::load(&settings)).unwrap();
    let reader = Arc::new(settings.store().filled(objects).reader());
    let none = Blocks::with_lists(Arc::default());
    let blocks = Blocks::new(&config, &none, runtime.handle(), |_| Ok(reader.clone())).unwrap();
    let pipeline = Pipelines::new(&blocks, runtime.handle()).make("dns://:53", |_, _| true);

    let (server, asker) = (Arc::new(Socket::from(socket())), socket());
    let address = server.as_std().local_addr().unwrap();
    asker.connect(address).unwrap();
    let service = Service { pipeline, timeouts: Default::default(), certificate: None };
    let shared = Arc::new(Shared::new(address, service, &Shell::new(runtime.handle().clone())));
    let mut worker = UdpWorker::new();
    let mut ask = |name, qtype| {
        asker.send(&query(name, qtype)).unwrap();
        let measured = allocation_counter::measure(|| _ = worker.serve_batch(&server, &shared));
        let mut buffer = [0; 512];
        let len = asker.recv(&mut buffer).unwrap();
        (Reply::parse(&buffer[..len]).unwrap().read_answer().unwrap(), measured.count_total)
    };

    std::thread::spawn(move || answer_once(&upstream));
    ask("example.org", Type::A);

    let mut round = || {
        let mut allocations = 0;
        for &(name, qtype, rcode, answers) in QUERIES.iter().chain(more) {
            let (reply, allocated) = ask(name, qtype);
            allocations += allocated;
            assert_eq!(
                (reply.rcode, reply.section(Section::Answer).count()),
                (rcode, answers),
                "{name}"
            );
        }
        allocations
    };
    assert!(
        round() > 0,
        "the first round grows the worker's buffers, which shows that counting works"
    );
    assert_eq!(round(), 0);

    // The record's table is now another, in which every pair is new again.
    let pairs = recorder.collect(0).ledger.copy();
    let client = if manifest.is_some() { "a" } else { "127.0.0.1" };
    assert!(pairs.uses(&Default::default()).any(|used| used.workload.name == client));
    assert_eq!(round(), 0);

    // Enough to fill the sample for `top`, and to have it thinned.
    assert_eq!((0..2000).map(|_| ask(QUERIES[0].0, Type::A).1).sum::<u64>(), 0);
    assert!(top::report(&blocks, &[], &[], &Default::default()).total().replies.noerror > 2000);
}
