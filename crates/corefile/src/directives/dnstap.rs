//! `dnstap` sends a record of each query and reply to a receiver.

use std::fmt;
use std::path::PathBuf;

use super::{Block, LogPart};
use crate::line::{Line, Options};
use crate::values::{Host, HttpAddress, parse_http_address};

#[derive(Clone, Debug, PartialEq)]
pub struct Dnstap {
    /// The records go here.
    pub receiver: Receiver,
    /// They hold the DNS messages too.
    pub full: bool,
    /// The queue is this many times its usual size.
    pub queue: usize,
    /// Names the server in each record. With none, the host's name does.
    pub identity: Option<String>,
    /// The version in each record.
    pub version: String,
    /// The format of each record's `extra` field.
    pub extra: Vec<LogPart>,
    /// A TLS receiver may have any certificate.
    pub skipverify: bool,
}

/// Where a dnstap receiver listens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Receiver {
    /// It has this Unix socket.
    Unix(PathBuf),
    /// It takes TCP.
    Tcp(HttpAddress),
    /// It takes TLS.
    Tls(HttpAddress),
}

impl fmt::Display for Receiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unix(path) => path.display().fmt(f),
            Self::Tcp(address) => write!(f, "tcp://{address}"),
            Self::Tls(address) => write!(f, "tls://{address}"),
        }
    }
}

const OPTIONS: &Options<Dnstap> = &[
    ("identity", |tap, line| tap.identity = line.text("a name")),
    ("version", |tap, line| tap.version = line.text("a version").unwrap_or_default()),
    ("extra", |tap, line| tap.extra = LogPart::parse(&line.text("a format").unwrap_or_default())),
    ("skipverify", |tap, _| tap.skipverify = true),
];

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    if line.keyword("listen") {
        return line
            .abandon("`listen` is not supported; let the receiver listen, and name its socket");
    }
    let receiver = line.value("a receiver's socket", receiver);
    let full = line.keyword("full");
    if line.rest.len() == 3 && !full {
        // CoreDNS finds the two numbers by position, so any word may stand in the place of `full`.
        line.rest = &line.rest[1..];
    }
    // The size of the write buffer, which the queue makes needless.
    line.has_more().then(|| line.number(1..=1024));
    let mut tap = Dnstap {
        receiver: receiver.unwrap_or(Receiver::Unix(PathBuf::new())),
        full,
        queue: if line.has_more() { line.number(1..=4096) } else { 1 },
        identity: None,
        version: concat!("Portolan-", env!("CARGO_PKG_VERSION")).into(),
        extra: Vec::new(),
        skipverify: false,
    };
    line.options(&mut tap, OPTIONS);
    block.dnstap.push(tap);
}

fn receiver(text: &str) -> Result<Receiver, String> {
    let address = |text: &str| {
        let mut address = parse_http_address(text.trim_end_matches('/'))?;
        if address.host == Host::Any {
            address.host = Host::Name("localhost".into());
        }
        Ok(address)
    };
    match text.split_once("://").unwrap_or(("unix", text)) {
        ("unix", path) if !path.is_empty() => Ok(Receiver::Unix(path.into())),
        ("tcp", rest) => address(rest).map(Receiver::Tcp),
        ("tls", rest) => address(rest).map(Receiver::Tls),
        _ => Err("write a path, `tcp://HOST:PORT` or `tls://HOST:PORT`".into()),
    }
}
