//! The file of values. Its fields have the chart's names, and one that is absent changes nothing.

use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;

use portolan_wire::{Name, NameBuf};
use serde::Deserialize;

use crate::values::parse_name;

/// The most zones in `stubDomains`, `zoneFiles` and `gateway` together.
const MAX_ZONES: usize = 1000;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Values {
    pub cluster_domain: Option<Domain>,
    pub pods: Option<String>,
    pub ttl: Option<u32>,
    pub isolate: Option<Isolate>,
    pub policy: Option<Policy>,
    pub autopath: bool,
    pub multicluster: bool,
    pub gateway: Option<Gateway>,
    pub upstreams: Vec<String>,
    pub stub_domains: BTreeMap<Domain, Vec<String>>,
    /// The path of each zone's file, where the chart's value has its text.
    pub zone_files: BTreeMap<Domain, String>,
    pub rewrites: BTreeMap<Domain, Domain>,
    pub hosts: BTreeMap<Domain, Vec<IpAddr>>,
    #[serde(rename = "noOutsideAAAA")]
    pub no_outside_aaaa: bool,
    pub rate_limit: Option<RateLimit>,
    pub query_log: bool,
    pub log_format: LogFormat,
    pub cache_seconds: Option<u32>,
    pub keep_fresh: Option<bool>,
    pub lameduck_seconds: Option<u32>,
    pub extra_directives: String,
    pub extra_blocks: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Isolate {
    pub by: String,
    pub except: Vec<String>,
    pub trust: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Gateway {
    pub zones: Vec<Domain>,
    pub resources: Vec<String>,
    pub ingress_classes: Vec<String>,
    pub gateway_classes: Vec<String>,
    pub in_cluster: bool,
    pub fallthrough: bool,
    pub owners: Vec<Owner>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Owner {
    pub zone: Domain,
    #[serde(default)]
    pub namespaces: Vec<String>,
    #[serde(default)]
    pub namespace_labels: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Policy {
    pub lists: BTreeMap<String, String>,
    pub search_domains: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct RateLimit {
    pub qps: u32,
    pub burst: u32,
    pub except: Vec<String>,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(super) enum LogFormat {
    #[default]
    Text,
    Json,
}

/// A name in lower case. It is shown with no final dot, as people write it.
#[derive(Clone, Deserialize, PartialEq, Eq)]
#[serde(try_from = "String")]
pub(super) struct Domain(pub NameBuf);

impl Domain {
    pub fn name(&self) -> Name<'_> {
        self.0.as_name()
    }
}

impl TryFrom<String> for Domain {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        parse_name(&text).map(Self).map_err(|reason| format!("{text:?} is not a name: {reason}"))
    }
}

impl fmt::Display for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.0.to_string();
        f.write_str(text.strip_suffix('.').filter(|rest| !rest.is_empty()).unwrap_or(&text))
    }
}

/// A zone comes before those within it.
impl Ord for Domain {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        let (ours, theirs) = (self.name().as_bytes(), other.name().as_bytes());
        (ours.len(), ours).cmp(&(theirs.len(), theirs))
    }
}

impl PartialOrd for Domain {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Values {
    pub fn parse(text: &str) -> Result<Self, String> {
        let tree: serde_json::Value =
            serde_saphyr::from_str(text).map_err(|error| error.without_snippet().to_string())?;
        let values = Option::<Self>::deserialize(&tree).map_err(|error| error.to_string())?;
        for value in ["stubDomains", "zoneFiles", "rewrites", "hosts"] {
            let mut spellings = BTreeMap::new();
            for key in tree[value].as_object().into_iter().flat_map(|map| map.keys()) {
                if let Some(other) = spellings.insert(Domain::try_from(key.clone())?, key) {
                    return Err(format!("`{value}` has both {other:?} and {key:?}; keep one"));
                }
            }
        }
        let values = values.unwrap_or_default();
        let of_gateway = values.gateway.as_ref().map_or(0, |gateway| gateway.zones.len());
        if values.stub_domains.len() + values.zone_files.len() + of_gateway > MAX_ZONES {
            return Err(format!("they name more than {MAX_ZONES} zones; write wider ones"));
        }
        Ok(values)
    }
}

/// The items, each after a space.
pub(super) fn spaced<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| format!(" {item}")).collect()
}

/// The line `name ITEMS...`, or nothing if there are none.
pub(super) fn list_line(name: &str, items: &[String]) -> String {
    if items.is_empty() { String::new() } else { format!("{name}{}\n", spaced(items)) }
}
