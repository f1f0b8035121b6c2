//! The kinds of name that a pod in the namespace `shop` looks up, and their right addresses.

use std::collections::BTreeSet;
use std::net::IpAddr;

use anyhow::Result;
use testbed::cluster::ControlPlane;
use testbed::cluster::objects::{endpoint, external_name, headless, namespace, service, slice};

/// Each has outside names of its own, so that none is helped by what another left in the cache.
pub const LIBRARIES: [&str; 4] = ["glibc", "musl", "cares", "go"];

/// The kubelet puts the node's own search domain after the cluster's.
pub const NODE_DOMAIN: &str = "node.example";
pub const STUB_DOMAIN: &str = "corp.example";

/// It has other addresses for the outside name, so that the order of a search shows.
pub const SHADOW_DOMAIN: &str = "shadow.example";

/// Too many addresses for 1,232 bytes.
const LARGE: u8 = 100;

/// Too many addresses for 512 bytes, but not for 1,232.
const MEDIUM: u8 = 40;

const WEB: &[&str] = &["10.96.1.1", "fd00:10:96::101"];

pub struct Kind {
    pub title: &'static str,
    /// `*` stands for the library.
    name: &'static str,
    source: Source,
}

/// Where a name's addresses come from.
enum Source {
    ClusterIps(&'static [&'static str]),
    Pods,
    /// The upstream has this many IPv4 addresses and one of IPv6, under this name.
    Public(&'static str, u8),
    /// The stub domain's server has one address of each family.
    Stub,
    Nowhere,
}

pub const KINDS: &[Kind] = &[
    kind("short", "web", Source::ClusterIps(WEB)),
    // The search first tries this below the Service `web` of the pod's own namespace.
    kind("other-namespace", "tcp.web", Source::ClusterIps(&["10.96.1.2"])),
    kind("full", "web.shop.svc.cluster.local", Source::ClusterIps(WEB)),
    kind("headless", "pods", Source::Pods),
    kind("node", "printer-*", Source::Public("printer-*.node.example", 1)),
    kind("outside", "www.*.example", Source::Public("www.*.example", 1)),
    kind("cname", "shop.*.example.", Source::Public("edge.*.example", 1)),
    kind("medium", "medium.*.example.", Source::Public("medium.*.example", MEDIUM)),
    kind("large", "large.*.example", Source::Public("large.*.example", LARGE)),
    kind("alias", "to-*", Source::Public("api.*.example", 1)),
    kind("stub", "*.corp.example", Source::Stub),
    kind("missing", "gone.*.example", Source::Nowhere),
];

const fn kind(title: &'static str, name: &'static str, source: Source) -> Kind {
    Kind { title, name, source }
}

impl Kind {
    pub fn name(&self, library: &str) -> String {
        self.name.replace('*', library)
    }

    /// Each `generation` of an upstream's zone has other addresses.
    pub fn addresses(&self, generation: u8) -> BTreeSet<IpAddr> {
        let outside = |network: u8, count: u8| {
            let v6 = [0x2001, 0xdb8, network.into(), generation.into(), 0, 0, 0, 1];
            let v4 = (1..=count).map(|host| [198, network, generation, host].into());
            v4.chain([IpAddr::from(v6)]).collect()
        };
        match self.source {
            Source::ClusterIps(all) => all.iter().flat_map(|ip| ip.parse()).collect(),
            Source::Pods => pods().collect(),
            Source::Public(_, count) => outside(18, count),
            Source::Stub => outside(19, 1),
            Source::Nowhere => BTreeSet::new(),
        }
    }
}

fn pods() -> impl Iterator<Item = IpAddr> {
    (1..=LARGE).map(|host| [10, 244, 1, host].into())
}

/// What a pod's spec says about its resolver.
#[derive(Clone, Copy)]
pub struct PodDns {
    pub node: &'static str,
    /// Its `dnsPolicy` is `ClusterFirst`, and otherwise `None`.
    pub cluster_first: bool,
    pub searches: &'static [&'static str],
    pub ndots: u8,
}

pub const USUAL_POD: PodDns =
    PodDns { node: "usual", cluster_first: true, searches: &[], ndots: 5 };

impl PodDns {
    /// As the kubelet writes it.
    pub fn resolv_conf(&self, server: IpAddr) -> String {
        let usual = ["shop.svc.cluster.local", "svc.cluster.local", "cluster.local", NODE_DOMAIN];
        let search = [if self.cluster_first { &usual[..] } else { &[] }, self.searches].concat();
        format!("search {}\nnameserver {server}\noptions ndots:{}\n", search.join(" "), self.ndots)
    }
}

pub fn create_services(plane: &ControlPlane) -> Result<()> {
    plane.api.create_all(vec![namespace("shop"), namespace("web")])?;
    let pods: Vec<_> = pods().map(|ip| endpoint(&ip.to_string())).collect();
    let mut objects = vec![
        service("shop/web", WEB, &["http:80"]),
        service("web/tcp", &["10.96.1.2"], &["80"]),
        headless("shop/pods", &["80"]),
        slice("shop/pods", "pods", &["80"], &pods),
    ];
    objects.extend(LIBRARIES.map(|library| {
        external_name(&format!("shop/to-{library}"), &format!("api.{library}.example"))
    }));
    plane.api.create_all(objects)?;
    Ok(())
}

/// The zone of the upstream for the root. Its addresses for the stub domain are never right.
pub fn public_zone(generation: u8, ttl: u32) -> String {
    let mut zone = format!("shop.*.example. {ttl} IN CNAME cdn.*.example.\n");
    zone += &format!("cdn.*.example. {ttl} IN CNAME edge.*.example.\n");
    zone += &format!("www.*.example.{SHADOW_DOMAIN}. {ttl} IN A 198.51.100.1\n");
    for kind in KINDS {
        zone += &match kind.source {
            Source::Public(owner, _) => records(owner, ttl, kind.addresses(generation)),
            Source::Stub => records(kind.name, ttl, kind.addresses(u8::MAX)),
            _ => continue,
        };
    }
    for_each_library(&zone)
}

pub fn stub_zone(generation: u8, ttl: u32) -> String {
    let kinds = KINDS.iter().filter(|kind| matches!(kind.source, Source::Stub));
    let zone = kinds.map(|kind| records(kind.name, ttl, kind.addresses(generation)));
    for_each_library(&String::from_iter(zone))
}

fn records(owner: &str, ttl: u32, addresses: BTreeSet<IpAddr>) -> String {
    let rtype = |ip: IpAddr| if ip.is_ipv4() { "A" } else { "AAAA" };
    addresses.into_iter().map(|ip| format!("{owner}. {ttl} IN {} {ip}\n", rtype(ip))).collect()
}

fn for_each_library(zone: &str) -> String {
    LIBRARIES.map(|library| zone.replace('*', library)).concat()
}
