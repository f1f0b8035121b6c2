//! A zone that Knot signs, served from a transfer and from a file.

use anyhow::{Result, ensure};
use testbed::authority::{self, KNOT, Role, Security, Zone};
use testbed::sandbox;
use testbed::server::{Launch, Server};

use super::{transferred, zone};

const RECORDS: &str = "alias CNAME www\n*.wild A 192.0.2.80\nown.wild TXT a\n*.aliases CNAME www
a.empty A 192.0.2.7\nold DNAME wild\nmail MX 1 www\ndangling CNAME none
open NS ns.open\nns.open A 192.0.2.8\nsafe NS ns.other.test.
safe DS 1 13 2 abcdabcdabcdabcdabcdabcdabcdabcdabcdabcdabcdabcdabcdabcdabcdabcd\n";

const QUESTIONS: &str = "www A, WWW TXT, none A, a.b.none A, zzz A, empty A, b.empty A, alias A, \
    alias TXT, alias NSEC, a.wild A, a.b.wild TXT, a.own.wild A, a.aliases A, a.old A, mail MX, \
    dangling A, a.open A, open DS, a.safe A, safe DS";

/// The reply's status and records. Knot does not add the zone's own NS records to an answer.
fn essence(server: &Server, question: &str) -> Result<Vec<String>> {
    let reply = server.dig(question)?;
    let sections =
        [("answer", reply.answer), ("authority", reply.authority), ("more", reply.additional)];
    let records = sections.into_iter().flat_map(|(section, records)| {
        records.into_iter().map(move |record| format!("{section} {record}").to_lowercase())
    });
    let own = ["authority z.test. 60 in ns ", "authority z.test. 60 in rrsig ns "];
    let is_own = |line: &String| own.iter().any(|start| line.starts_with(start));
    let mut lines = Vec::from_iter(records.filter(|line| !is_own(line)).chain([reply.status]));
    lines.sort();
    Ok(lines)
}

pub fn as_knot_serves_it() -> Result<()> {
    let (dir, primary) = (sandbox::scratch("zones")?, sandbox::address());
    let corefile = format!("z.test {{\nsecondary {{\ntransfer from {primary}\n}}\n}}");
    let copy = Launch::portolan().corefile(&corefile).start()?;
    sandbox::write(dir.join("z.test"), zone(1, "192.0.2.1") + RECORDS)?;
    let zones = [Zone { origin: "z.test", role: Role::PrimaryOf(copy.address) }];
    let launch = Launch::binary("knot", KNOT.program).at(primary);
    let security = Security { key: None, signs_zones: true };
    let knot = authority::knot_with(launch, primary, &dir, &zones, security).start()?;
    copy.eventually("www.z.test A", "A 192.0.2.1")?;

    let text = transferred(&knot, "z.test AXFR")?.join("\n");
    ensure!(text.contains(" RRSIG "), "Knot did not sign the zone");
    let file = Launch::portolan().corefile("z.test {\nfile db\n}").file("db", &text).start()?;
    let questions = QUESTIONS.split(", ").map(|question| question.replace(' ', ".z.test "));
    for question in questions.chain(["z.test DNSKEY".into(), "z.test A".into()]) {
        for question in [format!("{question} +dnssec"), question] {
            let theirs = essence(&knot, &question)?;
            for ours in [essence(&copy, &question)?, essence(&file, &question)?] {
                ensure!(ours == theirs, "{question}\nPortolan: {ours:#?}\nKnot: {theirs:#?}");
            }
        }
    }
    Ok(())
}
