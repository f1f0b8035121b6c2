//! Reverse names: the PTR records of an address, and the names above them.

use std::net::IpAddr;

use portolan_wire::{Name, Type};

use super::reply::{Found, Reply, join};
use crate::state::{Compiled, Form};
use crate::{Dashed, State};

/// Names are sorted on the stack, so their number has a limit. Only a node's address, shared by
/// every pod on the host's network, comes near it.
const MAX_NAMES: usize = 64;

/// Addresses that are examined to tell whether a partial name exists. If there are more, it does.
const MAX_EXAMINED: usize = 32;

/// Why an address has a name, best first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    /// A cluster IP or an external address.
    #[default]
    Front,
    Hostname,
    Headless,
    HostnameBehindClusterIp,
    BehindClusterIp,
}

impl Role {
    /// Only the names of the best tier are given.
    fn tier(self) -> u8 {
        match self {
            Self::Front => 0,
            Self::Hostname | Self::Headless => 1,
            Self::HostnameBehindClusterIp | Self::BehindClusterIp => 2,
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Pointer<'a> {
    pub role: Role,
    /// The Service's label and its namespace's.
    pub service: [&'a [u8]; 2],
    /// Empty if the address is the name.
    pub host: &'a [u8],
}

/// The names that `address` has under `service`, in the cluster zone.
pub(super) fn cluster_pointers<'a>(
    service: Compiled<'a>,
    address: IpAddr,
    found: &mut dyn FnMut(Pointer<'a>),
) {
    let headless = service.form == Form::Headless;
    if !headless && service.addresses.contains(address) {
        return found(Pointer { role: Role::Front, service: service.labels(), host: &[] });
    }
    for (host, is_hostname) in service.details().endpoints.hosts_at(address) {
        let role = match (headless, is_hostname) {
            (true, true) => Role::Hostname,
            (true, false) => Role::Headless,
            (false, true) => Role::HostnameBehindClusterIp,
            (false, false) => Role::BehindClusterIp,
        };
        found(Pointer { role, service: service.labels(), host: host.name });
    }
}

/// `pointers` tells the names that an address has under a Service. They end in `suffix`.
pub(super) fn answer<'a>(
    state: &'a State,
    reply: &mut Reply<'_>,
    suffix: Name<'_>,
    pointers: impl Fn(Compiled<'a>, IpAddr, &mut dyn FnMut(Pointer<'a>)),
) -> Found<'static> {
    let has_name = |address| {
        state.services_near(address).any(|service| {
            let mut any = false;
            pointers(service, address, &mut |_| any = true);
            any
        })
    };
    let Some(address) = reply.name.reverse_address() else {
        let mut examined = 0;
        return Found::name_if(reply.name.reverse_prefix().is_some_and(|(prefix, nibbles)| {
            state.any_address_within(prefix, nibbles, |address| {
                examined += 1;
                examined > MAX_EXAMINED || has_name(address)
            })
        }));
    };
    if reply.qtype != Type::PTR {
        return Found::name_if(has_name(address));
    }

    let (mut best, mut len) = ([Pointer::default(); MAX_NAMES], 0);
    for service in state.services_near(address) {
        pointers(service, address, &mut |pointer| {
            if let Err(at @ ..MAX_NAMES) = best[..len].binary_search(&pointer) {
                len = MAX_NAMES.min(len + 1);
                best.copy_within(at..len - 1, at + 1);
                best[at] = pointer;
            }
        });
    }
    let top_tier = best[..len].iter().take_while(|other| other.role.tier() == best[0].role.tier());
    let mut names =
        top_tier.filter_map(|&Pointer { role, service: [name, namespace], host }| {
            match (role, host) {
                (Role::Front, _) => join(&[name, namespace], suffix),
                (_, []) => join(&[Dashed::new(address).as_bytes(), name, namespace], suffix),
                _ => join(&[host, name, namespace], suffix),
            }
        });
    names.all(|name| reply.answer(&[name.as_name().as_bytes()]));
    Found::name_if(len > 0)
}
