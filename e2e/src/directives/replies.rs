//! The small directives that make or trim a reply.

use super::{Case, Difference};

pub const CASES: &[Case] = &[
    Case {
        name: "local",
        corefile: ". {
            local
            forward . /etc/resolv.conf
        }",
        same: "localhost A => A 127.0.0.1
            localhost AAAA => AAAA ::1
            localhost NS => NS localhost.
            localhost MX => NODATA
            localhost.example A => A 127.0.0.1
            localhost.example TXT => NODATA
            0.in-addr.arpa SOA => SOA localhost. root.localhost. 1 0 0 0 604800
            1.0.0.127.in-addr.arpa PTR => PTR localhost.
            1.0.0.127.in-addr.arpa A => NODATA
            2.0.0.127.in-addr.arpa PTR => NXDOMAIN
            www.example A => A 192.0.2.1",
        differences: &[
            Difference {
                question: "app.localhost A",
                ours: "A 127.0.0.1",
                reason: "CoreDNS denies the names below localhost, as far as 1.13",
            },
            Difference {
                question: "0.127.in-addr.arpa PTR",
                ours: "NODATA",
                reason: "CoreDNS says NXDOMAIN, which denies the names below it (RFC 8020)",
            },
        ],
        ..Case::PLAIN
    },
    Case {
        name: "whoami, nsid, cancel and trace",
        corefile: ". {
            whoami
            nsid one
            cancel
            trace 127.0.0.1:9411
        }",
        same: "a.test A +nsid -b 10.244.0.5#4001 => NODATA
            . TXT -b 10.244.0.5#4002 => NODATA",
        ..Case::PLAIN
    },
    Case {
        name: "minimal",
        corefile: ". {
            minimal
            kubernetes cluster.local
            forward . /etc/resolv.conf
        }",
        same: "_http._tcp.web.apps.<svc> SRV => SRV 0 100 80 web.apps.<svc>
            web.apps.<svc> AAAA => NODATA
            none.apps.<svc> A => NXDOMAIN
            alias.example A => CNAME www.example., A 192.0.2.1",
        ..Case::PLAIN
    },
    Case {
        name: "rewrite edns0",
        corefile: ". {
            rewrite continue edns0 subnet set 24 56
            rewrite edns0 local set 0xffee {client_ip}
            forward . /etc/resolv.conf
        }",
        same: "www.example A => A 192.0.2.1
            www.example A +subnet=198.51.100.0/24 => A 192.0.2.1
            none.example A => NXDOMAIN",
        ..Case::PLAIN
    },
];
