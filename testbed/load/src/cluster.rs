//! A cluster in which every name and address follows from a Service's number.

use std::net::Ipv4Addr;
use std::ops::Range;

pub const PORT_NAME: &str = "http";
pub const PORT: u16 = 8080;

/// The hostname of the one endpoint that a [`Move`] adds to a Service.
const MOVER: &str = "mover";

/// The most that the EndpointSlice controller puts in one slice.
const SLICE_ENDPOINTS: u32 = 100;

const FIRST_SERVICE: Ipv4Addr = Ipv4Addr::new(10, 96, 1, 0);
const FIRST_POD: Ipv4Addr = Ipv4Addr::new(10, 128, 0, 0);
const FIRST_MOVE: Ipv4Addr = Ipv4Addr::new(10, 192, 0, 0);

/// Every fifth Service is headless.
const HEADLESS_EVERY: u32 = 5;
const TRIO_PODS: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cluster {
    pub services: u32,
    pub namespaces: u32,
    pub endpoints: u32,
    /// How many of the endpoints belong to the largest Service.
    pub crowd_pods: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Service {
    pub number: u32,
    pub name: String,
    pub namespace: String,
    /// Numbered across the cluster.
    pub pods: Range<u32>,
}

pub struct Slice<'a> {
    pub service: &'a Service,
    pub name: String,
    pub endpoints: Vec<Endpoint>,
}

pub struct Endpoint {
    pub address: Ipv4Addr,
    pub hostname: Option<String>,
    pub pod: String,
    pub uid: String,
    pub node: String,
    pub zone: String,
}

/// A change to a Service: its `MOVER` takes an address that says which change this is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Move(pub u32);

impl Cluster {
    /// The size of Kubernetes' own 5,000-node test.
    pub const LARGE: Self =
        Self { services: 8_200, namespaces: 100, endpoints: 150_000, crowd_pods: 5_000 };
    pub const SMALL: Self =
        Self { services: 820, namespaces: 10, endpoints: 15_000, crowd_pods: 500 };

    pub fn times(self, factor: u32) -> Self {
        Self {
            services: self.services * factor,
            namespaces: self.namespaces * factor,
            endpoints: self.endpoints * factor,
            ..self
        }
    }

    pub fn namespace(&self, number: u32) -> String {
        format!("team-{:03}", number % self.namespaces)
    }

    pub fn services(&self) -> impl Iterator<Item = Service> {
        (0..self.services).map(|number| self.service(number))
    }

    /// The largest Service, which is headless.
    pub fn crowd(&self) -> Service {
        self.service(0)
    }

    /// A headless Service of three pods.
    pub fn trio(&self) -> Service {
        self.service(HEADLESS_EVERY)
    }

    /// The headless Service in the last namespace, which comes near the end of a list.
    pub fn last_headless(&self) -> Service {
        self.service((self.namespaces - 1) * HEADLESS_EVERY)
    }

    /// All Services but [`Self::crowd`] and [`Self::trio`]. They share the remaining endpoints evenly.
    pub fn ordinary(&self) -> impl Iterator<Item = Service> {
        self.services().filter(|service| ![0, HEADLESS_EVERY].contains(&service.number))
    }

    fn service(&self, number: u32) -> Service {
        Service {
            number,
            name: format!("service-{number:05}"),
            // Runs of five, so that every namespace has both kinds of Service.
            namespace: self.namespace(number / HEADLESS_EVERY),
            pods: self.pods_before(number)..self.pods_before(number + 1),
        }
    }

    fn pods_before(&self, number: u32) -> u32 {
        let (crowd, trio) = (u32::from(number > 0), u32::from(number > HEADLESS_EVERY));
        let shared = u64::from(self.endpoints - self.crowd_pods - TRIO_PODS);
        let ordinary = shared * u64::from(number - crowd - trio) / u64::from(self.services - 2);
        crowd * self.crowd_pods + trio * TRIO_PODS + ordinary as u32
    }
}

impl Service {
    pub fn domain(&self) -> String {
        format!("{}.{}.svc.cluster.local", self.name, self.namespace)
    }

    pub fn mover_domain(&self) -> String {
        format!("{MOVER}.{}", self.domain())
    }

    /// `None` if the Service is headless.
    pub fn cluster_ip(&self) -> Option<Ipv4Addr> {
        (!self.number.is_multiple_of(HEADLESS_EVERY)).then(|| offset(FIRST_SERVICE, self.number))
    }

    /// The A records at its name.
    pub fn addresses(&self) -> Vec<Ipv4Addr> {
        let pods = || self.pods.clone().map(|pod| offset(FIRST_POD, pod)).collect();
        self.cluster_ip().map_or_else(pods, |address| vec![address])
    }

    /// The name and address of each endpoint.
    pub fn hosts(&self) -> impl Iterator<Item = (String, Ipv4Addr)> {
        let domain = self.domain();
        self.pods.clone().map(move |pod| {
            let address = offset(FIRST_POD, pod);
            let label = self.hostname(pod).unwrap_or_else(|| address.to_string().replace('.', "-"));
            (format!("{label}.{domain}"), address)
        })
    }

    pub fn srv_targets(&self) -> Vec<String> {
        match self.cluster_ip() {
            Some(_) => vec![self.domain()],
            None => self.hosts().map(|(name, _)| name).collect(),
        }
    }

    pub fn slices(&self) -> impl Iterator<Item = Slice<'_>> {
        self.pods.clone().step_by(SLICE_ENDPOINTS as usize).map(|first| self.slice_from(first))
    }

    /// Its first slice, as `change` leaves it.
    pub fn slice_after(&self, change: Move) -> Slice<'_> {
        let mut slice = self.slice_from(self.pods.start);
        slice.endpoints.push(Endpoint {
            address: change.address(),
            hostname: Some(MOVER.into()),
            ..self.endpoint(self.pods.end)
        });
        slice
    }

    fn slice_from(&self, first: u32) -> Slice<'_> {
        let pods = first..self.pods.end.min(first + SLICE_ENDPOINTS);
        Slice {
            service: self,
            name: format!("{}-{:05}", self.name, first - self.pods.start),
            endpoints: pods.map(|pod| self.endpoint(pod)).collect(),
        }
    }

    fn hostname(&self, pod: u32) -> Option<String> {
        self.cluster_ip().is_none().then(|| format!("pod-{:04}", pod - self.pods.start))
    }

    fn endpoint(&self, pod: u32) -> Endpoint {
        Endpoint {
            address: offset(FIRST_POD, pod),
            hostname: self.hostname(pod),
            pod: format!("{}-7764f5b4d7-{:05x}", self.name, pod - self.pods.start),
            uid: format!("{pod:08x}-0000-4000-8000-{:012x}", self.number),
            node: format!("node-{:04}", pod % 5_000),
            zone: format!("zone-{}", pod % 3),
        }
    }
}

impl Move {
    pub fn address(self) -> Ipv4Addr {
        offset(FIRST_MOVE, self.0)
    }

    pub fn from_address(address: Ipv4Addr) -> Option<Self> {
        address.to_bits().checked_sub(FIRST_MOVE.to_bits()).map(Self)
    }
}

fn offset(first: Ipv4Addr, by: u32) -> Ipv4Addr {
    Ipv4Addr::from_bits(first.to_bits() + by)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_large_cluster_has_its_stated_size() {
        let cluster = Cluster::LARGE;
        let in_slices =
            |service: Service| service.slices().map(|s| s.endpoints.len()).sum::<usize>();
        assert_eq!(cluster.services().map(in_slices).sum::<usize>(), 150_000);
        assert_eq!(cluster.services().filter(|s| s.cluster_ip().is_none()).count(), 1_640);
        assert_eq!(cluster.crowd().addresses().len(), 5_000);
        assert_eq!(cluster.trio().addresses().len(), 3);
        assert!(cluster.ordinary().all(|service| [17, 18].contains(&service.pods.len())));
    }
}
