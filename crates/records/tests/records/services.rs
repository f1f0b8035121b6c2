use portolan_records::{Keep, Options, Store};
use portolan_wire::{Answer, Section, Type};

use crate::objects::objects;
use crate::table::{Cluster, cluster, cluster_with, name};

#[test]
fn a_service_with_cluster_ips() {
    cluster(
        "service web.shop 10.96.0.1 fd00::1 http:80/tcp dns:53/udp dns-tcp:53/tcp sig:99/sctp
         service plain.shop 10.96.0.2 :8080/tcp
         service portless.shop 10.96.0.3
         service pending.shop http:80/tcp",
    )
    .check(
        "? A web.shop                A 10.96.0.1
         ? AAAA web.shop             AAAA fd00::1
         ? A wEb.SHOP.Svc.Cluster.LOCAL.   A 10.96.0.1
         ? AAAA plain.shop           NODATA
         ? TXT web.shop              NODATA
         ? SOA web.shop              NODATA
         ? SRV _http._tcp.web.shop   SRV 0 100 80 web.shop
                                     + web.shop A 10.96.0.1
                                     + web.shop AAAA fd00::1
         ? SRV _DNS._UDP.web.shop    SRV 0 100 53 web.shop
                                     + web.shop A 10.96.0.1
                                     + web.shop AAAA fd00::1
         ? SRV sig.sctp.web.shop     SRV 0 100 99 web.shop
                                     + web.shop A 10.96.0.1
                                     + web.shop AAAA fd00::1
         ? SRV web.shop              SRV 0 100 53 web.shop
                                     SRV 0 100 80 web.shop
                                     SRV 0 100 99 web.shop
                                     + A 10.96.0.1
                                     + AAAA fd00::1
         ? A _http._tcp.web.shop     A 10.96.0.1
         ? TXT _http._tcp.web.shop   NODATA
         ? SRV _http._udp.web.shop   NXDOMAIN
         ? SRV _ftp._tcp.web.shop    NXDOMAIN
         ? SRV _tcp.web.shop         NODATA
         ? A tcp.web.shop            NXDOMAIN
         ? A x._http._tcp.web.shop   NXDOMAIN

         ? SRV plain.shop            SRV 0 100 8080 plain.shop
                                     + A 10.96.0.2
         ? SRV _._tcp.plain.shop     SRV 0 100 8080 plain.shop
                                     + plain.shop A 10.96.0.2
         ? SRV _tcp.plain.shop       NODATA
         ? SRV portless.shop         NODATA
         ? A pending.shop            NXDOMAIN
         ? SRV _http._tcp.pending.shop   NXDOMAIN",
    );
}

#[test]
fn a_headless_service() {
    cluster(
        "service db.shop headless pg:5432/tcp
         slice db-a.shop db pg:6432/tcp 10.0.0.2=db-1 10.0.0.1=db-0 !10.0.0.3=db-2 10.0.0.4@db-x
         slice db-b.shop db pg:6432/tcp fd00::a=db-0 fd00:1::
         service down.shop headless pg:5432/tcp
         slice down-a.shop down pg:5432/tcp !10.0.1.1=down-0",
    )
    .check(
        "? A db.shop                 A 10.0.0.1
                                     A 10.0.0.2
                                     A 10.0.0.4
         ? AAAA db.shop              AAAA fd00::a
                                     AAAA fd00:1::
         ? A db-0.db.shop            A 10.0.0.1
         ? AAAA DB-0.db.shop         AAAA fd00::a
         ? AAAA db-1.db.shop         NODATA
         ? A db-2.db.shop            NXDOMAIN
         ? A 10-0-0-4.db.shop        A 10.0.0.4
         ? A 10-0-0-04.db.shop       NXDOMAIN
         ? A 10-0-0-1.db.shop        NXDOMAIN
         ? A db-x.db.shop            NXDOMAIN
         ? AAAA FD00-1--0.db.shop    AAAA fd00:1::
         ? AAAA fd00-1--.db.shop     NXDOMAIN
         ? SRV _pg._tcp.db.shop      SRV 0 100 6432 db-0.db.shop
                                     SRV 0 100 6432 db-1.db.shop
                                     SRV 0 100 6432 10-0-0-4.db.shop
                                     SRV 0 100 6432 fd00-1--0.db.shop
                                     + db-0.db.shop A 10.0.0.1
                                     + db-0.db.shop AAAA fd00::a
                                     + db-1.db.shop A 10.0.0.2
                                     + 10-0-0-4.db.shop A 10.0.0.4
                                     + fd00-1--0.db.shop AAAA fd00:1::
         ? SRV db-1.db.shop          SRV 0 100 6432 db-1.db.shop
                                     + A 10.0.0.2
         ? A _pg._tcp.db.shop        A 10.0.0.1
                                     A 10.0.0.2
                                     A 10.0.0.4
         ? A _tcp.db.shop            NODATA
         ? A _udp.db.shop            NXDOMAIN
         ? A down.shop               NXDOMAIN
         ? TXT down.shop             NXDOMAIN
         ? SRV _pg._tcp.down.shop    NXDOMAIN",
    );
}

#[test]
fn slices_with_different_ports() {
    cluster(
        "service db.shop headless
         slice old.shop db pg:5432/tcp 10.0.0.1=a 10.0.0.2=b
         slice new.shop db pg:6432/tcp stats:9187/tcp 10.0.0.2=b 10.0.0.3=c
         slice bare.shop db 10.0.0.4=d
         slice unready.shop db debug:1/tcp !10.0.0.5
         service bare.shop headless pg:5432/tcp
         slice bare-a.shop bare 10.0.1.1",
    )
    .check(
        "? A db.shop                 A 10.0.0.1  A 10.0.0.2  A 10.0.0.3  A 10.0.0.4
         ? SRV _pg._tcp.db.shop      SRV 0 100 5432 a.db.shop
                                     SRV 0 100 5432 b.db.shop
                                     SRV 0 100 6432 b.db.shop
                                     SRV 0 100 6432 c.db.shop
                                     + a.db.shop A 10.0.0.1
                                     + b.db.shop A 10.0.0.2
                                     + c.db.shop A 10.0.0.3
         ? A _stats._tcp.db.shop     A 10.0.0.2  A 10.0.0.3
         ? SRV _debug._tcp.db.shop   NXDOMAIN
         ? SRV d.db.shop             NODATA
         ? A bare.shop               A 10.0.1.1
         ? SRV bare.shop             NODATA
         ? SRV _pg._tcp.bare.shop    NXDOMAIN",
    );
}

#[test]
fn endpoints_that_share_a_name_or_an_address() {
    cluster(
        "service db.shop headless
         slice a.shop db :1/tcp 10.0.0.1=same 10.0.0.2=same 10.0.0.2=other 10.0.0.3 10.0.0.4=10-0-0-3",
    )
    .check(
        "? A db.shop            A 10.0.0.1  A 10.0.0.2  A 10.0.0.3  A 10.0.0.4
         ? A same.db.shop       A 10.0.0.1  A 10.0.0.2
         ? A other.db.shop      A 10.0.0.2
         ? A 10-0-0-3.db.shop   A 10.0.0.3  A 10.0.0.4
         ? SRV same.db.shop     SRV 0 100 1 same.db.shop
                                + A 10.0.0.1
                                + A 10.0.0.2",
    );
}

#[test]
fn hostnames_resolve_under_a_cluster_ip_too() {
    cluster(
        "service web.shop 10.96.0.1 http:80/tcp
         slice web-a.shop web http:8080/tcp 10.0.0.1=web-0 10.0.0.2 !10.0.0.3",
    )
    .check(
        "? A web.shop              A 10.96.0.1
         ? A web-0.web.shop        A 10.0.0.1
         ? A 10-0-0-2.web.shop     A 10.0.0.2
         ? A 10-0-0-3.web.shop     NXDOMAIN
         ? A _http._tcp.web.shop   A 10.96.0.1",
    );
}

#[test]
fn the_annotation_makes_every_endpoint_ready() {
    let mut cluster = cluster("service db.shop headless\n slice a.shop db !10.0.0.1=db-0");
    cluster.check("? A db-0.db.shop NXDOMAIN");
    cluster.put("service db.shop headless tolerate").check("? A db-0.db.shop A 10.0.0.1");
}

#[test]
fn endpoint_pod_names() {
    let text = format!(
        "service db.shop headless
         slice a.shop db 10.0.0.1=host@pod-1 10.0.0.2@pod-2 10.0.0.3@with.dot 10.0.0.4@{}",
        "x".repeat(64)
    );
    let store = Store::with_objects(Keep::ALL, objects(&text));
    Cluster { store, ..cluster("") }.check(
        "? A host.db.shop       A 10.0.0.1
         ? A pod-1.db.shop      NXDOMAIN
         ? A pod-2.db.shop      A 10.0.0.2
         ? A 10-0-0-2.db.shop   NXDOMAIN
         ? PTR 10.0.0.2         PTR pod-2.db.shop
         ? A 10-0-0-3.db.shop   A 10.0.0.3
         ? A 10-0-0-4.db.shop   A 10.0.0.4",
    );
}

#[test]
fn aliases() {
    cluster(
        "service out.shop alias=db.example.com http:80/tcp
         slice out-a.shop out http:80/tcp 10.0.0.1=host
         service dotted.shop alias=db.example.com.
         service numeric.shop alias=192.0.2.1
         service named.shop headless
         slice named-a.shop named b.example !0.example aa.example
         service mixed.shop headless
         slice mixed-a.shop mixed a.example 10.0.0.2",
    )
    .check(
        "? A out.shop                CNAME db.example.com. then db.example.com.
         ? TXT out.shop              CNAME db.example.com. then db.example.com.
         ? CNAME out.shop            CNAME db.example.com.
         ? A dotted.shop             CNAME db.example.com. then db.example.com.
         ? A numeric.shop            CNAME 192.0.2.1. then 192.0.2.1.
         ? A host.out.shop           NXDOMAIN
         ? SRV _http._tcp.out.shop   NXDOMAIN
         ? PTR 10.0.0.1              NXDOMAIN
         ? A named.shop              CNAME aa.example. then aa.example.
         ? A mixed.shop              A 10.0.0.2",
    );
}

#[test]
fn an_odd_object_affects_only_its_own_names() {
    let long = "x".repeat(64);
    cluster(&format!(
        "service {long}.shop 10.96.0.1
         service out.shop alias={long}.example
         service db.shop headless
         slice a.shop db {long}:1/tcp pg:2/tcp 10.0.0.1={long} ::ffff:10.0.0.2=mapped"
    ))
    .check(
        "? PTR 10.96.0.1         NXDOMAIN
         ? A out.shop            NXDOMAIN
         ? A db.shop             A 10.0.0.1  A 10.0.0.2
         ? A _pg._tcp.db.shop    A 10.0.0.1  A 10.0.0.2
         ? PTR 10.0.0.1          PTR 10-0-0-1.db.shop
         ? A mapped.db.shop      A 10.0.0.2",
    );
}

#[test]
fn ignore_empty_service() {
    let options = Options { ignore_empty_service: true, ..Options::default() };
    let mut cluster =
        cluster_with(options, "service web.shop 10.96.0.1\n slice a.shop web !10.0.0.1");
    cluster.check("? A web.shop NXDOMAIN");
    cluster.put("slice a.shop web 10.0.0.1").check("? A web.shop A 10.96.0.1");
}

#[test]
fn an_underscore_stands_for_any_port_or_protocol() {
    cluster(
        "service web.shop 10.96.0.1 http:80/tcp dns:53/udp tls:443/tcp
         service db.shop headless
         slice a.shop db :5432/tcp 10.0.0.1=db-0
         slice b.shop db gossip:7946/udp 10.0.0.2=db-1
         service out.shop alias=example.com",
    )
    .check(
        "? SRV _._tcp.web.shop   SRV 0 100 80 web.shop  SRV 0 100 443 web.shop + web.shop A 10.96.0.1
         ? SRV _dns._.web.shop   SRV 0 100 53 web.shop  + web.shop A 10.96.0.1
         ? SRV _._.web.shop      SRV 0 100 53 web.shop  SRV 0 100 80 web.shop
                                 SRV 0 100 443 web.shop + web.shop A 10.96.0.1
         ? SRV _._sctp.web.shop  NXDOMAIN
         ? SRV _ftp._.web.shop   NXDOMAIN
         ? SRV __._tcp.web.shop  NXDOMAIN
         ? SRV _.web.shop        NODATA
         ? SRV _._tcp.db.shop    SRV 0 100 5432 db-0.db.shop + db-0.db.shop A 10.0.0.1
         ? A _._udp.db.shop      A 10.0.0.2
         ? A _._.out.shop        CNAME example.com. then example.com.
         ? A _._tcp.out.shop     NXDOMAIN",
    );
}

#[test]
fn a_large_service_has_every_name_and_stops_when_the_answer_is_full() {
    let pods = (0..5000).map(|n| format!("10.0.{}.{}=db-{n} ", n / 250, n % 250));
    let pods: String = pods.collect();
    let cluster = cluster(&format!("service db.shop headless\n slice a.shop db pg:1/tcp {pods}"));
    for n in 0..5000 {
        let address = format!("10.0.{}.{}", n / 250, n % 250);
        cluster
            .check(&format!("? A db-{n}.db.shop A {address} ? PTR {address} PTR db-{n}.db.shop"));
    }
    for qtype in [Type::A, Type::SRV] {
        let mut answer = Answer::default();
        answer.reset(512);
        cluster.ask(&name("db.shop"), qtype, &mut answer);
        assert!(answer.overflowed());
        assert!((10..40).contains(&answer.records().len()));
        assert_eq!(answer.section(Section::Additional).count(), 0);
    }
}
