//! A cluster's objects as a command read them, once.

use std::net::{IpAddr, Ipv4Addr};

use anyhow::Result;
use portolan_cluster::Origin;
use portolan_records::{Address, Change, Keep, Object, ServiceKind, StateReader, Store};
use portolan_wire::DNS_PORT;
use tracing::warn;

pub struct ClusterCopy {
    pub settings: portolan_cluster::ClusterSettings,
    /// The objects, with the names of the pods behind endpoints, which the server may not keep.
    pub objects: Store,
    pub reader: StateReader,
    pub dns_pod: IpAddr,
}

impl ClusterCopy {
    pub async fn load(settings: portolan_cluster::ClusterSettings) -> Result<Self> {
        let objects = portolan_cluster::load(&settings).await?;
        warn_of_missing_slices(&settings, &objects);
        let (dns_pod, objects) = (dns_pod(&objects), with_pod_names(&settings, objects));
        let reader = settings.store().filled(objects.objects()).reader();
        Ok(Self { settings, objects, reader, dns_pod })
    }
}

fn warn_of_missing_slices(settings: &portolan_cluster::ClusterSettings, objects: &[Object]) {
    let is_headless = |object: &Object| matches!(object, Object::Service(one) if one.kind == ServiceKind::Headless);
    if matches!(settings.origin, Origin::Manifests(_))
        && settings.slices
        && objects.iter().any(is_headless)
        && !objects.iter().any(|object| matches!(object, Object::Slice(_)))
    {
        warn!(
            "the manifests have no EndpointSlices, so headless Services have no records; add the \
             output of `kubectl get endpointslices -A -o yaml`"
        );
    }
}

pub fn with_pod_names(settings: &portolan_cluster::ClusterSettings, objects: Vec<Object>) -> Store {
    let store = Store::new(Keep::ALL);
    let mut store = store.with_gateways(settings.gateways.clone());
    objects.into_iter().for_each(|object| store.apply(Change::Put(object)));
    store
}

/// The address to answer as, so that `ns.dns.<zone>` is the cluster's DNS and not this machine.
fn dns_pod(objects: &[Object]) -> IpAddr {
    let services = objects.iter().filter_map(|object| match object {
        Object::Service(service)
            if service.key.namespace == "kube-system"
                && matches!(service.kind, ServiceKind::ClusterIp(_))
                && service.ports.iter().any(|port| port.number == DNS_PORT) =>
        {
            Some(&service.key)
        }
        _ => None,
    });
    let service = services.min_by_key(|key| key.name != "kube-dns");
    let endpoints = objects.iter().flat_map(|object| match (object, service) {
        (Object::Slice(slice), Some(key))
            if slice.key.namespace == key.namespace && slice.service == key.name =>
        {
            &slice.endpoints[..]
        }
        _ => &[],
    });
    let mut ready = endpoints.filter(|endpoint| endpoint.ready);
    let address = ready.find_map(|endpoint| match endpoint.address {
        Address::Ip(ip) => Some(ip),
        Address::Fqdn(_) => None,
    });
    address.unwrap_or(Ipv4Addr::LOCALHOST.into())
}
