use std::net::IpAddr;
use std::time::Instant;

use portolan_engine::{Batch, Worker};
use portolan_records::{Change, Claimant, Key, Kind, Object, Store};

use crate::support::{Server, client, query};

const ALL: &str = "resources HTTPRoute GRPCRoute TLSRoute Ingress Service DNSEndpoint Node";
const CLOUD: &str = "hosts /dev/null {\n198.51.100.1 lb.cloud.test\nfallthrough\n}";

fn edited(options: &str, others: &str, edit: impl FnOnce(&mut Store)) -> Server {
    Server::of_claims(&format!("k8s_gateway corp.test {{\n{options}\n}}\n{others}"), edit)
}

fn server(options: &str) -> Server {
    edited(&format!("{ALL}\n{options}"), CLOUD, |_| {})
}

fn key(namespace: &str, name: &str) -> Key {
    Key { namespace: namespace.into(), name: name.into() }
}

/// Each line is a name in `corp.test` and its IPv4 addresses, or else its response code.
#[track_caller]
pub fn addresses(server: &Server, table: &str) {
    for line in table.lines() {
        let (asked, expected) = line.trim().split_once(" => ").unwrap();
        let (name, from) = asked.split_at(asked.find(' ').unwrap_or(asked.len()));
        let reply = server.ask(&format!("{name}.corp.test A{from}"));
        let found =
            Vec::from_iter(reply.split(';').filter_map(|part| Some(part.split_once(" IN A ")?.1)));
        let code = reply.split([' ', ';']).next().unwrap();
        assert_eq!(
            if found.is_empty() { code.into() } else { found.join(" ") },
            expected,
            "{asked}"
        );
    }
}

#[test]
fn each_kind_gives_its_names() {
    addresses(
        &server(""),
        "SHOP => 203.0.113.1 203.0.113.2
        api => 203.0.113.5
        rpc => 203.0.113.5
        tls => 203.0.113.5
        docs => 203.0.113.5
        nginx.infra => 203.0.113.1
        edge => 203.0.113.5
        short => 203.0.113.5
        mimic => 203.0.113.1
        db.red => 10.244.0.1
        worker-1 => 10.0.0.1
        infra => NOERROR
        envoy.infra => NXDOMAIN
        web.red => NXDOMAIN
        quiet => NXDOMAIN
        refused => NXDOMAIN
        orphan => NXDOMAIN
        astray => NXDOMAIN
        bad => NXDOMAIN
        loop => SERVFAIL",
    );
}

#[test]
fn records_of_each_type() {
    server("apex dns.infra\nsecondary nginx.infra").expect(
        "mail.corp.test A => NOERROR aa; mail.corp.test. 300 IN A 192.0.2.25
        mail.corp.test AAAA => NOERROR aa; mail.corp.test. 60 IN AAAA 2001:db8::25
        mail.corp.test TXT => NOERROR aa;; corp.test. 60 IN SOA dns.infra.corp.test. hostmaster.dns.infra.corp.test. ...
        mail.corp.test ANY => NOERROR aa; mail.corp.test. 60 IN HINFO ...
        www.corp.test A => NOERROR aa; www.corp.test. 60 IN CNAME mail.corp.test.; mail.corp.test. 300 IN A 192.0.2.25
        shop.corp.test TXT => NOERROR aa; shop.corp.test. 60 IN TXT \"v=spf1 -all\"
        shop.corp.test AAAA => NOERROR aa; shop.corp.test. 60 IN AAAA 2001:db8::1
        corp.test MX => NOERROR aa; corp.test. 60 IN MX 10 mail.corp.test.
        _sip._udp.corp.test SRV => NOERROR aa; _sip._udp.corp.test. 60 IN SRV 1 50 5060 mail.corp.test.
        corp.test NS => NOERROR aa; corp.test. 60 IN NS dns.infra.corp.test.; corp.test. 60 IN NS nginx.infra.corp.test.;;; dns.infra.corp.test. 60 IN A 203.0.113.1;;; nginx.infra.corp.test. 60 IN A 203.0.113.1
        shop.elsewhere.test A => SERVFAIL ...",
    );
}

#[test]
fn a_load_balancers_host_name_is_followed_and_flattened_at_the_apex() {
    server("").expect(
        "cloud.corp.test A => NOERROR aa; cloud.corp.test. 60 IN CNAME lb.cloud.test.; lb.cloud.test. 3600 IN A 198.51.100.1
        corp.test A => NOERROR aa; corp.test. 60 IN A 198.51.100.1
        corp.test AAAA => NOERROR aa
        corp.test CNAME => NOERROR aa;; corp.test. 60 IN SOA ...",
    );
}

#[test]
fn wildcards_reach_as_far_as_their_kind_says() {
    addresses(
        &server("owner a.teams.corp.test namespaces nobody"),
        "any.apps => 203.0.113.1
        one.apps => 203.0.113.66
        two.labels.apps => NXDOMAIN
        apps => NOERROR
        two.labels.deep => 203.0.113.5
        x.b.teams => 192.0.2.77
        a.teams => NXDOMAIN
        x.a.teams => NXDOMAIN
        unrouted => NXDOMAIN",
    );
}

#[test]
fn the_oldest_object_keeps_its_name_until_it_goes() {
    let mut refusals = Vec::new();
    addresses(&edited("", "", |store| refusals = store.take_refusals()), "new => NXDOMAIN");
    let lost = |name| {
        format!(
            "Ingress blue/thief gives {name}.corp.test no record: it lost the name to Ingress red/{name}, of another namespace"
        )
    };
    assert_eq!(refusals, [lost("new"), lost("shop")]);

    let server = edited("", "", |store| {
        store.take_refusals();
        store.apply(Change::Delete(Kind::Ingress, key("red", "new")));
        store.publish();
        assert_eq!(store.take_refusals(), [""; 0], "the other conflict is not reported again");
        store.apply(Change::Delete(Kind::Ingress, key("red", "shop")));
    });
    addresses(&server, "new => 203.0.113.66\nshop => 203.0.113.66");
}

#[test]
fn an_owner_has_its_zone_and_no_other() {
    addresses(&server(""), "x.green => 192.0.2.66\nstray => 192.0.2.8");
    for owners in ["namespaces green", "namespace_labels team in (green, teal)"] {
        addresses(
            &server(&format!("owner green.corp.test {owners}")),
            "db.green => 192.0.2.7\nx.green => NXDOMAIN\nstray => NXDOMAIN\nmail => 192.0.2.25",
        );
    }
    let options = format!("{ALL}\nowner green.corp.test namespace_labels team=green");
    let unlabel = |store: &mut Store| store.apply(Change::Put(Object::Namespace("green".into())));
    addresses(&edited(&options, "", unlabel), "db.green => NXDOMAIN\nstray => 192.0.2.8");
}

#[test]
fn in_cluster_finds_the_service_by_its_status_and_ports() {
    addresses(
        &server("in_cluster"),
        "any.apps => 10.96.0.1
        api => 10.96.0.5
        dns.infra => 10.96.0.2
        one.apps => 203.0.113.66
        mail => 192.0.2.25",
    );
}

#[test]
fn the_plugins_filters_apply() {
    for (options, table) in [
        ("ingressClasses alb", "cloud => 198.51.100.1\nany.apps => NXDOMAIN"),
        ("gatewayClasses other", "rpc => NXDOMAIN\napi => 192.0.2.99"),
        (
            "serviceLabelSelectors a=b \"tier in (edge)\"",
            "nginx.infra => 203.0.113.1\nedge => NXDOMAIN",
        ),
        ("nodeAddressType ExternalIP", "worker-1 => 198.51.100.9"),
        ("resources DNSEndpoint HTTPRoute", "api => 192.0.2.99\nedge => NXDOMAIN"),
    ] {
        addresses(&server(options), table);
    }
}

#[test]
fn with_nothing_to_fall_through_to_only_the_objects_names_exist() {
    let server = edited("fallthrough", "", |_| {});
    server.expect(
        "shop.corp.test MX => NOERROR aa;; corp.test. ...
        new.corp.test A => SERVFAIL ede=20
        infra.corp.test A => SERVFAIL ede=20",
    );
    edited("resources Service\nfallthrough", "", |_| {}).expect("corp.test SOA => SERVFAIL ede=20");
}

#[test]
fn no_object_takes_a_name_of_the_cluster() {
    Server::of_claims("k8s_gateway\nkubernetes cluster.local", |_| {}).expect(
        "web.red.<svc> A => NOERROR aa; web.red.<svc> 5 IN A 10.96.0.7
        shop.elsewhere.test A => NOERROR aa; shop.elsewhere.test. 60 IN A 203.0.113.1",
    );
}

#[test]
fn isolate_hides_the_names_of_other_namespaces() {
    addresses(
        &edited(ALL, "kubernetes cluster.local {\nisolate except infra\n}", |_| {}),
        "mail from 10.245.0.1 => 192.0.2.25
        mail from 10.245.0.2 => NXDOMAIN
        mail from 192.0.2.200 => NXDOMAIN
        red from 10.245.0.1 => NOERROR
        red from 10.245.0.2 => NXDOMAIN
        any.apps from 10.245.0.2 => NXDOMAIN
        one.apps from 10.245.0.1 => 203.0.113.1
        edge from 10.245.0.2 => 203.0.113.5
        worker-1 from 10.245.0.2 => 10.0.0.1",
    );
}

#[test]
fn a_block_of_its_own_shares_the_watches_and_the_isolation_of_its_port() {
    let corefile =
        ". {\nkubernetes a {\nisolate\n}\n}\nb {\nk8s_gateway\n}\nb:54 {\nk8s_gateway\n}";
    let config = portolan_corefile::parse(corefile, 53).unwrap().config;
    let needs = config.needs();
    let cluster = |block: usize| needs[block].clusters().next().unwrap();
    let isolate = |block: usize| &needs[block].gateway.as_ref().unwrap().isolate;
    assert_eq!((cluster(1), cluster(0).gateways.len()), (cluster(0), 1));
    assert_eq!(isolate(1), &config.blocks[0].kubernetes.as_ref().unwrap().isolate);
    assert!(isolate(2).is_none() && !cluster(2).services);
}

#[test]
fn nothing_is_denied_or_cached_while_a_first_list_is_to_come() {
    edited("", "", |store| store.set_awaited(Kind::Ingress, true)).expect(
        "absent.corp.test A => SERVFAIL ede=14
        edge.corp.test A => NOERROR aa; edge.corp.test. 0 IN A 203.0.113.5",
    );
}

#[test]
fn an_object_with_too_many_names_loses_only_its_own() {
    let server = edited("", "", |store| {
        store.apply(Change::Put(Object::Claimant(Box::new(Claimant {
            hostnames: (0..5001).map(|number| format!("n{number}.corp.test")).collect(),
            external_ips: [IpAddr::from([192, 0, 2, 1])].into_iter().collect(),
            ..Claimant::new(Kind::Ingress, key("red", "huge"))
        }))));
        store.publish();
        assert!(store.take_refusals().iter().any(|line| line.contains("over 5000 names")));
    });
    addresses(&server, "n0 => NXDOMAIN\nn4000 => NXDOMAIN\nedge => 203.0.113.5");
}

#[test]
fn answers_and_denials_allocate_nothing() {
    let kubernetes =
        "kubernetes cluster.local clusterset.local {\nmulticluster clusterset.local\nisolate\n}";
    let server = edited(ALL, kubernetes, |_| {});
    let questions = [
        "SHOP.corp.test A",
        "a.b.deep.corp.test A",
        "www.corp.test A",
        "db.red.corp.test A",
        "absent.corp.test A",
        "db-0.east.db.red.svc.clusterset.local A",
        "_sql._tcp.db.red.svc.clusterset.local SRV",
    ];
    let (queries, asker) = (questions.map(query), client("10.245.0.1"));
    let (mut worker, mut out) = (Worker::default(), Vec::new());
    let mut round = || {
        let mut batch = Batch::new(&server.pipeline, &mut worker, Instant::now());
        let measured = allocation_counter::measure(|| {
            for query in &queries {
                out.clear();
                assert!(batch.handle(query, &asker, &mut out).is_none());
            }
        });
        measured.count_total
    };
    assert!(round() > 0, "the first round grows the buffers");
    assert_eq!(round(), 0);
}
