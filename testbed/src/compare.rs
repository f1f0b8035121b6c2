//! Asks Portolan and CoreDNS the same questions, and allows only listed differences.

use std::net::SocketAddr;

use anyhow::{Result, ensure};

use crate::dig::{Record, Response, dig};
use crate::{process, tools};

/// The version of CoreDNS that the lists of differences describe.
const LISTED_VERSION: &str = "CoreDNS-1.8.4";

/// A question on which the two disagree.
pub struct Difference<'a> {
    /// Arguments for `dig`.
    pub question: &'a str,
    /// What Portolan must say, as for [`Response::expect`].
    pub ours: &'a str,
    pub reason: &'a str,
}

/// Fails unless the servers agree on each of `same`, and disagree as listed on `differences`.
///
/// Replies agree if their status, AA and TC flags, and answer and additional records do, TTLs
/// included, and if a denial has the same SOA in both. Left out are the order of records; the
/// SOA's serial, which is CoreDNS's clock; SRV weights, which CoreDNS divides until they reach 0;
/// and the RA flag, which it leaves clear even where it forwards.
pub fn compare(
    portolan: SocketAddr,
    coredns: SocketAddr,
    same: &[&str],
    differences: &[Difference<'_>],
) -> Result<()> {
    let mut problems = Vec::new();
    for question in same {
        let (ours, theirs) = (essence(dig(portolan, question)?), essence(dig(coredns, question)?));
        if ours != theirs {
            problems.push(format!("{question}\n  Portolan: {ours}\n  CoreDNS:  {theirs}"));
        }
    }
    let is_listed_version = !differences.is_empty()
        && process::output(tools::COREDNS.command().arg("-version"))?.contains(LISTED_VERSION);
    for Difference { question, ours, reason } in differences {
        let reply = dig(portolan, question)?;
        if let Err(error) = reply.expect(ours) {
            problems.push(format!("{question}: {error}"));
        } else if is_listed_version && essence(reply) == essence(dig(coredns, question)?) {
            problems.push(format!("{question}: they agree, though it is listed because {reason}"));
        }
    }
    ensure!(problems.is_empty(), "unlisted differences:\n{}", problems.join("\n"));
    Ok(())
}

fn essence(mut response: Response) -> String {
    response.flags.retain(|flag| flag == "aa" || flag == "tc");
    if !response.answer.is_empty() {
        response.authority.clear();
    }
    let Response { status, flags, answer, authority, additional, .. } = response;
    let [answer, authority, additional] = [answer, authority, additional].map(|section| {
        let mut records: Vec<_> = section.into_iter().map(comparable).collect();
        records.sort();
        records.join(", ")
    });
    format!(
        "{status} {flags:?} answer [{answer}] authority [{authority}] additional [{additional}]"
    )
}

fn comparable(mut record: Record) -> String {
    let mut fields: Vec<_> = record.data.split(' ').collect();
    match record.rtype.as_str() {
        "SOA" => fields[2] = "serial",
        "SRV" => fields[1] = "weight",
        _ => {}
    }
    record.data = fields.join(" ");
    record.to_string()
}
