//! The directives that ask another question than the client did.

use super::{Case, Difference};

pub const CASES: &[Case] = &[
    Case {
        name: "rewrite name",
        corefile: r". {
            # CoreDNS 1.8.4 gives the client its own question back only if a rule edits the reply.
            rewrite continue ttl regex . 50
            rewrite name login.test web.apps.svc.cluster.local
            rewrite name exact away.test alias.example
            rewrite name suffix .plain .apps.svc.cluster.local
            rewrite name prefix home www
            rewrite name substring .prod .apps
            rewrite stop {
                name regex ^(.*)-(.*)\.test\.$ {1}.{2}.svc.cluster.local
                answer name ^(.*)\.(.*)\.svc\.cluster\.local\.$ {1}-{2}.test
            }
            rewrite stop {
                name regex ^(.*)\.mirror\.$ {1}.example
                answer name ^(.*)\.example\.$ {1}.mirror
                answer value ^(.*)\.example\.$ {1}.mirror
            }
            rewrite name regex ^(.*)\.twice\.$ {1}{1}.example
            kubernetes cluster.local
            forward . /etc/resolv.conf
        }",
        same: "login.test A => A 10.96.1.7
            login.test AAAA => NODATA
            away.test A => CNAME www.example., A 192.0.2.1
            web.plain A => A 10.96.1.7
            none.plain A => NXDOMAIN
            home.example A => A 192.0.2.1
            homes.example A => NXDOMAIN
            web.prod.<svc> A => A 10.96.1.7
            db-data.test A => A 10.96.1.8
            www.mirror MX => MX 10 mail.mirror.
            alias.mirror A => CNAME www.mirror., A 192.0.2.1
            a-label-that-is-too-long-when-doubled.twice A => SERVFAIL",
        ..Case::PLAIN
    },
    Case {
        name: "rewrite with answer auto",
        corefile: ". {
            rewrite name suffix .old.test .example answer auto
            rewrite name prefix home www answer auto
            forward . /etc/resolv.conf
        }",
        same: "www.old.test A => A 192.0.2.1
            home.example A => A 192.0.2.1",
        ..Case::PLAIN
    },
    Case {
        name: "rewrite type and ttl",
        corefile: ". {
            rewrite continue ttl regex ^both 77
            rewrite continue name copy.test both.example
            rewrite continue ttl suffix corp.example 5
            rewrite continue ttl www.example 9
            rewrite stop type HINFO TXT
            forward . /etc/resolv.conf
        }",
        same: r#"both.example A => A 192.0.2.2
            copy.test A => A 192.0.2.2
            wiki.corp.example A => A 192.0.2.4
            none.corp.example A => NXDOMAIN
            www.example HINFO => TXT "outside""#,
        ..Case::PLAIN
    },
    Case {
        name: "autopath from a file",
        corefile: ". {
            autopath search.conf
            kubernetes cluster.local
            forward . /etc/resolv.conf
        }",
        files: &[("search.conf", "search apps.svc.cluster.local svc.cluster.local corp.example\n")],
        same: "web.apps.<svc> A => A 10.96.1.7
            db.data.apps.<svc> A => CNAME db.data.<svc>, A 10.96.1.8
            db.data.apps.<svc> AAAA => NODATA
            wiki.apps.<svc> A => CNAME wiki.corp.example., A 192.0.2.4
            alias.example.apps.<svc> A => CNAME alias.example., CNAME www.example., A 192.0.2.1
            none.apps.<svc> A => NXDOMAIN
            wiki.data.<svc> A => NXDOMAIN",
        differences: &[
            Difference {
                question: "outside.apps.svc.cluster.local A",
                ours: "CNAME www.example., A 192.0.2.1",
                reason: "CoreDNS gives an alias that the first domain has a second CNAME",
            },
            Difference {
                question: "apps.svc.cluster.local A",
                ours: "NODATA",
                reason: "CoreDNS fails on the first search domain itself",
            },
        ],
        ..Case::PLAIN
    },
    Case {
        name: "autopath @kubernetes",
        corefile: ". {
            autopath @kubernetes
            kubernetes cluster.local {
                pods verified
            }
            forward . /etc/resolv.conf
        }",
        same: "db.data.apps.<svc> A -b 10.244.0.5 => CNAME db.data.<svc>, A 10.96.1.8
            none.example.apps.<svc> A -b 10.244.0.5 => NXDOMAIN
            www.example.data.<svc> A -b 10.244.0.5 => NXDOMAIN
            www.example.apps.<svc> A => NXDOMAIN",
        differences: &[Difference {
            question: "www.example.apps.svc.cluster.local A -b 10.244.0.5",
            ours: "NXDOMAIN",
            reason: "CoreDNS gives an outside name for what may be the pod `www` of a Service",
        }],
        ..Case::PLAIN
    },
];
