//! `dns_policy` holds the cluster's ClusterDNSPolicies against every name that is forwarded.

use std::path::PathBuf;
use std::time::Duration;

use portolan_wire::NameBuf;

use super::Block;
use crate::line::{Line, Options};

/// The settings of `dns_policy`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DnsPolicy {
    /// The lists that rules can name.
    pub lists: Vec<PolicyList>,
    /// Search domains that nodes have, besides those in the server's own resolv.conf.
    pub search: Vec<NameBuf>,
}

impl DnsPolicy {
    /// The most lists, and the most search domains. A query may be compared with each.
    pub(crate) const MAX_ITEMS: usize = 64;
}

/// One `list` option.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PolicyList {
    /// What rules call it.
    pub name: String,
    /// Where its names come from.
    pub source: ListSource,
    /// The time between checks for a new version, if it is written.
    pub refresh: Option<Duration>,
}

/// Where a list is read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ListSource {
    /// In this file.
    File(PathBuf),
    /// At this `https://` address.
    Https(String),
}

const OPTIONS: &Options<DnsPolicy> =
    &[("list", list), ("search", |own, line| own.search.extend(line.each(Line::domain)))];

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    line.options(block.dns_policy.get_or_insert_default(), OPTIONS);
}

fn list(own: &mut DnsPolicy, line: &mut Line<'_, '_>) {
    let name = line.value("a list's name, of letters, digits, dashes and underscores", |text| {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        let is_valid = (1..=63).contains(&text.len()) && text.bytes().all(is_allowed);
        if is_valid { Ok(text.to_owned()) } else { Err(String::new()) }
    });
    let Some(name) = name else { return };
    let source = match line.peek().and_then(|text| text.split_once("://")) {
        None => ListSource::File(line.path()),
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("https") && !rest.is_empty() => {
            if rest.split(['/', '?']).next().is_some_and(|authority| authority.contains('@')) {
                return line.abandon("a list's address takes no user or password");
            }
            line.word("an address");
            ListSource::Https(format!("https://{rest}"))
        }
        Some(_) => return line.abandon("a list is a file's path, or an https:// address"),
    };
    let refresh = line.has_more().then(|| line.duration(Duration::from_secs(1)..));
    if own.lists.iter().any(|known| known.name == name) {
        line.conflict(format!("there is already a list named {name:?}"));
    } else if own.lists.len() <= DnsPolicy::MAX_ITEMS {
        own.lists.push(PolicyList { name, source, refresh });
    }
}
