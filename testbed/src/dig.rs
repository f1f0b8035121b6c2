//! Asks with the real `dig`, and reads what it prints.

use std::fmt;
use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};

use crate::{process, tools, wait};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Record {
    pub name: String,
    pub ttl: u32,
    pub class: String,
    pub rtype: String,
    pub data: String,
}

#[derive(Clone, Debug, Default)]
pub struct Response {
    /// `NOERROR`, `NXDOMAIN` and so on.
    pub status: String,
    pub flags: Vec<String>,
    pub answer: Vec<Record>,
    pub authority: Vec<Record>,
    pub additional: Vec<Record>,
    /// The message's length in bytes.
    pub size: usize,
    /// All that `dig` printed, for anything else.
    pub text: String,
}

/// Asks once. `question` is `dig`'s own arguments: `"web.default.svc.cluster.local SRV +tcp"`.
pub fn dig(server: SocketAddr, question: &str) -> Result<Response> {
    let mut dig = tools::DIG.command();
    dig.args(["-r", "+tries=1", "+timeout=15", "+noednsnegotiation", "+nosplit"]);
    dig.args([format!("@{}", server.ip()), format!("-p{}", server.port())]);
    Response::parse(&process::output(dig.args(question.split_whitespace()))?)
}

/// Asks once, and checks the reply with [`Response::expect`].
pub fn expect(server: SocketAddr, question: &str, expected: &str) -> Result<Response> {
    let response = dig(server, question)?;
    response.expect(expected).with_context(|| format!("dig {question}"))?;
    Ok(response)
}

/// Asks until the reply is as expected.
pub fn eventually(server: SocketAddr, question: &str, expected: &str) -> Result<Response> {
    wait::until("the answer to change", || expect(server, question, expected))
}

impl Response {
    /// Reads the output of `dig`, wherever it ran.
    pub fn parse(text: &str) -> Result<Self> {
        let mut response = Self { text: text.to_owned(), ..Self::default() };
        let mut heading = "";
        for line in text.lines() {
            if let Some((_, rest)) = line.split_once(", status: ") {
                response.status = rest.split(',').next().unwrap_or_default().to_owned();
            } else if let Some(rest) = line.strip_prefix(";; flags:") {
                let flags = rest.split(';').next().unwrap_or_default();
                response.flags = flags.split_whitespace().map(str::to_owned).collect();
            } else if let Some(size) = line.strip_prefix(";; MSG SIZE  rcvd: ") {
                response.size = size.parse()?;
            } else if line.is_empty() || line.starts_with(';') {
                heading = line;
            } else {
                let section = match heading {
                    ";; ANSWER SECTION:" => &mut response.answer,
                    ";; AUTHORITY SECTION:" => &mut response.authority,
                    ";; ADDITIONAL SECTION:" => &mut response.additional,
                    _ => continue,
                };
                section.push(Record::parse(line).with_context(|| format!("odd record: {line}"))?);
            }
        }
        ensure!(!response.status.is_empty(), "dig printed no reply:\n{text}");
        Ok(response)
    }

    pub fn has_flag(&self, flag: &str) -> bool {
        self.flags.iter().any(|set| set == flag)
    }

    /// The data of each answer record, in the reply's order.
    pub fn data(&self) -> Vec<&str> {
        self.answer.iter().map(|record| record.data.as_str()).collect()
    }

    /// The status unless it is NOERROR, and each answer's type and data; `NODATA` for neither.
    pub fn summary(&self) -> String {
        let status = (self.status != "NOERROR").then(|| self.status.clone());
        let records = self.answer.iter().map(|record| format!("{} {}", record.rtype, record.data));
        let parts: Vec<_> = status.into_iter().chain(records).collect();
        if parts.is_empty() { "NODATA".to_owned() } else { parts.join(", ") }
    }

    /// Checks the [summary](Self::summary), in any order: `"A 10.0.0.1, A 10.0.0.2"`, `"NXDOMAIN"`.
    pub fn expect(&self, expected: &str) -> Result<()> {
        let sorted = |text: &str| {
            let mut parts: Vec<_> = text.split(',').map(|part| part.trim().to_owned()).collect();
            parts.sort();
            parts
        };
        let summary = self.summary();
        ensure!(sorted(&summary) == sorted(expected), "expected {expected}, but got {summary}");
        Ok(())
    }
}

impl Record {
    /// Reads `name ttl class type data`.
    pub fn parse(line: &str) -> Option<Self> {
        let mut words = line.split_whitespace().map(str::to_owned);
        let (name, ttl) = (words.next()?, words.next()?.parse().ok()?);
        let (class, rtype) = (words.next()?, words.next()?);
        Some(Self { name, ttl, class, rtype, data: words.collect::<Vec<_>>().join(" ") })
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, ttl, class, rtype, data } = self;
        write!(f, "{name} {ttl} {class} {rtype} {data}")
    }
}
