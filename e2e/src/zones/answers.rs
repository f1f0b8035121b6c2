//! Gives Portolan and CoreDNS the same zone file.

use anyhow::Result;
use testbed::compare::{Difference, compare};
use testbed::server::Launch;
use testbed::upstream::Upstream;

use super::EXAMPLE;

/// Both give each of these questions, in `z.test`, this answer.
const SAME: &str = "mail A => A 192.0.2.25
    mail AAAA => AAAA 2001:db8::25
    mail TXT => NODATA
    none A => NXDOMAIN
    _tcp A => NODATA
    _smtp._tcp SRV => SRV 0 5 25 mail.z.test.
    caa CAA => CAA 0 issue \"ca.test\"
    www A => CNAME web.z.test., CNAME mail.z.test., A 192.0.2.25
    www CNAME => CNAME web.z.test.
    www TXT => CNAME web.z.test., CNAME mail.z.test.
    to-wild A => CNAME a.wild.z.test., A 192.0.2.80
    to-outside A => CNAME www.example., A 192.0.2.1
    a.b.wild A => A 192.0.2.80
    a.wild AAAA => NODATA
    own.wild A => NODATA
    app.wild A => A 192.0.2.80
    a.app.wild A => A 192.0.2.80
    a.own.wild A => NXDOMAIN
    a.alias A => CNAME mail.z.test., A 192.0.2.25
    a.child A => NODATA
    ns.child A => NODATA
    a.old A => DNAME wild.z.test., CNAME a.wild.z.test., A 192.0.2.80
    old A => NODATA";

const DIFFERENCES: &[Difference<'_>] = &[
    Difference {
        question: "MAIL.z.test A",
        ours: "A 192.0.2.25",
        reason: "the owner has the question's letter case",
    },
    Difference {
        question: "host-3.z.test A",
        ours: "A 192.0.2.103",
        reason: "`$TTL` holds for `$GENERATE` too, as in BIND",
    },
    Difference {
        question: "z.test MX",
        ours: "MX 10 mail.z.test., MX 20 mail.z.test.",
        reason: "a target that is named twice has its addresses added once",
    },
    Difference {
        question: "ping.z.test A",
        ours: "SERVFAIL",
        reason: "a cycle of aliases is an error (RFC 1034, 3.6.2)",
    },
    Difference {
        question: "mail.z.test ANY",
        ours: "A 192.0.2.25",
        reason: "ANY gets one set of records (RFC 8482, 4.1)",
    },
];

pub fn beside_coredns() -> Result<()> {
    let _world =
        Upstream::start_at(testbed::sandbox::NAMESERVER, "www.example. 300 IN A 192.0.2.1")?;
    // CoreDNS gives a denial the SOA's own TTL, so here the two numbers are made the same.
    let zone = EXAMPLE.replace("60 ) ; denials", "300 )");
    let corefile = ". {\nfile db z.test\nforward . /etc/resolv.conf\n}";
    let start = |launch: Launch| launch.corefile(corefile).file("db", &zone).start();
    let (ours, theirs) = (start(Launch::portolan())?, start(Launch::coredns())?);
    let rows = SAME.lines().filter_map(|line| line.trim().split_once(" => "));
    let rows: Vec<_> = rows.map(|(ask, answer)| (ask.replace(' ', ".z.test "), answer)).collect();
    let asked = rows.iter().map(|(question, _)| question.as_str());
    let asked: Vec<_> =
        asked.chain(["z.test NS", "z.test SOA", "z.test TXT", "svc.z.test HTTPS"]).collect();
    compare(ours.address, theirs.address, &asked, DIFFERENCES)?;
    rows.iter().try_for_each(|(question, answer)| ours.expect(question, answer).map(drop))
}
