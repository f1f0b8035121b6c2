//! Converts the objects that `k8s_gateway` reads to the records' model.

use portolan_records::{
    Address, AddressSet, Claimant, DeclaredRecords, Key, Kind, Listener, Object, Service,
    ServiceKind,
};

use super::values::{find, ip, labels, present};
use super::{Metadata, Tree, gateway_api, imports};

const IGNORE_LABEL: &str = "k8s-gateway.dns/ignore";
const RESOLVE_ENDPOINTS: &str = "k8s-gateway.dns/resolve-endpoints";
const OWN_HOSTNAMES: &str = "coredns.io/hostname";

/// external-dns's annotations, under its present prefix and its earlier one.
const HOSTNAMES: [&str; 2] =
    ["external-dns.kubernetes.io/hostname", "external-dns.alpha.kubernetes.io/hostname"];
const TARGETS: [&str; 2] =
    ["external-dns.kubernetes.io/target", "external-dns.alpha.kubernetes.io/target"];

/// The first `external_ips` of the Service's external addresses come from its spec.
pub(super) fn of_service(
    service: &Service,
    metadata: Metadata,
    is_balanced: bool,
    external_ips: usize,
) -> Option<Box<Claimant>> {
    let annotation = |key| find(&metadata.annotations, key);
    let resolves_endpoints = annotation(RESOLVE_ENDPOINTS) == Some("true");
    let lists =
        annotation(OWN_HOSTNAMES).map_or(HOSTNAMES.map(annotation), |own| [Some(own), None]);
    let hostnames = Vec::from_iter(lists.into_iter().flatten().flat_map(items).map(str::to_owned));
    let targets = targets(|key| annotation(key).unwrap_or_default());
    if !is_balanced && !resolves_endpoints && (hostnames.is_empty() || targets.is_empty()) {
        return None;
    }
    let (external_ips, balancer) = service.external.split_at(external_ips);
    let ports = service.ports.iter().map(|port| port.number);
    Some(Box::new(Claimant {
        created: metadata.created.map(|time| time.seconds),
        is_ignored: find(&metadata.labels, IGNORE_LABEL) == Some("true"),
        hostnames,
        is_relative: annotation(OWN_HOSTNAMES).is_some(),
        balancer: balancer.iter().cloned().collect(),
        targets,
        external_ips: external_ips.iter().cloned().collect(),
        internal_ips: match &service.kind {
            ServiceKind::ClusterIp(ips) => ips.iter().copied().collect(),
            _ => AddressSet::default(),
        },
        resolves_endpoints,
        listeners: ports.map(|port| Listener { port, ..Listener::default() }).collect(),
        labels: labels(metadata),
        ..Claimant::new(Kind::Service, service.key.clone())
    }))
}

/// The items of an annotation's comma-separated list.
fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').filter_map(|item| present(Some(item.trim())))
}

fn targets<'a>(annotation: impl Fn(&'static str) -> &'a str) -> AddressSet {
    let list = TARGETS.map(annotation).into_iter().find(|list| !list.trim().is_empty());
    let target = |text| {
        ip(text, &mut Vec::new()).map_or_else(|| Address::Fqdn(text.to_owned()), Address::Ip)
    };
    items(list.unwrap_or_default()).map(target).collect()
}

impl Tree {
    /// The object's key, if it has a name.
    pub fn key(&self, kind: Kind) -> Option<Key> {
        let text = |key| Some(self.get("metadata").text(key).to_owned());
        let metadata =
            Metadata { name: text("name"), namespace: text("namespace"), ..Metadata::default() };
        Some(metadata.key(kind)).filter(|key| !key.name.is_empty())
    }

    /// A value that makes no sense is left out, and described in `odd`.
    pub fn convert(&self, kind: Kind, key: Key, odd: &mut Vec<String>) -> Object {
        let (metadata, spec, status) = (self.get("metadata"), self.get("spec"), self.get("status"));
        let mut own = Claimant::new(kind, key);
        own.created = metadata.get("creationTimestamp").time();
        own.is_ignored = metadata.get("labels").text(IGNORE_LABEL) == "true";
        if kind == Kind::Ingress || kind.has_listeners() {
            own.targets = targets(|key| metadata.get("annotations").text(key));
        }
        match kind {
            Kind::Import => return imports::import(own.key, spec, odd),
            Kind::Ingress => ingress(&mut own, self, odd),
            Kind::Gateway => gateway_api::gateway(&mut own, spec, status, odd),
            Kind::ListenerSet => gateway_api::listener_set(&mut own, spec, status),
            Kind::DnsEndpoint => own.records = spec.list("endpoints").iter().map(records).collect(),
            Kind::Node => node(&mut own, status, odd),
            _ => gateway_api::route(&mut own, spec, status),
        }
        Object::Claimant(Box::new(own))
    }
}

fn ingress(own: &mut Claimant, object: &Tree, odd: &mut Vec<String>) {
    let (spec, annotations) = (object.get("spec"), object.get("metadata").get("annotations"));
    let class = present(Some(spec.text("ingressClassName")));
    own.class = class.unwrap_or(annotations.text("kubernetes.io/ingress.class")).to_owned();
    let hosts = spec.list("rules").iter().filter_map(|rule| present(Some(rule.text("host"))));
    own.hostnames = hosts.map(str::to_owned).collect();
    own.hostnames.dedup();
    let address = |host: &Tree| match host.text("ip") {
        "" => present(Some(host.text("hostname").to_owned())).map(Address::Fqdn),
        text => ip(text, odd).map(Address::Ip),
    };
    let hosts = object.get("status").get("loadBalancer").list("ingress");
    own.balancer = hosts.iter().filter_map(address).collect();
}

fn node(own: &mut Claimant, status: &Tree, odd: &mut Vec<String>) {
    let of_type = |wanted: &'static str| {
        let all = status.list("addresses").iter();
        all.filter(move |one| one.text("type") == wanted).map(|one| one.text("address"))
    };
    own.is_relative = true;
    own.hostnames = of_type("Hostname").map(str::to_owned).collect();
    own.internal_ips = of_type("InternalIP").filter_map(|text| ip(text, odd)).collect();
    own.external_ips = of_type("ExternalIP").filter_map(|text| ip(text, odd)).collect();
}

fn records(endpoint: &Tree) -> DeclaredRecords {
    DeclaredRecords {
        name: endpoint.text("dnsName").to_owned(),
        rtype: endpoint.text("recordType").to_owned(),
        ttl: endpoint.text("recordTTL").parse().unwrap_or_default(),
        targets: endpoint.texts("targets"),
    }
}
