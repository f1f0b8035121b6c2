use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use hickory_proto::op::Message;
use hickory_proto::rr::rdata::opt::EdnsOption;
use portolan_cluster::{ClusterSettings, Origin};
use portolan_engine::{Batch, Blocks, Client, Pipeline, Source, Transport, Worker};
use portolan_records::Store;
use portolan_wire::{Class, Edns, NameBuf, Query, Reply, Section, Type};
use tokio::runtime::{Builder, Runtime};

/// The pod in `cluster.yaml`, whose namespace is `apps`.
pub const POD: &str = "10.244.0.5";

const EXTENDED_ERROR: u16 = 15;

pub struct Server {
    pub pipeline: Arc<Pipeline>,
    pub runtime: Runtime,
}

impl Server {
    /// One block for the root.
    pub fn with(directives: &str) -> Self {
        Self::load(&format!(". {{\n{directives}\n}}")).unwrap()
    }

    pub fn load(corefile: &str) -> anyhow::Result<Self> {
        Self::over(Arc::new(store("cluster.yaml").reader()), corefile)
    }

    /// Serves `tenants.yaml`, whose pod 10.245.0.1 is in `red` and 10.245.0.2 in `blue`.
    pub fn of_tenants(corefile: &str) -> Self {
        Self::over(Arc::new(store("tenants.yaml").reader()), corefile).unwrap()
    }

    /// Serves `claims.yaml` from one block, and lets `edit` change the store first.
    pub fn of_claims(directives: &str, edit: impl FnOnce(&mut Store)) -> Self {
        Self::of_objects("claims.yaml", directives, edit)
    }

    /// The same for another file in this folder.
    pub fn of_objects(file: &str, directives: &str, edit: impl FnOnce(&mut Store)) -> Self {
        let corefile = format!(". {{\n{directives}\n}}");
        let config = portolan_corefile::parse(&corefile, 53).unwrap().config;
        let settings = ClusterSettings {
            gateways: config.needs()[0].clusters().next().unwrap().gateways.clone(),
            multicluster: true,
            pods: true,
            clients: true,
            ..ClusterSettings::new(Origin::Manifests(vec![format!("tests/steps/{file}").into()]))
        };
        let runtime = Builder::new_current_thread().build().unwrap();
        let mut store =
            settings.store().filled(runtime.block_on(portolan_cluster::load(&settings)).unwrap());
        edit(&mut store);
        store.publish();
        Self::over(Arc::new(store.reader()), &corefile).unwrap()
    }

    pub fn over(source: Arc<dyn Source>, corefile: &str) -> anyhow::Result<Self> {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let config = portolan_corefile::parse(corefile, 53)?.config;
        let blocks =
            Blocks::new(&config, &Blocks::default(), runtime.handle(), |_| Ok(source.clone()))?;
        Ok(Self { pipeline: Pipeline::unobserved(&blocks), runtime })
    }

    /// `question` is `NAME TYPE [CLASS] [from CLIENT]`. The reply is its code, `aa` and extended
    /// error, and then its records, each after a `;`, which is doubled ahead of an authority
    /// record and tripled ahead of an additional one.
    pub fn ask(&self, question: &str) -> String {
        let (question, address) = question.split_once(" from ").unwrap_or((question, POD));
        let (mut worker, mut out) = (Worker::default(), Vec::new());
        let mut batch = Batch::new(&self.pipeline, &mut worker, Instant::now());
        assert!(batch.handle(&query(question), &client(address), &mut out).is_none());
        Self::text_of(&out)
    }

    /// A reply as [`Self::ask`] gives it.
    pub fn text_of(out: &[u8]) -> String {
        if out.is_empty() {
            return "no reply".into();
        }
        let answer = Reply::parse(out).unwrap().read_answer().unwrap();
        let mut text = answer.rcode.to_string() + if answer.authoritative { " aa" } else { "" };
        let edns = Message::from_vec(out).unwrap().edns.unwrap();
        if let Some(EdnsOption::Unknown(_, error)) = edns.option(EXTENDED_ERROR.into()) {
            text += &format!(" ede={}", error[1]);
        }
        for (section, separator) in Section::ALL.into_iter().zip([";", ";;", ";;;"]) {
            text.extend(answer.section(section).map(|record| format!("{separator} {record}")));
        }
        text
    }

    /// Each line is `QUESTION => REPLY`. A reply that ends in `...` need only start so, and
    /// `<svc>` stands for `svc.cluster.local.`.
    #[track_caller]
    pub fn expect(&self, table: &str) {
        let table = table.replace("<svc>", "svc.cluster.local.");
        for line in table.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let (question, expected) = line.split_once(" => ").unwrap();
            let mut reply = self.ask(question.trim());
            if expected.strip_suffix("...").is_some_and(|start| reply.starts_with(start)) {
                reply = expected.into();
            }
            assert_eq!(reply, expected, "{question}");
        }
    }
}

/// The objects of a file in this folder.
pub fn store(file: &str) -> Store {
    store_of(vec![format!("tests/steps/{file}").into()])
}

pub fn store_of(files: Vec<PathBuf>) -> Store {
    let origin = Origin::Manifests(files);
    let settings = ClusterSettings {
        pods: true,
        clients: true,
        pod_labels: true,
        zones: true,
        policies: true,
        ..ClusterSettings::new(origin)
    };
    let runtime = Builder::new_current_thread().build().unwrap();
    Store::with_objects(
        settings.keep(),
        runtime.block_on(portolan_cluster::load(&settings)).unwrap(),
    )
}

pub fn query(question: &str) -> Vec<u8> {
    let words: Vec<_> = question.split(' ').collect();
    let (name, qtype): (NameBuf, Type) = (words[0].parse().unwrap(), words[1].parse().unwrap());
    let mut query = Query::new(77, name.as_name(), qtype);
    query.question.class = words.get(2).map_or(Class::IN, |class| class.parse().unwrap());
    query.edns = Some(Edns { udp_size: 4096, version: 0, dnssec_ok: false });
    let mut bytes = Vec::new();
    query.write(&mut bytes);
    bytes
}

pub fn client(address: &str) -> Client {
    let address: IpAddr = address.parse().unwrap();
    Client::new((address, 40_000).into(), Ipv4Addr::LOCALHOST.into(), Transport::Udp)
}
