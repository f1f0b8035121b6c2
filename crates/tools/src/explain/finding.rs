//! One reason for an answer, and the words that reasons share.

use std::fmt::Display;

use portolan_records::{Address, Endpoint, Key, Port};
use portolan_wire::{Name, NameBuf};
use serde::Serialize;

use crate::present::bare;

/// How many items a sentence lists before it says "and N more".
const MOST_NAMED: usize = 5;

/// The causes, in order of precedence. When every step of a search path fails, the step with the
/// earliest cause is explained.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    OtherResolver,
    Blocked,
    Denied,
    ListNotLoaded,
    Hidden,
    NoView,
    ZoneNotLoaded,
    Delegated,
    ExternalNameIsAddress,
    ExternalNameInvalid,
    DanglingAlias,
    AliasCycle,
    NameLost,
    NotOwner,
    NotAccepted,
    NoAddress,
    ObjectFiltered,
    ObjectInvalid,
    OutsideZones,
    NamespaceFiltered,
    ServiceFiltered,
    EndpointsOff,
    NoClusterIp,
    NoSlices,
    ScaledToZero,
    NoEndpoints,
    Terminating,
    NoReadyEndpoints,
    EndpointNotReady,
    NoHostname,
    OtherHostname,
    UnnamedPort,
    WrongProtocol,
    NoSuchPort,
    NoSuchHost,
    WrongFamily,
    PodNamesOff,
    NoSuchPod,
    SliceWithoutService,
    OtherNamespace,
    PodAsService,
    Typo,
    ShortName,
    BelowAlias,
    WrongType,
    UpstreamFailed,
    NoSuchService,
    NotInZone,
    Forwarded,
    Outside,
    OnlyNamesBelow,
    UnknownAddress,
    NoSuchNamespace,
    NoSuchName,
    Rewritten,
    Directive,
    Alias,
    Found,
    Audited,
    Allowed,
    Isolated,
    View,
    DependsOnClient,
}

#[derive(Clone, Serialize)]
pub struct Finding {
    pub cause: Cause,
    pub reason: String,
    pub cure: Option<String>,
    /// The Services that it speaks of.
    #[serde(skip)]
    pub services: Vec<Key>,
    /// The endpoints that it blames for not being ready.
    #[serde(skip)]
    pub unready: Vec<Endpoint>,
}

impl Cause {
    pub fn because(self, reason: impl Into<String>) -> Finding {
        let (services, unready) = Default::default();
        Finding { cause: self, reason: reason.into(), cure: None, services, unready }
    }
}

impl Finding {
    pub fn cure(self, cure: impl Into<String>) -> Self {
        Self { cure: Some(cure.into()), ..self }
    }

    pub fn blaming<'a>(self, unready: impl IntoIterator<Item = &'a Endpoint>) -> Self {
        Self { unready: unready.into_iter().cloned().collect(), ..self }
    }

    pub fn about<'a>(mut self, services: impl IntoIterator<Item = &'a Key>) -> Self {
        self.services.extend(services.into_iter().cloned());
        self
    }
}

/// `a`, `a and b`, `a, b, c, d, e and 3 more`.
pub fn listed(items: impl IntoIterator<Item: Display>) -> String {
    let mut seen = std::collections::HashSet::new();
    let items = items.into_iter().map(|item| item.to_string());
    let mut items: Vec<_> = items.filter(|item| seen.insert(item.clone())).collect();
    if items.len() > MOST_NAMED + 1 {
        let more = items.drain(MOST_NAMED..).count();
        items.push(format!("{more} more"));
    }
    match items.split_last() {
        Some((last, rest @ [_, ..])) => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// Each label as zone-file text.
pub fn label_texts<'a>(labels: impl Iterator<Item = &'a [u8]>) -> Vec<String> {
    let names = labels.filter_map(|label| NameBuf::join([label], Name::ROOT).ok());
    names.map(|name| bare(name.as_name()).to_ascii_lowercase()).collect()
}

pub fn key_text(key: &Key) -> String {
    format!("{}/{}", key.namespace, key.name)
}

pub fn address_text(address: &Address) -> String {
    match address {
        Address::Ip(ip) => ip.to_string(),
        Address::Fqdn(name) => name.clone(),
    }
}

/// `80/TCP`, or `http 80/TCP`.
pub fn port_text(port: &Port) -> String {
    let protocol = port.protocol.label().to_ascii_uppercase();
    format!("{} {}/{protocol}", port.name, port.number).trim_start().to_owned()
}
