use crate::support::Server;

#[test]
fn class_type_zone_and_pattern_select_a_template() {
    Server::with(
        r#"kubernetes cluster.local
        template ANY AAAA {
            authority "{{ .Zone }} 45 IN SOA dns.test. ops.test (7 15m 300 1d 45)"
        }
        template IN A ip.test {
            match ^never "^ip-(?P<n>[0-9]+)[.]"
            answer "{{ .Name }} 60 IN A 192.0.2.{{ .Group.n }}"
            fallthrough
        }
        template IN A ip.test {
            match ^gone
            rcode NXDOMAIN
            ederror 21 "long gone"
        }
        template IN TXT broken.test {
            answer "{{ .Name }} TXT unsent"
            rcode SERVFAIL
        }"#,
    )
    .expect(
        "web.apps.<svc> AAAA => NOERROR aa;; . 45 IN SOA dns.test. ops.test. 7 900 300 86400 45
        web.apps.<svc> A => NOERROR aa; web.apps.<svc> 5 IN A 10.96.0.7
        ip-9.ip.test A => NOERROR aa; ip-9.ip.test. 60 IN A 192.0.2.9
        ip-256.ip.test A => SERVFAIL ede=0
        gone.ip.test A => NXDOMAIN aa ede=21
        other.ip.test A => SERVFAIL ede=0
        ip-9.ip.test A CH => SERVFAIL ede=20
        ip-9.ip.test MX => SERVFAIL ede=20
        broken.test TXT => SERVFAIL",
    );
}

#[test]
fn every_data_field_is_filled_in() {
    Server::with(
        r#"template ANY TXT a.test test {
            match ^([a-z]+)(?P<n>[0-9]+)(-x)?
            answer "{{.Name}} {{ .Class }} {{ .Group.n }} {{ .Type }} \"{{ .Zone }} {{ .Remote }}\" {{ index .Match 0 }}/{{ index .Match 1 }}/{{ index .Group `n` }}/{{ index .Match 3 }}"
            additional "q 1 TXT {{ .Question.Name }} {{ .Question.Qtype }} : {{- .Question.Qclass -}} : {{ .Message.Id }} ; {{ .Name }}"
        }"#,
    )
    .expect(
        r#"ab12.a.test TXT CH => NOERROR aa; ab12.a.test. 12 CH TXT "a.test. 10.244.0.5" "ab12/ab/12/";;; q. 1 IN TXT "ab12.a.test." "16" ":3:" "77"
        C3-x.test ANY => NOERROR aa; C3-x.test. 3 IN TXT "test. 10.244.0.5" "c3-x/c/3/-x";;; q. 1 IN TXT "C3-x.test." "255" ":1:" "77""#,
    );
}

#[test]
fn records_of_each_kind_are_encoded() {
    for (written, expected) in [
        ("MX 10 mail.{{ .Name }}", "MX 10 mail.a.test."),
        ("SRV 1 2 3 {{ .Zone }}", "SRV 1 2 3 ."),
        ("AAAA 2001:db8::1", "AAAA 2001:db8::1"),
        (r#"TXT \"a;b\" \"\" c\059"#, r#"TXT "a;b" "" "c;""#),
        (r#"CAA 0 issue \"ca.test\""#, r"CAA \# 14 0005697373756563612e74657374"),
        ("HTTPS 1 . alpn=h2", r"HTTPS \# 10 00010000010003026832"),
        (r"TYPE999 \# 2 ab cd", r"TYPE999 \# 2 abcd"),
    ] {
        Server::with(&format!("template IN ANY {{\nanswer \"a.test {written}\"\n}}"))
            .expect(&format!("a.test NULL => NOERROR aa; a.test. 3600 IN {expected}"));
    }
}

#[test]
fn a_cname_is_followed_for_addresses() {
    Server::with(
        r#"kubernetes cluster.local
        template IN ANY cycle.test {
            answer "{{ .Name }} 9 IN CNAME {{ .Name }}"
        }
        template IN ANY test {
            match ^([^.]+)
            answer "{{ .Name }} 9 IN CNAME {{ index .Match 1 }}.apps.svc.cluster.local"
        }"#,
    )
    .expect(
        "web.test A => NOERROR aa; web.test. 9 IN CNAME web.apps.<svc>; web.apps.<svc> 5 IN A 10.96.0.7
        web.test AAAA => NOERROR aa; web.test. 9 IN CNAME web.apps.<svc>
        web.test SRV => NOERROR aa; web.test. 9 IN CNAME web.apps.<svc>
        none.test A => NOERROR aa; none.test. 9 IN CNAME none.apps.<svc>
        cycle.test A => SERVFAIL ede=0",
    );
}

#[test]
fn a_cname_whose_target_fails_comes_alone() {
    Server::with(
        r#"template IN ANY alias.test {
            answer "{{ .Name }} 9 IN CNAME broken.test"
        }
        template IN ANY broken.test {
            rcode SERVFAIL
        }"#,
    )
    .expect(
        "alias.test A => NOERROR aa; alias.test. 0 IN CNAME broken.test.
        alias.test AAAA => NOERROR aa; alias.test. 0 IN CNAME broken.test.",
    );
}

#[test]
fn a_clients_name_cannot_add_a_field_or_a_record() {
    Server::with(
        r#"template IN TXT {
            match ^(?P<x>.*)\.test\.$
            answer "t 1 IN TXT {{ .Group.x }} \"<{{ .Group.x }}>\" end"
        }
        template IN MX {
            match ^(?P<x>.*)\.test\.$
            answer "t 1 IN MX 5 {{ .Group.x }}.mail.test."
        }
        template IN A {
            match ^(?P<x>.*)\.test\.$
            answer "t {{ .Group.x }} IN A 192.0.2.1"
        }"#,
    )
    .expect(
        r#"a\"\032\"b.test TXT => NOERROR aa; t. 1 IN TXT "a\" \"b" "<a\" \"b>" "end"
        \010x\032A\0321;(.test TXT => NOERROR aa; t. 1 IN TXT "\010x a 1;(" "<\010x a 1;(>" "end"
        {{\.Name}}\\.test TXT => NOERROR aa; t. 1 IN TXT "{{.name}}\\" "<{{.name}}\\>" "end"
        evil\.\032;\\.test MX => NOERROR aa; t. 1 IN MX 5 evil\.\032\;\\.mail.test.
        5\032CNAME\032evil\.\032;.test A => SERVFAIL ede=0"#,
    );
}
