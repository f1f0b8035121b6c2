//! `rewrite edns0`: the options that go upstream.

use portolan_wire::Options;

use crate::line::Line;
use crate::values::MetaLabel;

const MAX_DATA: usize = 512;

/// A rule about the options that have one code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EdnsRule {
    /// The options' code.
    pub code: u16,
    /// When the rule applies.
    pub action: EdnsAction,
    /// The option gets this data. It is empty under `unset`.
    pub data: EdnsData,
}

/// What a rule does, which may depend on whether the query has the option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EdnsAction {
    /// It replaces the option, or adds it.
    Set,
    /// It replaces the option if the query has it.
    Replace,
    /// It adds the option.
    Append,
    /// It removes the option.
    Unset,
}

/// The data of an option.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EdnsData {
    /// It is these bytes.
    Fixed(Vec<u8>),
    /// It is the client's network, with these prefix lengths for IPv4 and IPv6.
    Subnet(u8, u8),
    /// `{qname}` is the name as text.
    Name,
    /// `{qtype}` is the type, in two bytes.
    Type,
    /// `{client_ip}` is the client's address, in 4 or 16 bytes.
    ClientIp,
    /// `{client_port}` is the client's port, in two bytes.
    ClientPort,
    /// `{protocol}` is `udp` or `tcp`.
    Protocol,
    /// `{server_ip}` is the address that was asked.
    ServerIp,
    /// `{server_port}` is the port that was asked.
    ServerPort,
    /// `{LABEL}` is a metadata label's value. If it has none, the rule does not apply.
    Meta(MetaLabel),
}

pub(super) fn read(line: &mut Line<'_, '_>) -> Option<EdnsRule> {
    let kinds = [("local", None), ("nsid", Some(Options::NSID)), ("subnet", Some(Options::SUBNET))];
    let known = line.choice(&kinds)?;
    let action = line.choice(&[
        ("set", EdnsAction::Set),
        ("replace", EdnsAction::Replace),
        ("append", EdnsAction::Append),
        ("unset", EdnsAction::Unset),
    ])?;
    let code = known.or_else(|| line.value("an option's code, such as 0xffee", code))?;
    let data = match known {
        _ if action == EdnsAction::Unset => EdnsData::Fixed(Vec::new()),
        None => line.value("an option's data", data)?,
        Some(Options::SUBNET) => EdnsData::Subnet(line.number(0..=32), line.number(0..=128)),
        Some(_) => EdnsData::Fixed(Vec::new()),
    };
    // `revert` needs no work: a reply never shows an option that a rule set.
    line.keyword("revert");
    Some(EdnsRule { code, action, data })
}

fn code(text: &str) -> Result<u16, String> {
    let number = crate::values::parse_unsigned(text, 0);
    number.and_then(|number| number.try_into().ok()).ok_or_else(String::new)
}

fn data(text: &str) -> Result<EdnsData, String> {
    let Some(variable) = text.strip_prefix('{').and_then(|text| text.strip_suffix('}')) else {
        let bytes = text.strip_prefix("0x").map_or(Some(text.into()), crate::values::parse_hex);
        return match bytes.ok_or("after `0x`, write two hexadecimal digits for each byte")? {
            bytes if bytes.len() > MAX_DATA => Err(format!("it is longer than {MAX_DATA} bytes")),
            bytes => Ok(EdnsData::Fixed(bytes)),
        };
    };
    Ok(match variable {
        "qname" => EdnsData::Name,
        "qtype" => EdnsData::Type,
        "client_ip" => EdnsData::ClientIp,
        "client_port" => EdnsData::ClientPort,
        "protocol" => EdnsData::Protocol,
        "server_ip" => EdnsData::ServerIp,
        "server_port" => EdnsData::ServerPort,
        label if label.contains('/') => EdnsData::Meta(MetaLabel::parse(label)),
        _ => {
            return Err("the variables are qname, qtype, client_ip, client_port, protocol, \
                        server_ip, server_port and metadata labels"
                .into());
        }
    })
}
