//! `autopath` asks for a new name's candidates together, but only where that gives nothing away.

use std::collections::BTreeSet;
use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Instant;

use portolan_engine::{Batch, Blocks, Pipeline, Source, Worker};
use portolan_wire::{Answer, Name, Query, Rcode, Reply, Section, Type};
use tempfile::NamedTempFile;
use tokio::runtime::{Builder, Runtime};

use crate::support::{client, query, store};

/// The server has no thread of its own, so the test knows when it has sent all that it will.
struct Rig {
    pipeline: Arc<Pipeline>,
    runtime: Runtime,
    upstreams: [UdpSocket; 2],
}

impl Rig {
    /// In `directives`, `FIRST` and `SECOND` are the upstreams, and `FILE` has the search list.
    fn new(directives: &str, search: &str) -> Self {
        let upstreams = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
        upstreams.iter().for_each(|socket| socket.set_nonblocking(true).unwrap());
        let [first, second] = upstreams.each_ref().map(|it| it.local_addr().unwrap().to_string());
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("search {search}\n")).unwrap();
        let corefile = format!(". {{\nkubernetes cluster.local\ncache\n{directives}\n}}")
            .replace("FIRST", &first)
            .replace("SECOND", &second)
            .replace("FILE", &file.path().display().to_string());
        let config = portolan_corefile::parse(&corefile, 53).unwrap().config;
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let source: Arc<dyn Source> = Arc::new(store("searching.yaml").reader());
        let blocks =
            Blocks::new(&config, &Blocks::default(), runtime.handle(), |_| Ok(source.clone()));
        Self { pipeline: Pipeline::unobserved(&blocks.unwrap()), runtime, upstreams }
    }

    fn of_pods(forwards: &str, node_domains: &str) -> Self {
        let autopath = "autopath @kubernetes {\nnode_resolv_conf FILE\n}";
        Self::new(&format!("{autopath}\n{forwards}"), node_domains)
    }

    /// A pod's first query for `base`. Gives the names that went upstream in each round trip, with
    /// `base` left out, and then the alias that the pod got.
    fn search(&self, base: &str) -> String {
        let (mut worker, mut trips) = (Worker::default(), Vec::new());
        let message = query(&format!("{base}.shop.svc.cluster.local. A"));
        let mut batch = Batch::new(&self.pipeline, &mut worker, Instant::now());
        let waiting = batch.handle(&message, &client("10.244.0.1"), &mut Vec::new()).unwrap();
        let reply = self.runtime.block_on(async {
            let reply = tokio::spawn(waiting.reply());
            while !reply.is_finished() {
                for _ in 0..50 {
                    tokio::task::yield_now().await;
                }
                let names = BTreeSet::from_iter(self.upstreams.iter().flat_map(answer_all));
                trips.extend((!names.is_empty()).then(|| Vec::from_iter(names).join(" ")));
            }
            reply.await.unwrap()
        });
        let answer = Reply::parse(&reply).unwrap().read_answer().unwrap();
        let target = answer.section(Section::Answer).next().map(|alias| alias.data_text());
        format!("{} => {}", trips.join(" | "), target.unwrap_or("plain".into())).replace(base, "")
    }
}

/// Names that end in `.test` exist, and so do those in `node.lan` that begin with `wiki`.
fn answer_all(socket: &UdpSocket) -> Vec<String> {
    let respond = |message: &[u8], peer: SocketAddr| {
        let (query, mut answer, mut reply) =
            (Query::parse(message).unwrap(), Answer::default(), Vec::new());
        let name = query.question.name.to_string();
        let exists =
            name.ends_with(".test.") || name.starts_with("wiki") && name.ends_with(".node.lan.");
        if exists && query.question.qtype == Type::A {
            answer.push_address(Section::Answer, query.question.name, 300, [192, 0, 2, 1].into());
        } else {
            answer.rcode = if exists { Rcode::NOERROR } else { Rcode::NXDOMAIN };
            answer.push_data(Section::Authority, Name::ROOT, Type::SOA, 300, &[b"\0\0", &[1; 20]]);
        }
        query.write_reply(&answer, &mut reply);
        socket.send_to(&reply, peer).unwrap();
        name
    };
    let mut buffer = [0; 512];
    let next =
        || socket.recv_from(&mut buffer).ok().map(|(len, peer)| respond(&buffer[..len], peer));
    std::iter::from_fn(next).collect()
}

#[test]
fn a_new_name_takes_one_round_trip_once_its_ending_is_known_to_be_outside() {
    let rig = Rig::of_pods("forward . FIRST", "node.lan zone.lan");
    assert!(rig.search("www.first.test").starts_with(".node.lan. | .zone.lan. | "));
    assert_eq!(rig.search("www.second.test"), ". .node.lan. .zone.lan. => .");

    let rig =
        Rig::new("autopath FILE\nforward . FIRST", "shop.svc.cluster.local cluster.local node.lan");
    assert_eq!(rig.search("www.first.test"), ".node.lan. | . => .");
    assert_eq!(rig.search("www.second.test"), ". .node.lan. => .");
}

#[test]
fn an_ending_that_may_be_internal_is_not_asked_ahead() {
    let rig = Rig::of_pods("forward . FIRST", "node.lan");
    rig.search("www.first.test");
    // A mistyped internal name is denied too, but does not resolve as it stands.
    assert_eq!(rig.search("typo.eu.prod"), ".node.lan. | . | . => plain");
    assert_eq!(rig.search("wiki.eu.prod"), ".node.lan. => .node.lan.");

    // The domain's own answer wins, and from then on the ending counts as internal.
    assert_eq!(rig.search("wiki.a.test"), ". .node.lan. => .node.lan.");
    rig.search("www.second.test");
    assert_eq!(rig.search("wiki.b.test"), ".node.lan. => .node.lan.");
}

#[test]
fn a_name_is_never_asked_ahead_of_other_upstreams() {
    for forwards in [
        "forward node.lan FIRST\nforward . SECOND",
        "forward . FIRST {\nnext NXDOMAIN\n}\nforward . SECOND",
    ] {
        let rig = Rig::of_pods(forwards, "node.lan");
        rig.search("www.first.test");
        let trips = rig.search("wiki.a.test");
        assert!(!trips.split(' ').any(|name| name == "."), "{forwards}: {trips}");
    }
    let rig = Rig::of_pods("forward node.lan FIRST\nforward . SECOND", "zone.lan node.lan");
    rig.search("www.first.test");
    assert_eq!(rig.search("wiki.a.test"), ".zone.lan. | .node.lan. | .node.lan. => .node.lan.");
}

#[test]
fn a_candidate_that_leads_to_another_name_ends_the_asking_ahead() {
    let zone = NamedTempFile::new().unwrap();
    let records = "@ 60 SOA ns admin 1 60 60 60 60\npayroll.eu.test 60 CNAME lb.elb.test.\n";
    std::fs::write(&zone, records).unwrap();
    let leads = [
        format!("file {} corp.lan", zone.path().display()),
        "rewrite name exact payroll.eu.test.corp.lan lb.elb.test".into(),
    ];
    for lead in leads {
        // The candidate is the first outside the cluster, or comes after one that is fetched.
        for domains in ["corp.lan node.lan", "node.lan corp.lan"] {
            let directives = format!("{lead}\nforward . FIRST");
            let list = format!("shop.svc.cluster.local {domains}");
            for rig in [
                Rig::of_pods(&directives, domains),
                Rig::new(&format!("autopath FILE\n{directives}"), &list),
            ] {
                rig.search("www.first.test");
                let search = rig.search("payroll.eu.test");
                let (trips, _) = search.split_once(" => ").unwrap();
                assert!(
                    trips.ends_with("| lb.elb.test.") || trips == "lb.elb.test.",
                    "{lead}: {search}"
                );
                assert!(!trips.split(' ').any(|name| name == "."), "{lead}: {search}");
            }
        }
    }
}
