//! Which uses a command wants.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::counts::{Counts, Wait};
use super::pair::Use;
use super::workload::{Service, Workload};

/// A use must pass every filter that is set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Question {
    pub target: Option<Target>,
    /// The ExternalNames that lead to the target. A use of one counts as a use of the target.
    pub aliases: BTreeSet<Service>,
    /// The clients' namespace.
    pub namespace: Option<String>,
    /// `NAME` or `KIND/NAME`.
    pub workload: Option<String>,
    /// Clients at these addresses pass `namespace` and `workload`, where pods are not known.
    pub clients: BTreeSet<IpAddr>,
    /// Only these names, unless it is empty.
    pub names: BTreeSet<String>,
    /// Only the periods that end after this count.
    pub since: Option<u64>,
    /// Only pairs with failed lookups. A server leaves out a pair that never failed there, so ask
    /// without this for a failing pair's share of successes.
    pub failed: bool,
    /// Only pairs that a policy denied, or would have.
    pub denied: bool,
    /// Leaves out each use's `periods`, which are most of a report.
    pub brief: bool,
    /// Asks for the report's `services` in place of its `uses`. Only `since` applies.
    pub services: bool,
}

/// What was used.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Target {
    Name(String),
    /// A name and all below it.
    Suffix(String),
    /// Any of a Service's names.
    Service(Service),
    /// An address that was given in an answer, or that a client had.
    Address(IpAddr),
}

/// Reads `NAME`, `.SUFFIX`, `*.SUFFIX`, `service/NAMESPACE/NAME` or an address.
impl FromStr for Target {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if let Ok(address) = text.parse::<IpAddr>() {
            return Ok(Self::Address(address.to_canonical()));
        }
        let text = text.to_ascii_lowercase();
        match *text.split('/').collect::<Vec<_>>() {
            ["service" | "services" | "svc", namespace, name]
                if !namespace.is_empty() && !name.is_empty() =>
            {
                return Ok(Self::Service(Service {
                    namespace: namespace.into(),
                    name: name.into(),
                }));
            }
            [_] if !text.is_empty() => {}
            _ => return Err("write a name, .SUFFIX, service/NAMESPACE/NAME or an address"),
        }
        let plain = |name: &str| name.strip_suffix('.').unwrap_or(name).to_owned();
        Ok(match text.strip_prefix("*.").or(text.strip_prefix('.')) {
            Some(suffix) => Self::Suffix(plain(suffix)),
            None => Self::Name(plain(&text)),
        })
    }
}

impl Target {
    pub fn matches(&self, used: &Use) -> bool {
        let names = || [&used.name].into_iter().chain(&used.forwarded);
        match self {
            Self::Name(name) => names().any(|own| own == name),
            Self::Suffix(suffix) => names().any(|name| is_within(name, suffix)),
            Self::Service(service) => used.service.as_ref() == Some(service),
            Self::Address(address) => {
                used.addresses.iter().any(|given| given.address == *address)
                    || used.pods.iter().any(|pod| pod.address == *address)
                    || used.workload.is_address() && used.workload.name.parse() == Ok(*address)
            }
        }
    }
}

impl Question {
    /// Whether any use of `workload` could be selected.
    pub fn includes(&self, workload: &Workload) -> bool {
        self.namespace.as_ref().is_none_or(|namespace| workload.namespace == *namespace)
            && self.workload.as_ref().is_none_or(|text| workload.is_called(text))
            || workload.is_address()
                && workload.name.parse().is_ok_and(|address| self.clients.contains(&address))
    }

    /// Whether `used` is a use of the target, if there is one.
    pub fn is_about(&self, used: &Use) -> bool {
        self.target.as_ref().is_none_or(|target| target.matches(used))
            || used.service.as_ref().is_some_and(|service| self.aliases.contains(service))
    }

    /// The part of `used` that is asked for, if any. `failed` and `denied` are settled only by
    /// [`UsesReport::finish`](super::UsesReport::finish), since one search may reach several servers.
    pub fn select(&self, mut used: Use) -> Option<Use> {
        if let Some(since) = self.since {
            keep_since(&mut used, since)?;
        }
        let is_wanted = self.includes(&used.workload)
            && self.is_about(&used)
            && (self.names.is_empty() || self.names.contains(&used.name))
            && (!self.failed || used.counts.bears_on_failures())
            && (!self.denied || used.is_denied() || used.counts.has_passed());
        if self.brief {
            used.periods = Vec::new();
        }
        is_wanted.then_some(used)
    }
}

fn keep_since(used: &mut Use, since: u64) -> Option<()> {
    if used.last < since {
        return None;
    }
    let all = used.periods.len();
    used.periods.retain(|period| period.end() > since);
    if used.periods.len() < all {
        (used.counts, used.wait) = (Counts::default(), Wait::default());
        for period in &used.periods {
            used.counts += &period.counts;
            used.wait += &period.wait;
        }
    }
    used.pods.retain(|pod| pod.last >= since);
    used.addresses.retain(|given| given.last >= since);
    used.decisions.retain(|decision| decision.last >= since);
    Some(())
}

fn is_within(name: &str, suffix: &str) -> bool {
    // An odd number of backslashes makes the dot after them a part of its label.
    let ends_label =
        |text: &str| (text.len() - text.trim_end_matches('\\').len()).is_multiple_of(2);
    name.strip_suffix(suffix).is_some_and(|ahead| {
        suffix.is_empty() || ahead.is_empty() || ahead.strip_suffix('.').is_some_and(ends_label)
    })
}
