//! The fields of a pod's spec that decide its resolv.conf, and what the kubelet makes of them.

use portolan_records::Search;
use prost::Message;

use super::container::Container;
use super::{List, fields};

/// The default and the maximum of `ndots`, from resolv.conf(5).
const DEFAULT_NDOTS: u8 = 1;
const MAX_NDOTS: u8 = 15;

/// Kubernetes allows a pod this many search domains.
const MAX_DOMAINS: usize = 32;

#[derive(Clone, PartialEq, Message)]
pub struct PodSpec {
    /// The containers decide how long the pod may run before its address is reported.
    #[prost(message, repeated, tag = "2")]
    pub containers: Vec<Container>,
    /// Init containers run first, one at a time.
    #[prost(message, repeated, tag = "20")]
    pub init_containers: Vec<Container>,
    /// A pod that is not scheduled yet has no node.
    #[prost(string, optional, tag = "10")]
    pub node_name: Option<String>,
    /// With no policy, Kubernetes uses `ClusterFirst`.
    #[prost(string, optional, tag = "6")]
    pub dns_policy: Option<String>,
    /// A pod on the node's network uses the node's resolver, unless its policy says otherwise.
    #[prost(bool, optional, tag = "11")]
    pub host_network: Option<bool>,
    /// The kubelet adds these settings to those of `dns_policy`.
    #[prost(message, optional, tag = "26")]
    pub dns_config: Option<DnsConfig>,
}

/// A pod's own additions to its resolv.conf.
#[derive(Clone, PartialEq, Message)]
pub struct DnsConfig {
    /// These are appended to the policy's name servers.
    #[prost(string, repeated, tag = "1")]
    pub nameservers: Vec<String>,
    /// These are appended to the policy's search domains.
    #[prost(string, repeated, tag = "2")]
    pub searches: Vec<String>,
    /// These replace the policy's options of the same name.
    #[prost(message, repeated, tag = "3")]
    pub options: Vec<DnsOption>,
}

#[derive(Clone, PartialEq, Message)]
pub struct DnsOption {
    #[prost(string, optional, tag = "1")]
    pub name: Option<String>,
    /// An option that is only a flag has no value.
    #[prost(string, optional, tag = "2")]
    pub value: Option<String>,
}

fields!(PodSpec, "a Pod's spec", {
    "containers" => containers as List<_>,
    "initContainers" => init_containers as List<_>,
    "nodeName" => node_name,
    "dnsPolicy" => dns_policy,
    "hostNetwork" => host_network,
    "dnsConfig" => dns_config,
});
fields!(DnsConfig, "a Pod's dnsConfig", {
    "nameservers" => nameservers as List<_>,
    "searches" => searches as List<_>,
    "options" => options as List<_>,
});
fields!(DnsOption, "an option, such as `{name: ndots}`", { "name" => name, "value" => value });

impl PodSpec {
    pub(super) fn search(&self) -> Search {
        let texts = self.dns_config.as_ref().map_or(&[][..], |config| &config.searches);
        let named = texts.iter().take(MAX_DOMAINS).filter(|text| *text != ".");
        let domains = Vec::from_iter(named.filter_map(|text| text.parse().ok()));
        match self.search_options().filter(|_| domains.len() == texts.len()) {
            Some((cluster_first, ndots)) => Search::new(cluster_first, ndots, &domains),
            None => Search::unsettled(&domains),
        }
    }

    /// Whether the cluster's domains come first, and `ndots`, if the spec settles them.
    fn search_options(&self) -> Option<(bool, u8)> {
        let cluster_first = match self.dns_policy.as_deref().unwrap_or_default() {
            "" | "ClusterFirst" if self.host_network != Some(true) => true,
            "ClusterFirstWithHostNet" => true,
            "None" => false,
            _ => return None,
        };
        let none = DnsConfig::default();
        let config = self.dns_config.as_ref().unwrap_or(&none);
        let mut ndots = if cluster_first { Search::default().ndots } else { DEFAULT_NDOTS };
        for option in &config.options {
            match option.name() {
                "ndots" => ndots = option.value().parse::<u8>().ok()?.min(MAX_NDOTS),
                // The kubelet copies any text, such as the name `ndots:2`.
                name if name.contains("ndots") || option.value().contains("ndots") => return None,
                _ => {}
            }
        }
        Some((cluster_first, ndots))
    }
}
