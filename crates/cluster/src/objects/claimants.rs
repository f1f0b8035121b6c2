//! From the objects that `k8s_gateway` reads to the records' model.

use portolan_records::{
    Address, Claimant, DeclaredRecords, Key, Kind, Listener, Object, Parent, Service, ServiceKind,
};

use super::convert::{find, ip, labels, present};
use super::{Metadata, Tree, imports};

const IGNORE_LABEL: &str = "k8s-gateway.dns/ignore";
const RESOLVE_ENDPOINTS: &str = "k8s-gateway.dns/resolve-endpoints";
const OWN_HOSTNAMES: &str = "coredns.io/hostname";
const EXTERNAL_DNS_HOSTNAMES: &str = "external-dns.alpha.kubernetes.io/hostname";
const GATEWAY_GROUP: &str = "gateway.networking.k8s.io";

/// The Gateway API's own limit on a route's parents.
const MOST_PARENTS: usize = 32;

/// The first `external_ips` of the Service's external addresses come from its spec.
pub(super) fn of_service(
    service: &Service,
    metadata: Metadata,
    is_balanced: bool,
    external_ips: usize,
) -> Option<Box<Claimant>> {
    let annotation = |key| find(&metadata.annotations, key);
    let resolves_endpoints = annotation(RESOLVE_ENDPOINTS) == Some("true");
    if !is_balanced && !resolves_endpoints {
        return None;
    }
    let hostnames = annotation(OWN_HOSTNAMES).or(annotation(EXTERNAL_DNS_HOSTNAMES));
    let hostnames =
        hostnames.unwrap_or_default().split(',').filter_map(|name| present(Some(name.trim())));
    let (external_ips, balancer) = service.external.split_at(external_ips);
    let as_ip = |address: &Address| if let Address::Ip(ip) = address { Some(*ip) } else { None };
    let ports = service.ports.iter().map(|port| port.number);
    Some(Box::new(Claimant {
        created: metadata.created.map(|time| time.seconds),
        is_ignored: find(&metadata.labels, IGNORE_LABEL) == Some("true"),
        hostnames: hostnames.map(str::to_owned).collect(),
        is_relative: annotation(OWN_HOSTNAMES).is_some(),
        balancer: balancer.to_vec(),
        external_ips: external_ips.iter().filter_map(as_ip).collect(),
        internal_ips: match &service.kind {
            ServiceKind::ClusterIp(ips) => ips.clone(),
            _ => Vec::new(),
        },
        resolves_endpoints,
        listeners: ports.map(|port| Listener { port, ..Listener::default() }).collect(),
        labels: labels(metadata),
        ..Claimant::new(Kind::Service, service.key.clone())
    }))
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
        match kind {
            Kind::Import => return imports::import(own.key, spec, odd),
            Kind::Ingress => ingress(&mut own, self, odd),
            Kind::Gateway => gateway(&mut own, spec, status, odd),
            Kind::DnsEndpoint => own.records = spec.list("endpoints").iter().map(records).collect(),
            Kind::Node => node(&mut own, status, odd),
            _ => {
                own.hostnames = spec.texts("hostnames");
                let parents = spec.list("parentRefs").iter().take(MOST_PARENTS);
                own.parents = parents.filter_map(|one| parent(one, &own.key, status)).collect();
            }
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
    for host in object.get("status").get("loadBalancer").list("ingress") {
        own.balancer.extend(match host.text("ip") {
            "" => present(Some(host.text("hostname").to_owned())).map(Address::Fqdn),
            text => ip(text, odd).map(Address::Ip),
        });
    }
}

fn gateway(own: &mut Claimant, spec: &Tree, status: &Tree, odd: &mut Vec<String>) {
    own.class = spec.text("gatewayClassName").to_owned();
    let listener = |listener: &Tree| Listener {
        name: listener.text("name").to_owned(),
        hostname: listener.text("hostname").to_owned(),
        port: listener.text("port").parse().unwrap_or_default(),
    };
    own.listeners = spec.list("listeners").iter().map(listener).collect();
    for address in status.list("addresses") {
        own.balancer.extend(match (address.text("type"), address.text("value")) {
            ("" | "IPAddress", text) => ip(text, odd).map(Address::Ip),
            ("Hostname", text) => Some(Address::Fqdn(text.to_owned())),
            _ => None,
        });
    }
}

fn node(own: &mut Claimant, status: &Tree, odd: &mut Vec<String>) {
    own.is_relative = true;
    for address in status.list("addresses") {
        match (address.text("type"), address.text("address")) {
            ("Hostname", text) => own.hostnames.push(text.to_owned()),
            ("InternalIP", text) => own.internal_ips.extend(ip(text, odd)),
            ("ExternalIP", text) => own.external_ips.extend(ip(text, odd)),
            _ => {}
        }
    }
}

fn records(endpoint: &Tree) -> DeclaredRecords {
    DeclaredRecords {
        name: endpoint.text("dnsName").to_owned(),
        rtype: endpoint.text("recordType").to_owned(),
        ttl: endpoint.text("recordTTL").parse().unwrap_or_default(),
        targets: endpoint.texts("targets"),
    }
}

/// `None` for a parent that is no Gateway, such as a mesh's Service.
fn parent(reference: &Tree, route: &Key, status: &Tree) -> Option<Parent> {
    let wanted = gateway_of(reference, route)?;
    // Some controllers leave the listener out of the status.
    let is_about = |entry: &&Tree| {
        gateway_of(entry.get("parentRef"), route).is_some_and(|(gateway, section)| {
            gateway == wanted.0 && ["", wanted.1].contains(&section)
        })
    };
    let conditions =
        status.list("parents").iter().filter(is_about).flat_map(|entry| entry.list("conditions"));
    let mut verdicts = conditions.filter(|condition| condition.text("type") == "Accepted");
    let is_accepted = verdicts.clone().any(|one| one.text("status").eq_ignore_ascii_case("true"));
    let refusal =
        verdicts.next().filter(|_| !is_accepted).map_or("", |one| one.text("reason")).to_owned();
    Some(Parent { section: wanted.1.to_owned(), gateway: wanted.0, is_accepted, refusal })
}

/// The Gateway that a reference names, and its listener.
fn gateway_of<'a>(reference: &'a Tree, route: &Key) -> Option<(Key, &'a str)> {
    let is = |key, default| ["", default].contains(&reference.text(key));
    let namespace = present(Some(reference.text("namespace"))).unwrap_or(&route.namespace);
    let key = Key {
        namespace: namespace.to_ascii_lowercase(),
        name: reference.text("name").to_ascii_lowercase(),
    };
    (is("kind", "Gateway") && is("group", GATEWAY_GROUP))
        .then(|| (key, reference.text("sectionName")))
}
