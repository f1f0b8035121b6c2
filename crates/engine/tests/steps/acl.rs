use crate::support::Server;

#[test]
fn the_first_matching_rule_decides() {
    Server::with(
        "acl open.test {
            allow net 192.0.2.0/24
        }
        acl test {
            filter type AAAA
            drop type TXT MX net 192.0.2.1 2001:db8::/32
            allow net 10.0.0.0/8 ::ffff:198.51.100.0/120
            BLOCK type * net *
        }
        template ANY ANY",
    )
    .expect(
        "a.test A from 10.1.2.3 => NOERROR aa
        a.test A from ::ffff:10.1.2.3 => NOERROR aa
        a.test A from 198.51.100.9 => NOERROR aa
        a.test AAAA from 10.1.2.3 => NOERROR ede=17
        a.test A from 192.0.2.1 => REFUSED ede=15
        a.test TXT from 192.0.2.1 => no reply
        a.test MX from 2001:db8::1 => no reply
        a.test TXT from 192.0.2.2 => REFUSED ede=15
        a.open.test AAAA from 192.0.2.1 => NOERROR aa
        a.open.test A from 203.0.113.1 => REFUSED ede=15
        a.other A from 203.0.113.1 => NOERROR aa",
    );
}

#[test]
fn no_alias_or_rewrite_leads_around_it() {
    Server::with(
        "kubernetes cluster.local
        rewrite name db.test db.data.svc.cluster.local
        acl data.svc.cluster.local {
            block
        }",
    )
    .expect(
        "db.test A => REFUSED ede=15
        alias.apps.<svc> A => SERVFAIL ede=15",
    );
}

const FILE: &str = "file tests/steps/example.zone z.test";

#[test]
fn rules_hold_for_each_name_of_a_chain_in_a_zone() {
    let with = |acl: &str| Server::with(&format!("{FILE}\nacl {}", acl.replace(';', "\n")));
    with("mail.z.test wild.z.test {;allow net 192.0.2.1;block;}").expect(
        "www.z.test A => REFUSED ede=15
        www.z.test TXT => REFUSED ede=15
        a.alias.z.test A => REFUSED ede=15
        a.old.z.test A => SERVFAIL ede=15
        web.z.test CNAME => NOERROR aa; web.z.test. 300 IN CNAME mail.z.test.;; ...
        www.z.test A from 192.0.2.1 => NOERROR aa; www.z.test. 300 IN CNAME web.z.test.; web.z.test. 300 IN CNAME mail.z.test.; mail.z.test. 30 IN A ...",
    );
    with("web.z.test {;drop;}").expect("www.z.test A => no reply");
    with("web.z.test {;filter;}")
        .expect("www.z.test A => NOERROR ede=17; www.z.test. 300 IN CNAME web.z.test.");
}

#[test]
fn a_rule_for_one_address_family_leaves_the_lookup_the_other() {
    for action in ["block", "filter", "drop"] {
        let server = Server::with(&format!("{FILE}\nacl mail.z.test {{\n{action} type AAAA\n}}"));
        let reply = server.ask("web.z.test AAAA");
        assert!(reply.starts_with("NOERROR") && reply.ends_with("CNAME mail.z.test."), "{reply}");
        assert!(server.ask("web.z.test A").contains("192.0.2.25"));
        let reply = server.ask("_smtp._tcp.z.test SRV");
        assert!(reply.starts_with("NOERROR aa; _smtp") && reply.ends_with("192.0.2.25"), "{reply}");
    }
}

#[test]
fn rewrite_autopath_and_other_blocks_lead_to_no_blocked_name() {
    let corefile = format!(
        ". {{
            {FILE}
            rewrite stop {{
                name suffix .y.test .z.test answer auto
            }}
            autopath @kubernetes
            kubernetes cluster.local
            rewrite name www.shop.svc.cluster.local www.z.test answer auto
        }}
        mail.z.test {{
            acl . {{
                block
            }}
        }}"
    );
    Server::load(&corefile).unwrap().expect(
        "www.z.test A => REFUSED ede=15
        www.y.test A => REFUSED ede=15
        www.shop.<svc> A => REFUSED ede=15
        www.shop.apps.<svc> A => NXDOMAIN aa;; ...
        ns.y.test A => NOERROR aa; ns.y.test. 300 IN A 192.0.2.53;; ...",
    );
}
