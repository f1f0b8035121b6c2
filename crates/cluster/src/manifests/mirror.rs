//! The older Endpoints kind, which charts still write and a cluster mirrors into EndpointSlices.

use portolan_records::{Key, Kind};

use crate::objects::{
    Conditions, Endpoint, EndpointSlice, Entry, List, Metadata, Port, Reference, SERVICE_LABEL,
    fields,
};

/// Marks the name of a mirrored slice. It cannot clash, as no Kubernetes name has a space.
const MARK: &str = " (Endpoints) ";

#[derive(Default)]
pub(super) struct Endpoints {
    metadata: Metadata,
    subsets: Vec<Subset>,
}

#[derive(Default)]
struct Subset {
    addresses: Vec<Address>,
    not_ready_addresses: Vec<Address>,
    ports: Vec<Port>,
}

#[derive(Default)]
struct Address {
    ip: String,
    hostname: Option<String>,
    target_ref: Option<Reference>,
}

fields!(Endpoints, "an Endpoints object", { "metadata" => metadata, "subsets" => subsets as List<_> });
fields!(Subset, "a subset, with addresses and ports", {
    "addresses" => addresses as List<_>,
    "notReadyAddresses" => not_ready_addresses as List<_>,
    "ports" => ports as List<_>,
});
fields!(Address, "an address, such as `{ip: 10.0.0.1}`", {
    "ip" => ip,
    "hostname" => hostname,
    "targetRef" => target_ref,
});

impl Endpoints {
    pub fn lacks_an_ip(&self) -> bool {
        let mut all =
            self.subsets.iter().flat_map(|s| s.addresses.iter().chain(&s.not_ready_addresses));
        all.any(|address| address.ip.is_empty())
    }

    pub fn key(&self) -> Key {
        self.metadata.key(Kind::Slice)
    }

    /// Makes one slice of each subset.
    pub fn into_slices(self) -> impl Iterator<Item = EndpointSlice> {
        let Self { mut metadata, subsets } = self;
        let service = metadata.name.take().unwrap_or_default();
        metadata.labels.push(Entry { key: SERVICE_LABEL.into(), value: service.clone().into() });
        subsets.into_iter().zip(1..).map(move |(subset, number)| {
            let ready = subset.addresses.into_iter().map(|address| address.endpoint(true));
            let unready = subset.not_ready_addresses.into_iter().map(|a| a.endpoint(false));
            let name = Some(slice_name(&service, number));
            EndpointSlice {
                metadata: Metadata { name, ..metadata.clone() },
                endpoints: ready.chain(unready).collect(),
                ports: subset.ports,
                address_type: None,
            }
        })
    }
}

impl Address {
    fn endpoint(self, ready: bool) -> Endpoint {
        let Self { ip, hostname, target_ref } = self;
        let conditions = Some(Conditions { ready: Some(ready) });
        Endpoint { addresses: vec![ip], conditions, hostname, target_ref, zone: None }
    }
}

/// Subsets count from 1.
pub(super) fn slice_name(service: &str, subset: usize) -> String {
    format!("{service}{MARK}{subset}")
}

pub(super) fn is_mirrored(slice: &Key) -> bool {
    slice.name.contains(MARK)
}
