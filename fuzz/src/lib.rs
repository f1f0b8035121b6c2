//! What the fuzz targets share. Each target writes its own seeds, so none is a binary in the tree.

use std::fs;
use std::path::Path;

use portolan_cluster::{ClusterSettings, Origin};
use portolan_records::{Object, Options, PodMode, Store, Zones};
use portolan_wire::{Answer, NameBuf, Query, Question, Rcode, Reply, Section, Type};
use tokio::runtime::{Builder, Runtime};

/// Puts `seeds` in the corpus that `cargo fuzz run` is about to read.
pub fn sow(target: &str, seeds: impl IntoIterator<Item: AsRef<[u8]>>) {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
    fs::create_dir_all(&corpus).unwrap();
    for (n, seed) in seeds.into_iter().enumerate() {
        fs::write(corpus.join(format!("seed-{n}")), seed).unwrap();
    }
}

/// It has no I/O driver, so nothing on it can open a socket.
pub fn runtime() -> Runtime {
    Builder::new_current_thread().enable_time().build().unwrap()
}

/// The example cluster, and the kinds of Service that it lacks.
pub fn cluster() -> Vec<Object> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let paths = ["../examples/cluster", "seeds/cluster.yaml"].map(|path| root.join(path));
    let settings =
        ClusterSettings { pods: true, ..ClusterSettings::new(Origin::Manifests(paths.into())) };
    runtime().block_on(portolan_cluster::load(&settings)).unwrap()
}

pub fn name(text: &str) -> NameBuf {
    text.parse().unwrap()
}

/// Replies with compressed names, in each shape that the cache tells apart.
pub fn upstream_replies() -> Vec<Vec<u8>> {
    let (www, edge) = (name("www.example"), name("edge.cdn.example"));
    let (owner, target) = (www.as_name(), edge.as_name().as_bytes());
    let soa = [target, target, &[0, 0, 0, 60].repeat(5)].concat();
    let answer = |rtype, data: &[u8]| (Section::Answer, rtype, data.to_vec());
    let denial = (Section::Authority, Type::SOA, soa);
    let shapes = [
        (Type::A, Rcode::NOERROR, vec![answer(Type::A, &[192, 0, 2, 1]); 3]),
        (Type::A, Rcode::NOERROR, vec![answer(Type::CNAME, target), answer(Type::A, &[1; 4])]),
        (Type::AAAA, Rcode::NOERROR, vec![denial.clone()]),
        (Type::A, Rcode::NXDOMAIN, vec![denial]),
        (Type::A, Rcode::SERVFAIL, vec![]),
        (Type::MX, Rcode::NOERROR, vec![answer(Type::MX, &[&[0, 1], target].concat())]),
        (Type::SRV, Rcode::NOERROR, vec![answer(Type::SRV, &[&[1; 6], target].concat())]),
        (Type::NAPTR, Rcode::NOERROR, vec![answer(Type::NAPTR, &[&[0; 7], target].concat())]),
        (Type::TXT, Rcode::NOERROR, vec![answer(Type::TXT, b"\x02hi\x01\"")]),
    ];
    let reply = |(qtype, rcode, records): (_, _, Vec<(_, _, Vec<u8>)>)| {
        let mut answer = Answer::default();
        answer.rcode = rcode;
        for (section, rtype, data) in records {
            answer.push_data(section, owner, rtype, 300, &[&data]);
        }
        let mut message = Vec::new();
        Query::new(1, owner, qtype).write_reply(&answer, &mut message);
        message
    };
    shapes.map(reply).into()
}

/// Writes `answer` as a reply, and returns what a client reads from it.
pub fn through_the_wire(question: Question<'_>, answer: &Answer) -> (Answer, bool) {
    let mut message = Vec::new();
    Query { question, ..Query::new(1, question.name, Type::A) }.write_reply(answer, &mut message);
    let reply = Reply::parse(&message).expect("our own reply has a header");
    (reply.read_answer().expect("our own reply has sound records"), reply.truncated)
}

/// Whatever objects got into `store`, each name that it lists must give a sound reply.
pub fn answer_every_name(mut store: Store) {
    store.publish();
    let state = store.reader().load();
    let zones = ["cluster.local", "in-addr.arpa", "ip6.arpa"].map(name).into();
    let zones = Zones::new(Options { zones, pods: PodMode::Verified, ..Options::default() });
    for zone in &zones.options().zones {
        for set in zones.record_sets(&state, zone.as_name()) {
            let question = Query::new(1, set.name.as_name(), set.rtype).question;
            let mut answer = Answer::default();
            zones.answer(&state, question, &mut answer);
            through_the_wire(question, &answer);
        }
    }
}
