use crate::support::Server;

const HOSTS: &str =
    "hosts /dev/null test {\n192.0.2.33 four.test both.test\n2001:db8::1 both.test\n}";

#[test]
fn only_names_with_no_aaaa_are_translated_and_only_for_ipv6_clients() {
    Server::with(&format!("dns64\nkubernetes cluster.local\n{HOSTS}")).expect(
        "four.test AAAA from ::1 => NOERROR; four.test. 600 IN AAAA 64:ff9b::c000:221
        four.test AAAA => NOERROR aa
        four.test A from ::1 => NOERROR aa; four.test. 3600 IN A 192.0.2.33
        both.test AAAA from ::1 => NOERROR aa; both.test. 3600 IN AAAA 2001:db8::1
        none.apps.<svc> AAAA from ::1 => NXDOMAIN aa;; cluster.local. 5 IN SOA ...
        none.test AAAA from ::1 => SERVFAIL ede=0
        alias.apps.<svc> AAAA from ::1 => NOERROR aa; alias.apps.<svc> 5 IN CNAME db.data.<svc>; db.data.<svc> 5 IN AAAA 64:ff9b::a60:8",
    );
}

#[test]
fn the_ttl_is_capped_by_the_denial() {
    let denial = "template IN AAAA {\nauthority \". 45 IN SOA a. b. 1 2 3 4 5\"\n}";
    Server::with(&format!("dns64 {{\nallow_ipv4\n}}\n{denial}\n{HOSTS}"))
        .expect("four.test AAAA => NOERROR; four.test. 45 IN AAAA 64:ff9b::c000:221");
}

#[test]
fn a_failed_a_lookup_leaves_an_empty_answer() {
    let failing = "template IN A {\nrcode SERVFAIL\n}";
    for aaaa in ["authority \". 45 IN SOA a. b. 1 2 3 4 5\"", "rcode SERVFAIL"] {
        Server::with(&format!("dns64\n{failing}\ntemplate IN AAAA {{\n{aaaa}\n}}"))
            .expect("four.test AAAA from ::1 => NOERROR");
    }
}

#[test]
fn a_blocked_client_is_still_refused() {
    Server::with(&format!("dns64\nacl {{\nblock\n}}\n{HOSTS}"))
        .expect("four.test AAAA from ::1 => REFUSED ede=15");
}

/// The examples of RFC 6052, 2.4.
#[test]
fn every_prefix_length_skips_the_reserved_byte() {
    for (prefix, address) in [
        ("2001:db8::/32", "2001:db8:c000:221::"),
        ("2001:db8:100::/40", "2001:db8:1c0:2:21::"),
        ("2001:db8:122::/48", "2001:db8:122:c000:2:2100::"),
        ("2001:db8:122:300::/56", "2001:db8:122:3c0:0:221::"),
        ("2001:db8:122:344::/64", "2001:db8:122:344:c0:2:2100:0"),
        ("2001:db8:122:344::/96", "2001:db8:122:344::c000:221"),
    ] {
        Server::with(&format!("dns64 {prefix} {{\ntranslate_all\nallow_ipv4\n}}\n{HOSTS}"))
            .expect(&format!("both.test AAAA => NOERROR; both.test. 600 IN AAAA {address}"));
    }
}
