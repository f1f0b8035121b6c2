use std::sync::Arc;
use std::time::Instant;

use portolan_cluster::Progress;
use portolan_engine::{Batch, Source, Waiting, Worker};
use portolan_records::{Change, Key, Kind, Namespace, Object, Pod, StateReader, Store};
use portolan_wire::{Rcode, Reply};

use crate::support::{Server, client, query, store};

const RED: &str = "10.245.0.1";

fn corefile(options: &str) -> String {
    format!(
        ". {{\nautopath @kubernetes\nk8s_external out.test 100.51.198.in-addr.arpa\n\
         kubernetes cluster.local other.local in-addr.arpa {{\npods verified\n{options}\n}}\n}}"
    )
}

pub struct Live(pub StateReader, pub Progress);

impl Source for Live {
    fn reader(&self) -> &StateReader {
        &self.0
    }

    fn progress(&self) -> Progress {
        self.1
    }
}

fn live(progress: Progress, options: &str) -> (Store, Server) {
    let store = store("tenants.yaml");
    let server = Server::over(Arc::new(Live(store.reader(), progress)), &corefile(options));
    (store, server.unwrap())
}

/// The namespaces whose Service `web` the client sees.
fn seen(server: &Server, from: &str) -> String {
    let all = ["red", "red-db", "blue", "default", "kube-system", "logs", "blank-too"];
    let sees = |name: &&str| {
        server.ask(&format!("web.{name}.svc.cluster.local A from {from}")).starts_with("NOERROR")
    };
    Vec::from_iter(all.into_iter().filter(sees)).join(" ")
}

#[test]
fn a_pod_sees_its_own_its_group_and_the_shared_namespaces() {
    assert_eq!(seen(&Server::of_tenants(&corefile("isolate")), RED), "red default kube-system");
    let server = Server::of_tenants(&corefile("isolate by tenant except LOGS"));
    for (from, own) in [
        (RED, "red red-db "),
        ("fd00::1", "red red-db "),
        ("::ffff:10.245.0.1", "red red-db "),
        ("10.245.0.2", "blue "),
        // On the host's network, claimed by two pods, labelled with no value, and unknown.
        ("10.245.0.3", ""),
        ("10.245.0.4", ""),
        ("10.245.0.5", ""),
        ("192.0.2.1", ""),
    ] {
        assert_eq!(seen(&server, from), format!("{own}default kube-system logs"), "{from}");
    }
}

#[test]
fn trust_is_for_clients_that_are_no_pod() {
    let server = Server::of_tenants(&corefile("isolate {\ntrust 10.245.0.0/16\n}"));
    let everything = "red red-db blue default kube-system logs blank-too";
    assert_eq!(seen(&server, "10.245.0.3"), everything);
    assert_eq!(seen(&server, "10.245.7.7"), everything);
    assert_eq!(seen(&server, RED), "red default kube-system");
    assert_eq!(seen(&server, "10.245.0.4"), "default kube-system");
    assert_eq!(seen(&server, "192.0.2.1"), "default kube-system");
}

#[test]
fn a_hidden_name_gets_the_reply_of_one_that_never_existed() {
    let server = Server::of_tenants(&corefile("isolate"));
    for question in [
        "web.blue.svc.cluster.local A",
        "WEB.BLUE.svc.cluster.local AAAA",
        "web.blue.svc.cluster.local ANY",
        "_http._tcp.web.blue.svc.cluster.local SRV",
        "_tcp.web.blue.svc.cluster.local SRV",
        "one.set.blue.svc.cluster.local A",
        "to-blue.blue.svc.cluster.local CNAME",
        "blue.svc.cluster.local A",
        "blue.pod.cluster.local A",
        "10-245-0-2.blue.pod.cluster.local A",
        "web.blue.svc.other.local A",
        "web.blue.out.test A",
        "blue.out.test A",
        "3.0.97.10.in-addr.arpa PTR",
        "3.0.97.10.in-addr.arpa TXT",
        "3.100.51.198.in-addr.arpa PTR",
    ] {
        let own = server.ask(&format!("{question} from 10.245.0.2"));
        assert!(own.starts_with("NOERROR"), "{question}: {own}");
        let absent = question.to_lowercase().replace("blue", "none").replace("3.", "99.");
        let [hidden, absent] = [question, &absent].map(|q| server.ask(&format!("{q} from {RED}")));
        assert!(hidden.starts_with("NXDOMAIN"), "{question}: {hidden}");
        assert_eq!(hidden, absent, "{question}");
    }
    server.expect(
        "1.9.245.10.in-addr.arpa PTR from 10.245.0.1 => NOERROR aa; 1.9.245.10.in-addr.arpa. 5 IN PTR one.set.red.<svc>
        9.245.10.in-addr.arpa PTR from 10.245.0.1 => NOERROR aa;; ...
        9.245.10.in-addr.arpa PTR from 10.245.0.5 => NXDOMAIN aa;; ...
        to-blue.red.<svc> A from 10.245.0.1 => NXDOMAIN aa; to-blue.red.<svc> 5 IN CNAME web.blue.<svc>;; ...
        web.blue.red.<svc> A from 10.245.0.1 => NXDOMAIN aa;; ...
        web.default.red.<svc> A from 10.245.0.1 => NOERROR aa; web.default.red.<svc> 5 IN CNAME web.default.<svc>; ...",
    );
}

#[test]
fn changed_labels_and_reused_addresses_take_effect() {
    let (mut store, server) = live(Progress::Synced, "isolate by tenant");
    let labels = vec![("tenant".into(), "red".into())];
    store.apply(Change::Put(Object::Namespace(Namespace { name: "blue".into(), labels })));
    store.apply(Change::Put(Object::Namespace("red-db".into())));
    store.apply(Change::Delete(Kind::Pod, Key { namespace: "red".into(), name: "old".into() }));
    store.publish();
    assert_eq!(seen(&server, "10.245.0.4"), "red blue default kube-system");
    store.apply(Change::Delete(Kind::Pod, Key { namespace: "red".into(), name: "app".into() }));
    put_pod(&mut store, "logs", RED);
    assert_eq!(seen(&server, RED), "default kube-system logs");
}

#[test]
fn a_snapshot_identifies_no_one() {
    let (_store, server) = live(Progress::Restored, "isolate by tenant {\ntrust 10.245.0.1\n}");
    assert_eq!(seen(&server, RED), "default kube-system");
    server.expect("web.blue.<svc> A from 10.245.0.2 => NXDOMAIN aa;; cluster.local. 0 IN SOA ...");
}

fn put_pod(store: &mut Store, namespace: &str, address: &str) {
    let key = Key { namespace: namespace.into(), name: "late".into() };
    store.apply(Change::Put(Object::Pod(Pod::new(key, vec![address.parse().unwrap()]))));
    store.publish();
}

pub fn waiting(server: &Server, name: &str, from: &str) -> Option<Waiting> {
    let mut worker = Worker::default();
    let mut batch = Batch::new(&server.pipeline, &mut worker, Instant::now());
    batch.handle(&query(&format!("{name} A")), &client(from), &mut Vec::new())
}

#[test]
fn a_new_pod_is_waited_for_and_a_stranger_only_once() {
    let (mut store, server) = live(Progress::Synced, "isolate");
    let rcode =
        |query: Waiting| Reply::parse(&server.runtime.block_on(query.reply())).unwrap().rcode;
    let (own, new) = ("web.red.svc.cluster.local", "10.245.1.1");
    for (name, from) in
        [("web.default.svc.cluster.local", new), ("example.org", new), (own, "10.245.0.3")]
    {
        assert!(waiting(&server, name, from).is_none(), "{name} from {from}");
    }
    let early = waiting(&server, own, new).unwrap();
    put_pod(&mut store, "red", new);
    assert_eq!(rcode(early), Rcode::NOERROR);

    // A name that does not exist waits too, so the wait tells nothing.
    let stranger = waiting(&server, "no.such.svc.cluster.local", "192.0.2.1").unwrap();
    assert_eq!(rcode(stranger), Rcode::NXDOMAIN);
    assert!(waiting(&server, own, "192.0.2.1").is_none());
}

#[test]
fn views_and_templates_that_read_the_pod_wait_for_it_too() {
    for directive in [
        "view red {\nexpr metadata('kubernetes/client-namespace') == 'red'\n}",
        "template IN A {\nanswer \"a. 1 CNAME web.{{ .Meta `kubernetes/client-namespace` }}.svc.cluster.local\"\nmatch ^a\nfallthrough\n}",
    ] {
        let mut store = store("tenants.yaml");
        let corefile = format!(". {{\nmetadata\nkubernetes cluster.local\n{directive}\n}}");
        let server =
            Server::over(Arc::new(Live(store.reader(), Progress::Synced)), &corefile).unwrap();
        let name = if directive.starts_with("view") { "web.red.svc.cluster.local" } else { "a" };
        let early = waiting(&server, name, "10.245.1.1").unwrap();
        put_pod(&mut store, "red", "10.245.1.1");
        let answer =
            Reply::parse(&server.runtime.block_on(early.reply())).unwrap().read_answer().unwrap();
        let last = answer.section(portolan_wire::Section::Answer).last().unwrap();
        assert_eq!(last.address(), Some([10, 97, 0, 1].into()), "{directive}");
    }
}

#[test]
fn isolation_allocates_nothing() {
    let (_store, server) = live(Progress::Synced, "isolate by tenant");
    let queries = ["web.red", "web.red-db", "web.blue", "web.default"]
        .map(|name| query(&format!("{name}.svc.cluster.local A")));
    let (mut worker, mut out, client) = (Worker::default(), Vec::new(), client(RED));
    let mut round = || {
        let mut batch = Batch::new(&server.pipeline, &mut worker, Instant::now());
        for query in &queries {
            out.clear();
            assert!(batch.handle(query, &client, &mut out).is_none() && !out.is_empty());
        }
    };
    round();
    assert_eq!(allocation_counter::measure(round).count_total, 0);
}

#[test]
fn mistakes_are_named() {
    for (options, complaint) in [
        ("isolate by", "must be followed by a label's key"),
        ("isolate by tenant=red", "write the key alone"),
        ("isolate except a by tenant", "ahead of `except`"),
        ("isolate tenant", "unexpected `tenant`"),
        ("isolate {\ntrust nodes\n}", "not an address or a network"),
        ("isolate\nisolate by tenant", "merge the two"),
    ] {
        let error = portolan_corefile::parse(&corefile(options), 53).unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
    }
    let gap = corefile("isolate") + "\nold.local {\nkubernetes\n}";
    let notices = portolan_corefile::parse(&gap, 53).unwrap().notices;
    assert!(matches!(&notices[..], [one] if one.contains("has no `isolate`")), "{notices:?}");
}

#[test]
fn autopath_tells_a_node_nothing_of_its_pods_namespace() {
    let (_store, server) = live(Progress::Synced, "isolate");
    server.expect(
        "web.default.red.<svc> A from 10.245.0.1 => NOERROR aa; web.default.red.<svc> 5 IN CNAME...
        web.default.red.<svc> A from 10.245.0.3 => NXDOMAIN aa...",
    );
}

#[test]
fn a_pod_that_is_reported_late_leaves_the_next_its_wait() {
    let (mut store, server) = live(Progress::Synced, "isolate");
    let (own, address) = ("web.red.svc.cluster.local", "10.245.1.1");
    server.runtime.block_on(waiting(&server, own, address).unwrap().reply());
    let key = Key { namespace: "red".into(), name: "late".into() };
    put_pod(&mut store, "red", address);
    store.apply(Change::Delete(Kind::Pod, key));
    store.publish();
    assert!(waiting(&server, own, address).is_some());
}

#[test]
fn a_query_that_waits_for_its_view_is_still_charged() {
    let mut store = store("tenants.yaml");
    let corefile = ". {\nmetadata\nkubernetes cluster.local\nratelimit 1 1\n\
        view red {\nexpr metadata('kubernetes/client-namespace') == 'red'\n}\n}";
    let server = Server::over(Arc::new(Live(store.reader(), Progress::Synced)), corefile).unwrap();
    let early =
        [(); 20].map(|()| waiting(&server, "web.red.svc.cluster.local", "10.245.1.1").unwrap());
    put_pod(&mut store, "red", "10.245.1.1");
    let replies =
        server.runtime.block_on(futures_util::future::join_all(early.map(Waiting::reply)));
    let refused =
        replies.iter().filter(|reply| Reply::parse(reply).unwrap().rcode == Rcode::REFUSED);
    assert!((10..20).contains(&refused.count()));
}
