//! Who is asking, while an address passes from one pod to the next or is not reported yet.

use std::sync::Arc;
use std::time::{Duration, Instant};

use portolan_cluster::{Currency, Progress};
use portolan_engine::{Batch, Source, Worker};
use portolan_records::{Change, Key, Kind, StateReader, Store};
use portolan_wire::{Answer, Rcode, Reply};

use crate::isolate::{Live, waiting};
use crate::support::{Server, client, query, store_of};

const ISOLATED: &str = ". {\nkubernetes cluster.local {\nisolate by tenant\n}\n}";
const HOOK: &str = "containers: [{lifecycle: {postStart: {exec: {command: [wait]}}}}]";
const LEAVING: &str = "deletionTimestamp: '2100-01-01T00:00:00Z'";

/// The nodes `a` and `b` each have a range, in both families.
const RESIDENTS: [&str; 2] = [
    "logs/a | | nodeName: a | podIPs: [{ip: 10.50.1.2}, {ip: 'fd50:0:0:1::2'}]",
    "logs/b | | nodeName: b | podIPs: [{ip: 10.50.2.2}, {ip: 'fd50:0:0:2::2'}]",
];
const ON_A: &str = "10.50.1.77";

struct Cluster {
    store: Store,
    server: Server,
    start: Instant,
}

impl Cluster {
    /// Each pod is `NAMESPACE/NAME | METADATA | SPEC | STATUS`.
    fn new(corefile: &str, pods: &[&str]) -> Self {
        let document = |pod: &&str| {
            let [key, metadata, spec, status] = Vec::from_iter(pod.split('|'))[..] else {
                panic!()
            };
            let (namespace, name) = key.split_once('/').unwrap();
            let metadata = format!("namespace: {namespace}, name: {name}, {metadata}");
            format!(
                "---\nkind: Pod\nmetadata: {{{metadata}}}\nspec: {{{spec}}}\nstatus: {{{status}}}\n"
            )
        };
        let file = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
        std::fs::write(&file, String::from_iter(RESIDENTS.iter().chain(pods).map(document)))
            .unwrap();
        let store = store_of(vec!["tests/steps/tenants.yaml".into(), file.path().into()]);
        let server =
            Server::over(Arc::new(Live(store.reader(), Progress::Synced)), corefile).unwrap();
        Self { store, server, start: Instant::now() }
    }

    /// `None` if the query waits.
    fn ask(&self, name: &str, from: &str, seconds: u64) -> Option<Answer> {
        let (mut worker, mut out) = (Worker::default(), Vec::new());
        let now = self.start + Duration::from_secs(seconds);
        let mut batch = Batch::new(&self.server.pipeline, &mut worker, now);
        let waits = batch.handle(&query(&format!("{name} A")), &client(from), &mut out).is_some();
        (!waits).then(|| Reply::parse(&out).unwrap().read_answer().unwrap())
    }

    /// The tenants' namespaces that a client sees, once it has been asking for this long.
    fn seen(&self, from: &str, seconds: u64) -> String {
        (0..seconds).for_each(|at| _ = self.ask("web.red.svc.cluster.local", from, at));
        let sees = |namespace: &&str| {
            let answer = self.ask(&format!("web.{namespace}.svc.cluster.local"), from, seconds);
            answer.expect("its wait is over").rcode == Rcode::NOERROR
        };
        Vec::from_iter(["red", "red-db", "blue"].into_iter().filter(sees)).join(" ")
    }

    fn delete(&mut self, namespace: &str, name: &str) {
        let key = Key { namespace: namespace.into(), name: name.into() };
        self.store.apply(Change::Delete(Kind::Pod, key));
        self.store.publish();
    }
}

#[test]
fn a_terminating_pod_keeps_its_address_while_it_runs_and_yields_to_a_newer_one() {
    let made = |day| format!("creationTimestamp: '2020-01-0{day}T00:00:00Z'");
    let old = |metadata: &str, status: &str| {
        format!("blue/old | {}, {metadata} | nodeName: a | podIP: {ON_A}, {status}", made(2))
    };
    let new = |day, status: &str| {
        format!("red/p | {} | nodeName: a | podIP: {ON_A}, {status}", made(day))
    };
    let network = |status| {
        format!(
            "conditions: [{{type: PodReadyToStartContainers, status: '{status}', lastTransitionTime: '2020-01-05T00:00:00Z'}}]"
        )
    };
    for (pods, expected) in [
        (vec![old(LEAVING, "containerStatuses: [{state: {running: {}}}]")], "blue"),
        (vec![old(LEAVING, "containerStatuses: [{state: {waiting: {}}}]")], "blue"),
        (vec![old(LEAVING, ""), new(3, "")], "red red-db"),
        (vec![old(LEAVING, ""), new(2, "")], "red red-db"),
        (vec![old(LEAVING, ""), new(1, &network("True"))], "red red-db"),
        (vec![old(LEAVING, ""), new(1, "")], ""),
        (vec![old("deletionTimestamp: '2020-01-03T00:00:00Z'", ""), new(1, "")], "red red-db"),
        (vec![old("", ""), new(3, "")], ""),
        (vec![old("", &network("False")), new(1, "")], "red red-db"),
        // In each of these the address is free, and whoever asks is not yet reported.
        (vec![old(LEAVING, "containerStatuses: [{state: {terminated: {}}}]")], "waits"),
        (vec![old(LEAVING, &network("False"))], "waits"),
        (vec![old("deletionTimestamp: '2020-01-03T00:00:00Z'", "")], "waits"),
    ] {
        let cluster = Cluster::new(ISOLATED, &Vec::from_iter(pods.iter().map(String::as_str)));
        if expected == "waits" {
            assert!(cluster.ask("web.blue.svc.cluster.local", ON_A, 0).is_none(), "{pods:?}");
        } else {
            assert_eq!(cluster.seen(ON_A, 2), expected, "{pods:?}");
        }
    }
}

#[test]
fn a_deleted_pods_last_queries_leave_the_next_pod_its_wait() {
    let (own, old) =
        ("web.red.svc.cluster.local", format!("blue/old | | nodeName: a | podIP: {ON_A}"));
    let mut cluster = Cluster::new(ISOLATED, &[&old]);
    cluster.delete("blue", "old");
    // Each query waits once, and is then answered.
    let reply =
        cluster.server.runtime.block_on(waiting(&cluster.server, own, ON_A).unwrap().reply());
    assert_eq!(Reply::parse(&reply).unwrap().rcode, Rcode::NXDOMAIN);
    assert!([3, 4, 200, 400].iter().all(|&at| cluster.ask(own, ON_A, at).is_none()));
    assert!(cluster.ask(own, ON_A, 403).is_some(), "no deleted pod asks for this long");
    assert!(cluster.ask(own, ON_A, 650).is_some(), "by now it is no pod");

    // A pod that is pulling its second image must not wait at each query.
    let mut cluster =
        Cluster::new(ISOLATED, &[&old, "red/p | | nodeName: a, containers: [{}, {}] |"]);
    cluster.delete("blue", "old");
    let waits = [0, 3, 4, 20].map(|at| cluster.ask(own, ON_A, at).is_none());
    assert_eq!(waits, [true, false, false, true]);
}

#[test]
fn a_pod_in_its_post_start_hook_sees_what_all_starting_pods_of_its_node_may() {
    let pod = |key, node, spec: &str| format!("{key} | | nodeName: {node}, {spec} |");
    let own = pod("red/p", "a", HOOK);
    for (other, at_first, later) in [
        (pod("red-db/p", "a", HOOK), "red red-db", "red red-db"),
        (pod("blue/p", "b", HOOK), "red red-db", "red red-db"),
        (pod("blue/p", "nowhere", HOOK), "red red-db", "red red-db"),
        (format!("blue/p | | {HOOK} |"), "red red-db", "red red-db"),
        (pod("blue/p", "a", &format!("hostNetwork: true, {HOOK}")), "red red-db", "red red-db"),
        // These would be reported as soon as they ran.
        (pod("blue/p", "a", "containers: [{}]"), "", "red red-db"),
        (pod("blue/p", "a", &format!("initContainers: [{{}}], {HOOK}")), "", "red red-db"),
        // The client may be either pod.
        (pod("blue/p", "a", HOOK), "", ""),
        (pod("blue/p", "a", "containers: [{}, {}]"), "", ""),
    ] {
        for (from, seconds, expected) in [(ON_A, 2, at_first), ("fd50:0:0:1::1:7", 30, later)] {
            assert_eq!(
                Cluster::new(ISOLATED, &[&own, &other]).seen(from, seconds),
                expected,
                "{other}"
            );
        }
    }
}

#[test]
fn only_an_address_in_the_nodes_own_range_is_taken_for_its_starting_pod() {
    let own = format!("red/p | | nodeName: a, {HOOK} |");
    let cluster = Cluster::new(ISOLATED, &[&own]);
    for from in ["10.50.1.0", "10.50.1.1", "10.50.2.77", "10.50.3.77", "192.0.2.1", "fd50:0:0:2::7"]
    {
        assert_eq!(cluster.seen(from, 10), "", "{from}");
    }
    for (neighbour, from, expected) in [
        // Ranges of 64 addresses.
        ("nodeName: c | podIP: 10.50.1.66", "10.50.1.40", "red red-db"),
        ("nodeName: c | podIP: 10.50.1.66", "10.50.1.140", ""),
        // Flat networks.
        ("nodeName: c | podIP: 10.50.1.9", "10.50.1.3", ""),
        ("nodeName: a, hostNetwork: true | podIP: 10.50.1.9", "10.50.1.3", ""),
    ] {
        let cluster = Cluster::new(ISOLATED, &[&own, &format!("logs/c | | {neighbour}")]);
        assert_eq!(cluster.seen(from, 10), expected, "{neighbour} {from}");
    }
    let killed =
        format!("blue/p | deletionTimestamp: '2020-01-01T00:00:00Z' | nodeName: a | podIP: {ON_A}");
    assert_eq!(Cluster::new(ISOLATED, &[&own, &killed]).seen(ON_A, 30), "", "it may have survived");
    let new = format!("red/p | creationTimestamp: '2100-01-01T00:00:00Z' | nodeName: a, {HOOK} |");
    assert_eq!(Cluster::new(ISOLATED, &[&new]).seen(ON_A, 700), "", "it asked before the pod came");
    assert_eq!(Cluster::new(ISOLATED, &[&own]).seen(ON_A, 700), "red red-db");
    let plain = Cluster::new(ISOLATED, &["red/p | | nodeName: a, containers: [{}, {}] |"]);
    assert_eq!(plain.seen(ON_A, 10), "", "it needs no name to be reported");
}

#[test]
fn an_annotation_shows_its_own_tenants_names_and_outranks_nothing() {
    let pod = |key, annotation: &str| {
        format!("{key} | annotations: {{{annotation}}} | nodeName: c, {HOOK} |")
    };
    let calico = |address| format!("cni.projectcalico.org/podIPs: '{address}/32,fd51::7/128'");
    for annotation in [
        &calico("10.50.9.7"),
        r#"k8s.v1.cni.cncf.io/network-status: '[{"ips":["10.50.9.8"]},{"default":true,"ips":["10.50.9.7"]}]'"#,
        r#"k8s.ovn.org/pod-networks: '{"default":{"ip_addresses":["10.50.9.7/24"]}}'"#,
        "vpc.amazonaws.com/pod-ips: 10.50.9.7",
    ] {
        let cluster = Cluster::new(ISOLATED, &[&pod("red/p", annotation), &pod("blue/p", "")]);
        assert_eq!(
            [cluster.seen("10.50.9.7", 2), cluster.seen("10.50.9.8", 2)],
            ["red red-db", ""]
        );
    }
    for (claimed, expected) in
        [("10.50.9.7", "red red-db blue"), ("10.245.0.1", "red red-db"), ("192.0.2.1", "")]
    {
        let pods = [pod("red/p", &calico("10.50.9.7")), pod("blue/p", &calico(claimed))];
        assert_eq!(Cluster::new(ISOLATED, &[&pods[0], &pods[1]]).seen(claimed, 2), expected);
    }
}

#[test]
fn a_claim_from_another_node_overrules_the_range() {
    let hook = format!("red/p | | nodeName: a, {HOOK} |");
    assert_eq!(Cluster::new(ISOLATED, &[&hook]).seen(ON_A, 2), "red red-db");
    let claim =
        "blue/p | annotations: {cni.projectcalico.org/podIPs: 10.50.1.77/32} | nodeName: c |";
    assert_eq!(Cluster::new(ISOLATED, &[&hook, claim]).seen(ON_A, 2), "blue");
}

#[test]
fn what_an_unknown_client_is_told_for_now_has_ttl_0() {
    let views = ". {\nmetadata\nkubernetes cluster.local\n\
        view red {\nexpr metadata('kubernetes/client-namespace') == 'red'\n}\n}\n\
        . {\nkubernetes cluster.local {\nnamespaces default\n}\n}";
    for corefile in [ISOLATED, views] {
        let cluster = Cluster::new(corefile, &[&format!("red/p | | nodeName: a, {HOOK} |")]);
        for (name, from, rcode, ttl) in [
            ("web.red", "10.50.2.77", Rcode::NXDOMAIN, 0),
            ("web.red", "192.0.2.1", Rcode::NXDOMAIN, 0),
            ("none.default", "192.0.2.1", Rcode::NXDOMAIN, 0),
            ("web.default", "192.0.2.1", Rcode::NOERROR, 5),
            ("web.red", ON_A, Rcode::NOERROR, 0),
            ("web.red", "10.245.0.2", Rcode::NXDOMAIN, 5),
            ("web.red", "10.245.0.3", Rcode::NXDOMAIN, 5),
        ] {
            let ask = |at| cluster.ask(&format!("{name}.svc.cluster.local"), from, at);
            let answer = ask(0).or_else(|| ask(2)).unwrap();
            let got = (answer.rcode, answer.records().next().unwrap().ttl);
            assert_eq!(got, (rcode, ttl), "{name} from {from} under {corefile}");
        }
    }
}

#[test]
fn no_pod_is_presumed_while_the_watch_is_cut_off() {
    struct CutOff(StateReader);

    impl Source for CutOff {
        fn reader(&self) -> &StateReader {
            &self.0
        }

        fn progress(&self) -> Progress {
            Progress::Synced
        }

        fn currency(&self) -> Currency {
            Currency::CutOff(Instant::now())
        }
    }

    let mut cluster = Cluster::new(ISOLATED, &[&format!("red/p | | nodeName: a, {HOOK} |")]);
    cluster.server = Server::over(Arc::new(CutOff(cluster.store.reader())), ISOLATED).unwrap();
    assert_eq!([cluster.seen(ON_A, 30), cluster.seen("10.245.0.2", 0)], ["", "blue"]);
}
