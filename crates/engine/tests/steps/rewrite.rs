use crate::support::Server;

fn with_rules(rules: &str) -> Server {
    Server::with(&format!("kubernetes cluster.local in-addr.arpa\n{rules}"))
}

#[test]
fn an_exact_rule_restores_the_name() {
    with_rules("rewrite name Login.test web.apps.svc.cluster.local").expect(
        "LOGIN.test A => NOERROR aa; LOGIN.test. 5 IN A 10.96.0.7
        login.test SRV => NOERROR aa; login.test. 5 IN SRV 0 100 80 login.test.;;; login.test. 5 IN A 10.96.0.7
        x.login.test A => SERVFAIL ede=20",
    );
}

#[test]
fn other_rules_restore_it_only_when_told_to() {
    with_rules(
        r"rewrite name suffix .plain .apps.svc.cluster.local
        rewrite name suffix .old.local .cluster.local answer auto
        rewrite name prefix www web answer auto
        rewrite name substring .prod .apps answer auto
        rewrite stop {
            name regex ^(.*)-(.*)\.test\.$ {1}.{2}.svc.cluster.local
            answer name ^(.*)\.(.*)\.svc\.cluster\.local\.$ {1}-{2}.test
        }",
    )
    .expect(
        "web.plain A => NOERROR aa; web.apps.<svc> 5 IN A 10.96.0.7
        alias.apps.svc.old.local A => NOERROR aa; alias.apps.svc.old.local. 5 IN CNAME db.data.svc.old.local.; db.data.svc.old.local. 5 IN A 10.96.0.8
        none.apps.svc.old.local A => NXDOMAIN aa;; cluster.local. 5 IN SOA ns.dns.old.local. hostmaster.cluster.local. ...
        www.apps.<svc> A => NOERROR aa; www.apps.<svc> 5 IN A 10.96.0.7
        wwwx.apps.<svc> A => NXDOMAIN...
        web.prod.<svc> A => NOERROR aa; web.prod.<svc> 5 IN A 10.96.0.7
        db-data.test A => NOERROR aa; db-data.test. 5 IN A 10.96.0.8",
    );
}

#[test]
fn a_replacement_that_is_written_like_a_pattern_makes_the_name_that_was_meant() {
    with_rules(
        r"rewrite stop {
            name regex (.*)\.stage\.example {1}\.apps\.svc\.cluster\.local\.
            answer name (.*)\.apps\.svc\.cluster\.local {1}.stage\.example
        }
        rewrite stop {
            name regex ^(.*)\.anchored\.$ ^{1}\.apps.svc.cluster.local$
            answer name ^(.*)\.apps\.svc\.cluster\.local\.$ ^{1}\.anchored\.$
        }
        rewrite name suffix .short \.apps\.svc\.cluster\.local answer auto
        rewrite name exact.test web\.apps.svc.cluster.local
        rewrite name suffix .dotted .apps.svc.cluster.local answer name (web) {1}\046a.dotted",
    )
    .expect(
        r"web.stage.example A => NOERROR aa; web.stage.example. 5 IN A 10.96.0.7
        web.anchored A => NOERROR aa; web.anchored. 5 IN A 10.96.0.7
        web.short A => NOERROR aa; web.short. 5 IN A 10.96.0.7
        exact.test A => NOERROR aa; exact.test. 5 IN A 10.96.0.7
        web.dotted A => NOERROR aa; web\.a.dotted. 5 IN A 10.96.0.7",
    );
}

#[test]
fn a_value_rule_changes_the_data() {
    with_rules(
        r"rewrite stop {
            name suffix .arpa .arpa
            answer name auto
            answer value (.*)\.svc\.cluster\.local {1}.test
        }",
    )
    .expect(
        "7.0.96.10.in-addr.arpa PTR => NOERROR aa; 7.0.96.10.in-addr.arpa. 5 IN PTR web.apps.test.",
    );
}

#[test]
fn continue_chains_rules_and_undoes_them_in_reverse() {
    with_rules(
        "rewrite continue name a.test b.test
        rewrite continue ttl b.test 77
        rewrite continue type TXT A
        rewrite name b.test web.apps.svc.cluster.local
        rewrite name web.apps.svc.cluster.local db.data.svc.cluster.local",
    )
    .expect(
        "a.test A => NOERROR aa; a.test. 77 IN A 10.96.0.7
        b.test TXT => NOERROR aa; b.test. 77 IN A 10.96.0.7
        web.apps.<svc> A => NOERROR aa; web.apps.<svc> 5 IN A 10.96.0.8",
    );
}

#[test]
fn rules_keep_their_order_in_a_long_list() {
    let others = String::from_iter((0..20).map(|n| format!("rewrite name suffix .t{n} .none\n")));
    with_rules(&format!(
        r"rewrite name b.test none.test
        {others}rewrite continue name A.test b.test
        rewrite continue ttl regex ^b\.(test|other) 77
        rewrite continue cname db.data.svc.cluster.local. web.apps.svc.cluster.local.
        {others}rewrite name prefix b.test alias.apps.svc.cluster.local answer auto
        rewrite name b.test none.test"
    ))
    .expect(
        "a.TEST A => NOERROR aa; a.TEST. 77 IN CNAME web.apps.<svc>; web.apps.<svc> 77 IN A 10.96.0.7
        b.test A => SERVFAIL ede=20
        db.data.<svc> A => NOERROR aa; db.data.<svc> 5 IN A 10.96.0.8",
    );
}

#[test]
fn ttls_are_set_or_clamped() {
    for (written, ttl) in [("30", 30), ("10-20", 10), ("1-9", 5), ("-2", 2), ("8-", 8)] {
        with_rules(&format!("rewrite ttl suffix .apps.svc.cluster.local {written}")).expect(
            &format!(
                "web.apps.<svc> A => NOERROR aa; web.apps.<svc> {ttl} IN A 10.96.0.7
            db.data.<svc> A => NOERROR aa; db.data.<svc> 5 IN A 10.96.0.8"
            ),
        );
    }
}

#[test]
fn a_code_is_changed_only_if_it_matches() {
    with_rules("rewrite rcode regex ^x SERVFAIL NXDOMAIN\nrewrite rcode none.cluster.local 3 0")
        .expect(
            "x.test A => NXDOMAIN
        y.test A => SERVFAIL ede=20
        x.cluster.local A => NXDOMAIN aa...
        none.cluster.local A => NOERROR aa;; cluster.local. ...",
        );
}

#[test]
fn a_clients_name_stays_text() {
    let long = "x".repeat(40);
    Server::with(
        r#"rewrite name regex ^([^.]*)\.([^.]*)\.swap\.$ {2}.{1}.out
        rewrite name regex ^(.*)\.twice\.$ {1}{1}.out
        rewrite name suffix .a.test .out
        template IN TXT out {
            answer "{{ .Name }} 1 IN TXT seen"
        }"#,
    )
    .expect(&format!(
        r#"{{2}}.b.swap TXT => NOERROR aa; b.{{2}}.out. 1 IN TXT "seen"
        a\.b.c\032.swap TXT => NOERROR aa; c\032.a\.b.out. 1 IN TXT "seen"
        x\.a.test TXT => SERVFAIL ede=20
        {long}.twice TXT => SERVFAIL ede=0"#
    ));
}
