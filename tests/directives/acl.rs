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
