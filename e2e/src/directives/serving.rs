//! The grammar, and the directives that pass answers along.

use super::{Case, Difference};

pub const CASES: &[Case] = &[
    Case {
        name: "keys, snippets, imports and variables",
        corefile: "\u{feff}(outside) {\r
            \tforward . /etc/resolv.conf # caf\u{e9}\r
            }\r
            dns://example,\r
            192.0.2.0/23 {\r
            \timport outside\r
            \timport *.override\r
            }\r
            import *.server\r
            empty {\r
            }\r\n",
        files: &[("stub.server", "stub www.example {\n forward . \"{$STUB}\"\n}\n")],
        same: "both.example A => A 192.0.2.2
            www.example A => A 198.51.100.77
            a.stub A => A 198.51.100.78
            -x 192.0.2.9 => PTR nine.example.
            -x 192.0.3.9 => NXDOMAIN
            -x 192.0.4.9 => REFUSED
            other A => REFUSED",
        ..Case::PLAIN
    },
    Case {
        name: "forward",
        corefile: ". {
            forward example /etc/resolv.conf {
                except corp.example
                force_tcp
                policy sequential
                max_fails 3
                health_check 1s no_rec
                expire 5s
                max_concurrent 100
            }
        }",
        same: "www.example A => A 192.0.2.1
            WWW.example MX +tcp => MX 10 mail.example.
            alias.example A => CNAME www.example., A 192.0.2.1
            www.example AAAA => NODATA
            none.example A => NXDOMAIN
            wiki.corp.example A => SERVFAIL
            other A => SERVFAIL",
        ..Case::PLAIN
    },
    Case {
        name: "cache",
        corefile: ". {
            cache 100 {
                denial 2048 20
            }
            hosts /dev/null test {
                192.0.2.5 local.test
            }
            forward . /etc/resolv.conf
        }",
        same: "www.example A => A 192.0.2.1
            none.example A => NXDOMAIN
            www.example AAAA => NODATA
            local.test A => A 192.0.2.5",
        differences: &[Difference {
            question: "brief.example A",
            ours: "A 192.0.2.3",
            reason: "CoreDNS raises a TTL under 5 s even though no minimum is written",
        }],
        ..Case::PLAIN
    },
    Case {
        name: "bufsize and loadbalance",
        corefile: r#". {
            bufsize 512
            loadbalance
            template IN TXT {
                match ^(.*)$
                answer "{{ .Name }} 5 IN TXT a {{ .Name }} {{ .Name }} {{ .Name }} {{ .Name }}"
            }
            hosts /dev/null test {
                192.0.2.1 three.test
                192.0.2.2 three.test
                192.0.2.3 three.test
            }
            forward . /etc/resolv.conf
        }"#,
        same: "three.test A => A 192.0.2.1, A 192.0.2.2, A 192.0.2.3
            alias.example A => CNAME www.example., A 192.0.2.1
            a-name-that-is-long-enough-that-five-of-it.do-not-fit-in-512-bytes.but-do-fit-in-what-the-client-offers.test TXT +bufsize=4096 +ignore => NODATA",
        ..Case::PLAIN
    },
    Case {
        name: "acl",
        corefile: ". {
            acl corp.example {
                allow net 10.244.0.0/16
                block
            }
            acl {
                filter type AAAA
                block type MX TXT net 127.0.0.1
            }
            forward . /etc/resolv.conf
        }",
        same: "wiki.corp.example A => REFUSED
            wiki.corp.example A -b 10.244.0.5 => A 192.0.2.4
            both.example A => A 192.0.2.2
            both.example AAAA => NODATA
            www.example MX => REFUSED
            www.example MX -b 10.244.0.5 => MX 10 mail.example.",
        ..Case::PLAIN
    },
    Case {
        name: "dns64",
        corefile: ". {
            dns64 {
                prefix 2001:db8:100::/40
            }
            kubernetes cluster.local
            forward . /etc/resolv.conf
        }",
        at: std::net::IpAddr::V6(std::net::Ipv6Addr::LOCALHOST),
        same: "www.example AAAA => AAAA 2001:db8:1c0:2:1::
            alias.example AAAA => CNAME www.example., AAAA 2001:db8:1c0:2:1::
            both.example AAAA => AAAA 2001:db8::2
            none.example AAAA => NXDOMAIN
            corp.example AAAA => NODATA
            www.example A => A 192.0.2.1
            web.apps.<svc> AAAA => AAAA 2001:db8:10a:6001:7::",
        ..Case::PLAIN
    },
    Case {
        name: "dns64 translate_all",
        corefile: ". {
            dns64 {
                translate_all
            }
            forward . /etc/resolv.conf
        }",
        at: std::net::IpAddr::V6(std::net::Ipv6Addr::LOCALHOST),
        same: "both.example AAAA => AAAA 64:ff9b::c000:202",
        ..Case::PLAIN
    },
];
