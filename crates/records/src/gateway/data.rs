//! Record data, from addresses and from the text of a DNSEndpoint.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use portolan_wire::Type;

use super::hostname::{normalized, parsed};
use crate::{AddressSet, DeclaredRecords};

/// The most records of one name and type, each of which a query for the name passes over.
pub(super) const MOST_RECORDS: usize = 1000;

/// The longest text of one TXT or CAA record. A 4096-bit DKIM key takes about 800 bytes.
const LONGEST_TEXT: usize = 16 << 10;

/// RFC 2181, 8.
const LONGEST_TTL: u32 = i32::MAX as u32;

/// One record, less its name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Datum {
    pub rtype: Type,
    /// 0 stands for the directive's.
    pub ttl: u32,
    pub data: Arc<[u8]>,
}

/// What a claim gives its name. The names of one object share it.
#[derive(Clone, Default)]
pub(super) struct Data {
    /// Only its IP addresses count.
    pub addresses: AddressSet,
    pub records: Arc<[Datum]>,
}

type DataParser = fn(&str) -> Option<Vec<u8>>;

impl Datum {
    pub fn is_address(&self) -> bool {
        matches!(self.rtype, Type::A | Type::AAAA)
    }
}

/// With no IP address, a load balancer's host name becomes an alias.
impl From<&AddressSet> for Data {
    fn from(addresses: &AddressSet) -> Self {
        if addresses.ip_count() > 0 {
            return Self { addresses: addresses.clone(), ..Self::default() };
        }
        let target = addresses.names().iter().find_map(|name| host(name));
        let alias = |target: Vec<u8>| Datum { rtype: Type::CNAME, ttl: 0, data: target.into() };
        Self { records: target.into_iter().map(alias).collect(), ..Self::default() }
    }
}

impl Data {
    /// The error says what is wrong with the records, and how to write them.
    pub fn of_declared(records: &DeclaredRecords) -> Result<Self, String> {
        let rtype = records.rtype.trim().parse().unwrap_or(Type::NULL);
        let (read, example): (DataParser, _) = match rtype {
            _ if records.targets.len() > MOST_RECORDS => {
                return Err(format!("it has over {MOST_RECORDS} targets for the name"));
            }
            Type::A => (ipv4, "192.0.2.1"),
            Type::AAAA => (ipv6, "2001:db8::1"),
            Type::CNAME if records.targets.len() > 1 => return Err("a CNAME has one target".into()),
            Type::CNAME => (host, "www.example.org"),
            Type::TXT => (strings, "text of up to 16 KiB"),
            Type::MX => (|text| numbers_and_host(text, 1), "10 mail.example.org"),
            Type::SRV => (|text| numbers_and_host(text, 3), "0 50 5060 sip.example.org"),
            Type::CAA => (property, "0 issue \"ca.example.org\""),
            _ => {
                let (rtype, known) =
                    (excerpt(&records.rtype), "A, AAAA, CNAME, TXT, MX, SRV or CAA");
                return Err(format!("the recordType {rtype:?} is not {known}"));
            }
        };
        let datum = |target: &String| match read(target) {
            Some(data) => Ok(Datum { rtype, ttl: records.ttl.min(LONGEST_TTL), data: data.into() }),
            None => Err(format!("{:?} is no {rtype} target, such as `{example}`", excerpt(target))),
        };
        let records = records.targets.iter().map(datum).collect::<Result<_, _>>()?;
        Ok(Self { records, ..Self::default() })
    }

    /// Whether it gives the name's location: an address, an alias or the like.
    pub fn locates(&self) -> bool {
        let locates = |datum: &Datum| datum.is_address() || datum.rtype == Type::CNAME;
        !self.addresses.is_empty() || self.records.iter().any(locates)
    }
}

/// Whether a client may learn from this type where a name is to be reached. These types must all
/// have one source, or a client would go round an object's address by another.
pub(crate) fn locating_type(rtype: Type) -> bool {
    matches!(rtype, Type::A | Type::AAAA | Type::CNAME | Type::HTTPS | Type::SVCB)
}

/// The start of a text that goes into a message.
pub(super) fn excerpt(text: &str) -> &str {
    &text[..text.floor_char_boundary(255)]
}

fn ipv4(text: &str) -> Option<Vec<u8>> {
    Some(text.trim().parse::<Ipv4Addr>().ok()?.octets().into())
}

fn ipv6(text: &str) -> Option<Vec<u8>> {
    Some(text.trim().parse::<Ipv6Addr>().ok()?.octets().into())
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

/// A CAA record's flags, tag and value, which may be in quotes (RFC 8659, 4.1).
fn property(text: &str) -> Option<Vec<u8>> {
    let (flags, rest) = text.trim().split_once(char::is_whitespace)?;
    let (tag, value) = rest.trim_start().split_once(char::is_whitespace)?;
    let value = value.trim_start();
    let value = value.strip_prefix('"').map_or(Some(value), |rest| rest.strip_suffix('"'))?;
    let head = [flags.parse().ok()?, tag.len().try_into().ok()?];
    let is_valid =
        tag.bytes().all(|byte| byte.is_ascii_alphanumeric()) && text.len() <= LONGEST_TEXT;
    is_valid.then(|| [&head, tag.as_bytes(), value.as_bytes()].concat())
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
