//! A ClusterDNSPolicy, as its definition describes it.

use std::fmt;
use std::str::FromStr;

use portolan_wire::Name;

use crate::selector::Requirement;

/// One ClusterDNSPolicy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Policy {
    /// The object's `metadata.name`, which breaks a tie of priorities.
    pub name: String,
    /// The lowest decides first.
    pub priority: u16,
    /// Whether its denials take effect.
    pub mode: Mode,
    /// The pods that it governs.
    pub subject: Subject,
    /// The first that matches decides.
    pub rules: Vec<Rule>,
}

/// Whether a policy changes answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Denied names do not resolve.
    Enforce,
    /// Denied names are only reported.
    Audit,
}

/// Selects the pods that meet every term. With no terms it selects them all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Subject {
    /// The terms for the labels of the pod's namespace.
    pub namespaces: Vec<Requirement>,
    /// The terms for the pod's own labels.
    pub pods: Vec<Requirement>,
}

/// A rule matches a name that any of its patterns or lists has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    /// What a match means.
    pub action: Action,
    /// The rule's `domainNames`.
    pub names: Vec<DomainPattern>,
    /// The names of lists in the Corefile.
    pub lists: Vec<String>,
}

/// What a rule does with the names that it matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// The name resolves.
    Allow,
    /// The name does not exist.
    Deny,
}

/// `example.org`, `*.example.org` or `*`. The star stands for one or more whole labels.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DomainPattern {
    /// In wire form and lower case.
    pub(crate) domain: Box<[u8]>,
    pub(crate) is_wildcard: bool,
}

impl DomainPattern {
    /// Whether this is `*`.
    pub(crate) fn is_catch_all(&self) -> bool {
        *self.domain == *Name::ROOT.as_bytes()
    }
}

impl FromStr for DomainPattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text == "*" {
            return Ok(Self { domain: Name::ROOT.as_bytes().into(), is_wildcard: true });
        }
        if text.len() > 253 {
            return Err("it is longer than 253 characters");
        }
        let below = text.strip_prefix("*.");
        let domain = below.unwrap_or(text);
        let mut bytes = Vec::with_capacity(domain.len() + 2);
        for label in domain.strip_suffix('.').unwrap_or(domain).split('.') {
            if label.contains('*') {
                return Err("`*` may only be the whole first label");
            }
            let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
            if !(1..=63).contains(&label.len()) || !label.bytes().all(is_allowed) {
                return Err("each label must be 1 to 63 letters, digits, dashes or underscores");
            }
            bytes.push(label.len() as u8);
            bytes.extend(label.to_ascii_lowercase().bytes());
        }
        bytes.push(0);
        Ok(Self { domain: bytes.into(), is_wildcard: below.is_some() })
    }
}

impl fmt::Display for DomainPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels = Name::split_from(&self.domain).into_iter().flat_map(|(name, _)| name.labels());
        let star = self.is_wildcard.then_some("*".into());
        f.write_str(
            &Vec::from_iter(star.into_iter().chain(labels.map(String::from_utf8_lossy))).join("."),
        )
    }
}
