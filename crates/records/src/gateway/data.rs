//! Record data, from addresses and from the text of a DNSEndpoint.

use std::net::IpAddr;
use std::sync::Arc;

use portolan_wire::Type;

use super::hostname::{normalized, parsed};
use crate::{Address, DeclaredRecords};

/// The most records of one name and type, each of which a query for the name passes over.
pub(super) const MOST_RECORDS: usize = 1000;

/// The longest text of one TXT record. A 4096-bit DKIM key takes about 800 bytes.
const LONGEST_TEXT: usize = 16 << 10;

/// RFC 2181, 8.
const LONGEST_TTL: u32 = i32::MAX as u32;

/// One record, less its name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Datum {
    pub rtype: Type,
    /// 0 stands for the directive's.
    pub ttl: u32,
    pub data: Box<[u8]>,
}

/// The names of one object share their records.
pub(crate) type Data = Arc<[Datum]>;

type Reader = fn(&str) -> Option<Vec<u8>>;

impl Datum {
    fn of_ip(ip: IpAddr) -> Self {
        match ip {
            IpAddr::V4(v4) => Self { rtype: Type::A, ttl: 0, data: v4.octets().into() },
            IpAddr::V6(v6) => Self { rtype: Type::AAAA, ttl: 0, data: v6.octets().into() },
        }
    }

    /// Whether it says where the name is to be reached.
    pub fn locates(&self) -> bool {
        matches!(self.rtype, Type::A | Type::AAAA | Type::CNAME)
    }
}

pub(super) fn of_ips(ips: &[IpAddr]) -> Data {
    ips.iter().take(MOST_RECORDS).copied().map(Datum::of_ip).collect()
}

/// A load balancer's host name becomes an alias.
pub(super) fn of_balancer(addresses: &[Address]) -> Data {
    let datum = |address: &Address| match address {
        Address::Ip(ip) => Some(Datum::of_ip(*ip)),
        Address::Fqdn(name) => Some(Datum { rtype: Type::CNAME, ttl: 0, data: host(name)?.into() }),
    };
    addresses.iter().filter_map(datum).take(MOST_RECORDS).collect()
}

/// The error says what is wrong with the records, and how to write them.
pub(super) fn of_declared(records: &DeclaredRecords) -> Result<Data, String> {
    let rtype = records.rtype.trim().parse().unwrap_or(Type::NULL);
    let (read, example): (Reader, _) = match rtype {
        _ if records.targets.len() > MOST_RECORDS => {
            return Err(format!("it has over {MOST_RECORDS} targets for the name"));
        }
        Type::A => (|text| ip(text, Type::A), "192.0.2.1"),
        Type::AAAA => (|text| ip(text, Type::AAAA), "2001:db8::1"),
        Type::CNAME if records.targets.len() > 1 => return Err("a CNAME has one target".into()),
        Type::CNAME => (host, "www.example.org"),
        Type::TXT => (strings, "text of up to 16 KiB"),
        Type::MX => (|text| numbers_and_host(text, 1), "10 mail.example.org"),
        Type::SRV => (|text| numbers_and_host(text, 3), "0 50 5060 sip.example.org"),
        _ => {
            let rtype = excerpt(&records.rtype);
            return Err(format!("the recordType {rtype:?} is not A, AAAA, CNAME, TXT, MX or SRV"));
        }
    };
    let datum = |target: &String| match read(target) {
        Some(data) => Ok(Datum { rtype, ttl: records.ttl.min(LONGEST_TTL), data: data.into() }),
        None => Err(format!("{:?} is no {rtype} target, such as `{example}`", excerpt(target))),
    };
    records.targets.iter().map(datum).collect()
}

/// The start of a text that goes into a message.
pub(super) fn excerpt(text: &str) -> &str {
    &text[..text.floor_char_boundary(255)]
}

fn ip(text: &str, rtype: Type) -> Option<Vec<u8>> {
    let datum = Datum::of_ip(text.trim().parse().ok()?);
    (datum.rtype == rtype).then(|| datum.data.into())
}

fn host(text: &str) -> Option<Vec<u8>> {
    let name = normalized(text);
    let is_name = !name.starts_with('*') && name.parse::<IpAddr>().is_err();
    parsed(&name).filter(|_| is_name).map(|name| name.as_name().as_bytes().to_vec())
}

fn numbers_and_host(text: &str, count: usize) -> Option<Vec<u8>> {
    let (mut words, mut data) = (text.split_whitespace(), Vec::new());
    for _ in 0..count {
        data.extend(words.next()?.parse::<u16>().ok()?.to_be_bytes());
    }
    // The root says that there is no such service (RFC 2782, RFC 7505).
    data.extend(
        words.next().and_then(|word| if word == "." { Some(vec![0]) } else { host(word) })?,
    );
    words.next().is_none().then_some(data)
}

/// The text is taken as it is, in pieces of 255 bytes (RFC 1035, 3.3).
fn strings(text: &str) -> Option<Vec<u8>> {
    let mut data = Vec::new();
    for piece in text.as_bytes().chunks(255) {
        data.push(piece.len() as u8);
        data.extend(piece);
    }
    data.extend(text.is_empty().then_some(0));
    (text.len() <= LONGEST_TEXT).then_some(data)
}
