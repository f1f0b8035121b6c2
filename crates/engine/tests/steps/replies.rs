//! `local`, `whoami`, `minimal`, and the rules of `rewrite` for classes and aliases.

use crate::support::Server;

#[test]
fn local_keeps_loopback_names_at_home() {
    Server::with("local").expect(
        "LocalHost A => NOERROR; LocalHost. 604800 IN A 127.0.0.1
        app.localhost AAAA => NOERROR; app.localhost. 604800 IN AAAA ::1
        localhost.apps.<svc> A => NOERROR; localhost.apps.<svc> 604800 IN A 127.0.0.1
        localhost.test NS => NOERROR;; localhost.test. 604800 IN SOA localhost. root.localhost. 1 0 0 0 604800
        localhost NS => NOERROR; localhost. 604800 IN NS localhost.
        255.in-addr.arpa SOA => NOERROR; 255.in-addr.arpa. 604800 IN SOA localhost. ...
        0.in-addr.arpa A => NOERROR;; 0.in-addr.arpa. 604800 IN SOA...
        1.0.0.127.in-addr.arpa PTR => NOERROR; 1.0.0.127.in-addr.arpa. 604800 IN PTR localhost.
        0.127.in-addr.arpa PTR => NOERROR;; 127.in-addr.arpa. 604800 IN SOA...
        2.0.0.127.in-addr.arpa PTR => NXDOMAIN;; 127.in-addr.arpa. 604800 IN SOA...
        localhosts.test A => SERVFAIL ede=20",
    );
    Server::with("local {\nlocalhost_prefix off\n}").expect(
        "localhost.test A => SERVFAIL ede=20
        app.localhost A => NOERROR; app.localhost. 604800 IN A 127.0.0.1",
    );
}

#[test]
fn whoami_answers_what_no_other_directive_does() {
    Server::with("whoami\nkubernetes cluster.local").expect(
        "a.test TXT => NOERROR aa;;; a.test. 0 IN A 10.244.0.5;;; _udp.a.test. 0 IN SRV 0 0 40000 .
        . A from 2001:db8::1 => NOERROR aa;;; . 0 IN AAAA 2001:db8::1;;; _udp. 0 IN SRV 0 0 40000 .
        web.apps.<svc> A => NOERROR aa; web.apps.<svc> 5 IN A 10.96.0.7",
    );
}

#[test]
fn minimal_strips_answers_and_spares_denials_and_referrals() {
    Server::with(
        r#"minimal
        template IN ANY answer.test {
            answer "{{ .Name }} 5 A 192.0.2.1"
            authority "test. 5 NS ns.test."
            additional "ns.test. 5 A 192.0.2.2"
        }
        template IN ANY referral.test {
            authority "test. 5 NS ns.test."
            additional "ns.test. 5 A 192.0.2.2"
        }
        kubernetes cluster.local"#,
    )
    .expect(
        "answer.test A => NOERROR aa; answer.test. 5 IN A 192.0.2.1
        referral.test A => NOERROR aa;; test. 5 IN NS ns.test.;;; ns.test. 5 IN A 192.0.2.2
        web.apps.<svc> TXT => NOERROR aa;; cluster.local. 5 IN SOA...
        none.apps.<svc> A => NXDOMAIN aa;; cluster.local. 5 IN SOA...",
    );
}

#[test]
fn a_class_is_rewritten() {
    Server::with("rewrite class CH IN\nkubernetes cluster.local").expect(
        "web.apps.<svc> A CH => NOERROR aa; web.apps.<svc> 5 IN A 10.96.0.7
        web.apps.<svc> A HS => REFUSED ede=21",
    );
}

#[test]
fn an_alias_gets_another_target_and_that_one_s_records() {
    let server = |rule: &str| {
        Server::with(&format!(
            r#"rewrite cname {rule}
            template IN ANY alias.test {{
                answer "alias.test. 5 CNAME web.apps.svc.cluster.local."
            }}
            kubernetes cluster.local"#
        ))
    };
    for rule in [
        "web.apps.svc.cluster.local db.data.svc.cluster.local",
        "prefix web.apps db.data",
        "substring web.apps db.data",
        "suffix web.apps.svc.cluster.local db.data.svc.cluster.local",
        r"regex ^web\.apps\.(.*)\.$ db.data.{1}",
        r"regex ^web\.apps(.*) db.data{1}",
    ] {
        server(rule).expect(
            "alias.test A => NOERROR aa; alias.test. 5 IN CNAME db.data.<svc>; db.data.<svc> 5 IN A 10.96.0.8
            alias.test CNAME => NOERROR aa; alias.test. 5 IN CNAME db.data.<svc>
            web.apps.<svc> A => NOERROR aa; web.apps.<svc> 5 IN A 10.96.0.7",
        );
    }
    server("prefix web none")
        .expect("alias.test A => NXDOMAIN aa; alias.test. 5 IN CNAME none.apps.<svc>;; ...");
    server("web.apps.svc.cluster.local alias.test").expect("alias.test A => SERVFAIL ede=0");
    server("prefix web ..").expect("alias.test A => SERVFAIL ede=0");
}
