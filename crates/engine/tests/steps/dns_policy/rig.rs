//! A pipeline over `policies.yaml`, with an upstream that remembers what it was asked.

use std::net::UdpSocket;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use portolan_cluster::{Currency, Origin, Overrides, Progress};
use portolan_engine::{Batch, Blocks, Ending, Observer, Outcome, Pipeline, Source, Worker};
use portolan_records::{StateReader, Store};
use portolan_wire::{Answer, NameBuf, Query, Rcode, Section, Type};
use tokio::runtime::{Builder, Runtime};

use crate::support::{Server, client, query};

pub const PLAIN: &str = ". {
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

struct Cluster(StateReader, Progress, Currency);

impl Source for Cluster {
    fn reader(&self) -> &StateReader {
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
pub struct Decisions;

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

pub struct Rig {
    pub pipeline: Arc<Pipeline<Decisions>>,
    runtime: Runtime,
    pub store: Store,
    decision: Arc<Mutex<String>>,
    asked: Arc<Mutex<Vec<String>>>,
    pub start: Instant,
}

impl Rig {
    pub fn new(more: &str) -> Self {
        Self::of(&PLAIN.replace("MORE", more), Progress::Synced, Currency::Current)
    }

    pub fn of(corefile: &str, progress: Progress, currency: Currency) -> Self {
        Self::build(corefile, progress, currency, "")
    }

    /// Has further objects, one on each line.
    pub fn with_objects(more: &str, objects: &str) -> Self {
        Self::build(&PLAIN.replace("MORE", more), Progress::Synced, Currency::Current, objects)
    }

    fn build(corefile: &str, progress: Progress, currency: Currency, objects: &str) -> Self {
        let file = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
        let items = String::from_iter(objects.lines().map(|line| format!("  - {}\n", line.trim())));
        std::fs::write(&file, include_str!("../policies.yaml").to_owned() + &items).unwrap();
        let (socket, asked) = (UdpSocket::bind("127.0.0.1:0").unwrap(), Arc::default());
        let corefile = corefile.replace("UPSTREAM", &socket.local_addr().unwrap().to_string());
        let log = Arc::clone(&asked);
        std::thread::spawn(move || serve(&socket, &log));
        let config = portolan_corefile::parse(&corefile, 53).unwrap().config;
        let origin = Some(Origin::Manifests(vec![file.path().into()]));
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
    pub fn reply(&self, question: &str, from: &str, now: Instant, finish: bool) -> Option<String> {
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

    /// Whether a client's query waits for its pod. It leaves the name in the cache.
    pub fn waits(&self, question: &str, from: &str) -> bool {
        self.reply(question, "192.168.0.1", Instant::now(), true);
        self.reply(question, from, Instant::now(), false).is_none()
    }

    /// Each line is `NAME TYPE => CODE [DECISION]`.
    #[track_caller]
    pub fn expect(&self, from: &str, table: &str) {
        for line in table.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let (question, expected) = line.split_once(" => ").unwrap();
            let reply = self.reply(question, from, self.start.max(Instant::now()), true).unwrap();
            let got =
                reply.split([' ', ';']).next().unwrap().to_owned() + &self.decision.lock().unwrap();
            assert_eq!(got, expected, "{question} from {from}: {reply}");
        }
    }

    /// Has each client use up its wait for a pod.
    pub fn after_waits(mut self, clients: &[&str]) -> Self {
        for from in clients {
            self.reply("evil.test A", from, self.start, false);
        }
        self.start += Duration::from_secs(3);
        self
    }

    pub fn asked(&self) -> String {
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
