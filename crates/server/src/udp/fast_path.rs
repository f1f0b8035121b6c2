//! With kubeadm's directives and a zone, answers, denials and cache hits over UDP allocate nothing.

use std::net::UdpSocket;

use portolan_cluster::{Origin, Settings};
use portolan_engine::Blocks;
use portolan_records::{Keep, Store};
use portolan_wire::{Answer, NameBuf, Query, Rcode, Reply, Section, Type};

use super::*;
use crate::listener::{Service, Shell};
use crate::observe::{Pipelines, top};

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
    top::enable();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let settings = Settings::new(Origin::Manifests(vec!["examples/cluster".into()]));
    let objects = runtime.block_on(portolan_cluster::load(&settings)).unwrap();
    let reader = Arc::new(Store::with_objects(Keep::default(), objects).reader());
    let upstream = socket();
    let corefile = COREFILE.replace("UPSTREAM", &upstream.local_addr().unwrap().to_string());
    let config = portolan_corefile::parse(&corefile, 53).unwrap().config;
    let blocks =
        Blocks::new(&config, &Blocks::default(), runtime.handle(), |_| Ok(reader.clone())).unwrap();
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
        for (name, qtype, rcode, answers) in QUERIES {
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

    // Enough to fill the sample for `top`, and to have it thinned.
    assert_eq!((0..2000).map(|_| ask(QUERIES[0].0, Type::A).1).sum::<u64>(), 0);
    assert!(top::report(&blocks, &[], &[], &Default::default()).total().replies.noerror > 2000);
}
