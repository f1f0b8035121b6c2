//! The directives that answer from the Corefile itself.

use super::{Case, Difference};

pub const CASES: &[Case] = &[
    Case {
        name: "hosts",
        corefile: ". {
            hosts NodeHosts {
                192.0.2.21 node-1 inline.test
                ttl 60
                reload 15s
                fallthrough example in-addr.arpa
            }
            forward . /etc/resolv.conf
        }",
        files: &[(
            "NodeHosts",
            "192.0.2.20\tnode-1 Node-1.Test # caf\u{e9}\r\n2001:db8::20 node-1\r\nbad line\r\n\
             192.0.2.22 twice.test\r\n192.0.2.22 twice.test\r\n192.0.2.23 *.wild.test\r\n",
        )],
        same: "node-1 A => A 192.0.2.20, A 192.0.2.21
            node-1 AAAA => AAAA 2001:db8::20
            node-1.test A => A 192.0.2.20
            inline.test AAAA => NODATA
            inline.test MX => NODATA
            -x 192.0.2.20 => PTR node-1., PTR node-1.test.
            -x 2001:db8::20 => PTR node-1.
            -x 192.0.2.9 => PTR nine.example.
            www.example A => A 192.0.2.1
            none.test A => SERVFAIL",
        differences: &[
            Difference {
                question: "twice.test A",
                ours: "A 192.0.2.22",
                reason: "a repeated entry gives one record (RFC 2181, 5)",
            },
            Difference {
                question: "a.wild.test A",
                ours: "A 192.0.2.23",
                reason: "wildcards came after CoreDNS 1.8.4",
            },
        ],
        ..Case::PLAIN
    },
    Case {
        name: "hosts with zones and no_reverse",
        corefile: ". {
            hosts missing-file test {
                192.0.2.9 nine.test www.example
                no_reverse
            }
            forward . /etc/resolv.conf
        }",
        same: "nine.test A => A 192.0.2.9
            www.example A => A 192.0.2.1
            -x 192.0.2.9 => PTR nine.example.",
        ..Case::PLAIN
    },
    Case {
        name: "template",
        corefile: r#". {
            template IN A ip.test {
                match ^never "^ip-(?P<a>\d+)-(?P<b>[0-9]{1,3})[.]"
                answer "{{ .Name }} 60 {{ .Class }} {{ .Type }} 192.0.{{ .Group.a }}.{{ index .Match 2 }}"
                additional "ns.{{ .Zone }} A 192.0.2.53"
                fallthrough
            }
            template ANY ANY ip.test {
                match "^(?:[^.]+\.){4,}$"
                rcode NXDOMAIN
                authority "{{ .Zone }} 45 IN SOA ns.{{ .Zone }} ops.test (7 15m 300 1d 45)"
            }
            template IN TXT who.test {
                answer "{{ .Name }} 0 IN TXT \"from {{ .Remote }}\" {{ .Question.Name }}"
            }
            template IN MX mail.test {
                answer "{{ .Name }} 5 IN MX 10 a.{{ .Name }}" "{{ .Name }} 5 IN MX 20 b.test"
            }
            template IN CAA ca.test {
                answer "{{ .Name }} 5 IN CAA 0 issue \"ca.example\""
            }
            template IN ANY to.test {
                match ^([a-z]+)\.
                answer "{{ .Name }} 9 IN CNAME {{ index .Match 1 }}.example"
            }
            template ANY AAAA {
                rcode NOERROR
            }
            forward . /etc/resolv.conf
        }"#,
        same: r#"ip-2-7.ip.test A => A 192.0.2.7
            ip-2-999.ip.test A => SERVFAIL
            a.b.ip.test TXT => NXDOMAIN
            who.test TXT -b 10.244.0.5 => TXT "from 10.244.0.5" "who.test."
            a\;b\032c.who.test TXT => TXT "from 127.0.0.1" "a;b c.who.test."
            mail.test MX => MX 10 a.mail.test., MX 20 b.test.
            mail.test ANY => MX 10 a.mail.test., MX 20 b.test.
            ca.test CAA => CAA 0 issue "ca.example"
            www.to.test A => CNAME www.example., A 192.0.2.1
            none.to.test A => CNAME none.example.
            www.to.test MX => CNAME www.example.
            both.example AAAA => NODATA
            both.example A => A 192.0.2.2"#,
        ..Case::PLAIN
    },
    Case {
        name: "chaos and any",
        corefile: ". {
            chaos 1.2.3 zed amy
            any
            forward . /etc/resolv.conf
        }",
        same: r#"version.bind TXT CH => TXT "1.2.3"
            version.server TXT CH => TXT "1.2.3"
            authors.bind TXT CH => TXT "amy", TXT "zed"
            version.bind TXT => NXDOMAIN
            none.example ANY => HINFO "ANY obsoleted" "See RFC 8482"
            www.example A => A 192.0.2.1"#,
        ..Case::PLAIN
    },
];
