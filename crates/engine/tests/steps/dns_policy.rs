//! `dns_policy`: who is denied what, and that no route takes a denied name to an upstream.

use std::net::UdpSocket;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use portolan_cluster::{Currency, Origin, Overrides, Progress};
use portolan_engine::{Batch, Blocks, Ending, Observer, Outcome, Pipeline, Source, Worker};
use portolan_records::{Change, Key, Kind, Reader, Store};
use portolan_wire::{Answer, NameBuf, Query, Rcode, Section, Type};
use tokio::runtime::{Builder, Runtime};

use crate::support::{Server, client, query};

const PAY: &str = "10.50.1.2";
const SHOP: &str = "10.50.2.2";
const TRIAL: &str = "10.50.2.3";

const PLAIN: &str = ". {
    kubernetes cluster.local in-addr.arpa {
        fallthrough in-addr.arpa
    }
    dns_policy {
        search node.test
    }
    forward . UPSTREAM
    cache
    MORE
}
stub.test {
    forward . UPSTREAM
}";

struct Cluster(Reader, Progress, Currency);

impl Source for Cluster {
    fn reader(&self) -> &Reader {
        &self.0
    }

    fn progress(&self) -> Progress {
        self.1
    }

    fn currency(&self) -> Currency {
        self.2
    }
}

/// Keeps the decision of the last outcome.
#[derive(Default)]
struct Decisions;

impl Observer for Decisions {
    type Context = Arc<Mutex<String>>;

    fn with_local_worker<T>(work: impl FnOnce(&mut Worker<Self>) -> T) -> T {
        work(&mut Worker::default())
    }

    fn observe(&mut self, last: &Self::Context, outcome: &Outcome<'_>) {
        let Ending::Answered(answered) = &outcome.ending else { return };
        let text = answered.policy.map(|by| format!(" [{} {by}]", by.effect.name()));
        *last.lock().unwrap() = text.unwrap_or_default();
    }
}

struct Rig {
    pipeline: Arc<Pipeline<Decisions>>,
    runtime: Runtime,
    store: Store,
    decision: Arc<Mutex<String>>,
    asked: Arc<Mutex<Vec<String>>>,
    start: Instant,
}

impl Rig {
    fn new(more: &str) -> Self {
        Self::of(&PLAIN.replace("MORE", more), Progress::Synced, Currency::Current)
    }

    fn of(corefile: &str, progress: Progress, currency: Currency) -> Self {
        let (socket, asked) = (UdpSocket::bind("127.0.0.1:0").unwrap(), Arc::default());
        let corefile = corefile.replace("UPSTREAM", &socket.local_addr().unwrap().to_string());
        let log = Arc::clone(&asked);
        std::thread::spawn(move || serve(&socket, &log));
        let config = portolan_corefile::parse(&corefile, 53).unwrap().config;
        let origin = Some(Origin::Manifests(vec!["tests/steps/policies.yaml".into()]));
        let needs = config.needs()[0].kubernetes.clone().unwrap();
        let settings = Overrides { origin, ..Overrides::default() }.settings(&needs);
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let objects = runtime.block_on(portolan_cluster::load(&settings)).unwrap();
        let store = settings.store().filled(objects);
        let source = Arc::new(Cluster(store.reader(), progress, currency));
        let blocks =
            Blocks::new(&config, &Blocks::default(), runtime.handle(), |_| Ok(source.clone()));
        let decision = Arc::<Mutex<String>>::default();
        let pipeline = Pipeline::new(&blocks.unwrap(), |_, _| true, |_| decision.clone());
        Self { pipeline, runtime, store, decision, asked, start: Instant::now() }
    }

    /// `None` if the query must wait, and `finish` is false.
    fn reply(&self, question: &str, from: &str, now: Instant, finish: bool) -> Option<String> {
        let (mut worker, mut out) = (Worker::default(), Vec::new());
        let waiting = Batch::new(&self.pipeline, &mut worker, now).handle(
            &query(question),
            &client(from),
            &mut out,
        );
        if let Some(waiting) = waiting {
            out = self.runtime.block_on(Some(waiting).filter(|_| finish)?.reply());
        }
        Some(Server::text_of(&out))
    }

    /// Each line is `NAME TYPE => CODE [DECISION]`.
    #[track_caller]
    fn expect(&self, from: &str, table: &str) {
        for line in table.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let (question, expected) = line.split_once(" => ").unwrap();
            let reply = self.reply(question, from, self.start.max(Instant::now()), true).unwrap();
            let got =
                reply.split([' ', ';']).next().unwrap().to_owned() + &self.decision.lock().unwrap();
            assert_eq!(got, expected, "{question} from {from}: {reply}");
        }
    }

    /// Has each client use up its wait for a pod.
    fn after_waits(mut self, clients: &[&str]) -> Self {
        for from in clients {
            self.reply("evil.test A", from, self.start, false);
        }
        self.start += Duration::from_secs(3);
        self
    }

    fn asked(&self) -> String {
        let mut asked = self.asked.lock().unwrap().clone();
        asked.sort();
        asked.dedup();
        asked.join(" ")
    }
}

/// Names in a search domain do not exist. Some first labels give aliases, and any other an address.
fn serve(socket: &UdpSocket, asked: &Mutex<Vec<String>>) {
    let mut message = [0; 512];
    socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    while let Ok((len, peer)) = socket.recv_from(&mut message) {
        let (query, mut answer) = (Query::parse(&message[..len]).unwrap(), Answer::default());
        let (mut owner, text) = (query.question.name.to_buf(), query.question.name.to_string());
        asked.lock().unwrap().push(text.clone());
        let name = |text: &str| text.parse::<NameBuf>().unwrap();
        let mut section = Section::Answer;
        let chain: &[&str] = match text.split('.').next().unwrap() {
            "api" => &["edge.cdn.test"],
            "cloak" => &["edge.cdn.test", "t.evil.test", "last.cdn.test"],
            "dname" => {
                let (old, new) = (name("old.bank.test"), name("evil.test"));
                answer.push_data(
                    section,
                    old.as_name(),
                    Type::DNAME,
                    60,
                    &[new.as_name().as_bytes()],
                );
                &["dname.evil.test"]
            }
            "mail" => {
                let host = name("mx.evil.test");
                answer.push_data(
                    section,
                    owner.as_name(),
                    Type::MX,
                    60,
                    &[&[0, 1], host.as_name().as_bytes()],
                );
                (owner, section) = (host, Section::Additional);
                &[]
            }
            _ => &[],
        };
        if text.ends_with(".node.test.") || text.ends_with(".own.test.") {
            answer.rcode = Rcode::NXDOMAIN;
        } else {
            for target in chain.iter().map(|text| name(text)) {
                answer.push_data(
                    section,
                    owner.as_name(),
                    Type::CNAME,
                    60,
                    &[target.as_name().as_bytes()],
                );
                owner = target;
            }
            answer.push_address(section, owner.as_name(), 60, [192, 0, 2, 1].into());
        }
        let mut reply = Vec::new();
        query.write_reply(&answer, &mut reply);
        socket.send_to(&reply, peer).unwrap();
    }
}

#[test]
fn no_route_takes_a_denied_name_upstream() {
    let rig = Rig::new(
        "rewrite name door.bank.test secret.test
         k8s_gateway apps.test {
             resources DNSEndpoint
         }
         template IN A made.test {
             answer \"{{ .Name }} 60 IN CNAME secret.test.\"
             upstream
         }
         dns64
         hosts {
             192.0.2.9 own.hosts.test
             fallthrough
         }",
    );
    rig.expect(
        PAY,
        "secret.test A => NXDOMAIN [denied payments rule 2]
         secret.test AAAA => NXDOMAIN [denied payments rule 2]
         secret.test TXT CH => NXDOMAIN [denied payments rule 2]
         X.Evil.Test ANY => NXDOMAIN [denied everyone rule 1]
         secret.stub.test A => NXDOMAIN [denied payments rule 2]
         door.bank.test A => NXDOMAIN [denied payments rule 2]
         leak.pay.svc.cluster.local A => NXDOMAIN [denied payments rule 2]
         leak.apps.test A => NXDOMAIN [denied payments rule 2]
         made.test A => NOERROR [denied payments rule 2]
         9.2.0.198.in-addr.arpa PTR => NXDOMAIN [denied payments rule 2]
         api.bank.test.node.test A => NXDOMAIN
         api.bank.test.own.test A => NXDOMAIN
         web.pay.svc.cluster.local A => NOERROR
         5.0.96.10.in-addr.arpa PTR => NOERROR
         own.hosts.test A => NOERROR
         bank.pay.svc.cluster.local A => NOERROR",
    );
    rig.expect(
        SHOP,
        "data.evil.test.node.test A => NXDOMAIN [denied everyone rule 1]
         data.evil.test.own.test A => NXDOMAIN [denied everyone rule 1]
         evil.test.stub.test A => NOERROR",
    );
    assert_eq!(rig.asked(), "api.bank.test. evil.test.stub.test.");
}

#[test]
fn a_search_that_falls_through_the_cluster_zone_is_judged_by_its_stem() {
    let corefile = PLAIN.replace("fallthrough in-addr.arpa", "fallthrough").replace("MORE", "");
    let rig = Rig::of(&corefile, Progress::Synced, Currency::Current);
    for domain in ["shop.svc.cluster.local", "svc.cluster.local", "cluster.local"] {
        rig.expect(SHOP, &format!("evil.test.{domain} A => NXDOMAIN [denied everyone rule 1]"));
    }
    assert_eq!(rig.asked(), "");
}

#[test]
fn autopath_finds_allowed_names_and_sends_no_other_candidate() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "search node.test\n").unwrap();
    let rig = Rig::new(&format!(
        "autopath @kubernetes {{\nnode_resolv_conf {}\n}}",
        file.path().display()
    ));
    rig.expect(
        PAY,
        "www.bank.test.pay.svc.cluster.local A => NOERROR
         a.b.secret.test.pay.svc.cluster.local A => NXDOMAIN",
    );
    assert_eq!(rig.asked(), "www.bank.test.");
    // The first search teaches it to look ahead for the second.
    rig.expect(
        SHOP,
        "a.good.test.shop.svc.cluster.local A => NOERROR
         a.evil.test.shop.svc.cluster.local A => NXDOMAIN",
    );
    assert!(!rig.asked().contains("evil"), "{}", rig.asked());
}

#[test]
fn an_alias_to_a_denied_name_is_denied_from_the_cache_too() {
    let rig = Rig::new("");
    rig.expect("192.168.0.1", "cloak.bank.test A => NOERROR\nsecret.test A => NOERROR");
    rig.expect(
        PAY,
        "api.bank.test A => NOERROR
         secret.test A => NXDOMAIN [denied payments rule 2]
         dname.old.bank.test A => NXDOMAIN [denied everyone rule 1]",
    );
    assert_eq!(
        rig.reply("cloak.bank.test A", PAY, Instant::now(), false).unwrap(),
        "NXDOMAIN ede=15; cloak.bank.test. 5 IN CNAME edge.cdn.test.; edge.cdn.test. 5 IN CNAME t.evil.test.\
         ;; evil.test. 5 IN SOA policy.portolan.internal. policy.portolan.internal. 1 7200 1800 86400 5"
    );
    let mail = rig.reply("mail.bank.test MX", PAY, Instant::now(), true).unwrap();
    assert_eq!(mail, "NOERROR; mail.bank.test. 60 IN MX 1 mx.evil.test.");
}

#[test]
fn audit_reports_and_changes_no_answer() {
    Rig::new("").expect(
        TRIAL,
        "secret.test A => NOERROR [would_deny trial rule 2]
         secret.test A => NOERROR [would_deny trial rule 2]
         secret.test.node.test A => NXDOMAIN [would_deny trial rule 2]
         leak.pay.svc.cluster.local A => NOERROR [would_deny trial rule 2]
         www.bank.test.node.test A => NXDOMAIN
         api.bank.test A => NOERROR
         evil.test A => NXDOMAIN [denied everyone rule 1]",
    );
}

#[test]
fn an_unreported_client_is_denied_what_any_pod_that_it_could_be_is() {
    let rig = Rig::new("");
    rig.expect(SHOP, "secret.test A => NOERROR");
    assert_eq!(rig.reply("secret.test A", "10.50.1.77", rig.start, false), None, "it waits first");
    let table = [
        ("10.50.1.77", "NXDOMAIN [denied payments rule 2]"),
        ("10.50.2.77", "NOERROR"),
        // Two pods claim this one, no range holds the next, and then come a gateway and an outsider.
        ("10.50.2.9", "NXDOMAIN [denied payments rule 2]"),
        ("10.50.9.9", "NXDOMAIN [denied payments rule 2]"),
        ("10.50.1.1", "NOERROR"),
        ("203.0.113.1", "NOERROR"),
    ];
    let rig = rig.after_waits(&table.map(|row| row.0));
    table.iter().for_each(|(from, reply)| rig.expect(from, &format!("secret.test A => {reply}")));
    rig.expect("10.50.2.77", "evil.test A => NXDOMAIN [denied everyone rule 1]");
    assert!(
        rig.reply("secret.test A", "10.50.1.77", rig.start, false).unwrap().contains(" 0 IN SOA")
    );
}

#[test]
fn a_pod_that_outlives_its_object_keeps_its_policies() {
    let mut rig = Rig::new("");
    for name in ["cards", "starting"] {
        rig.store
            .apply(Change::Delete(Kind::Pod, Key { namespace: "pay".into(), name: name.into() }));
    }
    rig.store.publish();
    rig.after_waits(&[PAY]).expect(PAY, "secret.test A => NXDOMAIN [denied payments rule 2]");
}

#[test]
fn a_server_that_lags_enforces_no_less() {
    let corefile = PLAIN.replace("MORE", "");
    let loading = Rig::of(&corefile, Progress::Waiting, Currency::Loading);
    loading.expect(SHOP, "secret.test A => SERVFAIL");
    assert_eq!(loading.asked(), "");
    for (progress, currency) in [
        (Progress::Restored, Currency::Loading),
        (Progress::Synced, Currency::CutOff(Instant::now())),
    ] {
        let rig =
            Rig::of(&corefile, progress, currency).after_waits(&["10.50.2.77", "203.0.113.1"]);
        for from in [PAY, "10.50.2.77"] {
            rig.expect(from, "secret.test A => NXDOMAIN [denied payments rule 2]");
        }
        for from in [SHOP, "192.168.0.1", "203.0.113.1"] {
            rig.expect(from, "secret.test A => NOERROR");
        }
        assert!(!rig.pipeline.treats_clients_alike());
    }
}

#[test]
fn the_directive_is_refused_where_pods_could_escape_it() {
    for (corefile, expected) in [
        (". {\ndns_policy\n}", "must know every pod"),
        (". {\ndns_policy\nkubernetes {\nlabels a=b\n}\n}", "must know every pod"),
        (". {\nkubernetes\ndns_policy {\nlist a http://a.test/a\n}\n}", "https://"),
        (". {\nkubernetes\ndns_policy {\nlist a a\nlist a b\n}\n}", "already a list"),
        (
            ". {\nkubernetes\ndns_policy {\nlist a a\n}\n}\nb {\ndns_policy {\nlist a b\n}\n}",
            "rename it",
        ),
    ] {
        let problems = portolan_corefile::parse(corefile, 53).unwrap_err().to_string();
        assert!(problems.contains(expected), "{problems}");
    }
}
