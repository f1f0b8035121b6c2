//! `k8s_gateway` answers for the host names of Ingresses, routes, Services and DNSEndpoints.

use portolan_records::{GatewayRules, Kind, Owner, Owners};
use portolan_wire::Name;

use super::Block;
use super::kubernetes::{Connection, MAX_CLUSTER_TTL, kubeconfig, selector};
use crate::line::{Line, Options};
use crate::values::{Zones, parse_label, parse_name, parse_selector};

const RESOURCES: [Kind; 7] = [
    Kind::Ingress,
    Kind::Service,
    Kind::HttpRoute,
    Kind::GrpcRoute,
    Kind::TlsRoute,
    Kind::DnsEndpoint,
    Kind::Node,
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct K8sGateway {
    /// It answers for names in these zones.
    pub zones: Zones,
    /// These decide which objects get names.
    pub rules: GatewayRules,
    /// From `kubeconfig`. Without that, it follows the cluster of a `kubernetes` directive.
    pub connection: Connection,
    /// The zone's name server. It is relative to the zone, unless it has a final dot.
    pub apex: String,
    /// A second name server, written as `apex` is.
    pub secondary: Option<String>,
    /// Records have this TTL in seconds, unless a DNSEndpoint gives its own.
    pub ttl: u32,
    /// In these zones, a name or type that no object has goes on to the next directive.
    pub fallthrough: Zones,
}

const OPTIONS: &Options<K8sGateway> = &[
    ("resources", |own, line| {
        let choices = RESOURCES.map(|kind| (kind.name(), kind));
        own.rules.kinds = line.each(|line| line.choice(&choices));
    }),
    ("ingressClasses", |own, line| {
        own.rules.ingress_classes = line.each(|line| line.text("a class"))
    }),
    ("gatewayClasses", |own, line| {
        own.rules.gateway_classes = line.each(|line| line.text("a class"))
    }),
    ("serviceLabelSelectors", |own, line| {
        let selectors = line.each(|line| line.value("a label selector", parse_selector));
        own.rules.service_selectors.extend(selectors);
    }),
    ("nodeAddressType", |own, line| {
        let choice = line.choice(&[("InternalIP", false), ("ExternalIP", true)]);
        own.rules.external_node_addresses = choice.unwrap_or_default();
    }),
    ("ttl", |own, line| own.ttl = line.number(0..=MAX_CLUSTER_TTL)),
    ("apex", |own, line| own.apex = server_name(line).unwrap_or_default()),
    ("secondary", |own, line| own.secondary = server_name(line)),
    ("kubeconfig", |own, line| own.connection = kubeconfig(line)),
    ("fallthrough", |own, line| own.fallthrough = line.zones_or_root()),
    ("in_cluster", |own, _| own.rules.in_cluster = true),
    ("owner", |own, line| own.rules.owners.extend(owner(&own.zones, line))),
];

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    let gateway = block.k8s_gateway.get_or_insert_with(|| K8sGateway {
        zones: Zones::default(),
        rules: GatewayRules { kinds: vec![Kind::Ingress, Kind::Service], ..Default::default() },
        connection: Connection::InCluster,
        apex: "dns1.kube-system".into(),
        secondary: None,
        ttl: 60,
        fallthrough: Zones::default(),
    });
    gateway.zones = line.zones_or_block();
    gateway.rules.zones = gateway.zones.iter().map(text).collect();
    line.options(gateway, OPTIONS);
}

/// With no final dot, so the root is empty.
fn text(name: Name<'_>) -> String {
    name.to_string().trim_end_matches('.').to_owned()
}

fn server_name(line: &mut Line<'_, '_>) -> Option<String> {
    line.value("a domain name", |word| {
        let name = text(parse_name(word)?.as_name());
        Ok(if word.ends_with('.') { name + "." } else { name })
    })
}

/// `owner ZONE namespaces NAME...` or `owner ZONE namespace_labels SELECTOR`.
fn owner(zones: &Zones, line: &mut Line<'_, '_>) -> Option<Owner> {
    let zone = line.domain()?;
    if !zones.covers(zone.as_name()) {
        line.refuse(format!("{zone} is in none of the zones of this `k8s_gateway`"));
    }
    let namespaces = match line.choice(&[("namespaces", true), ("namespace_labels", false)])? {
        true => Owners::Named(line.each(|line| line.value("a namespace", parse_label))),
        false => Owners::Labelled(parse_selector(&selector(line)?).ok()?),
    };
    Some(Owner { zone: text(zone.as_name()), namespaces })
}
