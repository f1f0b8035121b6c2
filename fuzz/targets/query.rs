//! The whole pipeline, with no sockets.
//!
//! An input is a byte of flags, the length of an upstream's reply, that reply, and a query.
//! The reply is in the cache while the query runs, so directives also work on forwarded records.
#![no_main]

use std::sync::{Arc, LazyLock};
use std::time::Instant;

use libfuzzer_sys::fuzz_target;
use portolan_engine::{Batch, Blocks, Client, Observer, Pipeline, Transport};
use portolan_fuzz::{cluster, name, sow, upstream_replies};
use portolan_records::{Keep, Store};
use portolan_upstream::{Request, Resolver};
use portolan_wire::{Answer, Class, Edns, Options, Query, Reply, Type};
use tokio::runtime::Runtime;

struct Server {
    runtime: Runtime,
    pipeline: Arc<Pipeline>,
    resolver: Arc<Resolver>,
}

static SERVER: LazyLock<Server> = LazyLock::new(|| {
    let runtime = portolan_fuzz::runtime();
    let reader = Arc::new(Store::with_objects(Keep::default(), cluster()).reader());
    let config = portolan_corefile::parse(include_str!("../seeds/query.Corefile"), 53);
    let config = config.unwrap_or_else(|problems| panic!("{problems}")).config;
    let blocks = Blocks::new(&config, &Blocks::default(), runtime.handle(), |_| Ok(reader.clone()));
    let blocks = blocks.unwrap();
    let resolver = blocks.iter().next().unwrap().resolver.clone().unwrap();
    Server { runtime, pipeline: Pipeline::unobserved(&blocks), resolver }
});

fuzz_target!(init: sow("query", seeds()), |input: &[u8]| {
    let [flags, len, rest @ ..] = input else { return };
    let Some((upstream, message)) = rest.split_at_checked((*len).into()) else { return };
    let cached = Reply::parse(upstream).ok().and_then(|reply| {
        let question = reply.question?;
        let request = Request { question, ..Request::new(question.name, question.qtype) };
        SERVER.resolver.store(request, reply.read_answer().ok()?);
        Some(request)
    });
    let transport = if flags & 1 == 0 { Transport::Udp } else { Transport::Tcp };
    let address = if flags & 2 == 0 { "10.244.0.9:4000" } else { "[2001:db8::9]:4000" };
    let client = Client::new(address.parse().unwrap(), [10, 96, 0, 10].into(), transport);
    check(message, transport, &ask(message, &client));
    if let Some(request) = cached {
        // An empty answer is not kept, and ends the one before it.
        SERVER.resolver.store(request, Answer::default());
    }
});

fn ask(message: &[u8], client: &Client) -> Vec<u8> {
    let mut reply = Vec::new();
    let waiting = <()>::with_local_worker(|worker| {
        Batch::new(&SERVER.pipeline, worker, Instant::now()).handle(message, client, &mut reply)
    });
    waiting.map_or(reply, |waiting| SERVER.runtime.block_on(waiting.reply()))
}

fn check(message: &[u8], transport: Transport, reply: &[u8]) {
    let Ok(query) = Query::parse(message) else {
        return assert!(reply.len() <= message.len(), "junk must not be amplified");
    };
    if reply.is_empty() {
        return assert!(query.question.name.is_within(name("blocked.example").as_name()));
    }
    let room = if transport.is_stream() { u16::MAX } else { query.udp_size() };
    assert!(reply.len() <= room.into());
    if query.opcode == 0 {
        let reply = Reply::parse(reply).expect("the reply has a header");
        assert_eq!((reply.id, reply.question), (query.id, Some(query.question)));
        reply.read_answer().expect("the reply has sound records");
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let seed = |upstream: &[u8], text: &str, qtype| {
        let (name, mut input) = (name(text), [&[0, upstream.len() as u8], upstream].concat());
        let mut query = Query::new(1, name.as_name(), qtype);
        query.edns = Some(Edns { udp_size: 1232, version: 0, dnssec_ok: false });
        query.question.class = if text == "version.bind" { Class::CH } else { Class::IN };
        if text.starts_with("10-") {
            query.options = Options(b"\0\x08\0\x07\0\x01\x18\0\xc0\0\x02\0\x03\0\0\xff\xee\0\x01a");
        }
        query.write(&mut input);
        input
    };
    let local = [
        ("grafana.logging.svc.cluster.local", Type::AAAA),
        ("loki-0.loki-headless.logging.svc.plain.local", Type::A),
        ("_http-metrics._tcp.loki-headless.logging.svc.old.local", Type::SRV),
        ("circle.default.svc.cluster.local", Type::A),
        ("10-244-0-9.default.pod.cluster.local", Type::A),
        ("fd00--7.default.pod.plain.local", Type::AAAA),
        ("129.2.244.10.in-addr.arpa", Type::PTR),
        ("cluster.local", Type::NS),
        ("_http._tcp.gate.default.outside.example", Type::SRV),
        ("login.example", Type::ANY),
        ("loki.apps.example", Type::A),
        ("a.short.example", Type::SPF),
        ("a.quiet.example", Type::A),
        ("a.blocked.example", Type::TXT),
        ("ip-7.ingress.example", Type::A),
        ("gateway.example.echo.example", Type::A),
        ("10-0-0-1.12.lan.example", Type::A),
        ("a.pin._zone.loki-headless.logging.svc.plain.local", Type::SRV),
        ("app.localhost", Type::AAAA),
        ("version.bind", Type::TXT),
    ];
    let mut seeds: Vec<_> = local.map(|(text, qtype)| seed(&[], text, qtype)).into();
    for upstream in upstream_replies() {
        let qtype = Reply::parse(&upstream).unwrap().question.unwrap().qtype;
        for text in
            ["www.example", "away.default.svc.old.local", "www.example.default.svc.cluster.local"]
        {
            seeds.push(seed(&upstream, text, qtype));
        }
    }
    seeds
}
