use std::net::UdpSocket;

use portolan_wire::{Answer, Query, Rcode};

use crate::{check, corefile, json, refusal, text};

#[test]
fn a_deployments_pod_has_no_hostname() {
    let shown = text("explain grafana-7764f5b4d7-28ngk.grafana-headless.logging.$S", None);
    assert!(shown.contains("Its name is 10-244-2-129.grafana-headless.logging.svc.cluster.local"));
    assert!(include_str!("../../docs/guide/troubleshooting.md").contains(&shown), "{shown}");
}

#[test]
fn names_that_resolve() {
    check(
        None,
        "LOKI.logging.$S                    | NOERROR | found | cluster IP 10.96.56.78
         loki-0.loki-headless.logging.$S    | NOERROR | found | pod loki-0
         _http._tcp.grafana.logging.$S      | NOERROR | found | http 80/TCP
         postgres.shop.$S                   | NOERROR | found | left out: pod postgres-1
         idle.shop.$S                       | NOERROR | no-endpoints | connections to it will fail
         logs.shop.$S                       | NOERROR | alias found | alias for loki.logging.$S
         logs.shop.$S CNAME                 | NOERROR | alias | alias for loki.logging.$S
         dns-version.cluster.local txt      | NOERROR | found | every cluster",
    );
    let report = json("explain loki-headless.logging.$S", None);
    assert_eq!(report["records"][0]["data"], "10.244.1.57");
    assert_eq!(report["services"][0]["endpoints"][0]["slice"], "loki-headless-t6v3c");
}

#[test]
fn services_and_endpoints() {
    check(
        None,
        "queue.shop.$S                 | NXDOMAIN | no-ready-endpoints | pod queue-0 and pod queue-1
         queue-0.queue.shop.$S         | NXDOMAIN | no-ready-endpoints | publishNotReadyAddresses
         empty.shop.$S                 | NXDOMAIN | no-endpoints | selector
         pending.shop.$S               | NXDOMAIN | no-cluster-ip | spec.clusterIP
         orphan.shop.$S                | NXDOMAIN | slice-without-service | orphan-a
         postgres-1.postgres.shop.$S   | NXDOMAIN | endpoint-not-ready | describe pod postgres-1
         postgre-0.postgres.shop.$S    | NXDOMAIN | no-such-host | nearest name is postgres-0.postgres
         10-244-3-3.postgres.shop.$S   | NXDOMAIN | other-hostname | Use postgres-0.postgres.shop.$S
         loki-0.loki.logging.$S        | NXDOMAIN | no-hostname | Use loki-0.loki-headless.logging.$S
         loki-0.logging.$S             | NXDOMAIN | pod-as-service | Use loki-0.loki-headless.logging.$S
         loki.logging.$S AAAA          | NODATA | wrong-family | only IPv4
         loki.logging.$S MX            | NODATA | wrong-type | A and SRV
         logging.$S                    | NODATA | only-names-below | names below it",
    );
}

#[test]
fn misplaced_and_mistyped_names() {
    check(
        None,
        "loki.shop.$S                    | NXDOMAIN | other-namespace | loki.logging.$S
         grafnaa.logging.$S              | NXDOMAIN | typo | grafana.logging.$S
         grafana.loging.$S               | NXDOMAIN | typo | grafana.logging.$S
         loki-0.loki-hedless.logging.$S  | NXDOMAIN | typo | loki-0.loki-headless.logging.$S
         grafana.logging.cluster.local   | NXDOMAIN | typo | grafana.logging.$S
         grafana.logging.svc.cluster.lcl | OUTSIDE | typo | grafana.logging.$S
         tempo.logging.$S                | NXDOMAIN | no-such-service | grafana-headless
         tempo.tracing.$S                | NXDOMAIN | no-such-namespace | default, logging and shop
         a.b.c.loki.logging.$S           | NXDOMAIN | no-such-name | SERVICE.NAMESPACE
         grafana.logging                 | OUTSIDE | short-name | -n NAMESPACE
         example.com                     | OUTSIDE | outside | --upstream",
    );
}

#[test]
fn ports() {
    check(
        None,
        "_http._tcp.myapp.default.$S    | NXDOMAIN | unnamed-port | name: http
         _htpp._tcp.grafana.logging.$S  | NXDOMAIN | no-such-port | use _http._tcp.grafana.logging.$S
         _3100._tcp.loki.logging.$S     | NXDOMAIN | no-such-port | use _http-metrics._tcp.loki
         _grpc._tcp.loki.logging.$S     | NXDOMAIN | no-such-port | Use _http-metrics._tcp.loki
         _http._udp.grafana.logging.$S  | NXDOMAIN | wrong-protocol | Use _http._tcp.grafana
         _._tcp.grafana.logging.$S      | NOERROR | found | http 80/TCP
         _http._.grafana.logging.$S     | NOERROR | found | http 80/TCP
         _._tcp.myapp.default.$S        | NOERROR | found | /TCP
         _._.grafana.logging.$S         | NOERROR | found | cluster IP
         _._udp.myapp.default.$S        | NXDOMAIN | no-such-port | no port with this protocol
         _stats._tcp.postgres.shop.$S   | NXDOMAIN | no-such-port | targetPort",
    );
}

#[test]
fn aliases() {
    check(
        None,
        "numeric.shop.$S     | NOERROR | external-name-is-address | EndpointSlice with the address 192.0.2.1
         dangling.shop.$S    | NXDOMAIN | dangling-alias no-such-service | no Service retired
         partial.shop.$S     | NOERROR | alias short-name | in full: loki.logging.$S
         circle.shop.$S      | SERVFAIL | alias alias-cycle | cycle
         vendor.shop.$S      | NOERROR | alias outside | not looked up
         x.logs.shop.$S      | NXDOMAIN | below-alias | Use logs.shop.$S itself",
    );
}

#[test]
fn an_alias_that_dangles_outside_the_cluster() {
    let upstream = UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = upstream.local_addr().unwrap();
    std::thread::spawn(move || {
        let (mut message, mut missing) = ([0; 512], Answer::default());
        (missing.rcode, missing.recursion_available) = (Rcode::NXDOMAIN, true);
        while let Ok((len, client)) = upstream.recv_from(&mut message) {
            let mut reply = Vec::new();
            Query::parse(&message[..len]).unwrap().write_reply(&missing, &mut reply);
            upstream.send_to(&reply, client).unwrap();
        }
    });
    check(
        Some(&corefile("fallthrough in-addr.arpa", &format!("forward . {address}"))),
        "vendor.shop.$S      | NXDOMAIN | dangling-alias forwarded | gone.example.org is forwarded
         numeric.shop.$S     | NXDOMAIN | external-name-is-address | 192.0.2.1
         192.0.2.9           | NXDOMAIN | unknown-address forwarded | says NXDOMAIN in
         example.com -n shop | NXDOMAIN | forwarded | example.com is forwarded",
    );
    check(
        Some(&corefile("", &format!("forward acme {address}"))),
        "wiki.acme -n shop | NXDOMAIN | forwarded | wiki.acme is forwarded",
    );
}

#[test]
fn addresses() {
    check(
        None,
        "10.96.56.78       | NOERROR | found | cluster IP of Service logging/loki
         10.244.1.57       | NOERROR | found | (pod loki-0)
         10.244.3.4        | NXDOMAIN | endpoint-not-ready | postgres-1
         10.244.3.6        | NXDOMAIN | slice-without-service | shop/orphan
         96.10.in-addr.arpa | NODATA | only-names-below | a range
         2001:db8::1       | NXDOMAIN | unknown-address | 2001:db8::1",
    );
}

#[test]
fn pod_names() {
    check(
        None,
        "10-244-3-7.shop.pod.cluster.local                    | NXDOMAIN | pod-names-off | pods verified
         10-244-3-7.shop.pod.cluster.local --pods verified    | NOERROR | found | shop/tuned
         10-244-3-7.logging.pod.cluster.local --pods verified | NXDOMAIN | no-such-pod | shop/tuned
         10-0-0-1.logging.pod.cluster.local --pods insecure   | NOERROR | found | any address
         loki-0.logging.pod.cluster.local --pods insecure     | NXDOMAIN | no-such-pod | with dashes",
    );
}

#[test]
fn the_kubernetes_directives_options_count() {
    for (options, row) in [
        ("namespaces shop", "loki.logging.$S | NXDOMAIN | namespace-filtered | `namespaces shop`"),
        ("namespaces shop", "10.96.56.78 | NXDOMAIN | namespace-filtered | Add logging"),
        ("namespace_labels a=b", "loki.logging.$S | NXDOMAIN | namespace-filtered | a=b"),
        ("labels dns=yes", "loki.logging.$S | NXDOMAIN | service-filtered | dns=yes"),
        ("labels dns=yes", "postgres.shop.$S | NOERROR | found | headless"),
        ("labels dns=yes", "ledger.shop.$S | NXDOMAIN | service-filtered | shop/ledger-a"),
        ("labels dns=yes", "one.ledger.shop.$S | NXDOMAIN | service-filtered | shop/ledger-a"),
        ("labels dns=yes", "10.244.3.8 | NXDOMAIN | service-filtered | shop/ledger-a"),
        (
            "labels dns=yes; pods verified",
            "10-244-3-7.shop.pod.cluster.local | NXDOMAIN | no-such-pod | shop/tuned is filtered",
        ),
        ("noendpoints", "loki-headless.logging.$S | NXDOMAIN | endpoints-off | noendpoints"),
        ("ignore empty_service", "idle.shop.$S | NXDOMAIN | no-endpoints | empty_service"),
        ("endpoint_pod_names", "loki-0.loki.logging.$S | NOERROR | found | pod loki-0"),
    ] {
        check(Some(&corefile(options, "")), row);
    }
}

#[test]
fn other_directives_count() {
    let directives = "log; errors; loadbalance
        rewrite name queue.example.com queue.shop.svc.cluster.local
        hosts /dev/null {; 192.0.2.7 gone.example.org; fallthrough; }
        template ANY AAAA {; rcode NXDOMAIN; }
        acl myapp.default.svc.cluster.local {; allow net 10.244.0.0/16; block; }";
    check(
        Some(&corefile("", directives)),
        "queue.example.com     | NXDOMAIN | rewritten no-ready-endpoints | into queue.shop.$S
         vendor.shop.$S        | NOERROR | alias directive | `hosts` answers for gone.example.org
         loki.logging.$S AAAA  | NXDOMAIN | directive | `template`
         myapp.default.$S      | REFUSED | blocked | from 127.0.0.1
         myapp.default --pod shop/tuned | NOERROR | found | 10.96.90.12
         other.example.com     | OUTSIDE | outside | does not forward",
    );
}

#[test]
fn autopath_and_external_zones() {
    check(
        Some(&corefile("pods verified", "autopath @kubernetes; k8s_external example.org")),
        "myapp.default.shop.$S --pod shop/tuned  | NOERROR | rewritten found | into myapp.default.$S
         tempo --pod shop/tuned   | NXDOMAIN | no-such-service | no Service tempo
         loki.logging.example.org | NXDOMAIN | directive | externalIPs",
    );
}

#[test]
fn no_control_character_reaches_a_pipe() {
    for arguments in ["explain postgres.shop.$S", "explain a\x1b[2J\u{9b}.shop.$S"] {
        let shown = text(arguments, None);
        assert!(shown.contains("[2j"), "{shown}");
        assert!(shown.bytes().all(|byte| matches!(byte, b'\n' | b' '..=b'~')), "{shown:?}");
    }
}

#[test]
fn mistakes_in_the_command_are_named() {
    assert!(refusal("explain http://loki:3100/", None).contains("leave out any scheme"));
    assert!(refusal("explain cluster.local AXFR", None).contains("portolan records"));
    assert!(refusal("explain a..b", None).contains("empty label"));
    assert!(refusal("explain loki logging", None).contains("write a record type"));
    assert!(refusal("explain loki --pod absent", None).contains("no pod absent in default"));
    assert!(refusal("explain loki", Some(". {\n kubernets\n}")).contains("kubernets"));
}
